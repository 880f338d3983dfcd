"""Results are independent of how a run is split, paused or replayed."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Experiment, SettingsError, draws, replay, simulate
from prsgd_core.execution import batch_queue
from prsgd_core.execution.simulation import Simulation
from prsgd_core.intervals import INTERVALS
from prsgd_core.methods import PAPER_METHODS
from support import textbook

ARMS = [{"method": method, "perturbation": "feedback", "beta": 0.6} for method in PAPER_METHODS]
EXPERIMENT = Experiment(
    n=3000, replications=19, problem={"d": 6, "correlation": 0.4, "noise": "skewed"}, arms=ARMS
)


@pytest.fixture(scope="module")
def expected():
    return simulate(EXPERIMENT, workers=1)


@pytest.mark.parametrize("workers", [2, 3, 16])
def test_results_are_independent_of_the_worker_count(expected, workers):
    result = simulate(EXPERIMENT, workers=workers)
    assert np.array_equal(result.error, expected.error)
    assert np.array_equal(result.remainder, expected.remainder)
    assert result.diagnostics().equals(expected.diagnostics())


@pytest.mark.parametrize("arm_index", range(len(ARMS)))
def test_an_arm_is_independent_of_the_other_arms(expected, arm_index):
    result = simulate(EXPERIMENT.replace(arms=[ARMS[arm_index]]))
    assert np.array_equal(result.error[0], expected.error[arm_index])
    assert np.array_equal(result.remainder[0], expected.remainder[arm_index])


def test_diagonal_arms_are_independent_of_full_matrix_arms_in_one_dimension():
    experiment = EXPERIMENT.replace(problem={"d": 1})
    assert np.array_equal(simulate(experiment.replace(arms=ARMS[:2])).error, simulate(experiment).error[:2])


@settings(max_examples=15)
@given(replications=st.integers(1, 19), extra_checkpoints=st.sets(st.integers(1, 999), max_size=6))
def test_results_are_independent_of_other_replications_and_checkpoints(
    expected, replications, extra_checkpoints
):
    checkpoints = [*sorted(extra_checkpoints), 1000]
    result = simulate(EXPERIMENT.replace(n=1000, replications=replications, checkpoints=checkpoints))
    checkpoint_index = EXPERIMENT.steps.index(1000)
    assert np.array_equal(result.error[:, :, -1], expected.error[:, :replications, checkpoint_index])


@pytest.mark.parametrize("d", [1, 5, 12, 15, 16, 17])
def test_results_are_independent_of_slice_boundaries(d):
    """Slice boundaries depend on timing. A stride of 37 hits every offset in a block, under each stepper."""
    arms = [{"method": method, "eta0": 0.1} for method in PAPER_METHODS]
    experiment = Experiment(n=90_000, replications=1, intervals=list(INTERVALS), problem={"d": d}, arms=arms)
    simulation = Simulation(experiment)
    for batch in simulation.batches:
        for step in [*range(1, batch.total_steps, 37), batch.total_steps]:
            batch.run_to(step)
    result, expected = simulation.build_result(), simulate(experiment)
    assert np.array_equal(result.error, expected.error)
    assert result.summary().equals(expected.summary())


def test_a_replication_is_independent_of_the_lanczos_iteration_count_in_other_lanes():
    arms = [{"method": method, "max_step": "auto"} for method in ("sa_adagrad", "sa_ons")]
    experiment = Experiment(n=200, replications=8, problem={"d": 30, "correlation": 0.6}, arms=arms)
    a, y = textbook.draw_all_replications(experiment)
    a[1] = 0
    a[2] *= 30
    assert np.array_equal(replay(experiment, a, y).error[:, 0], simulate(experiment).error[:, 0])


def test_another_seed_changes_every_error(expected):
    assert (simulate(EXPERIMENT.replace(seed=1)).error != expected.error).all()


@pytest.mark.parametrize("problem", [EXPERIMENT.problem, {"kind": "breast_cancer"}])
def test_replaying_the_draws_reproduces_the_result(problem):
    experiment = EXPERIMENT.replace(problem=problem, n=500, replications=11)
    expected = simulate(experiment)
    a, y = textbook.draw_all_replications(experiment)
    assert np.array_equal(replay(experiment, a, y).error, expected.error)
    assert np.array_equal(replay(experiment, a[9:10], y[9:10]).error, expected.error[:, 9:10])


def test_a_partial_result_is_a_prefix_of_the_complete_result(expected, monkeypatch):
    monkeypatch.setattr(batch_queue, "SLICE_SECONDS", 1e-4)
    simulation = Simulation(EXPERIMENT, workers=2)
    while simulation.completed_checkpoint_count < 5:
        simulation.run_next_slice()
    assert not simulation.is_finished
    expected_prefix = expected.error[:, :, : simulation.completed_checkpoint_count]
    assert np.array_equal(simulation.build_result().error, expected_prefix)


def test_progress_increases_to_one():
    fractions = []
    simulate(EXPERIMENT, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_an_exception_from_the_progress_callback_cancels_the_run():
    def cancel_run(fraction):
        if fraction > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(EXPERIMENT.replace(n=10**10), progress=cancel_run)


def measure_peak_bytes(n):
    tracemalloc.start()
    simulate(EXPERIMENT.replace(n=n, checkpoints=[n]), workers=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


@pytest.mark.usefixtures("expected")  # Compiles the kernels before the measurement.
def test_peak_memory_does_not_grow_with_n():
    short_run_bytes = measure_peak_bytes(1000)
    assert measure_peak_bytes(300_000) < 1.5 * short_run_bytes


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: simulate(EXPERIMENT, workers=0), "workers = 0"),
        (lambda: draws(EXPERIMENT, 19), "replication = 19.* 18"),
        (
            lambda: replay(EXPERIMENT, np.zeros((2, 10, 6)), np.zeros((2, 10))),
            r"^a .*\(2, 10, 6\).* n = 3000",
        ),
        (lambda: replay(EXPERIMENT, np.zeros((2, 3000, 6)), np.zeros((1, 3000))), r"^y .*\(1, 3000\)"),
        (lambda: replay(EXPERIMENT, np.full((1, 3000, 6), np.nan), np.zeros((1, 3000))), "^a .*NaN"),
    ],
)
def test_the_error_names_an_invalid_argument(call, pattern):
    with pytest.raises(SettingsError, match=pattern):
        call()
