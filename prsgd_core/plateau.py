"""The first-order limits of √n‖Rₙ‖, NMSE and coverage under a constant gain.

With P drawn from its stationary distribution and P̄ = E[P], the limit is normal with covariance
V_ρ = H⁻¹P̄⁻¹E[PSP]P̄⁻¹H⁻¹, and √n·Rₙ tends to N(0, V_ρ − V). The two means have no closed form,
so they are sampled, and the prediction has a Monte Carlo error.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_banded

from prsgd_core.arm import Arm
from prsgd_core.execution.api import draws
from prsgd_core.experiment import Experiment, Problem
from prsgd_core.predictions import compute_expected_norm, predict_normal_limit
from prsgd_core.problems.population import Population
from prsgd_core.settings import SettingsError
from prsgd_core.statistics import estimate_mean
from prsgd_core.tuning.linearisation import get_mean_input, resolve_limit_settings
from prsgd_core.typing import FloatArray

__all__ = ["constant_gain_plateau", "has_plateau"]
_MEASURES = ["scaled_remainder", "nmse", "coverage"]
_CHAIN_COUNT = 8
_VALUES_PER_CHAIN = 100_000
_MIN_GAIN = 0.01
_MIN_RELATIVE_RIDGE = 1e-9  # As a fraction of H's largest eigenvalue.


class _ChainMoments(NamedTuple):
    """Means along one Markov chain of the accumulator."""

    preconditioner: FloatArray  # E[P]
    preconditioned_noise: FloatArray  # E[PSP]


def _estimate_chain_moments(
    population: Population, arm: Arm, input_vectors: FloatArray, burn_in: int
) -> _ChainMoments:
    """Run the accumulator on the inputs vvᵀ, for each row v of `input_vectors`, and skip `burn_in` steps."""
    rho = arm.first_gain
    limit = arm.limit
    mean_input = get_mean_input(population, limit)
    if limit.full_matrix:
        inputs = input_vectors[:, :, None] * input_vectors[:, None, :]
        # States much closer than 1/ρ steps are strongly correlated, and each costs an eigendecomposition.
        stride = math.ceil(0.25 / rho)
    else:
        mean_input = np.diag(mean_input)
        inputs = input_vectors**2
        stride = 1
    # Qₜ − (1 − ρ)Qₜ₋₁ = ρWₜ, with Q₀ = E[W], is a bidiagonal system.
    right_side = rho * inputs.reshape(len(inputs), -1)
    right_side[0] += (1 - rho) * mean_input.ravel()
    diagonals = np.outer([1, rho - 1], np.ones(len(right_side)))
    states = solve_banded((1, 0), diagonals, right_side, check_finite=False)
    q = states[burn_in::stride].reshape(-1, *mean_input.shape)
    if limit.full_matrix:
        p = limit.compute_preconditioner(q)
        return _ChainMoments(p.mean(axis=0), (p @ population.noise_covariance @ p).mean(axis=0))
    p = (q + limit.ridge) ** -limit.power
    return _ChainMoments(np.diag(p.mean(axis=0)), population.noise_covariance * (p.T @ p) / len(p))


def _predict_measures(population: Population, chains: list[_ChainMoments], level: float) -> FloatArray:
    """Return the limit of each of `_MEASURES`, from the pooled moments of `chains`."""
    preconditioner = np.mean([chain.preconditioner for chain in chains], axis=0)
    preconditioned_noise = np.mean([chain.preconditioned_noise for chain in chains], axis=0)
    inverse_drift = np.linalg.inv(preconditioner @ population.hessian)
    covariance = inverse_drift @ preconditioned_noise @ inverse_drift.T
    limits = {
        "scaled_remainder": compute_expected_norm(covariance - population.sandwich),
        **predict_normal_limit(population, np.zeros(population.d), covariance, level),
    }
    return np.array([limits[measure] for measure in _MEASURES])


def has_plateau(problem: Problem, arm: Arm) -> bool:
    """Return whether the arm's plateau can be predicted.

    It requires least squares on normal covariates. A gain below 0.01 mixes too slowly to sample, and
    without a ridge E[P] may not exist.

    >>> from prsgd_core import LinearProblem
    >>> has_plateau(LinearProblem(), Arm(method="sa_rmsprop"))
    False
    """
    population = problem.population
    if not (population.covariates and population.loss.is_quadratic):
        return False
    if not (arm.definition.has_accumulator and arm.gain == "constant" and arm.first_gain >= _MIN_GAIN):
        return False
    ridge = resolve_limit_settings(population, arm).limit.ridge
    return bool(ridge > _MIN_RELATIVE_RIDGE * population.spectrum[-1])


def constant_gain_plateau(problem: Problem, arm: Arm, level: float = 0.95) -> pd.Series:
    """Predict the `scaled_remainder`, `nmse` and `coverage` of a constant gain, each with its `_se`.

    Args:
        problem: A linear problem.
        arm: An arm for which `has_plateau` is true.
        level: The level of the oracle's intervals.

    Example:
        >>> from prsgd_core import LinearProblem
        >>> arm = Arm(method="sa_rmsprop", gain="constant", gain_scale=0.5, ridge=0.1)
        >>> bool(constant_gain_plateau(LinearProblem(), arm).nmse > 1)
        True

    References:
        docs/mathematics.md, "Derived here, to first order".
    """
    if not has_plateau(problem, arm):
        raise SettingsError(
            'The plateau needs a linear problem, an SA method with gain = "constant", '
            f"a gain_scale of at least {_MIN_GAIN:g}, "
            f"and a ridge above {_MIN_RELATIVE_RIDGE:g} times H's largest eigenvalue."
        )
    population = problem.population
    arm = resolve_limit_settings(population, arm).replace(burn_in=0)
    chain_burn_in = math.ceil(5 / arm.first_gain)
    state_size = population.d**2 if arm.limit.full_matrix else population.d
    n = 2 * chain_burn_in + _VALUES_PER_CHAIN // state_size
    experiment = Experiment(n=n, replications=_CHAIN_COUNT, problem=problem, arms=(arm,))
    chains = []
    for replication in range(_CHAIN_COUNT):
        a, y = draws(experiment, replication)
        gradients, curvature = population.compute_gradients(a, y, population.optimum)
        input_vectors = np.sqrt(curvature)[:, None] * a if arm.input == "hessian" else gradients
        chains.append(_estimate_chain_moments(population, arm, input_vectors, chain_burn_in))

    # One short chain would underestimate P's variance, so they are pooled. The jackknife gives the error.
    pooled = _predict_measures(population, chains, level)
    leave_one_out = np.array(
        [_predict_measures(population, chains[:k] + chains[k + 1 :], level) for k in range(_CHAIN_COUNT)]
    )
    estimates, standard_errors = estimate_mean(_CHAIN_COUNT * pooled - (_CHAIN_COUNT - 1) * leave_one_out)
    labels = _MEASURES + [f"{measure}_se" for measure in _MEASURES]
    return pd.Series(np.concatenate([estimates, standard_errors]), labels)
