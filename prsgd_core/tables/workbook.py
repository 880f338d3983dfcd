"""Reads one sheet of an Excel workbook."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import pandas as pd
import xlrd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.tables.header import (
    HEADER_SEARCH_ROWS,
    find_header,
    format_cell,
    make_header_notes,
    normalize_name,
)
from prsgd_core.tables.notes import ImportNote, NoteKind, format_note, format_values
from prsgd_core.tables.sheet import Sheet, TableLimits, check_limit

_CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Z]*)(\d+)""")
_SHARED_STRING_REFERENCE = re.compile(rb"""t=["']s["'][^<]{0,99}<v>(\d+)""")
_BLOCK_BYTES = 2**22
_BLOCK_OVERLAP_BYTES = 32
# Shorter shared strings are not counted toward the uncompressed size.
_LONG_STRING_BYTES = 100
_SUBSET_REMEDY = "copy the rows and columns that you need to a new workbook"


class _SheetContent(NamedTuple):
    cell_count: int  # Of the whole sheet, even if `rows` is truncated.
    rows: Sequence[Sequence[object]]


# Takes a sheet's name and the maximum number of rows to load.
type _SheetLoader = Callable[[str, int | None], _SheetContent]


class SheetError(SettingsError):
    """The selected sheet contains no table, but another of `sheet_names` may."""

    def __init__(self, message: str, sheet_names: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.sheet_names = sheet_names


def _check_cell_count(cell_count: int, limits: TableLimits) -> None:
    check_limit(cell_count, limits.workbook_cells, "cells up to its last row and column", _SUBSET_REMEDY)


def _check_uncompressed_size(byte_count: int, limits: TableLimits) -> None:
    check_limit(byte_count, limits.unpacked_bytes, "bytes uncompressed", _SUBSET_REMEDY)


def _select_sheet(
    is_visible: dict[str, bool], load_sheet: _SheetLoader, response: str, requested_name: str | None
) -> str:
    """Return the requested sheet's name, or else that of the largest visible sheet containing `response`.

    Without `response`, a row with two numbers distinguishes a data sheet from a codebook.
    """
    if requested_name is not None:
        for name in is_visible:
            if normalize_name(name).casefold() == normalize_name(requested_name).casefold():
                return name
        raise SettingsError(
            f"`sheet` names {truncate_repr(requested_name)}, "
            f"but the sheets are {format_values([*is_visible])}."
        )

    def score_sheet(name: str) -> tuple[bool, int]:
        cell_count, rows = load_sheet(name, HEADER_SEARCH_ROWS)
        if not response:
            return any(sum(isinstance(cell, int | float) for cell in row) > 1 for row in rows), cell_count
        cell_texts = {normalize_name(format_cell(cell)).casefold() for row in rows for cell in row}
        return normalize_name(response).casefold() in cell_texts, cell_count

    visible_names = [name for name in is_visible if is_visible[name]]
    return max(visible_names, key=score_sheet) if len(visible_names) > 1 else visible_names[0]


def _read_workbook(
    is_visible: dict[str, bool],
    load_sheet: _SheetLoader,
    limits: TableLimits,
    response: str,
    requested_name: str | None,
) -> Sheet:
    sheet_names = tuple(is_visible)
    name = _select_sheet(is_visible, load_sheet, response, requested_name)
    rows = load_sheet(name, None).rows
    width = max(map(len, rows), default=0)
    other_names = tuple(other for other in sheet_names if other != name)
    sheet_note = ImportNote(NoteKind.SHEET, value=name, other_values=other_names)
    try:
        check_limit(width, limits.columns, "columns")
        header_index = find_header(rows[:HEADER_SEARCH_ROWS], response)
    except SettingsError as error:
        raise SheetError(f"{error} {format_note(sheet_note)}", sheet_names) from None
    cells = pd.DataFrame(rows[header_index + 1 :], index=range(header_index + 2, len(rows) + 1), dtype=object)
    cells = cells.reindex(columns=range(width))
    column_names = [format_cell(cell) for cell in rows[header_index]]
    cells.columns = column_names + [""] * (width - len(column_names))
    notes = (sheet_note, *make_header_notes(header_index))
    return Sheet(cells, notes, limits, name=name, sheet_names=sheet_names)


def _iterate_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member's bytes in blocks, which overlap so that no tag is split."""
    with archive.open(member) as stream:  # It raises if the data exceeds the member's declared size.
        overlap = b""
        while block := stream.read(_BLOCK_BYTES):
            yield overlap + block
            overlap = block[-_BLOCK_OVERLAP_BYTES:]


def _parse_column_letters(letters: bytes) -> int:
    """Return the column number of a reference such as b"AB", where A is 1."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters[:8])))


def _check_xlsx_limits(archive: zipfile.ZipFile, limits: TableLimits) -> None:
    """Bound what calamine will allocate: each sheet's full rectangle, and a string per shared-string use."""
    uncompressed_bytes = sum(member.file_size for member in archive.infolist())
    _check_uncompressed_size(uncompressed_bytes, limits)
    member_names = archive.namelist()
    if "xl/workbook.xml" not in member_names:
        raise SettingsError("The file is a ZIP archive but not a workbook; extract it, or save it as .xlsx.")
    shared_xml = b"".join(archive.read(name) for name in member_names if name.endswith("sharedStrings.xml"))
    long_string_sizes = {
        b"%d" % index: len(element)
        for index, element in enumerate(shared_xml.split(b"<si")[1:])
        if len(element) >= _LONG_STRING_BYTES
    }
    previous_cell_count = 0
    for member in archive.infolist():
        if member.filename.endswith("calcChain.xml"):
            continue
        width = height = row_count = 0
        for block in _iterate_blocks(archive, member):
            references = _CELL_REFERENCE.findall(block)
            for letters in {letters for letters, _ in references}:
                width = max(width, _parse_column_letters(letters))
            # References are optional, so the elements are counted too.
            row_elements = block.split(b"<row")
            row_count += len(row_elements) - 1
            width = max(width, *(row.count(b"<c ") + row.count(b"<c>") for row in row_elements))
            row_numbers = {digits for _, digits in references}
            height = max(height, row_count, *(int(digits[:12]) for digits in row_numbers))
            _check_cell_count(previous_cell_count + width * height, limits)
            if long_string_sizes:
                string_indices = _SHARED_STRING_REFERENCE.findall(block)
                uncompressed_bytes += sum(long_string_sizes.get(index, 0) for index in string_indices)
                _check_uncompressed_size(uncompressed_bytes, limits)
        previous_cell_count += width * height


def read_xlsx(file: BinaryIO, limits: TableLimits, response: str, sheet_name: str | None) -> Sheet:
    """Read an .xlsx workbook with calamine."""
    with zipfile.ZipFile(file) as archive:
        _check_xlsx_limits(archive, limits)
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)

    def load_sheet(name: str, max_rows: int | None) -> _SheetContent:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        return _SheetContent(
            sheet.height * sheet.width, sheet.to_python(skip_empty_area=False, nrows=max_rows)
        )

    is_visible = {
        metadata.name: metadata.visible == SheetVisibleEnum.Visible
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet
    }
    return _read_workbook(is_visible, load_sheet, limits, response, sheet_name)


def read_xls(file: BinaryIO, limits: TableLimits, response: str, sheet_name: str | None) -> Sheet:
    """Read an .xls workbook with xlrd, since calamine would allocate every sheet before any limit check."""
    workbook = xlrd.open_workbook(
        file_contents=file.read(), logfile=io.StringIO(), on_demand=True, ragged_rows=True
    )
    is_visible, cell_count = {}, 0
    for name in workbook.sheet_names():
        sheet = workbook.sheet_by_name(name)
        is_visible[name] = not sheet.visibility
        cell_count += sheet.nrows * sheet.ncols
        _check_cell_count(cell_count, limits)

    def convert_cell(cell_type: int, value: float | str) -> object:
        if cell_type == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(value, workbook.datemode)
        return "" if cell_type == xlrd.XL_CELL_ERROR else value

    def load_sheet(name: str, max_rows: int | None) -> _SheetContent:
        sheet = workbook.sheet_by_name(name)
        rows = [
            list(map(convert_cell, sheet.row_types(index), sheet.row_values(index), strict=True))
            for index in range(sheet.nrows)[:max_rows]
        ]
        return _SheetContent(sheet.nrows * sheet.ncols, rows)

    return _read_workbook(is_visible, load_sheet, limits, response, sheet_name)
