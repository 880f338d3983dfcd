"""A declared category is a set of levels in its declared order, from a DataFrame and from Parquet."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from pyarrow import parquet

from prsgd_core import SettingsError
from prsgd_core.tables.notes import NoteKind
from prsgd_core.tables.reading import TableLimits, read_sheet
from support.table_files import fit_table, get_note, parse_sheet

ROW_COUNT = 240
_rng = np.random.default_rng(0)
X, NOISE = _rng.normal(size=(2, ROW_COUNT))
UNIFORM = _rng.random(ROW_COUNT)
CODES = _rng.integers(3, size=ROW_COUNT)
IS_POSITIVE = 1 / (1 + np.exp(-X)) > UNIFORM


def make_frame(categories, codes=CODES):
    group = pd.Categorical.from_codes(codes, categories)
    return pd.DataFrame({"x": X, "group": group, "y": X + np.where(codes == 1, 3, 0) + NOISE})


def round_trip_parquet(data):
    buffer = io.BytesIO()
    parquet.write_table(pa.table(data), buffer, row_group_size=50)
    return parse_sheet(buffer.getvalue())


def convert_to_arrow_dtypes(frame):
    return pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype)


def assert_matches_statsmodels(problem, frame):
    frame = frame.dropna()
    indicators = pd.get_dummies(frame.group.cat.remove_unused_categories(), drop_first=True, dtype=float)
    expected = sm.OLS(frame.y, np.c_[np.ones(len(frame)), frame.x, indicators]).fit(cov_type="HC0")
    np.testing.assert_allclose(problem.coefficients().estimate, expected.params, rtol=1e-7)
    np.testing.assert_allclose(problem.coefficients().se, expected.bse, rtol=1e-7)


@pytest.mark.parametrize(
    ("categories", "labels"),
    [
        ([30, 10, 20], ["10", "20"]),
        ([2.5, 0.1, 1.0], ["0.1", "1"]),
        (np.float32([2.5, 0.1, 1.0]), ["0.1", "1"]),
        (["Placebo", "Low", "High"], ["low", "high"]),
        (["3", "1", "2"], ["1", "2"]),
        (["aa", "Aa", "AA"], ["Aa", "AA"]),
        (["EU", "NA", "-"], ["na", "-"]),
        ([0, 1, "1"], ["1", "'1'"]),
        (pd.cut([0], [0, 5, 10, 100]).categories, ["(5, 10]", "(10, 100]"]),
    ],
)
def test_levels_follow_the_declared_order(categories, labels):
    frame = make_frame(categories)
    problem = fit_table(frame)
    assert problem.terms[2:] == [f"group = {label}" for label in labels]
    assert_matches_statsmodels(problem, frame)


@pytest.mark.parametrize("convert", [pd.DataFrame, convert_to_arrow_dtypes, round_trip_parquet])
@pytest.mark.parametrize(
    "categories",
    [[1, 2, 3, 4, 5], [0.5, 1.5, 2.5, 3.5, 4.5], list("edcba"), pd.date_range("2020", periods=5)],
)
def test_unused_levels_and_missing_values_give_no_term(convert, categories):
    frame = make_frame(categories, np.where(UNIFORM < 0.1, -1, np.array([1, 2, 4])[CODES]))
    assert_matches_statsmodels(fit_table(convert(frame)), frame)


def test_a_blank_level_is_missing():
    frame = make_frame(["b", " ", "a"])
    assert_matches_statsmodels(fit_table(frame), frame[CODES != 1])


def test_a_boolean_category_uses_its_declared_reference_level():
    frame = make_frame([True, False], CODES % 2)
    assert fit_table(frame).terms[2:] == ["group = false"]
    assert_matches_statsmodels(fit_table(frame), frame)


@pytest.mark.parametrize("convert", [pd.DataFrame, round_trip_parquet])
def test_more_than_twelve_declared_levels_are_used(convert):
    frame = make_frame(range(20), np.arange(ROW_COUNT) % 20).rename(columns={"group": "zip"})
    assert_matches_statsmodels(fit_table(convert(frame)), frame.rename(columns={"zip": "group"}))


def test_a_category_of_identifiers_is_excluded():
    assert fit_table(make_frame(range(200), np.arange(ROW_COUNT) % 200)).design.excluded_columns == ["group"]


def test_the_feature_limit_names_the_largest_category():
    content = make_frame(range(20), np.arange(ROW_COUNT) % 20).to_parquet()
    with pytest.raises(SettingsError, match=r"'group' \(20 levels\)"):
        fit_table(read_sheet(content, TableLimits(features=10)))


def test_an_order_that_parquet_cannot_store_is_reported():
    design = fit_table(round_trip_parquet(make_frame([30, 10, 20]))).design
    assert design.terms[2:] == ["group = 20", "group = 30"]
    assert get_note(design, NoteKind.SORTED_CATEGORIES).columns == ("group",)


def test_an_arrow_dictionary_needs_no_pandas_metadata():
    frame = make_frame([1, 2, 3])
    table = {"x": X, "group": pa.array(CODES + 1).dictionary_encode(), "y": frame.y.to_numpy()}
    assert_matches_statsmodels(fit_table(round_trip_parquet(table)), frame)


def test_parquet_strings_without_a_declared_order_are_sorted():
    frame = make_frame(["a", "b", "c"]).sort_values("group", ascending=False, ignore_index=True)
    strings = frame.astype({"group": str})
    assert_matches_statsmodels(fit_table(round_trip_parquet(strings)), frame)

    dictionary = pa.array(strings.group).dictionary_encode()
    polars_field = pa.field("group", dictionary.type, metadata={"_PL_CATEGORICAL2": "0;0;u32;"})
    table = pa.table(strings).set_column(1, polars_field, dictionary)
    assert_matches_statsmodels(fit_table(round_trip_parquet(table)), frame)


@pytest.mark.parametrize(
    ("categories", "convert"),
    [
        (["control", "unused", "case"], round_trip_parquet),
        (["control", "unused", "case"], convert_to_arrow_dtypes),
        ([2, 5, 1], pd.DataFrame),
        (["a", "unused", "A"], pd.DataFrame),
        ([True, "unused", False], pd.DataFrame),
    ],
)
def test_the_later_declared_class_is_positive(categories, convert):
    response = pd.Categorical.from_codes(np.where(IS_POSITIVE, 2, 0), categories)
    data = convert(pd.DataFrame({"x": X, "y": response}))
    expected = sm.Logit(IS_POSITIVE, sm.add_constant(X)).fit(disp=False).params
    for positive, sign in ((None, 1), (categories[2], 1), (categories[0], -1)):
        problem = fit_table(data, model="logistic", positive=positive)
        np.testing.assert_allclose(problem.coefficients().estimate, sign * expected, rtol=1e-6)


@pytest.mark.parametrize("model", ["linear", "logistic", "poisson"])
def test_a_response_of_three_integer_levels_is_rejected(model):
    with pytest.raises(SettingsError, match="'group'"):
        fit_table(make_frame([1, 2, 3]), response="group", model=model)
