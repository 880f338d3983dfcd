"""A batch: a range of replications of a program's arms, resumable at any step."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from prsgd_core.engine.loop import BatchBuffers, RecordTarget, advance_batch
from prsgd_core.engine.program import Program
from prsgd_core.kernel.constants import StructPacker
from prsgd_core.kernel.rng import STREAM_ROWS, seed_streams
from prsgd_core.kernel.simd import LANE_COUNT, allocate_aligned_zeros
from prsgd_core.methods.method import SNAPSHOT_COUNT
from prsgd_core.typing import FloatArray

# Packed programs hold addresses that are valid only in this process, so they are not stored on `Program`.
_PACKED_PROGRAMS: WeakKeyDictionary[Program, dict[tuple[int, int], StructPacker]] = WeakKeyDictionary()


def _get_packed_program(program: Program, vector_stride: int, arm_stride: int) -> StructPacker:
    packers = _PACKED_PROGRAMS.setdefault(program, {})
    strides = (vector_stride, arm_stride)
    if strides not in packers:
        # `setdefault` never replaces a packer whose addresses another thread is using.
        packers.setdefault(strides, program.pack(*strides))
    return packers[strides]


class BatchWorkspace(NamedTuple):
    """A batch's arrays, each (groups or 1, rows, LANE_COUNT), and the `BatchBuffers` that points at them."""

    states: FloatArray
    draws: FloatArray
    trajectory: FloatArray
    packed_buffers: StructPacker


class Batch:
    """The state and output of a range of replications.

    Args:
        program: The program to run.
        replications: The indices of the replications.
        records: The whole plan's records, of which the batch fills a slice. If None, it allocates that slice.
        keep_blocks: Keep each group's latest draws and trajectory separately, for Python to read or write.
    """

    def __init__(
        self,
        program: Program,
        replications: range,
        records: FloatArray | None = None,
        keep_blocks: bool = False,
    ) -> None:
        self.program = program
        self.replications = replications
        self.group_count = math.ceil(len(replications) / LANE_COUNT)
        self.completed_steps = 0
        self.total_steps = int(program.checkpoints[-1])
        self._keep_blocks = keep_blocks
        self._plan_records = records
        self._arm_offset = 0 if records is None else program.arms.start
        self._replication_offset = 0 if records is None else replications.start
        self._workspace: BatchWorkspace | None = None

    @cached_property
    def _record_buffer(self) -> FloatArray:
        if self._plan_records is not None:
            return self._plan_records
        program = self.program
        arm_count = len(program.arms)
        return np.zeros(
            (program.vector_count, arm_count, len(self.replications), len(program.checkpoints), program.d)
        )

    @property
    def records(self) -> FloatArray:
        """This batch's slice of the records, as (vectors, arms, replications, checkpoints, d)."""
        arms = slice(self._arm_offset, self._arm_offset + len(self.program.arms))
        replications = slice(self._replication_offset, self._replication_offset + len(self.replications))
        return self._record_buffer[:, arms, replications]

    @cached_property
    def snapshots(self) -> FloatArray:
        """The snapshots of Pₙ and Pₙ₋₁, as (tracked replications, checkpoints, 2, all arms' rows)."""
        program = self.program
        tracked_count = max(0, min(program.tracked_count, self.replications.stop) - self.replications.start)
        shape = (tracked_count, len(program.checkpoints), SNAPSHOT_COUNT, program.snapshot_offsets[-1])
        return np.full(shape, np.nan)

    @property
    def is_compiled(self) -> bool:
        """Whether this process has compiled or loaded every kernel of the program."""
        return all(kernel.is_compiled for kernel in self.program.kernels)

    @property
    def state_bytes(self) -> int:
        """The size of the state that is held between the first step and the last."""
        return self.group_count * LANE_COUNT * self.program.initial_state.nbytes

    @property
    def workspace(self) -> BatchWorkspace:
        """The working memory, which is allocated at first use and freed after the last step."""
        if self._workspace is None:
            self._workspace = self._allocate_workspace()
        return self._workspace

    def _allocate_workspace(self) -> BatchWorkspace:
        program = self.program
        states = allocate_aligned_zeros(self.group_count, len(program.initial_state))
        states[:] = program.initial_state[:, None]
        states[:, :STREAM_ROWS] = seed_streams(program.seed, self.replications.start, self.group_count)
        block_count = self.group_count if self._keep_blocks else 1
        # A response may use two normals, so each step needs d + 2 rows while it is drawn.
        draws = allocate_aligned_zeros(block_count, program.max_block_length * (program.d + 2))
        trajectory = allocate_aligned_zeros(block_count, program.max_block_length * program.d)

        records = self._record_buffer
        vector_stride, arm_stride, replication_stride, checkpoint_stride, _ = (
            stride // records.itemsize for stride in records.strides
        )
        packed_program = _get_packed_program(program, vector_stride, arm_stride)
        records_target = RecordTarget(
            values=records,
            replication_count=len(self.replications),
            vector_stride=vector_stride,
            replication_stride=replication_stride,
            checkpoint_stride=checkpoint_stride,
            batch_offset=self._arm_offset * arm_stride + self._replication_offset * replication_stride,
        )
        snapshot_stride = SNAPSHOT_COUNT * program.snapshot_offsets[-1]
        snapshots_target = RecordTarget(
            values=self.snapshots,
            replication_count=len(self.snapshots),
            vector_stride=0,
            replication_stride=len(program.checkpoints) * snapshot_stride,
            checkpoint_stride=snapshot_stride,
            batch_offset=0,
        )
        buffers = BatchBuffers(
            program=packed_program.last_packed,
            first_replication=self.replications.start,
            group_count=self.group_count,
            states=states,
            state_rows=states.shape[1],
            draws=draws,
            trajectory=trajectory,
            draws_stride=draws.shape[1] if self._keep_blocks else 0,
            trajectory_stride=trajectory.shape[1] if self._keep_blocks else 0,
            scratch=allocate_aligned_zeros(program.scratch_rows),
            schedule_table=np.zeros(len(packed_program.schedules) * program.max_block_length),
            targets=[records_target, snapshots_target],
        )
        packer = StructPacker()
        packer.pack([buffers])
        return BatchWorkspace(states, draws, trajectory, packer)

    def run_to(self, stop_step: int) -> None:
        """Advance until `stop_step` steps are complete."""
        boundary_index = 0  # Boundaries at step 0 are processed by the first call.
        if self.completed_steps:
            boundary_steps = self.program.block_boundaries[:, 0]
            boundary_index = int(np.searchsorted(boundary_steps, self.completed_steps, side="right"))
        packed_buffers = self.workspace.packed_buffers.last_packed.view(np.float64)
        advance_batch(packed_buffers, boundary_index, self.completed_steps, stop_step)
        if stop_step >= self.total_steps:
            self._workspace = None
        self.completed_steps = stop_step

    def _get_state_arrays(self) -> dict[str, FloatArray]:
        arrays = {"records": self.records, "snapshots": self.snapshots}
        if self._workspace is not None:
            arrays["states"] = self._workspace.states
        return arrays

    def export_state(self) -> dict[str, FloatArray]:
        """Return the arrays that `restore_state` needs to resume from the current step."""
        return {"done": np.array(self.completed_steps), **self._get_state_arrays()}

    def restore_state(self, state: Mapping[str, FloatArray]) -> None:
        """Resume from the `export_state` of a batch with the same program and replications."""
        completed_steps = int(state["done"])
        self._workspace = self._allocate_workspace() if completed_steps < self.total_steps else None
        for name, array in self._get_state_arrays().items():
            array[:] = state[name]
        self.completed_steps = completed_steps
