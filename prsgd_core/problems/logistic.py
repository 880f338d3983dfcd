"""Logistic regression."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from prsgd_core.kernel.block import Block, CompiledKernel, NoConstants
from prsgd_core.kernel.exponential import exp
from prsgd_core.kernel.jit import jit_or_numpy
from prsgd_core.kernel.simd import Float64x8, UInt64Pointer, VectorPointer, where
from prsgd_core.problems.covariates import Covariates, SyntheticProblem
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.population import Population
from prsgd_core.problems.sampling import ResponseKernel, compute_uniform, get_response_inputs, set_response
from prsgd_core.typing import FloatArray


@jit_or_numpy
def _compute_derivatives(
    linear_predictor: Float64x8, y: Float64x8, parameter: float
) -> tuple[Float64x8, Float64x8]:
    probability = 1.0 / (1.0 + exp(-linear_predictor))
    return probability - y, probability * (1.0 - probability)


def _compute_loss(linear_predictor: FloatArray, y: FloatArray) -> FloatArray:
    return np.logaddexp(0, linear_predictor) - y * linear_predictor


@CompiledKernel
def _draw_responses(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    for step_index in range(block.step_count):
        inputs = get_response_inputs(block, step_index)
        # At y = 0, the first derivative is P(y = 1).
        probability, _ = _compute_derivatives(inputs.signal, 0.0, 0.0)
        set_response(block, step_index, where(compute_uniform(inputs) < probability, 1.0, 0.0))


class LogisticProblem(SyntheticProblem):
    """Logistic regression, where y is 1 with probability 1/(1 + exp(−aᵀx*)) and otherwise 0.

    >>> LogisticProblem(d=1).population.hessian.round(3).tolist()
    [[0.211]]
    """

    LOSS: ClassVar[Loss] = Loss(
        "Logistic",
        _compute_derivatives,
        step_cost_ns=6,
        value=_compute_loss,
        response="class",
        no_optimum_message="The two classes are separated by",
    )

    kind: Literal["logistic"] = Field(default="logistic", title="Problem", description="The problem.")

    def build_population(self, covariates: Covariates) -> Population:
        return covariates.build_likelihood_population(
            self.LOSS, ResponseKernel(_draw_responses, NoConstants(), normal_count=2)
        )
