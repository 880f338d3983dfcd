"""Detects rows of totals or averages, which would otherwise be fitted as high-leverage observations."""

import re
from typing import NamedTuple

import numpy as np

from prsgd_core.settings import truncate_repr
from prsgd_core.tables.columns import Column
from prsgd_core.tables.report import ImportReport
from prsgd_core.tables.sheet import Sheet
from prsgd_core.typing import FloatArray

_SUMMARY_LABEL = re.compile(
    r"(?:(?P<sum>grand total|totals?|totale|totaal|totalt|sum|summa|summe|somme|gesamt)"
    r"|average|mean|mittelwert|moyenne) ?:?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 5
# Allows for the rounding of the values that a spreadsheet displays.
_RELATIVE_TOLERANCE = 2e-3


class _ColumnStatistics(NamedTuple):
    """Statistics of each column's non-missing values."""

    sums: FloatArray
    counts: FloatArray
    max_magnitudes: FloatArray


def _find_label(sheet: Sheet, row_index: int) -> re.Match[str] | None:
    """Return the row's summary label. A label that recurs in its column is a level, such as "average"."""
    for column_index, cell in enumerate(sheet.cells.iloc[row_index]):
        label = _SUMMARY_LABEL.fullmatch(cell.strip()) if isinstance(cell, str) else None
        if label and (sheet.cells.iloc[:, column_index] == cell).sum() == 1:
            return label
    return None


def _is_close(values: FloatArray, expected: FloatArray) -> np.ndarray:
    """Return a mask of the values that equal a non-zero `expected` within the tolerance."""
    return (abs(values - expected) <= _RELATIVE_TOLERANCE * abs(expected)) & (expected != 0)


def _compute_statistics(columns: list[Column], rows: slice | list[int]) -> _ColumnStatistics:
    sums, counts, max_magnitudes = np.zeros((3, len(columns)))
    for index, column in enumerate(columns):
        values = column.values[rows]
        if np.isnan(values.sum()):
            values = values[~np.isnan(values)]
        sums[index], counts[index] = values.sum(), len(values)
        max_magnitudes[index] = max(values.max(initial=0), -values.min(initial=0))
    return _ColumnStatistics(sums, counts, max_magnitudes)


def find_summary_rows(sheet: Sheet, columns: list[Column], report: ImportReport) -> list[int]:
    """Return the indices of the first and last rows that are sums or means of the other rows."""
    columns = [column for column in columns if column.levels is None and column.parse_error is None]
    nonempty_rows = np.flatnonzero(np.any([column.is_present for column in columns], axis=0))
    if len(nonempty_rows) < 2:
        return []
    candidate_rows = sorted({nonempty_rows[0], *nonempty_rows[-_FOOTER_ROWS:]})
    labels = {row: _find_label(sheet, row) for row in candidate_rows}
    body = _compute_statistics(columns, slice(candidate_rows[0] + 1, candidate_rows[1]))
    summary_rows = []
    for row, label in labels.items():
        unlabelled_rows = [other for other in candidate_rows if other != row and not labels[other]]
        unlabelled = _compute_statistics(columns, unlabelled_rows)
        values = np.array([column.values[row] for column in columns])
        sums = body.sums + unlabelled.sums
        equals_sum = _is_close(values, sums)
        if label is None:
            # The last of 1, 2, 4, 8, … also approximates the sum, but is only twice the maximum.
            is_outlier = abs(values) > 2 * np.maximum(body.max_magnitudes, unlabelled.max_magnitudes)
            is_summary = 2 * equals_sum.sum() > np.isfinite(values).sum() and (equals_sum & is_outlier).any()
        elif label["sum"]:
            is_summary = equals_sum.any()
        else:
            is_summary = _is_close(values, sums / np.maximum(body.counts + unlabelled.counts, 1)).any()
        if is_summary:
            summary_rows.append(row)
        elif label and label["sum"] and all(labels[other] for other in candidate_rows if other > row):
            summary_rows.append(row)
            report.add_error(
                f"Row {sheet.cells.index[row]} is labelled {truncate_repr(label.group())}, "
                "but is not the sum of the "
                "other rows; delete it and any subtotals, or rename it if it is data."
            )
    return summary_rows
