"""Select the interval, or the pair of arm and interval, to use.

Only a difference beyond its Monte Carlo error counts. Ties are broken by an order that is fixed before the
run, so that selection among many equal pairs does not bias the figures reported for the winner.
"""

import numpy as np
import pandas as pd

from prsgd_core.diagnosis.coverage import (
    FAILURE_STATUSES,
    MAX_RELATIVE_WIDTH,
    CoverageStatus,
    classify_coverage,
)
from prsgd_core.intervals import INTERVALS

# An interval that corrects its centre comes first, and then one whose width does not depend on the path.
INTERVAL_PREFERENCE = sorted(
    INTERVALS, key=lambda name: (not INTERVALS[name].has_own_centre, not INTERVALS[name].needs_hessian)
)
_CRITICAL_Z = 2
_WIDTH_TOLERANCE = 0.03  # Widths are measured so precisely that a significant difference may not matter.


def _filter_if_any(pairs: pd.DataFrame, is_preferred: pd.Series) -> pd.DataFrame:
    """Return the preferred pairs, or all of them if none is preferred."""
    return pairs[is_preferred] if is_preferred.any() else pairs


def _filter_near_minimum(
    pairs: pd.DataFrame, values: pd.Series, standard_errors: pd.Series, relative_tolerance: float = 0.0
) -> pd.DataFrame:
    """Return the pairs whose value is within its error, or the tolerance, of the minimum."""
    values = values.fillna(np.inf)
    standard_errors = standard_errors.where(np.isfinite(standard_errors), 0)
    best_label = values.idxmin()
    significant_difference = _CRITICAL_Z * np.hypot(standard_errors, standard_errors[best_label])
    tolerance = np.maximum(significant_difference, relative_tolerance * min(values[best_label], 1e300))
    return pairs[values <= values[best_label] + tolerance]


def _filter_best_measure(
    pairs: pd.DataFrame, measure: str, row_exponent: float, relative_tolerance: float = 0.0
) -> pd.DataFrame:
    """Return the pairs with the least `measure`, over (rows after the burn-in)^`row_exponent`."""
    scale = (pairs["n"] - pairs["burn_in"]) ** row_exponent
    return _filter_near_minimum(
        pairs, pairs[measure] / scale, pairs[f"{measure}_se"] / scale, relative_tolerance
    )


def _filter_nearest_to_holding(pairs: pd.DataFrame, level: float) -> pd.DataFrame:
    pairs = _filter_if_any(pairs, pairs["verdict"] != CoverageStatus.DIVERGED)
    pairs = _filter_if_any(pairs, pairs["verdict"] == CoverageStatus.INCONCLUSIVE)
    pairs = _filter_if_any(pairs, pairs["relative_width"] <= MAX_RELATIVE_WIDTH)
    for measure in ("coverage", "worst_coverage"):
        deficits = (level - pairs[measure]).clip(lower=0)
        pairs = _filter_near_minimum(pairs, deficits, pairs[f"{measure}_se"])
    return pairs


def _adjust_for_selection(pairs: pd.DataFrame, replications: int, d: int, level: float) -> pd.DataFrame:
    """Downgrade each "holds" that fails when all `pairs` share the risk of a false one."""
    adjusted_statuses = classify_coverage(pairs, replications, d, level, pair_count=len(pairs))
    is_downgraded = (pairs["verdict"] == CoverageStatus.HOLDS) & (adjusted_statuses != CoverageStatus.HOLDS)
    return pairs.assign(
        verdict=pairs["verdict"].mask(is_downgraded, CoverageStatus.INCONCLUSIVE.value),
        holds_from=pairs["holds_from"].mask(is_downgraded),
    )


def select_recommendation(
    verdicts: pd.DataFrame, replications: int, d: int, level: float = 0.95
) -> pd.Series:
    """Return the row to use among those that need no oracle, or else the one nearest to holding.

    Args:
        verdicts: Rows of `Result.verdicts`.
        replications: The run's replication count.
        d: The number of coefficients.
        level: The confidence level.

    >>> from prsgd_core import Experiment, simulate
    >>> experiment = Experiment(n=5000, replications=512, intervals=["hulc", "corrected"], arms=[{}])
    >>> select_recommendation(simulate(experiment).verdicts(), 512, 5).interval
    'corrected'
    """
    is_oracle = ~verdicts["interval"].isin(INTERVALS)
    arms_with_failed_average = verdicts["arm"][is_oracle & verdicts["verdict"].isin(FAILURE_STATUSES)]
    pairs = _adjust_for_selection(verdicts[~is_oracle], replications, d, level)
    holds = pairs["verdict"] == CoverageStatus.HOLDS
    pairs = pairs[holds] if holds.any() else _filter_nearest_to_holding(pairs, level)
    pairs = _filter_if_any(pairs, pairs["caution"] == "")
    if holds.any():  # Otherwise the narrowest is only the likeliest to miss.
        pairs = _filter_best_measure(pairs, "relative_width", 0.5, _WIDTH_TOLERANCE)
    pairs = _filter_best_measure(pairs, "nmse", 1)
    # The correction is unproved, so an arm that does not need it is preferred.
    pairs = _filter_if_any(pairs, ~pairs["arm"].isin(arms_with_failed_average))
    return pairs.loc[pairs["interval"].map(INTERVAL_PREFERENCE.index).idxmin()]
