"""`resolve_arm`, the entry point that replaces "auto": a search on the forecast, refined by a pilot run.

The pilot is a small simulation with a fixed seed. On a strongly non-quadratic loss, the error is minimal
where the transient bias and the Taylor bias cancel. Step sizes that are 20% off miss that point, and the
forecast is too coarse to locate it.
"""

from dataclasses import replace

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.engine.batch import Batch
from prsgd_core.engine.plan import ERROR_SUM_INDEX, GRADIENT_SUM_INDEX, Plan
from prsgd_core.engine.program import Program
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.tuning.forecast import MIN_VARIANCE, Forecast, forecast_average
from prsgd_core.tuning.objective import score_forecast
from prsgd_core.tuning.search import MAX_FIELD_VALUE, resolve_from_forecast
from prsgd_core.tuning.stability import compute_stable_step
from prsgd_core.typing import FloatArray

PILOT_ARM_COUNT = 6
PILOT_REPLICATION_COUNT = 16
_MAX_PILOT_COST = 10**8  # The upper bound of n·d·(d + 10), at which a pilot takes a few seconds.
_PILOT_SEED = 2**62 + 1
_PILOT_POWERS = np.linspace(-1.2, 1.8, PILOT_ARM_COUNT)  # log₂ of each pilot arm's step-size factor.
_MIN_SENSITIVITY = 1.25  # A pilot runs if halving or doubling the step sizes raises NMSE by this factor.


def resolve_arm(population: Population, arm: Arm, n: int) -> Arm:
    """Return `arm` with a number in place of each "auto", for a run of n steps on `population`."""
    resolved_arm = resolve_from_forecast(population, arm, n)
    if not may_need_pilot(population, arm, n):
        return resolved_arm
    max_step_bound: float | None
    if arm.max_step not in (None, "auto"):
        max_step_bound = None
    elif population.loss.max_second_derivative:
        # A few replications cannot show that a cap above the stable one never makes an exponential diverge.
        max_step_bound = min(compute_stable_step(population, resolved_arm), MAX_FIELD_VALUE)
    else:
        max_step_bound = MAX_FIELD_VALUE
    power = _select_pilot_power(population, resolved_arm.unperturbed, n, max_step_bound)
    return _scale_step_sizes(resolved_arm, power, max_step_bound)


def may_need_pilot(population: Population, arm: Arm, n: int) -> bool:
    """Return whether `resolve_arm` can run a pilot for these arguments."""
    is_nonquadratic_table = population.covariates is None and not population.loss.is_quadratic
    cost = n * population.d * (population.d + 10)
    return arm.eta0 == "auto" and is_nonquadratic_table and cost <= _MAX_PILOT_COST


def _is_sensitive_to_step_size(population: Population, arm: Arm, n: int) -> bool:
    steps = arm.resolved_steps
    factors = np.array([1, 0.5, 2])
    forecast = forecast_average(
        population, arm, n, steps.eta0 * factors, steps.max_step * factors, steps.burn_in
    )
    nmse, halved_nmse, doubled_nmse = forecast.nmse
    return bool(max(halved_nmse, doubled_nmse) > _MIN_SENSITIVITY * nmse)


def _simulate_scaled_sums(population: Population, arms: tuple[Arm, ...], n: int) -> FloatArray:
    """Return the sums over the averaged steps, divided by √count, of shape (2, arms, replications, d).

    `ERRORS` and `GRADIENTS` index the first axis.
    """
    plan = Plan(population, arms, (n,), PILOT_REPLICATION_COUNT, _PILOT_SEED, base_vector_count=2)
    batch = Batch(Program(plan, range(len(arms))), range(PILOT_REPLICATION_COUNT))
    batch.run_to(n)
    return np.asarray(batch.records[:, :, :, 0] / np.sqrt(plan.count_averaged_iterates()))


@cache_per_population
def _simulate_control_variates(population: Population, n: int, burn_in: int) -> FloatArray:
    """Return each replication's −√n·H⁻¹·(mean gradient at x*), which has mean 0 and covariance V."""
    population_at_optimum = replace(population, start=population.optimum)
    stationary_arm = Arm(eta0=1e-30, burn_in=burn_in)
    gradients = _simulate_scaled_sums(population_at_optimum, (stationary_arm,), n)[GRADIENT_SUM_INDEX, 0]
    return np.asarray(-gradients @ population.inverse_hessian)


def _scale_step_sizes(arm: Arm, power: float, max_step_bound: float | None) -> Arm:
    """Multiply `eta0` by 2^power, and also `max_step`, up to `max_step_bound`, unless that is None."""
    steps = arm.resolved_steps
    factor = 2**power
    max_step = arm.max_step if max_step_bound is None else min(factor * steps.max_step, max_step_bound)
    return arm.replace(eta0=min(factor * steps.eta0, MAX_FIELD_VALUE), max_step=max_step)


@cache_per_population
def _select_pilot_power(population: Population, arm: Arm, n: int, max_step_bound: float | None) -> float:
    """Return the `power` for `_scale_step_sizes` that minimises the score of the simulated errors."""
    if not _is_sensitive_to_step_size(population, arm, n):
        return 0.0
    oracle_variances = np.diag(population.sandwich)
    oracle_deviations = np.sqrt(oracle_variances)
    pilot_arms = tuple(_scale_step_sizes(arm, power, max_step_bound) for power in _PILOT_POWERS)
    pilot_errors = _simulate_scaled_sums(population, pilot_arms, n)[ERROR_SUM_INDEX]
    pilot_errors = np.nan_to_num(pilot_errors, nan=1e50).clip(-1e50, 1e50) / oracle_deviations

    # With common random numbers the error is smooth in the step size, so other powers are interpolated.
    powers = np.linspace(_PILOT_POWERS[0], _PILOT_POWERS[-1], 41)
    interpolation_weights = np.array(
        [np.interp(powers, _PILOT_POWERS, unit) for unit in np.eye(PILOT_ARM_COUNT)]
    )
    errors = np.tensordot(interpolation_weights, pilot_errors, (0, 0))  # (powers, replications, d)

    # The control variates remove most of the Monte Carlo error, so that a few replications suffice.
    controls = _simulate_control_variates(population, n, arm.resolved_steps.burn_in) / oracle_deviations
    bias = (errors - controls).mean(axis=1)
    variance_weights = oracle_variances / oracle_variances.sum()
    variance = errors.var(axis=1) @ variance_weights / (controls.var(axis=0) @ variance_weights)
    measured = Forecast(
        bias,  # The score uses only the sum of the two biases.
        np.zeros_like(bias),
        np.broadcast_to(np.maximum(variance, MIN_VARIANCE)[:, None], bias.shape),
        np.ones_like(powers),
        variance_weights,
    )
    scores = score_forecast(measured) * (1 + 0.02 * abs(powers))  # Break near ties towards power 0.
    return float(powers[scores.argmin()])
