"""A⁻¹h and A^(−½)h for a matrix that changes too fast to reuse an eigenbasis.

Lanczos's method reduces A to a small tridiagonal T = VᵀAV, with one matrix-vector product per row of T. It
stops when the conjugate-gradient residual of Ay = h is within tolerance. Then φ(A)h ≈ ‖h‖·Vφ(T)e₁.
"""

import math

import numpy as np

from prsgd_core.kernel.jit import jit_inline, jit_inline_ir
from prsgd_core.kernel.matrices import multiply_matrix_vector, multiply_packed
from prsgd_core.kernel.simd import Float64x8, VectorPointer, broadcast, pack_mask, sqrt, where
from prsgd_core.typing import FloatArray

NODE_COUNT = 40


def _build_root_quadrature(min_eigenvalue: float = 1e-13) -> FloatArray:
    """Return rows (s², w) such that λ^(−½) = Σ w/(λ + s²) to 10⁻⁹, for λ in [min_eigenvalue, 1].

    This is the midpoint rule for (2/π)∫ds/(λ + s²), after a change of variable that makes the integrand
    even about both endpoints, so that the error decays exponentially in `NODE_COUNT`.
    """
    length = math.log(4 / math.sqrt(min_eigenvalue))
    u = (np.arange(NODE_COUNT) + 0.5) * length / NODE_COUNT
    s = math.sqrt(min_eigenvalue) * np.sinh(u) / -np.expm1(2 * (u - length))
    jacobian = s * (1 / np.tanh(u) + 1 / np.tanh(length - u) - 1)
    return np.column_stack([s * s, 2 / math.pi * jacobian * length / NODE_COUNT])


ROOT_QUADRATURE = _build_root_quadrature()


def count_scratch_rows(d: int) -> int:
    """Return the number of scratch rows that `apply_power` needs."""
    return (d + 4) * d + (d + 2) * NODE_COUNT


@jit_inline
def _compute_dot_product(first: VectorPointer, second: VectorPointer, d: int) -> Float64x8:
    total = broadcast(0.0)
    for i in range(d):
        total += first[i] * second[i]
    return total


@jit_inline_ir
def _tridiagonalise(
    matrix: VectorPointer,
    d: int,
    tolerance: Float64x8,
    vectors: VectorPointer,
    diagonal: VectorPointer,
    off_diagonal: VectorPointer,
    projections: VectorPointer,
) -> tuple[int, Float64x8]:
    """Extend V from its first vector until every lane has converged, and return T's order and trace.

    A converged lane gains only zero vectors and a decoupled block of T, so other lanes do not affect it.
    """
    residual = _compute_dot_product(vectors, vectors, d)
    pivot = broadcast(1.0)
    trace = broadcast(0.0)
    active_mask = residual > 0.0
    norm = broadcast(0.0)
    order = 0
    while True:
        current_vector = vectors + order * d
        next_vector = vectors + (order + 1) * d
        multiply_packed(matrix, current_vector, next_vector, d)
        diagonal_entry = _compute_dot_product(current_vector, next_vector, d)
        previous_vector = vectors + max(order - 1, 0) * d
        diagonal[order] = where(active_mask, diagonal_entry, 1.0)
        off_diagonal[order] = 0.0
        trace += diagonal_entry
        order += 1
        if order == d:
            return order, trace
        for i in range(d):
            next_vector[i] -= diagonal_entry * current_vector[i] + norm * previous_vector[i]
        # Reorthogonalise: with rounding errors in V, d iterations would not guarantee convergence.
        multiply_matrix_vector(vectors, d, 1, next_vector, projections, order, d, False)
        for j in range(order):
            projections[j] = -projections[j]
        multiply_matrix_vector(vectors, 1, d, projections, next_vector, d, order, True)
        pivot = diagonal_entry - norm * norm / pivot
        norm = sqrt(_compute_dot_product(next_vector, next_vector, d))
        residual *= norm / abs(pivot)
        active_mask = active_mask & (residual > tolerance)
        if not pack_mask(active_mask):
            return order, trace
        norm = where(active_mask, norm, 0.0)
        off_diagonal[order - 1] = norm
        scale = where(active_mask, 1.0 / norm, 0.0)
        for i in range(d):
            next_vector[i] *= scale


@jit_inline_ir
def _compute_first_column(
    diagonal: VectorPointer,
    off_diagonal: VectorPointer,
    order: int,
    trace: Float64x8,
    power: float,
    out: VectorPointer,
    scratch: VectorPointer,
) -> None:
    """Set out = T^(−power)e₁, by one tridiagonal solve for power 1, or one per quadrature node for ½."""
    node_count = 1 if power == 1 else NODE_COUNT
    root_trace = sqrt(trace)
    terms = scratch
    pivots = scratch + node_count
    for s in range(node_count):
        terms[s] = broadcast(1.0) if power == 1 else ROOT_QUADRATURE[s, 1] * root_trace
        pivots[order * node_count + s] = 0.0
    shift_scale = broadcast(0.0) if power == 1 else trace
    for j in range(order - 1, -1, -1):
        row = pivots + j * node_count
        diagonal_entry = diagonal[j]
        squared_off_diagonal = off_diagonal[j] * off_diagonal[j]
        for s in range(node_count):
            row[s] = 1.0 / (
                diagonal_entry
                + ROOT_QUADRATURE[s, 0] * shift_scale
                - squared_off_diagonal * row[node_count + s]
            )
    for j in range(order):
        total = broadcast(0.0)
        multiplier = -off_diagonal[j]
        for s in range(node_count):
            term = terms[s] * pivots[j * node_count + s]
            total += term
            terms[s] = multiplier * term
        out[j] = total


@jit_inline_ir
def apply_power(
    matrix: VectorPointer,
    d: int,
    power: float,
    h: VectorPointer,
    out: VectorPointer,
    tolerance: Float64x8,
    scratch: VectorPointer,
) -> None:
    """Set out = A^(−power)h for a packed A. `power` is 1 or ½, and `tolerance` is a relative residual."""
    diagonal = scratch
    off_diagonal = scratch + d
    column = scratch + 2 * d
    vectors = scratch + 3 * d
    h_norm = sqrt(_compute_dot_product(h, h, d))
    scale = where(h_norm > 0.0, 1.0 / h_norm, 0.0)
    for i in range(d):
        vectors[i] = scale * h[i]
    order, trace = _tridiagonalise(matrix, d, tolerance, vectors, diagonal, off_diagonal, column)
    _compute_first_column(diagonal, off_diagonal, order, trace, power, column, vectors + (d + 1) * d)
    for j in range(order):
        column[j] *= h_norm
    multiply_matrix_vector(vectors, 1, d, column, out, d, order, False)
