"""Charts of each preconditioner's stabilization: increments, iterate error and operator factor."""

from functools import lru_cache

import numpy as np
import pandas as pd

from prsgd_core import Arm, Experiment, LinearProblem, predictions
from prsgd_core.facade.analysis import compute_threshold
from prsgd_core.facade.definitions import PAPER_METHODS
from prsgd_ui.page_model.fields import CONDITION_NUMBERS
from prsgd_ui.pages.preconditioners.arms import get_style, has_constant_gain
from prsgd_ui.pages.preconditioners.settings import ResolvedPreconditionersSettings
from prsgd_ui.pages.preconditioners.summary import MethodsSummary, format_arms_caption
from prsgd_ui.pages.shared.row_text import format_measure
from prsgd_ui.plotting.charts import AnswerText, Chart, make_axis
from prsgd_ui.plotting.curves import Curve, build_chart_against_n
from prsgd_ui.plotting.palette import FOREGROUND

_FIRST_STEP = 100  # The left end of the axes of n.
_THRESHOLD_LINE_OFFSET = 3  # The factor by which the threshold's line starts above the methods' curves.


def _is_paper_method(arm: Arm) -> bool:
    return not has_constant_gain(arm)


def _is_adaptive(arm: Arm) -> bool:
    return arm.method != "identity"


def _build_method_curves(run: MethodsSummary | None) -> list[Curve]:
    """Build a curve of the diagnostics for each of the paper's methods."""
    if not run:
        return []
    return [
        Curve(run.select_diagnostics(summary.name), *get_style(summary.arm))
        for summary in run.select_arms(_is_paper_method)
    ]


def _build_increment_chart(settings: ResolvedPreconditionersSettings, run: MethodsSummary | None) -> Chart:
    span = (_FIRST_STEP, settings.n)
    curves, initial_increments = [], []
    if run:
        for summary in run.select_arms(_is_adaptive):
            style, rows = get_style(summary.arm), run.select_diagnostics(summary.name)
            label = f"{style.label}: β̂ = {format_measure(run.select_rates(summary.name), 'beta_hat')}"
            curves.append(Curve(rows, label, style.colour, style.dash))
            if _is_paper_method(summary.arm):
                initial_increments.append(rows["m_increment"].iloc[0])
    y_axis = make_axis("‖M<sub>n</sub> − M<sub>n−1</sub>‖", log=True)
    chart = build_chart_against_n(
        "increment", "How fast does Mₙ stabilize?", y_axis, "m_increment", span, curves
    )
    if initial_increments:
        threshold = compute_threshold(settings.alpha)
        line = _THRESHOLD_LINE_OFFSET * max(initial_increments) * (np.array(span) / _FIRST_STEP) ** -threshold
        chart.add_line(span, line, AnswerText(f"threshold β = {threshold:g}"), FOREGROUND, "dash")
    return chart


def _build_iterate_chart(
    settings: ResolvedPreconditionersSettings, arms: list[Arm], curves: list[Curve]
) -> Chart:
    span = (_FIRST_STEP, settings.n)
    y_axis = make_axis("mean ‖Δ<sub>n</sub>‖²", log=True)
    chart = build_chart_against_n("iterate", "The iterate's own error", y_axis, "iterate_mse", span, curves)
    population, steps = settings.problem.population, np.geomspace(*span, 20)
    for arm in arms:
        predicted_mse = predictions.iterate_mse(population, arm, steps)
        chart.add_line(steps, predicted_mse, AnswerText(), get_style(arm).colour, "dot")
    chart.add_legend_entry(AnswerText("predicted, ηₙ tr Σ"), FOREGROUND, "dot")
    return chart


def _build_norm_chart(
    settings: ResolvedPreconditionersSettings, arms: list[Arm], curves: list[Curve]
) -> Chart:
    span = (_FIRST_STEP, settings.n)
    y_axis = make_axis("‖M<sub>n</sub>‖", log=True)
    chart = build_chart_against_n("size", "Where does ‖Mₙ‖ end up?", y_axis, "m_norm", span, curves)
    for arm in arms:
        factor = predictions.operator_factor(settings.problem.population, arm)
        chart.add_line(span, [factor, factor], AnswerText(), get_style(arm).colour, "dot")
    chart.add_legend_entry(AnswerText("operator factor"), FOREGROUND, "dot")
    return chart


@lru_cache(maxsize=32)
def _compute_operator_factors(problem: LinearProblem, input_kind: str, relative_ridge: float) -> pd.DataFrame:
    """Return a row per κ and a column per method, with the ridge at `relative_ridge` times λ_min = 1/κ."""
    condition_numbers = CONDITION_NUMBERS[::3] + CONDITION_NUMBERS[-1:]
    rows = []
    for condition_number in condition_numbers:
        population = problem.replace(condition_number=condition_number).population
        values = {"input": input_kind, "ridge": relative_ridge / condition_number}
        arms = [Arm.from_dict({"method": method, **values}) for method in PAPER_METHODS]
        rows.append({arm.method: predictions.operator_factor(population, arm) for arm in arms})
    return pd.DataFrame(rows, index=condition_numbers)


def _build_factor_chart(
    settings: ResolvedPreconditionersSettings, arms: list[Arm], run: MethodsSummary | None
) -> Chart:
    relative_ridge = settings.ridge * settings.condition_number
    chart = Chart(
        "factor",
        "The operator factor against κ",
        make_axis("κ, condition number", log=True, dtick=1),
        make_axis("‖M<sub>∞</sub>‖", log=True),
        f"Lines keep the ridge at {relative_ridge:.2g} of the least eigenvalue. Dots: this run.",
    )
    problem = settings.problem.replace(condition_number=1)  # So that κ is not part of the cache key.
    factors = _compute_operator_factors(problem, settings.input, relative_ridge)
    for arm in arms:
        style = get_style(arm)
        chart.add_line(factors.index, factors[arm.method], *style, width=2)
        if run:
            final_row = run.select_diagnostics(arm.name).iloc[-1]
            norm, norm_se = final_row["m_norm"], final_row["m_norm_se"]
            chart.add_points([settings.condition_number], [norm], "", style.colour, [norm_se], size=9)
    return chart


def build_stabilization_charts(
    settings: ResolvedPreconditionersSettings, experiment: Experiment, run: MethodsSummary | None
) -> list[Chart]:
    """Build the four charts of `experiment`. They show only predictions while `run` is None."""
    increment_chart = _build_increment_chart(settings, run)
    increment_chart.caption = format_arms_caption(experiment, run, _is_adaptive)
    method_arms = list(filter(_is_paper_method, experiment.arms))
    method_curves = _build_method_curves(run)
    method_charts = [
        _build_iterate_chart(settings, method_arms, method_curves),
        _build_norm_chart(settings, method_arms, method_curves),
        _build_factor_chart(settings, method_arms, run),
    ]
    methods_caption = format_arms_caption(experiment, run, _is_paper_method)
    for chart in method_charts:
        chart.caption = methods_caption
    return [increment_chart, *method_charts]
