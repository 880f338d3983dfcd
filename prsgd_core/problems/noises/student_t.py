"""Student's t noise, scaled to unit variance.

The draws use Bailey's polar formula (Mathematics of Computation 62, 1994), with two normals
supplying its angle and its radius.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, stdtrit

from prsgd_core.kernel.block import Block, CompiledKernel
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.exponential import exp
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer, sqrt, where
from prsgd_core.problems.noises.noise import Noise
from prsgd_core.problems.sampling import (
    ResponseKernel,
    compute_chi_squared,
    get_response_inputs,
    set_response,
)
from prsgd_core.typing import FloatArray


class _StudentConstants(NamedTuple):
    degrees: float


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    degrees = read_struct(_StudentConstants, constants, 0).degrees
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        u = compute_chi_squared(inputs) * (1 / degrees)
        # (eᵘ − 1)/u, by its series where the subtraction would cancel.
        exprel = where(u > 1e-5, (exp(u) - 1.0) / u, 1.0 + 0.5 * u)
        set_response(
            block, step_index, inputs.signal + inputs.first_normal * sqrt(exprel * (1 - 2 / degrees))
        )


def _compute_quantile(degrees: float, tau: float) -> float:
    return math.sqrt(1 - 2 / degrees) * float(stdtrit(degrees, tau))


def _compute_density(degrees: float, z: FloatArray) -> FloatArray:
    log_shape = -(degrees + 1) / 2 * np.log1p(z * z / (degrees - 2))
    return np.asarray(np.exp(log_shape - betaln(0.5, degrees / 2)) / math.sqrt(degrees - 2))


def make_student_t_noise(degrees: float) -> Noise:
    """Return the noise ε = √(1 − 2/ν)·t, with ν degrees of freedom."""
    response = ResponseKernel(_draw_responses, _StudentConstants(degrees), normal_count=2)
    return Noise(
        "Student's t", response, partial(_compute_quantile, degrees), partial(_compute_density, degrees)
    )
