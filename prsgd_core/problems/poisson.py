"""Poisson regression, with the log link."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants
from prsgd_core.kernel.exponential import exp
from prsgd_core.kernel.jit import jit_or_numpy
from prsgd_core.kernel.simd import Float64x8, UInt64Pointer, VectorPointer, broadcast, pack_mask, where
from prsgd_core.problems.covariates import Covariates, SyntheticProblem
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.population import Population
from prsgd_core.problems.sampling import ResponseKernel, compute_uniform, get_response_inputs, set_response
from prsgd_core.settings import SettingsError
from prsgd_core.typing import FloatArray

# The limit on Var(aᵀx*). It keeps mean counts far below 700, up to which `_draw_responses` is exact.
_MAX_SIGNAL_VARIANCE = 0.64


@jit_or_numpy
def _compute_derivatives(
    linear_predictor: Float64x8, y: Float64x8, parameter: float
) -> tuple[Float64x8, Float64x8]:
    mean = exp(linear_predictor)
    return mean - y, mean


def _compute_loss(linear_predictor: FloatArray, y: FloatArray) -> FloatArray:
    return exp(linear_predictor) - y * linear_predictor


def _bound_second_derivative(linear_predictor: FloatArray, y: FloatArray) -> FloatArray:
    """Return max(mean, y): the second derivative is the mean, and a step moves the mean towards y."""
    return np.asarray(np.maximum(exp(linear_predictor), y))


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    """Draw by inversion: subtract the probabilities of 0, 1, 2, … from a uniform until it is negative."""
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        mean = exp(inputs.signal)
        count = broadcast(0.0)
        k = 0.0
        probability = exp(-mean)
        remaining = compute_uniform(inputs) - probability
        is_unfinished = remaining > 0.0
        while pack_mask(is_unfinished):
            k += 1.0
            probability *= mean * (1 / k)
            count = where(is_unfinished, k, count)
            remaining = remaining - probability
            is_unfinished = (remaining > 0.0) & (probability > 0.0)
        set_response(block, step_index, count)


class PoissonProblem(SyntheticProblem):
    """Poisson regression, where y is a count with mean exp(aᵀx*).

    >>> PoissonProblem(d=1).population.hessian.round(3).tolist()
    [[1.416]]
    """

    LOSS: ClassVar[Loss] = Loss(
        "Poisson",
        _compute_derivatives,
        step_cost_ns=5,
        max_second_derivative=_bound_second_derivative,
        value=_compute_loss,
        response="count",
        no_optimum_message="The rows with a count of 0 are separated by",
    )

    kind: Literal["poisson"] = Field(default="poisson", title="Problem", description="The problem.")

    @model_validator(mode="after")
    def _validate_population(self) -> Self:
        self.population  # noqa: B018  Makes `build_population` raise here, not at the first run.
        return self

    def build_population(self, covariates: Covariates) -> Population:
        if covariates.signal_variance > _MAX_SIGNAL_VARIANCE:
            raise SettingsError(
                f"correlation = {self.correlation:g} makes the Poisson means span too many decades; "
                "it must be above −0.4."
            )
        return covariates.build_likelihood_population(
            self.LOSS, ResponseKernel(_draw_responses, NoConstants(), normal_count=2)
        )
