"""Resolution of the "auto" fields without simulation.

Step sizes start from the stability bound. On a table or a non-quadratic loss, a grid search then minimises
the forecast error.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.methods.method import LimitPreconditioner
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.statistics import SLOPE_SPAN
from prsgd_core.tuning.linearisation import compute_drift_spectrum, resolve_limit_settings
from prsgd_core.tuning.objective import score_candidates
from prsgd_core.tuning.stability import compute_max_row_curvature, compute_stable_step
from prsgd_core.tuning.transient import start_up
from prsgd_core.typing import FloatArray

MAX_FIELD_VALUE = 10**12  # The upper bound of `eta0`, `max_step` and `accumulator_start`.
_BURN_IN_DIVISORS = (10, 3)  # A nonzero automatic burn-in is n divided by one of these.
_ACCEPTABLE_SCORE = 1.1  # Alternatives are considered only above this score.
_MIN_IMPROVEMENT_RATIO = 1.05  # An alternative must lower the score by this factor.
_IDENTITY = LimitPreconditioner(0, False, "hessian", 0)


class _ScoredArm(NamedTuple):
    score: float
    arm: Arm


def _resolve_stable_steps(population: Population, arm: Arm) -> Arm:
    """Set "auto" step sizes to their maximum stable values, and an "auto" `burn_in` to 0."""
    max_step = arm.max_step
    if max_step == "auto":
        max_step = min(compute_stable_step(population, arm), MAX_FIELD_VALUE)
    eta0 = arm.eta0
    if eta0 == "auto":
        assert max_step is not None
        # A loss of unbounded curvature has a small cap, which must apply longer for the transient to decay.
        capped_step_count = 3000 if population.loss.max_second_derivative else 1000
        min_rate = compute_drift_spectrum(population, arm).min_rate
        eta0 = min(2 / min_rate, max_step * capped_step_count**arm.alpha, MAX_FIELD_VALUE)
    burn_in = 0 if arm.burn_in == "auto" else arm.burn_in
    return arm.replace(eta0=eta0, max_step=max_step, ridge=arm.ridge, burn_in=burn_in)


def _resolve_synthetic_stable_steps(population: Population, arm: Arm, n: int) -> Arm:
    """Resolve stable steps, doubling an automatic η₀ if only then does the transient decay under feedback."""
    stable_arm = _resolve_stable_steps(population, arm)
    if arm.eta0 != "auto" or not arm.definition.is_predictable:
        return stable_arm
    doubled_arm = stable_arm.replace(eta0=min(2 * stable_arm.resolved_steps.eta0, MAX_FIELD_VALUE))
    for candidate in (stable_arm, doubled_arm):
        feedback_arm = candidate.replace(perturbation="feedback", strength=candidate.perturbation_amplitude)
        if start_up(population, feedback_arm, n).judges_coverage:
            return candidate
    return stable_arm


def _compute_max_step_ratio(stable_arm: Arm, n: int) -> float:
    """Return the upper bound of eta0/max_step on a synthetic problem, as a multiple of the stable ratio.

    The cap must end before the slope's fitting window opens, or the step sizes there would not decay as t^−α.
    """
    steps = stable_arm.resolved_steps
    return float(max(1, steps.max_step * (n / SLOPE_SPAN) ** stable_arm.alpha / steps.eta0))


def _build_grid(
    arm: Arm, eta0_powers: FloatArray, max_step_powers: FloatArray, max_power_difference: float
) -> tuple[FloatArray, FloatArray]:
    """Return the distinct feasible pairs of the two powers, as two arrays of shape (candidates,).

    A power is log₂ of a multiple of the stable value. It is 0 for a field of `arm` that is not "auto".
    """
    eta0_axis = eta0_powers.tolist() if arm.eta0 == "auto" else [0.0]
    max_step_axis = max_step_powers.tolist() if arm.max_step == "auto" else [0.0]
    pairs = []
    for max_step_power, eta0_power in product(max_step_axis, eta0_axis):
        # Project onto the bound of eta0/max_step, because the optimum is often on it.
        if arm.max_step == "auto":
            max_step_power = max(max_step_power, eta0_power - max_power_difference)
        else:
            eta0_power = min(eta0_power, max_power_difference)
        if max_step_power <= 0:
            pairs.append((eta0_power, max_step_power))
    eta0_grid, max_step_grid = zip(*dict.fromkeys(pairs), strict=True)
    return np.array(eta0_grid), np.array(max_step_grid)


def _search_step_sizes(population: Population, arm: Arm, stable_arm: Arm, n: int, burn_in: int) -> _ScoredArm:
    """Search the "auto" step sizes of `arm` on a coarse grid, and then on a fine grid around its minimum."""
    # The stable cap of quantile regression grows as 1/density at extreme τ, so its search extends further.
    min_max_step_power = -7.5 if population.loss.has_hessian else -12.0
    max_power_difference = np.inf
    if population.covariates:
        max_power_difference = np.log2(_compute_max_step_ratio(stable_arm, n))
    eta0_powers = np.arange(-12.0, 7, 1.5)
    max_step_powers = np.arange(min_max_step_power, 1, 1.5)
    for _ in range(2):
        eta0_grid, max_step_grid = _build_grid(arm, eta0_powers, max_step_powers, max_power_difference)
        eta0_factors, max_step_factors = 2**eta0_grid, 2**max_step_grid
        scores = score_candidates(population, stable_arm, n, eta0_factors, max_step_factors, burn_in)
        best_index = scores.argmin()
        eta0_powers = eta0_grid[best_index] + np.linspace(-1.5, 1.5, 9)
        max_step_powers = max_step_grid[best_index] + np.linspace(-1.5, 1.5, 7)
    steps = stable_arm.resolved_steps
    eta0 = min(eta0_factors[best_index] * steps.eta0, MAX_FIELD_VALUE)
    max_step = None
    if stable_arm.max_step is not None:
        max_step = min(max_step_factors[best_index] * steps.max_step, MAX_FIELD_VALUE)
    return _ScoredArm(scores[best_index], stable_arm.replace(eta0=eta0, max_step=max_step, burn_in=burn_in))


@cache_per_population
def _search_auto_fields(population: Population, arm: Arm, n: int) -> Arm:
    """Return `arm` with the step sizes and burn-in that minimise the score, for those that are "auto"."""
    stable_arm = _resolve_stable_steps(population, arm)
    best = _search_step_sizes(population, arm, stable_arm, n, stable_arm.resolved_steps.burn_in)
    if arm.burn_in != "auto":
        return best.arm
    for divisor in _BURN_IN_DIVISORS:
        # Discarding n/divisor steps multiplies any score by divisor/(divisor − 1).
        if best.score > _ACCEPTABLE_SCORE * divisor / (divisor - 1):
            candidate = _search_step_sizes(population, arm, stable_arm, n, n // divisor)
            if _MIN_IMPROVEMENT_RATIO * candidate.score < best.score:
                best = candidate
    return best.arm


@cache_per_population
def _select_smooth_loss_eta0(population: Population, stable_arm: Arm, n: int) -> float:
    """Return the stable η₀, which reveals β at the smallest n, unless another has a clearly lower score."""
    steps = stable_arm.resolved_steps
    factors = 2 ** -np.r_[0, np.arange(-4, 8, 0.25)]  # The first is 1.
    factors = factors[factors <= _compute_max_step_ratio(stable_arm, n)]
    scores = score_candidates(population, stable_arm, n, factors, np.ones_like(factors), steps.burn_in)
    scores = scores * (1 - steps.burn_in / n)  # The burn-in is fixed, so remove its penalty.
    if scores[0] > max(_ACCEPTABLE_SCORE, _MIN_IMPROVEMENT_RATIO * scores.min()):
        return float(min(steps.eta0 * factors[scores.argmin()], MAX_FIELD_VALUE))
    return steps.eta0


@cache_per_population
def _select_quantile_steps(population: Population, arm: Arm, stable_arm: Arm, n: int) -> Arm:
    """Return `stable_arm` unless a search over all of the "auto" fields of `arm` has a clearly lower score.

    The stable cap bounds step size × curvature. That does not bound the overshoot of a loss whose gradient
    keeps its size where the density of the noise is low, so the cap is searched too.
    """

    def score_arm(candidate: Arm) -> float:
        burn_in = candidate.resolved_steps.burn_in
        return float(score_candidates(population, candidate, n, np.ones(1), np.ones(1), burn_in)[0])

    stable_score = score_arm(stable_arm)
    if stable_score * (1 - stable_arm.resolved_steps.burn_in / n) <= _ACCEPTABLE_SCORE:
        return stable_arm
    best_arm = _search_auto_fields(population, arm, n)
    return best_arm if _MIN_IMPROVEMENT_RATIO * score_arm(best_arm) < stable_score else stable_arm


def _select_table_steps(population: Population, arm: Arm, n: int) -> Arm:
    """Search with the unperturbed arm, and repeat with a lower cap if the result is unstable for `arm`."""
    baseline_arm = arm.unperturbed
    best_arm = _search_auto_fields(population, baseline_arm, n)
    if arm.max_step == "auto":
        stable_step = compute_stable_step(population, arm)
        if best_arm.resolved_steps.max_step > stable_step:
            return _search_auto_fields(population, baseline_arm.replace(max_step=stable_step), n)
    return best_arm


def get_default_accumulator_start(population: Population, arm: Arm) -> float:
    """Return the `accumulator_start` that accompanies `eta0 = "auto"`.

    Until the accumulator has observed a large count or a rare level, the steps are too large for such a row,
    and one overshoot of an exponential diverges. So Q₀ is the maximum row curvature in every direction.
    """
    if population.covariates or not (
        population.loss.max_second_derivative and arm.definition.has_accumulator
    ):
        return 1.0
    max_curvature = compute_max_row_curvature(population, _IDENTITY)
    return float(f"{np.clip(max_curvature, 1, MAX_FIELD_VALUE):.2g}")


def resolve_from_forecast(population: Population, arm: Arm, n: int) -> Arm:
    """Replace each "auto" of `arm` for a run of n steps. This is `resolve_arm` without its pilot run.

    An arm and its unperturbed baseline get the same step sizes, unless those would be unstable on a table.
    """
    if arm.eta0 == "auto" and arm.max_step is None:
        arm = arm.replace(max_step="auto")
    arm = resolve_limit_settings(population, arm)
    if arm.eta0 == "auto" and arm.accumulator_start == 1:
        accumulator_start = get_default_accumulator_start(population, arm)
        if accumulator_start != 1:
            arm = arm.replace(accumulator_start=accumulator_start)
    if "auto" not in (arm.eta0, arm.max_step, arm.burn_in):
        return arm

    if population.covariates:
        stable_arm = _resolve_synthetic_stable_steps(population, arm, n)
        if population.loss.has_hessian:
            if population.loss.is_quadratic or arm.eta0 != "auto":
                return stable_arm
            return stable_arm.replace(eta0=_select_smooth_loss_eta0(population, stable_arm.unperturbed, n))
        best_arm = _select_quantile_steps(population, arm.unperturbed, stable_arm.unperturbed, n)
    else:
        best_arm = _select_table_steps(population, arm, n)
    return arm.replace(
        eta0=best_arm.eta0, max_step=best_arm.max_step, ridge=best_arm.ridge, burn_in=best_arm.burn_in
    )
