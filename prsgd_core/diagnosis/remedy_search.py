"""Choose among the causes that a run supports, and find the smallest change that is forecast to work."""

import math
from collections.abc import Container, Iterable, Iterator

import numpy as np

from prsgd_core.arm import AUTO_FIELDS, Arm
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.evidence import is_ill_conditioned
from prsgd_core.diagnosis.remedies import (
    AUTOMATIC_STEPS,
    KEEP_AUTOMATIC_STEPS,
    RAISE_BETA,
    REMOVE_CLIP,
    Failure,
    Remedy,
    RemedyKind,
    apply_remedies,
    make_burn_in_remedy,
    make_longer_run_remedy,
    make_scaled_steps_remedy,
    remove_kind,
)
from prsgd_core.problems.population import Population, cache_per_population
from prsgd_core.theory import exponents
from prsgd_core.tuning import resolution
from prsgd_core.tuning.forecast import Forecast, forecast_average
from prsgd_core.tuning.linearisation import linearise_arm
from prsgd_core.tuning.search import get_default_accumulator_start, resolve_from_forecast
from prsgd_core.tuning.transient import start_up
from prsgd_core.typing import FloatArray

_NEGLIGIBLE_DEFICIT = 0.03  # Of the worst coefficient's coverage.
_ROWS_PER_DRAW = 20  # Draws of the most influential rows that a sandwich estimate needs; measured.
_RARE_LEVERAGE = 5  # Times the mean leverage, which is d.


def has_slow_feedback(arm: Arm) -> bool:
    """Return whether the arm has feedback with β < 1, which can bias the average at a finite n."""
    return arm.perturbation == "feedback" and arm.beta < 1


def _list_suspect_settings(population: Population, arm: Arm, n: int) -> Iterator[tuple[Cause, Remedy]]:
    """Yield the settings that can break coverage at any step size, the most likely first."""
    if not arm.definition.is_predictable:
        cleared_fields = dict.fromkeys(arm.update_fields & arm.definition.defaults.keys())
        changes = frozendict(method="sa_rmsprop", **cleared_fields)
        yield Cause.UNSTABILIZED_PRECONDITIONER, Remedy(RemedyKind.USE_SA_RMSPROP, changes)
    perturbation_remedy = RAISE_BETA
    if arm.perturbation != "none" and not start_up(population, arm, n).judges_coverage:
        perturbation_remedy = Remedy(RemedyKind.REMOVE_PERTURBATION, frozendict(perturbation="none"))
        yield Cause.TRANSIENT, perturbation_remedy
    if has_slow_feedback(arm):
        yield Cause.UNSTABILIZED_PRECONDITIONER, perturbation_remedy
    if arm.definition.has_accumulator and (arm.gains.scale, arm.gains.shift, arm.gains.exponent) != (1, 1, 1):
        is_below_threshold = arm.gains.exponent <= exponents.compute_threshold(arm.alpha)
        default_gain = frozendict(gain="sa", gain_scale=1, gain_shift=1, gain_exponent=1)
        cause = Cause.UNSTABILIZED_PRECONDITIONER if is_below_threshold else Cause.TRANSIENT
        yield cause, Remedy(RemedyKind.USE_DEFAULT_GAIN, default_gain)
    if arm.clip:
        yield Cause.CLIPPING, REMOVE_CLIP
    if arm.definition.has_accumulator and arm.accumulator_start not in (
        1,
        get_default_accumulator_start(population, arm),
    ):
        yield Cause.TRANSIENT, Remedy(RemedyKind.RESET_ACCUMULATOR_START, frozendict(accumulator_start=1))


def resolve_automatic_steps(population: Population, arm: Arm, n: int) -> Arm:
    """Return the arm with automatic steps. A burn-in of n/2 is kept, so that remedies cannot cycle."""
    burn_in = n // 2 if arm.burn_in == n // 2 else "auto"
    return resolution.resolve_arm(population, arm.replace(**AUTO_FIELDS | {"burn_in": burn_in}), n)


def _get_step_scales(arm: Arm) -> tuple[float, float]:
    """Return `eta0` and `max_step` of a resolved arm."""
    return arm.resolved_steps.eta0, arm.resolved_steps.max_step


def _have_same_steps(arm: Arm, other: Arm) -> bool:
    return arm.burn_in == other.burn_in and np.allclose(
        _get_step_scales(arm), _get_step_scales(other), rtol=0.01, atol=0
    )


def has_automatic_steps(population: Population, arm: Arm, n: int) -> bool:
    """Return whether a resolved arm's steps are those that "auto" would choose."""
    return _have_same_steps(arm, resolve_automatic_steps(population, arm, n))


@cache_per_population
def _forecast_unperturbed_arm(population: Population, arm: Arm, n: int) -> Forecast:
    eta0, max_step = np.outer(_get_step_scales(arm), [0.5, 1, 2])
    return forecast_average(population, arm, n, eta0, max_step, arm.resolved_steps.burn_in)


def _forecast_scaled_steps(population: Population, arm: Arm, n: int) -> Forecast:
    """Forecast the arm at 0.5, 1 and 2 times its steps. Arms that differ only in β share a cache entry."""
    return _forecast_unperturbed_arm(population, arm.unperturbed, n)


def _forecast_deficit(population: Population, arm: Arm, n: int) -> float:
    """Forecast the worst coefficient's coverage deficit, or its equivalent in excess width."""
    prediction = _forecast_scaled_steps(population, arm, n)
    return float(max(0.95 - prediction.worst_coverage[1], (prediction.plugin_variance_ratio[1] - 1) / 25, 0))


def _list_step_candidates(population: Population, arm: Arm, automatic_arm: Arm, n: int) -> Iterator[Failure]:
    """Yield changes to the steps, the method, the burn-in and n, in order of increasing cost."""
    is_automatic = _have_same_steps(arm, automatic_arm)
    if is_automatic:
        # Automatic steps are as short as the transient allows, so the transient is the binding constraint.
        base = Failure(Cause.TRANSIENT, (KEEP_AUTOMATIC_STEPS,))
    else:
        prediction = _forecast_scaled_steps(population, arm, n)
        halved_loss, _, doubled_loss = prediction.nmse + prediction.plugin_variance_ratio
        base = Failure(
            Cause.LONG_STEPS if halved_loss < doubled_loss else Cause.TRANSIENT, (AUTOMATIC_STEPS,)
        )
        yield base
    newton_input = "hessian" if population.loss.has_hessian else "gradient"
    is_newton = (arm.method, arm.input) == ("sa_ons", newton_input)
    if not is_newton and is_ill_conditioned(linearise_arm(population, automatic_arm).rates):
        changes = frozendict(method="sa_ons", input=newton_input, **AUTO_FIELDS)
        base = Failure(Cause.CONDITIONING, (Remedy(RemedyKind.USE_SA_ONS, changes),))
        yield base
    if not is_automatic or arm.burn_in != n // 2 or base.cause is Cause.CONDITIONING:
        yield base.add_remedy(make_burn_in_remedy(n))
    for factor in (3, 10, 100, 1000):
        longer_run = base.add_remedy(make_longer_run_remedy(factor * n))
        yield longer_run
        yield longer_run.add_remedy(make_burn_in_remedy(longer_run.changes["n"]))


def _select_candidate(population: Population, arm: Arm, n: int, candidates: Iterable[Failure]) -> Failure:
    """Return the first candidate that is forecast to work, or else the one with the least deficit."""
    current_deficit = _forecast_deficit(population, arm, n)
    # The run failed regardless of its forecast, so a candidate must also halve the forecast deficit.
    target_deficit = min(_NEGLIGIBLE_DEFICIT, max(current_deficit / 2, 0.003))
    deficits: dict[Failure, float] = {}
    for candidate in candidates:
        new_arm, new_n = apply_remedies(arm, n, candidate.remedies)
        deficits[candidate] = _forecast_deficit(
            population, resolve_from_forecast(population, new_arm, new_n), new_n
        )
        if deficits[candidate] <= target_deficit:
            break
    first, best = next(iter(deficits)), min(deficits, key=deficits.__getitem__)
    # Report the first candidate's cause if it removes most of the deficit, even if more is needed.
    return Failure(first.cause, best.remedies) if deficits[first] < current_deficit / 4 else best


def list_method_failures(
    population: Population, arm: Arm, n: int, nmse: float, has_overshoot: bool, allow_burn_in: bool = True
) -> Iterator[Failure]:
    """Yield the candidate explanations for a built-in method, the one that the forecast favours first.

    Args:
        population: The problem's population.
        arm: A resolved arm whose intervals fail at `n`.
        n: The step count.
        nmse: The measured NMSE of the average.
        has_overshoot: Whether the average was ever much further from x* than the start.
        allow_burn_in: Whether a remedy may set `burn_in`.
    """
    suspects = list(_list_suspect_settings(population, arm, n))
    suspect_causes = [cause for cause, _ in suspects]
    setting_remedies = tuple(dict.fromkeys(remedy for _, remedy in suspects))
    repaired_arm, _ = apply_remedies(arm, n, setting_remedies)
    automatic_arm = resolve_automatic_steps(population, arm, n)
    repaired_automatic_arm = resolve_automatic_steps(population, repaired_arm, n)
    has_overshoot = has_overshoot and min(_get_step_scales(arm)) > 1.01 * min(_get_step_scales(automatic_arm))
    if not has_overshoot and not math.isfinite(nmse):
        yield Failure(Cause.LONG_STEPS, (make_scaled_steps_remedy(arm, 0.1), *setting_remedies))
        return
    if (
        suspects
        and _have_same_steps(arm, automatic_arm)
        and not _have_same_steps(arm, repaired_automatic_arm)
    ):
        # Automatic steps depend on the suspect settings, so they change with them.
        repaired_arm = repaired_automatic_arm
        setting_remedies += (KEEP_AUTOMATIC_STEPS,)
    if (
        suspects
        and not has_overshoot
        and _forecast_deficit(population, repaired_arm, n) < _NEGLIGIBLE_DEFICIT
    ):
        yield from (Failure(cause, setting_remedies) for cause in suspect_causes)

    candidates = _list_step_candidates(population, repaired_arm, repaired_automatic_arm, n)
    allowed = (failure for failure in candidates if allow_burn_in or failure.changes["burn_in"] == "auto")
    step_failure = _select_candidate(population, repaired_arm, n, allowed)
    if "method" in step_failure.changes and not arm.definition.is_predictable:
        # SA-ONS supersedes SA-RMSProp, but the classic method's own fields must still be cleared.
        merged_changes = setting_remedies[0].changes | step_failure.remedies[0].changes
        setting_remedies = remove_kind(setting_remedies, RemedyKind.USE_SA_RMSPROP)
        step_remedies = (Remedy(RemedyKind.USE_SA_ONS, merged_changes), *step_failure.remedies[1:])
    else:
        step_remedies = step_failure.remedies
    exceeds_forecast = nmse - 1 > 2 * (_forecast_scaled_steps(population, arm, n).nmse[1] - 1)
    step_causes = [step_failure.cause, Cause.TRANSIENT]
    if "method" in step_failure.changes:
        step_causes.insert(1, Cause.CONDITIONING)
    # The forecast ignores the suspect settings, so they come first if the error is far above it.
    causes = suspect_causes + step_causes if exceeds_forecast else step_causes + suspect_causes
    if has_overshoot:
        causes.insert(0, Cause.LONG_STEPS)
    for cause in (*causes, Cause.LONG_STEPS):
        yield Failure(cause, setting_remedies + step_remedies)


def list_rule_failures(
    population: Population, arm: Arm, n: int, rates: FloatArray | None, supported: Container[Cause]
) -> Iterator[Failure]:
    """Yield the candidate explanations for a user's rule, which cannot be forecast.

    Args:
        population: The problem's population.
        arm: A resolved arm whose intervals fail at `n`.
        n: The step count.
        rates: The ascending eigenvalues of a linear rule's measured PH, or None.
        supported: The causes that the run supports.
    """
    yield Failure(Cause.NONLINEAR_STEP, (Remedy(RemedyKind.MAKE_RULE_PREDICTABLE),))
    yield Failure(Cause.CLIPPING, (REMOVE_CLIP,))
    if has_slow_feedback(arm):
        yield Failure(Cause.UNSTABILIZED_PRECONDITIONER, (RAISE_BETA,))
    shorter_steps = Failure(Cause.LONG_STEPS, (make_scaled_steps_remedy(arm, 0.2),))
    if rates is None:
        yield shorter_steps
    else:
        # Compare with the automatic steps of the arm's method, rescaled by the size of the rule's P.
        automatic_arm = resolve_automatic_steps(population, arm, n)
        factor = linearise_arm(population, automatic_arm).rates.sum() / rates.sum()
        times = np.array([1, n**0.5, n])
        log_ratios = np.log(
            arm.step_size.evaluate(times) / (factor * automatic_arm.step_size.evaluate(times))
        )
        remedies: tuple[Remedy, ...] = (make_scaled_steps_remedy(automatic_arm, factor),)
        if automatic_arm.burn_in and arm.burn_in != n // 2:
            remedies += (make_burn_in_remedy(n),)
        if abs(log_ratios).max() > math.log(2):
            is_too_long = log_ratios.mean() > 0 or Cause.TRANSIENT not in supported
            yield Failure(Cause.LONG_STEPS if is_too_long else Cause.TRANSIENT, remedies)
    stabilize = Failure(Cause.UNSTABILIZED_PRECONDITIONER, (Remedy(RemedyKind.STABILIZE_RULE),))
    if rates is not None:
        yield stabilize
    yield Failure(Cause.CONDITIONING, (Remedy(RemedyKind.PRECONDITION_RULE),))
    more_averaging = make_longer_run_remedy(10 * n) if arm.burn_in == n // 2 else make_burn_in_remedy(n)
    yield Failure(Cause.TRANSIENT, (more_averaging,))
    yield stabilize
    yield shorter_steps


@cache_per_population
def estimate_required_rows(population: Population) -> float:
    """Estimate how many rows Ĥ and Ŝ need to approximate H and S.

    A row of leverage h is drawn about once in h steps. The rows that dominate a coefficient's variance
    are drawn about once in k steps, where k is the kurtosis of their influence on it.
    """
    if population.covariates:
        return _ROWS_PER_DRAW * population.d
    a, y = population.sample
    leverage = (a @ np.linalg.pinv(a.T @ a / len(a)) * a).sum(axis=1).max()
    squared_influence = (
        population.compute_gradients(a, y, population.optimum)[0] @ population.inverse_hessian
    ) ** 2
    kurtosis = (squared_influence**2).mean(axis=0) / np.maximum(squared_influence.mean(axis=0) ** 2, 1e-300)
    return float(_ROWS_PER_DRAW * max(leverage, kurtosis.max()))


def make_row_shortage_failure(population: Population, n: int) -> Failure:
    """Explain a sandwich estimate from too few rows. The new `n` allows for an automatic burn-in of half."""
    required_rows, d = estimate_required_rows(population), population.d
    has_rare_rows = required_rows > _RARE_LEVERAGE * _ROWS_PER_DRAW * d and n >= 2 * d
    remedies = make_longer_run_remedy(max(3 * n, 2 * required_rows)), AUTOMATIC_STEPS
    return Failure(Cause.RARE_ROWS if has_rare_rows else Cause.TOO_FEW_ROWS, remedies)


def ensure_enough_rows(failure: Failure, population: Population, arm: Arm, n: int) -> Failure:
    """Add a longer run if the remedies would average fewer than half of the required rows."""
    new_arm, new_n = apply_remedies(arm, n, failure.remedies)
    required_rows = estimate_required_rows(population)
    if new_n - (0 if new_arm.burn_in == "auto" else new_arm.burn_in) >= required_rows / 2:
        return failure
    return failure.add_remedy(make_longer_run_remedy(new_n + 2 * required_rows))
