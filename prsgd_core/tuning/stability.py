"""Upper bounds on the step size, below which the recursion is stable."""

import numpy as np
from scipy.linalg import eigh

from prsgd_core.arm import Arm
from prsgd_core.methods.method import LimitPreconditioner
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.tuning.linearisation import (
    compute_drift_spectrum,
    compute_limit_preconditioner,
    get_mean_input,
)
from prsgd_core.typing import FloatArray


def _compute_quadratic_forms(a: FloatArray, preconditioner: FloatArray) -> FloatArray:
    """Return aᵀPa for each row of `a`."""
    return np.einsum("ij,ij->i", a @ preconditioner, a)


@cache_per_population
def _compute_empirical_stable_step(population: Population, limit: LimitPreconditioner) -> float:
    """Return half the step size at which E‖Δ‖² stops contracting, for least squares on a table.

    High-leverage rows and rare categorical levels make it small.
    """
    a, y = population.sample
    preconditioners = [compute_limit_preconditioner(population, limit)]
    # A few large residuals can make S far larger than the typical accumulator, so use their median too.
    if limit.input == "gradient" and limit.ridge:
        median_squared_residual = np.median((a @ population.optimum - y) ** 2)
        preconditioners.append(limit.compute_preconditioner(median_squared_residual * population.hessian))
    fourth_moments = ((a.T * _compute_quadratic_forms(a, p)) @ a / len(a) for p in preconditioners)
    max_eigenvalue = max(eigh(moment, population.hessian, eigvals_only=True)[-1] for moment in fourth_moments)
    return float(1 / max_eigenvalue)


@cache_per_population
def compute_max_row_curvature(population: Population, limit: LimitPreconditioner) -> float:
    """Return the maximum of curvature·aᵀP∞a over the rows, at x₁ and x*, if the curvature is unbounded."""
    a, y = population.sample
    compute_curvature = population.loss.max_second_derivative
    assert compute_curvature
    curvature = np.maximum(
        compute_curvature(a @ population.start, y), compute_curvature(a @ population.optimum, y)
    )
    preconditioner = compute_limit_preconditioner(population, limit)
    return float((curvature * _compute_quadratic_forms(a, preconditioner)).max())


def _compute_short_memory_stable_step(population: Population, arm: Arm) -> float:
    """Return the bound for a gain that decays more slowly than 1/t, so that Pₜ stays far above P∞."""
    limit = arm.limit
    # The approximate fraction of E[W] that the accumulator retains in its smallest direction at step 100.
    retained_fraction = (1 - arm.gains.evaluate(100)) ** (2 * population.d if limit.full_matrix else 2)
    preconditioner = limit.compute_preconditioner(retained_fraction * get_mean_input(population, limit))
    rates = np.linalg.eigvals(preconditioner @ population.hessian).real
    return 1 / float(rates.sum() + 2 * rates.max())


def compute_stable_step(population: Population, arm: Arm) -> float:
    """Return the maximum stable step size of `arm`, whose `ridge` must be a number."""
    spectrum = compute_drift_spectrum(population, arm)
    is_empirical = population.covariates is None
    # Unequal mⱼ destroy a full matrix's conditioning. On an ill-conditioned table, the bound that allows
    # for them would stall every run, so it applies only to perturbed arms.
    ignores_perturbation = is_empirical and arm.perturbation == "none"
    bounds = [spectrum.uniform_stable_step if ignores_perturbation else spectrum.worst_case_stable_step]
    if is_empirical and population.loss.is_quadratic:
        bounds.append(_compute_empirical_stable_step(population, arm.limit))
    if population.loss.max_second_derivative:
        min_multiplier = 1 if ignores_perturbation else 1 - arm.perturbation_amplitude
        bounds.append(2 / compute_max_row_curvature(population, arm.limit) * min_multiplier)
    if arm.definition.has_accumulator and arm.gains.exponent < 1 and arm.ridge != 0:
        bounds.append(_compute_short_memory_stable_step(population, arm))
    return min(bounds)
