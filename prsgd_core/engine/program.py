"""A range of a plan's arms, translated into the kernel calls and record calls of the compiled loop."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.engine.loop import BlockBoundary, KernelCall, PackedProgram, PackedSchedule, RecordCall
from prsgd_core.engine.plan import ERROR_SUM_INDEX, ITERATE_INDEX, Plan
from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants, get_block_length
from prsgd_core.kernel.constants import StructPacker
from prsgd_core.kernel.rng import STREAM_ROWS
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer
from prsgd_core.methods.method import SNAPSHOT_COUNT, StepperStage
from prsgd_core.methods.step import ROWS_PER_COORDINATE, SUM_ERROR, SUM_GRADIENT, X
from prsgd_core.problems.gradient import build_loss_constants
from prsgd_core.typing import FloatArray

# Indices into `BatchBuffers.targets`.
_RECORDS_TARGET, _SNAPSHOTS_TARGET = range(2)
_UNREACHABLE_STEP = 2**62


@CompiledKernel
def _report_sums(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    for j in range(block.d):
        block.scratch[j] = state[j * ROWS_PER_COORDINATE + SUM_ERROR]
        block.scratch[block.d + j] = state[j * ROWS_PER_COORDINATE + SUM_GRADIENT]


@CompiledKernel
def _report_iterate(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    for j in range(block.d):
        block.scratch[j] = state[j * ROWS_PER_COORDINATE + X]


@CompiledKernel
def _reset_sums(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    for j in range(block.d):
        state[j * ROWS_PER_COORDINATE + SUM_ERROR] = 0.0
        state[j * ROWS_PER_COORDINATE + SUM_GRADIENT] = 0.0


def _build_call(
    kernel: Any,
    constants: Any,
    state_offset: int,
    start_step: float = 0,
    stop_step: float = _UNREACHABLE_STEP,
    step_origin: int = 0,
) -> KernelCall:
    # A list is packed separately, and its field holds the address.
    structs = [constants or NoConstants()]
    return KernelCall(kernel, structs, state_offset, int(start_step), int(stop_step), step_origin)


def _iter_active_stages(stages: list[StepperStage], n: int) -> Iterator[tuple[StepperStage, float]]:
    """Yield (stage, stop step) for each stage that runs at least one of n steps."""
    stop_steps = [stage.start_step if stage.start_step < n else _UNREACHABLE_STEP for stage in stages[1:]]
    for stage, stop_step in zip(stages, [*stop_steps, _UNREACHABLE_STEP], strict=True):
        if stage.start_step < min(stop_step, n):
            yield stage, stop_step


class _PendingRecord(NamedTuple):
    """A record call whose final offset depends on the strides of the records array."""

    record_call: RecordCall
    vector_index: int  # Of its first vector. For a snapshot, 0 is Pₙ and 1 is Pₙ₋₁.
    arm_index: int  # Within the program. It is 0 for a snapshot, whose offset already selects the arm.


class Program:
    """The picklable description of a run that all batches of the same arms share.

    Args:
        plan: The plan to run.
        arms: The indices of the arms in `plan.arms`.
        runs_steppers: If false, run only the observers, on draws and a trajectory that Python supplies.
        max_block_length: Overrides `get_block_length(d)` if nonzero. Only for a program with no arms.
    """

    def __init__(
        self, plan: Plan, arms: range, runs_steppers: bool = True, max_block_length: int = 0
    ) -> None:
        population = plan.population
        sampler = plan.sampler or population.sampler
        self.arms = arms
        self.seed = plan.seed
        self.tracked_count = plan.tracked_count
        self.observations_per_step = plan.observations_per_step
        self.checkpoints = np.array(plan.checkpoints, dtype=np.int64)
        self.d = population.d
        self.vector_count = plan.shape[0]
        self.max_block_length = max_block_length or get_block_length(self.d)
        self.scratch_rows = max(2 * self.d, sampler.scratch_rows * self.max_block_length)
        self.snapshot_offsets = [0]
        self._calls: list[KernelCall] = []
        self._pending_records: list[_PendingRecord] = []
        self._loss = build_loss_constants(population)
        self._optimum = population.optimum
        self._is_observed = bool(plan.observer_slices)
        self._state_parts = [np.zeros(STREAM_ROWS)]
        self._state_rows = STREAM_ROWS

        if runs_steppers:
            self._calls += [_build_call(kernel, constants, 0) for kernel, constants in sampler.calls]
        selected_arms = plan.arms[arms.start : arms.stop]
        burn_ins = {arm.resolved_steps.burn_in for arm in selected_arms}
        stages_by_arm = [arm.definition.build_stages(arm, population) for arm in selected_arms]
        fused_call = None
        if selected_arms and runs_steppers and not self._is_observed and not any(burn_ins):
            all_stages = [stage for stages in stages_by_arm for stage in stages]
            fused_call = selected_arms[0].definition.build_fused_kernel(all_stages, self.d)
        if fused_call:
            self._calls.append(_build_call(*fused_call, STREAM_ROWS))
        for arm_index, arm in enumerate(selected_arms):
            if runs_steppers:
                self._add_method(plan, arm, arm_index, stages_by_arm[arm_index], is_fused=bool(fused_call))
            self._add_observers(plan, arm, arm_index)
        self.initial_state = np.concatenate(self._state_parts)
        self.block_boundaries = self._build_block_boundaries(burn_ins)
        del self._state_parts

    def _add_state(self, state: FloatArray) -> int:
        """Append `state` to the initial state, and return its row offset."""
        state_offset = self._state_rows
        self._state_parts.append(state)
        self._state_rows += len(state)
        return state_offset

    def _add_vector_record(
        self, call: KernelCall, arm_index: int, vector_index: int, vector_count: int, lead_steps: int = 0
    ) -> None:
        """Record the output of `call` as `vector_count` vectors of length d, from `vector_index`."""
        record_call = RecordCall(
            call, lead_steps, _RECORDS_TARGET, offset=0, vector_count=vector_count, vector_length=self.d
        )
        self._pending_records.append(_PendingRecord(record_call, vector_index, arm_index))

    def _add_snapshot_records(
        self, stage: StepperStage, stop_step: float, state_offset: int, row_count: int, is_predictable: bool
    ) -> None:
        """Record Pₙ and Pₙ₋₁ at the checkpoints within `stage`."""
        # A predictable Pₙ is known after step n − 1, and any other only after step n.
        lead_steps = 1 if is_predictable else 0
        start_step = max(stage.start_step, 1 - lead_steps)
        call = _build_call(stage.snapshot, stage.constants, state_offset, start_step, stop_step)
        for lag in range(SNAPSHOT_COUNT):
            record_call = RecordCall(
                call,
                lead_steps + lag,
                _SNAPSHOTS_TARGET,
                offset=self.snapshot_offsets[-1],
                vector_count=1,
                vector_length=row_count,
            )
            self._pending_records.append(_PendingRecord(record_call, vector_index=lag, arm_index=0))

    def _add_method(
        self, plan: Plan, arm: Arm, arm_index: int, stages: list[StepperStage], is_fused: bool
    ) -> None:
        """Add an arm's state and record calls, and its stepper calls unless a fused kernel runs it."""
        method = arm.definition
        n = plan.checkpoints[-1]
        burn_in = arm.resolved_steps.burn_in
        state_offset = self._add_state(method.build_initial_state(arm, plan.population, n))
        snapshot_rows = method.count_snapshot_rows(self.d)
        self.scratch_rows = max(self.scratch_rows, method.count_scratch_rows(self.d))
        if burn_in:
            self._calls.append(_build_call(_reset_sums, None, state_offset, burn_in, burn_in + 1))
        for stage, stop_step in _iter_active_stages(stages, n):
            if not is_fused:
                self._calls.append(
                    _build_call(stage.step, stage.constants, state_offset, stage.start_step, stop_step)
                )
            if plan.tracked_count:
                self._add_snapshot_records(
                    stage, stop_step, state_offset, snapshot_rows, method.is_predictable
                )
        self.snapshot_offsets.append(self.snapshot_offsets[-1] + snapshot_rows)
        sums_call = _build_call(_report_sums, None, state_offset)
        self._add_vector_record(
            sums_call, arm_index, ERROR_SUM_INDEX, vector_count=min(2, plan.base_vector_count)
        )
        if plan.base_vector_count > ITERATE_INDEX:
            iterate_call = _build_call(_report_iterate, None, state_offset)
            self._add_vector_record(iterate_call, arm_index, ITERATE_INDEX, vector_count=1, lead_steps=1)

    def _add_observers(self, plan: Plan, arm: Arm, arm_index: int) -> None:
        burn_in = arm.resolved_steps.burn_in
        # Parallel lists, because constants that hold arrays are not hashable.
        updates: list[tuple[CompiledKernel, Any]] = []
        state_offsets: list[int] = []
        for name, observer in plan.build_observers(arm).items():
            update = (observer.update, observer.constants)
            if update not in updates:
                updates.append(update)
                state_offsets.append(self._add_state(np.zeros(observer.state_rows)))
                self._calls.append(_build_call(*update, state_offsets[-1], burn_in, step_origin=burn_in))
            state_offset = state_offsets[updates.index(update)]
            call = _build_call(
                observer.report, observer.constants, state_offset, burn_in + 1, step_origin=burn_in
            )
            self._add_vector_record(call, arm_index, plan.observer_slices[name].start, observer.output_count)
            self.scratch_rows = max(self.scratch_rows, observer.scratch_rows)

    def _build_block_boundaries(self, burn_ins: set[int]) -> np.ndarray:
        """Return an array with one `BlockBoundary` per row, sorted by step. The last is never reached."""
        leads = {pending.record_call.lead_steps for pending in self._pending_records}
        if self.arms:
            leads.add(0)
        checkpoint_indices = np.arange(len(self.checkpoints))
        recording = [
            np.column_stack(
                [self.checkpoints - lead, checkpoint_indices, np.full_like(checkpoint_indices, lead)]
            )
            for lead in leads
        ]
        # No record call has a negative `lead_steps`, so these only end a block.
        non_recording = [
            BlockBoundary(step, checkpoint_index=0, lead_steps=-1) for step in (*burn_ins, _UNREACHABLE_STEP)
        ]
        boundaries = np.vstack([*recording, non_recording])
        boundaries = boundaries[boundaries[:, 0] >= 0]
        return boundaries[np.argsort(boundaries[:, 0], kind="stable")]

    @cached_property
    def kernels(self) -> set[Any]:
        """Every `CompiledKernel` that the program calls."""
        record_calls = [pending.record_call.call for pending in self._pending_records]
        return {call.kernel for call in self._calls + record_calls}

    def pack(self, vector_stride: int, arm_stride: int) -> StructPacker:
        """Return a packer whose `last_packed` is the `PackedProgram`, for records with these strides."""
        packer = StructPacker()
        vector_strides = {_RECORDS_TARGET: vector_stride, _SNAPSHOTS_TARGET: self.snapshot_offsets[-1]}
        record_calls = [
            call._replace(
                offset=call.offset + vector_index * vector_strides[call.target_index] + arm_index * arm_stride
            )
            for call, vector_index, arm_index in self._pending_records
        ]
        # Packing the calls registers their schedules, so it comes first.
        packed_calls = packer.pack(self._calls)
        packed_record_calls = packer.pack(record_calls)
        schedules = [PackedSchedule(*schedule) for schedule in packer.schedules]
        program = PackedProgram(
            calls=packed_calls,
            call_count=len(self._calls),
            record_calls=packed_record_calls,
            record_call_count=len(record_calls),
            schedules=schedules,
            schedule_count=len(schedules),
            block_boundaries=self.block_boundaries,
            max_block_length=self.max_block_length,
            d=self.d,
            is_observed=self._is_observed,
            loss=self._loss,
            optimum=self._optimum,
        )
        packer.pack([program])
        return packer
