"""OnlineRegression against statsmodels' full fit, and the fits and chunks that it must reject."""

import pickle
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from prsgd_core import (
    Experiment,
    LogisticProblem,
    OnlineRegression,
    SettingsError,
    TableProblem,
    draws,
    simulate,
)
from prsgd_core.kernel.exponential import exp
from prsgd_core.online.accumulator import Accumulator
from prsgd_core.online.kernels import BLOCK_SIZE, compute_squared_norms, sum_outer_products
from prsgd_core.online.sampling import LeverageSample, SystematicSample
from prsgd_core.online.validation import FitRejectedError, RejectionCause
from prsgd_core.problems import TABLE_LOSSES
from support.streams import fit_reference, generate_table, measure_errors

ROW_COUNT = 100_000


@cache
def get_table(model="logistic"):
    return generate_table(model, ROW_COUNT, 0)[:2]


@cache
def get_single_chunk_fit(model="logistic"):
    return OnlineRegression(model).fit(*get_table(model))


def assert_matches_reference(model, X, y):
    summary = OnlineRegression(model).fit(X, y).summary()
    coefficient_error, se_error = measure_errors(summary, fit_reference(model, X, y))
    assert coefficient_error < 0.25
    assert se_error < 0.1


def get_rejection(model, X, y):
    fit = OnlineRegression(model).fit(X, y)
    with pytest.raises(FitRejectedError) as raised:
        fit.summary()
    error = raised.value
    assert all(repr(column) in str(error) for column in error.columns)
    return error.cause, error.columns


def draw_events(rng, linear_predictors):
    return (rng.random(len(linear_predictors)) < expit(linear_predictors)).astype(float)


@pytest.mark.parametrize("model", TABLE_LOSSES)
@pytest.mark.parametrize("row_count", [3000, ROW_COUNT + 777, 200_000])
def test_fit_matches_reference(model, row_count):
    X, y, _ = generate_table(model, row_count, 1)
    assert_matches_reference(model, X if row_count > 3000 else X.drop(columns="rare"), y)


@pytest.mark.parametrize("case", ["strong_signal", "few_events", "many_levels", "heavy_tails"])
def test_ill_conditioned_logistic_fit_matches_reference(case):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((ROW_COUNT, 8))
    if case == "many_levels":
        X = np.eye(30)[rng.integers(30, size=ROW_COUNT), 1:]
    elif case == "heavy_tails":
        X = np.exp(1.5 * X)
    linear_predictors = {"strong_signal": 5 * X.sum(axis=1), "few_events": X[:, 0] / 2 - 7}.get(
        case, X[:, 0] / 20 - X[:, 1] - 3.5
    )
    assert_matches_reference("logistic", X, draw_events(rng, linear_predictors))


@pytest.mark.parametrize("intercept", [-4, 10, 20])
def test_poisson_fit_handles_any_mean_with_a_high_leverage_row(intercept):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((50_000, 3))
    y = rng.poisson(np.exp(intercept + X[:, 0])).astype(float)
    X[30_000, 1] = 300
    assert_matches_reference("poisson", X, y)


@pytest.mark.parametrize("model", TABLE_LOSSES)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_level_may_be_absent_from_initial_rows(model, scale):
    X, y = get_table(model)
    is_included = (X.index >= 30_000) | (X.rare == 0)
    X, y = X[is_included], y[is_included]
    assert_matches_reference(model, X.assign(rare=(X.rare + 7) * scale), y)


@pytest.mark.parametrize("model", TABLE_LOSSES)
@pytest.mark.parametrize(("column", "prefix_size"), [("z0", 5000), ("z0", 8000), ("level", 7000)])
def test_column_may_be_constant_in_initial_rows(model, column, prefix_size):
    X, y = get_table(model)
    X = X.assign(level=1.0 * (np.random.default_rng(6).random(ROW_COUNT) < 0.2))
    assert_matches_reference(model, X.assign(**{column: X[column] * (X.index >= prefix_size)}), y)


def test_contrast_variances_match_reference():
    (X, y), fit = get_table(), get_single_chunk_fit()
    contrasts = np.random.default_rng(4).standard_normal((50, 11)) / fit.summary().se.to_numpy()
    contrasts[0] = np.r_[1, X.mean()]  # The terms' errors nearly cancel in this contrast.
    actual, expected = (
        np.diag(contrasts @ covariance @ contrasts.T)
        for covariance in (fit.covariance_.to_numpy(), fit_reference("logistic", X, y)[1])
    )
    assert np.sqrt(actual / expected) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("model", TABLE_LOSSES)
def test_shuffled_streams_have_nominal_coverage_and_few_rejections(model):
    coverages, rejection_count = [], 0
    for seed in range(60):
        X, y, coefficients = generate_table(model, 30_000, seed, feature_count=6)
        is_included = X.rare == 0
        fit = OnlineRegression(model).fit(X[is_included].drop(columns="rare"), y[is_included])
        try:
            summary = fit.summary(0.8)
        except FitRejectedError:
            rejection_count += 1
            continue
        coverages.append(np.mean((summary.lower < coefficients[:-1]) & (coefficients[:-1] < summary.upper)))
    assert rejection_count <= 3  # At a rate of 1%, more has probability 0.003.
    assert np.mean(coverages) == pytest.approx(0.8, abs=3 * np.std(coverages) / np.sqrt(len(coverages)))


def test_short_stream_equals_table_problem_fit():
    X, y = get_table("poisson")
    actual = OnlineRegression("poisson").fit(X[:5000], y[:5000]).summary()
    expected = TableProblem(data=X[:5000].assign(y=y[:5000]), response="y", model="poisson").coefficients()
    assert actual.term.tolist() == expected.term.tolist()
    assert (abs(actual.estimate - expected.estimate) < 1e-6 * expected.se).all()
    assert actual.se.to_numpy() == pytest.approx(expected.se.to_numpy(), rel=1e-4)


def test_accumulator_reproduces_simulated_corrected_estimate():
    problem, n = LogisticProblem(d=3), 60
    experiment = Experiment(
        problem=problem, n=n, replications=2, intervals=["corrected"], arms=[{"method": "identity"}]
    )
    result, (a, y) = simulate(experiment), draws(experiment, replication=0)
    arm, x, accumulator = result.experiment.arms[0], problem.population.start, Accumulator(3)
    for t in range(n):
        block, derivatives = np.zeros((4, BLOCK_SIZE)), np.zeros((2, BLOCK_SIZE))
        block[:3, 0], derivatives[:, 0] = a[t], problem.LOSS.derivatives(a[t] @ x, y[t], 0.0)
        accumulator.add_block(block, *derivatives, x, row_count=1)
        x = x - min(arm.max_step, arm.eta0 * (t + 1) ** -arm.alpha) * derivatives[0, 0] * a[t]
    actual = np.linalg.solve(accumulator.hessian_sum, accumulator.compute_linear_term(use_trapezoid=True))
    assert actual == pytest.approx(result.corrected_estimate[0, 0, -1], abs=1e-8)


def test_registered_loss_is_supported(monkeypatch):
    gamma_loss = replace(
        TABLE_LOSSES["poisson"],
        derivatives=lambda predictor, y, _: (1 - y * exp(-predictor), y * exp(-predictor)),
        value=lambda predictor, y: predictor + y * exp(-predictor),
        max_second_derivative=None,
    )
    monkeypatch.setitem(TABLE_LOSSES, "gamma", gamma_loss)
    rng = np.random.default_rng(5)
    X = rng.standard_normal((50_000, 2))
    y = rng.gamma(2, np.exp(1 + X @ [0.5, -0.3]))
    summary = OnlineRegression("gamma").fit(X, y).summary()
    design = np.c_[np.ones(len(y)), X]
    first_derivatives, second_derivatives = gamma_loss.derivatives(design @ summary.estimate.array, y, 0.0)
    newton_step = np.linalg.solve(design.T * second_derivatives @ design, first_derivatives @ design)
    assert (abs(newton_step) < 0.25 * summary.se).all()


@pytest.mark.parametrize("d", [1, 4, 7])
def test_kernels_match_numpy(d):
    rng = np.random.default_rng(d)
    block, weights = rng.normal(size=(d + 1, BLOCK_SIZE)), rng.random(BLOCK_SIZE)
    design, triangle = block[:-1], np.tril(rng.normal(size=(d, d)))
    assert sum_outer_products(block, weights) == pytest.approx(design * weights**2 @ design.T)
    assert compute_squared_norms(block, triangle) == pytest.approx(((triangle @ design) ** 2).sum(axis=0))


def test_systematic_sample_is_evenly_spaced():
    sample = SystematicSample(variable_count=1, capacity=25)
    for start in range(0, 1000, 10):
        indices = np.arange(start, start + 10.0)
        sample.offer_rows(indices[None], -indices)
        expected = np.arange(0, start + 10, sample.stride)
        assert sample.rows.tolist() == [expected.tolist()]
        assert sample.linear_predictors.tolist() == (-expected).tolist()
    assert sample.stride == 64


def test_leverage_sample_is_unbiased_and_balances_levels():
    sample, indices = LeverageSample(variable_count=1, capacity=4000), np.arange(200_000)
    is_rare = indices % 64 == 0  # A period that a systematic sample would alias.
    for block in np.split(indices, 100):
        sample.offer_rows(block[None], 0 * block, np.where(is_rare[block], 63.0, 1.0))
    sampled_indices, weights = sample.rows[0].astype(int), sample.weights
    assert is_rare[sampled_indices].mean() == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(sample.count))
    for is_member in (is_rare, ~is_rare, indices < 20_000, indices >= 180_000):
        member_weights = weights[is_member[sampled_indices]]
        standard_error = np.sqrt(member_weights @ (member_weights - 1))
        assert member_weights.sum() == pytest.approx(is_member.sum(), abs=4 * standard_error)


@settings(max_examples=12)
@given(st.sampled_from(list(TABLE_LOSSES)), st.lists(st.integers(0, ROW_COUNT), max_size=5), st.booleans())
def test_result_is_independent_of_chunking_pickling_and_summaries(model, split_indices, is_row_major):
    (X, y), fit = get_table(model), OnlineRegression(model)
    X = np.asarray(X, order="C" if is_row_major else "F")
    for start, stop in pairwise([0, *sorted([1, 2, *split_indices]), ROW_COUNT]):
        fit = pickle.loads(pickle.dumps(fit.partial_fit(X[start:stop], y[start:stop])))
        if stop > 60_000:
            fit.summary()
    assert (
        fit.summary().drop(columns="term").equals(get_single_chunk_fit(model).summary().drop(columns="term"))
    )


@settings(max_examples=8)
@given(st.sampled_from(list(TABLE_LOSSES)), st.integers(-30, 30), st.integers(-(10**6), 10**6))
def test_fit_is_equivariant_to_column_scale_and_shift(model, exponent, shift):
    (X, y), expected = get_table(model), get_single_chunk_fit(model).summary()
    actual = OnlineRegression(model).fit(X.assign(age=(X.age + shift) * 10.0**exponent), y).summary()
    actual.loc[1, ["estimate", "se"]] *= 10.0**exponent
    assert (abs(actual.estimate - expected.estimate) < 0.01 * expected.se)[1:].all()
    assert actual.se[1:].to_numpy() == pytest.approx(expected.se[1:].to_numpy(), rel=0.01)


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_memory_is_constant(model):
    fit = OnlineRegression(model)
    sizes = [len(pickle.dumps(fit.partial_fit(*get_table(model)))) for _ in range(6)]
    assert max(sizes) - min(sizes) < 100  # Larger counters take a few more bytes.


def test_interface_follows_scikit_learn_conventions():
    (X, y), fit = get_table(), OnlineRegression("logistic")
    summary = get_single_chunk_fit().summary(level=0.9)
    assert not hasattr(fit, "coef_")
    assert fit.partial_fit(X[:500], y[:500]).fit(X.astype({"rare": bool, "year": "Int64"}), y > 0) is fit
    assert summary.columns.tolist() == ["term", "estimate", "se", "lower", "upper"]
    assert summary.term.tolist() == ["(intercept)", *X] == ["(intercept)", *fit.feature_names_in_]
    fit.coef_[:] = 0
    assert [fit.intercept_, *fit.coef_] == summary.estimate.tolist()
    assert (fit.n_features_in_, fit.n_samples_seen_) == (10, ROW_COUNT)
    assert ((summary.upper - summary.estimate) / summary.se).to_numpy() == pytest.approx(1.6449, abs=1e-4)


@pytest.mark.parametrize("model", TABLE_LOSSES)
@pytest.mark.parametrize("column", ["income", "year", "common", "y"])
@pytest.mark.parametrize("ascending", [True, False])
def test_sorted_rows_are_rejected(model, column, ascending):
    X, y = get_table(model)
    rows = X.assign(y=y).sort_values(column, ascending=ascending, kind="stable")
    expected_columns = [] if column == "y" else [column]
    assert get_rejection(model, rows.drop(columns="y"), rows.y) == (RejectionCause.DRIFT, expected_columns)


def test_drift_is_rejected():
    (X, y), time = get_table("linear"), np.linspace(-1, 1, ROW_COUNT)
    assert get_rejection("linear", X.assign(z1=X.z1 + 0.1 * time), y) == (RejectionCause.DRIFT, ["z1"])
    assert get_rejection("linear", X, y + 0.2 * time * X.z2) == (RejectionCause.RELATIONSHIP_DRIFT, ["z2"])
    assert get_rejection("linear", X.assign(z3=X.z3 + (abs(time) < 0.01)), y) == (
        RejectionCause.DRIFT,
        ["z3"],
    )


@pytest.mark.parametrize("row_count", [5000, ROW_COUNT])
@pytest.mark.parametrize(
    ("model", "column"),
    [
        ("logistic", "z0"),
        ("logistic", "rare"),
        ("logistic", "common"),
        ("poisson", "rare"),
        ("poisson", "common"),
    ],
)
def test_separation_is_rejected(model, column, row_count):
    X, y = (array[:row_count] for array in get_table(model))
    y = X.z0 > 0.5 if column == "z0" else y * (1 - X[column])
    cause, columns = get_rejection(model, X if column == "rare" else X.drop(columns="rare"), y)
    assert (cause, columns[0]) == (RejectionCause.SEPARATION, column)


@pytest.mark.parametrize(
    ("model", "corrupt_table", "cause", "columns"),
    [
        ("linear", lambda X, y: (X[:50], y[:50]), "TOO_FEW_ROWS", []),
        ("linear", lambda X, y: (X.assign(const=1), y), "CONSTANT", ["const"]),
        ("logistic", lambda X, y: (X.assign(other=1 - X.common), y), "COLLINEARITY", ["common", "other"]),
        ("linear", lambda X, y: (X.assign(few=X.index % 25_000 == 9), y), "NEARLY_CONSTANT", ["few"]),
        ("logistic", lambda X, y: (X, 0 * y), "CONSTANT", []),
        ("linear", lambda X, y: (X, 2 * X.age), "EXACT_FIT", ["age"]),
    ],
)
def test_degenerate_table_is_rejected(model, corrupt_table, cause, columns):
    fit = OnlineRegression(model).fit(*corrupt_table(*get_table(model)))
    for read_estimate in (fit.summary, lambda: fit.coef_):
        with pytest.raises(SettingsError) as raised:
            read_estimate()
        error = pickle.loads(pickle.dumps(raised.value))  # As when it is raised in a worker process.
        assert (error.cause, sorted(error.columns)) == (RejectionCause[cause], columns)


def test_fit_with_few_events_is_rejected_or_matches_reference():
    rejection_count = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((60_000, 10))
        try:
            assert_matches_reference("logistic", X, draw_events(rng, X[:, 0] / 2 - 8.3))
        except FitRejectedError:
            rejection_count += 1
    assert 0 < rejection_count < 12


@pytest.mark.parametrize(
    ("corrupt_chunk", "message_pattern"),
    [
        (lambda X, y: (X.assign(dose=X.dose.where(X.index != 2999)), y), "'dose' is missing .* 2,999"),
        (lambda X, y: (X.assign(dose=pd.array([None] * len(X), "Int64")), y), "'dose' is missing"),
        (lambda X, y: (X.assign(age=np.inf), y), "'age' is inf"),
        (lambda X, y: (X.assign(age=1e200), y), "'age' is 1e.200, which is too large"),
        (lambda X, y: (X.assign(age="old"), y), "'age' is not numeric"),
        (lambda X, y: (X.astype({"year": "category"}), y), "'year' is not numeric"),
        (lambda X, y: (X.assign(year=pd.Timestamp(2020, 1, 1)), y), "'year' is not numeric"),
        (lambda X, y: (X.rename(columns={"age": "Age"}), y), "missing 'age'; new 'Age'"),
        (lambda X, y: (X.rename(columns={"age": "dose"}), y), "more than one column named 'dose'"),
        (lambda X, y: (X.iloc[:, ::-1], y), "another order"),
        (lambda X, y: (X.to_numpy(), y), "no longer have names"),
        (lambda X, y: (X.age, y), "X has shape"),
        (lambda X, y: (X, y[1:]), "y has shape"),
        (lambda X, y: (X, pd.Series(y)[::-1]), "different orders"),
        (lambda X, y: (X, 2 * y - 1), "response is -1 .* 0 or 1"),
        (lambda X, y: (X, np.r_[y[1:], np.nan]), "response is missing"),
        (lambda X, y: (X, np.where(y, "yes", "no")), "response is not numeric"),
    ],
)
def test_rejected_chunk_leaves_fit_unchanged(corrupt_chunk, message_pattern):
    X, y = get_table()
    fit = OnlineRegression("logistic").fit(X[:9000], y[:9000])
    original_pickle = pickle.dumps(fit)
    with pytest.raises(SettingsError, match=message_pattern):
        fit.partial_fit(*corrupt_chunk(X[:3000], y[:3000]))
    assert pickle.dumps(fit) == original_pickle


def test_invalid_call_reports_its_cause():
    fit = OnlineRegression("poisson")
    for invalid_call, message_pattern in (
        (lambda: OnlineRegression("quantile"), "model = 'quantile' is not allowed"),
        (fit.summary, "no rows yet"),
        (lambda: fit.partial_fit([[1, 2, 3]], [-1]), "at least 0"),
        (lambda: fit.partial_fit([[1, None]], [1]), "'x1' is missing"),
        (lambda: fit.partial_fit([[1, 2]], [1]).partial_fit([[1]], [1]), "there are 1, not 2"),
        (lambda: get_single_chunk_fit().summary(95), "level = 95"),
    ):
        with pytest.raises(SettingsError, match=message_pattern):
            invalid_call()
