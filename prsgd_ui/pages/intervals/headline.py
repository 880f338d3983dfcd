"""The Intervals page's headline: the recommended interval in each case."""

from collections.abc import Mapping

from prsgd_core.facade.diagnosis import (
    ORACLE,
    CoverageStatus,
    format_cause,
    format_interval_phrase,
    format_warning,
)
from prsgd_ui.page_model.content import Headline
from prsgd_ui.pages.shared.interval_outcomes import IntervalComparison, IntervalOutcome
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure

PENDING_HEADLINE = Headline(
    "A wider interval can allow for more variance, but only a new centre corrects a bias", "; measuring…"
)


def _capitalise_first(text: str) -> str:
    return text[0].upper() + text[1:]


def _is_usable(outcome: IntervalOutcome) -> bool:
    return not outcome.diagnosis.failure and not outcome.diagnosis.warning


def _format_recommendation(outcome: IntervalOutcome) -> str:
    if outcome.diagnosis.failure:
        return "no interval holds"
    if outcome.diagnosis.warning:
        return "it is too early to say"
    verb = "use" if outcome.diagnosis.status is CoverageStatus.HOLDS else "try"
    return f"{verb} {format_interval_phrase(outcome.interval)}"


def _format_failure(outcome: IntervalOutcome) -> str:
    """Format the measurement by which a failed interval failed."""
    match outcome.diagnosis.status:
        case CoverageStatus.DIVERGED:
            return f"as {outcome.row['diverged']} replications diverged"
        case CoverageStatus.TOO_WIDE:
            return f"but is {format_measure(outcome.row, 'relative_width')} times the oracle's width"
        case _:
            return f"and {format_coverage(outcome.row, 'worst_coverage')} for its worst coefficient"


def _format_evidence(outcome: IntervalOutcome) -> str:
    coverage = f"{format_interval_phrase(outcome.interval)} covers {format_coverage(outcome.row)}"
    warning = format_warning(outcome.diagnosis.warning)
    if failure := outcome.diagnosis.failure:
        explanation = warning or f"the cause is {format_cause(failure.cause)}"
        return f"at best {coverage}, {_format_failure(outcome)}; {explanation}"
    return f"{coverage}, but {warning}" if warning else coverage


def _format_case_coverage(phrase: str, outcome: IntervalOutcome, comparison: IntervalComparison) -> str:
    """Format the coverage in one case, with a remark if each of that arm's other intervals fails."""
    do_others_fail = all(
        other.diagnosis.failure
        for interval, other in comparison.outcomes[outcome.arm_name].items()
        if interval not in (ORACLE, outcome.interval)
    )
    remark = " (where every other fails)" if do_others_fail else ""
    return f"{format_coverage(outcome.row)} {phrase}{remark}"


def build_case_headline(comparison: IntervalComparison, phrases_by_arm: Mapping[str, str]) -> Headline:
    """Recommend an interval for each arm name in `phrases_by_arm`, whose values describe the cases."""
    outcomes = {phrase: comparison.recommendations_by_arm[name] for name, phrase in phrases_by_arm.items()}
    usable_outcomes = [outcome for outcome in outcomes.values() if _is_usable(outcome)]
    distinct_recommendations = {(outcome.interval, outcome.diagnosis.status) for outcome in usable_outcomes}
    if len(usable_outcomes) == len(outcomes) and len(distinct_recommendations) == 1:
        quantifier = "both" if len(outcomes) == 2 else "all three"
        lead = f"{_format_recommendation(usable_outcomes[0])}, in {quantifier} cases"
        coverages = [
            _format_case_coverage(phrase, outcome, comparison) for phrase, outcome in outcomes.items()
        ]
        sentences = [f"It covers {', '.join(coverages[:-1])} and {coverages[-1]}."]
    else:
        lead = "; ".join(
            f"{phrase}, {_format_recommendation(outcome)}" for phrase, outcome in outcomes.items()
        )
        sentences = [
            _capitalise_first(f"{phrase}, {_format_evidence(outcome)}.")
            for phrase, outcome in outcomes.items()
        ]
    if any(outcome.diagnosis.status is CoverageStatus.INCONCLUSIVE for outcome in usable_outcomes):
        sentences.append("“Try” means that it takes more replications to tell whether that interval holds.")
    if any(outcome.interval == "corrected" for outcome in usable_outcomes):
        sentences.append("The correction needs Hessians; it is our own, and is not proved.")
    return Headline(_capitalise_first(lead), f". {' '.join(sentences)}")
