"""The two steppers that update a full-matrix preconditioner at every step.

While the gain is too large to reuse an eigenbasis, `step_with_lanczos` keeps the identity as the basis and
solves each step from scratch. `step_with_eigenbasis` then runs at O(d²) per step.
"""

from typing import NamedTuple

from prsgd_core.kernel.block import Block, CompiledKernel, get_schedule_value
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.eigenbasis import (
    DRIFT,
    EXPECTED_DRIFT,
    STIFFNESS,
    Eigenbasis,
    export_accumulator,
    update_basis,
    view_basis,
)
from prsgd_core.kernel.jit import jit_inline, jit_inline_ir, jit_or_numpy
from prsgd_core.kernel.lanczos import apply_power
from prsgd_core.kernel.matrices import get_row_offset, multiply_matrix_vector
from prsgd_core.kernel.simd import Float64x8, UInt64Pointer, VectorPointer, broadcast, pack_mask, sqrt, where
from prsgd_core.methods.accumulator import AccumulatorConstants
from prsgd_core.methods.step import (
    NO_PERTURBATION,
    ROWS_PER_COORDINATE,
    M,
    StepConstants,
    StepInputs,
    begin_step,
    get_gradient_coordinate,
    update_coordinate,
)

# The limits on the squared drift and on the Lanczos residual while errors are amplified.
_TIGHT_DRIFT = 1e-15
_TIGHT_RESIDUAL = 1e-10
_DEFAULT_RESIDUAL = 2e-5
LARGE_GAIN = 0.5  # The value of ρ·d above which the tight limits apply.


@jit_or_numpy
def get_drift_limit(d: int) -> float:
    """Return the limit on the squared drift. The truncation error is spread over d coordinates."""
    return 0.05**2 * min(d / 12, 2.0)


@jit_inline
def _select_tolerance(basis: Eigenbasis, rho: float, default: float, tight: float) -> Float64x8:
    """Return `tight` where overshooting steps or a large gain amplify errors, and otherwise `default`."""
    return where(basis.status[STIFFNESS] > 2.0, tight, tight if rho * basis.d > LARGE_GAIN else default)


@jit_inline_ir
def _update_accumulator(
    basis: Eigenbasis, v: VectorPointer, weight: Float64x8, diagonal_shift: float, rho: float
) -> None:
    """Set matrix = (1 − ρ)·matrix + ρ·(weight·vvᵀ + diagonal_shift·I)."""
    for i in range(basis.d):
        row = basis.matrix + get_row_offset(i)
        scaled_v = rho * weight * v[i]
        for j in range(i + 1):
            row[j] = (1.0 - rho) * row[j] + scaled_v * v[j]
        row[i] += rho * diagonal_shift


@jit_inline_ir
def _apply_and_update_accumulator(
    basis: Eigenbasis,
    h: VectorPointer,
    out: VectorPointer,
    v: VectorPointer,
    weight: Float64x8,
    diagonal_shift: float,
    rho: float,
) -> None:
    """Set out = (φ(Λ) + K∘E)h, apply `_update_accumulator` and measure the drift, in one pass."""
    decay = 1.0 - rho
    drift = broadcast(0.0)
    for i in range(basis.d):
        row = basis.matrix + get_row_offset(i)
        differences = basis.divided_differences + get_row_offset(i)
        h_i = h[i]
        inverse_eigenvalue = basis.inverse_eigenvalues[i]
        scaled_v = rho * weight * v[i]
        total = weighted_squares = broadcast(0.0)
        for j in range(i):
            entry = row[j]
            correction = differences[j] * entry
            total += correction * h[j]
            out[j] += correction * h_i
            entry = decay * entry + scaled_v * v[j]
            row[j] = entry
            weighted_squares += entry * entry * basis.inverse_eigenvalues[j]
        out[i] = total + h_i * (
            basis.mapped_eigenvalues[i] + differences[i] * (row[i] - 1.0 / inverse_eigenvalue)
        )
        row[i] = decay * row[i] + scaled_v * v[i] + rho * diagonal_shift
        relative_change = row[i] * inverse_eigenvalue - 1.0
        drift += 2.0 * inverse_eigenvalue * weighted_squares + relative_change * relative_change
    basis.status[DRIFT] = drift


@jit_inline_ir
def _limit_drift(basis: Eigenbasis, power: float, rho: float) -> None:
    """Update the basis in the lanes whose drift exceeds the limit.

    An update costs as much for one lane as for eight, so at shared steps all lanes use a quarter of the
    limit. Those steps depend only on the gains, so no lane affects another.
    """
    status = basis.status
    d = basis.d
    expected_drift = status[EXPECTED_DRIFT] + rho * rho * d * (d + 1)
    is_shared_update = expected_drift > get_drift_limit(d)
    status[EXPECTED_DRIFT] = where(is_shared_update, 0.0, expected_drift)
    limit = _select_tolerance(basis, rho, get_drift_limit(d), _TIGHT_DRIFT)
    update_mask = status[DRIFT] > where(is_shared_update, 0.25 * limit, limit)
    if pack_mask(update_mask):
        update_basis(basis, power, update_mask, 0.25 * limit)


@jit_inline
def begin_vector_step(
    block: Block, step_constants: StepConstants, state: VectorPointer, step_index: int
) -> StepInputs:
    """Call `begin_step`, and write g, the diagonal of D^(−½) and their product to scratch[:3d]."""
    d = block.d
    scratch = block.scratch
    step = begin_step(block, step_constants, state, step_index)
    for j in range(d):
        g = get_gradient_coordinate(step, state, j)
        scale = (
            broadcast(1.0)
            if step_constants.perturbation == NO_PERTURBATION
            else 1.0 / sqrt(state[j * ROWS_PER_COORDINATE + M])
        )
        scratch[j] = g
        scratch[d + j] = scale
        scratch[2 * d + j] = scale * g
    return step


@jit_inline
def update_all_coordinates(
    block: Block, step_constants: StepConstants, step: StepInputs, state: VectorPointer, mapped: VectorPointer
) -> Float64x8:
    """Update every coordinate, given `mapped` = φ(Q + ridge·I)D^(−½)g, and return ηgᵀPg."""
    descent = broadcast(0.0)
    for j in range(block.d):
        displacement = step.eta * block.scratch[block.d + j] * mapped[j]
        descent += displacement * block.scratch[j]
        update_coordinate(block, step_constants, step, state, j, block.scratch[j], displacement)
    return descent


class _AccumulatorInput(NamedTuple):
    """W + ridge·I = weight·vvᵀ + diagonal_shift·I."""

    vector: VectorPointer
    weight: Float64x8
    diagonal_shift: float


@jit_inline
def _get_accumulator_input(block: Block, arm: AccumulatorConstants, step: StepInputs) -> _AccumulatorInput:
    if arm.has_gradient_input:
        return _AccumulatorInput(block.scratch, broadcast(1.0), arm.ridge)
    return _AccumulatorInput(step.a, step.gradient.second_derivative, arm.ridge + block.loss.penalty)


@jit_inline
def _update_stiffness(basis: Eigenbasis, step: StepInputs, descent: Float64x8) -> None:
    """Update the decaying maximum of second_derivative·ηaᵀPa. Above 2, a step increases the error."""
    first_derivative, penalty_factor, second_derivative, _ = step.gradient
    stiffness = (
        second_derivative * descent / (first_derivative * first_derivative + penalty_factor * penalty_factor)
    )
    decayed_maximum = 0.995 * basis.status[STIFFNESS]
    basis.status[STIFFNESS] = where(stiffness > decayed_maximum, stiffness, decayed_maximum)


@CompiledKernel
def step_with_lanczos(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Apply each step's preconditioner by Lanczos's method."""
    arm = read_struct(AccumulatorConstants, constants, 0)
    d = block.d
    scratch = block.scratch
    basis = view_basis(state + d * ROWS_PER_COORDINATE, d)
    scaled_gradient = scratch + 2 * d
    mapped = scratch + 3 * d
    for step_index in range(block.step_count):
        rho = get_schedule_value(block, arm.gain, step_index)
        step = begin_vector_step(block, arm.step_constants, state, step_index)
        tolerance = _select_tolerance(basis, rho, _DEFAULT_RESIDUAL, _TIGHT_RESIDUAL)
        apply_power(basis.matrix, d, arm.power, scaled_gradient, mapped, tolerance, scratch + 4 * d)
        vector, weight, diagonal_shift = _get_accumulator_input(block, arm, step)
        _update_accumulator(basis, vector, weight, diagonal_shift, rho)
        descent = update_all_coordinates(block, arm.step_constants, step, state, mapped)
        _update_stiffness(basis, step, descent)


@CompiledKernel
def step_with_eigenbasis(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Apply each step's preconditioner to first order about a recent eigenbasis."""
    arm = read_struct(AccumulatorConstants, constants, 0)
    d = block.d
    scratch = block.scratch
    basis = view_basis(state + d * ROWS_PER_COORDINATE, d)
    scaled_gradient = scratch + 2 * d
    v = scratch + 3 * d  # The accumulator's input vector, in the eigenbasis.
    # The scaled gradient in the eigenbasis, and later the direction in the original basis.
    h = scratch + 4 * d
    mapped = scratch + 5 * d
    for step_index in range(block.step_count):
        rho = get_schedule_value(block, arm.gain, step_index)
        step = begin_vector_step(block, arm.step_constants, state, step_index)
        vector, weight, diagonal_shift = _get_accumulator_input(block, arm, step)
        _limit_drift(basis, arm.power, rho)
        multiply_matrix_vector(basis.vectors, d, 1, vector, v, d, d, False)
        if arm.step_constants.perturbation != NO_PERTURBATION or (
            block.loss.penalty > 0 and not arm.has_gradient_input
        ):
            multiply_matrix_vector(basis.vectors, d, 1, scaled_gradient, h, d, d, False)
        else:  # The gradient is a multiple of `vector`, which is already rotated.
            multiple = broadcast(1.0) if arm.has_gradient_input else step.gradient.first_derivative
            for j in range(d):
                h[j] = multiple * v[j]
        _apply_and_update_accumulator(basis, h, mapped, v, weight, diagonal_shift, rho)
        multiply_matrix_vector(basis.vectors, 1, d, mapped, h, d, d, False)
        descent = update_all_coordinates(block, arm.step_constants, step, state, h)
        _update_stiffness(basis, step, descent)


@jit_inline_ir
def export_state(block: Block, ridge: float, state: VectorPointer) -> None:
    """Write each mⱼ, and then the packed Q, to scratch."""
    d = block.d
    out = block.scratch
    for j in range(d):
        out[j] = state[j * ROWS_PER_COORDINATE + M]
    basis = view_basis(state + d * ROWS_PER_COORDINATE, d)
    export_accumulator(basis, ridge, out + (d + get_row_offset(d)), out + d)


@CompiledKernel
def record_snapshot(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Run `export_state` as the snapshot kernel."""
    export_state(block, read_struct(AccumulatorConstants, constants, 0).ridge, state)
