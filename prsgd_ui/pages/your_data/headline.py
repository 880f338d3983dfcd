"""The Your data page's headline: the recommended pair of method and interval."""

from prsgd_core.facade.diagnosis import (
    CoverageStatus,
    format_cause,
    format_interval_phrase,
    format_remedy,
    format_replications_note,
    format_warning,
    get_min_replications,
)
from prsgd_ui.page_model.content import Headline, Tone
from prsgd_ui.pages.shared.interval_outcomes import IntervalComparison, IntervalOutcome
from prsgd_ui.pages.shared.row_text import format_coverage, format_measure
from prsgd_ui.pages.your_data.interval_tables import format_worst_coverage
from prsgd_ui.pages.your_data.reducers import get_method_title
from prsgd_ui.plotting.formatting import format_count


def _format_pair(outcome: IntervalOutcome) -> str:
    return f"{get_method_title(outcome)} with {format_interval_phrase(outcome.interval)}"


def _format_measurements(outcome: IntervalOutcome) -> str:
    """Format the coverage, width and NMSE as the end of a sentence, followed by any divergence."""
    row = outcome.row
    burn_in = f" after a burn-in of {row['burn_in']:,} steps" if row["burn_in"] else ""
    divergence = f" Diverged replications ({row['diverged']:,}) count as misses." if row["diverged"] else ""
    return (
        f"covers {format_coverage(row)} (at worst {format_worst_coverage(outcome)}), at "
        f"{format_measure(row, 'relative_width')} times the oracle's width; "
        f"NMSE is {format_measure(row, 'nmse')}{burn_in}.{divergence}"
    )


def build_recommendation_headline(
    recommendation: IntervalOutcome, table_name: str, replications: int
) -> Headline:
    """Build the headline of a finished run. `table_name` is a noun phrase, such as "your table"."""
    diagnosis = recommendation.diagnosis
    pair = _format_pair(recommendation)
    measurements = _format_measurements(recommendation)
    at_n = f"At n = {format_count(recommendation.row['n'])}"
    if diagnosis.status is CoverageStatus.HOLDS:
        holds = f"It holds from n = {format_count(recommendation.row['holds_from'])}"
        if diagnosis.warning:
            holds += f", but perhaps by chance, as {format_warning(diagnosis.warning)}"
        return Headline(
            f"On {table_name}, yes: use {pair}", f". {holds}. {at_n} it {measurements}", Tone.HOLDS
        )
    best_pair = f"{at_n} the best of the 95% intervals, {pair}, {measurements}"
    if failure := diagnosis.failure:
        return Headline(
            f"On {table_name}, not yet: every interval fails",
            f". {best_pair} The cause is {format_cause(failure.cause)}: {format_remedy(failure)}.",
            Tone.FAILS,
        )
    if replications < get_min_replications():
        explanation = format_replications_note(get_min_replications())
    else:
        explanation = f"{best_pair} More replications would show whether that holds."
    return Headline(f"On {table_name}, this run is inconclusive", f". {explanation}")


def format_one_pass_clause(comparison: IntervalComparison | None) -> str:
    """Format the recommendation of the run whose n is the table's row count, which is None until it ends."""
    if comparison is None:
        return "the run is still going"
    outcome = comparison.recommendation
    if outcome.diagnosis.status is CoverageStatus.HOLDS:
        clause = f"{_format_pair(outcome)} holds in a run of that length"
        return f"{clause}, perhaps by chance" if outcome.diagnosis.warning else clause
    finding = "no interval holds" if outcome.diagnosis.failure else "none is shown to hold"
    return f"{finding}: the best covers at worst {format_worst_coverage(outcome)}"
