"""A queue of batches that any number of threads advance in short time slices."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from prsgd_core.engine.batch import Batch
from prsgd_core.engine.plan import Plan
from prsgd_core.engine.program import Program
from prsgd_core.execution import cost
from prsgd_core.kernel.simd import LANE_COUNT
from prsgd_core.measurements.plan_records import PlanRecords
from prsgd_core.measurements.snapshots import Snapshots
from prsgd_core.typing import FloatArray

SLICE_SECONDS = 0.02
_TARGET_BATCH_BYTES = 2**21
_MIN_PARALLEL_SECONDS = 0.002  # Less work than this is not split among workers.
_COST_GRID_SIZE = 24


def _split_range(count: int, max_part_count: int, alignment: int = 1) -> list[range]:
    """Split range(count) into nearly equal ranges that start at multiples of `alignment`."""
    unit_count = math.ceil(count / alignment)
    part_count = min(max_part_count, unit_count)
    bounds = [min(count, alignment * math.ceil(unit_count * k / part_count)) for k in range(part_count + 1)]
    return [range(start, stop) for start, stop in pairwise(bounds)]


class TimedBatch(Batch):
    """A batch with a cost model: one replication takes `replication_seconds[i]` to reach `step_grid[i]`."""

    def __init__(
        self,
        program: Program,
        replications: range,
        records: FloatArray,
        step_grid: FloatArray,
        replication_seconds: FloatArray,
    ) -> None:
        super().__init__(program, replications, records)
        self._step_grid = step_grid
        self._cumulative_seconds = self.group_count * LANE_COUNT * replication_seconds

    def estimate_seconds_to(self, step: int) -> float:
        """Estimate the CPU time from step 0 to `step`."""
        return float(np.interp(step, self._step_grid, self._cumulative_seconds))

    def run_for(self, seconds: float) -> None:
        """Advance by an estimated `seconds` of CPU time, and by at least one step."""
        target_seconds = self.estimate_seconds_to(self.completed_steps) + seconds
        target_step = math.ceil(np.interp(target_seconds, self._cumulative_seconds, self._step_grid))
        self.run_to(min(max(target_step, self.completed_steps + 1), self.total_steps))

    @property
    def is_finished(self) -> bool:
        """Whether the last step is complete."""
        return self.completed_steps == self.total_steps

    @property
    def max_observation_count(self) -> int:
        """The largest n of the experiment for which this batch has completed all the required steps."""
        return (self.completed_steps + 1) * self.program.observations_per_step - 1


def _split_plan(plan: Plan, records: FloatArray, workers: int) -> list[TimedBatch]:
    """Split `plan` into the largest batches that fit in the CPU cache and occupy every worker.

    Large batches are cheaper, since a batch shares draws among its arms and schedules among its replications.
    """
    group_count = math.ceil(plan.replications / LANE_COUNT)
    padded_replication_count = group_count * LANE_COUNT
    step_grid = np.r_[0, np.geomspace(1, plan.checkpoints[-1], _COST_GRID_SIZE)]
    group_bytes = 8 * LANE_COUNT * sum(map(plan.count_state_rows, plan.arms))
    arm_part_count = max(math.ceil(group_bytes / _TARGET_BATCH_BYTES), math.ceil(workers / group_count))
    batches = []
    for arm_range in _split_range(len(plan.arms), arm_part_count):
        program = Program(plan, arm_range)
        replication_seconds = cost.estimate_replication_seconds(
            plan.population,
            plan.arms[arm_range.start : arm_range.stop],
            step_grid,
            list(plan.observer_slices),
        )
        is_parallel = (
            workers > 1 and padded_replication_count * replication_seconds[-1] >= _MIN_PARALLEL_SECONDS
        )
        state_bytes = padded_replication_count * program.initial_state.nbytes
        part_count = max(2 * workers if is_parallel else 1, math.ceil(state_bytes / _TARGET_BATCH_BYTES))
        batches += [
            TimedBatch(program, replications, records, step_grid, replication_seconds)
            for replications in _split_range(plan.replications, part_count, LANE_COUNT)
        ]
    return batches


class BatchQueue:
    """The batches of some plans. Call `run_next_slice` from any threads until `is_finished`.

    The records depend neither on the split into batches and slices nor on the threads that run them.
    """

    def __init__(self, plans: Sequence[Plan], workers: int = 1) -> None:
        self.plans = plans
        self._records = [np.zeros(plan.shape) for plan in plans]
        self._batches_by_plan = [
            _split_plan(plan, records, workers) for plan, records in zip(plans, self._records, strict=True)
        ]
        self.batches = [batch for batches in self._batches_by_plan for batch in batches]
        self.estimated_seconds = sum(batch.estimate_seconds_to(batch.total_steps) for batch in self.batches)
        for batch in self.batches:
            self.prepare_batch(batch)
        self._completed_seconds = sum(
            batch.estimate_seconds_to(batch.completed_steps) for batch in self.batches
        )
        # To bound memory, a pending batch starts only when an active one finishes.
        max_state_bytes = max(batch.state_bytes for batch in self.batches)
        max_active_count = max(workers + 1, cost.MAX_ACTIVE_STATE_BYTES // max_state_bytes)
        unfinished_batches = [batch for batch in self.batches if not batch.is_finished]
        self._ready_batches = unfinished_batches[:max_active_count]
        self._pending_batches = deque(unfinished_batches[max_active_count:])
        self._estimated_slice_seconds = SLICE_SECONDS / 8
        self._lock = threading.Lock()

    def prepare_batch(self, batch: TimedBatch) -> None:
        """Do nothing. It is called once per batch before any step, so a subclass can restore saved state."""

    def advance_batch(self, batch: TimedBatch) -> None:
        """Run one slice of `batch`.

        The cost model is approximate, so slices start short and adapt to the measured CPU time.
        """
        start_time = time.thread_time()
        batch.run_for(self._estimated_slice_seconds)
        elapsed_seconds = max(time.thread_time() - start_time, 1e-6)
        factor = min(max(SLICE_SECONDS / elapsed_seconds, 0.1), 1.5)
        self._estimated_slice_seconds = min(self._estimated_slice_seconds * factor, 2 * SLICE_SECONDS)

    @property
    def is_finished(self) -> bool:
        """Whether every batch has completed its last step."""
        return all(batch.is_finished for batch in self.batches)

    @property
    def completed_fraction(self) -> float:
        """The completed fraction of the estimated CPU time, which is below 1 until `is_finished`."""
        return 1.0 if self.is_finished else min(self._completed_seconds / self.estimated_seconds, 0.999)

    def claim_batch(self) -> TimedBatch | None:
        """Claim the ready batch with the least progress for `run_batch`, or return None if none is ready."""
        with self._lock:
            batch = min(self._ready_batches, key=lambda batch: batch.max_observation_count, default=None)
            if batch:
                self._ready_batches.remove(batch)
            return batch

    def run_batch(self, batch: TimedBatch) -> None:
        """Advance a claimed `batch` by one slice, and release it."""
        previous_seconds = batch.estimate_seconds_to(batch.completed_steps)
        self.advance_batch(batch)
        with self._lock:
            self._completed_seconds += batch.estimate_seconds_to(batch.completed_steps) - previous_seconds
            if not batch.is_finished:
                self._ready_batches.append(batch)
            elif self._pending_batches:
                self._ready_batches.append(self._pending_batches.popleft())

    def run_next_slice(self) -> bool:
        """Run one slice and return True, or return False if no batch is ready."""
        batch = self.claim_batch()
        if batch:
            self.run_batch(batch)
        return batch is not None

    def collect_records(self, checkpoint_count: int | None = None) -> list[PlanRecords]:
        """Return each plan's records, without copying, and its snapshots at the first `checkpoint_count`."""
        plan_records = []
        for plan, records, batches in zip(self.plans, self._records, self._batches_by_plan, strict=True):
            snapshots = [Snapshots(arm, plan.population.d, []) for arm in plan.arms]
            for batch in batches:
                if not len(batch.snapshots):
                    continue
                arm_arrays = np.split(
                    batch.snapshots[:, :checkpoint_count], batch.program.snapshot_offsets[1:-1], axis=-1
                )
                for arm_index, arm_array in zip(batch.program.arms, arm_arrays, strict=True):
                    snapshots[arm_index].batch_arrays.append(arm_array)
            plan_records.append(PlanRecords(records, [*snapshots]))
        return plan_records
