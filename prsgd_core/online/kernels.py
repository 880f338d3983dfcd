"""Compiled passes over a block of BLOCK_SIZE rows.

Each SIMD lane takes one row, so a variable is `_VECTOR_COUNT` vectors. Arrays must be C-ordered float64.
"""

import numpy as np

from prsgd_core.kernel.jit import jit_entry_point
from prsgd_core.kernel.outer_products import (
    add_outer_products,
    count_sum_rows,
    get_padded_length,
    get_panel_index,
    get_sum_entry,
)
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    allocate_aligned_zeros,
    broadcast,
    cast_to_float64_pointer,
    get_vector_pointer,
    where,
)
from prsgd_core.typing import FloatArray

BLOCK_SIZE = 2000  # Rows are processed in whole blocks, so results do not depend on the chunk sizes.
_VECTOR_COUNT = BLOCK_SIZE // LANE_COUNT
_PANEL_SIZE = 25  # Vectors per outer-product panel. It must divide _VECTOR_COUNT, as must 5.


def standardize_features(block: FloatArray, centers: FloatArray, inverse_scales: FloatArray) -> FloatArray:
    """Standardize the features in place, and return Σ(u, uv, u², u²v²) for each variable.

    Here u is the standardized variable and v the standardized response, both clipped to [−1, 1].
    """
    moments = np.zeros((4, len(block), LANE_COUNT))
    _standardize_features(block, centers, inverse_scales, np.empty(BLOCK_SIZE), moments)
    return np.asarray(moments @ np.ones(LANE_COUNT))


@jit_entry_point
def _standardize_features(
    block: FloatArray,
    centers: FloatArray,
    inverse_scales: FloatArray,
    clipped_response: FloatArray,
    moments: FloatArray,
) -> None:
    variable_count, v, output = len(block), get_vector_pointer(clipped_response), get_vector_pointer(moments)
    for j in range(variable_count - 1, 0, -1):
        variable, center, inverse_scale = (
            get_vector_pointer(block) + j * _VECTOR_COUNT,
            centers[j],
            inverse_scales[j],
        )
        total = products = squares = squared_products = broadcast(0.0)
        for k in range(_VECTOR_COUNT):
            value = (variable[k] - center) * inverse_scale
            u = where(value > 1.0, 1.0, where(value < -1.0, -1.0, value))
            if j == variable_count - 1:
                v[k] = u
            else:
                variable[k] = value
            uv = u * v[k]
            total, products = total + u, products + uv
            squares, squared_products = squares + u * u, squared_products + uv * uv
        output[j], output[variable_count + j] = total, products
        output[2 * variable_count + j], output[3 * variable_count + j] = squares, squared_products


def compute_squared_norms(block: FloatArray, lower_triangle: FloatArray) -> FloatArray:
    """Return ‖lower_triangle·a‖² for each design vector a."""
    squared_norms = np.zeros(BLOCK_SIZE)
    _compute_squared_norms(block, lower_triangle, squared_norms)
    return squared_norms


@jit_entry_point
def _compute_squared_norms(block: FloatArray, lower_triangle: FloatArray, squared_norms: FloatArray) -> None:
    for k in range(0, _VECTOR_COUNT, 5):  # Five independent accumulators hide the addition latency.
        out = get_vector_pointer(squared_norms) + k
        for i in range(len(lower_triangle)):
            p = q = r = s = t = broadcast(0.0)
            for j in range(i + 1):
                a, w = get_vector_pointer(block) + (j * _VECTOR_COUNT + k), lower_triangle[i, j]
                p, q, r, s, t = p + w * a[0], q + w * a[1], r + w * a[2], s + w * a[3], t + w * a[4]
            out[0], out[1], out[2] = out[0] + p * p, out[1] + q * q, out[2] + r * r
            out[3], out[4] = out[3] + s * s, out[4] + t * t


def sum_outer_products(block: FloatArray, weights: FloatArray) -> FloatArray:
    """Return Σ weight²·aaᵀ over the design vectors a."""
    d = len(block) - 1
    total = np.empty((d, d))
    _sum_outer_products(
        block, weights, allocate_aligned_zeros(count_sum_rows(d) + _PANEL_SIZE * get_padded_length(d)), total
    )
    return total


@jit_entry_point
def _sum_outer_products(
    block: FloatArray, weights: FloatArray, scratch: FloatArray, total: FloatArray
) -> None:
    d = len(total)
    tiles, panel = get_vector_pointer(scratch), get_vector_pointer(scratch) + count_sum_rows(d)
    for k in range(0, _VECTOR_COUNT, _PANEL_SIZE):
        for j in range(d):
            variable, weight = (
                get_vector_pointer(block) + (j * _VECTOR_COUNT + k),
                get_vector_pointer(weights) + k,
            )
            for offset in range(_PANEL_SIZE):
                panel[get_panel_index(j, offset, _PANEL_SIZE)] = weight[offset] * variable[offset]
        add_outer_products(tiles, panel, _PANEL_SIZE, d)
    for i in range(d):
        for j in range(i + 1):
            panel[0], lane_sum = get_sum_entry(tiles, i, j), 0.0
            for lane in range(LANE_COUNT):
                lane_sum += cast_to_float64_pointer(panel)[lane]
            total[i, j] = total[j, i] = lane_sum
