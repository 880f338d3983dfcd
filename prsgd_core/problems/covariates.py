"""The base of all synthetic problems: normal covariates, their fields, and the true coefficients."""

from dataclasses import dataclass
from threading import Lock
from typing import ClassVar, Literal, Self

import numpy as np
from cachetools import LRUCache, cached
from pydantic import Field, model_validator
from scipy.linalg import eigvalsh, toeplitz
lazy from scipy.optimize import brentq  # An eager import would add 0.17 s to every process start.

from prsgd_core.kernel.block import Sampler
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.population import INTERCEPT, NormalDistribution, Population
from prsgd_core.problems.sampling import ResponseKernel, build_covariate_sampler
from prsgd_core.settings import Settings, SettingsError
from prsgd_core.typing import FloatArray


def build_normal_quadrature(node_count: int, half_range: float) -> tuple[FloatArray, FloatArray]:
    """Return nodes and weights for a mean over N(0, 1). On a uniform grid the error decays exponentially."""
    z = np.linspace(-half_range, half_range, node_count)
    density = np.exp(-z * z / 2)
    return z, density / density.sum()


@dataclass(frozen=True)
class Covariates:
    """The distribution of a, the x that generates the responses, and the heteroskedastic direction u."""

    distribution: NormalDistribution
    recurrence: FloatArray  # A row for each coordinate: aⱼ = offset + carry·aⱼ₋₁ + scale·zⱼ.
    coefficients: FloatArray
    direction: FloatArray

    @property
    def second_moment(self) -> FloatArray:
        """E[aaᵀ]."""
        return self.distribution.covariance + np.outer(self.distribution.mean, self.distribution.mean)

    @property
    def signal_variance(self) -> float:
        """The variance of aᵀx."""
        return float(self.coefficients @ self.distribution.covariance @ self.coefficients)

    def build_sampler(self, response: ResponseKernel) -> Sampler:
        """Return a sampler that draws these covariates and then runs `response`."""
        return build_covariate_sampler(
            np.column_stack([self.recurrence, self.coefficients, self.direction]), response
        )

    def build_likelihood_population(self, loss: Loss, response: ResponseKernel) -> Population:
        """Return the population whose responses follow the loss's likelihood, so that S = H.

        Given aᵀx, a is normal with a fixed covariance, so H is a one-dimensional quadrature.
        """
        mean, covariance = self.distribution
        x = self.coefficients
        deviation = np.sqrt(self.signal_variance)
        z, weights = build_normal_quadrature(1001, 12)
        _, second_derivatives = loss.derivatives(mean @ x + deviation * z, 0.0, 0.0)
        weights = weights * second_derivatives
        predictor_slope = covariance @ x / (deviation or 1)
        conditional_means = mean + z[:, None] * predictor_slope
        hessian = (
            weights.sum() * (covariance - np.outer(predictor_slope, predictor_slope))
            + (conditional_means.T * weights) @ conditional_means
        )
        return Population(
            loss,
            self.build_sampler(response),
            optimum=x,
            hessian=hessian,
            noise_covariance=hessian,
            start=np.zeros_like(x),
            covariates=self.distribution,
        )


class SyntheticProblem(Settings):
    """A problem with a ~ N(0, Σ), whose responses come from x = (0.5/√d)(+1, −1, …)."""

    LOSS: ClassVar[Loss]

    kind: str
    d: int = Field(default=5, ge=1, le=500, title="d, dimension", description="The number of coefficients.")
    correlation: float | None = Field(
        default=None,
        ge=-0.999,
        le=0.999,
        title="Correlation",
        description="r in the covariates' Σⱼₖ = r^|j−k|. Give this or condition_number; with neither, Σ = I.",
    )
    condition_number: float | None = Field(
        default=None,
        ge=1,
        le=10**8,
        title="κ, condition number",
        description="The ratio of the extreme eigenvalues of the covariates' Σ, the largest being 1.",
    )
    shape: Literal["scaled", "correlated"] = Field(
        default="scaled",
        title="Shape",
        description="The source of the condition number: unequal scales, which a diagonal "
        "preconditioner can correct, or correlation, which it cannot.",
    )
    intercept: bool = Field(
        default=False, title="Intercept", description="Makes the first covariate the constant 1."
    )

    @model_validator(mode="after")
    def _validate_conditioning(self) -> Self:
        kappa = self.condition_number
        if self.correlation is not None and kappa is not None:
            raise SettingsError(
                f"correlation = {self.correlation:g} and condition_number = {kappa:g} are both given; "
                "set only one."
            )
        if kappa not in (None, 1):
            if self.d == 1:
                raise SettingsError(f"condition_number = {kappa:g} is not allowed at d = 1; it must be 1.")
            if self.d == 2 and self.intercept and self.shape == "correlated":
                raise SettingsError(
                    f"condition_number = {kappa:g} needs two covariates to correlate; with an "
                    'intercept, d must be at least 3 or shape must be "scaled".'
                )
        return self

    def build_population(self, covariates: Covariates) -> Population:
        """Return the population for these covariates. Each subclass implements this."""
        raise NotImplementedError

    @property
    def population(self) -> Population:
        """The problem's optimum, H and S, and its sampler."""
        return _get_population(self)

    @property
    def terms(self) -> list[str]:
        """The coefficients' names."""
        names = [f"x{j + 1}" for j in range(self.d)]
        if self.intercept:
            names[0] = INTERCEPT
        return names

    def notes(self) -> list[str]:
        """Return a message for each field that has no effect."""
        if self.shape != "scaled" and not self.condition_number:
            return ["shape has no effect without condition_number."]
        return []


def _solve_correlation(kappa: float, size: int) -> tuple[float, float]:
    """Return the r at which Σⱼₖ = r^|j−k| has condition number `kappa`, and Σ's largest eigenvalue."""

    def compute_eigenvalues(r: float) -> FloatArray:
        return np.asarray(eigvalsh(toeplitz(r ** np.arange(size))))

    def compute_residual(r: float) -> float:
        eigenvalues = compute_eigenvalues(r)
        return float(eigenvalues[-1] - kappa * eigenvalues[0])

    r = brentq(compute_residual, 0, 1, xtol=1e-16)
    return r, compute_eigenvalues(r)[-1]


def _build_covariates(problem: SyntheticProblem) -> Covariates:
    d = problem.d
    kappa = problem.condition_number or 1.0
    intercept_count = int(problem.intercept)
    r = problem.correlation or 0.0
    variances = np.ones(d)
    if kappa > 1 and problem.shape == "scaled":
        variances = np.geomspace(1, 1 / kappa, d)
    elif kappa > 1:
        r, max_eigenvalue = _solve_correlation(kappa, d - intercept_count)
        variances[intercept_count:] /= max_eigenvalue
    deviations = np.sqrt(variances)
    covariance = toeplitz(r ** np.arange(d)) * np.outer(deviations, deviations)

    offset = np.zeros(d)
    carry = np.full(d, r)
    scale = deviations * np.sqrt(1 - r * r)
    # The first random covariate starts the autoregression.
    carry[: intercept_count + 1] = 0
    scale[: intercept_count + 1] = deviations[: intercept_count + 1]
    if problem.intercept:
        offset[0] = 1
        scale[0] = 0
        covariance[0] = covariance[:, 0] = 0

    x = 0.5 / np.sqrt(d) * (-1.0) ** np.arange(d)
    u = np.linspace(0.6, 1.6, d)
    recurrence = np.column_stack([offset, carry, scale])
    return Covariates(NormalDistribution(offset, covariance), recurrence, x, u / np.linalg.norm(u))


# Entries are weighted by d², since each population holds a few d × d matrices.
@cached(LRUCache(10**6, getsizeof=lambda population: 10**4 + population.d**2), lock=Lock())
def _get_population(problem: SyntheticProblem) -> Population:
    return problem.build_population(_build_covariates(problem))
