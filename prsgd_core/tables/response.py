"""Validates the response column for a model, and encodes two classes as 0 and 1."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from prsgd_core.settings import truncate_repr
from prsgd_core.tables.columns import Column, format_column_error
from prsgd_core.tables.header import normalize_name
from prsgd_core.tables.notes import ImportNote, NoteKind, format_values
from prsgd_core.tables.report import ImportReport

ResponseKind = Literal["number", "class", "count"]

_BOOLEAN_ALIASES = {"true": "1", "false": "0", "1": "true", "0": "false"}
_OTHER_RESPONSE_REMEDY = "choose another `response`"
_MAX_LISTED_VALUES = 8


@dataclass(frozen=True)
class Response:
    """The numeric response. If it is not valid, `column` is a placeholder with the same missing rows."""

    column: Column
    is_valid: bool = True
    positive_class: str | None = None


def _check_response(
    column: Column, row_mask: np.ndarray, kind: ResponseKind, is_binary: bool, positive: str | None
) -> str | None:
    """Return an error message if `column` cannot be the response."""
    name, values = truncate_repr(column.name), column.get_present_values(row_mask)
    if column.has_error:
        return format_column_error(column, _OTHER_RESPONSE_REMEDY)
    if kind == "count" and (column.levels or (values < 0).any() or not values.any()):
        if column.levels:
            cause = "is categorical"
        elif values.any():
            cause = "has negative values"
        else:
            cause = "is all zero"
        return f"The response {name} must be counts, but {cause}; {_OTHER_RESPONSE_REMEDY} or `model`."
    if column.is_constant(row_mask):
        return f"The response {name} is {'constant' if len(values) else 'empty'}; {_OTHER_RESPONSE_REMEDY}."
    classes = np.unique(values) if is_binary else np.empty(0)
    if positive is not None and kind != "class" and column.levels is None and len(classes) != 2:
        return f"`positive` requires a response of two classes, which {name} is not; leave it unset."
    if len(classes) > 2:
        if column.is_declared_category:
            remedy = "convert the category to numbers or to two levels"
        elif column.levels:
            remedy = "correct or clear the cells of the other values"
        else:
            remedy = "set `model` to linear"
        examples = format_values([column.format_value(value) for value in classes[:_MAX_LISTED_VALUES]])
        return (
            f"The response {name} must have two values, but has {len(classes):,}, "
            f"such as {examples}; {remedy}, or {_OTHER_RESPONSE_REMEDY}."
        )
    return None


def _find_positive_index(labels: list[str], positive: str | None, report: ImportReport) -> int:
    """Return the index of the class that `positive` names, or 1 if it is None or invalid."""
    if positive is not None:
        normalized = normalize_name(positive).lower()
        for label in (positive, normalized, _BOOLEAN_ALIASES.get(normalized)):
            if label in labels:
                return labels.index(label)
        report.add_error(
            f"`positive` is {truncate_repr(positive)}, but must be one of {format_values(labels)}."
        )
    return 1


def encode_response(
    column: Column, row_mask: np.ndarray, kind: ResponseKind, positive: str | None, report: ImportReport
) -> Response:
    """Return the response as numbers, or as 0 and 1 if it has two classes. Errors go to `report`."""
    is_binary = kind == "class" or (kind == "number" and (column.levels is not None or positive is not None))
    if error_message := _check_response(column, row_mask, kind, is_binary, positive):
        report.add_error(error_message)
        return Response(Column(column.name, np.where(column.is_present, 0.0, np.nan)), is_valid=False)
    if not is_binary:
        return Response(column)
    classes = np.unique(column.get_present_values(row_mask))
    labels = [column.format_value(value) for value in classes]
    positive_index = _find_positive_index(labels, positive, report)
    positive_label, negative_label = labels[positive_index], labels[1 - positive_index]
    if labels != ["0", "1"] or positive_index != 1:
        report.notes.append(
            ImportNote(NoteKind.POSITIVE_CLASS, value=positive_label, other_values=(negative_label,))
        )
    values = np.where(column.is_present, column.values == classes[positive_index], np.nan)
    encoded = replace(column, values=values, levels=None, is_declared_category=False)
    return Response(encoded, positive_class=positive_label)
