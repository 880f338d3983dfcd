"""The sample gradient in compiled code, for any registered loss."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prsgd_core.kernel.block import Block, LossConstants
from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.simd import Float64x8, VectorPointer, broadcast, pack_mask, sqrt, where
from prsgd_core.problems import LOSSES
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.population import Population
from prsgd_core.settings import SettingsError

_COMPILED_LOSSES = tuple(LOSSES.values())


def build_loss_constants(population: Population) -> LossConstants:
    """Return the population's loss in the form of `Block.loss`."""
    if population.loss not in _COMPILED_LOSSES:
        raise SettingsError(
            f"The loss {population.loss.title!r} is not compiled into the kernel, which has "
            f"{', '.join(LOSSES)}; add its problem to SYNTHETIC_PROBLEMS in the source."
        )
    return LossConstants(_COMPILED_LOSSES.index(population.loss), population.parameter, population.penalty)


def _build_loss_dispatcher(losses: Sequence[Loss]) -> Callable[..., tuple[Float64x8, Float64x8]]:
    """Compile a function that returns the first and second derivatives of `losses[loss_index]`.

    The branch is perfectly predicted, and avoids compiling each stepper once per loss.
    """
    compute_derivatives = losses[0].derivatives
    dispatch_remaining = _build_loss_dispatcher(losses[1:]) if losses[1:] else None

    def dispatch_loss(
        loss_index: int, linear_predictor: Float64x8, y: Float64x8, parameter: float
    ) -> tuple[Float64x8, Float64x8]:
        if dispatch_remaining is not None and loss_index > 0:
            return dispatch_remaining(loss_index - 1, linear_predictor, y, parameter)
        return compute_derivatives(linear_predictor, y, parameter)

    # Machine code from different cache files must not share a symbol name.
    dispatch_loss.__qualname__ += str(len(losses))
    return jit_inline(dispatch_loss)


compute_loss_derivatives = _build_loss_dispatcher(_COMPILED_LOSSES)


class GradientFactors(NamedTuple):
    """The scalar factors of a sample gradient and Hessian.

    After clipping, g = first_derivative·a + penalty_factor·x. The Hessian is second_derivative·aaᵀ +
    penalty·I.
    """

    first_derivative: Float64x8
    penalty_factor: Float64x8
    second_derivative: Float64x8
    linear_predictor: Float64x8


@jit_inline
def compute_gradient(
    block: Block, clip: float, a: VectorPointer, iterate: VectorPointer, stride: int
) -> GradientFactors:
    """Return the gradient for the draw `a` at an `iterate` with that row `stride`, clipped if `clip` > 0."""
    linear_predictor = odd_predictor = a_squared = odd_a_squared = broadcast(0.0)
    for j in range(1, block.d, 2):  # Two partial sums halve the latency of the step's critical path.
        linear_predictor = linear_predictor + a[j - 1] * iterate[(j - 1) * stride]
        odd_predictor = odd_predictor + a[j] * iterate[j * stride]
        a_squared = a_squared + a[j - 1] * a[j - 1]
        odd_a_squared = odd_a_squared + a[j] * a[j]
    if block.d & 1:
        last_covariate = a[block.d - 1]
        linear_predictor = linear_predictor + last_covariate * iterate[(block.d - 1) * stride]
        a_squared = a_squared + last_covariate * last_covariate
    linear_predictor += odd_predictor
    first_derivative, second_derivative = compute_loss_derivatives(
        block.loss.loss_index, linear_predictor, a[block.d], block.loss.parameter
    )
    penalty_factor = broadcast(block.loss.penalty)
    if clip > 0:
        squared_norm = first_derivative * first_derivative * (a_squared + odd_a_squared)
        if block.loss.penalty > 0:
            squared_norm += 2.0 * penalty_factor * first_derivative * linear_predictor
            for j in range(block.d):
                squared_norm += penalty_factor * penalty_factor * iterate[j * stride] * iterate[j * stride]
        if pack_mask(squared_norm > clip * clip):
            clip_factor = where(squared_norm > clip * clip, clip / sqrt(squared_norm), 1.0)
            first_derivative = first_derivative * clip_factor
            penalty_factor = penalty_factor * clip_factor
    return GradientFactors(first_derivative, penalty_factor, second_derivative, linear_predictor)
