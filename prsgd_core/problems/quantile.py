"""Quantile regression."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from prsgd_core.kernel.jit import jit_or_numpy
from prsgd_core.kernel.simd import Float64x8, broadcast, where
from prsgd_core.problems.covariates import Covariates
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.noises import NoisyProblem
from prsgd_core.problems.population import Population
from prsgd_core.settings import SettingsError, inherit_field
from prsgd_core.typing import FloatArray


@jit_or_numpy
def _compute_derivatives(
    linear_predictor: Float64x8, y: Float64x8, tau: float
) -> tuple[Float64x8, Float64x8]:
    return where(y < linear_predictor, 1.0 - tau, -tau), broadcast(0.0)


def _compute_smoothed_second_derivative(
    density: Callable[[FloatArray], FloatArray], quantile: float, offset: FloatArray
) -> FloatArray:
    return density(quantile + offset)


class QuantileProblem(NoisyProblem):
    """The τ-quantile of y = aᵀx + ε. Its intercept is that of x, moved by the τ-quantile of ε.

    The loss has no sample Hessian, so accumulators take gradients, and no interval may need one.

    >>> QuantileProblem(d=1, tau=0.975).population.optimum.round(2).tolist()
    [2.46]
    """

    LOSS: ClassVar[Loss] = Loss("Quantile", _compute_derivatives, step_cost_ns=0, has_hessian=False)

    kind: Literal["quantile"] = Field(default="quantile", title="Problem", description="The problem.")
    intercept: bool = inherit_field(NoisyProblem, "intercept", default=True, description="It must be true.")
    tau: float = Field(
        default=0.5,
        ge=0.001,
        le=0.999,
        title="τ, quantile",
        description="The fraction of responses below the fit.",
    )

    @model_validator(mode="after")
    def _validate_linear_quantile(self) -> Self:
        if not self.intercept:
            raise SettingsError(
                "intercept = false is not allowed; quantile regression requires an intercept."
            )
        if not self.noise_distribution.quantile:
            raise SettingsError(
                f'noise = "{self.noise}" is not allowed with quantile regression, because its quantiles '
                "are not linear in the covariates; choose another noise."
            )
        return self

    def build_population(self, covariates: Covariates) -> Population:
        noise = self.noise_distribution
        tau = self.tau
        second_moment = covariates.second_moment
        assert noise.quantile
        assert noise.density
        quantile = noise.quantile(tau)
        return Population(
            self.LOSS,
            covariates.build_sampler(noise.response),
            optimum=covariates.coefficients + quantile * np.eye(self.d)[0],
            hessian=noise.density(np.array(quantile)) * second_moment,
            noise_covariance=tau * (1 - tau) * second_moment,
            start=np.zeros(self.d),
            parameter=tau,
            covariates=covariates.distribution,
            is_symmetric=tau == 0.5,
            smoothed_second_derivative=partial(_compute_smoothed_second_derivative, noise.density, quantile),
        )
