"""The Explorer's headline: the side of the threshold, the theorem's guarantee, and the run's diagnosis."""

import math
from typing import NamedTuple

from prsgd_core import Arm
from prsgd_core.facade.analysis import compute_threshold, get_stabilization_rate
from prsgd_core.facade.diagnosis import (
    Cause,
    CoverageStatus,
    Diagnosis,
    DiagnosisWarning,
    Failure,
    MeasuredOutcome,
    Precondition,
    UnrelatedFailure,
    format_cause_clause,
    format_remedy,
    format_warning,
)
from prsgd_ui.page_model.content import Headline, Tone
from prsgd_ui.pages.explorer.arms import FinalArm, FinalArms, predict_plateau
from prsgd_ui.pages.explorer.correction import format_correction_sentence
from prsgd_ui.pages.explorer.remedies import select_applicable_remedies, suggest_transient_remedies
from prsgd_ui.pages.shared.explorer_settings import ResolvedExplorerSettings
from prsgd_ui.pages.shared.row_text import format_coverage
from prsgd_ui.plotting.formatting import compare_to_threshold, format_count, join_alternatives
from prsgd_ui.plotting.slope_text import format_plateau_comparison, format_slope, format_slope_ambiguity

_NO_GUARANTEE = "Theorem 3.4 promises nothing"


class _TheoryClauses(NamedTuple):
    threshold_side: str
    guarantee: str


def _has_constant_gain(settings: ResolvedExplorerSettings) -> bool:
    """Return whether the chosen arm never stabilizes. Plain SGD ignores the gain, so it always does."""
    return get_stabilization_rate(settings.build_arm(settings.rate)) == 0


def _format_theory(settings: ResolvedExplorerSettings) -> _TheoryClauses:
    threshold = f"the threshold (α+1)/2 = {compute_threshold(settings.alpha):g}"
    guarantee = "Theorem 3.4 promises valid intervals as n → ∞"
    if not settings.problem.LOSS.is_quadratic:  # The theorem's assumptions then hold only near x*.
        guarantee += ", if the iterates stay near x*"
    if math.isinf(get_stabilization_rate(settings.build_arm(settings.rate))):
        return _TheoryClauses(f"Plain SGD has no gain for β to act on, so it is above {threshold}", guarantee)
    if settings.way == "constant":
        return _TheoryClauses(
            f"A constant gain never stabilizes (β = 0), far below {threshold}", _NO_GUARANTEE
        )
    side = compare_to_threshold(settings.alpha, settings.beta)
    return _TheoryClauses(
        f"β = {settings.beta:g} is {side} {threshold}", guarantee if side == "above" else _NO_GUARANTEE
    )


def _format_transient_remedies(settings: ResolvedExplorerSettings) -> str:
    return f"try {join_alternatives(list(suggest_transient_remedies(settings)))}"


def _append_remedies(clause: str, settings: ResolvedExplorerSettings, arm: Arm, diagnosis: Diagnosis) -> str:
    """Append the remedies for the failure of `arm` that the controls can apply, if there are any."""
    failure = diagnosis.oracle.failure
    remedies = select_applicable_remedies(settings, arm, diagnosis)
    if failure is None or not remedies:
        return clause
    return f"{clause}: {format_remedy(Failure(failure.cause, remedies))}"


def _format_pending_run(settings: ResolvedExplorerSettings) -> str:
    """Format the warning that needs no data, or else that the run is in progress."""
    if precondition := settings.assess_transient().find_unmet_precondition(slope=False):
        return (
            f"but this run is inconclusive on β, because {format_warning(precondition)}: "
            f"{_format_transient_remedies(settings)}."
        )
    return "measuring…"


def _format_inconclusive_reason(
    settings: ResolvedExplorerSettings, reason: DiagnosisWarning, diagnosis: Diagnosis
) -> str:
    """Format the chosen arm's `inconclusive_reason`, with its cause and the remedies."""
    clause = format_warning(reason)
    if isinstance(reason, Precondition):
        return f"{clause}: {_format_transient_remedies(settings)}"
    failure = diagnosis.oracle.failure
    if failure and not isinstance(reason, UnrelatedFailure):  # That reason already names the cause.
        clause += f", {format_cause_clause(failure.cause)}"
    return _append_remedies(clause, settings, settings.build_arm(settings.rate), diagnosis)


def _format_trend(settings: ResolvedExplorerSettings, chosen: FinalArm) -> str:
    trend = str(chosen.diagnosis.trend)
    if _has_constant_gain(settings):
        plateau = predict_plateau(settings.problem, settings.build_arm(settings.rate))
        trend = format_plateau_comparison(chosen.diagnosis.trend, chosen.row, plateau)
    context = "in this run"
    if settings.way == "feedback":
        context += ", against an adversary that knows x*,"
    return f"{context} the remainder √n‖Rₙ‖ {trend} (slope {format_slope(chosen.row)})"


def _format_measurements(settings: ResolvedExplorerSettings, arms: FinalArms) -> str:
    """Format the coverage, with the remainder's trend or the reason why the run does not show it."""
    diagnosis = arms.chosen.diagnosis
    coverage = (
        f"95% intervals cover {format_coverage(arms.chosen.row)} at n = {format_count(settings.n)} "
        f"(baseline {format_coverage(arms.baseline.row)})"
    )
    if diagnosis.inconclusive_reason:
        reason = _format_inconclusive_reason(settings, diagnosis.inconclusive_reason, diagnosis)
        return f"{coverage}, but this run is inconclusive on β, because {reason}."
    if diagnosis.slope_warning:
        return (
            f"{coverage}, but the slope is inconclusive, because {format_warning(diagnosis.slope_warning)}: "
            f"{_format_transient_remedies(settings)}."
        )
    if diagnosis.slope_ambiguity:
        return f"{coverage}, but {format_slope_ambiguity(diagnosis.slope_ambiguity, arms.chosen.row)}."
    return f"{_format_trend(settings, arms.chosen)} and {coverage}."


def _format_failure(subject: str, settings: ResolvedExplorerSettings, arm: Arm, diagnosis: Diagnosis) -> str:
    """Format a sentence on the failure of `arm`, whose intervals `subject` names; "" if they do not fail."""
    failure = diagnosis.oracle.failure
    if failure is None:
        return ""
    # Without `has_failed`, the mean coverage passes and only the worst coefficient's does not.
    extent = "" if diagnosis.has_failed else " for one coefficient or more"
    clause = f"{subject} fall short{extent}, {format_cause_clause(failure.cause)}"
    if failure.cause is not Cause.UNSTABILIZED_PRECONDITIONER:  # That failure is what the page demonstrates.
        clause = _append_remedies(clause, settings, arm, diagnosis)
    return f"{clause}."


def _format_coverage_statuses(settings: ResolvedExplorerSettings, arms: FinalArms) -> list[str]:
    """Format the chosen arm's `CoverageStatus`, and the baseline's if it is a failure."""
    diagnosis = arms.chosen.diagnosis
    if diagnosis.inconclusive_reason:
        return []
    match diagnosis.oracle.status:
        case CoverageStatus.HOLDS:
            status = "The intervals hold at this n."
        case CoverageStatus.INCONCLUSIVE:
            status = f"{settings.replications:,} replications are too few to tell if they hold."
        case _:
            status = _format_failure("The intervals", settings, settings.build_arm(settings.rate), diagnosis)
    baseline_arm = settings.build_baseline_arm()
    return [
        status,
        _format_failure("The baseline's intervals", settings, baseline_arm, arms.baseline.diagnosis),
    ]


def _select_tone(settings: ResolvedExplorerSettings, diagnosis: Diagnosis) -> Tone:
    """Return `HOLDS` only if the intervals hold and the remainder is shown to vanish."""
    if diagnosis.inconclusive_reason:
        return Tone.NEUTRAL
    if diagnosis.oracle.failure:
        return Tone.FAILS
    # A constant gain's remainder tends to a plateau, whatever the sign of its slope so far.
    if diagnosis.slope_ambiguity or _has_constant_gain(settings):
        return Tone.NEUTRAL
    match diagnosis.classify_outcome():
        case MeasuredOutcome.WILL_FAIL:
            return Tone.FAILS
        case MeasuredOutcome.PASSES if diagnosis.oracle.status is CoverageStatus.HOLDS:
            return Tone.HOLDS
        case _:
            return Tone.NEUTRAL


def build_headline(settings: ResolvedExplorerSettings, arms: FinalArms | None) -> Headline:
    """Build the headline on the average and on any corrected estimate. `arms` is None during the run."""
    theory = _format_theory(settings)
    if arms is None:
        sentences = [_format_pending_run(settings), format_correction_sentence(settings, None)]
        tone = Tone.NEUTRAL
    else:
        sentences = [
            _format_measurements(settings, arms),
            *_format_coverage_statuses(settings, arms),
            format_correction_sentence(settings, arms.chosen),
        ]
        tone = _select_tone(settings, arms.chosen.diagnosis)
    return Headline(
        theory.threshold_side, f", so {theory.guarantee}; {' '.join(filter(None, sentences))}", tone
    )
