"""`TableProblem`: the fit, common file variants, and the rejection of invalid input."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from prsgd_core import BreastCancerProblem, Experiment, SettingsError, TableProblem, simulate
from prsgd_core.tables.notes import ExclusionReason, ImportNote, NoteKind, format_note
from prsgd_core.tables.reading import TableLimits, read_sheet
from prsgd_ui.cli import app
from prsgd_ui.pages.your_data.page import load_example_table
from support.table_files import assert_row_counts, fit_table, get_note, make_sparse_xlsx, make_xlsx

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "größe": _rng.normal(1.7, 0.1, 80).round(2),
        "income": _rng.normal(40_000, 9000, 80).round(1),
        "region": _rng.choice(["north", "south, east", "west"], 80),
        "change": _rng.normal(0, 2, 80).round(3),
    }
)
FRAME["ill"] = (_rng.random(80) < 1 / (1 + np.exp(-FRAME.change))).astype(int)
CSV_TEXT = FRAME.to_csv(index=False, lineterminator="\n")


def fit_logistic(data, **table_settings):
    return TableProblem(data=data, **{"response": "ill", "model": "logistic"} | table_settings)


def fit_file(content, limits=None, **table_settings):
    return fit_logistic(read_sheet(content, limits or TableLimits()), **table_settings)


ROWS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]
GERMAN_FRAME = FRAME.assign(
    income=[f"{value:_.1f}".replace(".", ",").replace("_", ".") for value in FRAME.income]
)
FILE_CONTENTS = {
    "clean": CSV_TEXT.encode(),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "thousands with points": GERMAN_FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "currency": FRAME.assign(income=FRAME.income.map("${:,.1f}".format)).to_csv(index=False).encode(),
    "other minus signs": FRAME.assign(
        change=[f"{-x}-" if x < -1 else str(x).replace("-", "–") for x in FRAME.change]
    )
    .to_csv(index=False)
    .encode(),
    "unicode minus": CSV_TEXT.replace("-", "−").encode(),
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "bom": CSV_TEXT.encode("utf-8-sig"),
    "utf-16": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": CSV_TEXT.replace("\n", "\r\n").encode("cp1252"),
    "title": f"Survey, wave 2\n\n{CSV_TEXT}".encode(),
    "padded title": f"Survey,,,,\nExported:,today,,,\n,,,,\n{CSV_TEXT}".encode(),
    "empty rows": CSV_TEXT.replace("\n", "\n\n,,,,\n", 9).encode(),
    "spaces": FRAME.astype(str).map(" {} ".format).rename(columns=" {} ".format).to_csv(index=False).encode(),
    "index column": FRAME.to_csv().encode(),
    "yes and no": FRAME.assign(ill=FRAME.ill.map({1: "Yes", 0: "no"})).to_csv(index=False).encode(),
    "M and B": FRAME.assign(ill=FRAME.ill.map({1: "M", 0: "B"})).to_csv(index=False).encode(),
    "R's row names": FRAME.to_csv(sep="\t", index_label=False).encode(),
    "units under the header": CSV_TEXT.replace("\n", "\nm,,,%,\n", 1).encode(),
    "source under the table": f"{CSV_TEXT}\nSource: our survey\n".encode(),
    "rows that stop early": CSV_TEXT.replace("ill\n", "ill,remark\n").replace("1\n", "1,late\n", 9).encode(),
    "parquet": FRAME.to_parquet(),
    "workbook": make_xlsx(ROWS),
    "workbook with a title and notes": make_xlsx(
        [["Notes"]], [["Survey"], [], *([None, *row] for row in ROWS)]
    ),
    "workbook with numbers as text": make_xlsx(
        [[str(cell) for cell in row] if k % 2 else row for k, row in enumerate(ROWS)]
    ),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_file_variants_give_the_same_design(name):
    design, expected = fit_file(FILE_CONTENTS[name]).design, fit_logistic(FRAME).design
    assert design.terms == expected.terms
    np.testing.assert_allclose(design.table, expected.table, rtol=1e-12)
    assert_row_counts(design, 80)


@pytest.mark.parametrize(
    ("response", "model", "reference_model"), [("income", "linear", sm.OLS), ("ill", "logistic", sm.Logit)]
)
def test_the_fit_and_its_sandwich_agree_with_statsmodels(response, model, reference_model):
    problem = TableProblem(data=FRAME, response=response, model=model)
    features = pd.get_dummies(FRAME.drop(columns=response), prefix_sep=" = ", drop_first=True, dtype=float)
    expected = reference_model(FRAME[response], sm.add_constant(features[problem.design.terms[1:]])).fit(
        cov_type="HC0"
    )
    np.testing.assert_allclose(
        problem.coefficients()[["estimate", "se"]].T, [expected.params, expected.bse], rtol=1e-6
    )
    standardised = reference_model(problem.design.table[:, -1], problem.design.table[:, :-1]).fit(
        cov_type="HC0"
    )
    np.testing.assert_allclose(problem.population.sandwich, 80 * standardised.cov_params(), rtol=1e-6)


def test_a_table_problem_can_be_modified_and_serialized_if_it_has_a_path():
    problem = fit_logistic(FRAME, path="people.csv")
    experiment = Experiment(problem=problem.replace(features=["change"]), arms=[{}])
    assert experiment.problem.population.d == 2
    assert 'path = "people.csv"' in experiment.to_toml()
    with pytest.raises(SettingsError, match="DataFrame"):
        experiment.replace(problem=problem.replace(path=None)).to_toml()


def test_the_example_is_the_breast_cancer_problem():
    np.testing.assert_allclose(
        load_example_table().population.sandwich, BreastCancerProblem().population.sandwich, atol=1e-10
    )


def test_exclusions_missing_values_and_reference_levels_are_reported():
    frame = FRAME.assign(
        name=[f"p{k}" for k in range(80)], blank=None, change=FRAME.change.mask(FRAME.index < 3)
    )
    design = fit_file(frame.to_csv(index=False, na_rep="NA").encode()).design
    assert_row_counts(design, 77, incomplete_count=3)
    exclusions = {note.reason: note.columns for note in design.report.get_notes(NoteKind.EXCLUDED_COLUMNS)}
    assert exclusions == {ExclusionReason.EMPTY: ("blank",), ExclusionReason.HIGH_CARDINALITY_TEXT: ("name",)}
    assert get_note(design, NoteKind.MISSING_VALUES).missing_counts == {"change": 3}
    assert get_note(design, NoteKind.REFERENCE_LEVELS).terms == ("region = north",)


def test_an_ambiguous_decimal_mark_requires_the_decimal_setting():
    content = ("x;y\n" + "".join(f"{k},{100 + 37 * k};{k % 3}\n" for k in range(1, 20))).encode()
    with pytest.raises(SettingsError, match=r"'x', row 2: '1,137'.*`decimal`"):
        fit_file(content, response="y", model="linear")
    means = [fit_file(content, response="y", model="linear", decimal=mark).design.means[0] for mark in ".,"]
    assert means == pytest.approx([10_470, 10.47])


@pytest.mark.parametrize(
    ("frame", "table_settings", "pattern"),
    [
        (FRAME.assign(ones=1), {"features": ["ones", "change"]}, "`features`.*'ones'.*constant"),
        (
            FRAME.assign(twice=2 * FRAME.change + 1),
            {"features": ["change", "income", "twice"]},
            "'twice'.*collinear.*'change'",
        ),
        (FRAME.assign(leak=FRAME.ill + FRAME["größe"] / 9), {}, "separated.*'leak'.*`penalty`"),
        (FRAME.assign(rare=(FRAME.index < 19) & (FRAME.ill == 1)), {}, "separated[^']*'rare'[^']*$"),
        (
            FRAME.assign(copy=3 * FRAME.income),
            {"response": "copy", "model": "linear"},
            "'copy'.*'income'",
        ),
        (FRAME[:4], {}, "4 .*rows.* 5 coefficients"),
        (FRAME, {"response": "region"}, "'region'.*two values"),
        (FRAME, {"response": "sick"}, "`response`.*'sick'.* 'ill'"),
        (FRAME, {"features": ["ill"]}, "`features`.*response"),
        (FRAME.assign(ill=1), {}, "'ill'.*constant"),
        (
            FRAME.astype({"change": object}).replace({FRAME.change[5]: "12 kg"}),
            {},
            "'change', row 6: '12 kg'",
        ),
        (FRAME.replace({FRAME.change[5]: np.inf}), {}, "'change', row 6: .* infinite"),
        (FRAME.set_axis(["a", "a ", "b", "c", "ill"], axis=1), {}, "named 'a'"),
    ],
)
def test_the_error_for_invalid_data_names_the_columns(frame, table_settings, pattern):
    with pytest.raises(SettingsError, match=pattern):
        fit_logistic(frame, **table_settings)


def test_a_penalty_gives_separated_data_a_finite_optimum():
    population = fit_logistic(FRAME.assign(leak=FRAME.ill), penalty=0.01).population
    assert population.d == 7
    assert np.isfinite(population.optimum).all()


def make_padded_xlsx():
    buffer = io.BytesIO(make_xlsx(ROWS))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2_000_000)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "limits", "pattern"),
    [
        (CSV_TEXT.encode(), {"file_bytes": 100}, "100 bytes"),
        (CSV_TEXT.encode(), {"cells": 100}, "100 cells"),
        (CSV_TEXT.encode(), {"features": 3}, "3 features"),
        (make_padded_xlsx(), {"unpacked_bytes": 10**6}, "bytes uncompressed"),
        (make_sparse_xlsx(), {}, "cells up to its last row and column"),
        (make_xlsx(ROWS)[:900], {}, "workbook is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "password-protected"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not text, an Excel workbook or Parquet"),
        (CSV_TEXT.replace("west", "we\0st", 1).encode(), {}, "NUL"),
        (b"PAR1" + bytes(600), {}, "Parquet file is damaged"),
        (b"   x    ill\n   1      0\n  12      1\n", {}, "spaces"),
        (CSV_TEXT.replace(",1\n", f",{'9' * 400}\n").encode(), {}, "1e100"),
        (b"x,ill\n", {}, "no rows"),
        (b"", {}, "No table"),
        (CSV_TEXT.partition("\n")[2].encode(), {}, "Row 1 .*columns"),
        ((CSV_TEXT + "1,2,west,4,1,6\n").encode(), {}, "Row 82 .*values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_and_oversized_files_are_rejected(content, limits, pattern):
    with pytest.raises(SettingsError, match=pattern):
        fit_file(content, TableLimits(**limits))


def test_a_corrupted_file_gives_a_finite_fit_or_a_settings_error():
    is_fitted = []

    @settings(max_examples=150)
    @given(
        st.sampled_from(
            [
                FILE_CONTENTS["clean"],
                FILE_CONTENTS["utf-16"],
                FILE_CONTENTS["workbook"],
                FILE_CONTENTS["parquet"],
            ]
        ),
        st.integers(0, 2500),
        st.integers(0, 40),
        st.binary(max_size=6) | st.text('",;\n\r .e-', max_size=4).map(str.encode),
    )
    def fit_corrupted_file(content, offset, length, replacement):
        try:
            problem = fit_file(content[:offset] + replacement + content[offset + length :])
        except SettingsError:
            assert replacement or length, "An unmodified file was rejected."
            is_fitted.append(False)
        else:
            assert np.isfinite(problem.coefficients()[["estimate", "se"]]).all(axis=None)
            is_fitted.append(True)

    fit_corrupted_file()
    assert 0.15 < np.mean(is_fitted) < 0.95


@settings(max_examples=25)
@given(
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(0, 79),
    st.integers(0, 4),
)
def test_an_empty_cell_drops_only_its_row(separator, encoding, row_index, column_index):
    frame = FRAME.astype(object)
    frame.iloc[row_index, column_index] = None
    problem = fit_file(frame.to_csv(index=False, sep=separator).encode(encoding))
    expected = fit_logistic(FRAME.drop(row_index))
    pd.testing.assert_frame_equal(problem.coefficients(), expected.coefficients())


def test_automatic_step_sizes_are_stable_with_a_rare_level():
    frame = pd.DataFrame({"y": np.random.default_rng(1).standard_normal(2000), "rare": np.arange(2000) < 4})
    arms = [
        {"method": method, "max_step": "auto", "ridge": "auto"}
        for method in ("identity", "sa_rmsprop", "sa_ons")
    ]
    result = simulate(Experiment(problem=fit_table(frame), arms=arms))
    assert (result.summary().query("n == 100_000").nmse < 3).all()


EXPERIMENT_TEMPLATE = """
n = 500
[problem]
kind = "table"
path = "{path}"
response = "ill"
model = "logistic"
[[arms]]
"""


@pytest.fixture
def table_path(tmp_path):
    path = tmp_path / "people.csv"
    path.write_bytes(FILE_CONTENTS["utf-16"])
    return path


@pytest.fixture
def experiment_path(table_path):
    path = table_path.with_name("experiment.toml")
    path.write_text(EXPERIMENT_TEMPLATE.format(path=table_path.name))
    return path


def test_the_table_path_is_relative_to_the_experiment_file(experiment_path):
    result = CliRunner().invoke(app, ["run", str(experiment_path)])
    problem = {"kind": "table", "data": FRAME, "response": "ill", "model": "logistic"}
    expected = simulate(Experiment(n=500, problem=problem, arms=[{}])).summary()
    np.testing.assert_allclose(pd.read_csv(io.StringIO(result.stdout)).nmse, expected.nmse)
    assert format_note(ImportNote(NoteKind.ROW_COUNTS, count=80)) in result.stderr


def test_the_output_cannot_overwrite_the_table(experiment_path, table_path):
    assert CliRunner().invoke(app, ["run", str(experiment_path), "--out", str(table_path)]).exit_code == 2
    assert table_path.read_bytes() == FILE_CONTENTS["utf-16"]


def test_an_uploaded_experiment_cannot_reference_a_path(table_path):
    with pytest.raises(SettingsError, match="path"):
        Experiment.from_toml_bytes(EXPERIMENT_TEMPLATE.format(path=table_path.as_posix()).encode())
