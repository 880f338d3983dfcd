"""Plot a `Result`: select its charts and arms, and style the curves."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.colors import sample_colorscale

from prsgd_core import Experiment, Result, SettingsError
from prsgd_core.facade.definitions import truncate_repr
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import BAND_STANDARD_ERRORS, Chart
from prsgd_ui.plotting.curves import (
    Curve,
    build_coverage_against_n,
    build_curves,
    build_ratio_against_n,
    build_standard_charts,
    has_enough_dashes,
    make_coverage_axis,
)
from prsgd_ui.plotting.interval_curves import INTERVAL_LABELS, RELATIVE_WIDTH_LABEL
from prsgd_ui.plotting.palette import AMBER, BLUE, DASHES, FOREGROUND, GREEN, PURPLE, SKY, VERMILION, VIOLET
from prsgd_ui.plotting.panels import build_figure

MAX_ARMS = 60
_MAX_CHECKPOINTS = 500
_SWEEP_COLOURS = (BLUE, GREEN, AMBER, VERMILION, PURPLE, SKY, VIOLET, FOREGROUND)


def plot(
    result: Result, measures: Sequence[str] | None = None, *, arms: Sequence[int | str] | None = None
) -> go.Figure:
    """Draw a result as a Plotly figure, with a panel for each measure against n and a curve for each arm.

    Bands are ±1.96 standard errors, and a caption describes the experiment.

    Args:
        result: The return value of `simulate`.
        measures: The panels, in order; by default all. They are `scaled_remainder`, `coverage`, `nmse`,
            and each interval's `coverage_<interval>` and `width_<interval>`, as a multiple of the oracle's.
        arms: The names or indices of at most 60 arms to draw; by default all.

    Example:
        >>> from prsgd_core import Experiment, simulate
        >>> result = simulate(Experiment(n=1000, replications=8, arms=[{"alpha": [0.6, 0.7]}]))
        >>> [trace.name for trace in plot(result, ["nmse"]).data if trace.showlegend]
        ['identity alpha=0.6', 'identity alpha=0.7']
    """
    if not isinstance(result, Result):
        raise SettingsError(f"result must be a Result from simulate; got {type(result).__name__}.")
    experiment = result.experiment
    arm_settings = result.settings
    if arms is not None:
        arm_indices = _find_arm_indices(experiment, arms)
        experiment = _select_arms(experiment, arm_indices)
        arm_settings = arm_settings.iloc[arm_indices]
    validate_arm_count(experiment)

    summary = _downsample_checkpoints(result.summary(), result.checkpoints)
    if has_enough_dashes(experiment):
        curves = list(build_curves(experiment, summary))
    else:
        curves = _build_sweep_curves(experiment, arm_settings, summary)
    charts = _select_charts(_build_charts(experiment, curves), measures)
    _share_coverage_axis([chart for chart in charts if chart.name.startswith("coverage")])

    sentences = [format_caption(experiment)]
    if experiment.replications > 1:
        sentences.append(f"Bands and bars are ±{BAND_STANDARD_ERRORS} standard errors.")
    sentences.append(charts[0].note)
    return build_figure(charts, [curve.label for curve in curves], " ".join(sentences))


def validate_arm_count(experiment: Experiment) -> None:
    """Raise `SettingsError` if `experiment` has more than `MAX_ARMS` arms."""
    if len(experiment.arms) > MAX_ARMS:
        raise SettingsError(
            f"A figure draws at most {MAX_ARMS} arms, not {len(experiment.arms):,}; "
            "use fewer, or select some with prsgd_ui.plot(result, arms=...)."
        )


def render_html(result: Result) -> bytes:
    """Render `plot(result)` as a self-contained HTML file."""
    config = {"displaylogo": False, "showSendToCloud": False, "toImageButtonOptions": {"format": "svg"}}
    return plot(result).to_html(include_plotlyjs=True, config=config, div_id="figure").encode()


def _find_arm_indices(experiment: Experiment, arms: Sequence[int | str]) -> list[int]:
    """Convert the arm names or indices in `arms` to indices, without duplicates."""
    indices: dict[int | str, int] = {}
    for index, name in enumerate(experiment.names):
        indices[index] = index
        indices[name] = index
    requested_arms = [arms] if isinstance(arms, str | int) else list(arms)
    if not requested_arms or any(arm not in indices for arm in requested_arms):
        raise SettingsError(
            f"arms = {truncate_repr(arms)} is not allowed; "
            f"it must list arm names, or indices from 0 to {len(experiment.arms) - 1}."
        )
    return list(dict.fromkeys(indices[arm] for arm in requested_arms))


def _select_arms(experiment: Experiment, indices: list[int]) -> Experiment:
    """Return `experiment` with only the arms at `indices`, labelled so that their names do not change."""
    names = experiment.names
    arms = tuple(experiment.arms[index].model_copy(update={"label": names[index]}) for index in indices)
    return experiment.model_copy(update={"arms": arms})


def _downsample_checkpoints(summary: pd.DataFrame, checkpoints: NDArray[np.integer]) -> pd.DataFrame:
    """Return the rows of `summary` at up to `_MAX_CHECKPOINTS` checkpoints, evenly spaced in log n."""
    if len(checkpoints) <= _MAX_CHECKPOINTS:
        return summary
    target_steps = np.geomspace(checkpoints[0], checkpoints[-1], _MAX_CHECKPOINTS).round()
    return summary[summary["n"].isin(checkpoints[np.searchsorted(checkpoints, target_steps)])]


def _assign_dash_indices(arm_settings: pd.DataFrame) -> NDArray[np.integer]:
    """Return each arm's index in `DASHES`, from the field with the most levels that `DASHES` can encode."""
    level_codes = [pd.factorize(arm_settings[name], use_na_sentinel=False)[0] for name in arm_settings]
    candidates = [codes for codes in level_codes if codes.max() < len(DASHES)]
    return max(candidates, key=np.max, default=np.zeros(len(arm_settings), int))


def _build_sweep_curves(
    experiment: Experiment, arm_settings: pd.DataFrame, summary: pd.DataFrame
) -> list[Curve]:
    """Build curves whose dash style encodes one column of `arm_settings`, and whose colour the others."""
    dash_indices = _assign_dash_indices(arm_settings)
    # In a full grid, arms of equal rank within their dash style have equal values of the other fields.
    colour_indices = pd.Series(dash_indices).groupby(dash_indices).cumcount()
    colour_count = colour_indices.max() + 1
    if colour_count <= len(_SWEEP_COLOURS):
        colours = list(_SWEEP_COLOURS)
    else:
        colours = sample_colorscale("Viridis", np.linspace(0, 0.9, colour_count))
    return [
        Curve(summary[summary["arm"] == name], name, colours[colour_index], DASHES[dash_index])
        for name, colour_index, dash_index in zip(experiment.names, colour_indices, dash_indices, strict=True)
    ]


def _divide_by_oracle_width(curve: Curve, column: str) -> Curve:
    ratios = {name: curve.rows[name] / curve.rows["width"] for name in (column, f"{column}_se")}
    return replace(curve, rows=curve.rows.assign(**ratios))


def _build_charts(experiment: Experiment, curves: list[Curve]) -> dict[str, Chart]:
    """Return every chart, keyed by the summary column that it draws."""
    checkpoints = experiment.steps
    standard = build_standard_charts(checkpoints, curves)
    if experiment.intervals:
        standard.coverage.title = "Do the oracle's 95% intervals cover?"
    charts = {"scaled_remainder": standard.remainder, "coverage": standard.coverage, "nmse": standard.nmse}
    for interval in experiment.intervals:
        measure = f"coverage_{interval}"
        title = f"Coverage: {INTERVAL_LABELS[interval]}"
        charts[measure] = build_coverage_against_n(measure, title, measure, checkpoints, curves)
    for interval in experiment.intervals:
        measure = f"width_{interval}"
        title = f"Width: {INTERVAL_LABELS[interval]}"
        relative_curves = [_divide_by_oracle_width(curve, measure) for curve in curves]
        charts[measure] = build_ratio_against_n(
            measure, title, RELATIVE_WIDTH_LABEL, measure, checkpoints, relative_curves
        )
    return charts


def _select_charts(charts: dict[str, Chart], measures: Sequence[str] | None) -> list[Chart]:
    if measures is None:
        return list(charts.values())
    requested_measures = [measures] if isinstance(measures, str) else list(measures)
    if not requested_measures or any(measure not in charts for measure in requested_measures):
        raise SettingsError(
            f"measures = {truncate_repr(measures)} is not allowed; it must list any of {', '.join(charts)}."
        )
    return [charts[measure] for measure in requested_measures]


def _share_coverage_axis(charts: list[Chart]) -> None:
    """Start each y axis at the multiple of 10% below all values in `charts`, and at 80% at most."""
    values = [y for chart in charts for trace in chart.traces for y in trace["y"] if y is not None]
    minimum = max(0, math.floor(10 * min([0.8, *values])) / 10)
    for chart in charts:
        chart.y = make_coverage_axis(minimum)
