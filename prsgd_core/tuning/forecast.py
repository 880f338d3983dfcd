"""A forecast of the Polyak–Ruppert average's bias and variance at finite n, without simulation.

The mean and variance of each mode of P∞H are integrated over a logarithmic grid of steps. This is an
approximation, used to select step sizes and to diagnose failures. It ignores clipping, the perturbation
and gains that do not stabilize. docs/mathematics.md has the equations.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import ndtr

from prsgd_core.arm import Arm
from prsgd_core.methods.method import LimitPreconditioner
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.problems.quantile import QuantileProblem
from prsgd_core.statistics import compute_normal_quantile
from prsgd_core.tuning.linearisation import linearise_arm, linearise_limit
from prsgd_core.tuning.quantile_dynamics import integrate_quantile_moments
from prsgd_core.tuning.segments import (
    MIN_CURVATURE_RATIO,
    MomentTrajectory,
    Segment,
    compute_decay,
    create_accumulator_model,
)
from prsgd_core.typing import FloatArray

MIN_VARIANCE = 1e-12  # `Forecast.worst_coverage` divides by the standard deviation.
_OVERFLOW_VALUE = 1e100
_EDGE_COUNT = 32
_CHUNK_ROW_COUNT = 2**14
_FIXED_POINT_ITERATIONS = 3


@dataclass(frozen=True)
class Forecast:
    """The average's predicted error, in the oracle's standard errors.

    The biases and `variance` have shape (candidates, d), where a candidate is one step-size schedule.
    """

    transient_bias: FloatArray  # The contribution of x₁ − x* to the average.
    taylor_bias: FloatArray  # The bias that the loss's third derivative produces from the iterates' variance.
    variance: FloatArray
    plugin_variance_ratio: FloatArray  # Ŝ/S for each candidate. Iterates far from x* inflate the plug-in's Ŝ.
    variance_weights: FloatArray  # Vⱼⱼ/tr V, of shape (d,).

    @property
    def bias(self) -> FloatArray:
        """The total bias."""
        return self.transient_bias + self.taylor_bias

    @property
    def nmse(self) -> FloatArray:
        """Each candidate's NMSE."""
        return (self.bias**2 + self.variance) @ self.variance_weights

    @property
    def worst_coverage(self) -> FloatArray:
        """Each candidate's minimum coverage over the coefficients, for the oracle's 95% interval."""
        z = compute_normal_quantile(0.95)
        deviation = np.sqrt(self.variance)
        coverage = ndtr((z - self.bias) / deviation) - ndtr((-z - self.bias) / deviation)
        return np.asarray(coverage.min(axis=1))


class _ModalMoments(NamedTuple):
    """Means over the rows, where u is the covariates in the modes' basis and w the curvature at x*."""

    third: FloatArray  # ½E[w′uⱼ²uₖ]: the effect of mode j's variance on mode k's mean.
    fourth: FloatArray  # E[w²uⱼ²uₖ²]: the effect of mode j's squared error on mode k's noise.
    initial_curvature_ratio: FloatArray  # Each mode's curvature at x₁, divided by its value at x*.


@cache_per_population
def _compute_modal_moments(population: Population, limit: LimitPreconditioner) -> _ModalMoments:
    linearisation = linearise_limit(population, limit)
    rates, modes = linearisation.rates, linearisation.modes
    d = population.d
    third = np.zeros((d, d))
    if population.covariates and population.loss.is_quadratic:  # By Isserlis' theorem.
        return _ModalMoments(third, np.outer(rates, rates) + 2 * np.diag(rates**2), np.ones(d))

    fourth = np.zeros((d, d))
    initial_curvature = np.zeros(d)
    initial_error = population.start - population.optimum
    covariates, _ = population.sample
    row_count = len(covariates)
    for first_row in range(0, row_count, _CHUNK_ROW_COUNT):
        a = covariates[first_row : first_row + _CHUNK_ROW_COUNT]
        u = a @ modes
        squares = u * u
        weighted_squares = squares * population.compute_second_derivatives(a)[:, None]
        if not population.loss.is_quadratic:
            third += (squares.T * population.compute_third_derivatives(a) / 2) @ u
        fourth += weighted_squares.T @ weighted_squares
        initial_curvature += population.compute_second_derivatives(a, a @ initial_error) @ squares
    initial_curvature = initial_curvature / row_count + population.penalty * (modes**2).sum(axis=0)
    initial_curvature_ratio = np.maximum(initial_curvature / rates, MIN_CURVATURE_RATIO)
    return _ModalMoments(third / row_count, fourth / row_count, initial_curvature_ratio)


def _integrate_smooth_moments(
    population: Population, arm: Arm, edges: FloatArray, step_sizes: FloatArray, burn_in: int
) -> MomentTrajectory:
    """Integrate the moments expanded about x*, with `step_sizes` of shape (segments, candidates, 1)."""
    linearisation = linearise_arm(population, arm)
    accumulator = create_accumulator_model(population, arm)
    third, fourth, initial_curvature_ratio = _compute_modal_moments(population, arm.limit)
    rates = linearisation.rates
    limit_noise = np.diag(linearisation.modal_noise)
    # The approximate row count that the accumulator needs to observe each mode.
    lag = (fourth @ (1 / rates) if arm.limit.full_matrix else np.diag(fourth) / rates) / rates

    # The state has shape (candidates, modes). The mean error is `transient` + `taylor`.
    candidate_count = step_sizes.shape[1]
    initial_error = linearisation.inverse_modes @ (population.start - population.optimum)
    transient = np.tile(initial_error, (candidate_count, 1))
    taylor = np.zeros_like(transient)
    variance = np.zeros_like(transient)
    transient_sum = np.zeros_like(transient)
    taylor_sum = np.zeros_like(transient)
    initial_squared_distance = np.maximum(transient**2 @ rates, 1e-300)
    noise_ratio = 1 + transient**2 @ fourth / limit_noise
    segments = []
    for (first_step, last_step), step_size in zip(pairwise(edges), step_sizes, strict=True):
        step_count = last_step - first_step
        t = (first_step + last_step + 1) / 2
        is_averaged = first_step >= burn_in
        relative_distance = np.sqrt(transient**2 @ rates / initial_squared_distance)
        curvature_ratio = initial_curvature_ratio ** relative_distance[:, None]
        # The mean curvature between xₜ and x*, taken as the geometric mean of its values at the two.
        secant_ratio = np.sqrt(curvature_ratio)
        input_ratio = curvature_ratio if arm.limit.input == "hessian" else noise_ratio
        preconditioner_ratio = accumulator.compute_preconditioner_ratio(input_ratio, first_step, t)
        # Most of the noise comes from replications whose accumulator has not yet observed a mode.
        lagged_preconditioner_ratio = accumulator.compute_preconditioner_ratio(
            input_ratio, first_step, t, observed_fraction=t / (t + lag)
        )
        eta = step_size * preconditioner_ratio
        contraction = eta * rates * secant_ratio
        final_decay, mean_decay, mean_square_decay = compute_decay(contraction * step_count)
        mean_variance = variance
        squared_transient = transient**2 * mean_square_decay if population.loss.is_quadratic else 0
        for _ in range(_FIXED_POINT_ITERATIONS):  # The noise depends on the variance that it produces.
            noise_ratio = curvature_ratio + (mean_variance + squared_transient) @ fourth / limit_noise
            effective_noise_ratio = noise_ratio * (lagged_preconditioner_ratio / preconditioner_ratio) ** 2
            stationary_variance = eta * effective_noise_ratio * limit_noise / (2 * rates * secant_ratio)
            mean_variance = stationary_variance + (variance - stationary_variance) * mean_square_decay
        stationary_taylor = -mean_variance @ third / rates
        if is_averaged:
            transient_sum += step_count * transient * mean_decay
            taylor_sum += step_count * (stationary_taylor + (taylor - stationary_taylor) * mean_decay)
        transient = transient * final_decay
        taylor = stationary_taylor + (taylor - stationary_taylor) * final_decay
        variance = stationary_variance + (variance - stationary_variance) * final_decay**2
        accumulator.add_segment(input_ratio, step_count)
        segments.append(Segment(step_count, is_averaged, contraction, effective_noise_ratio, secant_ratio))
    return MomentTrajectory(segments, transient_sum, taylor_sum)


def _compute_sum_variance(segments: list[Segment]) -> FloatArray:
    """Return the variance of Σxₜ, of shape (candidates, modes), in units of one step's contribution to V.

    A step's noise propagates to all later iterates, so the recursion runs backwards.
    """
    sum_variance = np.zeros_like(segments[0].contraction)
    sensitivity = np.zeros_like(sum_variance)  # Of the later averaged iterates' sum, to the current iterate.
    for step_count, is_averaged, contraction, noise_ratio, curvature_ratio in reversed(segments):
        final_decay, mean_decay, mean_square_decay = compute_decay(contraction * step_count)
        weight = 1.0 if is_averaged else 0.0  # Each iterate's weight in the sum.
        excess = contraction * sensitivity - weight
        mean_square_response = weight * (1 + 2 * excess * mean_decay) + excess * excess * mean_square_decay
        sum_variance += step_count * noise_ratio * mean_square_response / curvature_ratio**2
        sensitivity = sensitivity * final_decay + weight * step_count * mean_decay
    return sum_variance


def _clip_overflow(values: FloatArray) -> FloatArray:
    """Replace the NaN and infinite values of unstable candidates by large finite ones."""
    return np.nan_to_num(values, nan=_OVERFLOW_VALUE).clip(-_OVERFLOW_VALUE, _OVERFLOW_VALUE)


def forecast_average(
    population: Population, arm: Arm, n: int, eta0: FloatArray, max_step: FloatArray, burn_in: int
) -> Forecast:
    """Forecast the average after n steps, for several candidate step-size schedules.

    Args:
        population: The problem's population.
        arm: Supplies the method, α and the ridge.
        n: The step count.
        eta0: Each candidate's η₀, of shape (candidates,).
        max_step: Each candidate's step cap, of the same shape.
        burn_in: The number of initial steps excluded from the average.
    """
    linearisation = linearise_arm(population, arm)
    modes = linearisation.modes
    oracle_variances = np.diag(population.sandwich)
    averaged_count = n - burn_in
    # Each mode's contribution to each coefficient's variance, of shape (d, modes).
    contributions = (modes / linearisation.rates) ** 2 * np.diag(linearisation.modal_noise)

    edges = np.unique(np.r_[0, np.geomspace(1, n, _EDGE_COUNT).round(), burn_in])
    midpoints = (edges[:-1] + edges[1:] + 1) / 2
    schedule = arm.step_size._replace(scale=cast(Any, eta0), cap=cast(Any, max_step))
    step_sizes = schedule.evaluate(midpoints[:, None])[..., None]
    is_quantile = population.loss == QuantileProblem.LOSS
    integrate_moments = integrate_quantile_moments if is_quantile else _integrate_smooth_moments
    with np.errstate(all="ignore"):  # Unstable step sizes overflow.
        segments, transient_sum, taylor_sum = integrate_moments(population, arm, edges, step_sizes, burn_in)
        sum_deviations = np.sqrt(averaged_count * oracle_variances)
        transient_bias = transient_sum @ modes.T / sum_deviations
        taylor_bias = taylor_sum @ modes.T / sum_deviations
        sum_variance = _compute_sum_variance(segments) @ contributions.T
        variance = np.maximum(sum_variance / (averaged_count * contributions.sum(axis=1)), MIN_VARIANCE)
        if population.loss.has_hessian:
            noise_sum = sum(
                segment.step_count * segment.noise_ratio for segment in segments if segment.is_averaged
            )
            plugin_ratio = noise_sum @ contributions.sum(axis=0) / (averaged_count * contributions.sum())
        else:  # There is no plug-in interval.
            plugin_ratio = np.ones(len(variance))
    return Forecast(
        _clip_overflow(transient_bias),
        _clip_overflow(taylor_bias),
        _clip_overflow(variance),
        _clip_overflow(plugin_ratio),
        oracle_variances / oracle_variances.sum(),
    )
