"""A parsed column, numeric or categorical, and its cell errors."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np

from prsgd_core.settings import truncate_repr
from prsgd_core.tables.notes import ImportNote, format_values
from prsgd_core.typing import FloatArray

# A smaller range would underflow to 0 when squared.
_MIN_RANGE = 1e-150


class ParseErrorKind(Enum):
    MIXED_DECIMAL_MARKS = auto()
    AMBIGUOUS_DECIMAL_MARK = auto()
    OUT_OF_RANGE = auto()


@dataclass(frozen=True)
class ParseError:
    """The first cell that prevents a column from being read as numbers."""

    kind: ParseErrorKind
    row_number: int
    text: str = ""


@dataclass(eq=False)
class Column:
    """One value per row, NaN if missing. If the column has `levels`, each value is an index into them."""

    name: str
    values: FloatArray
    levels: list[str] | None = None
    is_declared_category: bool = False
    notes: list[ImportNote] = field(default_factory=list)
    missing_markers: list[str] = field(default_factory=list)
    parse_error: ParseError | None = None
    # The text cells of a numeric column, by row number.
    non_numeric_cells: dict[int, str] = field(default_factory=dict)

    @cached_property
    def is_present(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def has_error(self) -> bool:
        return self.parse_error is not None or bool(self.non_numeric_cells)

    def get_values(self, row_mask: np.ndarray) -> FloatArray:
        """Return the values in `row_mask`, without a copy if it selects every row."""
        return self.values if row_mask.all() else self.values[row_mask]

    def get_present_values(self, row_mask: np.ndarray) -> FloatArray:
        return self.get_values(row_mask & self.is_present)

    def is_constant(self, row_mask: np.ndarray) -> bool:
        """Return whether the column is constant or empty in `row_mask`."""
        values = self.get_present_values(row_mask)
        return len(values) == 0 or bool(values.max() <= values.min() + _MIN_RANGE)

    def format_value(self, value: float) -> str:
        return f"{value:.15g}" if self.levels is None else self.levels[int(value)]

    def format_term(self, level: float | None) -> str:
        """Return the name of the indicator of `level`, or the column's name if `level` is None."""
        return self.name if level is None else f"{self.name} = {self.format_value(level)}"


def format_column_error(column: Column, alternative_remedy: str) -> str:
    """Return the cause of `column.has_error` and its remedies, of which `alternative_remedy` is the last."""
    if column.non_numeric_cells:
        row_number, *other_rows = column.non_numeric_cells
        also = f" The same applies to row {format_values(other_rows, 10)}." if other_rows else ""
        return (
            f"Column {truncate_repr(column.name)}, row {row_number}: "
            f"{truncate_repr(column.non_numeric_cells[row_number])} "
            "is not a number, but the column is numeric; correct or clear the cell, delete the row if it is "
            f"not data, or {alternative_remedy}.{also}"
        )
    error = column.parse_error
    assert error is not None
    match error.kind:
        case ParseErrorKind.MIXED_DECIMAL_MARKS:
            cause = (
                f"{truncate_repr(error.text)} has a decimal comma, but other values have a "
                "point; use one mark"
            )
        case ParseErrorKind.AMBIGUOUS_DECIMAL_MARK:
            cause = (
                f"{truncate_repr(error.text)} could have a decimal mark or a thousands "
                "separator; set `decimal`"
            )
        case ParseErrorKind.OUT_OF_RANGE:
            cause = "the value is infinite, or beyond 1e100; correct it"
    return f"Column {truncate_repr(column.name)}, row {error.row_number}: {cause}, or {alternative_remedy}."
