"""Student's t on the means of a few equal batches.

Each checkpoint has its own batch boundaries. The state is the running sum, and then for each checkpoint the
running sum at its latest boundary and its sum of squares, d rows each. Batch lengths differ by one if the
count is not a multiple of `BATCH_COUNT`.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from prsgd_core.intervals.interval import Interval, TrajectorySpec
from prsgd_core.kernel.block import Block, CompiledKernel, Observer
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.simd import Float64Pointer, UInt64Pointer, VectorPointer

# More batches give a narrower interval, but are shorter relative to the iterate's autocorrelation time,
# which lowers coverage.
BATCH_COUNT = 5


class _BatchTable(NamedTuple):
    """The batches of all checkpoints, sorted by `end_steps`, which has a sentinel at infinity."""

    end_steps: Float64Pointer
    lengths: Float64Pointer
    checkpoint_indices: Float64Pointer
    counts: Float64Pointer  # The number of averaged iterates at each checkpoint.
    checkpoint_count: int


@lru_cache(maxsize=16)
def _build_batch_table(counts: tuple[int, ...]) -> _BatchTable:
    edges = np.outer(counts, np.arange(BATCH_COUNT + 1)) // BATCH_COUNT
    order = np.argsort(edges[:, 1:], axis=None)
    return _BatchTable(
        end_steps=np.r_[edges[:, 1:].ravel()[order], np.inf],
        lengths=np.diff(edges).ravel()[order].astype(float),
        checkpoint_indices=(order // BATCH_COUNT).astype(float),
        counts=np.array(counts, dtype=float),
        checkpoint_count=len(counts),
    )


@jit_inline
def _bisect_left(values: Float64Pointer, size: int, target: int) -> int:
    """Return the first index at which the sorted `values` are at least `target`."""
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


@CompiledKernel
def _update_sums(block: Block, constants: UInt64Pointer, total: VectorPointer) -> None:
    batches = read_struct(_BatchTable, constants, 0)
    d = block.d
    batch_index = _bisect_left(
        batches.end_steps, BATCH_COUNT * batches.checkpoint_count, block.start_step + 1
    )
    for step_index in range(block.step_count):
        for j in range(d):  # Subtracting x* only keeps the sums small.
            total[j] += block.trajectory[step_index * d + j] - block.optimum[j]
        while batches.end_steps[batch_index] == block.start_step + step_index + 1:
            previous_total = total + (1 + 2 * int(batches.checkpoint_indices[batch_index])) * d
            squares = previous_total + d
            for j in range(d):
                batch_sum = total[j] - previous_total[j]
                previous_total[j] = total[j]
                squares[j] += batch_sum * batch_sum / batches.lengths[batch_index]
            batch_index += 1


@CompiledKernel
def _report_variance(block: Block, constants: UInt64Pointer, total: VectorPointer) -> None:
    batches = read_struct(_BatchTable, constants, 0)
    d = block.d
    n = block.start_step
    squares = total + (2 + 2 * _bisect_left(batches.counts, batches.checkpoint_count, n)) * d
    degrees_of_freedom = BATCH_COUNT - 1 if n >= BATCH_COUNT else math.nan
    for j in range(d):
        block.scratch[j] = abs(squares[j] - total[j] * total[j] / n) / degrees_of_freedom


@dataclass(frozen=True)
class EqualBatches(Interval):
    """V̂ = Σᵢ lᵢ(wᵢ − x̄ₙ)²/(k − 1), over k batches with means wᵢ and lengths lᵢ."""

    def build_observer(self, trajectory: TrajectorySpec) -> Observer:
        return Observer(
            _update_sums,
            _report_variance,
            _build_batch_table(trajectory.counts),
            output_count=1,
            state_rows=(1 + 2 * len(trajectory.counts)) * trajectory.d,
            scratch_rows=trajectory.d,
        )

    def compute_quantile(self, level: float) -> float:
        return float(stdtrit(BATCH_COUNT - 1, (1 + level) / 2))

    def estimate_cost_ns(self, d: int) -> tuple[float, float]:
        return 1 + 0.2 * d, 0
