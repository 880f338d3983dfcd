"""The Explorer's charts of the remainder, coverage and NMSE against n."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from prsgd_core import construction
from prsgd_core.facade.definitions import make_log_checkpoints
from prsgd_core.typing import FloatArray
from prsgd_ui.page_model.page import PinnedRun
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary
from prsgd_ui.pages.explorer.arms import MainArms, format_chosen_label, predict_plateau
from prsgd_ui.pages.explorer.correction import format_unavailable_note
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings
from prsgd_ui.plotting.charts import BAND_STANDARD_ERRORS, AnswerText, Chart
from prsgd_ui.plotting.curves import Curve, build_standard_charts
from prsgd_ui.plotting.overlays import (
    CORRECTED_LABEL,
    draw_corrected,
    draw_plateau,
    draw_predictions,
    draw_slopes,
)
from prsgd_ui.plotting.palette import GREY, METHOD_COLOURS

_FIRST_CHECKPOINT = 100
_MAX_CONSTRUCTION_STEPS = 10**6
_REMAINDER_NOTE = "The remainder is the part of the error that the intervals leave out."
_NMSE_NOTE = "NMSE is 1 if the error is as small as the intervals assume."
_HEAVY_TAILS_NOTE = (
    "With 4 degrees of freedom or fewer, rare errors carry much of that mean, so it can read low, "
    "with too narrow a band."
)
_BASELINE_DIFFERENCES = {
    "feedback": "without the adversary",
    "alternating": "without the alternation",
    "gain": "with the usual gain 1/(t+1)",
    "constant": "with the usual gain 1/(t+1)",
}
# The fields that a pinned curve's label already shows, or that do not affect that curve.
_UNLISTED_PIN_FIELDS = ("method", "beta", "rho", "grid", "corrected")


def _format_pinned_label(
    pinned_settings: ResolvedExplorerSettings, settings: ResolvedExplorerSettings
) -> str:
    """Label a pinned run by its method, its rate and every other field that differs from `settings`."""
    changed_fields = [
        name
        for name, value in pinned_settings
        if value != getattr(settings, name) and name not in _UNLISTED_PIN_FIELDS
    ]
    label = f"pinned: {format_chosen_label(pinned_settings)}"
    differences = pinned_settings.format_fields(changed_fields)
    return f"{label}, {differences}" if differences else label


@lru_cache(maxsize=1024)
def _compute_construction_terms(alpha: float, beta: float, n: int) -> pd.DataFrame:
    even_n = n - n % 2  # The boundary term changes sign with the parity of n.
    return construction(alpha, beta, make_log_checkpoints(min(even_n, _MAX_CONSTRUCTION_STEPS)))


def _collect_band_edges(arms: Iterable[ArmSummary], measure: str) -> FloatArray:
    """Return the edges of the arms' error bands for `measure`, with and without the correction."""
    edges = []
    for arm in arms:
        for column in (measure, f"{measure}_corrected"):
            if column not in arm.rows:
                continue
            mean = arm.rows[column].to_numpy()
            half_width = BAND_STANDARD_ERRORS * arm.rows[f"{column}_se"].to_numpy()
            with np.errstate(invalid="ignore"):  # Both are infinite after a divergence.
                edges += [mean + half_width, np.maximum(mean - half_width, mean / 10)]
    return np.concatenate(edges)


def _fix_y_ranges(remainder: Chart, nmse: Chart, outputs: Sequence[SimulationOutput[RunSummary]]) -> None:
    """Fit the axes to every arm of `outputs` once all have finished, so that a drag keeps them."""
    runs = [output.final_data for output in outputs]
    if all(runs):
        arms = [arm for run in runs if run for arm in run.arms]
        # The headroom is for the slope guide, which is drawn above the curve.
        remainder.fix_y_range(_collect_band_edges(arms, "scaled_remainder"), headroom=0.2)
        nmse.fix_y_range(np.r_[1, _collect_band_edges(arms, "nmse")])


def _draw_slope_guides(settings: ResolvedExplorerSettings, remainder: Chart, chosen: ArmSummary) -> None:
    """Draw the predicted slope, or else the bound, as the main guide, and the other slopes as extras."""
    slope = pd.Series(chosen.slope)
    guides = []
    if settings.rate:  # A constant gain's guide is its plateau.
        guides = [column for column in ("prediction", "bound") if np.isfinite(slope[column])]
    draw_slopes(remainder, chosen.rows, slope, guides[:1])
    with remainder.mark_as_extra():
        draw_slopes(remainder, chosen.rows, slope, ["slope", *guides[1:]])


def _draw_extra_predictions(
    settings: ResolvedExplorerSettings, remainder: Chart, coverage: Chart, nmse: Chart
) -> None:
    with remainder.mark_as_extra(), coverage.mark_as_extra(), nmse.mark_as_extra():
        if settings.rate:
            terms = _compute_construction_terms(settings.alpha, settings.beta, settings.n)
            label = AnswerText("Proposition 3.5, exact")
            remainder.add_line(terms["n"], terms["total"].abs(), label, GREY, "dot")
        arm = settings.build_arm(settings.rate)
        draw_predictions(coverage, nmse, settings.problem.population, arm, settings.n)


def _set_notes(settings: ResolvedExplorerSettings, remainder: Chart, coverage: Chart, nmse: Chart) -> None:
    """Explain each chart, unless it already has a note on divergence."""
    remainder.note = remainder.note or _REMAINDER_NOTE
    baseline_note = (
        f"The baseline is the same method on the same draws, {_BASELINE_DIFFERENCES[settings.way]}."
    )
    coverage.note = f"{format_unavailable_note(settings)} {coverage.note or baseline_note}".strip()
    has_heavy_tails = settings.kind == "linear" and settings.noise == "student_t" and settings.degrees <= 4
    nmse.note = nmse.note or (f"{_NMSE_NOTE} {_HEAVY_TAILS_NOTE}" if has_heavy_tails else _NMSE_NOTE)


def build_charts_against_n(
    settings: ResolvedExplorerSettings,
    main_arms: MainArms | None,
    outputs: Iterable[SimulationOutput[RunSummary]],
    pinned: PinnedRun[ResolvedExplorerSettings] | None,
) -> list[Chart]:
    """Build the three charts, on axes that also contain every arm of `outputs` and of `pinned`."""
    pinned_arms = MainArms.from_output(pinned.settings, pinned.output) if pinned else None
    curves = []
    if main_arms:
        curves.append(
            Curve(main_arms.chosen.rows, format_chosen_label(settings), METHOD_COLOURS[settings.method])
        )
        curves.append(Curve(main_arms.baseline.rows, "baseline", GREY))
    if pinned and pinned_arms:
        label = _format_pinned_label(pinned.settings, settings)
        curves.append(
            Curve(pinned_arms.chosen.rows, label, METHOD_COLOURS[pinned.settings.method], "dashdot")
        )
    max_n = max(settings.n, pinned.settings.n) if pinned else settings.n
    remainder, coverage, nmse = build_standard_charts((_FIRST_CHECKPOINT, max_n), curves)

    for chart, measure in ((coverage, "coverage"), (nmse, "nmse")):
        if main_arms:
            draw_corrected(chart, main_arms.chosen.rows, "n", measure)
        if pinned_arms:
            draw_corrected(chart, pinned_arms.chosen.rows, "n", measure, f"pinned, {CORRECTED_LABEL}", "dot")
    if settings.rate:  # A constant gain has no β to drag.
        _fix_y_ranges(remainder, nmse, [*outputs, pinned.output] if pinned else list(outputs))
    plateau = predict_plateau(settings.problem, settings.build_arm(settings.rate))
    if plateau is not None:
        draw_plateau((remainder, coverage, nmse), plateau, settings.n)
    if main_arms and main_arms.chosen.diagnosis:
        _draw_slope_guides(settings, remainder, main_arms.chosen)
    _draw_extra_predictions(settings, remainder, coverage, nmse)
    _set_notes(settings, remainder, coverage, nmse)

    charts = [remainder, coverage, nmse]
    for chart in charts:
        chart.has_line_labels = True
    return charts
