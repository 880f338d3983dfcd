"""The animation of iterates, averages and preconditioners on the contours of a two-dimensional loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prsgd_core import Arm, Experiment, Result
from prsgd_core.typing import FloatArray
from prsgd_ui.page_model.summaries import RunSummary, summarise_arms
from prsgd_ui.pages.preconditioners.arms import get_style, has_constant_gain
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import Chart, Json, compute_ellipse, make_axis
from prsgd_ui.plotting.palette import FOREGROUND, GRID

ANIMATION_EXPLANATION = (
    "Each dot is an iterate xₜ, and its line is the Polyak–Ruppert average so far (faint: still to come). "
    "Its ellipse is the preconditioner Pₜ."
)
# Larger errors fall outside the axes, so that a diverging path does not shrink the others to a point.
_MAX_VISIBLE_ERROR = 2.0
_PADDING = 0.06  # This and the next are fractions of the axes' larger range.
_ELLIPSE_RADIUS = 0.14
_SCALE_FRAME_COUNT = 10  # The number of final frames from which the ellipses' scale is set.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One replication of an arm. Errors have shape (frames, 2), and preconditioners (frames, 2, 2)."""

    iterate_errors: FloatArray
    average_errors: FloatArray
    preconditioners: FloatArray


@dataclass(frozen=True, eq=False)
class TrajectoriesSummary(RunSummary):
    """A run of one replication, with the trajectories by arm name."""

    trajectories: dict[str, Trajectory]

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        """Yield no table, since a slope from one replication has no standard error."""
        yield from ()


def summarise_trajectories(result: Result) -> TrajectoriesSummary:
    """Reduce a run, which must have recorded its preconditioners, to its first replication."""
    with np.errstate(all="ignore"):
        trajectories = {
            name: Trajectory(
                iterate_errors=result.iterate_error[arm_index, 0],
                average_errors=result.error[arm_index, 0],
                preconditioners=result.preconditioners(arm_index)[0],
            )
            for arm_index, name in enumerate(result.experiment.names)
        }
    return TrajectoriesSummary(summarise_arms(result, diagnose=False), trajectories)


def _compute_bounds(optimum: FloatArray, trajectories: Sequence[Trajectory]) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper corners of a box around the start, x*, the averages and the iterates."""
    start_error, optimum_error = -optimum, np.zeros(2)
    path_errors = [
        np.nan_to_num(errors).clip(-_MAX_VISIBLE_ERROR, _MAX_VISIBLE_ERROR)
        for trajectory in trajectories
        for errors in (trajectory.average_errors, trajectory.iterate_errors)
    ]
    points = optimum + np.vstack([start_error, optimum_error, *path_errors])
    lower, upper = points.min(axis=0), points.max(axis=0)
    padding = _PADDING * (upper - lower).max()
    return lower - padding, upper + padding


def _annotate_point(chart: Chart, point: FloatArray, label: str, x_pixels: int, y_pixels: int) -> None:
    """Label `point` at this offset, clear of the paths, with a leader line."""
    leader = {"ax": x_pixels, "ay": y_pixels, "arrowhead": 0, "arrowwidth": 1, "arrowcolor": FOREGROUND}
    chart.annotations.append({"x": float(point[0]), "y": float(point[1]), "text": label, **leader})


def _compute_ellipse_scale(trajectories: Sequence[Trajectory], extent: float) -> float:
    """Return one multiplier for all the preconditioners, so that a larger ellipse means longer steps."""
    late_preconditioners = np.array([path.preconditioners[-_SCALE_FRAME_COUNT:] for path in trajectories])
    magnitudes = np.median(abs(late_preconditioners).max(axis=(2, 3)), axis=1)
    max_magnitude = max(magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)], default=1)
    return float((_ELLIPSE_RADIUS * extent) ** 2 / max_magnitude)


def _draw_arm(
    frame: Chart,
    frame_index: int,
    arm: Arm,
    trajectory: Trajectory,
    optimum: FloatArray,
    ellipse_scale: float,
) -> None:
    style, iterate = get_style(arm), optimum + trajectory.iterate_errors[frame_index]
    frame.add_curve(optimum + trajectory.average_errors[: frame_index + 1], *style, width=2.2)
    ellipse = compute_ellipse(iterate, ellipse_scale * trajectory.preconditioners[frame_index], 28)
    frame.add_curve(ellipse, "", style.colour, style.dash, width=1)
    if has_constant_gain(arm):  # It has its method's colour, so its marker differs in shape.
        ring: Json = {"symbol": "circle-open", "size": 10, "line": {"width": 2}}
        frame.add_points(iterate[:1], iterate[1:], "its iterate", style.colour, **ring)
    else:
        frame.add_points(iterate[:1], iterate[1:], "", style.colour, size=9)


def build_animation(
    name: str, title: str, experiment: Experiment, arms: Sequence[Arm], run: TrajectoriesSummary | None
) -> Chart:
    """Build a chart of these `arms` of `experiment`, with a frame per checkpoint once `run` is available."""
    population = experiment.problem.population
    optimum = population.optimum
    trajectories = [run.trajectories[arm.name] for arm in arms] if run else []
    lower, upper = _compute_bounds(optimum, trajectories)
    extent = (upper - lower).max()
    x_axis = make_axis("first coefficient", span=(lower[0], upper[0]), showgrid=False)
    y_axis = make_axis("second coefficient", span=(lower[1], upper[1]), showgrid=False, scaleanchor="x")
    chart = Chart(name, title, x_axis, y_axis, caption=format_caption(experiment, arms, include_n=False))

    radii = np.arange(1, 9) * extent / 12
    contours = [compute_ellipse(optimum, population.inverse_hessian * radius**2, 60) for radius in radii]
    chart.add_curve(np.vstack(contours), "contours of the loss", GRID, width=1.5)
    chart.traces[-1] |= {"hoverinfo": "skip", "hovertemplate": None}
    chart.add_points(
        optimum[:1],
        optimum[1:],
        "",
        FOREGROUND,
        symbol="x-thin",
        size=10,
        line={"width": 2, "color": FOREGROUND},
    )
    _annotate_point(chart, np.zeros(2), "start", x_pixels=-30, y_pixels=45)
    _annotate_point(chart, optimum, "optimum x*", x_pixels=25, y_pixels=-75)
    if not trajectories:
        return chart

    for arm, trajectory in zip(arms, trajectories, strict=True):
        style = get_style(arm)
        chart.add_curve(optimum + trajectory.average_errors, "", style.colour, style.dash, width=1.5)
        chart.traces[-1]["opacity"] = 0.3
    ellipse_scale = _compute_ellipse_scale(trajectories, extent)
    for frame_index in range(len(experiment.steps)):
        frame = chart.add_frame()
        for arm, trajectory in zip(arms, trajectories, strict=True):
            _draw_arm(frame, frame_index, arm, trajectory, optimum, ellipse_scale)
    return chart
