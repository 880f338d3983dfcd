"""The Preconditioners page's headline. Every cause and warning in it comes from the arm's diagnosis."""

import pandas as pd

from prsgd_core.facade.diagnosis import (
    Cause,
    Diagnosis,
    UnrelatedFailure,
    format_cause_clause,
    format_warning,
)
from prsgd_ui.page_model.content import Headline
from prsgd_ui.page_model.summaries import ArmSummary
from prsgd_ui.pages.preconditioners.arms import HIGHEST_GAIN, get_style, has_constant_gain, has_highest_gain
from prsgd_ui.pages.preconditioners.summary import MethodsSummary
from prsgd_ui.pages.shared.row_text import format_measure
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.slope_text import format_plateau_comparison

_LEAD = "The four methods share one limit (Theorem 5.4), and differ in how soon they reach it"


def format_diagnosis(diagnosis: Diagnosis) -> str:
    """Format why an arm's intervals fail and why it is inconclusive, as a clause; "" if neither applies."""
    failure, reason = diagnosis.oracle.failure, diagnosis.inconclusive_reason
    clauses = []
    if failure:
        clause = f"its intervals fail {format_cause_clause(failure.cause)}"
        if failure.cause is Cause.LONG_STEPS and diagnosis.metrics and diagnosis.metrics.has_overshoot:
            clause += ", after an early blow-up"
        clauses.append(clause)
    repeats_cause = failure and (failure.cause is Cause.TRANSIENT or isinstance(reason, UnrelatedFailure))
    if reason and not repeats_cause:
        clauses.append(f"it is inconclusive on β because {format_warning(reason)}")
    return ", and ".join(clauses)


def _format_remainder(row: pd.Series) -> str:
    return format_measure(row, "scaled_remainder")


def _format_method_range(n: int, run: MethodsSummary) -> str:
    # NMSE depends only on the remainder's square, so it hides differences that the remainder shows.
    best, *_, worst = sorted(
        run.select_arms(lambda arm: not has_constant_gain(arm)),
        key=lambda summary: summary.final_row["scaled_remainder"],
    )
    text = (
        f"at n = {format_count(n)} the remainder √n‖Rₙ‖, which must vanish in the limit, ranges from "
        f"{_format_remainder(best.final_row)} for {get_style(best.arm).label} to "
        f"{_format_remainder(worst.final_row)} for {get_style(worst.arm).label}"
    )
    explanation = format_diagnosis(run.diagnoses[worst.name])
    return f"{text}; {explanation}." if explanation else f"{text}."


def _format_constant_gain(summary: ArmSummary, run: MethodsSummary) -> str:
    subject = f"RMSProp with the constant gain ρ = {HIGHEST_GAIN}"
    diagnosis, plateau, row = run.diagnoses[summary.name], run.plateaus.get(summary.name), summary.final_row
    if not diagnosis.inconclusive_reason:
        comparison = format_plateau_comparison(diagnosis.trend, row, plateau)
        return f"{subject} never stabilizes, and its remainder {comparison}."
    # The diagnosis explains the intervals, not the remainder's size, which may be either side of the plateau.
    text = f"{subject} is at {_format_remainder(row)}"
    if plateau is not None:
        side = "above" if row["scaled_remainder"] > plateau["scaled_remainder"] else "below"
        text += f", {side} the predicted plateau of {_format_remainder(plateau)}"
    return f"{text}; {format_diagnosis(diagnosis)}."


def build_headline(n: int, run: MethodsSummary | None) -> Headline:
    """Build the headline for a run of `n` steps; `run` is None until it has finished."""
    if not run:
        return Headline(_LEAD, "; measuring…")
    diverged_labels = [get_style(summary.arm).label for summary in run.arms if summary.final_row["diverged"]]
    if diverged_labels:
        labels = "; ".join(diverged_labels)
        return Headline(_LEAD, f"; but here replications diverged ({labels}): try a smaller step cap.")
    (constant_gain,) = run.select_arms(has_highest_gain)
    return Headline(_LEAD, f": {_format_method_range(n, run)} {_format_constant_gain(constant_gain, run)}")
