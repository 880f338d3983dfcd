"""Curves against n, and the three charts of them that most pages share: √n‖Rₙ‖, coverage and NMSE."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from prsgd_core import Arm, Experiment
from prsgd_ui.plotting.charts import Chart, Json, make_axis, make_step_axis
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.palette import DASHES, FOREGROUND, METHOD_COLOURS

REMAINDER_LABEL = "√n ‖R<sub>n</sub>‖"
_MAX_DIVERGENCE_NOTES = 4


class CurveStyle(NamedTuple):
    label: str
    colour: str
    dash: str = "solid"


@dataclass(frozen=True)
class Curve:
    """One arm's rows of a summary table, with the style of its line."""

    rows: pd.DataFrame
    label: str
    colour: str
    dash: str = "solid"


class StandardCharts(NamedTuple):
    remainder: Chart
    coverage: Chart
    nmse: Chart


def _get_arm_colour(arm: Arm) -> str:
    """Return the method's colour, or for a user's rule one that no method has."""
    return FOREGROUND if arm.rule else METHOD_COLOURS[arm.method]


def has_enough_dashes(experiment: Experiment) -> bool:
    """Return whether each arm can have its method's colour and a dash style that is unique within it."""
    return max(Counter(map(_get_arm_colour, experiment.arms)).values()) <= len(DASHES)


def build_curves(experiment: Experiment, table: pd.DataFrame | None) -> Iterator[Curve]:
    """Yield a curve for each arm from its rows of `table`, or none if `table` is None.

    The colour identifies the method, and the dash style the arm. If a method has more arms than there are
    dash styles, the arms cycle through all colours instead.
    """
    if table is None:
        return
    is_coloured_by_method = has_enough_dashes(experiment)
    colour_cycle = (*METHOD_COLOURS.values(), FOREGROUND)
    colour_counts: Counter[str] = Counter()
    title_counts = Counter(arm.optimiser_title for arm in experiment.arms)
    for index, (arm, name) in enumerate(zip(experiment.arms, experiment.names, strict=True)):
        label = name if arm.label or title_counts[arm.optimiser_title] > 1 else arm.optimiser_title
        if is_coloured_by_method:
            colour = _get_arm_colour(arm)
            dash = DASHES[colour_counts[colour]]
            colour_counts[colour] += 1
        else:
            colour = colour_cycle[index % len(colour_cycle)]
            dash = DASHES[index // len(colour_cycle)]
        yield Curve(table[table["arm"] == name], label, colour, dash)


def make_coverage_axis(minimum: float = 0.0) -> Json:
    """Make an axis in percent from `minimum` to 1, with padding."""
    span = (minimum - 0.02 * (1 - minimum), 1 + 0.04 * (1 - minimum))
    return make_axis("coverage", span=span, tickformat=".0%")


def format_divergence_note(curves: list[Curve], measure: str) -> str:
    """Describe the first few curves with diverged replications and the effect on `measure`, or return ""."""
    notes = []
    for curve in curves:
        diverged_counts = curve.rows["diverged"].to_numpy()
        if diverged_counts.any():
            first_step = format_count(curve.rows["n"].to_numpy()[np.flatnonzero(diverged_counts)[0]])
            notes.append(
                f"{curve.label}: up to {diverged_counts.max()} replications diverged, from n = {first_step}."
            )
    if not notes:
        return ""
    effect = "They count as misses." if measure.startswith("coverage") else "The mean is infinite there."
    return " ".join([*notes[:_MAX_DIVERGENCE_NOTES], effect])


def build_chart_against_n(
    name: str, title: str, y_axis: Json, measure: str, checkpoints: tuple[int, ...], curves: list[Curve]
) -> Chart:
    """Chart the column `measure` of each curve, on an x axis from the first to the last of `checkpoints`."""
    x_axis = make_step_axis(min(checkpoints[0], checkpoints[-1] / 2), checkpoints[-1])
    chart = Chart(name, title, x_axis, y_axis, format_divergence_note(curves, measure))
    for curve in curves:
        chart.add_estimate(curve.rows, "n", measure, curve.label, curve.colour, curve.dash)
    return chart


def build_coverage_against_n(
    name: str,
    title: str,
    measure: str,
    checkpoints: tuple[int, ...],
    curves: list[Curve],
    min_coverage: float = 0.0,
) -> Chart:
    """Chart the coverage in the column `measure`, with a reference line at 95%."""
    chart = build_chart_against_n(name, title, make_coverage_axis(min_coverage), measure, checkpoints, curves)
    chart.add_reference_line("y", 0.95)
    return chart


def build_ratio_against_n(
    name: str, title: str, y_title: str, measure: str, checkpoints: tuple[int, ...], curves: list[Curve]
) -> Chart:
    """Chart the ratio in the column `measure` on a log axis, with a reference line at 1."""
    chart = build_chart_against_n(name, title, make_axis(y_title, log=True), measure, checkpoints, curves)
    chart.add_reference_line("y", 1)
    return chart


def build_standard_charts(
    checkpoints: tuple[int, ...], curves: list[Curve], prefix: str = ""
) -> StandardCharts:
    """Chart √n‖Rₙ‖, the oracle's coverage and NMSE. `prefix` is prepended to the charts' names."""
    return StandardCharts(
        remainder=build_chart_against_n(
            f"{prefix}remainder",
            "Does the remainder vanish?",
            make_axis(REMAINDER_LABEL, log=True),
            "scaled_remainder",
            checkpoints,
            curves,
        ),
        coverage=build_coverage_against_n(
            f"{prefix}coverage", "Do 95% intervals cover?", "coverage", checkpoints, curves
        ),
        nmse=build_ratio_against_n(
            f"{prefix}nmse", "Is the error as small as promised?", "NMSE", "nmse", checkpoints, curves
        ),
    )
