"""Standard normal noise."""

import numpy as np
from scipy.special import ndtri

from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer
from prsgd_core.problems.noises.noise import Noise
from prsgd_core.problems.sampling import ResponseKernel, get_response_inputs, set_response
from prsgd_core.typing import FloatArray


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        set_response(block, step_index, inputs.signal + inputs.first_normal)


def _compute_density(z: FloatArray) -> FloatArray:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def make_normal_noise(degrees: float) -> Noise:
    """Return the noise ε ~ N(0, 1)."""
    return Noise(
        "Normal", ResponseKernel(_draw_responses, NoConstants(), normal_count=1), ndtri, _compute_density
    )
