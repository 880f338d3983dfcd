"""The layout of a table file: quotes, encodings, title rows and summary rows."""

import numpy as np
import pandas as pd
import pytest

from prsgd_core import SettingsError, TableProblem
from prsgd_core.tables.notes import ImportNote, NoteKind
from prsgd_core.tables.type_inference import find_response_candidates
from support.table_files import (
    X,
    Y,
    Z,
    assert_row_counts,
    fit_table,
    format_csv,
    make_xlsx,
    parse_design,
    parse_sheet,
)

NAMES = [f"p{index}" for index in range(200)]
GROUPS = ["a", "b"] * 100


def get_raw_responses(design):
    return design.table[:, -1] * design.deviations[-1] + design.means[-1]


def format_csv_with_comments(comments, column_index, delimiter=","):
    """Return the columns x and y, and a text column at `column_index` with `comments` by row index."""
    names, columns = ["x", "y"], [X, Y]
    names.insert(column_index, "note")
    columns.insert(column_index, [comments.get(row_index, name) for row_index, name in enumerate(NAMES)])
    return format_csv(delimiter.join(names), *columns, delimiter=delimiter)


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("column_index", range(3))
@pytest.mark.parametrize(
    "comments",
    [
        {60: '"big one'},
        {3: '"big one'},
        {198: '"big one'},
        {60: '"big one', 150: '"big one'},
        {60: '"big one', 150: "5'11\""},
        {60: '"', 150: '"'},
        {60: '"', 61: '"'},
    ],
    ids=str,
)
def test_an_unbalanced_quote_is_rejected_with_its_row_number(comments, column_index, delimiter):
    with pytest.raises(SettingsError, match=f"Row {min(comments) + 2} .*quote"):
        parse_sheet(format_csv_with_comments(comments, column_index, delimiter))


def test_an_unbalanced_quote_is_rejected_in_a_long_file_and_in_a_non_numeric_file():
    for content in ('x,y\n1,"2\n' + "1.5,2.5\n" * 30_000, 'g,y\na,"\n' + "a,yes\nb,no\n" * 9 + 'b,"\n'):
        with pytest.raises(SettingsError, match=r"Row 2 .*quote"):
            parse_sheet(content)


@pytest.mark.parametrize(
    ("content", "row_number"),
    [
        ('g,note,y\na,",yes\nb,",no\n' + "a,ok,no\n" * 9, 2),
        ('x,note,y\n1%,"big,2%\n3%,ok,4%\n5%,"so so",6%\n' + "7%,ok,8%\n" * 9, 2),
        ('x, note, y\n1, ", 2\n3, ", 4\n' + "5, ok, 6\n" * 9, 2),
        ('y,x,"note\n1,2,ok\n3,4,6"\n' + "5,6,ok\n" * 9, 1),
    ],
    ids=["words", "percentages", "spaces after commas", "header"],
)
def test_an_unbalanced_quote_is_rejected_for_any_cell_type(content, row_number):
    with pytest.raises(SettingsError, match=f"Row {row_number} .*quote"):
        parse_sheet(content)


def test_rows_merged_into_a_multiline_value_are_reported():
    sheet = parse_sheet('g, note, y\na, ok, no\na, ", yes\nb, ", no\n' + "a, ok, no\n" * 9)
    assert ImportNote(NoteKind.MULTILINE_VALUES, row_numbers=(3,)) in sheet.notes


@pytest.mark.parametrize("column_index", range(3))
@pytest.mark.parametrize(
    "comment",
    [
        '"two\nlines"',
        '"two\nlines" ',
        '"Flat 2, High St, Soho\nLondon, N1, UK"',
        '"one, two\n\nsaid ""three"" and, then, four\nfive"',
        '"Good, cheap, fast.\nPaid 1,200, once.\n\nAgain, yes"',
        '"Москва, Тверская, дом\nРоссия, центр"',
        "5'11\"",
        '"Big" Joe',
    ],
)
def test_valid_quotes_preserve_every_row(comment, column_index):
    design = parse_design(format_csv_with_comments({3: comment, 60: comment, 199: comment}, column_index))
    assert_row_counts(design, 200)
    multiline_note = ImportNote(NoteKind.MULTILINE_VALUES, row_numbers=(5, 62, 201))
    assert (multiline_note in design.report.notes) == ("\n" in comment)
    np.testing.assert_allclose(get_raw_responses(design), Y, rtol=1e-12)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("names", ["año;niño", "crème;très", "price £;cost €", "høyde;vægt", "préço;ação"])
def test_western_european_characters_are_decoded(names, encoding):
    assert list(parse_sheet(format_csv(names, X, Y, delimiter=";").encode(encoding)).cells) == names.split(
        ";"
    )


@pytest.mark.parametrize(
    ("preamble", "header", "columns"),
    [
        ("Heights, 2020\n", "x,y", (X, Y)),
        ("Heights, 2020\n", "name,y", (NAMES, Y)),
        ("Heights, 2020\n", "x,g,y", (X, GROUPS, Y)),
        ("Source:,national office,wave 2,\n", "name,2019,2020,y", (NAMES, X, Z, Y)),
        ("", "2019,2020,y", (X, Z, Y)),
        ("", ",,x,g,y", (NAMES, NAMES, X, GROUPS, Y)),
        ("", ",,g,y", (NAMES, NAMES, GROUPS, GROUPS)),
        ("", "x,,y", (X, Z, Y)),
        ("", "g,y", (GROUPS, ["refused", *Y[1:]])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_header_is_detected_without_a_response(preamble, header, columns):
    cells = parse_sheet(preamble + format_csv(header, *columns)).cells
    assert list(cells) == header.split(",")
    assert len(cells) == 200


@pytest.mark.parametrize(
    ("content", "response", "pattern"),
    [
        (format_csv("Survey, wave 2\nx,y", X, Y).encode(), "y", "Rows 1 and 2"),
        (format_csv("name,2019,2020", NAMES, X, Y).encode(), "2020", "numeric name"),
        (make_xlsx([[2019, 2020], *zip(X, Y, strict=True)]), "2020", "numeric name"),
    ],
    ids=["title", "years", "years in a workbook"],
)
def test_the_response_name_resolves_an_ambiguous_header(content, response, pattern, tmp_path):
    with pytest.raises(SettingsError, match=pattern):
        parse_sheet(content)
    (tmp_path / "table").write_bytes(content)
    problem = TableProblem(path=tmp_path / "table", response=response, model="linear")
    np.testing.assert_allclose(get_raw_responses(problem.design), Y, rtol=1e-12)


@pytest.mark.parametrize("row_index", [0, 100, 700])
@pytest.mark.parametrize("extra_cells", [",9", ",9,9", ",,9"])
def test_a_row_with_extra_cells_is_rejected_with_its_row_number(row_index, extra_cells):
    lines = [f"{x},{y}" for x, y in zip(np.tile(X, 4), np.tile(Y, 4), strict=True)]
    lines[row_index] += extra_cells
    with pytest.raises(SettingsError, match=f"Row {row_index + 3} .*values"):
        parse_sheet("Title\nx,y\n" + "\n".join(lines))


@pytest.mark.parametrize(
    ("header", "cell", "delimiter"),
    [("x,place,y", "51.5;0.1", ","), ("x,tags,y", "a|b", ","), ("x;z;y", "1,5", ";")],
)
def test_punctuation_in_every_row_is_not_detected_as_the_separator(header, cell, delimiter):
    content = "Title\n" + format_csv(header, range(200), [cell] * 200, range(200), delimiter=delimiter)
    assert parse_sheet(content).separator == delimiter


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize(
    ("preamble", "remark_interval"), [("", 3), ("Survey, wave 2\nExported today\n\n", 1)]
)
def test_the_separator_of_a_short_ragged_table_with_decimal_commas_is_detected(
    preamble, remark_interval, delimiter
):
    rows = [f"{k},5 {k * k},25" for k in range(12)]
    for row_index in range(0, len(rows), remark_interval):
        rows[row_index] += " late"
    sheet = parse_sheet(preamble + "\n".join(["x y remark", *rows]).replace(" ", delimiter))
    assert list(sheet.cells) == ["x", "y", "remark"]
    assert sheet.cells.x.tolist() == [k + 0.5 for k in range(12)]


def test_a_data_row_is_not_detected_as_the_header():
    with pytest.raises(SettingsError, match=r"Row 1 .*columns"):
        parse_sheet(format_csv("a,b,5.13", GROUPS, GROUPS, Y))


SUMS = f"{X.sum():.1f},{Y.sum():.1f}\n"
MEANS = f"{X.mean():.2f},{Y.mean():.2f}\n"


@pytest.mark.parametrize(
    ("footer", "row_numbers"),
    [
        (f"Total,{SUMS}", (202,)),
        (f",{SUMS}", (202,)),
        (f"\nYhteensä,{SUMS}Source: a survey\n", (203,)),
        (f"Average,{MEANS}TOTAL:,{SUMS}", (202, 203)),
    ],
)
def test_summary_rows_are_skipped_and_reported(footer, row_numbers):
    design = parse_design(format_csv("name,x,y", NAMES, X, Y) + footer)
    np.testing.assert_allclose(get_raw_responses(design), Y, rtol=1e-12)
    assert ImportNote(NoteKind.SUMMARY_ROWS, row_numbers=row_numbers) in design.report.notes


@pytest.mark.parametrize("footer", ["", f"Average,{MEANS}"])
def test_a_total_that_differs_from_the_column_sum_is_rejected(footer):
    with pytest.raises(SettingsError, match=r"Row 202 .*'Total'"):
        parse_design(format_csv("name,x,y", NAMES, X, Y) + "Total,2000,2000\n" + footer)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": X, "loss": ["partial", "total"] * 100, "y": Y},
        {"year": 2015 + X, "firm": [*NAMES[:198], "Total", "Zeta"], "y": Y},
        {"x": [*X[1:], 900], "y": [*Y[1:], 900]},
        {"x": 2.0 ** np.arange(14), "y": 2.0 ** np.arange(14) + Y[:14] / 9},
    ],
)
def test_a_data_row_is_not_detected_as_a_summary_row(columns):
    problem = fit_table(pd.DataFrame(columns))
    assert len(problem.design.table) == len(columns["y"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["yes", "No", "NA", " YES", ""], True),
        (["0", "1", "1.0", "NA", "0"], True),
        (["yes", "no", "maybe", "no", "no"], False),
        (["yes", "Yes", "NA", "yes", "yes"], False),
    ],
)
def test_binary_columns_are_detected(cells, expected):
    assert (
        bool(find_response_candidates(parse_sheet(format_csv("x,y", X, cells * 40)), None).get("y"))
        is expected
    )
