"""Access from Python to a plan's draws, one block at a time."""

from dataclasses import replace

from prsgd_core.engine.batch import Batch
from prsgd_core.engine.plan import Plan
from prsgd_core.engine.program import Program
from prsgd_core.kernel.simd import LANE_COUNT
from prsgd_core.typing import FloatArray


class DrawReader:
    """Generates the draws of `replications`. No block may cross a multiple of `max_block_length`."""

    def __init__(self, plan: Plan, replications: range, max_block_length: int) -> None:
        program = Program(replace(plan, arms=(), observers=()), range(0), max_block_length=max_block_length)
        self._batch = Batch(program, replications, keep_blocks=True)
        self.vector_block = self._batch.workspace.draws  # The latest block, in the kernels' layout.

    def read_block(self, step_count: int) -> FloatArray:
        """Return the next draws as (step_count, replications, d + 1): the covariates, then the response."""
        batch = self._batch
        width = batch.program.d + 1
        batch.run_to(batch.completed_steps + step_count)
        by_group = self.vector_block[:, : step_count * width].reshape(-1, step_count, width, LANE_COUNT)
        by_step = by_group.transpose(1, 0, 3, 2)  # (steps, groups, lanes, width)
        return by_step.reshape(step_count, -1, width)[:, : len(batch.replications)].copy()
