"""Vectorised matrix products. A packed matrix is a symmetric matrix's lower triangle, row-major."""

from prsgd_core.kernel.jit import jit_inline_ir, jit_internal, jit_or_numpy
from prsgd_core.kernel.simd import VectorPointer, broadcast


@jit_or_numpy
def get_row_offset(i: int) -> int:
    """Return the offset of row i in a packed matrix, which is also the size of a packed i × i matrix."""
    return i * (i + 1) >> 1


@jit_internal
def multiply_matrix_vector(
    matrix: VectorPointer,
    row_stride: int,
    column_stride: int,
    vector: VectorPointer,
    out: VectorPointer,
    row_count: int,
    column_count: int,
    accumulate: bool,
) -> None:
    """Set out = matrix·vector for a strided matrix, or add the product to `out` if `accumulate`."""
    zero = broadcast(0.0)
    for i in range(0, row_count - 3, 4):  # Four rows share each load of the vector.
        entry = matrix + i * row_stride
        sum_0, sum_1, sum_2, sum_3 = (
            (out[i], out[i + 1], out[i + 2], out[i + 3]) if accumulate else (zero, zero, zero, zero)
        )
        for j in range(column_count):
            value = vector[j]
            sum_0 += entry[0] * value
            sum_1 += entry[row_stride] * value
            sum_2 += entry[2 * row_stride] * value
            sum_3 += entry[3 * row_stride] * value
            entry = entry + column_stride
        out[i], out[i + 1], out[i + 2], out[i + 3] = sum_0, sum_1, sum_2, sum_3
    for i in range(row_count & ~3, row_count):
        total = out[i] if accumulate else zero
        for j in range(column_count):
            total += matrix[i * row_stride + j * column_stride] * vector[j]
        out[i] = total


@jit_internal
def multiply_packed(packed: VectorPointer, vector: VectorPointer, out: VectorPointer, d: int) -> None:
    """Set out = packed·vector, reading each entry of the packed matrix once."""
    if d & 1:
        out[0] = packed[0] * vector[0]
    for i in range(d & 1, d, 2):  # Two rows share each update of `out`.
        row_0 = packed + get_row_offset(i)
        row_1 = packed + get_row_offset(i + 1)
        value_0 = vector[i]
        value_1 = vector[i + 1]
        sum_0 = row_0[i] * value_0 + row_1[i] * value_1
        sum_1 = row_1[i] * value_0 + row_1[i + 1] * value_1
        for j in range(i):
            entry_0 = row_0[j]
            entry_1 = row_1[j]
            value = vector[j]
            sum_0 += entry_0 * value
            sum_1 += entry_1 * value
            out[j] = out[j] + entry_0 * value_0 + entry_1 * value_1
        out[i], out[i + 1] = sum_0, sum_1


@jit_inline_ir
def _unpack_symmetric(packed: VectorPointer, dense: VectorPointer, d: int) -> None:
    for i in range(d):
        for j in range(i + 1):
            dense[i * d + j] = dense[j * d + i] = packed[get_row_offset(i) + j]


@jit_internal
def change_basis(
    packed: VectorPointer,
    basis: VectorPointer,
    row_stride: int,
    column_stride: int,
    scratch: VectorPointer,
    d: int,
) -> None:
    """Replace a packed X by BXBᵀ, where B is the strided `basis`. `scratch` needs d² + 2d rows."""
    dense = scratch
    row = scratch + d * d
    product = scratch + (d * d + d)
    _unpack_symmetric(packed, dense, d)
    for i in range(d):
        for j in range(d):
            row[j] = basis[i * row_stride + j * column_stride]
        multiply_matrix_vector(dense, d, 1, row, product, d, d, False)
        multiply_matrix_vector(
            basis, row_stride, column_stride, product, packed + get_row_offset(i), i + 1, d, False
        )
