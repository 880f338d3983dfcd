"""The full-matrix stepper for the late steps of a long run, at a third of the eigenbasis stepper's cost.

When Q is the unweighted mean of Gaussian aaᵀ, it changes by a small, known amount that is independent of the
noise. So P is computed once per window of steps, whose aaᵀ are summed and merged into Q at the window's end.
Q stays exact, and P lags it by about `_MAX_RELATIVE_LAG` in each direction.
"""

import math
from typing import NamedTuple

from prsgd_core.kernel.block import Block, CompiledKernel, get_block_length
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.eigenbasis import DRIFT, Eigenbasis, measure_drift, update_basis, view_basis
from prsgd_core.kernel.jit import jit_inline, jit_inline_ir
from prsgd_core.kernel.matrices import change_basis, get_row_offset, multiply_matrix_vector, multiply_packed
from prsgd_core.kernel.simd import Float64x8, UInt64Pointer, VectorPointer, broadcast, pack_mask
from prsgd_core.methods.accumulator import AccumulatorConfig
from prsgd_core.methods.full_matrix_steppers import (
    begin_vector_step,
    export_state,
    get_drift_limit,
    update_all_coordinates,
)
from prsgd_core.methods.method import StepperStage
from prsgd_core.methods.step import ROWS_PER_COORDINATE, StepConstants, build_step_constants
from prsgd_core.problems.population import Population

_MAX_RELATIVE_LAG = 3e-4
_MIN_DIMENSION = 12


class _LaggedConstants(NamedTuple):
    step_constants: StepConstants
    power: float
    ridge: float
    gain_shift: float


def find_start_step(arm: AccumulatorConfig, population: Population) -> float:
    """Return the first step whose window spans d steps and so amortises P's O(d³); inf if inapplicable."""
    d = population.d
    is_unweighted_mean = arm.input == "hessian" and arm.gains.scale == arm.gains.exponent == 1
    if d < _MIN_DIMENSION or not (
        is_unweighted_mean and population.covariates and population.loss.is_quadratic
    ):
        return math.inf
    window_length = max(get_block_length(d), 2 ** math.ceil(math.log2(d)))
    return (
        2
        * window_length
        * math.ceil(math.sqrt(window_length * (d + 1)) / _MAX_RELATIVE_LAG / (2 * window_length))
    )


def build_stage(arm: AccumulatorConfig, population: Population, power: float) -> StepperStage:
    """Return this stepper as the last stage of a resolved arm."""
    constants = _LaggedConstants(build_step_constants(arm), power, float(arm.ridge), arm.gain_shift)
    return StepperStage(find_start_step(arm, population), _step_block, _record_snapshot, constants)


def count_extra_rows(d: int) -> int:
    """Return the rows after the eigenbasis: the count of unmerged steps, their packed sum, and packed P."""
    return 1 + d * (d + 1)


@jit_inline
def _view_window(basis: Eigenbasis) -> tuple[VectorPointer, VectorPointer, VectorPointer]:
    """Return pointers to the count of unmerged steps, their sum of aaᵀ, and P."""
    pending_count = basis.divided_differences + get_row_offset(basis.d)
    return pending_count, pending_count + 1, pending_count + (1 + get_row_offset(basis.d))


@jit_inline_ir
def _get_window_length(completed_steps: int, d: int) -> int:
    """Return a power of two, so that every window ends at a block boundary."""
    length = 1
    while 2 * length * (d + 1) <= (_MAX_RELATIVE_LAG * completed_steps) ** 2:
        length *= 2
    return length


@jit_inline
def _merge_window(
    basis: Eigenbasis, arm: _LaggedConstants, completed_steps: int, packed: VectorPointer
) -> Float64x8:
    """Merge the window's sum into the mean `packed`, and return the window's weight in that mean."""
    pending_count, pending_sum, _ = _view_window(basis)
    weight = 1.0 / (completed_steps + arm.gain_shift)
    window_weight = pending_count[0] * weight
    for k in range(get_row_offset(basis.d)):
        packed[k] += weight * pending_sum[k] - window_weight * packed[k]
    return window_weight


@jit_inline_ir
def _start_window(
    basis: Eigenbasis, arm: _LaggedConstants, completed_steps: int, scratch: VectorPointer
) -> None:
    """Merge the finished window into Q, recompute P, and reset the window."""
    d = basis.d
    pending_count, pending_sum, preconditioner = _view_window(basis)
    change_basis(pending_sum, basis.vectors, d, 1, scratch, d)
    window_weight = _merge_window(basis, arm, completed_steps, basis.matrix)
    for i in range(d):
        basis.matrix[get_row_offset(i) + i] += window_weight * arm.ridge
    # Basis updates are rare at this stage, so a tighter drift limit costs little.
    basis.status[DRIFT] = measure_drift(basis)
    limit = broadcast(get_drift_limit(d) / 16)
    if pack_mask(basis.status[DRIFT] > limit):
        update_basis(basis, arm.power, basis.status[DRIFT] > limit, 0.25 * limit)
    for k in range(get_row_offset(d)):
        preconditioner[k] = basis.divided_differences[k] * basis.matrix[k]
    for i in range(d):
        k = get_row_offset(i) + i
        preconditioner[k] += (
            basis.mapped_eigenvalues[i] - basis.divided_differences[k] / basis.inverse_eigenvalues[i]
        )
    change_basis(preconditioner, basis.vectors, 1, d, scratch, d)
    for k in range(1 + get_row_offset(d)):  # The count and the sum are contiguous.
        pending_count[k] = 0.0


@CompiledKernel
def _step_block(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    arm = read_struct(_LaggedConstants, constants, 0)
    d = block.d
    scratch = block.scratch
    basis = view_basis(state + d * ROWS_PER_COORDINATE, d)
    pending_count, pending_sum, preconditioner = _view_window(basis)
    if block.start_step % _get_window_length(block.start_step, d) == 0:
        _start_window(basis, arm, block.start_step, scratch)
    for step_index in range(block.step_count):
        step = begin_vector_step(block, arm.step_constants, state, step_index)
        multiply_packed(preconditioner, scratch + 2 * d, scratch + 3 * d, d)
        update_all_coordinates(block, arm.step_constants, step, state, scratch + 3 * d)
    for i in range(d):  # Add the block's aaᵀ to row i of the window's sum.
        for step_index in range(block.step_count):
            scratch[step_index] = block.draws[step_index * (d + 1) + i]
        multiply_matrix_vector(
            block.draws, 1, d + 1, scratch, pending_sum + get_row_offset(i), i + 1, block.step_count, True
        )
    pending_count[0] += block.step_count


@CompiledKernel
def _record_snapshot(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    arm = read_struct(_LaggedConstants, constants, 0)
    d = block.d
    export_state(block, arm.ridge, state)
    basis = view_basis(state + d * ROWS_PER_COORDINATE, d)
    _merge_window(basis, arm, block.start_step, block.scratch + d)
