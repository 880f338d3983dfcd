"""OnlineRegression with mistyped cells, against statsmodels' HC0 fit of the same rows."""

import numpy as np
import pandas as pd
import pytest

from prsgd_core import OnlineRegression
from prsgd_core.online.validation import FitRejectedError, RejectionCause
from support.streams import fit_reference, measure_errors

ROW_COUNT = 60_000


def generate_people(noise_scale):
    rng = np.random.default_rng(0)
    age, height = rng.normal([45, 1.7], [12, 0.1], (ROW_COUNT, 2)).T
    table = pd.DataFrame({"age": age, "height": height, "smokes": 1.0 * (rng.random(ROW_COUNT) < 0.2)})
    return table.assign(y=table @ [0.5, 90, -3] + noise_scale * rng.standard_normal(ROW_COUNT))


def assert_matches_reference(model, table):
    X, y = table.drop(columns="y"), table.y.to_numpy()
    summary = OnlineRegression(model).fit(X, y).summary()
    coefficient_error, se_error = measure_errors(summary, fit_reference(model, X, y))
    assert coefficient_error < (1e-3 if model == "linear" else 0.25)
    assert se_error < 0.1


@pytest.mark.parametrize("noise_scale", [5, 0.01])
@pytest.mark.parametrize("indices", [[0], [9000], [ROW_COUNT - 1], [10, 20, 30], [500, 20_000, 50_000]])
@pytest.mark.parametrize(
    ("column", "value"), [("age", 9999), ("age", 1e9), ("age", 99), ("height", 175), ("y", 1e6)]
)
def test_linear_fit_matches_reference(column, value, indices, noise_scale):
    table = generate_people(noise_scale)
    table.loc[indices, column] = value
    assert_matches_reference("linear", table)


def test_linear_fit_matches_reference_when_initial_rows_are_unrepresentative():
    table = generate_people(noise_scale=1)
    table["height"] = np.where(table.index < 8000, 1.7, table.height)
    table["y"] = table.age + np.random.default_rng(1).standard_normal(ROW_COUNT)
    table.loc[::4, "smokes"] = 1  # A periodic column.
    table.loc[40_000, "age"] = 9999
    assert_matches_reference("linear", table)


def test_extreme_cell_is_not_reported_as_collinearity():
    table = generate_people(noise_scale=5)
    table["smokes"] = 1.0 * (table.index % 100 == 0)  # A rare level, which only retained rows have.
    table["other"] = 1.0 * (table.index % 100 == 1)
    table["age_or_other"] = table.age + table.other
    table = table.drop(columns="other")
    table.loc[30_000, "height"] = 1e9
    assert_matches_reference("linear", table)


def test_saturated_logistic_outliers_are_retained():
    table = generate_people(noise_scale=0)
    table["y"] = 1.0 * (np.random.default_rng(1).logistic(0.035 * table.age - 2.5) > 0)
    table.loc[[10_000, 16_000, 27_000, 37_000, 44_000], ["age", "y"]] = [[9999, 0]] * 4 + [[9999, 1]]
    assert_matches_reference("logistic", table)


def test_rejection_names_the_extreme_cell():
    table = generate_people(noise_scale=0)
    y = 1.0 * (np.random.default_rng(1).logistic(0.2 * (table.age - 45)) > 0)
    table.loc[59_000, "age"], y[59_000] = 999_999, 0
    with pytest.raises(FitRejectedError, match="999999") as raised:
        OnlineRegression("logistic").fit(table.drop(columns="y"), y).summary()
    assert (raised.value.cause, raised.value.columns) == (RejectionCause.EXTREME_VALUE, ["age"])
