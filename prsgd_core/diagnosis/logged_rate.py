"""The stabilization rate of preconditioners logged from a real training run."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import brentq  # It would add a sixth of a second to every start.

from prsgd_core.arm import Arm
from prsgd_core.diagnosis.movement_log import MovementLog, Segments
from prsgd_core.diagnosis.rate_status import (
    RateEstimate,
    RateFit,
    RateReason,
    RateStatus,
    check_trend,
    classify_rate,
    is_constant,
)
from prsgd_core.settings import SettingsError, validate_integer
from prsgd_core.theory import exponents
from prsgd_core.typing import FloatArray

_MIN_STEP_COUNT, _MIN_MOVING_SEGMENTS = 300, 4
_MAX_RATE = 50


@dataclass(frozen=True)
class Settling:
    """A measured stabilization rate against the threshold (α+1)/2."""

    beta_hat: float
    beta_hat_se: float
    threshold: float
    verdict: RateStatus
    steps: int
    reason: RateReason
    window: tuple[int, int]


def _fit_rate(log_step: FloatArray, movement: FloatArray) -> RateFit:
    """Fit movement ∝ t^(−β) by the estimating equations of a log link, which allow zeros."""
    if np.count_nonzero(movement) < _MIN_MOVING_SEGMENTS:
        return RateFit()
    centred = log_step - log_step.mean()

    def compute_ratios(beta: float) -> FloatArray:
        scaled = movement * np.exp(beta * centred)
        return np.asarray(scaled / scaled.mean())

    if compute_ratios(-_MAX_RATE) @ centred > 0 or compute_ratios(_MAX_RATE) @ centred < 0:
        return RateFit()
    beta = float(brentq(lambda beta: compute_ratios(beta) @ centred, -_MAX_RATE, _MAX_RATE))
    leverage = 1 / len(centred) + centred**2 / (centred @ centred)
    spread = np.linalg.norm((compute_ratios(beta) - 1) * centred / np.sqrt(1 - leverage))
    return RateFit(beta, float(spread / (centred @ centred)))


def _estimate_rate(segments: Segments, alpha: float, rounding_tolerance: float) -> RateEstimate:
    log_step, size, movement, relative_movement, window = segments
    if is_constant(relative_movement, size[None, :, None], rounding_tolerance):
        return RateEstimate.without_fit(RateStatus.CONSTANT)
    fit, middle = _fit_rate(log_step, movement), len(log_step) // 2
    if np.isnan(fit.beta_hat):
        return RateEstimate.without_fit(RateStatus.UNDEFINED, RateReason.TOO_FEW_CHANGES)
    halves = slice(middle), slice(middle, None)
    early, late = (_fit_rate(log_step[half], relative_movement[half]) for half in halves)
    return classify_rate(fit, alpha, window, check_trend(early, late, alpha))


def settling_rate(preconditioners: Iterable[ArrayLike], alpha: float = 0.7, first_step: int = 1) -> Settling:
    """Measure the β of logged preconditioners, keeping only the last of them.

    β̂ is the rate at which ‖Pₜ⁻¹ − Pₜ₋₁⁻¹‖ falls over the logged steps from n/30 to the last, n. It is fitted
    to means over segments that are even in log t, and its standard error is from their scatter about the fit.

    Args:
        preconditioners: One for each consecutive step, each a diagonal or a matrix. It is what multiplies the
            gradient, without the step size: 1/(√v + eps) for Adam. A generator is read once.
        alpha: The rate of decay of the run's step sizes.
        first_step: The step of the first one logged, where the run's first step is 1.

    Returns:
        `beta_hat`, `beta_hat_se`, `threshold`, the number of `steps` read, the `window` (the first and last
        steps that β̂ covers), a `verdict` and its `reason`. The verdict is "above", "below" or "too close to
        call" at two standard errors; "constant" up to rounding; "undefined" if Pₜ moved too seldom; or
        "cannot judge" if β̂ is above the threshold but the log ends before step 10,000 or its slope flattens.

    Example:
        >>> rate = settling_rate(([1 + (-1) ** t / t**0.6, 2] for t in range(501, 5001)), first_step=501)
        >>> round(rate.beta_hat, 2), rate.threshold, rate.verdict, rate.window
        (0.6, 0.85, 'below', (502, 5000))

    References:
        An and Huo, arXiv:2604.23498, Theorem 3.4. It also needs Pₜ bounded and fixed before step t's gradient
        is seen, which a log cannot show.
    """
    alpha, log = Arm(alpha=alpha).alpha, MovementLog(validate_integer("first_step", first_step, 1, 10**12))
    if not isinstance(preconditioners, Iterable):
        raise SettingsError("preconditioners must be an iterable, with an array for each step.")
    for preconditioner in preconditioners:
        log.append(preconditioner)
    if log.step_count < _MIN_STEP_COUNT:
        raise SettingsError(
            f"{log.step_count} preconditioners are too few to give a rate; log at least {_MIN_STEP_COUNT}."
        )
    segments = log.summarize_window()
    beta_hat, beta_hat_se, status, reason = _estimate_rate(segments, alpha, log.rounding_tolerance)
    threshold = exponents.compute_threshold(alpha)
    return Settling(beta_hat, beta_hat_se, threshold, status, log.step_count, reason, segments.window)
