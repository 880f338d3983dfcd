"""A page's content: a headline and sections of charts.

It is sent to the browser as one payload, so a headline is never shown beside another run's curves. Each
`to_json` takes `answers`, which is false for a link that hides every `AnswerText`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from prsgd_ui.plotting.charts import AnswerText, Chart, Json, filter_answer


class Tone(StrEnum):
    """What a headline says of the intervals, which sets its colour."""

    HOLDS = "holds"
    FAILS = "fails"
    NEUTRAL = "neutral"


@dataclass(frozen=True)
class Headline:
    """The answer to a page's question: `lead`, set in bold, and then `rest`."""

    lead: str
    rest: str = ""
    tone: Tone = Tone.NEUTRAL

    def __str__(self) -> str:
        return self.lead + self.rest


@dataclass(frozen=True)
class FrameSlider:
    """A slider that selects a frame of a section's charts in the browser.

    Attributes:
        key: The settings field that it sets on release, or "" for none.
        plays: Whether it has a play button.
        autoplays: Whether it plays up to `current` when it first scrolls into view.
    """

    key: str
    title: str
    values: Sequence[float]
    labels: Sequence[str]
    current: float
    plays: bool = False
    autoplays: bool = False

    @property
    def start_index(self) -> int:
        """The index of the value nearest to `current`."""
        return min(range(len(self.values)), key=lambda index: abs(self.values[index] - self.current))

    def to_json(self, answers: bool) -> Json:
        return {
            "key": self.key,
            "title": self.title,
            "values": self.values,
            "labels": [
                filter_answer(label, answers) or f"{value:g}"
                for value, label in zip(self.values, self.labels, strict=True)
            ],
            "current": self.current,
            "plays": self.plays,
            "starts_itself": self.autoplays,
            "start": self.start_index,
        }


class TrackLabels(NamedTuple):
    """The labels along a `PreviewSlider`'s track, relative to its mark."""

    below: str
    at: str
    above: str


@dataclass(frozen=True)
class PreviewSlider:
    """A control above the headline. During a drag the browser shows the content of the nearest stop.

    Attributes:
        key: The settings field that it sets.
        span: Its minimum and maximum.
        stops: The values whose arms the current settings have already run.
        mark: A value that divides the track.
        sides: The labels around `mark`.
    """

    key: str
    symbol: str
    title: str
    description: str
    span: tuple[float, float]
    step: float
    value: float
    stops: Sequence[float]
    mark: float
    sides: TrackLabels

    def to_json(self, answers: bool) -> Json:
        return vars(self) | ({} if answers else {"mark": None, "sides": TrackLabels("", "", "")})


class ChartSize(NamedTuple):
    """The size of each chart in a section, as CSS lengths."""

    min_width: str = "19rem"
    height: str = "clamp(15rem, 34vh, 26rem)"


@dataclass
class Section:
    """A heading over charts, text or a table. An `AnswerText` heading is hidden with its section.

    Attributes:
        links: Relative URLs by label.
        table: Rows of text, of which the first is the header.
        caption: The caption of a saved image, for charts that have none of their own.
        anchor: The fragment identifier that links to the section.
        text_beside_chart: Whether `text` is laid out beside the chart where there is room.
    """

    heading: str
    charts: list[Chart] = field(default_factory=list)
    text: str = ""
    frame_slider: FrameSlider | None = None
    links: dict[str, str] = field(default_factory=dict)
    table: list[list[str]] = field(default_factory=list)
    size: ChartSize = field(default_factory=ChartSize)
    caption: str = ""
    anchor: str = ""
    text_beside_chart: bool = False

    def to_json(self, answers: bool) -> Json:
        return {
            "heading": self.heading,
            "charts": [
                {**chart.to_json(answers), "caption": chart.caption or self.caption} for chart in self.charts
            ],
            "text": filter_answer(self.text, answers),
            "scrubber": self.frame_slider.to_json(answers) if self.frame_slider else None,
            "links": self.links,
            "table": [[filter_answer(cell, answers) for cell in row] for row in self.table],
            "size": self.size,
            "caption": self.caption,
            "anchor": self.anchor,
            "beside": self.text_beside_chart,
        }


@dataclass
class PageContent:
    """Everything that a page shows of its simulations.

    Attributes:
        details: The settings in use, as one line that is always visible.
        settings: The settings in use, as sentences in a disclosure element.
        terms: Glossary definitions by the words that show them as a tooltip.
    """

    headline: Headline
    sections: list[Section]
    details: str = ""
    settings: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)

    def to_json(self, answers: bool = True) -> Json:
        return {
            "verdict": vars(self.headline if answers else Headline("")),
            "details": self.details,
            "settings": self.settings,
            "terms": {
                word: meaning for word, meaning in self.terms.items() if filter_answer(meaning, answers)
            },
            "sections": [
                section.to_json(answers)
                for section in self.sections
                if answers or not isinstance(section.heading, AnswerText)
            ],
            "answers": answers,
        }
