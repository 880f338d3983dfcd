"""A table's raw cells, and the limits on a table's size."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from prsgd_core.settings import SettingsError
from prsgd_core.tables.notes import ImportNote, format_values

__all__ = ["DecimalMark", "Sheet", "TableLimits", "check_limit", "format_values"]

DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class TableLimits:
    """The maximum of each measure of a table's size."""

    file_bytes: int = 2 * 10**9
    unpacked_bytes: int = 3 * 10**9
    cells: int = 120_000_000
    workbook_cells: int = 60_000_000
    columns: int = 2000
    features: int = 300


@dataclass(frozen=True, eq=False)
class Sheet:
    """Unparsed cells, indexed by the row numbers that a spreadsheet would show."""

    cells: pd.DataFrame = field(repr=False)
    notes: tuple[ImportNote, ...] = ()
    limits: TableLimits = field(default_factory=TableLimits)
    # Text files only. `decimal` is the mark that the first rows determine, if they determine one.
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    # Workbooks only: the name of this sheet, and of all worksheets.
    name: str | None = None
    sheet_names: tuple[str, ...] = ()
    # The columns that the source declares as categories.
    categorical_indices: frozenset[int] = frozenset()


def check_limit(amount: int, maximum: int, unit: str, remedy: str = "use a subset of it") -> None:
    """Raise `SettingsError` if `amount` exceeds `maximum`."""
    if amount > maximum:
        raise SettingsError(f"The table has more than {maximum:,} {unit}, the configured limit; {remedy}.")
