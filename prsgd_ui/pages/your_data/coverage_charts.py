"""The coverage of every interval against n, with a chart for each method."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from prsgd_core import Arm
from prsgd_core.facade.diagnosis import get_min_mean_coverage
from prsgd_ui.page_model.content import ChartSize, Section
from prsgd_ui.page_model.summaries import RunSummary
from prsgd_ui.plotting.interval_curves import (
    INTERVAL_LABELS,
    build_coverage_chart,
    find_first_checkpoint,
    get_column_suffix,
)


def _select_axis_minimum(summary: pd.DataFrame | None, n: int) -> float:
    """Return a multiple of 0.1 that is at most 0.7, and is below every interval's coverage at `n`."""
    lowest_coverage = 0.75
    if summary is not None:
        columns = [f"coverage{get_column_suffix(interval)}" for interval in INTERVAL_LABELS]
        final_coverages = summary.loc[summary["n"] == n, columns].to_numpy()
        lowest_coverage = np.nanmin(final_coverages, initial=lowest_coverage)
    return max(0, math.floor(10 * lowest_coverage - 0.2) / 10)


def build_coverage_section(arms: Sequence[Arm], n: int, run: RunSummary | None) -> Section:
    """Build a chart for each of `arms`, all on the same axes."""
    summary = run.build_summary_table() if run else None
    axis_minimum = _select_axis_minimum(summary, n)
    first_step = find_first_checkpoint(summary)
    charts = []
    for arm in arms:
        rows = None if summary is None else summary[summary["arm"] == arm.name]
        chart = build_coverage_chart(arm.method, arm.name, n, rows, axis_minimum, first_step)
        chart.add_reference_line("y", get_min_mean_coverage(), dash="dash")
        if arm.burn_in not in (0, "auto"):
            chart.note = f"The first {arm.burn_in:,} steps are left out. {chart.note}".strip()
        charts.append(chart)
    return Section("", charts, size=ChartSize("16rem", "clamp(14rem, 30vh, 24rem)"))
