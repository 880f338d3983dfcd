"""The selection of a table's columns and rows, its import notes, and the settings that override it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Experiment, SettingsError, TableProblem
from prsgd_core.tables.notes import ExclusionReason, NoteKind
from support.table_files import assert_row_counts, fit_table, get_note

_rng = np.random.default_rng(0)
ROW_INDICES = np.arange(200)
FRAME = pd.DataFrame({"x": _rng.normal(size=200), "g": _rng.choice(["a", "b", "c"], 200)})
FRAME["y"] = FRAME.x + _rng.normal(size=200)
BINARY_FRAME = FRAME.assign(y=np.where(FRAME.y > 0, "case", "control"))
# By column name: the values, and the expected reason for excluding them.
UNSUITABLE_COLUMNS = {
    "row": (ROW_INDICES + 1, ExclusionReason.IDENTIFIER),
    "PassengerId": (_rng.permutation(200), ExclusionReason.IDENTIFIER),
    "Unnamed: 0": (ROW_INDICES, ExclusionReason.IDENTIFIER),
    "Sample Number": (ROW_INDICES % 70, ExclusionReason.IDENTIFIER),
    "zip_code": (10_000 + ROW_INDICES % 40, ExclusionReason.IDENTIFIER),
    "date": (45_000 + ROW_INDICES % 90, ExclusionReason.SERIAL_DATE),
    "name": ([f"p{index}" for index in ROW_INDICES], ExclusionReason.HIGH_CARDINALITY_TEXT),
    "ticket": (
        [str(index) if index % 4 else f"PC {index}" for index in ROW_INDICES],
        ExclusionReason.HIGH_CARDINALITY_TEXT,
    ),
    "ones": (1, ExclusionReason.CONSTANT),
    "site": ("here", ExclusionReason.CONSTANT),
    "blank": (np.nan, ExclusionReason.EMPTY),
    "comment": (
        np.where(ROW_INDICES < 40, np.where(ROW_INDICES % 2, "late", "redo"), None),
        ExclusionReason.TOO_MANY_MISSING,
    ),
}
Z = pd.Series(_rng.normal(size=200))


@settings(max_examples=30)
@given(st.lists(st.sampled_from(list(UNSUITABLE_COLUMNS)), min_size=1, unique=True))
def test_unsuitable_columns_are_excluded_with_a_reason_and_do_not_affect_the_fit(names):
    frame, expected_reasons = FRAME.copy(), {}
    for name in names:
        frame[name], expected_reasons[name] = UNSUITABLE_COLUMNS[name]
    problem = fit_table(frame)
    pd.testing.assert_frame_equal(problem.coefficients(), fit_table(FRAME).coefficients())
    assert sorted(problem.design.excluded_columns) == sorted(names)
    notes = problem.design.report.get_notes(NoteKind.EXCLUDED_COLUMNS)
    reasons = {name: note.reason for note in notes for name in note.columns}
    assert reasons == expected_reasons


@pytest.mark.parametrize("name", UNSUITABLE_COLUMNS)
def test_an_explicit_feature_is_used_or_rejected(name):
    values, reason = UNSUITABLE_COLUMNS[name]
    frame = FRAME.assign(**{name: values})
    if reason in (
        ExclusionReason.IDENTIFIER,
        ExclusionReason.SERIAL_DATE,
        ExclusionReason.TOO_MANY_MISSING,
    ):
        assert fit_table(frame, features=["x", name]).design.columns[-1] == name
    else:
        with pytest.raises(SettingsError, match=f"`features`.*include '{name}'"):
            fit_table(frame, features=["x", name])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", 1800 + ROW_INDICES),
        ("number of staff", ROW_INDICES),
        ("row", ROW_INDICES % 9),
        ("index", ROW_INDICES / 7),
        ("paid", ROW_INDICES),
    ],
)
def test_a_measurement_is_not_classified_as_an_identifier(name, values):
    assert name in fit_table(FRAME.assign(**{name: values})).terms


def test_missing_values_are_counted_and_a_column_with_too_many_is_excluded():
    frame = FRAME.assign(
        missing_10=Z.mask(ROW_INDICES < 10),
        missing_60=Z.abs().mask(ROW_INDICES < 60),
        missing_80=Z.mask(ROW_INDICES > 119) ** 3,
    )
    problem = fit_table(frame)
    assert problem.design.excluded_columns == ["missing_80"]
    assert_row_counts(problem.design, 140, incomplete_count=60)
    assert list(get_note(problem.design, NoteKind.MISSING_VALUES).missing_counts.items()) == [
        ("missing_60", 60),
        ("missing_10", 10),
    ]


def test_a_column_is_excluded_if_its_missing_rows_would_make_another_constant():
    comment = np.where(ROW_INDICES < 70, None, np.where(ROW_INDICES % 2, "late", "redo"))
    problem = fit_table(FRAME.assign(ok=np.where(ROW_INDICES < 70, "yes", "no"), comment=comment))
    assert problem.design.excluded_columns == ["comment"]
    assert len(problem.design.table) == 200


def test_a_missing_value_marker_is_reported():
    note = get_note(fit_table(FRAME.replace({"a": "NA"})).design, NoteKind.MISSING_MARKER)
    assert (note.value, note.columns) == ("NA", ("g",))


@pytest.mark.parametrize("features", [None, ["x", "g", "backup"]])
def test_a_collinear_indicator_is_dropped(features):
    backup = np.where(FRAME.g == "a", "no service", np.where(ROW_INDICES % 2, "yes", "no"))
    problem = fit_table(FRAME.assign(backup=backup), features=features)
    assert get_note(problem.design, NoteKind.COLLINEAR_TERMS).terms == ("backup = no service",)
    retained_features = pd.DataFrame(
        {"x": FRAME.x, "b": FRAME.g == "b", "c": FRAME.g == "c", "yes": backup == "yes"}
    )
    expected = sm.OLS(FRAME.y, sm.add_constant(retained_features.astype(float))).fit().params
    np.testing.assert_allclose(problem.coefficients().estimate, expected)
    assert fit_table(FRAME.assign(backup=backup), penalty=0.1).population.d == 6


@pytest.mark.parametrize("model", ["logistic", "poisson"])
@pytest.mark.parametrize("level", ["_first", "z"])
def test_only_the_rows_of_a_rare_separating_level_are_dropped(model, level):
    frame = FRAME.assign(y=(FRAME.y > 0).astype(int))
    rare_rows = frame.index[frame.y == 0][:3]
    problem = fit_table(frame.assign(g=frame.g.mask(frame.index.isin(rare_rows), level)), model=model)
    pd.testing.assert_frame_equal(
        problem.coefficients(), fit_table(frame.drop(rare_rows), model=model).coefficients()
    )
    note = get_note(problem.design, NoteKind.SEPARATING_LEVELS)
    assert (note.count, note.terms) == (3, (f"g = {level}",))


def test_a_table_without_usable_features_is_rejected():
    with pytest.raises(SettingsError, match=r"No feature.*constant.*'ones'"):
        fit_table(FRAME[["y"]].assign(ones=1))


def test_one_exception_lists_every_error_and_the_suggested_settings_fix_them():
    typo = FRAME.x.abs().astype(object).mask(ROW_INDICES == 50, "l2")
    frame = BINARY_FRAME.assign(typo=typo, huge=np.where(ROW_INDICES == 9, np.inf, ROW_INDICES), leak=FRAME.y)
    with pytest.raises(SettingsError) as error_info:
        fit_table(frame, model="logistic", exclude=["gg"], positive="ill")
    expected_fragments = [
        "'gg'",
        "'case', 'control'",
        "'typo', row 51",
        "'huge', row 10",
        "separated by 'leak'",
    ]
    for line, fragment in zip(str(error_info.value).split("\n"), expected_fragments, strict=True):
        assert fragment in line
    problem = fit_table(frame, model="logistic", exclude=["typo", "huge"], positive="case", penalty=0.01)
    assert problem.design.columns[1:] == ["x", "g", "g", "leak"]


def test_an_invalid_response_does_not_suppress_other_errors():
    with pytest.raises(SettingsError, match=r"'y'.*two values.*\n.*`features`.*'ones'"):
        fit_table(FRAME.assign(ones=1), model="logistic", features=["x", "ones"])


def test_exclude_takes_precedence_over_features():
    for features in (None, ["x", "g"]):
        problem = fit_table(FRAME, features=features, exclude=["G"])
        assert problem.terms[1:] == ["x"]
        note = get_note(problem.design, NoteKind.EXCLUDED_COLUMNS)
        assert (note.reason, note.columns) == (ExclusionReason.REQUESTED, ("g",))


@pytest.mark.parametrize(
    ("values", "positive"),
    [(("case", "control"), " Case"), ((1, 2), 1), ((0, 1), 0.0), ((False, True), False)],
)
def test_selecting_the_other_positive_class_negates_the_coefficients(values, positive):
    frame = FRAME.assign(y=np.where(FRAME.y > 0, *values))
    default_problem = fit_table(frame, model="logistic")
    reversed_problem = fit_table(frame, model="logistic", positive=positive)
    assert reversed_problem.coefficients().estimate[1] > 0
    np.testing.assert_allclose(
        reversed_problem.coefficients().estimate, -default_problem.coefficients().estimate
    )
    assert reversed_problem.design.positive_class != default_problem.design.positive_class
    assert (
        get_note(reversed_problem.design, NoteKind.POSITIVE_CLASS).value
        == reversed_problem.design.positive_class
    )


def test_table_settings_round_trip_through_an_experiment_file(tmp_path):
    BINARY_FRAME.to_excel(tmp_path / "table.xlsx", sheet_name="2020", index=False)
    table_settings = {"exclude": ["g"], "positive": "case", "sheet": "2020", "encoding": "utf-8"}
    problem = TableProblem(path=tmp_path / "table.xlsx", response="y", model="logistic", **table_settings)
    (tmp_path / "experiment.toml").write_text(Experiment(problem=problem, arms=[{}]).to_toml())
    assert Experiment.from_toml(tmp_path / "experiment.toml").problem.model_dump() == problem.model_dump()


@pytest.mark.parametrize(
    ("y", "table_settings", "pattern"),
    [
        (BINARY_FRAME.y, {}, "'y'.*categorical"),
        (ROW_INDICES - 1, {}, "'y'.*negative"),
        (0, {}, "'y'.*zero"),
        (ROW_INDICES, {"positive": 1}, "`positive`"),
    ],
)
def test_an_invalid_poisson_response_is_rejected(y, table_settings, pattern):
    with pytest.raises(SettingsError, match=pattern):
        fit_table(FRAME.assign(y=y), model="poisson", **table_settings)
