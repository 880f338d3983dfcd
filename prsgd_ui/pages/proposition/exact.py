"""The charts of Proposition 3.5 as written. Its sequences are prescribed, so every number is exact."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from prsgd_core.facade.analysis import (
    Construction,
    compute_limit_slope,
    compute_threshold,
    fit_construction_slope,
    format_signed,
)
from prsgd_core.facade.definitions import make_log_checkpoints
from prsgd_ui.page_model.content import FrameSlider, Section
from prsgd_ui.plotting.charts import AnswerText, Chart, Json, make_axis, make_step_axis
from prsgd_ui.plotting.curves import REMAINDER_LABEL, CurveStyle
from prsgd_ui.plotting.formatting import compare_to_threshold, format_count
from prsgd_ui.plotting.palette import AMBER, FOREGROUND, GREY, SKY

BETAS: list[float] = (np.arange(30, 121, 5) / 100).tolist()
_FIRST_CHECKPOINT = 10
CHECKPOINTS = make_log_checkpoints(100_000, start=_FIRST_CHECKPOINT)
FIRST_COMPARED_STEP = 100  # The first checkpoint of the real runs.
_SEQUENCE_LENGTH = 24
_MIN_VISIBLE_CHANGE = 0.05  # The least relative change that shows in a chart.
_TERM_STYLES = {
    "boundary_term": CurveStyle("Bₙ, boundary", SKY, "dash"),
    "step_size_term": CurveStyle("Sₙ, step size", GREY, "dot"),
    "dynamic_term": CurveStyle("Dₙ, dynamic", AMBER),
    "total": CurveStyle("total", FOREGROUND),
}
_CONSTANT_SYMBOLS = {"alpha": "α", "eta0": "η₀", "c_m": "c_M", "c_delta": "c_Δ", "m0": "m₀"}
_INTRODUCTION = (
    "Δₜ = xₜ − x* is the iterate's error. Mₜ = (PₜH)⁻¹ is the inverse preconditioner (here H = 1), which "
    "changes by about t^(−β) a step. The construction prescribes both, so that each change has the sign of "
    "the error, and their products add up in Rₙ, the remainder of the Polyak–Ruppert average."
)


@lru_cache(maxsize=512)
def compute_terms(construction: Construction) -> pd.DataFrame:
    """Return `construction.compute_terms()`, cached. The caller must not modify it."""
    return construction.compute_terms()


def fit_slope(construction: Construction) -> float:
    """Fit the slope of √n·|Rₙ| on [n/30, n]."""
    return fit_construction_slope(compute_terms(construction))


def compute_remainder_curve(construction: Construction) -> pd.Series:
    """Return √n·|Rₙ|, indexed by n from `FIRST_COMPARED_STEP`."""
    return compute_terms(construction).set_index("n")["total"].abs().loc[FIRST_COMPARED_STEP:]


def format_opposite_trend(construction: Construction) -> str:
    """Explain why the drawn curve moves against its limit; "" if it does so too little to see."""
    remainder = compute_terms(construction).set_index("n")["total"].abs()
    # `deviation` is the relative distance that the curve has moved against its limit, by n.
    if round(compute_limit_slope(construction), 6) < 0:
        deviation = remainder / remainder.cummin() - 1
        direction = "rises"
        reason = "as what the first steps took from it fades like 1/√n"
    else:
        deviation = 1 - remainder / remainder.cummax()
        direction = "falls"
        reason = "as Bₙ and Sₙ fade faster than Dₙ builds up; later Dₙ takes over"
    turning_step = deviation.idxmax()
    if turning_step == CHECKPOINTS[-1]:
        return f"The curve still {direction} at n = {format_count(CHECKPOINTS[-1])}, {reason}."
    if deviation[turning_step] < _MIN_VISIBLE_CHANGE:
        return ""
    return f"The curve {direction} until about n = {format_count(float(f'{turning_step:.1g}'))}, {reason}."


def _format_slopes(construction: Construction) -> str:
    fitted_slope = format_signed(fit_slope(construction), 3)
    limit_slope = format_signed(compute_limit_slope(construction), 3)
    slopes = f"slope {fitted_slope} fitted on [n/30, n], and {limit_slope} in the limit."
    return f"{slopes} {format_opposite_trend(construction)}".strip()


def _format_caption(construction: Construction) -> str:
    """Format the construction's constants except β, which a frame slider may supply."""
    constants = ", ".join(
        f"{symbol} = {getattr(construction, name):g}" for name, symbol in _CONSTANT_SYMBOLS.items()
    )
    return (
        f"Proposition 3.5 as written, with {constants}. The error is prescribed, so this is not a run of SGD."
    )


def _build_sequences_chart(chosen: Construction, constructions: Sequence[Construction]) -> Chart:
    """Build the chart of the first Δₜ and Mₜ, with a frame for each of `constructions`."""
    t = np.arange(1.0, _SEQUENCE_LENGTH + 1)
    max_value = max(chosen.m0 + chosen.c_m, chosen.c_delta)
    y_axis = make_axis("value", span=(-1.1 * chosen.c_delta, 1.1 * max_value))
    title = "Mₜ and Δₜ alternate in step" if chosen.c_m else "Δₜ alternates, and Mₜ is fixed"
    chart = Chart("sequences", title, make_axis("t"), y_axis)
    chart.add_line(t, chosen.compute_errors(t), "Δₜ, the error", GREY)
    for construction in constructions:
        m = construction.m0 + np.cumsum(construction.compute_increments(t))
        chart.add_frame().add_line(t, m, "Mₜ, the inverse preconditioner", AMBER, width=2.2)
    return chart


def _build_terms_chart(constructions: Sequence[Construction]) -> Chart:
    """Build the chart of the terms of √n·Rₙ against n, with a frame for each of `constructions`."""
    term_tables = [compute_terms(construction) for construction in constructions]
    max_total = max(terms["total"].abs().max() for terms in term_tables)
    y_axis = make_axis(
        "√n × size of the term",
        log=True,
        span=(max_total / 1e5, 2 * max_total),
        dtick=1,
        exponentformat="power",
    )
    chart = Chart("terms", "The terms of Rₙ", make_step_axis(_FIRST_CHECKPOINT, CHECKPOINTS[-1]), y_axis)
    for terms in term_tables:
        frame = chart.add_frame()
        for column, style in _TERM_STYLES.items():
            frame.add_line(
                CHECKPOINTS, abs(terms[column].to_numpy()), style.label, style.colour, style.dash, width=2
            )
    return chart


def _build_slopes_chart(constructions: Sequence[Construction], threshold: float) -> Chart:
    """Build the chart of fitted and limiting slopes against β, with a frame per item of `constructions`."""
    betas = [construction.beta for construction in constructions]
    fitted_slopes = [fit_slope(construction) for construction in constructions]
    limit_slopes = [compute_limit_slope(construction) for construction in constructions]
    chart = Chart(
        "rates", "Fitted against exact slope", make_axis("β"), make_axis(f"slope of {REMAINDER_LABEL}")
    )
    chart.add_reference_line("y", 0)
    chart.add_reference_line("x", threshold, AnswerText(f"(α+1)/2 = {threshold:g}"), FOREGROUND, "solid")
    chart.add_line(betas, limit_slopes, AnswerText("exact, as n → ∞"), FOREGROUND, "dash")
    chart.add_points(betas, fitted_slopes, "fitted on [n/30, n]", AMBER, size=5)
    for construction, slope in zip(constructions, fitted_slopes, strict=True):
        frame = chart.add_frame(
            note=AnswerText(f"At β = {construction.beta:g}: {_format_slopes(construction)}")
        )
        frame.add_points(
            [construction.beta], [slope], "", FOREGROUND, symbol="circle-open", size=14, line={"width": 2}
        )
    return chart


def build_construction_section(chosen: Construction) -> Section:
    """Build three charts whose slider runs over `BETAS`, the threshold and the chosen β."""
    threshold = round(compute_threshold(chosen.alpha), 6)
    betas = sorted({*BETAS, threshold, chosen.beta})
    constructions = [chosen.replace(beta=beta) for beta in betas]
    charts = [
        _build_sequences_chart(chosen, constructions),
        _build_terms_chart(constructions),
        _build_slopes_chart(constructions, threshold),
    ]
    labels = [
        AnswerText(f"{beta:g}, {compare_to_threshold(chosen.alpha, beta)} the threshold") for beta in betas
    ]
    slider = FrameSlider("beta", "β", betas, labels, chosen.beta)
    return Section("", charts, _INTRODUCTION, slider, caption=_format_caption(chosen))


def build_remainder_chart(construction: Construction, y_axis: Json) -> Chart:
    """Build the construction's chart of √n·|Rₙ|, for comparison with the real runs on `y_axis`."""
    note = AnswerText(f"It has {_format_slopes(construction)} No noise, so no coverage.")
    x_axis = make_step_axis(FIRST_COMPARED_STEP, CHECKPOINTS[-1])
    chart = Chart("as-written", "(a) As written", x_axis, y_axis, note)
    chart.caption = f"β = {construction.beta:g} · {_format_caption(construction)}"
    remainder = compute_remainder_curve(construction)
    chart.add_line(remainder.index, remainder, "the construction", FOREGROUND, width=2.4)
    return chart
