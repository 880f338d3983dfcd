"""Conversion of an experiment to plans, and of their complete or partial records to a `Result`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from prsgd_core.engine.plan import Plan
from prsgd_core.execution.batch_queue import BatchQueue
from prsgd_core.execution.executors import run_plans
from prsgd_core.execution.separate_runs import SeparateRuns
from prsgd_core.experiment import Experiment
from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.interval import DEFAULT_LEVEL
from prsgd_core.measurements.interval_outputs import IntervalOutputs
from prsgd_core.measurements.plan_records import PlanRecords
from prsgd_core.problems.empirical import build_replay_sampler
from prsgd_core.results.result import Result
from prsgd_core.sweeps import find_varied_fields
from prsgd_core.typing import FloatArray

PlanRunner = Callable[[Sequence[Plan]], list[PlanRecords]]


def _run_separately(
    runner: PlanRunner, main_plan: Plan, rows: FloatArray | None, interval_name: str, level: float
) -> FloatArray:
    """Simulate the separate runs of an interval at `level`, and return its outputs."""
    runs = SeparateRuns(main_plan, INTERVALS[interval_name], level, rows)
    records = [plan_records.records for plan_records in runner(runs.plans)]
    return runs.combine_outputs(records, len(main_plan.checkpoints))


class ExperimentPlans:
    """The `plans` of an experiment: the main plan, followed by those of any separate runs.

    If `rows` is not None, the plans replay it instead of sampling. Its shape is (replications, n, d + 1).
    """

    def __init__(
        self, experiment: Experiment, diagnostics: bool = True, rows: FloatArray | None = None
    ) -> None:
        self.experiment = experiment.resolved()
        self._rows = rows
        self._varied_fields = find_varied_fields(experiment.arms)
        sampler = None if rows is None else build_replay_sampler(rows)
        self._main_plan = self.experiment.build_plan(diagnostics, sampler)
        self._separate_runs = {
            name: SeparateRuns(self._main_plan, INTERVALS[name], DEFAULT_LEVEL, rows)
            for name in experiment.intervals
            if name not in self._main_plan.observer_slices
        }
        self.plans = [
            self._main_plan,
            *(plan for runs in self._separate_runs.values() for plan in runs.plans),
        ]

    def build_result(self, plan_records: Sequence[PlanRecords], runner: PlanRunner = run_plans) -> Result:
        """Build the result at the checkpoints that the main plan's records contain.

        Args:
            plan_records: The records of each of `plans`. The result modifies and retains the first.
            runner: Runs the additional plans that an interval needs at another level.
        """
        records, inverses = plan_records[0]
        checkpoint_count = records.shape[3]
        remaining_records = iter(plan_records[1:])
        separate_run_outputs = {}
        for name, runs in self._separate_runs.items():
            run_records = [next(remaining_records).records for _ in runs.plans]
            separate_run_outputs[name] = {DEFAULT_LEVEL: runs.combine_outputs(run_records, checkpoint_count)}
        observer_outputs = {
            name: records[vector_slice]
            for name, vector_slice in self._main_plan.observer_slices.items()
            if name in INTERVALS
        }
        run_separately = (
            partial(_run_separately, runner, self._main_plan, self._rows) if self._separate_runs else None
        )
        outputs = IntervalOutputs(
            observer_outputs, separate_run_outputs, run_separately, range(checkpoint_count)
        )
        return Result.from_records(
            self.experiment, self._main_plan, records, inverses, outputs, self._varied_fields
        )


class Simulation(BatchQueue):
    """The batch queue of one experiment, which can build a partial result at any time."""

    def __init__(self, experiment: Experiment, workers: int = 1, *, diagnostics: bool = True) -> None:
        experiment.check_inputs()
        self._experiment_plans = ExperimentPlans(experiment, diagnostics)
        self.experiment = self._experiment_plans.experiment
        super().__init__(self._experiment_plans.plans, workers)

    @property
    def completed_checkpoint_count(self) -> int:
        """The number of checkpoints that every replication has completed."""
        observation_count = min(batch.max_observation_count for batch in self.batches)
        return int(np.searchsorted(self.batches[0].program.checkpoints, observation_count, side="right"))

    def build_result(self) -> Result:
        """Build the result at the completed checkpoints. The records are copied, so the run can continue."""
        checkpoint_count = self.completed_checkpoint_count
        main_records, *separate_records = self.collect_records(checkpoint_count)
        completed_records = main_records._replace(
            records=main_records.records[:, :, :, :checkpoint_count].copy()
        )
        return self._experiment_plans.build_result([completed_records, *separate_records])
