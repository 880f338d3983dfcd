"""The headline of the page on Proposition 3.5: whether the threshold is tight and necessary."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from prsgd_core.facade.analysis import compute_limit_slope, compute_threshold, format_signed
from prsgd_core.facade.diagnosis import MeasuredOutcome, Precondition, Trend
from prsgd_ui.page_model.content import Headline
from prsgd_ui.pages.proposition.exact import format_opposite_trend
from prsgd_ui.pages.proposition.findings import Finding
from prsgd_ui.pages.proposition.mechanisms import MECHANISM_LABELS
from prsgd_ui.pages.proposition.settings import ResolvedPropositionSettings
from prsgd_ui.plotting.formatting import compare_to_threshold
from prsgd_ui.plotting.slope_text import format_slope

# The mechanisms that do not read the error, and so may keep valid intervals below the threshold.
_OPEN_LOOP_MECHANISMS = ("alternating", "gain")


def _is_counterexample(finding: Finding) -> bool:
    """Return whether the remainder is shown to shrink, with no failure of coverage."""
    diagnosis = finding.diagnosis
    is_passing = diagnosis.classify_outcome() is MeasuredOutcome.PASSES and not diagnosis.oracle.failure
    return finding.is_conclusive and is_passing


def _format_necessity(settings: ResolvedPropositionSettings, findings: Mapping[str, Finding]) -> str:
    if compare_to_threshold(settings.alpha, settings.beta) == "above":
        return f"Drag β below {compute_threshold(settings.alpha):g} to see."
    if not findings:
        return ""
    if any(_is_counterexample(findings[name]) for name in _OPEN_LOOP_MECHANISMS):
        return "No, by measurement."
    return "These runs cannot say."


def _format_construction_limit(settings: ResolvedPropositionSettings) -> str:
    limit_slope = round(compute_limit_slope(settings.construction), 6)
    trend = "levels off"
    if limit_slope != 0:
        trend = Trend.GROWS if limit_slope > 0 else Trend.SHRINKS
    if settings.c_m:
        side = compare_to_threshold(settings.alpha, settings.beta)
        threshold = compute_threshold(settings.alpha)
        context = f"At β = {settings.beta:g}, {side} the threshold {threshold:g},"
    else:
        context = "With changes of size 0, β has nothing to act on, and"
    return f"{context} the construction's √n‖Rₙ‖ {trend} (slope {format_signed(limit_slope, 3)} as n → ∞)."


def _format_findings(findings: Collection[Finding]) -> list[str]:
    """Format the trends and failures of the conclusive mechanisms, and name the inconclusive ones."""
    if not findings:
        return ["Now measuring real SGD…"]
    phrases_by_trend = defaultdict(list)
    failing_phrases = []
    inconclusive_phrases = []
    for finding in findings:
        phrase = MECHANISM_LABELS[finding.mechanism.name].phrase
        if not finding.is_conclusive:
            inconclusive_phrases.append(phrase)
            continue
        phrases_by_trend[finding.diagnosis.trend].append(f"{phrase} ({format_slope(finding.final_row)})")
        if finding.diagnosis.oracle.failure:
            failing_phrases.append(phrase)
    if not phrases_by_trend:
        return ["Every run of real SGD here is inconclusive on β; each panel says why."]
    trends = ", and ".join(
        f"{trend} with {' or '.join(phrases)}" for trend, phrases in phrases_by_trend.items()
    )
    sentences = [f"In real SGD it {trends}."]
    if failing_phrases:
        sentences.append(f"With {' or '.join(failing_phrases)} the intervals fall short.")
    if inconclusive_phrases:
        sentences.append(
            f"With {' or '.join(inconclusive_phrases)} this run is inconclusive on β; see the panels."
        )
    return sentences


def _format_steps_hint(settings: ResolvedPropositionSettings, findings: Mapping[str, Finding]) -> str:
    if settings.strength is not None:
        return "The real runs have their own strength and steps."
    if findings and isinstance(findings["feedback"].diagnosis.slope_warning, Precondition):
        return "A larger η₀ or a smaller m₀ shortens the transient."
    return ""


def build_headline(settings: ResolvedPropositionSettings, findings: Mapping[str, Finding]) -> Headline:
    """Build the headline from the findings by mechanism name, which are none during the run."""
    tightness = "Yes, by proof." if settings.c_m else "A fixed Mₜ cannot show it."
    lead = f"Tight? {tightness} Necessary? {_format_necessity(settings, findings)}".strip()
    sentences = [
        _format_construction_limit(settings),
        format_opposite_trend(settings.construction),
        *_format_findings(findings.values()),
        _format_steps_hint(settings, findings),
    ]
    return Headline(lead, f" {' '.join(filter(None, sentences))}")
