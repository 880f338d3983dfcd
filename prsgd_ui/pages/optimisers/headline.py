"""The Optimisers page's headline: whether Adam's and RMSProp's averages can be trusted."""

from enum import StrEnum

import pandas as pd

from prsgd_core.facade.analysis import format_estimate
from prsgd_core.facade.diagnosis import Cause, CoverageStatus, IntervalDiagnosis, format_cause_clause
from prsgd_ui.page_model.content import Headline, Tone
from prsgd_ui.pages.optimisers.reducers import FixedDecaySummary, RisingDecaySummary, format_tracked_term
from prsgd_ui.pages.optimisers.settings import ResolvedOptimisersSettings
from prsgd_ui.pages.shared.row_text import format_coverage
from prsgd_ui.plotting.formatting import format_count

_THEOREM_SCOPE = "The theorem applies to none of the classic optimisers"
_BIAS_CRITICAL_Z = 3
# The library's remedies name settings that this page has no control for.
_STEP_SIZE_REMEDIES = {
    Cause.LONG_STEPS: ": lower η₀ and the step cap",
    Cause.TRANSIENT: ": raise η₀ and the step cap",
}


class Reliability(StrEnum):
    """The answer to the page's question for one optimiser. None is "yes": a longer run may show a bias."""

    FAILS = "no"
    BIASED = "only with care, as it is biased"
    NO_FAILURE_FOUND = "no failure found"
    INCONCLUSIVE = "inconclusive"


def classify_reliability(diagnosis: IntervalDiagnosis, bias_row: pd.Series) -> Reliability:
    """Qualify the diagnosis of an arm's oracle interval by the final bias of its tracked coefficient."""
    if diagnosis.failure:
        return Reliability.FAILS
    if abs(bias_row["offset"]) > _BIAS_CRITICAL_Z * bias_row["offset_se"]:
        return Reliability.BIASED
    if diagnosis.status is CoverageStatus.HOLDS:
        return Reliability.NO_FAILURE_FOUND
    return Reliability.INCONCLUSIVE


def _format_absolute_offset(bias_row: pd.Series) -> str:
    return format_estimate(abs(bias_row["offset"]), bias_row["offset_se"])


def build_headline(
    settings: ResolvedOptimisersSettings, fixed: FixedDecaySummary | None, rising: RisingDecaySummary | None
) -> Headline:
    """Build the headline once `fixed` has finished. The rising decay's coverage is added when it arrives."""
    if fixed is None or not fixed.diagnoses:
        return Headline(_THEOREM_SCOPE, "; measuring…")
    adam = fixed.get_arm("adam")
    rmsprop = fixed.get_arm("classic_rmsprop")
    adam_row = fixed.get_final_bias_row(adam)
    rmsprop_row = fixed.get_final_bias_row(rmsprop)
    rest = (
        f" At n = {format_count(settings.n)}, in {format_tracked_term(settings.selected_problem)}, the "
        f"coefficient most at risk, Adam's bias is {_format_absolute_offset(adam_row)} times a 95% "
        f"interval's half-width and RMSProp's {_format_absolute_offset(rmsprop_row)} times. That interval "
        f"covers {format_coverage(adam_row, 'watched')} with Adam and "
        f"{format_coverage(rmsprop_row, 'watched')} with RMSProp. With the remainder subtracted it covers "
        f"{format_coverage(adam_row, 'watched_corrected')} and "
        f"{format_coverage(rmsprop_row, 'watched_corrected')}"
    )
    if rising:
        rising_row = rising.get_final_bias_row(rising.get_arm(settings.decay_exponent))
        rest += (
            f", and with Adam's decay rising at γ = {settings.decay_exponent:g}, "
            f"{format_coverage(rising_row, 'watched')}"
        )
    rest += f". {_THEOREM_SCOPE}."
    if failure := fixed.diagnoses[fixed.get_arm("sa_rmsprop").name].oracle.failure:
        remedy = _STEP_SIZE_REMEDIES.get(failure.cause, "")
        rest += f" But SA-RMSProp fails here too, {format_cause_clause(failure.cause)}{remedy}."
    adam_reliability = classify_reliability(fixed.diagnoses[adam.name].oracle, adam_row)
    rmsprop_reliability = classify_reliability(fixed.diagnoses[rmsprop.name].oracle, rmsprop_row)
    tone = Tone.FAILS if Reliability.FAILS in (adam_reliability, rmsprop_reliability) else Tone.NEUTRAL
    return Headline(f"Adam: {adam_reliability}. RMSProp: {rmsprop_reliability}.", rest, tone)
