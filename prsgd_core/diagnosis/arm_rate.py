"""The stabilization rate of a simulated arm's preconditioner."""

import numpy as np
from numpy.typing import NDArray

from prsgd_core.diagnosis.rate_status import (
    RateEstimate,
    RateFit,
    RateReason,
    RateStatus,
    check_trend,
    classify_rate,
    is_constant,
)
from prsgd_core.measurements.measurements import Measurements, Window
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.measurements.snapshots import compute_inverse_drift_norms
from prsgd_core.statistics import estimate_slope, select_slope_window
from prsgd_core.theory import exponents
from prsgd_core.typing import FloatArray


def _select_checkpoints(measurements: Measurements, window: Window) -> NDArray[np.bool_]:
    return select_slope_window(measurements.checkpoints, window) & (measurements.checkpoints > 1)


def get_rate_window(measurements: Measurements, window: Window) -> tuple[int, int]:
    """Return the first and last checkpoints that β̂ covers, or (0, 0) if `window` holds none."""
    steps = measurements.checkpoints[_select_checkpoints(measurements, window)]
    return (int(steps[0]), int(steps[-1])) if len(steps) else (0, 0)


def _fit_rate(steps: NDArray[np.int64], movement: FloatArray) -> RateFit:
    """Fit the checkpoints at which any replication moved."""
    has_moved = (movement != 0).any(axis=0)
    slope, slope_se = estimate_slope(steps[has_moved], movement[:, has_moved])
    return RateFit(-float(slope), float(slope_se))


def _check_rule_trend(steps: NDArray[np.int64], relative_movement: FloatArray, alpha: float) -> RateReason:
    middle = len(steps) // 2
    halves = slice(middle + 1), slice(middle, None)
    early, late = (_fit_rate(steps[half], relative_movement[:, half]) for half in halves)
    return check_trend(early, late, alpha)


def _find_undefined_reason(steps: NDArray[np.int64], movement: FloatArray, fit: RateFit) -> RateReason:
    has_moved = (movement != 0).any(axis=0)
    if np.isnan(movement).any():
        return RateReason.SINGULAR
    if len(steps) < 2:
        return RateReason.TOO_FEW_CHECKPOINTS
    # A rule's movement at n is a mean over (n/2, n], so one jump shows at checkpoints up to twice its step.
    if not has_moved[-1] or (not has_moved.all() and steps[-1] < 4 * steps[has_moved][0]):
        return RateReason.TOO_FEW_CHANGES
    return RateReason.DIVERGED if np.isnan(fit.beta_hat) else RateReason.NONE


def estimate_arm_rate(measurements: Measurements, arm_index: int, window: Window) -> RateEstimate:
    """Fit and classify the stabilization rate of one arm over the checkpoints in `window`."""
    arm, trace = measurements.experiment.arms[arm_index], measurements.inverses[arm_index]
    in_window = _select_checkpoints(measurements, window)
    steps, movement = measurements.checkpoints[in_window], measurements.movement[arm_index][:, in_window]
    if isinstance(trace, RuleTrace):
        inverses = trace.inverses[:, in_window]
        with np.errstate(invalid="ignore", divide="ignore"):
            relative = (
                movement
                / compute_inverse_drift_norms(measurements.experiment.problem.population, inverses)[0]
            )
        levels = inverses[:, :, 0].reshape(*movement.shape, inverses.shape[-1] ** 2)
        is_fixed = len(steps) > 0 and is_constant(relative, levels, trace.rounding_tolerance)
        uncovered_reason = RateReason.NONE if trace.is_linear else RateReason.NONLINEAR_STEP
        trend_reason = _check_rule_trend(steps, relative, arm.alpha)
    else:
        is_fixed = len(steps) > 0 and not movement.any()
        uncovered_reason = RateReason.NONE if arm.definition.is_predictable else RateReason.NOT_PREDICTABLE
        # A built-in method declares the β to which its slope tends, so that needs no noisy test.
        is_limit_above = exponents.get_stabilization_rate(arm) > exponents.compute_threshold(arm.alpha)
        trend_reason = RateReason.NONE if is_limit_above else RateReason.FLATTENING
    fit = RateFit() if is_fixed else _fit_rate(steps, movement)
    if uncovered_reason is not RateReason.NONE:
        return RateEstimate(*fit, RateStatus.NOT_COVERED, uncovered_reason)
    if is_fixed:
        return RateEstimate.without_fit(RateStatus.CONSTANT)
    if (reason := _find_undefined_reason(steps, movement, fit)) is not RateReason.NONE:
        return RateEstimate.without_fit(RateStatus.UNDEFINED, reason)
    return classify_rate(fit, arm.alpha, get_rate_window(measurements, window), trend_reason)
