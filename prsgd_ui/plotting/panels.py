"""Combine charts of the same curves into one Plotly figure, with a shared legend and a caption."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from prsgd_ui.plotting.charts import Chart, Json
from prsgd_ui.plotting.palette import BACKGROUND, DASHES, FOREGROUND, GREY, GRID

# Approximate sizes in pixels, for the figure's size and for wrapping text. Plotly does the positioning.
_PANEL_WIDTH = 344
_PANEL_HEIGHT = 310
_MIN_FIGURE_WIDTH = 600
_LINE_HEIGHT = 20
_CHARACTER_WIDTH = 7
_LEGEND_SYMBOL_LENGTH = 8  # In characters.
_MARKER_SYMBOLS = dict(zip(DASHES, ("circle", "square-open", "x"), strict=True))
# The same style as `buildLayout` in frontend/chart/layout.js.
_AXIS_STYLE = {
    "gridcolor": GRID,
    "linecolor": GREY,
    "showline": True,
    "zeroline": False,
    "ticks": "outside",
    "ticklen": 3,
    "tickcolor": GREY,
    "minorloglabels": "complete",
    "automargin": True,
    "title": {"standoff": 6},
}


class _Estimate(NamedTuple):
    """The two traces of one call to `Chart.add_estimate`."""

    curve_index: int
    band: Json
    line: Json


def _escape_text(text: str) -> str:
    """Escape `text`, so that Plotly parses it as neither HTML nor LaTeX."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _wrap_text(text: str, line_length: int) -> list[str]:
    """Return `text` as escaped lines of up to `line_length` characters, never broken at " = "."""
    lines = textwrap.wrap(text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"), line_length)
    return [_escape_text(line) for line in lines]


def _iterate_estimates(chart: Chart) -> Iterator[_Estimate]:
    """Pair each line with the band before it. A curve with no finite value has a band but no line."""
    bands = []
    for trace in chart.traces:
        if "fill" in trace:
            bands.append(trace)
        else:
            yield _Estimate(len(bands) - 1, bands[-1], trace)


def _build_single_point_style(estimate: _Estimate) -> Json:
    """Return a marker and an error bar if the curve has one point, since its line and band are invisible."""
    y_values = estimate.line["y"]
    finite_values = [y for y in y_values if y is not None]
    if len(finite_values) > 1:
        return {}
    mean = finite_values[0]
    upper, lower = estimate.band["y"] or (mean, mean)
    line_style = estimate.line["line"]
    return {
        "mode": "lines+markers",
        "marker": {"color": line_style["color"], "size": 8, "symbol": _MARKER_SYMBOLS[line_style["dash"]]},
        "error_y": {
            "array": [upper - mean] * len(y_values),
            "arrayminus": [mean - lower] * len(y_values),
            "color": line_style["color"],
        },
    }


def _build_traces(charts: Sequence[Chart], names: Sequence[str]) -> list[Json]:
    """Return all bands and lines. Each curve has one legend entry, which toggles it in every panel."""
    band_opacity = min(0.2, max(0.05, 0.6 / len(names)))  # Lower when many bands overlap.
    indices_in_legend = set()
    traces = []
    for panel_number, chart in enumerate(charts, start=1):
        bands = []
        lines = []
        for estimate in _iterate_estimates(chart):
            index = estimate.curve_index
            shared = {"xaxis": f"x{panel_number}", "yaxis": f"y{panel_number}", "legendgroup": str(index)}
            legend = {"name": names[index], "showlegend": index not in indices_in_legend, "legendrank": index}
            bands.append(estimate.band | shared | {"opacity": band_opacity, "showlegend": False})
            lines.append(estimate.line | shared | legend | _build_single_point_style(estimate))
            indices_in_legend.add(index)
        traces += bands + lines
    return traces


def _build_subplots(charts: Sequence[Chart], row_count: int, column_count: int) -> go.Figure:
    """Return a figure with the title, axes and reference lines of each chart, and no traces."""
    figure = make_subplots(
        row_count,
        column_count,
        subplot_titles=[f"<b>{_escape_text(chart.title)}</b>" for chart in charts],
        horizontal_spacing=0.28 / column_count,
        vertical_spacing=0.36 / row_count,
        figure=go.Figure(layout={"template": "none"}),
    )
    figure.update_annotations(font_size=13, yshift=6)
    for index, chart in enumerate(charts):
        row_index, column_index = divmod(index, column_count)
        subplot = figure.get_subplot(row_index + 1, column_index + 1)
        layout = chart.to_json()["layout"]
        subplot.xaxis.update(layout["xaxis"]).update(_AXIS_STYLE)
        subplot.yaxis.update(layout["yaxis"]).update(_AXIS_STYLE)
        for shape in chart.shapes:
            figure.add_shape(shape | {"xref": "x domain"}, row=row_index + 1, col=column_index + 1)
    return figure


def build_figure(charts: Sequence[Chart], labels: Sequence[str], caption: str) -> go.Figure:
    """Arrange `charts` in a grid, between `caption` and a shared legend.

    Args:
        charts: Each has one `Chart.add_estimate` per label, in order, and only horizontal reference lines.
        labels: The curves' labels, as plain text.
        caption: Plain text.
    """
    column_count = 2 if len(charts) == 4 else min(3, len(charts))
    row_count = math.ceil(len(charts) / column_count)
    width = max(_MIN_FIGURE_WIDTH, column_count * _PANEL_WIDTH)
    line_length = width // _CHARACTER_WIDTH
    caption_lines = _wrap_text(caption, line_length)
    wrapped_labels = [_wrap_text(label, line_length - _LEGEND_SYMBOL_LENGTH) for label in labels]
    # Plotly takes the legend's space from the panels, so the figure must grow with the legend.
    entries_per_row = max(1, line_length // (_LEGEND_SYMBOL_LENGTH + max(map(len, labels))))
    legend_line_count = math.ceil(len(labels) / entries_per_row) * max(map(len, wrapped_labels))

    figure = _build_subplots(charts, row_count, column_count)
    figure.add_traces(_build_traces(charts, ["<br>".join(lines) for lines in wrapped_labels]))
    return figure.update_layout(
        width=width,
        height=row_count * _PANEL_HEIGHT + (len(caption_lines) + legend_line_count + 1) * _LINE_HEIGHT,
        # The other margins grow automatically. `title.automargin` would clip a title of several lines.
        margin={"l": 70, "r": 20, "t": (len(caption_lines) + 2) * _LINE_HEIGHT, "b": 20},
        font={"color": FOREGROUND, "size": 13, "family": "Arial, Helvetica, sans-serif"},
        paper_bgcolor=BACKGROUND,
        plot_bgcolor=BACKGROUND,
        hovermode="closest",
        title={
            "text": "<br>".join(caption_lines),
            "font": {"size": 12, "color": GREY},
            "xref": "paper",
            "x": 0,
            "yref": "container",
            "y": 1,
            "yanchor": "top",
            "pad": {"t": _LINE_HEIGHT},
        },
        showlegend=True,
        legend={
            "orientation": "h",
            "traceorder": "normal",
            "yref": "container",
            "y": 0,
            "yanchor": "bottom",
            "maxheight": 1,
        },
    )
