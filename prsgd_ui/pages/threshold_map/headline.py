"""The threshold map's headline, and the zero crossings that it and the download report."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prsgd_core.facade.analysis import compute_threshold, format_estimate
from prsgd_core.facade.diagnosis import Precondition
from prsgd_ui.page_model.content import Headline
from prsgd_ui.pages.threshold_map.cells import CellGrid, find_unmet_preconditions
from prsgd_ui.pages.threshold_map.settings import ResolvedMapSettings
from prsgd_ui.plotting.formatting import format_count

# Above this α the threshold is too near the grid's edge for a crossing to be found.
_MAX_CROSSING_ALPHA = 0.85
_LEAD = "Theorem 3.4 promises a vanishing remainder above the line β = (α+1)/2"


@dataclass(frozen=True)
class Crossing:
    """The β at which one α's measured slope falls through zero, at the run's n.

    Attributes:
        gap: That β minus the threshold.
        unmet_precondition: Why the crossing is inconclusive, or None.
    """

    alpha: float
    gap: float
    gap_se: float
    unmet_precondition: Precondition | None


def list_crossings(settings: ResolvedMapSettings, cells: CellGrid) -> list[Crossing]:
    """List the crossings up to α = 0.85, including the inconclusive ones."""
    frame_index = settings.frame_steps.final_simulated_index
    betas, standard_errors = cells.find_crossings(frame_index, include_inconclusive=True)
    preconditions = find_unmet_preconditions(settings, settings.n, "slope")
    return [
        Crossing(alpha, beta - compute_threshold(alpha), standard_error, preconditions.get(alpha))
        for alpha, beta, standard_error in zip(
            cells.axes.alphas.tolist(), betas, standard_errors, strict=True
        )
        if alpha <= _MAX_CROSSING_ALPHA and np.isfinite(beta)
    ]


def format_preconditions(preconditions_by_alpha: Mapping[float, Precondition]) -> str:
    """Format a clause for each kind of unmet precondition, with the range of α that it affects."""
    alphas_by_reason = defaultdict(list)
    for alpha, precondition in preconditions_by_alpha.items():
        reason = (
            f"{precondition.failure_description} ({precondition.symbol} is below {precondition.minimum:g})"
        )
        alphas_by_reason[reason].append(alpha)
    clauses = []
    for reason, alphas in alphas_by_reason.items():
        alpha_range = f"{alphas[0]:g}" if len(alphas) == 1 else f"{alphas[0]:g} to {alphas[-1]:g}"
        clauses.append(f"at α = {alpha_range} {reason}")
    return "; ".join(clauses)


def _format_crossing_count(crossing_count: int, alpha_count: int) -> str:
    if crossing_count == alpha_count:
        return "every α"
    return f"{crossing_count} of the {alpha_count} values of α" if crossing_count else "no α"


def build_headline(settings: ResolvedMapSettings, cells: CellGrid | None) -> Headline:
    """Build the headline: the number of crossings, and the largest conclusive gap to the threshold."""
    if not cells or not cells.is_complete:
        return Headline(_LEAD, "; measuring…")
    crossings = list_crossings(settings, cells)
    alpha_count = np.count_nonzero(cells.axes.alphas <= _MAX_CROSSING_ALPHA)
    sentences = [
        f". At n = {format_count(settings.n)} the measured slope crosses zero for "
        f"{_format_crossing_count(len(crossings), int(alpha_count))} up to {_MAX_CROSSING_ALPHA:g}."
    ]
    preconditions = {
        alpha: precondition
        for alpha, precondition in find_unmet_preconditions(settings, settings.n, "slope").items()
        if alpha <= _MAX_CROSSING_ALPHA
    }
    if preconditions:
        sentences.append(
            f"The cells with crosses are inconclusive on β: {format_preconditions(preconditions)}."
        )
    conclusive_crossings = [crossing for crossing in crossings if not crossing.unmet_precondition]
    if conclusive_crossings:
        furthest = max(conclusive_crossings, key=lambda crossing: abs(crossing.gap))
        distance = format_estimate(abs(furthest.gap), furthest.gap_se, digits=3)
        sentences.append(
            f"{'Of the rest, the' if preconditions else 'The'} crossing furthest from the line, "
            f"at α = {furthest.alpha:g}, is {distance} {'above' if furthest.gap > 0 else 'below'} it."
        )
    else:
        remedy = "a lower κ or d" if preconditions else "a greater strength or n"
        sentences.append(f"This run cannot locate the line: try {remedy}.")
    return Headline(_LEAD, " ".join(sentences))
