"""Least squares."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from prsgd_core.kernel.jit import jit_or_numpy
from prsgd_core.kernel.simd import Float64x8, broadcast
from prsgd_core.problems.covariates import Covariates
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.noises import NoisyProblem
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray


@jit_or_numpy
def _compute_derivatives(
    linear_predictor: Float64x8, y: Float64x8, parameter: float
) -> tuple[Float64x8, Float64x8]:
    return linear_predictor - y, broadcast(1.0)


def _compute_loss(linear_predictor: FloatArray, y: FloatArray) -> FloatArray:
    return (linear_predictor - y) ** 2 / 2


class LinearProblem(NoisyProblem):
    """Least squares on y = aᵀx* + ε, with normal covariates a and x* = (0.5/√d)(+1, −1, …).

    >>> round(LinearProblem(d=3, condition_number=4).population.condition_number, 6)
    4.0
    """

    LOSS: ClassVar[Loss] = Loss(
        "Least squares", _compute_derivatives, step_cost_ns=0, is_quadratic=True, value=_compute_loss
    )

    kind: Literal["linear"] = Field(default="linear", title="Problem", description="The problem.")

    def build_population(self, covariates: Covariates) -> Population:
        noise = self.noise_distribution
        return Population(
            self.LOSS,
            covariates.build_sampler(noise.response),
            optimum=covariates.coefficients,
            hessian=covariates.second_moment,
            noise_covariance=noise.covariance(covariates),
            start=np.zeros(self.d),
            covariates=covariates.distribution,
            is_symmetric=noise.is_symmetric or not self.intercept,
        )
