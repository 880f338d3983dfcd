"""The tables of each method's and interval's status, measurements and remedies."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from prsgd_core.facade.diagnosis import (
    CAUSE_DESCRIPTIONS,
    MAX_RELATIVE_WIDTH,
    Cause,
    CoverageStatus,
    format_cause,
    format_remedy,
    get_min_coefficient_coverage,
    get_min_mean_coverage,
    get_unacceptable_coverage,
)
from prsgd_ui.page_model.content import Section
from prsgd_ui.pages.shared.interval_outcomes import IntervalComparison, IntervalOutcome, format_status
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure
from prsgd_ui.pages.your_data.reducers import get_method_title
from prsgd_ui.plotting.charts import AnswerText
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.interval_curves import INTERVAL_LABELS

_STATUS_TEXT = (
    f"An interval holds where its mean coverage is shown to be above {get_min_mean_coverage():.1%} (the "
    f"lower line in the charts), its worst coefficient covers at least {get_min_coefficient_coverage():.0%} "
    f"and is shown to be above {get_unacceptable_coverage():.0%}, and it is at most {MAX_RELATIVE_WIDTH:g} "
    "times as wide as the oracle's. It falls short where they are shown to be below "
    f"{get_min_mean_coverage():.1%} or {get_min_coefficient_coverage():.0%}. Otherwise this run is "
    "inconclusive, and more replications would decide. “By chance” marks a run that is too short beside the "
    "iterate's memory."
)
_MEASURES_TEXT = (
    "NMSE is the squared error over that of an exact fit to as many rows as were averaged. A burn-in leaves "
    "fewer, which the recommendation counts against both the width and the NMSE. The worst coefficient is "
    "the one that covered least, which by chance alone is below 95%."
)


class _FailureGroup(NamedTuple):
    """The intervals of one method that share a cause and a remedy."""

    intervals: tuple[str, ...]
    cause: Cause
    remedy: str


def format_worst_coverage(outcome: IntervalOutcome) -> str:
    """Format the lowest coverage of a coefficient, and that coefficient's name."""
    return f"{format_coverage(outcome.row, 'worst_coverage')} for {outcome.row['worst_term']}"


def _format_qualified_status(outcome: IntervalOutcome, *, include_start: bool = False) -> str:
    """Format the status, marking a "holds" that has a warning. `include_start` adds its `holds_from`."""
    status = format_status(outcome.diagnosis.status)
    if outcome.diagnosis.status is not CoverageStatus.HOLDS:
        return status
    if include_start:
        status += f" from n = {format_count(outcome.row['holds_from'])}"
    return f"{status}, perhaps by chance" if outcome.diagnosis.warning else status


def _list_outcomes(comparison: IntervalComparison, arm_name: str) -> list[IntervalOutcome]:
    """Return one arm's outcomes in the order of the charts' legend."""
    return [comparison.outcomes[arm_name][interval] for interval in INTERVAL_LABELS]


def _build_status_table(comparison: IntervalComparison) -> list[list[str]]:
    table = [["Method", *INTERVAL_LABELS.values()]]
    for arm_name in comparison.outcomes:
        outcomes = _list_outcomes(comparison, arm_name)
        table.append(
            [arm_name, *(_format_qualified_status(outcome, include_start=True) for outcome in outcomes)]
        )
    return table


def _build_measures_table(outcomes: Iterable[IntervalOutcome]) -> list[list[str]]:
    header = [
        "Method",
        "Interval",
        AnswerText("Verdict"),
        "Mean coverage",
        "Worst coefficient",
        "Width ÷ oracle's",
        "NMSE",
        "Burn-in",
    ]
    rows = (
        [
            get_method_title(outcome),
            INTERVAL_LABELS[outcome.interval],
            AnswerText(_format_qualified_status(outcome)),
            format_coverage(outcome.row),
            format_worst_coverage(outcome),
            format_measure(outcome.row, "relative_width"),
            format_measure(outcome.row, "nmse"),
            f"{outcome.row['burn_in']:,}",
        ]
        for outcome in outcomes
    )
    return [header, *rows]


def _group_failures(outcomes: Iterable[IntervalOutcome]) -> list[_FailureGroup]:
    intervals_by_failure = defaultdict(list)
    for outcome in outcomes:
        if failure := outcome.diagnosis.failure:
            intervals_by_failure[failure.cause, format_remedy(failure)].append(outcome.interval)
    return [
        _FailureGroup(tuple(intervals), cause, remedy)
        for (cause, remedy), intervals in intervals_by_failure.items()
    ]


def build_remedy_section(comparison: IntervalComparison | None) -> Section:
    """Tabulate the failures, if any. Methods share a row only if the same intervals fail in the same way."""
    if comparison is None:
        return Section("")
    methods_by_group = defaultdict(list)
    for arm_name in comparison.outcomes:
        for group in _group_failures(_list_outcomes(comparison, arm_name)):
            methods_by_group[group].append(arm_name)
    if not methods_by_group:
        return Section("")
    table = [["Method", "Interval", "Cause", "Remedy"]]
    for group, methods in methods_by_group.items():
        labels = [INTERVAL_LABELS[interval] for interval in group.intervals]
        intervals = "all" if len(labels) == len(INTERVAL_LABELS) else ", ".join(labels)
        cause = f"{format_cause(group.cause)}: {CAUSE_DESCRIPTIONS[group.cause]}"
        table.append([", ".join(methods), intervals, cause, group.remedy])
    return Section(AnswerText("What fails, and how to fix it"), table=table)


def build_status_section(comparison: IntervalComparison | None) -> Section:
    """Tabulate the n from which each pair of method and interval holds."""
    table = _build_status_table(comparison) if comparison else []
    return Section(AnswerText("When do the 95% intervals hold?"), text=_STATUS_TEXT, table=table)


def build_measures_section(comparison: IntervalComparison | None, n: int) -> Section:
    """Tabulate every pair's measurements at the last checkpoint, `n`."""
    section = Section(f"At n = {format_count(n)}", text=_MEASURES_TEXT)
    if comparison:
        section.table = _build_measures_table(
            outcome for arm_name in comparison.outcomes for outcome in _list_outcomes(comparison, arm_name)
        )
    return section


def build_one_pass_section(comparison: IntervalComparison | None, row_count: int) -> Section:
    """Tabulate each method's recommended interval in the run of `row_count` steps."""
    if comparison is None:
        return Section("")
    return Section(
        f"At n = {row_count:,}, the table's own rows",
        text="As many steps as one pass over the table would take, with each method's best interval.",
        table=_build_measures_table(comparison.recommendations_by_arm.values()),
    )
