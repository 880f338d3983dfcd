"""Each interval's coverage and width against n, with a chart for each case."""

import math
from collections.abc import Callable, Mapping

import pandas as pd

from prsgd_core import Experiment
from prsgd_ui.page_model.content import Section
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.intervals.settings import Case, ResolvedIntervalsSettings
from prsgd_ui.pages.shared.interval_outcomes import ComparisonSummary
from prsgd_ui.pages.shared.row_text import format_coverage, format_relative_width
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import Chart
from prsgd_ui.plotting.curves import build_chart_against_n
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.interval_curves import (
    INTERVAL_LABELS,
    build_coverage_chart,
    build_interval_curves,
    get_column_suffix,
    make_width_axis,
)


def _build_width_charts(
    settings: ResolvedIntervalsSettings, rows_by_case: Mapping[Case, pd.DataFrame]
) -> dict[Case, Chart]:
    """Build a chart of the intervals' relative widths for each case, all on one scale."""
    curves_by_case = {case: build_interval_curves(rows_by_case.get(case)) for case in settings.case_phrases}
    widths = [
        width
        for curves in curves_by_case.values()
        for curve in curves
        for width in curve.rows["width"]
        if 0 < width < math.inf
    ]
    y_axis = make_width_axis(min([0.5, *widths]) / 1.2, max([1.8, *widths]) * 1.2)
    return {
        case: build_chart_against_n(
            f"{case}-width", f"Width {phrase}", y_axis, "width", (100, settings.n), curves_by_case[case]
        )
        for case, phrase in settings.case_phrases.items()
    }


def _build_final_table(
    title: str,
    arms_by_title: Mapping[str, ArmSummary],
    measure: str,
    format_cell: Callable[[pd.Series, str], str],
) -> list[list[str]]:
    """Tabulate `measure` at the last checkpoint, with a row per arm and a column per interval."""
    table = [[title, *INTERVAL_LABELS.values()]]
    for arm_title, arm in arms_by_title.items():
        final_row = arm.final_row
        cells = [format_cell(final_row, measure + get_column_suffix(name)) for name in INTERVAL_LABELS]
        table.append([arm_title, *cells])
    return table


def build_case_sections(
    settings: ResolvedIntervalsSettings, experiment: Experiment, run: ComparisonSummary | None
) -> list[Section]:
    """Build the sections on coverage and on width. Their tables are added once `run` has finished."""
    titles = settings.case_titles
    arms = {case: arm for case, arm in settings.build_case_arms().items() if case in settings.case_phrases}
    summaries_by_name = {summary.name: summary for summary in run.arms} if run else {}
    summaries = {case: summaries_by_name[arm.name] for case, arm in arms.items()} if run else {}
    rows_by_case = {case: summary.rows for case, summary in summaries.items()}
    coverage_charts = {
        case: build_coverage_chart(case.value, titles[case], settings.n, rows_by_case.get(case))
        for case in arms
    }
    width_charts = _build_width_charts(settings, rows_by_case)
    for case, arm in arms.items():
        diagnosis = run.diagnoses.get(arm.name) if run else None
        caption = format_caption(experiment, [arm], diagnoses={titles[case]: diagnosis} if diagnosis else {})
        coverage_charts[case].caption = width_charts[case].caption = caption
    coverage_section = Section("", list(coverage_charts.values()))
    width_section = Section("What it costs in width", list(width_charts.values()))
    if run and run.comparison:
        scope = f"on least squares at n = {format_count(settings.n)}"
        arms_by_title = {titles[case]: summary for case, summary in summaries.items()}
        coverage_section.table = _build_final_table(
            f"Coverage {scope}", arms_by_title, "coverage", format_coverage
        )
        width_section.table = _build_final_table(
            f"Width ÷ oracle's {scope}", arms_by_title, "width", format_relative_width
        )
    return [coverage_section, width_section]
