"""The moment equations of quantile regression, under a Gaussian closure.

The loss's derivative 1{y < aᵀx} − τ is bounded, and at extreme τ one bound is near 0. An iterate that
overshoots then returns at the constant speed η·min(τ, 1 − τ), which no expansion about x* represents.
So the derivative is averaged over a normal distribution of the offset aᵀ(x − x*), at any distance from x*.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.integrate import cumulative_trapezoid

from prsgd_core.arm import Arm
from prsgd_core.problems.covariates import build_normal_quadrature
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.tuning.linearisation import linearise_arm
from prsgd_core.tuning.segments import (
    MIN_CURVATURE_RATIO,
    MomentTrajectory,
    Segment,
    compute_decay,
    create_accumulator_model,
)
from prsgd_core.typing import FloatArray

_FIXED_POINT_ITERATIONS = 4
_NODES, _WEIGHTS = build_normal_quadrature(41, 5)
# By Stein's lemma, these columns give the k-th derivative of E ψ(mean + deviation·Z) times deviationᵏ.
_HERMITE_WEIGHTS = _WEIGHTS[:, None] * np.column_stack(
    [np.ones_like(_NODES), _NODES, _NODES**2 - _WEIGHTS @ _NODES**2]
)
_MIN_DEVIATION = 1e-6
_MAX_DEVIATION = 1e4


@dataclass(frozen=True)
class _MeanDerivative:
    """ψ(offset) = F(q + offset) − τ, where F is the noise's distribution function and F(q) = τ."""

    offsets: FloatArray
    values: FloatArray

    def convolve(self, mean: FloatArray, deviation: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return G = E ψ(mean + deviation·Z) for Z ~ N(0, 1), and its first two derivatives in `mean`."""
        values = np.interp(mean[:, None] + deviation[:, None] * _NODES, self.offsets, self.values)
        value, scaled_first, scaled_second = (values @ _HERMITE_WEIGHTS).T
        return value, scaled_first / deviation, scaled_second / deviation**2


@cache_per_population
def _tabulate_mean_derivative(population: Population) -> _MeanDerivative:
    """Integrate the density from q outwards, on a geometric grid that resolves ψ at every scale."""
    assert population.smoothed_second_derivative
    tau = population.parameter
    distances = np.r_[0, np.geomspace(_MIN_DEVIATION, _MAX_DEVIATION, 4000)]
    lower_mass, upper_mass = (
        cumulative_trapezoid(population.smoothed_second_derivative(offsets), offsets)
        for offsets in (-distances, distances)
    )
    # Normalize each side to its exact mass, since the trapezoid rule is inexact where the density jumps.
    values = np.r_[-tau * lower_mass[::-1] / lower_mass[-1], 0, (1 - tau) * upper_mass / upper_mass[-1]]
    return _MeanDerivative(np.r_[-distances[:0:-1], distances], values)


@cache_per_population
def _tabulate_equilibria(population: Population) -> tuple[FloatArray, FloatArray]:
    """Return offset variances, and for each the mean offset at which G = 0, found by bisection."""
    derivative = _tabulate_mean_derivative(population)
    deviations = np.geomspace(_MIN_DEVIATION, _MAX_DEVIATION, 200)
    # ψ has the sign of the offset, so the root lies within the range of the nodes.
    roots = np.zeros_like(deviations)
    half_width = deviations * _NODES[-1]
    for _iteration in range(30):
        half_width = half_width / 2
        value, _, _ = derivative.convolve(roots, deviations)
        roots -= half_width * np.sign(value)
    return deviations**2, roots


def integrate_quantile_moments(
    population: Population, arm: Arm, edges: FloatArray, step_sizes: FloatArray, burn_in: int
) -> MomentTrajectory:
    """Integrate the moments between `edges`, with `step_sizes` of shape (segments, candidates, 1)."""
    linearisation = linearise_arm(population, arm)
    accumulator = create_accumulator_model(population, arm)
    derivative = _tabulate_mean_derivative(population)
    equilibrium_variances, equilibrium_offsets = _tabulate_equilibria(population)
    tau = population.parameter
    rates = linearisation.rates
    density = population.hessian[0, 0]
    second_moments = rates / density
    limit_noise = np.diag(linearisation.modal_noise)
    # The intercept's direction is an eigenvector of P∞H. Under ties it may span several of the modes.
    intercept_direction = linearisation.inverse_modes[:, 0]
    intercept_weights = intercept_direction * linearisation.modes[0]
    covariate_variances = second_moments * (1 - intercept_weights)
    kurtosis = (tau**3 + (1 - tau) ** 3) / (tau * (1 - tau))  # Of the loss's derivative at x*.
    limit_leverages = accumulator.limit_input / (accumulator.limit_input + arm.limit.ridge)

    candidate_count = step_sizes.shape[1]
    initial_error = population.start - population.optimum
    intercept = np.full(candidate_count, initial_error[0])
    intercept_transient = intercept.copy()
    slopes = np.tile(linearisation.inverse_modes[:, 1:] @ initial_error[1:], (candidate_count, 1))
    variances = np.zeros_like(slopes)
    transient_sum = np.zeros_like(slopes)
    taylor_sum = np.zeros_like(slopes)
    observed_fraction = np.ones((candidate_count, 1))
    segments = []
    for (first_step, last_step), step_size in zip(pairwise(edges), step_sizes, strict=True):
        step_count = last_step - first_step
        t = (first_step + last_step + 1) / 2
        is_averaged = first_step >= burn_in
        mean_intercept = intercept
        mean_squares = slopes**2 + variances
        for _ in range(_FIXED_POINT_ITERATIONS):  # The coefficients depend on the segment's mean moments.
            offset_variance = np.clip(mean_squares @ second_moments, _MIN_DEVIATION**2, _MAX_DEVIATION**2)
            value, curvature, third_derivative = derivative.convolve(mean_intercept, np.sqrt(offset_variance))
            curvature_ratio = np.maximum(curvature / density, MIN_CURVATURE_RATIO)[:, None]
            # The squared derivative has mean τ(1 − τ) + (1 − 2τ)·ψ, and it correlates with the covariates.
            excess = value[:, None] + third_derivative[:, None] * covariate_variances * mean_squares
            noise_ratio = np.maximum(1 + (1 - 2 * tau) / (tau * (1 - tau)) * excess, min(tau, 1 - tau))
            preconditioner_ratio = accumulator.compute_preconditioner_ratio(
                noise_ratio, first_step, t, observed_fraction
            )
            if arm.limit.full_matrix:
                # A few rows dominate Qₜ, so E[Pₜ] exceeds φ(E[Qₜ]). By the Sherman–Morrison formula, each
                # row's contribution is divided by one plus its leverage.
                leverage = kurtosis / t * preconditioner_ratio ** (1 / arm.limit.power) @ limit_leverages
                observed_fraction = 1 / (1 + leverage[:, None])
            eta = step_size * preconditioner_ratio
            contraction = eta * rates * curvature_ratio
            final_decay, mean_decay, mean_square_decay = compute_decay(contraction * step_count)
            stationary_variance = eta * noise_ratio * limit_noise / (2 * rates * curvature_ratio)
            mean_squares = (
                stationary_variance + (slopes**2 + variances - stationary_variance) * mean_square_decay
            )

            # The intercept relaxes to its equilibrium along the secant of G, which accounts for saturation.
            equilibrium = np.interp(offset_variance, equilibrium_variances, equilibrium_offsets)
            distance = mean_intercept - equilibrium
            secant = np.where(distance**2 > 1e-2 * offset_variance, value / distance, curvature)
            exponent = (eta * second_moments) @ intercept_weights * secant * step_count
            intercept_final_decay, intercept_mean_decay, _ = compute_decay(exponent)
            mean_intercept = equilibrium + (intercept - equilibrium) * intercept_mean_decay
        if is_averaged:
            mean_transient = intercept_transient * intercept_mean_decay
            transient_sum += step_count * (
                slopes * mean_decay + np.outer(mean_transient, intercept_direction)
            )
            taylor_sum += step_count * np.outer(mean_intercept - mean_transient, intercept_direction)
        intercept = equilibrium + (intercept - equilibrium) * intercept_final_decay
        intercept_transient = intercept_transient * intercept_final_decay
        slopes = slopes * final_decay
        variances = stationary_variance + (variances - stationary_variance) * final_decay**2
        accumulator.add_segment(noise_ratio, step_count)
        segments.append(Segment(step_count, is_averaged, contraction, noise_ratio, curvature_ratio))
    return MomentTrajectory(segments, transient_sum, taylor_sum)
