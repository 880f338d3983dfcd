"""The six charts. Each has a frame for each stop of its slider, and none while its argument is None."""

import numpy as np
import pandas as pd

from prsgd_core.facade.analysis import estimate_mean, format_estimate
from prsgd_core.typing import FloatArray
from prsgd_ui.pages.start_here.requests import (
    REPLICATIONS,
    SCALE_FACTORS,
    STEP_COUNT,
    THRESHOLD_STEP_COUNT,
    FinalIntervals,
    Remainders,
    Trajectories,
)
from prsgd_ui.plotting.charts import Chart, make_axis, make_step_axis
from prsgd_ui.plotting.formatting import format_count, format_percent
from prsgd_ui.plotting.palette import BLUE, FOREGROUND, GREY, VERMILION

FRAME_STEP_COUNTS = tuple(range(80, STEP_COUNT + 1, 80))
FRAME_REPLICATION_COUNTS = tuple(range(2, REPLICATIONS + 1, 2))
SUBTRACTED_FRACTIONS = tuple(tenths / 10 for tenths in range(11))


def _estimate_scalar_mean(values: FloatArray) -> tuple[float, float]:
    """Return the mean of `values`, which is (replications,), and its standard error."""
    mean, standard_error = estimate_mean(values[:, None])
    return mean.item(), standard_error.item()


def _make_error_chart(
    name: str, title: str, x_title: str, x_maximum: float, y_span: tuple[float, float]
) -> Chart:
    """Make a chart of the estimate's error, with only the line at 0."""
    x_axis = make_axis(x_title, span=(0, x_maximum), showgrid=False)
    y_axis = make_axis("estimate minus truth", span=y_span, showgrid=False)
    chart = Chart(name, title, x_axis, y_axis, has_line_labels=True)
    chart.add_line([0, x_maximum], [0, 0], "the truth", FOREGROUND, width=1.2)
    return chart


def _make_trajectory_chart(name: str) -> Chart:
    return _make_error_chart(name, "One run", "step", STEP_COUNT, (-0.52, 0.52))


def _draw_trajectory(
    frame: Chart, trajectories: Trajectories, arm_index: int, last_step: int = STEP_COUNT
) -> None:
    is_shown = trajectories.checkpoints <= last_step
    steps = trajectories.checkpoints[is_shown]
    frame.add_line(steps, trajectories.iterate_errors[arm_index, is_shown], "the iterate", GREY, width=1)
    frame.add_line(steps, trajectories.average_errors[arm_index, is_shown], "the average", BLUE, width=3)


def _format_bias_note(final_errors: FloatArray) -> str:
    bias = format_estimate(*_estimate_scalar_mean(final_errors), sign=True)
    return f"One run has its own luck. Over {REPLICATIONS} runs, the bias is {bias}."


def build_iterate_chart(trajectories: Trajectories | None) -> Chart:
    """Build the unscaled arm's trajectory, with a frame for each of `FRAME_STEP_COUNTS`."""
    chart = _make_trajectory_chart("iterate")
    if trajectories:
        for last_step in FRAME_STEP_COUNTS:
            _draw_trajectory(chart.add_frame(), trajectories, SCALE_FACTORS.index(1), last_step)
    return chart


def build_scaling_chart(trajectories: Trajectories | None) -> Chart:
    """Build the trajectory at each of `SCALE_FACTORS`."""
    chart = _make_trajectory_chart("scaling")
    if trajectories:
        for arm_index, final_errors in enumerate(trajectories.final_errors):
            frame = chart.add_frame("The same data, with rescaled steps", _format_bias_note(final_errors))
            _draw_trajectory(frame, trajectories, arm_index)
    return chart


def build_feedback_chart(trajectories: Trajectories | None) -> Chart:
    """Build the trajectory at each of `STRENGTHS`, shaded where the iterate is above x*."""
    chart = _make_trajectory_chart("feedback")
    if trajectories:
        for arm_index, final_errors in enumerate(trajectories.final_errors):
            title = "The same data, with a factor that follows the error"
            frame = chart.add_frame(title, _format_bias_note(final_errors))
            positive_part = trajectories.iterate_errors[arm_index].clip(min=0)
            frame.add_line(trajectories.checkpoints, positive_part, "", VERMILION, width=0)
            frame.traces[-1]["fill"] = "tozeroy"
            _draw_trajectory(frame, trajectories, arm_index)
    return chart


def _add_interval_frame(chart: Chart, centres: FloatArray, half_widths: FloatArray) -> None:
    """Add a frame with a vertical segment for each replication, coloured by whether it contains 0."""
    replication_numbers = np.arange(1, len(centres) + 1)
    is_covering = abs(centres) <= half_widths
    coverage, standard_error = _estimate_scalar_mean(is_covering.astype(float))
    frame = chart.add_frame(
        f"{is_covering.sum()} of {len(centres)} intervals cover the truth",
        f"That is {format_percent(coverage, standard_error)}." if 0 < coverage < 1 else "",
    )
    # A NaN after each interval's two bounds breaks the line, so one trace draws all the segments.
    segments = np.column_stack([centres - half_widths, centres + half_widths, np.full(len(centres), np.nan)])
    for mask, label, colour in ((is_covering, "covers", BLUE), (~is_covering, "misses", VERMILION)):
        x = replication_numbers[mask]
        frame.add_line(x.repeat(segments.shape[1]), segments[mask].ravel().round(4), "", colour, width=1.4)
        frame.add_points(x, centres[mask].round(4), label, colour, size=4)


def _make_interval_chart(name: str, y_span: tuple[float, float]) -> Chart:
    return _make_error_chart(name, "Intervals from many runs", "run", REPLICATIONS + 1, y_span)


def build_coverage_chart(intervals: FinalIntervals | None) -> Chart:
    """Build the plain arm's intervals, with a frame for each of `FRAME_REPLICATION_COUNTS`."""
    chart = _make_interval_chart("coverage", (-0.13, 0.13))
    if intervals:
        for count in FRAME_REPLICATION_COUNTS:
            _add_interval_frame(chart, intervals.plain.centres[:count], intervals.plain.half_widths[:count])
    return chart


def build_correction_chart(intervals: FinalIntervals | None) -> Chart:
    """Build the corrected intervals, with a frame for each of `SUBTRACTED_FRACTIONS` of the correction."""
    chart = _make_interval_chart("subtracting", (-0.13, 0.22))
    if intervals:
        correction = intervals.corrected_feedback.centres - intervals.feedback.centres
        for fraction in SUBTRACTED_FRACTIONS:
            centres = intervals.feedback.centres + fraction * correction
            _add_interval_frame(chart, centres, intervals.corrected_feedback.half_widths)
    return chart


def _format_relative_bias(table: pd.DataFrame, n: int) -> str:
    row = table[table["n"] == n].iloc[0]
    ratio = format_percent(row["bias"] / row["half_width"], row["bias_se"] / row["half_width"])
    return f"{ratio} at {format_count(n)} steps"


def build_bias_chart(remainders: Remainders | None) -> Chart:
    """Build the bias and the interval's half-width against n, with a frame for each of `BETAS`."""
    x_axis = make_step_axis(100, THRESHOLD_STEP_COUNT) | {"title": {"text": "steps"}}
    y_axis = make_axis("size, on a log scale", log=True, span=(1e-4, 0.3), dtick=1, tickformat="~g")
    chart = Chart("bias", "The bias and the interval", x_axis, y_axis, has_line_labels=True)
    if remainders is None:
        return chart
    steps, half_widths = remainders.checkpoints, remainders.half_widths
    chart.add_line(steps, half_widths, "half the interval's width", BLUE, width=2.4)
    for arm_remainders in remainders.values:
        bias, bias_se = estimate_mean(arm_remainders)
        table = pd.DataFrame({"n": steps, "bias": bias, "bias_se": bias_se, "half_width": half_widths})
        early_bias = _format_relative_bias(table, THRESHOLD_STEP_COUNT // 100)
        final_bias = _format_relative_bias(table, THRESHOLD_STEP_COUNT)
        frame = chart.add_frame(
            note=f"As a share of the blue line, the bias is {early_bias}, and {final_bias}."
        )
        frame.add_estimate(table, "n", "bias", "the bias", VERMILION)
    return chart
