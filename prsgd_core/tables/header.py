"""Finds the header row below any titles and annotations, and normalizes column names."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from prsgd_core.settings import SettingsError
from prsgd_core.tables.notes import ImportNote, NoteKind
from prsgd_core.tables.number_parsing import MISSING_MARKERS, WHITESPACE

HEADER_SEARCH_ROWS = 50
# The search stops at this many numeric rows. Fewer may be annotations above the header ("Year, 2020").
_MAX_NUMERIC_ROWS = 3

# A row's non-empty cells in lower case, by column index.
type _SparseRow = dict[int, str]


class _HeaderScore(NamedTuple):
    """A candidate row's merit, compared lexicographically."""

    names_numeric_column: bool
    negated_unnamed_count: int
    numeric_name_count: int
    contains_response: bool
    cell_count: int


def _is_number_like(cell: str) -> bool:
    """Return whether `cell` has digits and no letters, as amounts and dates do, apart from a short unit."""
    return bool(re.fullmatch(r"\W*\d[\W\d]*([eE][-+]?\d+\W*|(?<=\s)[^\W\d]{1,3})?", cell))


def format_cell(cell: object) -> str:
    """Return `cell` as a name. A workbook stores the name 2020 as the float 2020.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def normalize_name(name: object) -> str:
    """Apply Unicode NFC normalization, and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFC", str(name)).strip(WHITESPACE).split())


def make_header_notes(header_index: int) -> list[ImportNote]:
    return [ImportNote(NoteKind.HEADER_ROW, row_numbers=(header_index + 1,))] if header_index else []


def _find_data_columns(rows: list[_SparseRow]) -> tuple[set[int], set[int]]:
    """Return the indices of the columns that contain data, and of the numeric ones among them."""
    lengths = sorted(len(row) for row in rows if row)
    if not lengths or lengths[-1] < 2:
        raise SettingsError("No table was found: it needs a header row and at least two columns.")
    min_length = max(2, lengths[len(lengths) * 2 // 3] - 1)
    full_rows = [row for row in rows if len(row) >= min_length]
    data_indices, numeric_indices = set(), set()
    for index in set().union(*full_rows):
        cells = [row[index] for row in full_rows if index in row]
        if 2 * len(cells) < len(full_rows):
            continue
        data_indices.add(index)
        is_number = [_is_number_like(cell) for cell in cells if cell not in MISSING_MARKERS]
        if any(is_number) and 2 * sum(is_number) >= len(is_number):
            numeric_indices.add(index)
    return data_indices, numeric_indices


def _score_rows(
    rows: list[_SparseRow], data_indices: set[int], numeric_indices: set[int], response: str
) -> dict[int, _HeaderScore]:
    """Return the score of each row that could be the header, by row index."""
    scores = {}
    numeric_row_count = 0
    for row_index, row in enumerate(rows):
        # Leading index columns need no names.
        unnamed_count = sum(index > min(row, default=0) for index in data_indices - row.keys())
        if len(row) < 2 or 2 * unnamed_count > len(data_indices):
            continue
        cells = {row[index] for index in numeric_indices & row.keys()}
        name_count = sum(cell not in MISSING_MARKERS and not _is_number_like(cell) for cell in cells)
        if numeric_row_count == 0 or name_count == len(numeric_indices):
            scores[row_index] = _HeaderScore(
                names_numeric_column=name_count > 0,
                negated_unnamed_count=-unnamed_count,
                numeric_name_count=name_count,
                contains_response=any(
                    cell == response and sum(other.get(index) == cell for other in rows) == 1
                    for index, cell in row.items()
                ),
                cell_count=len(row) if numeric_indices else 0,
            )
        if numeric_indices and name_count == 0:
            numeric_row_count += 1
        if numeric_row_count == _MAX_NUMERIC_ROWS:
            break
    return scores


def find_header(first_rows: Sequence[Sequence[object]], response: str = "") -> int:
    """Return the index of the row that has text above the numeric columns and the fewest empty names."""
    rows = [
        {index: text for index, cell in enumerate(row) if (text := format_cell(cell).strip().lower())}
        for row in first_rows
    ]
    data_indices, numeric_indices = _find_data_columns(rows)
    scores = _score_rows(rows, data_indices, numeric_indices, response.strip().lower())
    if not scores:
        raise SettingsError("No table was found: no row names most of its columns; add a header row.")
    best_score = max(scores.values())
    header_index, *tied_indices = (index for index, score in scores.items() if score == best_score)
    if best_score.contains_response:
        return header_index
    if numeric_indices and not best_score.names_numeric_column:
        raise SettingsError(
            f"Row {header_index + 1} should name the columns, but it contains numbers like the rows below; "
            "add a header row, or add a letter to each numeric name such as 2020."
        )
    if tied_indices and best_score.numeric_name_count > 1:
        raise SettingsError(
            f"Rows {header_index + 1} and {tied_indices[0] + 1} could each name the columns; "
            "delete the one that contains a title or units."
        )
    return header_index
