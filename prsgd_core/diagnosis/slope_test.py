"""Test the fitted slope of √n‖Rₙ‖, and find when it does not show the limit.

A `slope_row` is one arm's row of `Result.slopes`, or any mapping with the same keys.
"""

from collections.abc import Mapping
from enum import Enum, StrEnum, auto

from prsgd_core.arm import Arm
from prsgd_core.theory.exponents import compute_threshold

PLATEAU_TOLERANCE = 0.1  # The relative model error of the predicted plateau (docs/mathematics.md).
_CRITICAL_Z = 1.96
_MIN_SLOPE = 0.02  # The transient alone can cause a smaller slope, so it is no trend whatever its error.
# After the transient, feedback's slope at n = 10⁵ still differs from its limit by about this much.
_SLOPE_MODEL_ERROR = 0.05


class Trend(StrEnum):
    """The sign of a slope. Each value completes a sentence such as "the remainder …"."""

    GROWS = "grows"
    SHRINKS = "shrinks"
    NONE = "shows no clear trend"


class SlopeAmbiguity(Enum):
    """Why a slope that is measured after the transient does not show the limit."""

    NEAR_THRESHOLD = auto()
    TOO_FEW_REPLICATIONS = auto()
    TOO_FEW_STEPS = auto()


def classify_trend(slope_row: Mapping[str, float]) -> Trend:
    """Test `slope` against zero. A trend needs 1.96 times `slope_se`, and a size above 0.02.

    >>> classify_trend({"slope": -0.15, "slope_se": 0.03}).name
    'SHRINKS'
    >>> classify_trend({"slope": 0.05, "slope_se": 0.03}).name
    'NONE'
    """
    slope = slope_row["slope"]
    is_significant = abs(slope) > max(_CRITICAL_Z * slope_row["slope_se"], _MIN_SLOPE)  # False for NaN.
    if not is_significant:
        return Trend.NONE
    return Trend.GROWS if slope > 0 else Trend.SHRINKS


def is_near_threshold(arm: Arm, max_distance: float = 2 * _SLOPE_MODEL_ERROR) -> bool:
    """Return whether `arm` has feedback with β so near (α+1)/2 that a finite run may show either trend.

    >>> is_near_threshold(Arm(alpha=0.7, perturbation="feedback", beta=0.8))
    True
    """
    distance = round(abs(arm.beta - compute_threshold(arm.alpha)), 6)
    return arm.perturbation == "feedback" and distance < max_distance


def find_slope_ambiguity(arm: Arm, slope_row: Mapping[str, float]) -> SlopeAmbiguity | None:
    """Return why the slope does not show the limit, or None if it agrees with the bound and the prediction.

    >>> find_slope_ambiguity(Arm(), {"slope": 0.0, "slope_se": 0.1, "bound": -0.15, "prediction": -0.15}).name
    'TOO_FEW_REPLICATIONS'
    """
    prediction, trend = slope_row["prediction"], classify_trend(slope_row)
    contradicts_bound = slope_row["bound"] < 0 and trend is not Trend.SHRINKS
    contradicts_theory = contradicts_bound or (prediction > 0 and trend is Trend.SHRINKS)
    # Very near the threshold, a slope of the expected sign is no evidence either.
    if is_near_threshold(arm, _SLOPE_MODEL_ERROR) or (contradicts_theory and is_near_threshold(arm)):
        return SlopeAmbiguity.NEAR_THRESHOLD
    if not contradicts_theory:
        return None
    is_within_error = abs(slope_row["slope"] - prediction) < _CRITICAL_Z * slope_row["slope_se"]
    return SlopeAmbiguity.TOO_FEW_REPLICATIONS if is_within_error else SlopeAmbiguity.TOO_FEW_STEPS


def is_at_plateau(measured: float, predicted: float) -> bool:
    """Return whether a constant gain's mean √n‖Rₙ‖ is within `PLATEAU_TOLERANCE` of its predicted plateau.

    >>> is_at_plateau(1.04, 1.0), is_at_plateau(1.2, 1.0)
    (True, False)
    """
    return bool(abs(measured - predicted) <= PLATEAU_TOLERANCE * predicted)
