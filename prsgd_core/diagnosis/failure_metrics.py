"""Measure where an arm's error comes from: which term of Lemma 3.1, and which part of the run."""

from dataclasses import dataclass

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.engine.draw_reader import DrawReader
from prsgd_core.engine.plan import Plan
from prsgd_core.measurements.measurements import Measurements
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

_STANDARD_ERRORS = 3
_MIN_DISPERSION = 0.1  # The variance's share of the squared error, in an overshoot caused by instability.
_MIN_CONTRACTION_SHARE = 0.25  # Of the late contraction that a constant contraction rate would give.
_MIN_COSINE = 0.9
_MIN_RECEDING_SHARE = 0.95
_CLIP_SAMPLE_SIZE = 2048


@dataclass(frozen=True)
class FailureMetrics:
    """What a failing arm measured.

    `excess` and the fields from `squared_bias` to `offset_effect` are mean squares in units of the oracle's
    variance, averaged over the coefficients with more weight on those that fail. They may overlap.

    Attributes:
        nmse: The NMSE of the average; infinite or NaN if a replication overflowed.
        excess: The mean squared error minus 1.
        squared_bias: The squared mean error.
        persistent_bias: The squared mean error of the second half of the average.
        transient_bias: The part of the squared bias that points to the start and is absent from that half.
        overshoot_bias: The same for a bias that points away from the start.
        early_variance: The variance that is absent from that half.
        remainder_effect: The mean squared error that subtracting Rₙ removes.
        remainder_mean_square: The mean square of Rₙ.
        remainder_variance: The variance of Rₙ.
        noise_excess: The variance of the error without Rₙ, minus 1.
        spread_effect: The gradient noise and Taylor bias implied by the iterates' measured covariance.
        offset_effect: The gradient noise implied by the iterates' measured mean error.
        has_overshoot: Whether the average was ever much further from x* than the start.
        is_dispersed: Whether replications differed widely there, as unstable steps make them.
        is_on_start_side: Whether the mean last iterate is on the start's side of x*, and no further away.
        is_contracting: Whether the mean iterate was still approaching x* in the second half.
        is_descent: Whether the steps decrease the loss; None if that cannot be measured of a rule.
        has_shrinkage: Whether a rule's mean gradient balances a pull towards 0.
        clipped_share: The share of E‖g‖² that clipping removes at x*.
        initial_clipped_share: The same at the start.
    """

    nmse: float
    excess: float
    squared_bias: float
    persistent_bias: float
    transient_bias: float
    overshoot_bias: float
    early_variance: float
    remainder_effect: float
    remainder_mean_square: float
    remainder_variance: float
    noise_excess: float
    spread_effect: float
    offset_effect: float
    has_overshoot: bool
    is_dispersed: bool
    is_on_start_side: bool
    is_contracting: bool
    is_descent: bool | None
    has_shrinkage: bool
    clipped_share: float
    initial_clipped_share: float


def _estimate_squared_mean(samples: FloatArray) -> FloatArray:
    """Return each column's squared mean, less its Monte Carlo variance."""
    return np.asarray(samples.mean(axis=0) ** 2 - samples.var(axis=0) / max(len(samples) - 1, 1))


def _integrate_step_sizes(arm: Arm, first_step: float, last_step: float) -> float:
    """Approximate the sum of ηₜ over (first_step, last_step]."""
    times = np.geomspace(first_step + 0.5, last_step + 0.5, 32)
    return float(np.trapezoid(arm.step_size.evaluate(times), times))


def _measure_iterate_effects(
    population: Population, arm: Arm, checkpoints: FloatArray, iterate_errors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each coefficient's `spread_effect` and `offset_effect`, from the averaged checkpoints.

    Between checkpoints the iterates' covariance is taken to be proportional to ηₜ.
    """
    first_steps = np.r_[arm.resolved_steps.burn_in, checkpoints[:-1]]
    count = checkpoints[-1] - first_steps[0]
    step_sums = [_integrate_step_sizes(arm, *bounds) for bounds in zip(first_steps, checkpoints, strict=True)]
    spread_weights = np.array(step_sums) / arm.step_size.evaluate(checkpoints) / count
    means = iterate_errors.mean(axis=0)
    deviations = ((iterate_errors - means) * np.sqrt(spread_weights)[:, None]).reshape(-1, population.d)
    covariance = deviations.T @ deviations / len(iterate_errors)
    offset_moment = (means.T * (checkpoints - first_steps) / count) @ means

    a, _ = population.sample
    spread, offset = (np.einsum("ij,ij->i", a @ moment, a) for moment in (covariance, offset_moment))
    influence = a @ population.inverse_hessian / np.sqrt(np.diag(population.sandwich))
    noise_gain = (influence * population.compute_second_derivatives(a)[:, None]) ** 2 / len(a)
    taylor_bias = (population.compute_third_derivatives(a) * spread) @ influence / (2 * len(a))
    return spread @ noise_gain + count * taylor_bias**2, offset @ noise_gain


def _points_to_start(population: Population, mean_error: FloatArray) -> bool:
    """Return whether `mean_error` has a positive inner product with x₁ − x*.

    Either of two metrics suffices: H weights the fast modes, and standardized coefficients the slow ones.
    """
    initial_error = population.start - population.optimum
    standardized_product = mean_error @ (initial_error / np.diag(population.sandwich))
    return bool(mean_error @ population.hessian @ initial_error > 0 or standardized_product > 0)


def _is_contracting(
    population: Population, arm: Arm, checkpoints: FloatArray, iterate_errors: FloatArray
) -> bool:
    """Return whether the mean iterate approached x* between two checkpoints at about its earlier rate."""
    hessian, initial_error = population.hessian, population.start - population.optimum
    middle_errors, last_errors = iterate_errors[:, 0], iterate_errors[:, 1]
    middle_mean, last_mean = middle_errors.mean(axis=0), last_errors.mean(axis=0)
    progress = (middle_errors - last_errors) @ hessian @ (middle_mean + last_mean)
    if not progress.mean() > _STANDARD_ERRORS * progress.std() / np.sqrt(len(progress)):
        return False
    initial, middle, last = (
        np.log(error @ hessian @ error) for error in (initial_error, middle_mean, last_mean)
    )
    late_share = _integrate_step_sizes(arm, *checkpoints) / _integrate_step_sizes(arm, 0, checkpoints[1])
    return bool(middle - last > _MIN_CONTRACTION_SHARE * late_share * (initial - last))


def _is_descent(population: Population, trace: RuleTrace, iterate_errors: FloatArray) -> bool | None:
    """Return whether a rule descends, from its measured Pₜ or else from its middle and last iterates."""
    for inverses in trace.inverses[:, :, 0].swapaxes(0, 1):
        finite_inverses = inverses[np.isfinite(inverses).all(axis=(1, 2))]
        if len(finite_inverses):
            eigenvalues = np.linalg.eigvals(population.inverse_hessian @ finite_inverses).real
            return bool(np.median(eigenvalues.min(axis=1)) > 0)
    if not np.isfinite(iterate_errors).all():
        return None
    # The error from long steps shrinks with ηₜ, whereas an ascent keeps increasing the loss.
    hessian, initial_error = population.hessian, population.start - population.optimum
    middle_loss, last_loss = (iterate_errors @ hessian * iterate_errors).sum(axis=-1).T
    is_receding = (last_loss >= middle_loss) & (last_loss > initial_error @ hessian @ initial_error)
    if is_receding.mean() < _MIN_RECEDING_SHARE:
        return True
    return False if (last_loss > middle_loss).any() else None  # With one checkpoint there is no trend.


def _has_shrinkage(
    population: Population, trace: RuleTrace, errors: FloatArray, remainders: FloatArray
) -> bool:
    """Return whether the mean gradient is parallel to −x̄ (L2 decay) or to −P⁻¹x̄ (decoupled decay)."""
    gradient = population.hessian @ remainders.mean(axis=0)
    average = population.optimum + errors.mean(axis=0)
    pulls = np.vstack([average, trace.inverses[:, -1, 0] @ average])
    cosines = -pulls @ gradient / (np.linalg.norm(pulls, axis=1) * np.linalg.norm(gradient))
    # In one dimension every bias is parallel to x̄.
    return population.d > 1 and bool((cosines > _MIN_COSINE).any())


def _measure_clipped_share(population: Population, clip: float | None, x: FloatArray) -> float:
    """Return the share of E‖g‖² at `x` that `clip` removes, on a table's rows or on seeded draws."""
    if not clip:
        return 0.0
    rows = population.rows
    if population.covariates:
        plan = Plan(population, (), (_CLIP_SAMPLE_SIZE,), 1, 0)
        rows = DrawReader(plan, range(1), _CLIP_SAMPLE_SIZE).read_block(_CLIP_SAMPLE_SIZE)[:, 0]
    squared_norms = (population.compute_gradients(rows[:, :-1], rows[:, -1], x)[0] ** 2).sum(axis=1)
    return float(1 - np.minimum(squared_norms, clip**2).sum() / squared_norms.sum())


@np.errstate(all="ignore")  # Diverged replications overflow, and every comparison with NaN is false.
def measure_failure(measurements: Measurements, arm_index: int) -> FailureMetrics:
    """Compute the `FailureMetrics` of one arm at the last checkpoint."""
    arm, population = measurements.experiment.arms[arm_index], measurements.experiment.problem.population
    trace = measurements.inverses[arm_index]
    is_averaged = measurements.counts[arm_index, 0] > 0
    counts, checkpoints = (
        measurements.counts[arm_index, 0, is_averaged],
        measurements.checkpoints[is_averaged] * 1.0,
    )
    errors, remainders, iterate_errors = (
        array[arm_index][:, is_averaged]
        for array in (measurements.error, measurements.remainder, measurements.iterate_error)
    )
    hessian, initial_error = population.hessian, population.start - population.optimum
    total_variance = np.trace(population.sandwich)
    scale = np.sqrt(counts[-1] / np.diag(population.sandwich))
    error, remainder = scale * errors[:, -1], scale * remainders[:, -1]
    mean_square = (error**2).mean(axis=0)
    weights = np.maximum(mean_square - 1, 0.1)
    weights /= weights.sum()

    # Split the average at the last checkpoint in its first half. With none, use the last iterate.
    split_index = int(np.searchsorted(counts, counts[-1] / 2, side="right")) - 1
    late_share = 1 - counts[split_index] / counts[-1]

    def get_late_average(averages: FloatArray) -> FloatArray:
        if split_index < 0:
            return np.asarray(scale * iterate_errors[:, -1])
        return np.asarray(
            scale * (averages[:, -1] - (1 - late_share) * averages[:, split_index]) / late_share
        )

    def measure_early_bias(averages: FloatArray, *, towards_start: bool = True) -> float:
        if _points_to_start(population, averages[:, -1].mean(axis=0)) != towards_start:
            return 0.0
        late_bias = np.maximum(_estimate_squared_mean(get_late_average(averages)), 0)
        return float(weights @ (_estimate_squared_mean(scale * averages[:, -1]) - late_bias))

    late_error = get_late_average(errors)
    late_variance = (
        late_share * late_error.var(axis=0) if split_index >= 0 else (error - remainder).var(axis=0)
    )
    squared_errors = np.einsum("rkj,rkj->k", errors, errors) / len(errors)
    is_overshoot = ~(squared_errors <= 4 * initial_error @ initial_error + 20 * total_variance / counts)
    is_concentrated = errors.var(axis=0).sum(axis=1) < _MIN_DISPERSION * squared_errors
    spread_effect, offset_effect = _measure_iterate_effects(population, arm, checkpoints, iterate_errors)
    last_mean = iterate_errors[:, -1].mean(axis=0)
    is_closer = last_mean @ hessian @ last_mean <= initial_error @ hessian @ initial_error
    late_indices = [split_index, -1]
    return FailureMetrics(
        nmse=float(squared_errors[-1] * counts[-1] / total_variance),
        excess=float(weights @ mean_square - 1),
        squared_bias=float(weights @ _estimate_squared_mean(error)),
        persistent_bias=float(weights @ _estimate_squared_mean(late_error)),
        transient_bias=max(measure_early_bias(errors), measure_early_bias(remainders)),
        overshoot_bias=measure_early_bias(errors, towards_start=False),
        early_variance=float(weights @ (error.var(axis=0) - np.maximum(late_variance, 1))),
        remainder_effect=float(weights @ (mean_square - ((error - remainder) ** 2).mean(axis=0))),
        remainder_mean_square=float(weights @ (remainder**2).mean(axis=0)),
        remainder_variance=float(weights @ remainder.var(axis=0)),
        noise_excess=float(weights @ (error - remainder).var(axis=0) - 1),
        spread_effect=float(weights @ spread_effect),
        offset_effect=float(weights @ offset_effect),
        has_overshoot=bool(is_overshoot.any()),
        is_dispersed=bool((is_overshoot & ~is_concentrated).any()) or len(errors) == 1,
        is_on_start_side=bool(is_closer and _points_to_start(population, last_mean)),
        is_contracting=split_index >= 0
        and _is_contracting(population, arm, checkpoints[late_indices], iterate_errors[:, late_indices]),
        is_descent=_is_descent(population, trace, iterate_errors[:, late_indices])
        if isinstance(trace, RuleTrace)
        else True,
        has_shrinkage=isinstance(trace, RuleTrace)
        and _has_shrinkage(population, trace, errors[:, -1], remainders[:, -1]),
        clipped_share=_measure_clipped_share(population, arm.clip, population.optimum),
        initial_clipped_share=_measure_clipped_share(population, arm.clip, population.start),
    )
