"""The sizes of R̂ and T̂ in the Polyak–Ruppert average on a table, as a sentence, charts and a table."""

from collections.abc import Mapping, Sequence

import pandas as pd

from prsgd_core import Arm
from prsgd_core.facade.analysis import NEGLIGIBLE_BIAS, DominantTerm
from prsgd_core.facade.diagnosis import CoverageStatus
from prsgd_ui.page_model.content import ChartSize, Section
from prsgd_ui.pages.shared.interval_outcomes import IntervalOutcome
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure
from prsgd_ui.pages.your_data.reducers import TableRunSummary
from prsgd_ui.plotting.charts import AnswerText, Chart, Json, make_axis, make_step_axis
from prsgd_ui.plotting.curves import CurveStyle
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.interval_curves import find_first_checkpoint
from prsgd_ui.plotting.palette import BLUE, VERMILION

_DOMINANT_TERM_PHRASES = {
    DominantTerm.REMAINDER: "the remainder",
    DominantTerm.TAYLOR: "the Taylor term",
    DominantTerm.BOTH: "both terms",
    DominantTerm.NEITHER: "neither term",
    DominantTerm.CANCELLING: "neither term, as they largely cancel",
    DominantTerm.UNKNOWN: "unknown",
}
_STYLES_BY_COLUMN = {
    "remainder_hat": CurveStyle("R̂, remainder", BLUE),
    "taylor_hat": CurveStyle("T̂, Taylor term", VERMILION),
}
_MAX_PLOTTED_SIZE = 1e6
_TEXT = (
    "Each run estimates its own remainder, R̂, which short steps and the transient increase, and its own "
    "Taylor term, T̂, which long steps increase. The corrected interval subtracts both; that is our "
    "derivation, and is not proved. Sizes are root mean squares over the coefficients, in standard errors. "
    f"Under {NEGLIGIBLE_BIAS:g} (the dotted line) a term costs less than a point of coverage, and the two "
    "can cancel."
)
_QUADRATIC_LOSS_TEXT = (
    "Least squares has no Taylor term, so here T̂ is only noise that the sample Hessians add."
)


def format_bias_sentences(run: TableRunSummary, oracle: IntervalOutcome) -> str:
    """Format the coverage of one arm's `oracle` interval, and the term that dominates that arm's bias."""
    final_terms = run.select_bias_terms(oracle.arm_name).iloc[-1]
    dominant_term = DominantTerm(final_terms["spoiler"])
    if dominant_term is DominantTerm.UNKNOWN:
        return "Some runs could not estimate R̂ and T̂."
    decomposition = (
        f"{_DOMINANT_TERM_PHRASES[dominant_term]}: R̂ is {format_measure(final_terms, 'remainder_hat')} "
        f"standard errors and T̂ is {format_measure(final_terms, 'taylor_hat')}"
    )
    subject = "Its plain Polyak–Ruppert average"
    coverage = f"covers {format_coverage(oracle.row)} at the oracle's width"
    if oracle.diagnosis.failure:
        return f"{subject} fails, and {coverage}. It is biased by {decomposition}."
    if oracle.diagnosis.status is CoverageStatus.HOLDS and not oracle.diagnosis.warning:
        return f"{subject} holds too, and {coverage}. It is shifted by {decomposition}."
    return f"{subject} {coverage}. It is shifted by {decomposition}."


def _make_size_axis(bias_terms: pd.DataFrame | None) -> Json:
    """Make a log axis that holds every arm's terms."""
    sizes = []
    if bias_terms is not None:
        sizes = [size for column in _STYLES_BY_COLUMN for size in bias_terms[column]]
    plotted_sizes = [size for size in sizes if 0 < size < _MAX_PLOTTED_SIZE]
    minimum = min([0.1, *plotted_sizes]) / 1.3
    maximum = max([2, *plotted_sizes]) * 1.3
    tick_step = "D2" if maximum / minimum < 300 else 1
    return make_axis("standard errors", log=True, span=(minimum, maximum), dtick=tick_step, tickformat="~g")


def _build_charts(arms: Sequence[Arm], n: int, run: TableRunSummary | None) -> list[Chart]:
    bias_terms = run.bias_terms if run else None
    first_step = min(find_first_checkpoint(bias_terms), n / 2)
    y_axis = _make_size_axis(bias_terms)
    charts = []
    for arm in arms:
        chart = Chart(f"{arm.method}-terms", arm.name, make_step_axis(first_step, n), y_axis)
        chart.add_reference_line("y", NEGLIGIBLE_BIAS)
        if run:
            for column, style in _STYLES_BY_COLUMN.items():
                chart.add_estimate(run.select_bias_terms(arm.name), "n", column, *style)
        charts.append(chart)
    return charts


def _build_table_row(
    run: TableRunSummary, arm_name: str, outcomes: Mapping[str, IntervalOutcome]
) -> list[str]:
    final_terms = run.select_bias_terms(arm_name).iloc[-1]
    return [
        arm_name,
        AnswerText(_DOMINANT_TERM_PHRASES[final_terms["spoiler"]]),
        *(format_measure(final_terms, column) for column in (*_STYLES_BY_COLUMN, "shift")),
        format_coverage(outcomes["plugin"].row),
        format_coverage(outcomes["corrected"].row),
    ]


def build_bias_section(
    arms: Sequence[Arm], n: int, run: TableRunSummary | None, *, is_quadratic: bool
) -> Section:
    """Build a chart of R̂ and T̂ against n for each of `arms`, and a table once `run` has finished."""
    section = Section(
        "What biases the plain average?",
        _build_charts(arms, n, run),
        f"{_TEXT} {_QUADRATIC_LOSS_TEXT}" if is_quadratic else _TEXT,
        size=ChartSize("16rem", "clamp(11rem, 24vh, 20rem)"),
    )
    if run and run.comparison:
        header = [
            f"At n = {format_count(n)}",
            AnswerText("Shifted by"),
            "R̂",
            "T̂",
            "R̂ + T̂",
            "Plug-in covers",
            "Corrected covers",
        ]
        rows = [_build_table_row(run, name, outcomes) for name, outcomes in run.comparison.outcomes.items()]
        section.table = [header, *rows]
    return section
