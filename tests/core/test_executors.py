"""A run on an executor gives the same result as a run on threads."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster

from prsgd_core import CompiledRule, Experiment, simulate
from prsgd_core.execution import executors

ARMS = [{"method": "sa_rmsprop", "perturbation": "feedback"}, {"method": "sa_adagrad"}, {"method": "adam"}]
EXPERIMENT = Experiment(
    n=2000, replications=37, intervals=["plugin"], problem={"kind": "breast_cancer"}, arms=ARMS
)


@pytest.fixture(scope="module")
def expected():
    return simulate(EXPERIMENT)


@pytest.fixture(scope="module")
def process_pool():
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        yield pool


def assert_executor_matches(executor, expected):
    fractions = []
    result = simulate(EXPERIMENT, executor=executor, workers=4, progress=fractions.append)
    assert np.array_equal(result.error, expected.error)
    assert result.summary().equals(expected.summary())
    assert result.diagnostics().equals(expected.diagnostics())
    assert len(fractions) > 1
    assert fractions[-1] == 1


def test_a_process_pool_matches_threads(process_pool, expected):
    assert_executor_matches(process_pool, expected)


def update_rmsprop(gradient, t, mean_square):
    mean_square = 0.9 * mean_square + 0.1 * gradient**2
    return gradient / (np.sqrt(mean_square) + 1e-8), mean_square


def test_a_compiled_rule_runs_in_a_process_pool(process_pool):
    experiment = Experiment(n=300, replications=9, arms=[{"alpha": 0.6, "eta0": 0.5, "max_step": 0.05}, {}])
    rules = {0: CompiledRule(update_rmsprop, [0])}
    result = simulate(experiment, rules=rules, executor=process_pool, workers=1)
    pd.testing.assert_frame_equal(result.summary(), simulate(experiment, rules=rules).summary())


def test_a_dask_cluster_matches_threads(expected):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert_executor_matches(client.get_executor(), expected)


class CountingExecutor(ThreadPoolExecutor):
    submission_count = 0

    def submit(self, *arguments):
        self.submission_count += 1
        return super().submit(*arguments)


def test_a_large_table_limits_the_tasks_in_flight_to_one_per_worker(expected, monkeypatch):
    monkeypatch.setattr(executors, "_MAX_IN_FLIGHT_BYTES", 0)
    submission_counts = []
    with CountingExecutor(2) as pool:
        result = simulate(
            EXPERIMENT,
            executor=pool,
            workers=2,
            progress=lambda _: submission_counts.append(pool.submission_count),
        )
    assert submission_counts[0] == 2 < pool.submission_count
    assert np.array_equal(result.error, expected.error)
