"""Builders of in-memory table files, and sample columns, for the table import tests."""

import io

import numpy as np
import openpyxl

from prsgd_core import TableProblem
from prsgd_core.tables.notes import ImportNote, NoteKind
from prsgd_core.tables.reading import TableLimits, read_sheet

_rng = np.random.default_rng(0)
X, Z = _rng.normal(5, 1, (2, 200)).round(2)
Y = (X + _rng.normal(size=200)).round(2)


def serialize_workbook(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def make_xlsx(*sheets, hidden_indices=()):
    """Return a workbook with an empty first sheet, followed by the rows of `sheets` as Sheet1, Sheet2, …"""
    workbook = openpyxl.Workbook()
    for sheet_index, rows in enumerate(sheets):
        worksheet = workbook.create_sheet()
        if sheet_index in hidden_indices:
            worksheet.sheet_state = "hidden"
        for row in rows:
            worksheet.append(row)
    return serialize_workbook(workbook)


def make_sparse_xlsx():
    """Return a workbook with values only in the first and last cells that Excel can address."""
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    return serialize_workbook(workbook)


def format_csv(header, *columns, delimiter=","):
    """Return the line `header` followed by the rows of `columns`, without quoting or escaping."""
    lines = [header, *(delimiter.join(map(str, row)) for row in zip(*columns, strict=True))]
    return "\n".join(lines) + "\n"


def parse_sheet(content):
    """Read `content`, which is bytes or text, with the default limits."""
    return read_sheet(content if isinstance(content, bytes) else content.encode(), TableLimits())


def fit_table(data, **settings):
    """Return a `TableProblem`, by default a linear regression of the column y."""
    return TableProblem(data=data, **{"response": "y", "model": "linear"} | settings)


def parse_design(content):
    return fit_table(parse_sheet(content)).design


def get_note(design, kind):
    """Return the only import note of `kind`."""
    (note,) = design.report.get_notes(kind)
    return note


def assert_row_counts(design, used_count, incomplete_count=0):
    expected = ImportNote(NoteKind.ROW_COUNTS, count=used_count, incomplete_count=incomplete_count)
    assert design.report.notes[0] == expected
