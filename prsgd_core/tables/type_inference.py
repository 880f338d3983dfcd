"""Infers whether each column of a sheet is numeric or categorical, and parses it."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prsgd_core.settings import SettingsError
from prsgd_core.tables.categories import encode_categories
from prsgd_core.tables.columns import Column, ParseError, ParseErrorKind
from prsgd_core.tables.header import normalize_name
from prsgd_core.tables.notes import MAX_TEXT_LEVELS, ImportNote, NoteKind, format_values
from prsgd_core.tables.number_parsing import (
    NUMERIC_FRACTION,
    NumberParser,
    match_missing_markers,
    match_regex,
    normalize_strings,
)
from prsgd_core.tables.sheet import DecimalMark, Sheet

_NUMBER_TYPES = [float, int, bool, Decimal, np.float64, np.float32, np.int64, np.int32, np.bool_]
_MAX_MAGNITUDE = 1e100
# A column with a smaller fraction of numbers is always text.
_MIN_NUMBER_FRACTION = 0.1
# The numbers of leading and trailing rows that are searched for annotations.
_LEADING_ROWS = 3
_TRAILING_ROWS = 30


class _RawColumn:
    """A column's cells, split into typed numbers and strings. Each distinct string is parsed once."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self._row_numbers = name, cells.index
        if cells.dtype.kind in "biuf":
            self._typed_values = cells.to_numpy(float, na_value=np.nan)
            is_string = np.zeros(len(cells), bool)
        else:
            self._typed_values = np.full(len(cells), np.nan)
            is_string = cells.notna().to_numpy(copy=True)
            if cells.dtype == object:  # A workbook's column may mix typed numbers with strings.
                is_typed = cells.map(type).isin(_NUMBER_TYPES).to_numpy()
                # A Python integer can overflow a float.
                self._typed_values[is_typed] = cells[is_typed].clip(-1e300, 1e300).to_numpy(float)
                is_string[is_typed] = False
        # String cell k is in row `_string_rows[k]` and contains `_strings[_codes[k]]`.
        self._string_rows = np.flatnonzero(is_string)
        strings = cells.iloc[self._string_rows]
        if not isinstance(strings.dtype, pd.StringDtype):  # Dates, bytes and other objects.
            strings = np.array([str(cell) for cell in strings], object)
        self._codes, distinct_strings = pd.factorize(strings)
        self._strings = normalize_strings(pa.array(distinct_strings, pa.large_string()))
        is_missing = match_missing_markers(self._strings)
        self._missing_markers = sorted(set(self._strings.filter(is_missing).to_pylist()) - {""})
        self._retain_strings(~is_missing[self._codes])

    def _retain_strings(self, cell_mask: np.ndarray) -> None:
        """Discard the string cells outside `cell_mask`, and parse the rest."""
        is_used = np.bincount(self._codes[cell_mask], minlength=len(self._strings)) > 0
        self._string_rows = self._string_rows[cell_mask]
        self._codes = (np.cumsum(is_used) - 1)[self._codes[cell_mask]]
        self._strings = self._strings.filter(is_used)
        typed_count = len(self._typed_values) - int(np.count_nonzero(np.isnan(self._typed_values)))
        self.parser = NumberParser(self._strings, has_typed_numbers=typed_count > 0)
        self._is_non_numeric = ~self.parser.is_number[self._codes]
        self.number_fraction = 1 - self._is_non_numeric.sum() / max(len(self._string_rows) + typed_count, 1)

    def skip_rows(self, row_indices: list[int]) -> None:
        is_skipped = np.isin(self._string_rows, row_indices)
        if is_skipped.any():
            self._retain_strings(~is_skipped)

    def has_text(self, row_indices: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that contain a non-numeric string."""
        return np.isin(row_indices, self._string_rows[self._is_non_numeric])

    def has_value(self, row_indices: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that are not missing."""
        return ~np.isnan(self._typed_values[row_indices]) | np.isin(row_indices, self._string_rows)

    @property
    def distinct_count(self) -> int:
        return len(self._strings) + len(pd.unique(self._typed_values[~np.isnan(self._typed_values)]))

    @property
    def is_text(self) -> bool:
        """Whether the column is text. Some levels ("1", "2", "3+") and codes ("107", "A128") are numeric."""
        if not _MIN_NUMBER_FRACTION <= self.number_fraction < NUMERIC_FRACTION:
            return bool(self.number_fraction < _MIN_NUMBER_FRACTION)
        if self.distinct_count <= MAX_TEXT_LEVELS:
            return True
        return bool(match_regex(self._strings.filter(~self.parser.is_number), r"\pL.*\d|\d.*\pL").any())

    @property
    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark that this column's numbers determine, if any."""
        marks = self.parser.consistent_marks
        return marks[0] if len(marks) == 1 and not self.is_text else None

    def may_group_thousands(self) -> bool:
        """Return whether a number has a comma, or is a short integer, as 645 is next to 1.215."""
        numbers = self.parser.stripped.filter(self.parser.is_number)
        return bool(match_regex(numbers, r",|^-?\d{2,3}$").any())

    def _make_parse_error(self, kind: ParseErrorKind, string_mask: np.ndarray) -> ParseError:
        """Return an error for the first cell whose string is in `string_mask`."""
        cell_index = string_mask[self._codes].argmax()
        text = self._strings[self._codes[cell_index]].as_py()
        return ParseError(kind, self._row_numbers[self._string_rows[cell_index]], text)

    def parse_levels(self, *notes: ImportNote) -> Column:
        """Return a categorical column whose levels are the sorted lower-case values."""
        typed_rows = np.flatnonzero(~np.isnan(self._typed_values))
        labels = pc.utf8_lower(self._strings).to_pylist()
        labels += [f"{value:.15g}" for value in self._typed_values[typed_rows]]
        label_set = set(labels)  # "west." is a typo if "west" also occurs.
        labels = [
            label[:-1] if label.endswith(".") and label[:-1] in label_set else label for label in labels
        ]
        level_indices, levels = pd.factorize(np.array(labels, object), sort=True)
        values = np.full(len(self._typed_values), np.nan)
        values[self._string_rows] = level_indices[self._codes]
        values[typed_rows] = level_indices[len(self._strings) :]
        return Column(self.name, values, list(levels), notes=[*notes], missing_markers=self._missing_markers)

    def parse_numbers(self, default_mark: DecimalMark | None, *notes: ImportNote) -> Column:
        """Return a numeric column. Ambiguous values use `default_mark`, or are an error if it is None."""
        parser, values = self.parser, self._typed_values
        if len(self._string_rows):
            values = values.copy()
            values[self._string_rows] = parser.parse_values(self.decimal_mark or default_mark or ".")[
                self._codes
            ]
        column = Column(self.name, values, notes=[*notes], missing_markers=self._missing_markers)
        row_numbers = self._row_numbers[self._string_rows[self._is_non_numeric]]
        texts = self._strings.take(self._codes[self._is_non_numeric]).to_pylist()
        column.non_numeric_cells = dict(zip(row_numbers, texts, strict=True))
        if parser.unit:
            column.notes.append(ImportNote(NoteKind.UNIT, columns=(self.name,), value=parser.unit))
        if not parser.consistent_marks:
            has_decimal_comma = parser.is_number & ~parser.is_valid_with["."]
            column.parse_error = self._make_parse_error(ParseErrorKind.MIXED_DECIMAL_MARKS, has_decimal_comma)
        elif default_mark is None and parser.is_ambiguous.any():
            column.parse_error = self._make_parse_error(
                ParseErrorKind.AMBIGUOUS_DECIMAL_MARK, parser.is_ambiguous
            )
        elif (is_too_large := abs(values) > _MAX_MAGNITUDE).any():
            column.parse_error = ParseError(
                ParseErrorKind.OUT_OF_RANGE, self._row_numbers[is_too_large.argmax()]
            )
        return column


def get_column_names(sheet: Sheet) -> list[str]:
    """Return the normalized column names, with "" for an unnamed column. Raise on a duplicate."""
    names = [normalize_name(name) for name in sheet.cells.columns]
    if duplicates := [name for name, count in Counter(names).items() if name and count > 1]:
        raise SettingsError(
            f"More than one column is named {format_values(duplicates)}; rename or remove one."
        )
    return names


def _find_annotation_rows(
    raw_columns: list[_RawColumn], categories: list[Column], row_count: int
) -> list[int]:
    """Return the indices of the leading and trailing rows with text, and no number, in numeric columns."""
    numeric_columns = [column for column in raw_columns if column.number_fraction >= 0.5]
    text_columns = [column for column in raw_columns if column not in numeric_columns]
    if not numeric_columns:
        return []
    annotation_rows: set[int] = set()
    all_rows = np.arange(row_count)
    for rows in (all_rows[:_LEADING_ROWS], all_rows[::-1][:_TRAILING_ROWS]):
        text_counts = np.sum([column.has_text(rows) for column in numeric_columns], axis=0)
        number_counts = np.sum([column.has_value(rows) for column in numeric_columns], axis=0) - text_counts
        other_masks = [column.has_value(rows) for column in text_columns]
        other_masks += [column.is_present[rows] for column in categories]
        other_counts = np.sum(other_masks, axis=0)
        # In the only numeric column, text may be a level, so the rest of its row must be empty.
        is_annotation = (text_counts > 1) | (text_counts + other_counts == 1)
        if len(numeric_columns) > 1:
            is_annotation |= text_counts == 1
        annotation_rows.update(rows[is_annotation & (number_counts.cumsum() == 0)].tolist())
    return sorted(annotation_rows)


def _detect_decimal_mark(sheet: Sheet, raw_columns: list[_RawColumn]) -> DecimalMark | None:
    """Return the mark of most distinct values, or None if no value determines one."""
    overriding_weight = sheet.cells.size
    weights: Counter[DecimalMark] = Counter({sheet.decimal: overriding_weight} if sheet.decimal else {})
    for column in raw_columns:
        if column.decimal_mark:
            weights[column.decimal_mark] += column.distinct_count
    if sheet.separator == "," and "." in weights:  # Values with commas had to be quoted, so are exceptions.
        weights["."] += overriding_weight
    return next((mark for mark, _ in weights.most_common()), None)


def _parse_raw_columns(
    sheet: Sheet, raw_columns: list[_RawColumn], decimal: DecimalMark | None
) -> list[Column]:
    file_mark = decimal or _detect_decimal_mark(sheet, raw_columns)
    other_mark_columns = [column for column in raw_columns if column.decimal_mark not in (None, file_mark)]
    # In a file of decimal points, "1,2" is a multiple-choice answer unless it has a unit or many values.
    list_columns = [
        column
        for column in other_mark_columns
        if column.distinct_count <= MAX_TEXT_LEVELS and not column.parser.unit
    ]
    default_mark = decimal or (file_mark if list_columns == other_mark_columns else None)
    # Without other evidence, a comma-separated file, a workbook or a DataFrame has decimal points.
    assumes_points = file_mark is None and sheet.separator in (",", None)
    mark_notes = [ImportNote(NoteKind.DECIMAL_COMMAS)] if file_mark == "," else []

    def parse_column(column: _RawColumn) -> Column:
        if column in other_mark_columns and decimal != ",":
            is_list = column in list_columns
            kind = NoteKind.OTHER_MARK_AS_TEXT if is_list else NoteKind.OTHER_MARK_AS_NUMBERS
            note = ImportNote(kind, columns=(column.name,), value=file_mark or ".")
            return column.parse_levels(note) if is_list else column.parse_numbers(None, note)
        if column.is_text:
            return column.parse_levels()
        if assumes_points and not column.may_group_thousands():
            return column.parse_numbers(".")
        return column.parse_numbers(default_mark, *mark_notes)

    return [parse_column(column) for column in raw_columns]


def read_columns(sheet: Sheet, decimal: DecimalMark | None) -> tuple[dict[str, Column], list[int]]:
    """Return the named columns, and the indices of annotation rows such as units or a source."""
    names = get_column_names(sheet)
    categories, raw_columns = [], []
    for index, name in enumerate(names):
        if not name:
            continue
        cells = sheet.cells.iloc[:, index]
        if index in sheet.categorical_indices:
            values, levels = encode_categories(cells)
            categories.append(Column(name, values, levels, is_declared_category=True))
        else:
            raw_columns.append(_RawColumn(name, cells))
    annotation_rows = _find_annotation_rows(raw_columns, categories, len(sheet.cells))
    for raw_column in raw_columns:
        raw_column.skip_rows(annotation_rows)
    columns = {column.name: column for column in categories + _parse_raw_columns(sheet, raw_columns, decimal)}
    return {name: columns[name] for name in names if name}, annotation_rows


def find_response_candidates(sheet: Sheet, decimal: DecimalMark | None) -> dict[str, dict[str, int]]:
    """Return the non-constant columns that are numeric or binary.

    A binary column maps each class label to the row number of its first occurrence; others map nothing.
    """
    columns, _ = read_columns(sheet, decimal)
    candidates: dict[str, dict[str, int]] = {}
    for name, column in columns.items():
        values = np.unique(column.values[column.is_present])
        if len(values) == 2:
            candidates[name] = {
                column.format_value(value): int(sheet.cells.index[(column.values == value).argmax()])
                for value in values
            }
        elif len(values) > 2 and column.levels is None:
            candidates[name] = {}
    return candidates
