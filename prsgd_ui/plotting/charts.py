"""Build Plotly figures as plain dictionaries, which is ten times as fast as with graph objects."""

import html
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prsgd_core.typing import FloatArray
from prsgd_ui.plotting.palette import FOREGROUND, GREY

BAND_STANDARD_ERRORS = 1.96
_MAX_LINE_LABEL_LENGTH = 28  # In characters. A longer label goes in the legend.
_HOVER_TEMPLATE = "%{y:.4~g} at %{x:,.6~g}<br>%{fullData.name}<extra></extra>"
Json = dict[str, Any]
_ANSWER_TAG: Json = {"meta": "answer"}


class AnswerText(str):
    """Text that reveals the answer to a page's question.

    A link with `answers=0` omits it, and any trace, shape or annotation that it labels.
    """


def filter_answer(text: str, answers: bool) -> str:
    """Return `text`, or "" if it is an `AnswerText` and `answers` is false."""
    return text if answers or not isinstance(text, AnswerText) else ""


def _get_answer_tag(label: str) -> Json:
    return _ANSWER_TAG if isinstance(label, AnswerText) else {}


def _filter_answer_elements(elements: list[Json], answers: bool) -> list[Json]:
    return [element for element in elements if answers or "meta" not in element]


def to_json_numbers(values: ArrayLike, digits: int = 5) -> list[Any]:
    """Convert `values` to nested lists, rounded to `digits` significant digits, with None if not finite."""
    array = np.asarray(values, dtype=float)
    if array.ndim > 1:
        return [to_json_numbers(row, digits) for row in array]
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in array.tolist()]


def compute_ellipse(centre: FloatArray, covariance: FloatArray, segment_count: int = 40) -> FloatArray:
    """Return rows of (x, y) on {centre + u : uᵀ covariance⁻¹ u = 1}, then a row of NaN that ends the line."""
    x_variance, xy_covariance, y_variance = covariance[0][0], covariance[0][1], covariance[1][1]
    with np.errstate(all="ignore"):
        cholesky_factor = np.array(
            [
                [np.sqrt(x_variance), xy_covariance / np.sqrt(x_variance)],
                [0, np.sqrt(y_variance - xy_covariance**2 / x_variance)],
            ]
        )
        angles = np.append(np.linspace(0, 2 * np.pi, segment_count + 1), np.nan)
        return centre + np.column_stack([np.cos(angles), np.sin(angles)]) @ cholesky_factor


def make_axis(
    title: str, *, log: bool = False, span: tuple[float, float] | None = None, **attributes: Any
) -> Json:
    """Make a Plotly axis. `span` fixes its range, in data units even if `log`; `attributes` are Plotly's."""
    axis: Json = {"title": {"text": title}, "type": "log" if log else "linear", **attributes}
    if span:
        axis["range"] = [math.log10(bound) if log else bound for bound in span]
    return axis


def make_step_axis(first_step: float, last_step: float) -> Json:
    """Make a log axis of n with a fixed range, so that it does not rescale as partial results arrive."""
    span = (first_step, last_step * 1.05)
    return make_axis("n, steps", log=True, span=span, dtick=1, exponentformat="power", minexponent=1)


@dataclass
class Chart:
    """A Plotly figure, with a title, legend and note that the page renders as plain text.

    Attributes:
        name: Identifies the chart within its page.
        x: The x axis, from `make_axis`.
        y: The y axis.
        layout: Further attributes of Plotly's layout.
        frames: One chart for each position of the section's `FrameSlider`. A frame adds its elements to
            this chart's, and its title and note replace this chart's unless they are empty.
        click: The two settings fields that a click sets to the x and y of the clicked point.
        caption: The experiment and any warnings, for a saved image. If empty, the section's is used.
        has_line_labels: Whether each line is labelled at its last point instead of in the legend.
    """

    name: str
    title: str
    x: Json
    y: Json
    note: str = ""
    layout: Json = field(default_factory=dict)
    traces: list[Json] = field(default_factory=list)
    legend: list[Json] = field(default_factory=list)
    shapes: list[Json] = field(default_factory=list)
    annotations: list[Json] = field(default_factory=list)
    frames: list[Chart] = field(default_factory=list)
    click_fields: tuple[str, str] | None = None
    caption: str = ""
    has_line_labels: bool = False

    def add_frame(self, title: str = "", note: str = "") -> Chart:
        """Append an empty frame with this chart's axes, and return it."""
        frame = Chart(self.name, title, self.x, self.y, note, has_line_labels=self.has_line_labels)
        self.frames.append(frame)
        return frame

    @contextmanager
    def mark_as_extra(self) -> Iterator[None]:
        """Hide the traces and legend entries added in this context until the user turns them on."""
        trace_count = len(self.traces)
        entry_count = len(self.legend)
        yield
        for element in (*self.traces[trace_count:], *self.legend[entry_count:]):
            element["extra"] = True

    def add_legend_entry(self, label: str, colour: str, mark: str = "solid") -> None:
        """Add an entry, unless it is a duplicate or has no `label`.

        `mark` is a Plotly dash style, "dots", "rings" or "crosses".
        """
        entry = {"label": label, "colour": colour, "mark": mark, **_get_answer_tag(label)}
        if label and entry not in self.legend:
            self.legend.append(entry)

    def _add_trace(self, x: ArrayLike, y: ArrayLike, label: str, **attributes: Any) -> None:
        hover = {"hovertemplate": _HOVER_TEMPLATE} if label else {"hoverinfo": "skip"}
        self.traces.append(
            {
                "x": to_json_numbers(x),
                "y": to_json_numbers(y),
                "name": html.escape(label, quote=False),
                **hover,
                **_get_answer_tag(label),
                **attributes,
            }
        )

    def add_line(
        self, x: ArrayLike, y: ArrayLike, label: str, colour: str, dash: str = "solid", width: float = 1.6
    ) -> None:
        """Add a line and its legend entry, unless `y` has no finite value."""
        if np.isfinite(np.asarray(y, dtype=float)).any():
            self._add_trace(x, y, label, mode="lines", line={"color": colour, "dash": dash, "width": width})
            self.add_legend_entry(label, colour, dash)

    def add_curve(
        self, points: FloatArray, label: str, colour: str, dash: str = "solid", width: float = 1.6
    ) -> None:
        """Add a line through `points`, which has rows of (x, y)."""
        self.add_line(points[:, 0], points[:, 1], label, colour, dash, width)

    def add_points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        label: str,
        colour: str,
        error: ArrayLike | None = None,
        **marker: Any,
    ) -> None:
        """Add markers, with error bars if `error` has the standard errors of `y`. `marker` is Plotly's."""
        attributes: Json = {"mode": "markers", "marker": {"color": colour, "size": 7, **marker}}
        if error is not None:
            half_widths = to_json_numbers(BAND_STANDARD_ERRORS * np.asarray(error))
            attributes["error_y"] = {"array": half_widths, "color": colour, "width": 0}
        self._add_trace(x, y, label, **attributes)
        self.add_legend_entry(label, colour, "rings" if "open" in marker.get("symbol", "") else "dots")

    def add_band(
        self, x: FloatArray, lower: FloatArray, upper: FloatArray, colour: str, line_label: str = ""
    ) -> None:
        """Fill the area between `lower` and `upper`. It is omitted whenever `line_label` is."""
        self._add_trace(
            np.concatenate([x, x[::-1]]),
            np.concatenate([upper, lower[::-1]]),
            "",
            mode="none",
            fill="toself",
            fillcolor=colour,
            opacity=0.2,
            **_get_answer_tag(line_label),
        )

    def add_estimate(
        self, table: pd.DataFrame, x: str, y: str, label: str, colour: str, dash: str = "solid"
    ) -> None:
        """Add a confidence band from column `{y}_se` of `table`, then a line of column `y` against `x`."""
        x_values = table[x].to_numpy(dtype=float)
        means = table[y].to_numpy(dtype=float)
        half_widths = BAND_STANDARD_ERRORS * table[f"{y}_se"].to_numpy(dtype=float)
        is_finite = np.isfinite(means) & np.isfinite(half_widths)
        lower = means[is_finite] - half_widths[is_finite]
        upper = means[is_finite] + half_widths[is_finite]
        if self.y["type"] == "log":
            lower = np.maximum(lower, means[is_finite] / 10)
        self.add_band(x_values[is_finite], lower, upper, colour, label)
        self.add_line(x_values, means, label, colour, dash, width=2.4)

    def add_reference_line(
        self, axis: Literal["x", "y"], value: float, label: str = "", colour: str = GREY, dash: str = "dot"
    ) -> None:
        """Add a line across the whole chart at `value` on `axis`."""
        other_axis = "y" if axis == "x" else "x"
        references = {f"{axis}ref": axis, f"{other_axis}ref": "paper", **_get_answer_tag(label)}
        endpoints = {f"{axis}0": value, f"{axis}1": value, f"{other_axis}0": 0, f"{other_axis}1": 1}
        line = {"color": colour, "dash": dash, "width": 1.2}
        # Gridlines paint over any lower layer.
        self.shapes.append({"type": "line", "layer": "above", "line": line, **references, **endpoints})
        if not label:
            return
        if axis == "x":
            is_log = self.x["type"] == "log"
            anchor = {"y": 1, "yanchor": "bottom"}
        else:
            is_log = self.y["type"] == "log"
            anchor = {"x": 0, "xanchor": "left", "yanchor": "bottom"}
        self.annotations.append(
            {
                "text": label,
                "showarrow": False,
                "font": {"color": colour, "size": 12},
                axis: math.log10(value) if is_log else value,
                **references,
                **anchor,
            }
        )

    def add_shading(self, start: float, stop: float) -> None:
        """Shade x from `start` to `stop`, for the β that the theorem excludes. It counts as an answer."""
        self.shapes.append(
            {
                "type": "rect",
                "layer": "below",
                "fillcolor": FOREGROUND,
                "opacity": 0.05,
                "line": {"width": 0},
                **_ANSWER_TAG,
                "xref": "x",
                "x0": start,
                "x1": stop,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
            }
        )

    def fix_y_range(self, values: FloatArray, headroom: float = 0.05) -> None:
        """Fix the range of a log y axis around `values`, so that it does not rescale as curves change.

        `headroom` is the padding at the top, as a fraction of the range.
        """
        logs = np.log10(values[np.isfinite(values) & (values > 0)])
        span = np.ptp(logs) if logs.size else 0
        if span:
            self.y["range"] = to_json_numbers([logs.min() - 0.05 * span, logs.max() + headroom * span])

    def _find_log_y_bounds(self) -> tuple[float, float]:
        """Return the minimum and maximum of a log y axis: its fixed range, or else that of the data."""
        if self.y.get("range"):
            values = [10 ** min(exponent, 300) for exponent in self.y["range"]]
        else:
            traces = [trace for chart in (self, *self.frames) for trace in chart.traces]
            values = [y for trace in traces for y in trace["y"] if y is not None and y > 0]
        return min(values, default=1), max(values, default=1)

    @property
    def y_decade_count(self) -> float:
        """The number of powers of ten that a log y axis spans."""
        minimum, maximum = self._find_log_y_bounds()
        return math.log10(maximum) - math.log10(minimum)

    def _build_y_axis(self) -> Json:
        """Return the y axis, with fewer ticks on a log scale than Plotly's default."""
        if self.y["type"] != "log" or "dtick" in self.y:
            return self.y
        minimum, maximum = self._find_log_y_bounds()
        decade_count = math.log10(maximum) - math.log10(minimum)
        ticks: Json = {"exponentformat": "power"}
        if decade_count < 3 and minimum > 1e-4 and maximum < 1e5:
            ticks["tickformat"] = ",~g"
        if decade_count > 0.6:
            ticks["dtick"] = "D2" if decade_count < 3 else math.ceil(decade_count / 6)
        return ticks | self.y

    def _position_legend_entry(self, entry: Json) -> Json:
        """Return `entry`, with its line's last point as "end" if the label is to be drawn there."""
        if not self.has_line_labels or "extra" in entry or len(entry["label"]) > _MAX_LINE_LABEL_LENGTH:
            return entry
        name = html.escape(entry["label"], quote=False)
        lines = [trace for trace in self.traces if trace["name"] == name and trace["mode"] == "lines"]
        points = [
            [x, y] for line in lines for x, y in zip(line["x"], line["y"], strict=True) if y is not None
        ]
        return {**entry, "end": points[-1]} if points else entry

    def _serialise_frame(self, answers: bool) -> Json:
        """Return the part of the JSON that a chart and its frames each have."""
        legend = [self._position_legend_entry(entry) for entry in self.legend]
        return {
            "title": self.title,
            "note": filter_answer(self.note, answers),
            "key": _filter_answer_elements(legend, answers),
            "data": _filter_answer_elements(self.traces, answers),
            "shapes": _filter_answer_elements(self.shapes, answers),
            "annotations": _filter_answer_elements(self.annotations, answers),
        }

    def to_json(self, answers: bool = True) -> Json:
        """Return the payload for the browser. If `answers` is false, omit all that `AnswerText` labels."""
        return {
            "name": self.name,
            **self._serialise_frame(answers),
            "layout": {"xaxis": self.x, "yaxis": self._build_y_axis(), **self.layout},
            "frames": [frame._serialise_frame(answers) for frame in self.frames],
            "click": self.click_fields,
            "labelled": self.has_line_labels,
        }
