"""Format diagnoses as text. No other diagnosis module contains a sentence for users."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from prsgd_core.diagnosis.assessment import BurnInWarning, DiagnosisWarning, Divergence, UnrelatedFailure
from prsgd_core.diagnosis.causes import Anomaly, Cause
from prsgd_core.diagnosis.remedies import Failure, RemedyKind, remove_kind
from prsgd_core.formatting import format_estimate
from prsgd_core.intervals import INTERVALS

CAUSE_DESCRIPTIONS = {
    Cause.TRANSIENT: "the first iterates, far from x*, still weigh on the average",
    Cause.CONDITIONING: "correlated or unequal covariates leave this method slow in some directions",
    Cause.LONG_STEPS: "the iterates stray so far from x* that their average suffers",
    Cause.UNSTABILIZED_PRECONDITIONER: "its changes bias the average or add to its variance",
    Cause.NONLINEAR_STEP: "it weighs large and small gradients unequally, so skewed noise shifts its limit",
    Cause.CLIPPING: "truncating long gradients slows the iterates or shifts their limit",
    Cause.SHORT_PATH: (
        "the batches or the run are short beside the iterate's memory, so the variance is too low"
    ),
    Cause.SHORT_SEPARATE_RUNS: (
        "each has only a share of the rows, so its average is more biased than the whole run's"
    ),
    Cause.RARE_ROWS: (
        "a coefficient depends on a rare level or a few outliers, which some runs have hardly drawn"
    ),
    Cause.TOO_FEW_ROWS: "the run is too short to estimate the sandwich of so many coefficients",
    Cause.UNEXPLAINED: "no known cause accounts for what the run measured",
}
# The paper's terms, where they differ from the documented values of the `cause` column.
_CAUSE_PHRASES: dict[str, str] = {
    Cause.TRANSIENT: "the transient",
    Cause.UNSTABILIZED_PRECONDITIONER: "a preconditioner that does not stabilize",
}
_ANOMALY_DESCRIPTIONS = {
    Anomaly.ASCENT_DIRECTION: "the rule's steps increase the loss",
    Anomaly.SHRINKAGE: "the late iterates are biased towards 0",
    Anomaly.SHIFTED_LIMIT: "the bias persists in the second half of the average",
    Anomaly.EXCESS_NOISE: "the mean gradient noise varies more than S allows for independent rows",
}
# Templates are filled from `Remedy.changes`.
_REMEDY_TEMPLATES = {
    RemedyKind.USE_AUTOMATIC_STEPS: "use the automatic steps",
    RemedyKind.SET_STEP_SIZES: "use η₀ = {eta0:g} with a step cap of {max_step:g}",
    RemedyKind.SET_BURN_IN: "leave out the first {burn_in:,} steps",
    RemedyKind.INCREASE_N: "run to n = {n:,}",
    RemedyKind.USE_SA_RMSPROP: "use SA-RMSProp",
    RemedyKind.USE_SA_ONS: "use SA-ONS with automatic steps",
    RemedyKind.USE_DEFAULT_GAIN: "use the gain 1/(t+1)",
    RemedyKind.RESET_ACCUMULATOR_START: "start the accumulator at 1",
    RemedyKind.REMOVE_PERTURBATION: "remove the perturbation",
    RemedyKind.RAISE_BETA: "raise β to 1",
    RemedyKind.REMOVE_CLIP: "remove the clip",
    RemedyKind.MAKE_RULE_PREDICTABLE: (
        "scale the gradient by earlier gradients alone, and by weights that stabilize"
    ),
    RemedyKind.STABILIZE_RULE: "make the rule stabilize, for example by averaging with the weight 1/t",
    RemedyKind.PRECONDITION_RULE: "precondition by the inverse of the whole Hessian, as SA-ONS does",
    RemedyKind.CHECK_RULE_SIGN: "check the sign of the rule's direction, which is subtracted from x",
    RemedyKind.CHECK_WEIGHT_DECAY: "check the rule for weight decay, which moves the optimum",
    RemedyKind.CHECK_OPTIMUM: "check that the data and the update have the problem's x* as their optimum",
    RemedyKind.CHECK_ROW_DISTRIBUTION: "check that the rows are independent draws from the problem",
    RemedyKind.COMPARE_WITH_BASELINE: "compare with SA-ONS at automatic steps on the problem's own draws",
}


def format_interval_name(interval: str) -> str:
    """Return the title of a key of `INTERVALS` in lower case, unless it is a proper name.

    >>> format_interval_name("plugin"), format_interval_name("hulc")
    ('plug-in', 'HulC')
    """
    title = INTERVALS[interval].title
    return title.lower() if title[1:].islower() else title


def format_interval_phrase(interval: str) -> str:
    """Return a noun phrase for a key of `INTERVALS`, such as "the plug-in interval"."""
    return f"the {format_interval_name(interval)} interval"


def format_remedy(failure: Failure) -> str:
    """Format the alternative interval and the remedies as one clause."""
    options = (
        [f"use {format_interval_phrase(failure.alternative_interval)}"]
        if failure.alternative_interval
        else []
    )
    if remedies := remove_kind(failure.remedies, RemedyKind.KEEP_AUTOMATIC_STEPS):
        options.append(
            " and ".join(_REMEDY_TEMPLATES[item.kind].format_map(item.changes) for item in remedies)
        )
    return ", or ".join(options)


def format_cause(cause: str) -> str:
    """Return the noun phrase for a `Cause`."""
    return _CAUSE_PHRASES.get(cause, cause)


def format_cause_clause(cause: str) -> str:
    """Format a `Cause` to follow a verb such as "fails"."""
    return "for an unexplained reason" if cause == Cause.UNEXPLAINED else f"from {format_cause(cause)}"


def format_warning(warning: DiagnosisWarning | None) -> str:
    """Format a warning or an inconclusive reason as a clause; None gives ""."""
    match warning:
        case None:
            return ""
        case Divergence(replication_count):
            return f"{replication_count:,} of its replications diverged"
        case UnrelatedFailure(Cause.UNEXPLAINED):
            return f"its intervals fail {format_cause_clause(Cause.UNEXPLAINED)}"
        case UnrelatedFailure(cause):
            return f"its intervals fail whatever β is, {format_cause_clause(cause)}"
        case BurnInWarning.SHORT_AVERAGE:
            return "the average spans less than the iterate's memory"
        case BurnInWarning.DISTORTED_SLOPE:
            return "the burn-in bends the slope"
        case _:
            return str(warning)


def format_ruled_out(failure: Failure) -> str:
    """Format the causes that were ruled out as a list."""
    return ", ".join(failure.ruled_out)


def _format_changes(changes: Mapping[str, object]) -> str:
    assignments = (
        f"no {name}" if value is None else f"{name} = {json.dumps(value)}" for name, value in changes.items()
    )
    return f" ({', '.join(assignments)})" if changes else ""


def _format_performance(row: Any) -> str:
    width = format_estimate(row.relative_width, row.relative_width_se)
    return f"covers {row.coverage:.1%} ± {100 * row.coverage_se:.1f}, at {width} times the oracle's width"


def format_failure_note(rows: Sequence[Any], failure: Failure, has_checkpoints: bool) -> str:
    """Format a note on the final `rows` of one arm that share a cause; `failure` is that of the first."""
    row = rows[0]
    statuses = ", ".join(f"{failed_row.interval} {failed_row.verdict}" for failed_row in rows)
    sentences = [
        f"{row.arm}: at n = {row.n:,}, {statuses}.",
        f"The {row.interval} 95% intervals cover {row.coverage:.1%} ± {100 * row.coverage_se:.1f}, and "
        f"{row.worst_coverage:.1%} ± {100 * row.worst_coverage_se:.1f} for {row.worst_term!r}.",
        f"The cause is {format_cause(failure.cause)}: {CAUSE_DESCRIPTIONS[failure.cause]}.",
    ]
    if failure.ruled_out:
        sentences.append(f"Ruled out: {format_ruled_out(failure)}.")
    if failure.anomalies:
        sentences.append(f"Measured: {'; '.join(_ANOMALY_DESCRIPTIONS[item] for item in failure.anomalies)}.")
    changes = failure.changes
    if has_checkpoints and "n" in changes:
        changes["checkpoints"] = None
    purpose = "Next" if failure.cause is Cause.UNEXPLAINED else "To fix it"
    sentences.append(f"{purpose}, {format_remedy(failure)}{_format_changes(changes)}.")
    return " ".join(sentences)


def format_replications_note(minimum: int) -> str:
    """Format the note for a run with fewer than `minimum` replications."""
    return f"It takes at least {minimum} replications to show that an interval holds."


def format_inconclusive_note(arm_name: str, reason: DiagnosisWarning) -> str:
    """Format the note for an arm whose outcome cannot be attributed to β."""
    return f"{arm_name}: this run is inconclusive on β, because {format_warning(reason)}."


def format_correction_note(corrected_row: Any) -> str:
    """Format the note for an arm whose plain average fails while its corrected interval holds."""
    return (
        f"{corrected_row.arm}: the plain average fails, but the corrected interval holds. It "
        f"{_format_performance(corrected_row)}. The correction is prsgd's own, and is not proved."
    )


def format_recommendation_note(row: Any) -> str:
    """Format the note for the recommended row of `Result.verdicts`."""
    return (
        f"Recommended: {row.arm} with {format_interval_phrase(row.interval)}. It {_format_performance(row)}."
    )
