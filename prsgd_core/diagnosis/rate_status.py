"""The classification of a measured stabilization rate, for logged and simulated preconditioners alike."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from prsgd_core.theory import exponents
from prsgd_core.typing import FloatArray

# A bias-corrected moving average follows a 1/t mean for about 1/(1 − β₂) steps. By this step, one with
# β₂ ≤ 0.9999 has flattened enough to detect.
MIN_STEPS_FOR_ABOVE = 10_000
_MIN_WINDOW_RATIO = 2
_FLATTENING_Z, _FLATTENING_TOLERANCE = 3, 0.02


class RateStatus(StrEnum):
    """Where a stabilization rate lies relative to the threshold (α+1)/2."""

    ABOVE = "above"
    BELOW = "below"
    TOO_CLOSE = "too close to call"
    INCONCLUSIVE = "cannot judge"
    CONSTANT = "constant"
    UNDEFINED = "undefined"
    NOT_COVERED = "not covered"

    __repr__ = str.__repr__


class RateReason(StrEnum):
    """Why a rate is inconclusive, undefined or not covered. Each value is its message."""

    NONE = ""
    TOO_FEW_STEPS = (
        f"before step {MIN_STEPS_FOR_ABOVE:,}, a moving average such as Adam's cannot be told from a 1/t mean"
    )
    NARROW_WINDOW = f"the window's last step is less than {_MIN_WINDOW_RATIO} times its first"
    FLATTENING = "the slope is flattening, so the rate may fall below the threshold at a later step"
    FLATTENING_UNTESTED = "the window holds too few points to show that the slope is not flattening"
    SLOW_LATE_RATE = "in the window's second half, the rate of relative movement is not above the threshold"
    NONLINEAR_STEP = "its step is not linear in the current gradient"
    NOT_PREDICTABLE = "its preconditioner sees the current gradient"
    SINGULAR = "its preconditioner is singular, so there is no Mₜ"
    TOO_FEW_CHECKPOINTS = "the window holds fewer than two checkpoints"
    TOO_FEW_CHANGES = "Mₜ moved in too few stretches of the window to give a rate"
    DIVERGED = "Mₜ or the run blew up within the window"

    __repr__ = str.__repr__


class RateFit(NamedTuple):
    """The β of movement ∝ t^(−β), and its standard error."""

    beta_hat: float = math.nan
    beta_hat_se: float = math.nan


class RateEstimate(NamedTuple):
    """A fitted stabilization rate and its classification."""

    beta_hat: float
    beta_hat_se: float
    status: RateStatus
    reason: RateReason = RateReason.NONE

    @classmethod
    def without_fit(cls, status: RateStatus, reason: RateReason = RateReason.NONE) -> RateEstimate:
        """Return an estimate that has no β̂."""
        return cls(math.nan, math.nan, status, reason)


def is_constant(relative_movement: FloatArray, levels: FloatArray, tolerance: float) -> bool:
    """Return whether a preconditioner changes by no more than rounding error.

    Args:
        relative_movement: Its changes per step, relative to its size.
        levels: Its values, as (replications, times, entries). They reveal slow drift and unsampled jumps.
        tolerance: The largest relative change that is attributed to rounding.
    """
    with np.errstate(invalid="ignore"):
        drift, size = np.ptp(levels, axis=1).max(axis=1), abs(levels).max(axis=(1, 2))
    return bool((relative_movement <= tolerance).all() and (drift <= tolerance * size).all())


def check_trend(early: RateFit, late: RateFit, alpha: float) -> RateReason:
    """Return why a rate above the threshold may not persist, or `RateReason.NONE`.

    The fits are of the movement relative to the preconditioner's size, over the window's two halves. Large
    early gradients make the absolute movement fall for a time under any gain, but leave this unaffected.
    """
    drop, drop_se = early.beta_hat - late.beta_hat, math.hypot(early.beta_hat_se, late.beta_hat_se)
    if math.isnan(drop + drop_se):
        return RateReason.FLATTENING_UNTESTED
    if drop > _FLATTENING_Z * drop_se + _FLATTENING_TOLERANCE:
        return RateReason.FLATTENING
    return (
        RateReason.NONE if late.beta_hat > exponents.compute_threshold(alpha) else RateReason.SLOW_LATE_RATE
    )


def classify_rate(
    fit: RateFit, alpha: float, window: tuple[int, int], trend_reason: RateReason
) -> RateEstimate:
    """Classify a rate at two standard errors. "above" also needs a long window and a persistent slope.

    Args:
        fit: The rate over the window.
        alpha: The decay exponent of the step sizes.
        window: The first and last steps of the fit.
        trend_reason: The result of `check_trend`.
    """
    status = RateStatus(exponents.classify_rate(alpha, *fit))
    if status is not RateStatus.ABOVE:
        return RateEstimate(*fit, status)
    first_step, last_step = window
    if last_step < MIN_STEPS_FOR_ABOVE:
        reason = RateReason.TOO_FEW_STEPS
    elif last_step < _MIN_WINDOW_RATIO * first_step:
        reason = RateReason.NARROW_WINDOW
    else:
        reason = trend_reason
    return RateEstimate(*fit, status if reason is RateReason.NONE else RateStatus.INCONCLUSIVE, reason)
