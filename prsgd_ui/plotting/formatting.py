"""Format numbers and settings for the pages."""

import math
from enum import StrEnum

from prsgd_core import Arm
from prsgd_core.facade.analysis import compute_threshold

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class ThresholdPosition(StrEnum):
    """The position of β relative to the threshold (α+1)/2."""

    BELOW = "below"
    ON = "on"
    ABOVE = "above"


def format_percent(value: float, error: float) -> str:
    """Format the fraction `value` as a percentage, with its standard error if that is finite."""
    percentage = f"{100 * value:.1f}%"
    return f"{percentage} ± {100 * error:.1f}" if math.isfinite(error) else percentage


def format_count(value: float) -> str:
    """Format `value` like 100,000, or from a million up like 3×10⁷."""
    if value < 1e6:
        return f"{value:,.0f}"
    mantissa, exponent = f"{value:.1e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if mantissa == "1.0" else f"{mantissa.removesuffix('.0')}×{power}"


def format_duration(seconds: float) -> str:
    """Format `seconds` as whole seconds, or from 90 up as whole minutes."""
    return f"{math.ceil(seconds)} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def join_alternatives(options: list[str]) -> str:
    """Join `options` like "a, b or c"."""
    return f"{', '.join(options[:-1])} or {options[-1]}" if len(options) > 1 else options[0]


def compare_to_threshold(alpha: float, beta: float) -> ThresholdPosition:
    """Compare `beta` with the threshold, rounded to 6 decimals so that a slider's value can equal it."""
    threshold = round(compute_threshold(alpha), 6)
    if beta == threshold:
        return ThresholdPosition.ON
    return ThresholdPosition.BELOW if beta < threshold else ThresholdPosition.ABOVE


def format_step_settings(arm: Arm) -> str:
    """Format a resolved arm's η₀ and step cap, and its ridge if the method has an accumulator."""
    ridge = f", ridge {arm.ridge:g}" if arm.definition.has_accumulator else ""
    return f"η₀ = {arm.eta0:g}, step cap {arm.max_step:g}{ridge}"
