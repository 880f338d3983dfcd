"""The objective that the search for automatic step sizes minimises. A lower score is better."""

import math

import numpy as np
from scipy.special import ndtr

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population
from prsgd_core.tuning.forecast import Forecast, forecast_average
from prsgd_core.tuning.linearisation import compute_drift_spectrum
from prsgd_core.tuning.transient import Transient
from prsgd_core.typing import FloatArray

_HULC_RUN_COUNT = 5  # The most probable count at the 95% level.
_HULC_WEIGHT = 0.25


def score_forecast(forecast: Forecast) -> FloatArray:
    """Return each candidate's NMSE, plus penalties for undercoverage and for a wide plug-in interval."""
    undercoverage = np.maximum(0.95 - forecast.worst_coverage, 0)
    excess_plugin_variance = np.maximum(forecast.plugin_variance_ratio - 1.2, 0)
    return forecast.nmse + 2 * undercoverage + excess_plugin_variance / 2


def _forecast_hulc_undercoverage(
    population: Population, arm: Arm, n: int, eta0: FloatArray, max_step: FloatArray, burn_in: int
) -> FloatArray:
    """Return the coverage that HulC loses to bias, in its worst coefficient.

    HulC misses when the errors of all its runs have one sign. Biases that cancel at n do not in shorter runs.
    """
    run_length = math.ceil(n / _HULC_RUN_COUNT)
    forecast = forecast_average(population, arm, run_length, eta0, max_step, burn_in * run_length // n)
    positive_probability = ndtr(forecast.bias / np.sqrt(forecast.variance))
    miss_probability = positive_probability**_HULC_RUN_COUNT + (1 - positive_probability) ** _HULC_RUN_COUNT
    return np.asarray(miss_probability.max(axis=1) - 2.0 ** (1 - _HULC_RUN_COUNT))


def score_candidates(
    population: Population,
    arm: Arm,
    n: int,
    eta0_factors: FloatArray,
    max_step_factors: FloatArray,
    burn_in: int,
) -> FloatArray:
    """Score multiples of a resolved arm's step sizes, with a penalty for the steps that `burn_in` discards.

    The two arrays of factors and the result have shape (candidates,).
    """
    steps = arm.resolved_steps
    eta0 = eta0_factors * steps.eta0
    max_step = max_step_factors * steps.max_step
    scores = score_forecast(forecast_average(population, arm, n, eta0, max_step, burn_in))
    if not population.loss.has_hessian:  # With no plug-in interval, HulC is one of the few that apply.
        undercoverage = _forecast_hulc_undercoverage(population, arm, n, eta0, max_step, burn_in)
        scores = scores + _HULC_WEIGHT * undercoverage

    # Break near ties in favour of candidates whose transient decays by step n, and of factors near 1.
    final_step_sizes = arm.step_size._replace(scale=eta0, cap=max_step).evaluate(n)  # type: ignore[arg-type]
    relaxation_counts = final_step_sizes * n * compute_drift_spectrum(population, arm).min_rate
    transient_penalty = np.where(relaxation_counts < 1.05 * Transient.MIN_RELAXATION_COUNT, 0.03, 0.0)
    distance_penalty = 0.005 * (abs(np.log(eta0_factors)) + abs(np.log(max_step_factors)))
    tie_penalty = transient_penalty + distance_penalty
    return scores * (1 + tie_penalty) * n / (n - burn_in)
