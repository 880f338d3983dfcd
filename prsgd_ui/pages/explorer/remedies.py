"""Changes that the Explorer's controls can apply to a run that is inconclusive on β."""

import math
from collections.abc import Iterator
from typing import Any

from prsgd_core import Arm
from prsgd_core.facade.analysis import compute_threshold
from prsgd_core.facade.diagnosis import (
    Diagnosis,
    Failure,
    Remedy,
    RemedyKind,
    is_near_threshold,
    list_method_failures,
)
from prsgd_ui.page_model.fields import CONDITION_NUMBERS, METHOD_NAMES
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings, ResolvedExplorerSettings
from prsgd_ui.plotting.formatting import format_count

_MAX_SUGGESTED_N = 10**8
_SUGGESTED_THRESHOLD_DISTANCE = 0.15

# The values to try for one field, as changes by label, in order of preference.
type _FieldOptions = dict[str, dict[str, Any]]


def _reset_steps(settings: ExplorerSettings) -> ExplorerSettings:
    return ExplorerSettings.from_shared_fields(settings, eta0=None, max_step=None, ridge=None)


def _has_automatic_steps(settings: ResolvedExplorerSettings) -> bool:
    return _reset_steps(settings).resolve_steps() == ExplorerSettings.from_shared_fields(settings)


def _resolve_default_n(settings: ExplorerSettings) -> int:
    """Return the n that `settings` would have with n, the replications and the grid all automatic."""
    return ExplorerSettings.from_shared_fields(settings, n=None, replications=None, grid=None).resolve().n


def _is_forecast_conclusive(settings: ExplorerSettings) -> bool:
    """Return whether the transient will have decayed, and β is far enough from the threshold, for a slope."""
    with_steps = settings.resolve_steps()
    arm = with_steps.build_arm(with_steps.rate)
    return with_steps.assess_transient().can_assess_slope and not is_near_threshold(arm)


def _suggest_longer_run(settings: ResolvedExplorerSettings) -> dict[str, ExplorerSettings]:
    """Return the least conclusive n with one significant digit, if it is below `_MAX_SUGGESTED_N`."""
    required_n = settings.assess_transient().required_step_count
    if not settings.n < required_n < _MAX_SUGGESTED_N:
        return {}
    unit = 10 ** math.floor(math.log10(required_n))
    n = unit * math.ceil(required_n * 1.001 / unit)
    longer_run = ExplorerSettings.from_shared_fields(settings, n=n)
    return {f"n = {format_count(n)}": longer_run} if _is_forecast_conclusive(longer_run) else {}


def _is_off_median(settings: ExplorerSettings) -> bool:
    return settings.kind == "quantile" and settings.tau != 0.5


def _list_field_options(settings: ExplorerSettings) -> Iterator[_FieldOptions]:
    yield {title: {"method": method} for method, title in METHOD_NAMES.items()}
    kappas = [kappa for kappa in CONDITION_NUMBERS[::-3] if kappa < settings.condition_number]
    yield {f"κ = {kappa:g}": {"condition_number": kappa} for kappa in (*kappas, 1)}
    # On a curved loss a low α forces a short η₀, so a higher α can help too.
    is_curved = not settings.problem.LOSS.is_quadratic
    yield {
        f"α = {alpha:g}": {"alpha": alpha} for alpha in (0.8, 0.7, 0.6) if alpha < settings.alpha or is_curved
    }
    if _is_off_median(settings):
        yield {"τ = 0.5": {"tau": 0.5}}


def _suggest_single_changes(settings: ResolvedExplorerSettings) -> dict[str, ExplorerSettings]:
    """Return the first conclusive option of each field, with automatic steps."""
    automatic = _reset_steps(settings)
    # If n is automatic, a more expensive method also gets a shorter run, which must be conclusive too.
    has_default_n = settings.n == _resolve_default_n(settings)
    suggestions = {}
    for options in _list_field_options(settings):
        for label, changes in options.items():
            candidate = automatic.replace(**changes)
            if _is_forecast_conclusive(candidate) and (
                not has_default_n
                or _is_forecast_conclusive(candidate.replace(n=_resolve_default_n(candidate)))
            ):
                suggestions[label] = candidate
                break
    return suggestions


def _suggest_combined_change(settings: ResolvedExplorerSettings) -> dict[str, ExplorerSettings]:
    """Return an easy problem with automatic steps, for when no single change is enough."""
    candidate = _reset_steps(settings).replace(alpha=0.7, condition_number=1, d=min(settings.d, 5), n=100_000)
    label = f"α = 0.7, κ = 1, d = {candidate.d} and n = 100,000 together"
    if _is_off_median(settings):
        candidate = candidate.replace(tau=0.5)
        label = f"τ = 0.5, {label}"
    if not candidate.resolve_steps().assess_transient().can_assess_slope:
        candidate = candidate.replace(strength=0.5)  # A strong perturbation forces short steps.
        label = f"c = 0.5, {label}"
    if is_near_threshold(candidate.build_arm(candidate.rate)):
        candidate = candidate.replace(beta=1)
        label = f"β = 1, {label}"
    return {label: candidate}


def suggest_transient_remedies(settings: ResolvedExplorerSettings) -> dict[str, ExplorerSettings]:
    """Return alternative settings whose transient decays in time, by a label that names every change."""
    if is_near_threshold(settings.build_arm(settings.rate)):
        threshold = compute_threshold(settings.alpha)
        beta = round(threshold + math.copysign(_SUGGESTED_THRESHOLD_DISTANCE, settings.beta - threshold), 2)
        remedies = suggest_transient_remedies(settings.replace(beta=beta))
        return {f"{label} at β = {beta:g}": remedy for label, remedy in remedies.items()}
    automatic = _reset_steps(settings)
    if _is_forecast_conclusive(automatic):
        return {"the automatic step size, cap and ridge": automatic}
    longer_run = _suggest_longer_run(settings)
    field_changes = _suggest_single_changes(settings)
    if not longer_run and not field_changes:
        field_changes = _suggest_combined_change(settings)
    suffix = "" if _has_automatic_steps(settings) else " with the automatic steps"
    return longer_run | {label + suffix: remedy for label, remedy in field_changes.items()}


def _is_applicable(settings: ResolvedExplorerSettings, remedy: Remedy) -> bool:
    """Return whether a control applies `remedy`. Remedies that change β would change the page's question."""
    match remedy.kind:
        case RemedyKind.USE_AUTOMATIC_STEPS:
            return not _has_automatic_steps(settings)
        case RemedyKind.INCREASE_N:
            return bool(remedy.changes["n"] < _MAX_SUGGESTED_N)
        case _:
            return remedy.kind in (RemedyKind.SET_STEP_SIZES, RemedyKind.USE_SA_ONS)


def select_applicable_remedies(
    settings: ResolvedExplorerSettings, arm: Arm, diagnosis: Diagnosis
) -> tuple[Remedy, ...]:
    """Return the remedies for the diagnosed failure of `arm` that the controls can apply, perhaps none."""
    failure, metrics = diagnosis.oracle.failure, diagnosis.metrics
    if failure is None or metrics is None:
        return ()
    if any(remedy.kind is RemedyKind.SET_BURN_IN for remedy in failure.remedies):
        # There is no burn-in control, and the other remedies may not suffice alone, so search again.
        candidates = list_method_failures(
            settings.problem.population,
            arm,
            settings.n,
            metrics.nmse,
            metrics.has_overshoot,
            allow_burn_in=False,
        )
        cause = failure.cause
        failure = next((candidate for candidate in candidates if candidate.cause is cause), Failure(cause))
    return tuple(remedy for remedy in failure.remedies if _is_applicable(settings, remedy))
