"""The definition of an additive noise distribution."""

from collections.abc import Callable
from dataclasses import dataclass

from prsgd_core.problems.covariates import Covariates
from prsgd_core.problems.sampling import ResponseKernel
from prsgd_core.typing import FloatArray


def compute_homoskedastic_covariance(covariates: Covariates) -> FloatArray:
    """Return E[ε²aaᵀ] for unit-variance noise that is independent of the covariates."""
    return covariates.second_moment


@dataclass(frozen=True)
class Noise:
    """The distribution of ε in y = aᵀx + ε, with E[ε | a] = 0."""

    title: str
    response: ResponseKernel
    # The quantile function and the density; None if they depend on a.
    quantile: Callable[[float], float] | None = None
    density: Callable[[FloatArray], FloatArray] | None = None
    is_symmetric: bool = True
    covariance: Callable[[Covariates], FloatArray] = compute_homoskedastic_covariance  # E[ε²aaᵀ]
