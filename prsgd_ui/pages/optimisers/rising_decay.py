"""The section on Adam with the decay 1 − t^(−γ): the selected γ against n, and every γ against ½."""

import pandas as pd

from prsgd_core import Experiment
from prsgd_core.facade.analysis import (
    DECAY_THRESHOLD,
    find_growth_sign_change,
    predict_bias_growth,
    select_slope_window,
)
from prsgd_ui.page_model.content import Section
from prsgd_ui.pages.optimisers.reducers import FixedDecaySummary, RisingDecaySummary, format_tracked_term
from prsgd_ui.pages.optimisers.settings import ResolvedOptimisersSettings
from prsgd_ui.plotting.captions import format_caption
from prsgd_ui.plotting.charts import AnswerText, Chart, Json, make_axis
from prsgd_ui.plotting.curves import Curve, build_chart_against_n, make_coverage_axis
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.palette import FOREGROUND, GREY, METHOD_COLOURS

_ADAM_COLOUR = METHOD_COLOURS["adam"]
_EXPONENT_PADDING = 0.03


def _build_coverage_chart(
    settings: ResolvedOptimisersSettings, fixed: FixedDecaySummary | None, rising: RisingDecaySummary | None
) -> Chart:
    curves = []
    if fixed:
        rows = fixed.select_bias_rows(fixed.get_arm("adam"))
        curves.append(Curve(rows, f"Adam, decay {settings.adam_decay:g}", GREY))
    if rising:
        rows = rising.select_bias_rows(rising.get_arm(settings.decay_exponent))
        curves.append(Curve(rows, f"Adam, γ = {settings.decay_exponent:g}", _ADAM_COLOUR))
    title = "Does the coefficient's interval cover?"
    chart = build_chart_against_n(
        "rising-coverage", title, make_coverage_axis(), "watched", (100, settings.n), curves
    )
    chart.add_reference_line("y", 0.95)
    return chart


def _make_exponent_chart(settings: ResolvedOptimisersSettings, name: str, title: str, y_axis: Json) -> Chart:
    """Make an empty chart against γ that marks the selected γ and, under skewed noise, the threshold."""
    minimum = min(settings.decay_exponents) - _EXPONENT_PADDING
    maximum = max(settings.decay_exponents) + _EXPONENT_PADDING
    chart = Chart(name, title, make_axis("γ", span=(minimum, maximum)), y_axis)
    if not settings.selected_problem.population.is_symmetric:
        chart.add_shading(minimum - 1, DECAY_THRESHOLD)
        chart.add_reference_line("x", DECAY_THRESHOLD, AnswerText("γ = ½ (derived)"), FOREGROUND, "solid")
    chart.add_reference_line("x", settings.decay_exponent, colour=_ADAM_COLOUR)
    return chart


def _build_offset_chart(settings: ResolvedOptimisersSettings, rising: RisingDecaySummary | None) -> Chart:
    """Build the chart of the bias against γ, at both ends of the slope's window."""
    y_axis = make_axis("|bias| ÷ half-width", log=True)
    chart = _make_exponent_chart(settings, "bias-by-gamma", "How large is the bias?", y_axis)
    chart.add_reference_line("y", 1)
    if rising:
        table = rising.bias.assign(remainder_offset=rising.bias["remainder_offset"].abs())
        window = table["n"][select_slope_window(table["n"].to_numpy())]
        for n, dash in ((window.min(), "dot"), (window.max(), "solid")):
            rows = table[table["n"] == n]
            label = f"n = {format_count(n)}"
            chart.add_estimate(rows, "decay_exponent", "remainder_offset", label, _ADAM_COLOUR, dash)
        chart.note = "This is the remainder's share of the bias. On least squares that is all of it."
    return chart


def _format_sign_change(exponents: list[float], growth: pd.DataFrame) -> str:
    """Format a note on the values of γ between which the measured growth changes sign."""
    if growth["growth"].isna().all():
        return "At no γ does the bias stand clear of its Monte Carlo error, so it has no slope."
    bracket = find_growth_sign_change(exponents, growth)
    if bracket is None:
        return "These runs do not show the slope crossing zero."
    lower_bound, upper_bound = bracket
    note = f"At this n the slope crosses zero between γ = {lower_bound:g} and {upper_bound:g}."
    if lower_bound > DECAY_THRESHOLD:
        note += " That is above ½, which is derived for n → ∞."
    return note


def _build_growth_chart(settings: ResolvedOptimisersSettings, rising: RisingDecaySummary | None) -> Chart:
    exponents = settings.decay_exponents
    y_axis = make_axis("slope of |bias| ÷ half-width")
    chart = _make_exponent_chart(settings, "growth-by-gamma", "Does it outgrow the interval?", y_axis)
    chart.add_reference_line("y", 0)
    if rising:
        growth = rising.growth
        chart.add_points(exponents, growth["growth"], "measured", _ADAM_COLOUR, growth["growth_se"])
        chart.note = AnswerText(_format_sign_change(exponents, growth))
    if not settings.selected_problem.population.is_symmetric:
        predictions = [predict_bias_growth(exponent) for exponent in exponents]
        chart.add_line(exponents, predictions, AnswerText("½ − γ (derived)"), FOREGROUND, "dash", 1.3)
    return chart


def build_rising_decay_section(
    settings: ResolvedOptimisersSettings,
    experiment: Experiment,
    fixed: FixedDecaySummary | None,
    rising: RisingDecaySummary | None,
) -> Section:
    """Build the section. `experiment` is that of `rising`, and `fixed` supplies Adam with its fixed decay."""
    charts = [
        _build_coverage_chart(settings, fixed, rising),
        _build_offset_chart(settings, rising),
        _build_growth_chart(settings, rising),
    ]
    diagnoses = {
        f"Adam, γ = {summary.arm.decay_exponent:g}": summary.diagnosis
        for summary in (rising.arms if rising else ())
        if summary.diagnosis
    }
    return Section(
        "Does a decay that tends to 1 fix Adam?",
        charts,
        "The new gradient's weight in the second moment is now t to the power −γ, which costs nothing more. "
        f"The charts follow {format_tracked_term(experiment.problem)}, and the oracle's 95% interval for it. "
        "Slopes are fitted on [n/30, n].",
        caption=format_caption(experiment, diagnoses=diagnoses),
    )
