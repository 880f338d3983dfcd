"""Reads delimited text: chardet detects the encoding, csv detects the separator, and pandas parses."""

import codecs
import csv
import io
import re
import warnings
from itertools import islice, zip_longest
from pathlib import Path
from typing import BinaryIO

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.tables.header import HEADER_SEARCH_ROWS, find_header, make_header_notes
from prsgd_core.tables.notes import ImportNote, NoteKind
from prsgd_core.tables.number_parsing import detect_numeric_columns
from prsgd_core.tables.sheet import Sheet, TableLimits, check_limit

# Only one code page is detected, since a table has too little text to distinguish code pages.
_DETECTED_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DETECTION_BYTES = 10**7
_BLOCK_CHARACTERS = 10**6
_SAMPLE_ROWS = 500
_SNIFFED_LINES = 30
_MIDDLE_LINE_WEIGHT = 600
# In order of preference when several occur in every row: the later ones also occur within values.
_SEPARATORS = "\t;|,"
# A decimal mark that no number contains, so that pandas converts only integers.
_NO_DECIMAL_MARK = "\x7f"
_EXPORT_REMEDY = "save it from a spreadsheet as CSV UTF-8 or .xlsx"


class EncodingError(SettingsError):
    """The file could not be decoded, so another `encoding` may read it."""


def _detect_separator(first_block: str) -> str:
    # Sniffer receives only each line's set of separators: it fails on rows of unequal length, and its
    # quote patterns can backtrack for minutes. Repeating a middle line outweighs titles and footers.
    lines = re.sub(r'"[^"]*"', "", first_block).splitlines()
    separator_sets = ("".join(set(line) & set(_SEPARATORS)) for line in lines)
    sample = list(islice(filter(None, separator_sets), _SNIFFED_LINES))
    if sample:
        sample += [sample[len(sample) // 2]] * _MIDDLE_LINE_WEIGHT
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    except csv.Error:
        raise SettingsError(
            "No table was found: it needs two or more columns, separated by commas, semicolons, tabs or "
            f"bars. If spaces separate them, {_EXPORT_REMEDY}."
        ) from None


def _make_open_quote_error(row_number: int) -> SettingsError:
    return SettingsError(
        f'Row {row_number} opens a quote (") that encloses the rows below it; remove or close it. '
        "If those lines are one value, save the table as .xlsx."
    )


def _make_long_row_error(row_number: int) -> SettingsError:
    return SettingsError(
        f"Row {row_number} has more values than the header has names; "
        "name every column, and quote any value that contains the separator."
    )


def _parse_rows(stream: io.TextIOWrapper, skip_count: int, width: int, **options: object) -> pd.DataFrame:
    """Parse all but the first `skip_count` rows, with an extra column that exposes rows over `width`."""
    stream.seek(0)
    # Given a path, pandas reads a large file on several threads.
    source = Path(stream.name).resolve() if hasattr(stream, "name") else stream
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                source,
                encoding=stream.encoding,
                compression=None,
                names=range(width + 1),
                index_col=False,
                skiprows=skip_count,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
    except pd.errors.ParserError as error:  # pandas reports the cause and the row only in the message.
        if match := re.search(r"string starting at row (\d+)", str(error)):
            raise _make_open_quote_error(int(match[1]) + 1) from None
        if match := re.search(r"fields in line (\d+)", str(error)):
            raise _make_long_row_error(int(match[1])) from None
        raise SettingsError(f"The file cannot be split into rows; {_EXPORT_REMEDY}.") from None
    cells.index += skip_count + 1
    return cells


def _find_multiline_rows(header: pd.Series, cells: pd.DataFrame, separator: str) -> tuple[int, ...]:
    """Return the numbers of the rows in which a quoted value spans several lines.

    Two ditto marks are valid CSV that turns the rows between them into one value. To reject that, a value
    may contain at most half of a row's separators per line break, not counting those that precede a word.
    """
    text_columns = [column.astype("str") for _, column in cells.select_dtypes(exclude="number").items()]
    values = pd.concat(text[text.str.contains("[\r\n]")] for text in (header, *text_columns)).sort_index()

    def count_matches(pattern: str) -> np.ndarray:
        return np.array(pc.count_substring_regex(pa.array(values), pattern))

    separator_counts = count_matches(f"[{separator}]") - count_matches(rf"[{separator}][ \r\n]+\pL")
    encloses_rows = 2 * separator_counts > (len(header) - 1) * count_matches(r"[\r\n]+")
    if encloses_rows.any():
        raise _make_open_quote_error(values.index[encloses_rows.argmax()])
    return tuple(values.index.unique().tolist())


def _read_block(stream: io.TextIOWrapper) -> str:
    block = stream.read(_BLOCK_CHARACTERS)
    if "\0" in block:  # The parser would truncate a value at a NUL.
        raise EncodingError(
            f"The file contains NUL characters, so it is damaged or `encoding` is wrong; {_EXPORT_REMEDY}."
        )
    return block


def _parse_sample_rows(first_block: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(first_block, newline=""), delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append(row)
    except csv.Error:
        raise SettingsError(
            f"Row {len(rows) + 1} opens a quote that encloses the rows below it, "
            f"or has a value of over {csv.field_size_limit():,} characters; correct it."
        ) from None
    return rows


def _has_row_names(names: list[str], data_rows: list[list[str]], separator: str) -> bool:
    """Return whether each row starts with an R row name, for which the header has no entry."""
    # In a comma-separated file, the extra value could equally result from an unquoted decimal comma.
    if separator == ",":
        return False
    return all(len(row) == len(names) + 1 for row in data_rows) and any(row[-1] for row in data_rows)


def _read_stream(stream: io.TextIOWrapper, limits: TableLimits, response: str) -> Sheet:
    first_block = _read_block(stream).removeprefix("\ufeff")
    separator = _detect_separator(first_block)
    sample_rows = _parse_sample_rows(first_block, separator)
    max_row_length = max(map(len, sample_rows))
    check_limit(max_row_length, limits.columns, "columns")
    header_index = find_header(sample_rows[:HEADER_SEARCH_ROWS], response)
    header_number, names = header_index + 1, sample_rows[header_index]
    data_rows = [row for row in sample_rows[header_number:] if row]
    encoding = codecs.lookup(stream.encoding).name.removesuffix("-sig")
    notes = [ImportNote(NoteKind.ENCODING, value=encoding), *make_header_notes(header_index)]
    if _has_row_names(names, data_rows, separator):
        names = ["", *names]
        notes.append(ImportNote(NoteKind.ROW_NAMES))

    # Check the size before pandas allocates the table.
    width = max(max_row_length, len(names))
    line_count = first_block.count("\n")
    line_terminator = "\n" if line_count else "\r"
    while block := _read_block(stream):
        line_count += block.count(line_terminator)
        check_limit((line_count - header_number) * width, limits.cells, "cells")

    decimal, numeric_indices = detect_numeric_columns(list(zip_longest(*data_rows, fillvalue="")), separator)
    cells = _parse_rows(
        stream,
        header_number,
        width,
        sep=separator,
        decimal=decimal or _NO_DECIMAL_MARK,
        dtype={index: "str" for index in range(len(names)) if index not in numeric_indices},
        na_values={index: ["", "NA"] if index in numeric_indices else [""] for index in range(width + 1)},
    )
    check_limit(len(cells) * len(names), limits.cells, "cells")
    header = pd.Series(names, index=[header_number] * len(names))
    if multiline_rows := _find_multiline_rows(header, cells, separator):
        notes.append(ImportNote(NoteKind.MULTILINE_VALUES, row_numbers=multiline_rows))
    is_too_long = cells.iloc[:, len(names) :].notna().any(axis=1)
    if is_too_long.any():
        raise _make_long_row_error(is_too_long.idxmax())
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    return Sheet(cells, tuple(notes), limits, encoding=encoding, separator=separator, decimal=decimal)


def read_text(file: BinaryIO, limits: TableLimits, response: str, encoding: str | None) -> Sheet:
    """Read delimited text in `encoding`, or in the detected encoding if it is None."""
    encoding = encoding or chardet.detect(
        file.read(_DETECTION_BYTES + 4),
        max_bytes=_DETECTION_BYTES,
        include_encodings=_DETECTED_ENCODINGS,
        compat_names=False,
    ).get("encoding")
    if encoding is None:
        raise EncodingError(
            f"The file is not text, an Excel workbook or Parquet; {_EXPORT_REMEDY}, or set `encoding`."
        )
    file.seek(0)
    try:
        # A long file may contain non-ASCII characters after the bytes used for detection.
        with io.TextIOWrapper(file, "utf-8" if encoding == "ascii" else encoding, newline="") as stream:
            return _read_stream(stream, limits, response)
    except UnicodeError:
        raise EncodingError(
            f"The file cannot be decoded as {truncate_repr(encoding)}; set `encoding` to "
            "the file's encoding, "
            f"such as cp1252 (Western), cp1250 (Central European) or cp1251 (Cyrillic), or {_EXPORT_REMEDY}."
        ) from None
