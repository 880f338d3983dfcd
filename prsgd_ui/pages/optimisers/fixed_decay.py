"""The sections on the four methods with fixed decays, before and after the remainder is subtracted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prsgd_core import Experiment
from prsgd_core.facade.diagnosis import ORACLE, format_cause_clause
from prsgd_ui.page_model.content import Section
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.optimisers.reducers import FixedDecaySummary, format_tracked_term
from prsgd_ui.pages.shared.interval_outcomes import format_status
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import BAND_STANDARD_ERRORS, AnswerText, Chart, make_axis
from prsgd_ui.plotting.curves import build_chart_against_n, build_curves, build_standard_charts
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.interval_curves import get_column_suffix
from prsgd_ui.plotting.overlays import build_corrected_charts


class FixedDecaySections(NamedTuple):
    """The sections that are built from the run of the four methods."""

    bias: Section
    final_table: Section
    correction: Section
    error: Section


def _compute_bias_span(rows: pd.DataFrame) -> tuple[float, float] | None:
    """Return a range that holds 0 and the bands of both estimates, so that their two charts share a scale."""
    means = rows[["bias", "bias_corrected"]].to_numpy()
    standard_errors = rows[["bias_se", "bias_corrected_se"]].to_numpy()
    is_finite = np.isfinite(means) & np.isfinite(standard_errors)
    half_widths = BAND_STANDARD_ERRORS * standard_errors[is_finite]
    minimum = float(np.min(means[is_finite] - half_widths, initial=0))
    maximum = float(np.max(means[is_finite] + half_widths, initial=0))
    padding = 0.05 * (maximum - minimum)
    return (minimum - padding, maximum + padding) if padding else None


def _build_bias_chart(
    name: str, title: str, column: str, experiment: Experiment, run: FixedDecaySummary | None
) -> Chart:
    """Build a chart of the tracked coefficient's bias `column` over the last two decades of n."""
    n = experiment.n
    rows = run.bias[run.bias["n"] >= n / 100] if run else None
    span = None if rows is None else _compute_bias_span(rows)
    y_axis = make_axis(f"bias in {format_tracked_term(experiment.problem)}", span=span)
    curves = list(build_curves(experiment, rows))
    chart = build_chart_against_n(name, title, y_axis, column, (n // 100, n), curves)
    chart.add_reference_line("y", 0)
    return chart


def _build_table_row(run: FixedDecaySummary, summary: ArmSummary, interval: str) -> list[str]:
    method = summary.arm.definition
    suffix = get_column_suffix(interval)
    bias_row = run.get_final_bias_row(summary)
    diagnosis = run.diagnoses[summary.name].intervals[interval]
    status = format_status(diagnosis.status)
    if diagnosis.failure:
        status += f", {format_cause_clause(diagnosis.failure.cause)}"
    return [
        method.title if interval == ORACLE else f"{method.title}, {interval}",
        "applies" if method.is_predictable and interval == ORACLE else "does not apply",
        format_measure(bias_row, f"offset{suffix}", sign=True),
        format_coverage(bias_row, f"watched{suffix}"),
        format_coverage(summary.final_row, f"coverage{suffix}"),
        AnswerText(status),
    ]


def _build_final_section(experiment: Experiment, run: FixedDecaySummary | None) -> Section:
    """Build the table with a row for each method's average, and then one for each corrected estimate."""
    term = format_tracked_term(experiment.problem)
    section = Section(
        f"At n = {format_count(experiment.n)}",
        text=f"The bias is the mean error in one coefficient, {term}, where skewed gradients should move the "
        "Polyak–Ruppert average most. Coverage is of the oracle's 95% intervals, or of a corrected "
        "estimate's own. Its mean over all the coefficients can hide a bias in one.",
    )
    if run and run.diagnoses:
        measures = ["Bias ÷ interval's half-width", f"Coverage of {term}", "Mean coverage"]
        rows = [
            _build_table_row(run, summary, interval)
            for interval in (ORACLE, "corrected")
            for summary in run.arms
        ]
        section.table = [["Method", "The theorem", *measures, AnswerText("Verdict")], *rows]
    return section


def build_fixed_decay_sections(experiment: Experiment, run: FixedDecaySummary | None) -> FixedDecaySections:
    """Build the sections from the checkpoints that `run` has reached."""
    step_span = (100, experiment.n)
    curves = list(build_curves(experiment, run.build_summary_table() if run else None))
    remainder_chart, coverage_chart, nmse_chart = build_standard_charts(step_span, curves)
    bias_chart = _build_bias_chart("bias", "Does the bias shrink?", "bias", experiment, run)
    corrected_bias_chart = _build_bias_chart(
        "corrected-bias", "Is any bias left?", "bias_corrected", experiment, run
    )
    diagnoses = {
        summary.arm.optimiser_title: summary.diagnosis
        for summary in (run.arms if run else ())
        if summary.diagnosis
    }
    uncorrected_caption = format_caption(experiment.replace(intervals=()), diagnoses=diagnoses)
    return FixedDecaySections(
        bias=Section("", [bias_chart, coverage_chart], caption=uncorrected_caption),
        final_table=_build_final_section(experiment, run),
        correction=Section(
            "Does subtracting the remainder fix them?",
            [corrected_bias_chart, *build_corrected_charts(step_span, curves)],
            "These are the same runs. Each estimates its own remainder and Taylor term, subtracts them, and "
            "builds its intervals with no oracle. That costs a sample Hessian and O(d²) work a step. It is "
            "our derivation, and is not proved.",
            caption=format_caption(experiment, diagnoses=diagnoses),
        ),
        error=Section(
            "The plain average's error and remainder",
            [nmse_chart, remainder_chart],
            caption=uncorrected_caption,
        ),
    )
