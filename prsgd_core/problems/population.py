"""A problem's population: its loss, optimum, sandwich covariance and sampler."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, NamedTuple, cast

import numpy as np

from prsgd_core.kernel.block import Sampler
from prsgd_core.problems.loss import Loss
from prsgd_core.typing import FloatArray

INTERCEPT = "(intercept)"
_SAMPLE_ROWS = 4096
_MAX_CACHE_ENTRIES = 256


class NormalDistribution(NamedTuple):
    """The distribution of a synthetic problem's covariates."""

    mean: FloatArray
    covariance: FloatArray


@dataclass(frozen=True, eq=False)
class Population:
    """The mean loss F(x) = E f(aᵀx, y) + ½·penalty·‖x‖², over `rows` or over normal `covariates`."""

    loss: Loss
    sampler: Sampler
    optimum: FloatArray  # x*
    hessian: FloatArray  # H
    noise_covariance: FloatArray  # S
    start: FloatArray  # x₁
    penalty: float = 0.0
    parameter: float = 0.0  # The loss's parameter, such as τ.
    rows: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))  # A table's (a, y).
    covariates: NormalDistribution | None = None
    # Whether the gradient at x* is as likely as its negative, given the sample Hessian.
    is_symmetric: bool = False
    # For a loss with no sample Hessian: aᵀ(x − x*) → the second derivative of its mean over y.
    smoothed_second_derivative: Callable[[FloatArray], FloatArray] | None = None
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def d(self) -> int:
        """The number of coefficients."""
        return len(self.optimum)

    def compute_derivatives(
        self, linear_predictor: FloatArray, y: FloatArray | float = 0.0
    ) -> tuple[FloatArray, FloatArray]:
        """Return the loss's first and second derivatives at each linear predictor."""
        first_derivative, second_derivative = self.loss.derivatives(linear_predictor, y, self.parameter)
        return first_derivative, second_derivative * np.ones_like(linear_predictor)

    def compute_gradients(self, a: FloatArray, y: FloatArray, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's gradient and second derivative. `x` is (d,), or (rows, d) for one per row."""
        first_derivative, second_derivative = self.compute_derivatives(np.einsum("...j,...j->...", a, x), y)
        return first_derivative[:, None] * a + self.penalty * x, second_derivative

    def compute_second_derivatives(self, a: FloatArray, offset: FloatArray | float = 0.0) -> FloatArray:
        """Return the mean loss's second derivative for each row of `a`, at aᵀx* + offset."""
        linear_predictor = a @ self.optimum
        if self.smoothed_second_derivative:
            return self.smoothed_second_derivative(np.zeros_like(linear_predictor) + offset)
        _, second_derivative = self.compute_derivatives(linear_predictor + offset)
        return second_derivative

    def compute_third_derivatives(self, a: FloatArray) -> FloatArray:
        """Return the mean loss's third derivative for each row of `a` at x*, by central differences."""
        return (self.compute_second_derivatives(a, 1e-5) - self.compute_second_derivatives(a, -1e-5)) / 2e-5

    @property
    def sample(self) -> tuple[FloatArray, FloatArray]:
        """The (a, y) for estimating expectations: a table's rows, or fixed antithetic a with E[y | a]."""
        if self.covariates is None:
            return self.rows[:, :-1], self.rows[:, -1]
        eigenvalues, eigenvectors = np.linalg.eigh(self.covariates.covariance)
        covariance_root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
        z = np.random.default_rng(0).standard_normal((_SAMPLE_ROWS // 2, self.d))
        a = self.covariates.mean + np.r_[z, -z] @ covariance_root
        return a, self.compute_derivatives(a @ self.optimum)[0]

    @cached_property
    def inverse_hessian(self) -> FloatArray:
        """H⁻¹."""
        return np.asarray(np.linalg.inv(self.hessian))

    @cached_property
    def sandwich(self) -> FloatArray:
        """V = H⁻¹SH⁻¹."""
        return self.inverse_hessian @ self.noise_covariance @ self.inverse_hessian

    @cached_property
    def spectrum(self) -> FloatArray:
        """The eigenvalues of H, in ascending order."""
        return np.asarray(np.linalg.eigvalsh(self.hessian))

    @cached_property
    def digest(self) -> str:
        """A checksum of the rows, which the settings do not determine."""
        return hashlib.sha256(self.rows.data).hexdigest()

    @property
    def condition_number(self) -> float:
        """The ratio of H's extreme eigenvalues."""
        return float(self.spectrum[-1] / self.spectrum[0])

    def get_or_compute(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Return the value cached on this population under `key`, calling `compute` on a miss."""
        if len(self._cache) > _MAX_CACHE_ENTRIES:
            self._cache.clear()
        value = self._cache.get(key)
        if value is None:
            value = self._cache[key] = compute()
        return value


def cache_per_population[Function: Callable[..., Any]](function: Function) -> Function:
    """Cache a function of a population on the population, so that no cache keeps a user's rows alive."""

    @wraps(function)
    def call_cached(population: Population, *arguments: Hashable) -> Any:
        return population.get_or_compute(
            (function.__module__, function.__qualname__, arguments), lambda: function(population, *arguments)
        )

    return cast(Function, call_cached)
