"""Estimates of a run's CPU time and memory. No result depends on them.

The constants here and in each definition were fitted on the Zen 3 machine in docs/performance.md. They are
fixed rather than measured at import, so that a page's default sizes are the same on every machine.
benchmarks/estimates.py compares the estimates with real runs.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.engine.plan import TAYLOR_OBSERVER
from prsgd_core.experiment import Experiment
from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.interval import DEFAULT_LEVEL
from prsgd_core.kernel.simd import LANE_COUNT
from prsgd_core.problems.mean_gradient import estimate_mean_gradient_ns
from prsgd_core.problems.population import Population
from prsgd_core.tuning import resolution
from prsgd_core.typing import FloatArray

_SECONDS_PER_NS = 1e-9
_FLOAT_BYTES = 8
# The approximate limit on the total state of a run's active batches.
MAX_ACTIVE_STATE_BYTES = 2**25


class _ObserverCost(NamedTuple):
    step_ns: float
    checkpoint_ns: float


def _estimate_observer_cost(population: Population, observers: Sequence[str]) -> _ObserverCost:
    """Estimate the time that `observers` add to each step and checkpoint of one replication."""
    # The intervals that need Hessians share one set of sums, so they are counted once.
    costs = {
        "hessian_sums" if INTERVALS[name].needs_hessian else name: _ObserverCost(
            *INTERVALS[name].estimate_cost_ns(population.d)
        )
        for name in observers
        if name != TAYLOR_OBSERVER
    }
    needs_mean_gradient = TAYLOR_OBSERVER in observers and not population.loss.is_quadratic
    taylor_ns = estimate_mean_gradient_ns(population) if needs_mean_gradient else 0.0
    return _ObserverCost(
        step_ns=taylor_ns + sum(cost.step_ns for cost in costs.values()),
        checkpoint_ns=sum(cost.checkpoint_ns for cost in costs.values()),
    )


def estimate_replication_seconds(
    population: Population, arms: Iterable[Arm], step_counts: FloatArray, observers: Sequence[str]
) -> FloatArray:
    """Estimate the CPU time of one replication of `arms`, with draws and observers, for each step count."""
    d = population.d
    observer_ns = _estimate_observer_cost(population, observers).step_ns
    arm_overhead_ns = min(1, 0.7 * d) + population.loss.step_cost_ns + observer_ns
    sampling_ns = 2 + 1.7 * (d + 1)
    total_ns = step_counts * sampling_ns
    for arm in arms:
        method_ns = arm.definition.estimate_cost_ns(arm, population, step_counts)
        total_ns = total_ns + step_counts * arm_overhead_ns + method_ns
    return total_ns * _SECONDS_PER_NS


def estimate_cpu_seconds(
    population: Population, arms: Iterable[Arm], n: int, replications: int, observers: Sequence[str] = ()
) -> float:
    """Estimate the CPU time of a run, with `replications` rounded up to a multiple of `LANE_COUNT`."""
    arms = list(arms)
    (replication_seconds,) = estimate_replication_seconds(population, arms, np.array([float(n)]), observers)
    separate_run_seconds = sum(
        estimate_cpu_seconds(
            population, arms, n // run_count, math.ceil(probability * run_count * replications)
        )
        for name in observers
        if name != TAYLOR_OBSERVER
        for run_count, probability in INTERVALS[name].get_run_count_distribution(DEFAULT_LEVEL).items()
    )
    group_count = math.ceil(replications / LANE_COUNT)
    return float(replication_seconds * LANE_COUNT * group_count) + separate_run_seconds


def estimate_experiment_seconds(experiment: Experiment) -> float:
    """Estimate the CPU time of `experiment`, including its checkpoints and any pilot runs."""
    population, arms, replications = experiment.problem.population, experiment.arms, experiment.replications
    n = experiment.steps[-1]
    observer_ns = _estimate_observer_cost(population, experiment.observers).checkpoint_ns
    checkpoint_ns = 100 + 30 * population.d + observer_ns
    recording_ns = checkpoint_ns * len(experiment.steps) * len(arms) * max(replications, LANE_COUNT)
    pilot_arms = {arm.unperturbed for arm in arms if resolution.may_need_pilot(population, arm, n)}
    pilot_seconds = sum(
        estimate_cpu_seconds(
            population, [arm] * resolution.PILOT_ARM_COUNT, n, resolution.PILOT_REPLICATION_COUNT
        )
        for arm in pilot_arms
    )
    run_seconds = estimate_cpu_seconds(population, arms, n, replications, experiment.observers)
    return recording_ns * _SECONDS_PER_NS + pilot_seconds + run_seconds


def estimate_peak_bytes(experiment: Experiment, diagnostics: bool = False) -> int:
    """Estimate the peak memory of a run and its summary, with snapshots if `diagnostics` is true."""
    plan = experiment.build_plan()
    d = plan.population.d
    replications = max(experiment.replications, LANE_COUNT)
    vector_bytes = _FLOAT_BYTES * LANE_COUNT
    state_rows = [plan.count_state_rows(arm) for arm in experiment.arms]
    state_bytes = min(
        _FLOAT_BYTES * replications * sum(state_rows),
        MAX_ACTIVE_STATE_BYTES + 3 * vector_bytes * max(state_rows),
    )
    # The engine's records, their copy in a Result, and the summary's temporary arrays.
    record_count = len(experiment.arms) * replications * len(experiment.steps)
    record_bytes = _FLOAT_BYTES * record_count * (2 * experiment.vector_count * d + 6)
    scratch_bytes = 2 * vector_bytes * max(arm.definition.count_scratch_rows(d) for arm in experiment.arms)
    snapshot_bytes = _FLOAT_BYTES * experiment.snapshot_value_count if diagnostics else 0
    return state_bytes + scratch_bytes + record_bytes + snapshot_bytes
