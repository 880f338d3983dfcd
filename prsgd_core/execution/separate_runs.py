"""Plans for intervals that partition each replication's observations among several shorter runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from prsgd_core.engine.plan import ERROR_SUM_INDEX, Plan
from prsgd_core.intervals.interval import Interval
from prsgd_core.problems.empirical import build_replay_sampler
from prsgd_core.typing import FloatArray


def _draw_run_counts(main_plan: Plan, distribution: dict[int, float]) -> NDArray[np.int64]:
    """Draw the number of runs of each replication from `distribution`, which maps counts to probabilities."""
    uniforms = np.random.default_rng([main_plan.seed, 0]).random(main_plan.replications)
    thresholds = np.cumsum(list(distribution.values()))[:-1]
    return np.array(list(distribution))[np.searchsorted(thresholds, uniforms, side="right")]


def _deinterleave_rows(rows: FloatArray, run_count: int) -> FloatArray:
    """Rearrange (replications, n, width) as (replications·run_count, n/run_count, width), round-robin."""
    replication_count, _, width = rows.shape
    by_run = rows.reshape(replication_count, -1, run_count, width).swapaxes(1, 2)
    return by_run.reshape(replication_count * run_count, -1, width)


class SeparateRuns:
    """The shorter runs that one interval needs at one level, as one plan for each distinct run count.

    With replayed `rows`, run k of B takes every B-th row from the k-th. Otherwise each run has an independent
    random stream. In both cases, a replication's interval depends only on the seed and its index.
    """

    def __init__(
        self, main_plan: Plan, interval: Interval, level: float, rows: FloatArray | None = None
    ) -> None:
        self._main_plan = main_plan
        self._interval = interval
        distribution = interval.get_run_count_distribution(level)
        run_counts = _draw_run_counts(main_plan, distribution)
        self._replications_by_run_count = {
            run_count: np.flatnonzero(run_counts == run_count)
            for run_count in distribution
            if run_count <= main_plan.checkpoints[-1] and run_count in run_counts
        }
        self.plans = [self._build_plan(run_count, rows) for run_count in self._replications_by_run_count]

    def _build_plan(self, run_count: int, rows: FloatArray | None) -> Plan:
        main_plan = self._main_plan
        replications = self._replications_by_run_count[run_count]
        checkpoints = tuple(sorted({n // run_count for n in main_plan.checkpoints} - {0}))
        sampler = None
        if rows is not None:
            used_rows = rows[replications, : run_count * checkpoints[-1]]
            sampler = build_replay_sampler(_deinterleave_rows(used_rows, run_count))
        return replace(
            main_plan,
            arms=tuple(
                arm.replace(burn_in=arm.resolved_steps.burn_in // run_count) for arm in main_plan.arms
            ),
            checkpoints=checkpoints,
            replications=len(replications) * run_count,
            seed=main_plan.seed + (run_count << 64),  # Outside the range of `Experiment.seed`.
            observers=(),
            base_vector_count=1,
            tracked_count=0,
            sampler=sampler,
            observations_per_step=run_count,
        )

    def combine_outputs(self, plan_records: Sequence[FloatArray], checkpoint_count: int) -> FloatArray:
        """Compute the interval's outputs from the records of `plans`.

        Returns:
            An array (outputs, arms, replications, checkpoint_count, d), with NaN at the checkpoints where
            the runs have no average yet.
        """
        _, arm_count, replication_count, _, d = self._main_plan.shape
        main_checkpoints = np.array(self._main_plan.checkpoints[:checkpoint_count], dtype=int)
        shape = (len(self._interval.outputs), arm_count, replication_count, checkpoint_count, d)
        outputs = np.full(shape, np.nan)
        for (run_count, replications), plan, records in zip(
            self._replications_by_run_count.items(), self.plans, plan_records, strict=True
        ):
            step_counts = main_checkpoints // run_count
            indices = np.searchsorted(plan.checkpoints, step_counts)
            iterate_counts = np.where(step_counts > 0, plan.count_averaged_iterates()[..., indices], np.nan)
            errors = records[ERROR_SUM_INDEX][:, :, indices] / iterate_counts[..., None]
            errors = errors.reshape(arm_count, len(replications), run_count, checkpoint_count, d)
            outputs[:, :, replications] = self._interval.combine_separate_runs(np.moveaxis(errors, 2, 0))
        return outputs
