"""Normal noise whose variance grows with the covariates, so that S ≠ H."""

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer, sqrt
from prsgd_core.problems.covariates import Covariates
from prsgd_core.problems.noises.noise import Noise
from prsgd_core.problems.sampling import ResponseKernel, get_response_inputs, set_response
from prsgd_core.typing import FloatArray

_BASE_DEVIATION = 0.35
_PROJECTION_SCALE = 0.8


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        noise = inputs.first_normal * sqrt(
            _BASE_DEVIATION**2 + _PROJECTION_SCALE**2 * inputs.projection * inputs.projection
        )
        set_response(block, step_index, inputs.signal + noise)


def _compute_covariance(covariates: Covariates) -> FloatArray:
    second_moment = covariates.second_moment
    u = covariates.direction
    mean = covariates.distribution.mean
    # E[(aᵀu)²aaᵀ] by Isserlis' theorem, with a correction for the nonzero mean.
    fourth_moment = (u @ second_moment @ u) * second_moment + 2 * np.outer(
        second_moment @ u, second_moment @ u
    )
    fourth_moment -= 2 * (u @ mean) ** 2 * np.outer(mean, mean)
    return _BASE_DEVIATION**2 * second_moment + _PROJECTION_SCALE**2 * fourth_moment


def make_heteroskedastic_noise(degrees: float) -> Noise:
    """Return normal noise with Var(ε | a) = 0.35² + 0.8²(aᵀu)²."""
    return Noise(
        "Heteroskedastic",
        ResponseKernel(_draw_responses, NoConstants(), normal_count=1),
        covariance=_compute_covariance,
    )
