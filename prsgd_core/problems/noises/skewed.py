"""Exponential noise, centred."""

import math

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer
from prsgd_core.problems.noises.noise import Noise
from prsgd_core.problems.sampling import (
    ResponseKernel,
    compute_chi_squared,
    get_response_inputs,
    set_response,
)
from prsgd_core.typing import FloatArray


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        noise = 0.5 * compute_chi_squared(inputs) - 1.0  # ½χ²₂ is Exp(1).
        set_response(block, step_index, inputs.signal + noise)


def _compute_quantile(tau: float) -> float:
    return -math.log1p(-tau) - 1


def _compute_density(z: FloatArray) -> FloatArray:
    return np.where(z > -1, np.exp(-abs(z + 1)), 0.0)


def make_skewed_noise(degrees: float) -> Noise:
    """Return the noise ε = Exp(1) − 1."""
    return Noise(
        "Skewed",
        ResponseKernel(_draw_responses, NoConstants(), normal_count=2),
        _compute_quantile,
        _compute_density,
        is_symmetric=False,
    )
