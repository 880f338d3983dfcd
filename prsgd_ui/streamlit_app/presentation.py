"""The query parameters that select how a page is presented: as a lesson, or with parts hidden."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from prsgd_core.facade.definitions import truncate_repr
from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.lessons import LESSONS

QUERY_PARAMETERS = ("lesson", "run", "answers", "show")


def _split_field_names(raw_value: str) -> tuple[str, ...]:
    """Return the distinct names in a comma-separated list, in order."""
    return tuple(dict.fromkeys(name for name in raw_value.split(",") if name))


@dataclass(frozen=True)
class Presentation:
    """How a page is presented.

    Attributes:
        lesson: A key of `LESSONS`, from the parameter `lesson`.
        is_started: False while a lesson waits for the student's prediction, from `run`.
        shows_answers: Whether the headline, the notes and the answers are visible, from `answers`.
        visible_fields: The only controls to render, from `show`. None renders all, and the toolbar.
    """

    lesson: str | None = None
    is_started: bool = True
    shows_answers: bool = True
    visible_fields: tuple[str, ...] | None = None

    @property
    def is_guided(self) -> bool:
        """Whether this is a lesson or a teacher's link, whose settings are not saved as the user's."""
        return self != Presentation()

    def get_visible_fields(self, page: Page[Any]) -> tuple[str, ...]:
        """Return the fields whose controls are visible without opening a popover."""
        return page.settings_type.MAIN_FIELDS if self.visible_fields is None else self.visible_fields

    def to_query(self) -> dict[str, str]:
        """Return the query parameters that differ from the default presentation."""
        query = {}
        if self.lesson:
            query["lesson"] = self.lesson
            query["run"] = "1" if self.is_started else "0"
        if not self.shows_answers:
            query["answers"] = "0"
        if self.visible_fields is not None:
            query["show"] = ",".join(self.visible_fields)
        return query

    @classmethod
    def parse_query(cls, page: Page[Any], query: Mapping[str, str]) -> tuple[Self, list[str]]:
        """Return the presentation that `query` holds, and an error message for each rejected parameter."""
        allowed_values = {
            "lesson": [name for name, lesson in LESSONS.items() if lesson.page == page.path],
            "run": ["0", "1"],
            "answers": ["0", "1"],
            "show": page.settings_type.get_control_fields(),
        }
        accepted: dict[str, str] = {}
        error_messages = []
        for name in QUERY_PARAMETERS:
            if name not in query:
                continue
            values = _split_field_names(query[name]) if name == "show" else (query[name],)
            if all(value in allowed_values[name] for value in values):
                accepted[name] = query[name]
            else:
                choices = ", ".join(allowed_values[name]) or "nothing"
                error_messages.append(
                    f"{name} = {truncate_repr(query[name])} is ignored; this page allows {choices}."
                )
        presentation = cls(
            lesson=accepted.get("lesson"),
            is_started="lesson" not in accepted or accepted.get("run") == "1",
            shows_answers=accepted.get("answers") != "0",
            visible_fields=_split_field_names(accepted["show"]) if "show" in accepted else None,
        )
        return presentation, error_messages
