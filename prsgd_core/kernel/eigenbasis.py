"""A full-matrix accumulator, stored in the eigenbasis of a recent value.

With U orthogonal, Uᵀ(Q + ridge·I)U = Λ + E exactly. While the drift ‖Λ^(−½)EΛ^(−½)‖_F is small,
φ(Λ + E) ≈ φ(Λ) + K∘E, where K holds the divided differences of φ. When the drift grows, Jacobi rotations
update the basis. They need only one or two sweeps on a nearly diagonal matrix, and unlike LAPACK they
vectorise across lanes.
"""

from typing import NamedTuple

import numpy as np

from prsgd_core.kernel.jit import jit_inline, jit_inline_ir, jit_internal
from prsgd_core.kernel.matrices import change_basis, get_row_offset
from prsgd_core.kernel.simd import Float64x8, Maskx8, VectorPointer, broadcast, pack_mask, sqrt, where
from prsgd_core.typing import FloatArray

_MAX_SWEEPS = 30
# Rows of `Eigenbasis.status`.
DRIFT = 0  # The squared drift.
EXPECTED_DRIFT = 1  # The expected squared drift since the last update shared by all lanes.
STIFFNESS = 2  # An exponentially decaying maximum of ηaᵀPa times the loss's second derivative.
_STATUS_ROWS = 3


class Eigenbasis(NamedTuple):
    """Pointers into an arm's state. The symmetric matrices are packed."""

    d: int
    status: VectorPointer
    inverse_eigenvalues: VectorPointer  # 1/λ
    mapped_eigenvalues: VectorPointer  # φ(λ)
    vectors: VectorPointer  # One eigenvector per matrix row.
    matrix: VectorPointer  # Λ + E
    divided_differences: VectorPointer  # K


def count_state_rows(d: int) -> int:
    """Return the number of state rows in an eigenbasis."""
    return _STATUS_ROWS + 2 * d + d * d + 2 * get_row_offset(d)


def build_initial_state(d: int, initial_eigenvalue: float) -> FloatArray:
    """Return the state for Q + ridge·I = initial_eigenvalue·I.

    The infinite drift forces an update at first use, which fills in 1/λ, φ(λ) and K. The stiffness starts
    above the overshoot limit of 2, so the first steps use the tight tolerances.
    """
    packed_identity = np.eye(d)[np.tril_indices(d)]
    status = np.zeros(_STATUS_ROWS)
    status[DRIFT] = np.inf
    status[STIFFNESS] = 2.5
    return np.concatenate(
        [
            status,
            np.zeros(2 * d),
            np.eye(d).ravel(),
            initial_eigenvalue * packed_identity,
            np.zeros_like(packed_identity),
        ]
    )


@jit_inline
def view_basis(state: VectorPointer, d: int) -> Eigenbasis:
    """Return pointers into a state with the layout of `build_initial_state`."""
    vectors = state + (_STATUS_ROWS + 2 * d)
    matrix = vectors + d * d
    return Eigenbasis(
        d=d,
        status=state,
        inverse_eigenvalues=state + _STATUS_ROWS,
        mapped_eigenvalues=state + (_STATUS_ROWS + d),
        vectors=vectors,
        matrix=matrix,
        divided_differences=matrix + get_row_offset(d),
    )


@jit_inline
def _rotate_pair(first: VectorPointer, second: VectorPointer, cosine: Float64x8, sine: Float64x8) -> None:
    x, y = first[0], second[0]
    first[0], second[0] = cosine * x - sine * y, sine * x + cosine * y


@jit_inline_ir
def _run_jacobi_sweep(basis: Eigenbasis, update_mask: Maskx8, skip_threshold: Float64x8) -> None:
    """Zero each off-diagonal entry once. Lanes outside `update_mask` get an exact identity rotation."""
    d = basis.d
    matrix = basis.matrix
    for q in range(1, d):
        row_q = matrix + get_row_offset(q)
        for p in range(q):
            row_p = matrix + get_row_offset(p)
            entry = row_q[p]
            rotation_mask = update_mask & (entry * entry > skip_threshold * row_p[p] * row_q[q])
            if not pack_mask(rotation_mask):
                continue
            half_gap = 0.5 * (row_q[q] - row_p[p])
            radius = sqrt(half_gap * half_gap + entry * entry)
            tangent = where(rotation_mask, entry / (half_gap + where(half_gap < 0.0, -radius, radius)), 0.0)
            cosine = 1.0 / sqrt(1.0 + tangent * tangent)
            sine = tangent * cosine
            row_p[p] -= tangent * entry
            row_q[q] += tangent * entry
            row_q[p] = where(rotation_mask, 0.0, entry)
            for k in range(p):
                _rotate_pair(row_p + k, row_q + k, cosine, sine)
            for k in range(p + 1, q):
                _rotate_pair(matrix + (get_row_offset(k) + p), row_q + k, cosine, sine)
            for k in range(q + 1, d):
                _rotate_pair(matrix + (get_row_offset(k) + p), matrix + (get_row_offset(k) + q), cosine, sine)
            for k in range(d):
                _rotate_pair(basis.vectors + (p * d + k), basis.vectors + (q * d + k), cosine, sine)


@jit_internal
def measure_drift(basis: Eigenbasis) -> Float64x8:
    """Return the squared drift, ‖Λ^(−½)EΛ^(−½)‖²_F."""
    drift = broadcast(0.0)
    for i in range(basis.d):
        row = basis.matrix + get_row_offset(i)
        weighted_squares = broadcast(0.0)
        for j in range(i):
            weighted_squares += row[j] * row[j] * basis.inverse_eigenvalues[j]
        relative_change = row[i] * basis.inverse_eigenvalues[i] - 1.0
        drift += 2.0 * basis.inverse_eigenvalues[i] * weighted_squares + relative_change * relative_change
    return drift


@jit_inline
def _reset_eigenvalues(basis: Eigenbasis, update_mask: Maskx8) -> None:
    """Set Λ to the matrix's diagonal, and remeasure the drift, in the lanes of `update_mask`."""
    for i in range(basis.d):
        basis.inverse_eigenvalues[i] = where(
            update_mask, 1.0 / basis.matrix[get_row_offset(i) + i], basis.inverse_eigenvalues[i]
        )
    basis.status[DRIFT] = where(update_mask, measure_drift(basis), basis.status[DRIFT])


@jit_internal
def update_basis(basis: Eigenbasis, power: float, update_mask: Maskx8, target_drift: Float64x8) -> None:
    """Reduce the squared drift below `target_drift` in the masked lanes, and recompute φ(λ) and K."""
    _reset_eigenvalues(basis, update_mask)
    for _ in range(_MAX_SWEEPS):
        update_mask = update_mask & (basis.status[DRIFT] > target_drift)
        if not pack_mask(update_mask):
            break
        _run_jacobi_sweep(basis, update_mask, target_drift / (basis.d * basis.d))
        _reset_eigenvalues(basis, update_mask)
    for i in range(basis.d):
        row = basis.divided_differences + get_row_offset(i)
        mapped_eigenvalue = basis.inverse_eigenvalues[i] if power == 1 else sqrt(basis.inverse_eigenvalues[i])
        basis.mapped_eigenvalues[i] = mapped_eigenvalue
        for j in range(i + 1):
            product = mapped_eigenvalue * basis.mapped_eigenvalues[j]
            row[j] = (
                -product
                if power == 1
                else -product * product / (mapped_eigenvalue + basis.mapped_eigenvalues[j])
            )


@jit_inline_ir
def export_accumulator(basis: Eigenbasis, ridge: float, scratch: VectorPointer, out: VectorPointer) -> None:
    """Write Q to `out`, packed and in the original basis. `scratch` needs d² + 2d rows."""
    for k in range(get_row_offset(basis.d)):
        out[k] = basis.matrix[k]
    change_basis(out, basis.vectors, 1, basis.d, scratch, basis.d)
    for i in range(basis.d):
        out[get_row_offset(i) + i] -= ridge
