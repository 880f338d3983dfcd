"""The Explorer's charts of the slope, coverage and NMSE at the last checkpoint, against β."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from prsgd_core.facade.analysis import compute_slope_bound, compute_threshold, predict_slope
from prsgd_ui.page_model.fields import METHOD_NAMES
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.explorer.arms import FinalArms
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings
from prsgd_ui.plotting.charts import AnswerText, Chart, Json, make_axis
from prsgd_ui.plotting.curves import REMAINDER_LABEL, make_coverage_axis
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.overlays import (
    FIRST_ORDER_LABEL,
    draw_corrected,
    has_first_order_prediction,
    predict_first_order,
)
from prsgd_ui.plotting.palette import AMBER, FOREGROUND, GREY, METHOD_COLOURS

_MIN_GRID_BETA = 0.4
_MAX_GRID_BETA = 1.2
_AXIS_PADDING = 0.04


class _BetaRange(NamedTuple):
    minimum: float
    maximum: float


def _compute_axis_range(settings: ResolvedExplorerSettings) -> _BetaRange:
    return _BetaRange(
        minimum=min(_MIN_GRID_BETA, settings.rate) - _AXIS_PADDING,
        maximum=max(_MAX_GRID_BETA, settings.rate) + _AXIS_PADDING,
    )


@lru_cache(maxsize=64)
def _predict_by_beta(settings: ResolvedExplorerSettings) -> pd.DataFrame:
    """Return feedback's first-order `coverage` and `nmse` at step n, for `beta` from α upwards."""
    population = settings.problem.population
    betas = np.linspace(settings.alpha, _MAX_GRID_BETA, 13)
    coverage, nmse = np.hstack(
        [predict_first_order(population, settings.build_arm(beta), [settings.n]) for beta in betas]
    )
    return pd.DataFrame({"beta": betas, "coverage": coverage, "nmse": nmse})


def _build_empty_chart(
    settings: ResolvedExplorerSettings, measure: str, title: str, y_axis: Json, reference_value: float
) -> Chart:
    """Build the axes, the shading below the threshold, and a horizontal line at `reference_value`."""
    beta_range = _compute_axis_range(settings)
    threshold = compute_threshold(settings.alpha)
    chart = Chart(f"{measure}-by-beta", title, make_axis("β", span=beta_range), y_axis)
    chart.add_shading(beta_range.minimum - 1, threshold)
    chart.add_reference_line("y", reference_value)
    chart.add_reference_line("x", threshold, AnswerText(f"(α+1)/2 = {threshold:g}"), FOREGROUND, "solid")
    return chart


def _draw_sweep(
    settings: ResolvedExplorerSettings, chart: Chart, measure: str, sweep_table: pd.DataFrame
) -> None:
    colour = METHOD_COLOURS[settings.method]
    chart.add_estimate(sweep_table, "beta", measure, METHOD_NAMES[settings.method], colour)
    chart.add_points(sweep_table["beta"], sweep_table[measure], "", colour, size=5)
    draw_corrected(chart, sweep_table, "beta", measure)
    if sweep_table["diverged"].any():
        betas = ", ".join(f"{beta:g}" for beta in sweep_table["beta"][sweep_table["diverged"] > 0])
        chart.note = (
            f"Replications diverged at β = {betas}: they are misses, and the other means are infinite."
        )


def _draw_main_arms(settings: ResolvedExplorerSettings, chart: Chart, measure: str, arms: FinalArms) -> None:
    """Draw the baseline as a horizontal band, and the chosen arm as a ring."""
    error_column = f"{measure}_se"
    baseline_line = pd.DataFrame(
        {
            "beta": list(_compute_axis_range(settings)),
            measure: arms.baseline.row[measure],
            error_column: arms.baseline.row[error_column],
        }
    )
    chart.add_estimate(baseline_line, "beta", measure, "baseline", GREY)
    chart.add_points(
        [settings.rate],
        np.array([arms.chosen.row[measure]]),
        "your β",
        METHOD_COLOURS[settings.method],
        np.array([arms.chosen.row[error_column]]),
        symbol="circle-open",
        size=13,
        line={"width": 2.5},
    )


def _draw_slope_theory(settings: ResolvedExplorerSettings, chart: Chart) -> None:
    """Draw the bound on the slope and its prediction, which are piecewise linear in β."""
    beta_range = _compute_axis_range(settings)
    breakpoints = sorted(
        {max(beta_range.minimum, 0.01), 1 - settings.alpha, settings.alpha, 1.0, min(beta_range.maximum, 1.5)}
    )
    arms = [settings.build_arm(beta) for beta in breakpoints]
    population = settings.problem.population
    bound_label = AnswerText("bound (proved)" if population.loss.is_quadratic else "bound (proved near x*)")
    bounds = [compute_slope_bound(arm) for arm in arms]
    chart.add_line(breakpoints, bounds, bound_label, FOREGROUND, "dash", 1.3)
    predictions = [predict_slope(arm, population) for arm in arms]
    chart.add_line(breakpoints, predictions, AnswerText("prediction (derived)"), AMBER, "dot", 2.4)


def build_charts_against_beta(
    settings: ResolvedExplorerSettings, final_arms: FinalArms | None, sweep_arms: Mapping[float, ArmSummary]
) -> list[Chart]:
    """Build the three charts from the arms that have finished. `sweep_arms` is ordered by β."""
    n_label = f"at n = {format_count(settings.n)}"
    charts = {
        "slope": _build_empty_chart(
            settings,
            "slope",
            "Where does the slope cross zero?",
            make_axis(f"slope of {REMAINDER_LABEL}"),
            0.0,
        ),
        "coverage": _build_empty_chart(
            settings, "coverage", f"Coverage {n_label}", make_coverage_axis(), 0.95
        ),
        "nmse": _build_empty_chart(settings, "nmse", f"NMSE {n_label}", make_axis("NMSE", log=True), 1.0),
    }
    sweep_table = pd.DataFrame([arm.final_row.to_dict() | {"beta": beta} for beta, arm in sweep_arms.items()])
    for measure, chart in charts.items():
        if sweep_arms:
            _draw_sweep(settings, chart, measure, sweep_table)
        if final_arms:
            _draw_main_arms(settings, chart, measure, final_arms)
    _draw_slope_theory(settings, charts["slope"])
    # The prediction is expensive, so it waits for the sweep and does not delay the first curves.
    if sweep_arms and has_first_order_prediction(
        settings.problem.population, settings.build_arm(settings.rate)
    ):
        # These three fields do not affect the prediction, so they are normalised for the cache.
        prediction = _predict_by_beta(settings.replace(beta=1, seed=0, corrected=False))
        for measure in ("coverage", "nmse"):
            charts[measure].add_line(
                prediction["beta"], prediction[measure], FIRST_ORDER_LABEL, AMBER, "dash"
            )
    return list(charts.values())
