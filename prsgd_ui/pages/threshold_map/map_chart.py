"""The heatmap over the (α, β) plane, with a frame for each n."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from prsgd_core.facade.analysis import MapMeasure, compute_threshold
from prsgd_core.typing import FloatArray
from prsgd_ui.pages.threshold_map.cells import CellGrid, CellIndex, find_unmet_preconditions
from prsgd_ui.pages.threshold_map.grid import MEASURE_TITLES, FrameSteps
from prsgd_ui.pages.threshold_map.headline import format_preconditions
from prsgd_ui.pages.threshold_map.settings import ResolvedMapSettings
from prsgd_ui.plotting.charts import AnswerText, Chart, Json, make_axis, to_json_numbers
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.palette import BACKGROUND, DIVERGING, FOREGROUND, GREY

_MAX_NMSE = 1e9  # An infinite NMSE is clipped to this, so that its cell has a colour.


@dataclass(frozen=True)
class ColourScale:
    """How a measure is coloured.

    Attributes:
        explanation: The sentences under the map.
        heatmap: Attributes of the Plotly heatmap.
        ticks: Attributes of its colour bar.
    """

    explanation: str
    heatmap: Json
    ticks: Json = field(default_factory=dict)


def _make_colour_stops(colours: Sequence[str]) -> list[list[float | str]]:
    return [[index / (len(colours) - 1), colour] for index, colour in enumerate(colours)]


_NEUTRAL_TO_ORANGE = _make_colour_stops(DIVERGING[2:])
COLOUR_SCALES = {
    "slope": ColourScale(
        "Blue: the remainder √n‖Rₙ‖ shrinks as n grows. Orange: it grows.",
        {"zmin": -0.25, "zmax": 0.25, "colorscale": _make_colour_stops(DIVERGING)},
    ),
    "coverage": ColourScale(
        "Neutral: 95% intervals cover as promised. The stronger the orange, the more they miss.",
        {"zmin": 0, "zmax": 0.95, "colorscale": _NEUTRAL_TO_ORANGE, "reversescale": True},
        {"tickformat": ".0%"},
    ),
    "nmse": ColourScale(
        "Neutral: the error is as small as promised. The stronger the orange, the larger it is.",
        {"zmin": 0, "zmax": 2, "colorscale": _NEUTRAL_TO_ORANGE},
        {"tickvals": [0, 0.477, 1, 1.477, 2], "ticktext": ["1", "3", "10", "30", "≥ 100"]},
    ),
}


def format_frame_labels(frame_steps: FrameSteps) -> list[str]:
    """Format each frame's n, with whether it is simulated or predicted."""
    return [
        *(f"{format_count(step)}, simulated" for step in frame_steps.simulated),
        *(f"{format_count(step)}, first-order prediction" for step in frame_steps.predicted),
    ]


def _build_heatmap(settings: ResolvedMapSettings, measure: MapMeasure, is_simulated: bool) -> Json:
    axes, scale = settings.axes, COLOUR_SCALES[settings.measure]
    colour_values = measure.values
    if settings.measure == "nmse":
        colour_values = np.log10(np.minimum(colour_values, _MAX_NMSE))
    hover_value = "%{text} ± %{customdata}" if is_simulated else "%{text}, predicted"
    return {
        "type": "heatmap",
        "x": to_json_numbers(axes.alphas),
        "y": to_json_numbers(axes.betas),
        "z": to_json_numbers(colour_values, 3),
        "text": to_json_numbers(measure.values, 3),
        **({"customdata": to_json_numbers(measure.standard_errors, 1)} if is_simulated else {}),
        "hovertemplate": "α = %{x}, β = %{y}<br>" + hover_value + "<extra></extra>",
        "hoverongaps": False,
        "colorbar": {"thickness": 12, "outlinewidth": 0, **scale.ticks},
        **scale.heatmap,
    }


def _draw_frame(frame: Chart, settings: ResolvedMapSettings, cells: CellGrid, frame_index: int) -> None:
    (alphas, betas), frame_steps = cells.axes, settings.frame_steps
    is_simulated = frame_index <= frame_steps.final_simulated_index
    measure = cells.select_frame(settings.measure, frame_index)
    frame.traces.append(_build_heatmap(settings, measure, is_simulated))
    notes = []
    if not measure.is_conclusive.all():
        rows, columns = np.nonzero(~measure.is_conclusive)
        frame.add_points(
            alphas[columns],
            betas[rows],
            "",
            FOREGROUND,
            symbol="x-thin",
            size=5,
            line={"width": 1, "color": FOREGROUND},
        )
        frame.add_legend_entry("inconclusive", FOREGROUND, "crosses")
        preconditions = find_unmet_preconditions(
            settings, frame_steps.all_steps[frame_index], settings.measure
        )
        notes.append(f"Crosses: {format_preconditions(preconditions)}.")
    if not is_simulated:  # The position is in the corner that has no predictions.
        text = "no prediction<br>where β &lt; α"
        frame.annotations.append(
            {"x": 0.8, "y": 0.56, "text": text, "font": {"color": GREY}, "showarrow": False}
        )
    elif (np.isnan(measure.values) & measure.is_conclusive).any():
        notes.append("An empty cell has no finite value.")
    frame.note = " ".join(notes)
    if cells.is_complete:
        crossings = cells.find_crossings(frame_index)
        frame.add_points(
            alphas,
            crossings.betas,
            "",
            FOREGROUND,
            crossings.standard_errors,
            line={"width": 1, "color": BACKGROUND},
        )
        frame.add_legend_entry(
            f"zero slope, {'measured' if is_simulated else 'predicted'}", FOREGROUND, "dots"
        )


def _make_cell_axis(title: str, centres: FloatArray) -> Json:
    half_spacing = (centres[1] - centres[0]) / 2
    return make_axis(title, span=(centres[0] - half_spacing, centres[-1] + half_spacing), showgrid=False)


def build_map_chart(settings: ResolvedMapSettings, cells: CellGrid | None, selected_cell: CellIndex) -> Chart:
    """Build the map, with the threshold and a ring on `selected_cell`. Without `cells` it has no frames."""
    (alphas, betas), title = settings.axes, MEASURE_TITLES[settings.measure]
    x_axis = _make_cell_axis("α, step-size decay", alphas)
    y_axis = _make_cell_axis("β, stabilization rate", betas)
    chart = Chart("map", title, x_axis, y_axis, click_fields=("alpha", "beta"))
    line_alphas = [0.4, 1.1]  # Beyond both ends of the axis.
    chart.add_line(
        line_alphas, [compute_threshold(alpha) for alpha in line_alphas], AnswerText(), FOREGROUND, width=2
    )
    chart.add_legend_entry(AnswerText("threshold (α+1)/2"), FOREGROUND)
    # The ring has no label, so that hovers and clicks reach the cell under it.
    ring: Json = {"symbol": "circle-open", "size": 17, "line": {"width": 2.5}}
    chart.add_points([alphas[selected_cell.column]], [betas[selected_cell.row]], "", FOREGROUND, **ring)
    chart.add_legend_entry("chosen cell", FOREGROUND, "rings")
    if cells:
        for frame_index, label in enumerate(format_frame_labels(settings.frame_steps)):
            _draw_frame(chart.add_frame(f"{title} at n = {label}"), settings, cells, frame_index)
    return chart
