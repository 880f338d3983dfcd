"""The threshold map page: where in the (α, β) plane the remainder vanishes."""

from urllib.parse import urlencode

import pandas as pd

from prsgd_core.facade.analysis import compute_threshold
from prsgd_core.facade.diagnosis import format_inconclusive_note, format_warning
from prsgd_ui.page_model.content import ChartSize, FrameSlider, PageContent, Section
from prsgd_ui.page_model.links import SettingsPair
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.threshold_map.cells import (
    CellIndex,
    build_cell_requests,
    find_unmet_preconditions,
    gather_cells,
)
from prsgd_ui.pages.threshold_map.headline import build_headline, list_crossings
from prsgd_ui.pages.threshold_map.map_chart import COLOUR_SCALES, build_map_chart, format_frame_labels
from prsgd_ui.pages.threshold_map.settings import MapSettings, ResolvedMapSettings
from prsgd_ui.plotting.captions import format_caption, format_problem
from prsgd_ui.plotting.charts import Chart
from prsgd_ui.plotting.curves import Curve, build_standard_charts
from prsgd_ui.plotting.overlays import draw_predictions, draw_slopes
from prsgd_ui.plotting.palette import METHOD_COLOURS

_SELECTION_HINT = "Click a cell, or move the α and β sliders, to see its curves."
_NOTES = [
    r"""
**What is run.** Each cell is the Explorer's feedback construction at that α and β, on the same draws.
The solid line is the threshold $(\alpha+1)/2$ of Theorem 3.4. The dots are where the measured slope of
$\sqrt n\,\|R_n\|$, fitted on $[n/30, n]$, crosses zero, with bars of ±1.96 standard errors. A cross marks a
cell that is inconclusive on β, and gets no dot. Every measure needs a transient that has had three relaxation
times to decay ($K \ge 3$), even under the perturbation ($K' \ge 3$). The slope also needs
$\eta_0\mu \ge 0.5$, where $\mu$ is the slowest rate of $PH$. The note under the map says which is missing.
""",
    r"""
**Past the simulation.** Feedback biases the Polyak–Ruppert average by $b_n \propto n^{(\alpha+1)/2-\beta}$,
and taking $\sqrt n(\bar x_n - x^*) \approx N(b_n, V)$ gives every measure at any $n$. That is derived here
to first order in the strength, not proved. It holds only for $\beta \ge \alpha$ and after the transient, so
other cells stay empty. Colour by coverage and drag to $10^{12}$: the cliff closes in on the line.
""",
]


def _build_cell_charts(
    settings: ResolvedMapSettings, alpha: float, beta: float, summary: ArmSummary | None
) -> tuple[Chart, Chart, Chart]:
    """Build one cell's remainder, coverage and NMSE charts. `summary` is None while the cell is pending."""
    label = f"α = {alpha:g}, β = {beta:g}"
    curves = [Curve(summary.rows, label, METHOD_COLOURS[settings.method])] if summary else []
    remainder, coverage, nmse = build_standard_charts((100, settings.n), curves)
    remainder.title = f"The cell at {label}: does its remainder vanish?"
    if (alpha, beta) != (settings.alpha, settings.beta):
        remainder.note = f"This grid's nearest cell to the sliders. {remainder.note}".strip()
    if summary:
        draw_slopes(remainder, summary.rows, summary.final_row)
    arm = settings.build_cell_arm(alpha, beta)
    draw_predictions(coverage, nmse, settings.problem.population, arm, settings.n)
    caption = format_caption(settings.build_experiment([arm]))
    for chart, measure in ((remainder, "slope"), (coverage, "coverage"), (nmse, "nmse")):
        # A caption has the warning exactly if the map of that measure has a cross on the cell.
        precondition = find_unmet_preconditions(settings, settings.n, measure).get(alpha)
        chart.caption = (
            f"{caption} {format_inconclusive_note(label, precondition)}" if precondition else caption
        )
    return remainder, coverage, nmse


class ThresholdMapPage(Page[ResolvedMapSettings]):
    path = "threshold_map"
    title = "Threshold map"
    question = "Where does the remainder vanish?"
    settings_type = MapSettings

    def build_requests(self, settings: ResolvedMapSettings) -> dict[str, SimulationRequest]:
        return build_cell_requests(settings)

    def build_content(self, settings: ResolvedMapSettings, outputs: SimulationOutputs) -> PageContent:
        axes, frame_steps = settings.axes, settings.frame_steps
        cells = gather_cells(settings, outputs)
        selected_cell = CellIndex(
            row=int(abs(axes.betas - settings.beta).argmin()),
            column=int(abs(axes.alphas - settings.alpha).argmin()),
        )
        alpha, beta = float(axes.alphas[selected_cell.column]), float(axes.betas[selected_cell.row])

        map_chart = build_map_chart(settings, cells, selected_cell)
        arms = [arm for request in self.build_requests(settings).values() for arm in request.experiment.arms]
        map_chart.caption = format_caption(settings.build_experiment(arms[:1]), arms, include_n=False)
        summary = cells.arms.get(selected_cell) if cells else None
        remainder, coverage, nmse = _build_cell_charts(settings, alpha, beta, summary)

        explorer_query = SettingsPair.from_requested(settings.build_explorer_settings(alpha, beta)).to_query()
        frame_slider = FrameSlider(
            "at", "n", frame_steps.all_steps, format_frame_labels(frame_steps), settings.at, plays=True
        )
        sections = [
            Section(
                "",
                [map_chart, remainder],
                text=f"{COLOUR_SCALES[settings.measure].explanation} {_SELECTION_HINT}",
                frame_slider=frame_slider,
                size=ChartSize("24rem", "clamp(18rem, 48vh, 36rem)"),
            ),
            Section(
                "That cell's intervals",
                [coverage, nmse],
                links={"Open this cell in the Explorer": f"./?{urlencode(explorer_query)}"},
            ),
        ]
        details = (
            f"{format_problem(settings.problem)}, d = {settings.d}, {arms[0].optimiser_title} with feedback"
            f" · {axes.cell_count} cells · {settings.size_label}"
        )
        return PageContent(build_headline(settings, cells), sections, details)

    def build_table(self, settings: ResolvedMapSettings, outputs: SimulationOutputs) -> pd.DataFrame:
        """Return the cells' rows, and then a row for each zero crossing with its `gap` above the threshold.

        `slope_inconclusive` marks the slopes and crossings that the map crosses out at the run's n, and
        `slope_caution` gives the reason, as in `Result.rates`.
        """
        cells = gather_cells(settings, outputs)
        crossing_rows = pd.DataFrame(
            [
                {
                    "arm": f"zero slope at alpha={crossing.alpha:g}",
                    "run": "crossings",
                    "n": settings.n,
                    "alpha": crossing.alpha,
                    "beta": crossing.gap + compute_threshold(crossing.alpha),
                    "gap": crossing.gap,
                    "gap_se": crossing.gap_se,
                }
                for crossing in (list_crossings(settings, cells) if cells else [])
            ]
        )
        cell_rows = super().build_table(settings, outputs).assign(gap=float("nan"), gap_se=float("nan"))
        table = pd.concat([cell_rows, crossing_rows], ignore_index=True)
        preconditions = find_unmet_preconditions(settings, settings.n, "slope")
        return table.assign(
            slope_inconclusive=table["alpha"].isin(preconditions),
            slope_caution=[format_warning(preconditions.get(alpha)) for alpha in table["alpha"]],
        )

    def build_notes(self, settings: ResolvedMapSettings) -> list[str]:
        return _NOTES
