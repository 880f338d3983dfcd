"""Draws for synthetic problems: one kernel draws the covariates, and a second draws the responses."""

import math
from typing import Any, NamedTuple

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, Sampler
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.exponential import exp
from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.rng import fill_normals
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    Float64Pointer,
    Float64x8,
    UInt64Pointer,
    VectorPointer,
    broadcast,
    cast_to_uint64_pointer,
)
from prsgd_core.typing import FloatArray

# The columns of a coordinate's coefficients: aⱼ = offset + carry·aⱼ₋₁ + scale·zⱼ, and then xⱼ and uⱼ.
_OFFSET, _CARRY, _SCALE, _X, _U = range(5)
_COLUMN_COUNT = 5
_INPUT_ROWS = 4  # The scratch rows of one step's `ResponseInputs`.


class ResponseKernel(NamedTuple):
    """A kernel that calls `set_response` for each step of a block, and the normals that it uses per step."""

    kernel: CompiledKernel
    constants: Any
    normal_count: int  # 1 or 2.


class ResponseInputs(NamedTuple):
    """The values from which a step's response is computed."""

    signal: Float64x8  # aᵀx, for the x that generates the data.
    projection: Float64x8  # aᵀu, for the direction u of heteroskedasticity.
    first_normal: Float64x8  # A standard normal.
    second_normal: Float64x8  # An independent one if `normal_count` is 2.


class _CovariateConstants(NamedTuple):
    coefficients: Float64Pointer  # (d, _COLUMN_COUNT)
    normal_count: int


@CompiledKernel
def _draw_covariates(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    recurrence = read_struct(_CovariateConstants, constants, 0)
    d = block.d
    normals_per_step = d + recurrence.normal_count
    fill_normals(
        stream, block.draws, block.step_count * normals_per_step, cast_to_uint64_pointer(block.scratch)
    )
    for step_index in range(block.step_count):
        z = block.draws + step_index * normals_per_step
        a = block.draws + step_index * (d + 1)
        out = block.scratch + _INPUT_ROWS * step_index
        covariate = signal = projection = broadcast(0.0)
        for j in range(d):
            row = recurrence.coefficients + _COLUMN_COUNT * j
            covariate = row[_OFFSET] + row[_SCALE] * z[j] + row[_CARRY] * covariate
            a[j] = covariate
            signal += row[_X] * covariate
            projection += row[_U] * covariate
        out[0], out[1], out[2], out[3] = ResponseInputs(signal, projection, z[d], z[normals_per_step - 1])


@jit_inline
def get_response_inputs(block: Block, step_index: int) -> ResponseInputs:
    """Return the inputs that `_draw_covariates` wrote to scratch for `step_index`."""
    row = block.scratch + _INPUT_ROWS * step_index
    return ResponseInputs(row[0], row[1], row[2], row[3])


@jit_inline
def compute_chi_squared(inputs: ResponseInputs) -> Float64x8:
    """Return the sum of squares of a step's two normals, which is χ² with two degrees of freedom."""
    return inputs.first_normal * inputs.first_normal + inputs.second_normal * inputs.second_normal


@jit_inline
def compute_uniform(inputs: ResponseInputs) -> Float64x8:
    """Return a uniform draw from (0, 1], computed from a step's two normals."""
    return exp(-0.5 * compute_chi_squared(inputs))


@jit_inline
def set_response(block: Block, step_index: int, y: Float64x8) -> None:
    """Write the response `y` after the step's covariates."""
    block.draws[step_index * (block.d + 1) + block.d] = y


def build_covariate_sampler(coefficients: FloatArray, response: ResponseKernel) -> Sampler:
    """Return the sampler for a (d, 5) table of recurrence `coefficients`, followed by `response`."""
    d = len(coefficients)
    recurrence = _CovariateConstants(np.ascontiguousarray(coefficients), response.normal_count)
    calls = (_draw_covariates, recurrence), (response.kernel, response.constants)
    rejection_rows = math.ceil((d + 2) / LANE_COUNT)  # `fill_normals` needs one word per normal.
    return Sampler(calls, scratch_rows=max(_INPUT_ROWS, rejection_rows))
