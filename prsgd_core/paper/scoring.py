"""The rule that compares a published number with ours. It was fixed before the studies were run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from prsgd_core.formatting import format_estimate


class ScorecardStatus(StrEnum):
    """The outcome of one comparison. Each value appears in the scorecard's column `verdict`."""

    AGREES = "agrees"
    DIFFERS = "differs"
    NOT_RUN = "not run"


AGREEMENT_RULE = (
    "A number agrees if ours is within three standard errors of the difference, plus half a unit of the "
    "last digit published. The published number's error is the one stated, or else ours scaled to the "
    "published number of replications. A range agrees if every cell is that close to it, and an order "
    "if no neighbours are reversed by more than that. ± is one standard error."
)
_TOLERANCE_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Estimate:
    """Our estimate, its standard error, and the standard error of the published value."""

    value: float
    standard_error: float = 0.0
    published_standard_error: float = 0.0

    @property
    def tolerance(self) -> float:
        """The permitted difference from the published value, apart from that value's rounding."""
        return _TOLERANCE_STANDARD_ERRORS * math.hypot(self.standard_error, self.published_standard_error)

    def __str__(self) -> str:
        if self.standard_error == 0:
            return f"{self.value:.4g}"
        return format_estimate(self.value, self.standard_error)


@dataclass(frozen=True)
class ScorecardRow:
    """The comparison of one published value or claim with our estimates."""

    source: str
    claim: str
    published: str
    measured: str
    status: ScorecardStatus
    note: str = ""

    def to_record(self) -> dict[str, str]:
        """Return the row of the scorecard's table, as plain strings by column."""
        return {
            "source": self.source,
            "claim": self.claim,
            "published": self.published,
            "ours": self.measured,
            "verdict": self.status.value,
            "note": self.note,
        }


def _parse_rounded_number(text: str) -> tuple[float, float]:
    """Return a published number and its rounding error, which is half a unit of its last digit."""
    _, _, decimals = text.partition(".")
    return float(text.replace("−", "-")), 0.5 * 10.0 ** -len(decimals)


def _is_within_range(estimate: Estimate, lower_text: str, upper_text: str) -> bool:
    lower, lower_rounding = _parse_rounded_number(lower_text)
    upper, upper_rounding = _parse_rounded_number(upper_text)
    minimum = lower - lower_rounding - estimate.tolerance
    maximum = upper + upper_rounding + estimate.tolerance
    return math.isfinite(estimate.value) and minimum <= estimate.value <= maximum


def score_value(
    source: str, claim: str, published: str, estimates: Sequence[Estimate | None], note: str = ""
) -> ScorecardRow:
    """Compare a published number with each of our estimates of it.

    Args:
        source: The table or figure that reports it.
        claim: The quantity that it measures.
        published: The number as printed, or a range written "low to high".
        estimates: Our estimates; None for one that was not run.
        note: The text of the scorecard's `note` column.

    >>> print(score_value("Table 3", "Slope", "−0.21", [Estimate(-0.23, 0.01, 0.01)]).status)
    agrees
    """
    available = [estimate for estimate in estimates if estimate is not None]
    if len(available) < len(estimates):
        return ScorecardRow(source, claim, published, "", ScorecardStatus.NOT_RUN, note)
    lower_text, _, upper_text = published.partition(" to ")
    outside_count = sum(
        not _is_within_range(estimate, lower_text, upper_text or lower_text) for estimate in available
    )
    if len(available) == 1:
        measured = str(available[0])
    else:
        ascending = sorted(available, key=lambda estimate: estimate.value)
        measured = f"{ascending[0]} to {ascending[-1]}"
        if outside_count > 0:
            note = f"{outside_count} of {len(available)} are outside. {note}".strip()
    status = ScorecardStatus.DIFFERS if outside_count > 0 else ScorecardStatus.AGREES
    return ScorecardRow(source, claim, published, measured, status, note)


def score_order(
    source: str, claim: str, estimates: dict[str, Estimate | None], note: str = ""
) -> ScorecardRow:
    """Compare a published ordering with that of our estimates.

    Args:
        source: The table or figure that reports it.
        claim: The quantity that is ordered.
        estimates: Our estimates by name, in the published ascending order; None if not run.
        note: The text of the scorecard's `note` column.

    >>> print(score_order("Figure 1", "NMSE", {"a": Estimate(2, 0.1), "b": Estimate(1, 0.1)}).status)
    differs
    """
    published = " < ".join(estimates)
    available = {name: estimate for name, estimate in estimates.items() if estimate is not None}
    if len(available) < len(estimates):
        return ScorecardRow(source, claim, published, "", ScorecardStatus.NOT_RUN, note)
    has_inversion = any(
        lower.value - upper.value > math.hypot(lower.tolerance, upper.tolerance)
        for lower, upper in pairwise(available.values())
    )
    ascending_names = sorted(available, key=lambda name: available[name].value)
    measured = " < ".join(f"{name} {available[name]}" for name in ascending_names)
    status = ScorecardStatus.DIFFERS if has_inversion else ScorecardStatus.AGREES
    return ScorecardRow(source, claim, published, measured, status, note)
