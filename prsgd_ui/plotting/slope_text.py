"""Format a fitted slope of √n‖Rₙ‖ for a headline. A `row` is an `ArmSummary.final_row`."""

import pandas as pd

from prsgd_core.facade.analysis import format_estimate, format_signed
from prsgd_core.facade.diagnosis import PLATEAU_TOLERANCE, SlopeAmbiguity, Trend, is_at_plateau

_AMBIGUITY_CLAUSES = {
    SlopeAmbiguity.NEAR_THRESHOLD: "β is too near the threshold to tell at this n",
    SlopeAmbiguity.TOO_FEW_REPLICATIONS: "the replications are too few to show the limit",
    SlopeAmbiguity.TOO_FEW_STEPS: "this n is too small to show the limit",
}


def format_slope(row: pd.Series) -> str:
    """Format the fitted slope with its sign and standard error."""
    return format_estimate(row["slope"], row["slope_se"], sign=True)


def format_slope_ambiguity(ambiguity: SlopeAmbiguity, row: pd.Series) -> str:
    """Format a diagnosis's `slope_ambiguity` as a clause, with the fitted and predicted slopes."""
    clause = f"{_AMBIGUITY_CLAUSES[ambiguity]}: the slope is {format_slope(row)} so far"
    if pd.isna(row["prediction"]):
        return clause
    return f"{clause}, and is predicted to tend to {format_signed(row['prediction'], 3)}"


def format_plateau_comparison(trend: Trend, row: pd.Series, plateau: pd.Series | None) -> str:
    """Format what a constant gain's remainder does, against its predicted `plateau` if it has one."""
    measured = row["scaled_remainder"]
    measured_text = format_estimate(measured, row["scaled_remainder_se"])
    trend_text = f"{'is still falling' if trend is Trend.SHRINKS else trend} at {measured_text}"
    if plateau is None:
        return f"{trend_text}, and is not expected to vanish"
    predicted = plateau["scaled_remainder"]
    predicted_text = f"the predicted plateau of {format_estimate(predicted, plateau['scaled_remainder_se'])}"
    if is_at_plateau(measured, predicted):
        return f"levels off at {measured_text}, within {PLATEAU_TOLERANCE:.0%} of {predicted_text}"
    return f"{trend_text}, {'above' if measured > predicted else 'below'} {predicted_text}"
