"""The observer for batch means and random scaling, which estimate each Vⱼⱼ from the trajectory alone.

Both are Σᵢ lᵢ²(wᵢ − x̄ₙ)², where wᵢ is the mean of the lᵢ iterates since i's batch began; random
scaling has a single batch. Welford's weighted update keeps that sum free of cancellation.
"""

import math
from typing import NamedTuple

from prsgd_core.kernel.block import Block, CompiledKernel, Observer
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer

# The state is one record shared by all coordinates, and then one record per coordinate.
_RECORD_ROWS = 4
_BATCH_LENGTH, _WEIGHT_SUM, _LENGTH_SUM = range(3)
_BATCH_SUM, _WEIGHTED_MEAN, _WEIGHTED_SQUARES, _ERROR_SUM = range(4)


class _BatchSchedule(NamedTuple):
    """Batches start at ⌊scale·kᵖ⌋. A `scale` of 0 means a single batch."""

    scale: float
    power: float


@jit_inline
def _find_next_batch_start(t: int, scale: float, power: float) -> float:
    """Return the smallest ⌊scale·kᵖ⌋ that is at least t."""
    k = max(1.0, math.floor((t / scale) ** (1 / power)) - 1.0)
    while scale * k**power < t:
        k += 1.0
    return min(scale * k**power, 1e18) // 1


@CompiledKernel
def _update_sums(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    scale, power = read_struct(_BatchSchedule, constants, 0)
    d = block.d
    next_start = _find_next_batch_start(block.start_step + 1, scale, power) if scale else 0.0
    for step_index in range(block.step_count):
        t = block.start_step + step_index + 1
        carry = 1.0  # Multiplies the batch's sums, so that 0 resets them without a branch per coordinate.
        if t == next_start:
            next_start = _find_next_batch_start(t + 1, scale, power)
            carry = 0.0
        length = carry * state[_BATCH_LENGTH] + 1.0
        weight = length * length
        state[_BATCH_LENGTH] = length
        state[_WEIGHT_SUM] += weight
        state[_LENGTH_SUM] += length
        inverse_length = 1.0 / length
        relative_weight = weight / state[_WEIGHT_SUM]
        for j in range(d):
            coordinate = state + _RECORD_ROWS * (j + 1)
            # Subtracting x* only keeps the sums small.
            error = block.trajectory[step_index * d + j] - block.optimum[j]
            coordinate[_ERROR_SUM] += error
            coordinate[_BATCH_SUM] = carry * coordinate[_BATCH_SUM] + error
            deviation = coordinate[_BATCH_SUM] * inverse_length - coordinate[_WEIGHTED_MEAN]
            coordinate[_WEIGHTED_MEAN] += relative_weight * deviation
            coordinate[_WEIGHTED_SQUARES] += weight * (1.0 - relative_weight) * deviation * deviation


@CompiledKernel
def _report_variance(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    n = block.start_step
    has_batches = read_struct(_BatchSchedule, constants, 0).scale > 0
    for j in range(block.d):
        coordinate = state + _RECORD_ROWS * (j + 1)
        deviation = coordinate[_WEIGHTED_MEAN] - coordinate[_ERROR_SUM] / n
        total = coordinate[_WEIGHTED_SQUARES] + state[_WEIGHT_SUM] * deviation * deviation
        block.scratch[j] = total / state[_LENGTH_SUM] if has_batches else total / n / n


def build_running_means_observer(d: int, scale: float = 0.0, power: float = 1.0) -> Observer:
    """Return the observer for batches that start at ⌊scale·kᵖ⌋, or by default for a single batch."""
    return Observer(
        _update_sums,
        _report_variance,
        _BatchSchedule(scale, power),
        output_count=1,
        state_rows=_RECORD_ROWS * (d + 1),
        scratch_rows=d,
    )
