"""The model controls' values, and how they carry over when an upload is read with other options."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from prsgd_core.facade.definitions import TABLE_LOSSES
from prsgd_core.facade.tables import (
    DecimalMark,
    Sheet,
    find_response_candidates,
    format_values,
    get_column_names,
)


@dataclass(frozen=True)
class TableSchema:
    """The columns of one reading of a file.

    `responses` maps each candidate response to its two classes (empty if it has more values), and each
    class to the row number of its first occurrence.
    """

    sheet_name: str | None
    column_names: list[str]
    responses: dict[str, dict[str, int]]

    @classmethod
    def from_sheet(cls, sheet: Sheet, decimal: DecimalMark | None) -> Self:
        """Build the schema of `sheet`, whose numbers have the decimal mark `decimal`."""
        column_names = [name for name in get_column_names(sheet) if name]
        return cls(sheet.name, column_names, find_response_candidates(sheet, decimal))

    def get_classes(self, response: str, model: str) -> list[str]:
        """Return the two values of `response`, or none if it has more or `model` takes counts."""
        return [] if TABLE_LOSSES[model].response == "count" else list(self.responses.get(response, {}))


@dataclass(frozen=True)
class ModelChoices:
    """The `TableProblem` parameters that depend on a table's columns."""

    response: str
    model: str = "linear"
    positive: str | None = None
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def select_response(self, response: str, schema: TableSchema) -> Self:
        """Return a copy for `response`: logistic if it has two values, and otherwise not logistic."""
        if classes := schema.get_classes(response, "logistic"):
            return replace(self, response=response, model="logistic", positive=classes[1])
        model = "linear" if self.model == "logistic" else self.model
        return replace(self, response=response, model=model, positive=None)


@dataclass(frozen=True)
class DroppedChoice:
    """Values of a parameter that the new reading lacks, and the default that replaces them, if any."""

    parameter: Literal["response", "positive", "features", "exclude"]
    values: tuple[str, ...]
    replacement: str | None = None

    def format_message(self) -> str:
        """Format a warning that names `parameter` in backticks, for `replace_fields_with_labels`."""
        replacement = f" It is now {format_values([self.replacement])}." if self.replacement else ""
        values = format_values(list(self.values), 8)
        return f"`{self.parameter}`: {values} does not apply to the table as now read.{replacement}"


def make_default_choices(schema: TableSchema) -> ModelChoices:
    """Return the choices for the last candidate response, or for the last column if there is none."""
    response = [*schema.column_names, *schema.responses][-1]
    return ModelChoices(response).select_response(response, schema)


def _map_columns(old: TableSchema, new: TableSchema) -> dict[str, str]:
    """Map old column names to new ones: by index in the same sheet, as an encoding changes names."""
    if old.sheet_name == new.sheet_name and len(old.column_names) == len(new.column_names):
        return dict(zip(old.column_names, new.column_names, strict=True))
    new_names = {name.casefold(): name for name in new.column_names}
    return {
        name: name if name in new.column_names else new_names[name.casefold()]
        for name in old.column_names
        if name.casefold() in new_names
    }


def _map_positive(choices: ModelChoices, old: TableSchema, new: TableSchema, response: str) -> str | None:
    """Return the class of `response` with the same label or, in the same sheet, the same first row."""
    new_classes = new.responses.get(response, {})
    if choices.positive in new_classes:
        return choices.positive
    if choices.positive is None or old.sheet_name != new.sheet_name:
        return None
    first_row = old.responses[choices.response][choices.positive]
    return next((label for label, row in new_classes.items() if row == first_row), None)


def transfer_choices(
    choices: ModelChoices, old: TableSchema, new: TableSchema
) -> tuple[ModelChoices, list[DroppedChoice]]:
    """Translate `choices` from the `old` reading to the `new`, and list those that no longer apply."""
    new_names = _map_columns(old, new)
    dropped_choices = []
    if response := new_names.get(choices.response):
        classes = new.get_classes(response, choices.model)
        positive = _map_positive(choices, old, new, response)
        result = replace(choices, response=response, positive=positive or (classes[1] if classes else None))
    else:
        result = make_default_choices(new)
        positive = None
        dropped_choices.append(DroppedChoice("response", (choices.response,), result.response))
    if choices.positive is not None and positive is None:
        dropped_choices.append(DroppedChoice("positive", (choices.positive,), result.positive))

    def transfer_columns(parameter: Literal["features", "exclude"]) -> tuple[str, ...]:
        old_names = getattr(choices, parameter)
        if missing_names := tuple(name for name in old_names if name not in new_names):
            dropped_choices.append(DroppedChoice(parameter, missing_names))
        return tuple(new_names[name] for name in old_names if name in new_names)

    result = replace(result, features=transfer_columns("features"), exclude=transfer_columns("exclude"))
    return result, dropped_choices
