"""Sums of outer products vvᵀ, at close to the processor's peak throughput.

Vectors are zero-padded to a multiple of four. A sum is stored as its lower triangle of 4 × 4 tiles. A
block's vectors are stored as a panel of shape (padded length / 4, step_count, 4). One tile then stays in
registers while all of the block's steps are added to it.
"""

from typing import Any

from prsgd_core.kernel.jit import jit_inline, jit_internal, jit_or_numpy
from prsgd_core.kernel.matrices import get_row_offset
from prsgd_core.kernel.simd import Float64x8, VectorPointer


@jit_or_numpy
def get_padded_length(d: int) -> int:
    """Return d rounded up to a multiple of four."""
    return (d + 3) & ~3


@jit_or_numpy
def count_sum_rows(d: int) -> int:
    """Return the number of rows in a tiled sum."""
    return 16 * get_row_offset(get_padded_length(d) >> 2)


@jit_inline
def get_panel_index(j: int, step_index: int, step_count: int) -> int:
    """Return the index in a panel of coordinate j of the vector at `step_index`."""
    return (j & ~3) * step_count + 4 * step_index + (j & 3)


@jit_inline
def _load_four(pointer: VectorPointer) -> Any:
    return pointer[0], pointer[1], pointer[2], pointer[3]


@jit_inline
def _add_multiple(total: Any, factor: Float64x8, v: Any) -> Any:
    return (
        total[0] + factor * v[0],
        total[1] + factor * v[1],
        total[2] + factor * v[2],
        total[3] + factor * v[3],
    )


@jit_inline
def _store_four(pointer: VectorPointer, values: Any) -> None:
    pointer[0], pointer[1], pointer[2], pointer[3] = values


@jit_internal
def add_outer_products(total: VectorPointer, panel: VectorPointer, step_count: int, d: int) -> None:
    """Zero the padding of `panel`, and add vvᵀ to `total` for each of its vectors."""
    for j in range(d, get_padded_length(d)):
        for step_index in range(step_count):
            panel[get_panel_index(j, step_index, step_count)] = 0.0
    for i in range(0, d, 4):
        for j in range(0, i + 1, 4):
            left, right = panel + i * step_count, panel + j * step_count
            row_0, row_1, row_2, row_3 = (
                _load_four(total),
                _load_four(total + 4),
                _load_four(total + 8),
                _load_four(total + 12),
            )
            for offset in range(0, 4 * step_count, 4):
                u, v = _load_four(left + offset), _load_four(right + offset)
                row_0, row_1 = _add_multiple(row_0, u[0], v), _add_multiple(row_1, u[1], v)
                row_2, row_3 = _add_multiple(row_2, u[2], v), _add_multiple(row_3, u[3], v)
            _store_four(total, row_0)
            _store_four(total + 4, row_1)
            _store_four(total + 8, row_2)
            _store_four(total + 12, row_3)
            total = total + 16


@jit_inline
def get_sum_entry(total: VectorPointer, i: int, j: int) -> Float64x8:
    """Return entry (i, j) of a tiled sum, for j ≤ i."""
    return total[16 * (get_row_offset(i >> 2) + (j >> 2)) + 4 * (i & 3) + (j & 3)]
