"""The compiled loop: tabulate the schedules, call each kernel on a block, and record at checkpoints.

It has no dependency on any loss, method or interval, and receives their kernels as addresses.
"""

from typing import NamedTuple

from prsgd_core.kernel.block import Block, LossConstants, call_kernel
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.jit import jit_entry_point, jit_inline, jit_inline_ir
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    Float64Pointer,
    UInt64Pointer,
    VectorPointer,
    cast_to_float64_pointer,
    cast_to_uint64_pointer,
    get_vector_pointer,
)
from prsgd_core.typing import FloatArray


class KernelCall(NamedTuple):
    """A kernel to call while start_step ≤ completed steps < stop_step."""

    kernel: int  # A `CompiledKernel`, which is packed as its address.
    constants: UInt64Pointer
    state_offset: int  # In rows, from the start of a group's state.
    start_step: int
    stop_step: int
    step_origin: int  # Subtracted from the completed steps to give `Block.start_step`.


class RecordCall(NamedTuple):
    """A call to make `lead_steps` before each checkpoint, and the destination of its output."""

    call: KernelCall
    lead_steps: int
    target_index: int
    offset: int  # In elements of the target.
    vector_count: int
    vector_length: int


class RecordTarget(NamedTuple):
    """An array that receives recorded vectors. Strides and offsets are in elements."""

    values: Float64Pointer
    replication_count: int
    vector_stride: int
    replication_stride: int
    checkpoint_stride: int
    batch_offset: int  # Of the batch's first arm and replication.


class BlockBoundary(NamedTuple):
    """A step at which a block must end. The record calls with the same `lead_steps` run there."""

    step: int
    checkpoint_index: int
    lead_steps: int


class PackedSchedule(NamedTuple):
    """The fields of a `Schedule`, which itself is packed as an index."""

    scale: float
    shift: float
    exponent: float
    cap: float


class PackedProgram(NamedTuple):
    """The data shared by all batches of a program."""

    calls: UInt64Pointer  # `KernelCall` structs.
    call_count: int
    record_calls: UInt64Pointer  # `RecordCall` structs.
    record_call_count: int
    schedules: UInt64Pointer  # `PackedSchedule` structs.
    schedule_count: int
    block_boundaries: UInt64Pointer  # `BlockBoundary` structs, sorted by step.
    max_block_length: int
    d: int
    is_observed: bool
    loss: LossConstants
    optimum: Float64Pointer


class BatchBuffers(NamedTuple):
    """One batch's memory, with a state for each group of eight replications."""

    program: UInt64Pointer  # A `PackedProgram`.
    first_replication: int
    group_count: int
    states: VectorPointer
    state_rows: int
    draws: VectorPointer
    trajectory: VectorPointer
    # The rows between groups' blocks. Groups share one block (stride 0) unless Python reads or writes it.
    draws_stride: int
    trajectory_stride: int
    scratch: VectorPointer
    schedule_table: Float64Pointer
    targets: UInt64Pointer  # `RecordTarget` structs.


@jit_inline_ir
def _tabulate_schedules(
    program: PackedProgram, table: Float64Pointer, completed_steps: int, step_count: int
) -> None:
    for k in range(program.schedule_count):
        scale, shift, exponent, cap = read_struct(PackedSchedule, program.schedules, k)
        for step_index in range(step_count):
            t = completed_steps + step_index + 1 + shift
            if exponent == 0:
                value = scale
            elif exponent == 1:
                value = scale / t
            else:
                value = scale * t**-exponent
            table[k * step_count + step_index] = min(cap, value)


@jit_inline
def _run_call(
    program: PackedProgram,
    buffers: BatchBuffers,
    call: KernelCall,
    group_index: int,
    completed_steps: int,
    step_count: int,
) -> None:
    block = Block(
        start_step=completed_steps - call.step_origin,
        step_count=step_count,
        first_replication=buffers.first_replication + group_index * LANE_COUNT,
        d=program.d,
        draws=buffers.draws + group_index * buffers.draws_stride,
        trajectory=buffers.trajectory + group_index * buffers.trajectory_stride,
        is_observed=program.is_observed,
        scratch=buffers.scratch,
        schedules=buffers.schedule_table,
        loss=program.loss,
        optimum=program.optimum,
    )
    state = buffers.states + (group_index * buffers.state_rows + call.state_offset)
    call_kernel(call.kernel, block, call.constants, state)


@jit_inline_ir
def _record_vectors(
    program: PackedProgram, buffers: BatchBuffers, record: RecordCall, boundary: BlockBoundary
) -> None:
    """Run a record call for each group, and copy each lane's output from scratch to the target."""
    target = read_struct(RecordTarget, buffers.targets, record.target_index)
    scratch = cast_to_float64_pointer(buffers.scratch)
    base = target.values + (
        target.batch_offset + record.offset + boundary.checkpoint_index * target.checkpoint_stride
    )
    for replication in range(target.replication_count):
        lane = replication % LANE_COUNT
        if lane == 0:
            _run_call(program, buffers, record.call, replication // LANE_COUNT, boundary.step, 0)
        for vector_index in range(record.vector_count):
            out = base + (replication * target.replication_stride + vector_index * target.vector_stride)
            for j in range(record.vector_length):
                out[j] = scratch[(vector_index * record.vector_length + j) * LANE_COUNT + lane]


@jit_entry_point
def advance_batch(
    packed_buffers: FloatArray, boundary_index: int, completed_steps: int, stop_step: int
) -> None:
    """Run steps completed_steps + 1 … stop_step.

    Args:
        packed_buffers: The words of a `BatchBuffers`, viewed as floats.
        boundary_index: The index of the first block boundary that has not been processed.
        completed_steps: The number of steps already run.
        stop_step: The last step to run.
    """
    buffers = read_struct(BatchBuffers, cast_to_uint64_pointer(get_vector_pointer(packed_buffers)), 0)
    program = read_struct(PackedProgram, buffers.program, 0)
    while True:
        boundary = read_struct(BlockBoundary, program.block_boundaries, boundary_index)
        if boundary.step <= completed_steps:
            for index in range(program.record_call_count):
                record = read_struct(RecordCall, program.record_calls, index)
                if (
                    record.lead_steps == boundary.lead_steps
                    and record.call.start_step <= completed_steps < record.call.stop_step
                ):
                    _record_vectors(program, buffers, record, boundary)
            boundary_index += 1
            continue
        if completed_steps == stop_step:
            return
        step_count = min(
            program.max_block_length - completed_steps % program.max_block_length,
            stop_step - completed_steps,
            boundary.step - completed_steps,
        )
        _tabulate_schedules(program, buffers.schedule_table, completed_steps, step_count)
        for group_index in range(buffers.group_count):
            for index in range(program.call_count):
                call = read_struct(KernelCall, program.calls, index)
                if call.start_step <= completed_steps < call.stop_step:
                    _run_call(program, buffers, call, group_index, completed_steps, step_count)
        completed_steps += step_count
