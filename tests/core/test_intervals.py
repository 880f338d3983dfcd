"""Behaviour specific to each interval. test_definitions.py checks all of them against their formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest

from prsgd_core import Experiment, SettingsError, TableProblem, draws, simulate
from prsgd_core.execution.simulation import Simulation
from prsgd_core.intervals import INTERVALS
from support import textbook
from support.direct_intervals import (
    compute_batch_means_variance,
    compute_equal_batches_variance,
    compute_random_scaling_variance,
)

VARIANCE_INTERVALS = ["plugin", "batch_means", "random_scaling", "equal_batches"]


@pytest.mark.parametrize("scale", [1e-4, 1, 7.5])
def test_batch_means_match_the_formula_at_each_batch_scale(scale):
    arm = {"alpha": 0.55, "eta0": 1, "max_step": 0.05}
    experiment = Experiment(n=1500, replications=2, intervals=["batch_means"], batch_scale=scale, arms=[arm])
    trajectory = textbook.run_textbook(
        experiment, experiment.arms[0], *textbook.draw_all_replications(experiment)
    ).delta[:-1]
    actual = simulate(experiment).variances["batch_means"][0, :, -1]
    np.testing.assert_allclose(actual, compute_batch_means_variance(trajectory, scale, 0.55), rtol=1e-8)


def test_hulc_draws_its_number_of_runs_to_make_the_level_exact():
    assert INTERVALS["hulc"].get_run_count_distribution(0.95) == pytest.approx({5: 0.6, 6: 0.4})
    for level in (0.01, 0.5, 0.75, 0.9, 0.999):
        probabilities = INTERVALS["hulc"].get_run_count_distribution(level)
        assert min(probabilities.values()) >= 0
        assert sum(
            probability * 2.0 ** (1 - run_count) for run_count, probability in probabilities.items()
        ) == pytest.approx(1 - level)


def test_a_replications_hulc_is_independent_of_other_replications_and_arms():
    small_experiment = Experiment(n=600, replications=5, intervals=["hulc"], arms=[{"method": "sa_ons"}])
    large_result = simulate(
        small_experiment.replace(
            replications=40, arms=[{}, *small_experiment.arms], intervals=list(INTERVALS)
        ),
        workers=3,
    )
    pickled_result = pickle.dumps(simulate(small_experiment))
    for level in (0.95, 0.9):
        restored_result = pickle.loads(pickled_result)
        assert np.array_equal(
            restored_result.half_widths("hulc", level)[0], large_result.half_widths("hulc", level)[1, :5]
        )


def test_a_partial_result_waits_for_hulcs_runs(monkeypatch):
    monkeypatch.setattr("prsgd_core.execution.batch_queue.SLICE_SECONDS", 1e-4)
    experiment = Experiment(n=50_000, replications=16, intervals=["hulc"], arms=[{}])
    simulation = Simulation(experiment)
    while simulation.completed_checkpoint_count < 12:
        simulation.run_next_slice()
    assert not simulation.is_finished
    partial_summary = simulation.build_result().summary()
    assert partial_summary.equals(simulate(experiment).summary()[: len(partial_summary)])


def test_an_interval_from_too_few_observations_is_a_miss():
    final_row = simulate(
        Experiment(n=4, checkpoints=[4], intervals=["hulc", "equal_batches"], arms=[{}])
    ).final.iloc[0]
    assert (final_row.coverage_hulc, final_row.coverage_equal_batches) == (0, 0)
    assert final_row.width_hulc == final_row.width_equal_batches == np.inf


@pytest.mark.parametrize("interval", ["plugin", "corrected"])
def test_quantile_regression_rejects_intervals_that_need_a_hessian(interval):
    with pytest.raises(SettingsError, match=f"{interval}.*quantile"):
        Experiment(problem={"kind": "quantile"}, intervals=["hulc", interval], arms=[{}])


def test_no_cancellation_at_large_n_and_a_distant_optimum():
    """With an intercept alone and a first step of 1, every iterate but the first is near x*."""
    y = 1e7 + np.random.default_rng(0).standard_normal(500)
    problem = TableProblem(
        data=pd.DataFrame({"y": y, "unused": 0}), response="y", features=[], model="linear"
    )
    n = 2_000_000
    arm = {"alpha": 0.6, "eta0": 1}
    experiment = Experiment(
        n=n, replications=1, checkpoints=[n], intervals=VARIANCE_INTERVALS, problem=problem, arms=[arm]
    )
    x = 0.0
    trajectory = []
    _, responses = draws(experiment)
    for eta, response in zip((np.arange(1, n + 1) ** -0.6).tolist(), responses.tolist(), strict=True):
        trajectory.append(x)
        x -= eta * (x - response)
    delta = np.array(trajectory, dtype=np.longdouble) - problem.population.optimum[0]
    expected_variances = (
        np.mean((np.array(trajectory) - responses) ** 2),
        compute_batch_means_variance(delta, experiment.batch_scale, 0.6),
        compute_random_scaling_variance(delta),
        compute_equal_batches_variance(delta),
    )
    variances = simulate(experiment).variances
    for name, expected in zip(VARIANCE_INTERVALS, expected_variances, strict=True):
        assert variances[name].item() == pytest.approx(float(expected), rel=1e-9), name


def test_random_scaling_quantiles_match_the_tabulated_values():
    assert [
        INTERVALS["random_scaling"].compute_quantile(level) for level in (0.8, 0.9, 0.95)
    ] == pytest.approx([3.875, 5.323, 6.747], abs=5e-4)


@pytest.mark.parametrize("method", ["identity", "sa_ons", "adam"])
def test_requesting_intervals_changes_no_other_result(method):
    experiment = Experiment(n=2000, replications=10, arms=[{"method": method}])
    baseline_result = simulate(experiment)
    interval_result = simulate(experiment.replace(intervals=list(INTERVALS)), workers=3)
    assert np.array_equal(baseline_result.error, interval_result.error)
    single_interval_result = simulate(
        experiment.replace(intervals=["batch_means"], checkpoints=[2000]), workers=1
    )
    assert np.array_equal(
        single_interval_result.variances["batch_means"][:, :, 0],
        interval_result.variances["batch_means"][:, :, -1],
    )
    assert "width" in interval_result.summary()
    assert not any("width" in column for column in baseline_result.summary())
    with pytest.raises(SettingsError, match=r"intervals .*plugin"):
        baseline_result.half_widths("plugin")


def test_a_plugin_interval_that_cannot_be_formed_is_a_miss():
    summary = simulate(Experiment(n=50, checkpoints=[3, 50], intervals=["plugin"], arms=[{}])).summary()
    assert (summary.coverage_plugin[0], summary.width_plugin[0]) == (0, np.inf)
    assert np.isfinite(summary.width_plugin[1])


@pytest.mark.parametrize(
    ("problem", "arm", "n", "expected"),
    [
        (
            {"d": 10, "correlation": 0.6},
            {"gain": "constant", "gain_scale": 0.999, "ridge": 0.1, "eta0": 0.5, "max_step": 0.01},
            10**6,
            (0.82, 0.82, 0.94),
        ),
        (
            {"d": 5, "correlation": 0.4},
            {"perturbation": "feedback", "beta": 0.5, "eta0": 1, "max_step": 0.05},
            10**5,
            (0.13, 0.14, 0.27),
        ),
    ],
    ids=["constant gain", "feedback"],
)
def test_coverage_of_each_interval_when_the_preconditioner_does_not_stabilize_fast_enough(
    problem, arm, n, expected
):
    """The expected values are rounded, and are assumed to have the same standard error as this run."""
    arms = [{"method": "sa_rmsprop", "alpha": 0.6, **arm}]
    problem = {"noise": "heteroskedastic", **problem}
    final_row = (
        simulate(
            Experiment(
                n=n, checkpoints=[n], intervals=["plugin", "random_scaling"], problem=problem, arms=arms
            )
        )
        .summary()
        .iloc[-1]
    )
    for name, value in zip(("coverage", "coverage_plugin", "coverage_random_scaling"), expected, strict=True):
        assert abs(final_row[name] - value) < 3 * np.sqrt(2) * final_row[f"{name}_se"] + 0.005, name
