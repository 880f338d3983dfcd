"""A table gives the same fit in every file format and locale, and every reader enforces the size limits."""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import SettingsError, TableProblem
from prsgd_core.tables.columns import ParseError, ParseErrorKind
from prsgd_core.tables.notes import ExclusionReason, ImportNote, NoteKind
from prsgd_core.tables.type_inference import read_columns
from prsgd_ui.server.limits import ServerLimits
from support.table_files import (
    X,
    Y,
    fit_table,
    format_csv,
    get_note,
    make_sparse_xlsx,
    make_xlsx,
    parse_design,
    parse_sheet,
    serialize_workbook,
)

EXPORTS_DIRECTORY = Path(__file__).parents[1] / "exports"


def make_xls(*sheets, hidden_indices=()):
    """Return an .xls workbook. Each of `sheets` is a list of rows, or a dict of rows by index."""
    workbook = xlwt.Workbook()
    for sheet_index, rows in enumerate(sheets):
        worksheet = workbook.add_sheet(f"Sheet{sheet_index + 1}")
        worksheet.visibility = sheet_index in hidden_indices
        for row_index, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
            for column_index, cell in enumerate(row):
                worksheet.write(row_index, column_index, cell)
    return serialize_workbook(workbook)


def parse_column(cells, separator=";", adjacent_cell="1", decimal=None):
    """Parse `cells` as a quoted CSV column, next to a column that repeats `adjacent_cell`."""
    quoted_cells = [f'"{cell}"' for cell in cells]
    content = format_csv(f"x{separator}z", quoted_cells, [adjacent_cell] * len(cells), delimiter=separator)
    return read_columns(parse_sheet(content), decimal)[0]["x"]


@pytest.mark.parametrize(
    "name", ["de-DE.csv", "fr-FR.csv", "sv-SE.csv", "de-CH.csv", "sales.xls", "sales.xlsx"]
)
def test_libreoffice_exports_match_the_fit_of_the_source_workbook(name):
    frame = (
        pd.read_excel(EXPORTS_DIRECTORY / "sales.xlsx", engine="openpyxl")
        .drop(columns=["Kunde", "Datum"])
        .dropna()
    )
    y = frame.pop("Kauf") == "ja"
    frame["Région"] = frame["Région"] == "Île"
    expected = sm.Logit(y, sm.add_constant(frame.astype(float))).fit(disp=False).params
    problem = TableProblem(path=EXPORTS_DIRECTORY / name, response="Kauf", model="logistic", positive="ja")
    np.testing.assert_allclose(problem.coefficients().estimate, expected, rtol=1e-7)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1e-3, 1, 1e4]))
def test_every_format_gives_the_same_design(seed, scale):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": scale * rng.normal(size=30), "g": rng.choice(["é", "b;", 'c "d"'], 30)})
    frame = frame.assign(k=rng.integers(-5, 2000, 30), y=rng.normal(size=30))
    frame.loc[rng.integers(30), "x"] = None
    rows = [list(frame), *frame.astype(object).fillna("").to_numpy().tolist()]
    expected = fit_table(frame).design
    for content in (
        frame.to_csv(index=False).encode(),
        frame.to_csv(index=False, sep="\t", decimal=",").encode("utf-16"),
        frame.set_axis(frame.index * 2 + 7).to_parquet(index=True),
        make_xlsx(rows),
        make_xls(rows),
    ):
        design = parse_design(content)
        assert design.terms == expected.terms
        np.testing.assert_allclose(design.table, expected.table, atol=1e-11)


def test_parquet_decimal_nullable_and_nested_types_are_handled():
    decimals = [Decimal(f"{x:.3f}") for x in X]
    frame = pd.DataFrame(
        {"x": decimals, "k": pd.array([None, *range(199)]), "tags": [[1]] * 200, "raw": b"\xff", "y": Y}
    )
    design = parse_design(frame.assign(when=pd.date_range("2020", periods=200)).to_parquet())
    assert design.terms[1:] == ["x", "k"]
    assert design.means[0] == pytest.approx(X[1:].mean())
    nested_note = ImportNote(NoteKind.EXCLUDED_COLUMNS, columns=("tags",), reason=ExclusionReason.NESTED_TYPE)
    assert nested_note in design.report.notes


@settings(max_examples=60)
@given(
    amounts_in_cents=st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=20),
    # A decimal mark, followed by any thousands separator.
    marks=st.sampled_from([".", ".,", ".'", ".’", ",", ",.", ", ", ",\u00a0", ",\u202f"]),
    unit_format=st.sampled_from(
        ["{}", "{} €", "${}", "CHF {}", "{} kr", "{} kg", "{}°C", "{} m²", "{}%", "{} %"]
    ),
    negative_format=st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
)
def test_formatted_numbers_round_trip(amounts_in_cents, marks, unit_format, negative_format):
    def format_amount(cents):
        digits = f"{abs(cents) / 100:_.2f}".translate({ord("."): marks[0], ord("_"): marks[1:]})
        magnitude = unit_format.format(digits)
        return negative_format.format(magnitude) if cents < 0 else magnitude

    column = parse_column([format_amount(cents) for cents in amounts_in_cents])
    assert column.levels is None
    expected = np.array(amounts_in_cents) / (10_000 if "%" in unit_format else 100)
    np.testing.assert_allclose(column.values, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12,-", "7,50", "1.200,--"], [12, 7.5, 1200]),
        (["12:- kr", "7 kr", "- kr"], [12, 7, 0]),
        (["1,23,456.5", "7.25"], [123456.5, 7.25]),
        (["1,5", "#NV", "#SAKNAS!", "#¡DIV/0!", "#N/D", "Err:502"], [1.5, *[np.nan] * 5]),
    ],
)
def test_locale_specific_number_formats_and_error_values_are_parsed(cells, expected):
    column = parse_column(cells)
    assert column.levels is None
    assert column.non_numeric_cells == {}
    np.testing.assert_array_equal(column.values, expected)


@pytest.mark.parametrize(
    ("unit_format", "mismatched_cell"),
    [("{} kg", "5 lb"), ("{} MW", "5 mW"), ("{}k", "800"), ("{}%", "12"), ("${}", "€5")],
)
def test_a_cell_with_a_different_unit_is_non_numeric(unit_format, mismatched_cell):
    cells = [unit_format.format(k) for k in range(1, 30)]
    assert parse_column([*cells[:9], mismatched_cell, *cells[9:]]).non_numeric_cells == {11: mismatched_cell}


@pytest.mark.parametrize(
    "cells", [["+", "-"], ["1st", "2nd"], ["q1", "q2"], ["#1", "#red"], ["1", "1,2", "2", "2,3"]], ids=str
)
def test_levels_that_resemble_numbers_or_missing_values_are_preserved(cells):
    assert parse_column(cells * 4, ",", adjacent_cell="2.5").levels == cells


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_point_that_may_be_a_thousands_separator_is_ambiguous(separator):
    rents = ["1.215", "645", "1.581"]
    assert parse_column(rents, separator).parse_error == ParseError(
        ParseErrorKind.AMBIGUOUS_DECIMAL_MARK, 2, "1.215"
    )
    assert parse_column(rents, separator, decimal=",").values.tolist() == [1215, 645, 1581]
    assert parse_column(rents, separator, adjacent_cell='"2,5"').values.tolist() == [1215, 645, 1581]
    assert parse_column(rents, separator, adjacent_cell="2.5").values.tolist() == [1.215, 645, 1.581]


def test_an_explicit_decimal_point_makes_comma_separated_digits_levels():
    assert parse_column(["1", "1,2"] * 4, ",").notes == [ImportNote(NoteKind.DECIMAL_COMMAS)]
    assert parse_column(["1", "1,2"] * 4, ",", decimal=".").levels == ["1", "1,2"]
    assert parse_column(["1%", "1,2%"], ",", decimal=".").values.tolist() == pytest.approx([0.01, 0.012])


def test_an_ambiguous_decimal_mark_is_detected_in_a_late_row():
    error = parse_column([*range(2000), "1.215"], "\t").parse_error
    assert error == ParseError(ParseErrorKind.AMBIGUOUS_DECIMAL_MARK, 2002, "1.215")
    assert parse_column([*range(2000), "1.215"], "\t", adjacent_cell="0,5").values[-1] == 1215


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "płaca"), ("cp1251", "доход"), ("cp932", "収入")])
def test_non_western_code_pages_require_an_explicit_encoding(encoding, name, tmp_path):
    (tmp_path / "table.csv").write_bytes(format_csv(f"x,{name}", X, Y).encode(encoding))
    table_settings = {"path": tmp_path / "table.csv", "response": name, "model": "linear"}
    with pytest.raises(SettingsError, match="`encoding`"):
        TableProblem(**table_settings)
    design = TableProblem(**table_settings, encoding=encoding).design
    assert design.means[-1] == pytest.approx(Y.mean())
    assert get_note(design, NoteKind.ENCODING).value == encoding


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "punycode", "\0"])
def test_an_invalid_encoding_is_rejected(encoding):
    with pytest.raises(SettingsError, match=r"^encoding = "):
        TableProblem(path="table.csv", response="y", model="linear", encoding=encoding)


@pytest.mark.parametrize("make_workbook", [make_xlsx, make_xls])
def test_the_visible_sheet_with_the_response_is_the_default_and_can_be_overridden(make_workbook, tmp_path):
    def make_rows(names, responses):
        return [names, *np.c_[X[: len(responses)], responses].tolist()]

    content = make_workbook(
        make_rows(["x", "y"], Y[:50]), make_rows(["x", "y"], -Y), make_rows(["a", "b"], Y), hidden_indices=[1]
    )
    (tmp_path / "workbook").write_bytes(content)
    table_settings = {"path": tmp_path / "workbook", "response": "y", "model": "linear"}
    design = TableProblem(**table_settings).design
    assert design.means[-1] == pytest.approx(Y[:50].mean())
    assert get_note(design, NoteKind.SHEET).value == "Sheet1"
    assert TableProblem(**table_settings, sheet="sheet2").design.means[-1] == pytest.approx(-Y.mean())
    with pytest.raises(SettingsError, match=r"`sheet`.*'2020'.*'Sheet3'"):
        TableProblem(**table_settings, sheet=2020)


def test_a_numeric_sheet_is_preferred_to_a_code_list_without_a_response():
    content = make_xlsx([["code", "label"], *[[k, "text"] for k in range(50)]], [["x", "y"], [1, 2]])
    assert parse_sheet(content).name == "Sheet2"


NUMBER_CELL_XML = "<c><v>1</v></c>"
SHARED_STRING_ROW_XML = '<row><c t="s"><v>0</v></c></row>'


def make_xlsx_from_xml(rows_xml, shared_string=""):
    """Return a workbook with one sheet that contains `rows_xml`, and one `shared_string`."""
    with zipfile.ZipFile(EXPORTS_DIRECTORY / "sales.xlsx") as template:
        members = {name: template.read(name) for name in template.namelist()}
    members["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>"
    members["xl/sharedStrings.xml"] = f"<sst><si><t>{shared_string}</t></si></sst>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


READ_WITH_MEMORY_LIMIT_SCRIPT = """
import json, pathlib, resource, sys, time
import psutil
import pyarrow.parquet
from prsgd_core import SettingsError
from prsgd_core.tables.reading import TableLimits, read_sheet

directory, limits_json = sys.argv[1:]
limits = TableLimits(**json.loads(limits_json))
max_bytes = psutil.Process().memory_info().data + 400 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
errors = {}
for path in sorted(pathlib.Path(directory).iterdir()):
    start_time = time.process_time()
    try:
        read_sheet(path.read_bytes(), limits)
    except SettingsError as error:
        errors[path.name] = {"cpu_seconds": time.process_time() - start_time, "message": str(error)}
print(json.dumps(errors))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The memory limit requires Linux.")
def test_small_files_that_expand_to_oversized_tables_are_rejected_within_resource_limits(tmp_path):
    zeros = np.zeros(4_000_000, np.int8)
    ragged_rows_xml = f"<row>{NUMBER_CELL_XML * 9000}</row>" + f"<row>{NUMBER_CELL_XML}</row>" * 99_000
    # By file name: the content, and a fragment of the expected error message.
    files = {
        "sparse.xls": (make_xls(*[{0: [1], 65535: [1] * 256}] * 40), "cells up to its last row"),
        "sparse.xlsx": (make_sparse_xlsx(), "cells up to its last row"),
        "lists.parquet": (pd.DataFrame({"x": [zeros], "y": [1]}).to_parquet(), "3,000,000 cells"),
        "long.csv": (b"x,y\n" + b"1,2\n" * 2_400_000, "3,000,000 cells"),
        "long.parquet": (pd.DataFrame({"x": zeros, "y": zeros}).to_parquet(), "3,000,000 cells"),
        "quotes.csv": (b"x,y\n1,2\n3," + b'";' * 400_000, "Row 3"),
        "repeated.xlsx": (
            make_xlsx_from_xml(SHARED_STRING_ROW_XML * 100_000, "x" * 30_000),
            "bytes uncompressed",
        ),
        "short rows.csv": (b"x," * 499 + b"y\n" + b"1\n" * 4_000_000, "3,000,000 cells"),
        "no cell references.xlsx": (make_xlsx_from_xml(ragged_rows_xml), "last row"),
        "wide.csv": (b"x," * 4_000_000, "500 columns"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    limits_json = json.dumps(asdict(ServerLimits().table_limits))
    command = [sys.executable, "-c", READ_WITH_MEMORY_LIMIT_SCRIPT, tmp_path, limits_json]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process.stderr
    errors = json.loads(process.stdout)
    for name, (_, expected_fragment) in files.items():
        assert errors[name]["cpu_seconds"] < 3, name
        assert expected_fragment in errors[name]["message"], name
