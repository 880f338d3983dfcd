"""The linearised recursion near x*, with the preconditioner at its limit P∞."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from prsgd_core.arm import Arm
from prsgd_core.methods.accumulator import PAPER_RIDGE
from prsgd_core.methods.method import LimitPreconditioner
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.typing import FloatArray


def get_mean_input(population: Population, limit: LimitPreconditioner) -> FloatArray:
    """Return the accumulator's mean input E[W] at x*, of shape (d, d)."""
    return population.hessian if limit.input == "hessian" else population.noise_covariance


def resolve_limit_settings(population: Population, arm: Arm) -> Arm:
    """Resolve `ridge` and `input`, which determine P∞. They depend on neither the step sizes nor n."""
    has_accumulator = arm.definition.has_accumulator
    if has_accumulator and arm.input == "hessian" and not population.loss.has_hessian:
        arm = arm.replace(input="gradient")
    if arm.ridge == "auto":
        arm = arm.replace(ridge=population.spectrum[0] / 2 if has_accumulator else PAPER_RIDGE)
    return arm


def compute_limit_preconditioner(population: Population, limit: LimitPreconditioner) -> FloatArray:
    """Return P∞ = φ(E[W] + ridge·I)."""
    return limit.compute_preconditioner(get_mean_input(population, limit))


@dataclass(frozen=True)
class Linearisation:
    """The eigendecomposition of A = P∞H, and the stationary covariance of the iterates."""

    preconditioner: FloatArray  # P∞
    rates: FloatArray  # The eigenvalues of A, in ascending order.
    modes: FloatArray  # The eigenvectors of A, as columns.
    inverse_modes: FloatArray
    modal_noise: FloatArray  # modesᵀ·S·modes
    covariance: FloatArray  # The solution Σ of AΣ + ΣAᵀ = P∞SP∞, so that Cov(Δₜ) ≈ ηₜΣ.


def linearise_arm(population: Population, arm: Arm) -> Linearisation:
    """Linearise the recursion of `arm` about x*. Its `ridge` may be "auto"."""
    return linearise_limit(population, resolve_limit_settings(population, arm).limit)


@cache_per_population
def linearise_limit(population: Population, limit: LimitPreconditioner) -> Linearisation:
    """Linearise the recursion about x* with the preconditioner `limit`."""
    preconditioner = compute_limit_preconditioner(population, limit)
    rates, modes = eigh(population.hessian, np.linalg.inv(preconditioner))
    modal_noise = modes.T @ population.noise_covariance @ modes
    covariance = modes @ (modal_noise / (rates[:, None] + rates)) @ modes.T
    return Linearisation(preconditioner, rates, modes, np.linalg.inv(modes), modal_noise, covariance)


@dataclass(frozen=True)
class DriftSpectrum:
    """Bounds from the spectrum of P∞H, without the perturbation and under its worst-case patterns."""

    min_rate: float  # λ_min(P∞H)
    min_perturbed_rate: float  # The same, minimised over the patterns mⱼ = 1 ± c that alternate in j.
    uniform_stable_step: float  # The maximum stable step size if every mⱼ is 1 − c.
    worst_case_stable_step: float  # The same if the mⱼ may also alternate.


@cache_per_population
def _compute_limit_drift_spectrum(
    population: Population, limit: LimitPreconditioner, amplitude: float
) -> DriftSpectrum:
    preconditioner = compute_limit_preconditioner(population, limit)
    hessian_factor = np.linalg.cholesky(population.hessian)

    def compute_rates(multipliers: FloatArray) -> FloatArray:
        scaled_factor = hessian_factor / np.sqrt(multipliers)[:, None]
        return np.linalg.eigvalsh(scaled_factor.T @ preconditioner @ scaled_factor)

    def compute_step_bound(rates: FloatArray) -> float:
        return float(2 / (rates.sum() + 2 * rates[-1]))

    alternation = amplitude * (-1.0) ** np.arange(population.d)
    uniform_rates = compute_rates(1 - abs(alternation))
    alternating_rates = [compute_rates(1 + alternation), compute_rates(1 - alternation)]
    return DriftSpectrum(
        min_rate=float(compute_rates(np.ones(population.d))[0]),
        min_perturbed_rate=float(min(rates[0] for rates in alternating_rates)),
        uniform_stable_step=compute_step_bound(uniform_rates),
        worst_case_stable_step=min(map(compute_step_bound, [uniform_rates, *alternating_rates])),
    )


def compute_drift_spectrum(population: Population, arm: Arm) -> DriftSpectrum:
    """Return the minimum contraction rates and the maximum stable step sizes of `arm`."""
    limit = resolve_limit_settings(population, arm).limit
    return _compute_limit_drift_spectrum(population, limit, arm.perturbation_amplitude)
