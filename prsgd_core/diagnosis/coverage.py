"""The test of whether an interval holds. With too few replications it is inconclusive."""

import math
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, betaincinv

from prsgd_core.measurements.divergence import exceeds_divergence_limit
from prsgd_core.typing import FloatArray


class CoverageStatus(StrEnum):
    """The outcome of the coverage test. Tables store the values as plain strings."""

    HOLDS = "holds"
    INCONCLUSIVE = "cannot tell"
    UNDERCOVERS = "falls short"
    TOO_WIDE = "too wide"
    DIVERGED = "diverged"


FAILURE_STATUSES = (CoverageStatus.UNDERCOVERS, CoverageStatus.TOO_WIDE, CoverageStatus.DIVERGED)
PAIR_COUNT = 24  # A page tests this many pairs of method and interval, which share a risk of 5%.
MEAN_RISK = 0.05 / PAIR_COUNT
MAX_RELATIVE_WIDTH = 2.0  # Relative to the oracle's.
COEFFICIENT_RISK = 0.02  # Maximum probability of "holds" if a coefficient has `get_unacceptable_coverage`.
_TARGET_POWER = 0.95


def get_min_mean_coverage(level: float = 0.95) -> float:
    """Return the least mean coverage that holds. It is below `level`, which no finite run can establish."""
    return (level + get_min_coefficient_coverage(level)) / 2


def get_min_coefficient_coverage(level: float = 0.95) -> float:
    """Return the least coverage of one coefficient: twice the nominal miss rate, and at least 0.9·`level`."""
    return max(2 * level - 1, 0.9 * level)


def get_unacceptable_coverage(level: float = 0.95) -> float:
    """Return the coverage of one coefficient at which `COEFFICIENT_RISK` applies: 0.88 at `level` 0.95."""
    return level - 1.4 * (level - get_min_coefficient_coverage(level))


def get_min_replications(level: float = 0.95) -> int:
    """Return the fewest replications for "holds". With fewer, failures of whole runs could go undetected."""
    return math.ceil(math.log(MEAN_RISK) / math.log(get_min_mean_coverage(level)))


class _ConfidenceBounds(NamedTuple):
    lower: FloatArray
    upper: FloatArray


def _compute_binomial_bounds(
    proportion: FloatArray, trial_count: FloatArray | int, risk: float
) -> _ConfidenceBounds:
    """Return Clopper and Pearson's one-sided bounds, each with error probability `risk`."""
    hit_count, miss_count = trial_count * proportion, trial_count * (1 - proportion)
    return _ConfidenceBounds(
        lower=np.where(hit_count > 0, betaincinv(hit_count, miss_count + 1, risk), 0.0),
        upper=np.where(miss_count > 0, betaincinv(hit_count + 1, miss_count, 1 - risk), 1.0),
    )


def _compute_mean_bounds(
    rows: Mapping[str, Any], replications: int, d: int, risk: float = MEAN_RISK
) -> _ConfidenceBounds:
    """Bound `coverage` as a proportion of as many independent trials as would give `coverage_se`.

    A replication's d intervals are worth from 1 to d trials, and 1 if the standard error is 0.
    """
    coverage, standard_error = (np.asarray(rows[name], dtype=float) for name in ("coverage", "coverage_se"))
    with np.errstate(divide="ignore", invalid="ignore"):
        trial_count = np.where(standard_error > 1e-9, coverage * (1 - coverage) / standard_error**2, 0)
    return _compute_binomial_bounds(coverage, np.clip(trial_count, replications, replications * d), risk)


def is_mean_undercovering(rows: Mapping[str, Any], replications: int, d: int, level: float = 0.95) -> Any:
    """Return whether `coverage`, given `coverage_se`, is significantly below `get_min_mean_coverage`."""
    return _compute_mean_bounds(rows, replications, d).upper < get_min_mean_coverage(level)


def _passes_coefficient_test(coverage: FloatArray, replications: int, level: float, pair_count: int) -> Any:
    """Return whether `coverage` reaches `get_min_coefficient_coverage` and is shown to be acceptable.

    Every coefficient must pass this exact binomial test. That is an intersection-union test, whose size
    needs no correction for the number of coefficients, whatever their dependence.
    """
    lower_bound = _compute_binomial_bounds(coverage, replications, COEFFICIENT_RISK / pair_count).lower
    return (coverage >= get_min_coefficient_coverage(level)) & (
        lower_bound >= get_unacceptable_coverage(level)
    )


@cache
def estimate_required_replications(d: int, level: float = 0.95, pair_count: int = 1) -> int:
    """Return the least multiple of 128 at which `d` independent intervals that cover at `level` hold.

    The test of the mean and the test of the coefficients each have a power of `_TARGET_POWER` there.
    """

    def compute_power(replications: int) -> float:
        coverages, trial_count = np.arange(replications + 1) / replications, replications * d
        coefficient_passes = _passes_coefficient_test(coverages, replications, level, pair_count)
        # The critical count is the least at which P(X ≥ count) is within the risk.
        tails = bdtrc(np.arange(trial_count + 1) - 1, trial_count, get_min_mean_coverage(level))
        mean_passes = tails <= _get_mean_risk(pair_count)
        coefficient_power = bdtrc(np.count_nonzero(~coefficient_passes) - 1, replications, level) ** d
        return float(min(coefficient_power, bdtrc(np.count_nonzero(~mean_passes) - 1, trial_count, level)))

    candidates = (size for size in count(128, 128) if size >= get_min_replications(level))
    return next(size for size in candidates if compute_power(size) >= _TARGET_POWER)


def _get_mean_risk(pair_count: int) -> float:
    return MEAN_RISK * PAIR_COUNT / max(PAIR_COUNT, pair_count)


def classify_coverage(
    rows: pd.DataFrame, replications: int, d: int, level: float = 0.95, pair_count: int = 1
) -> NDArray[np.str_]:
    """Return the `CoverageStatus` value of each row of `Result.coverage`.

    `pair_count` is the number of rows from which one will be selected. They share the risk of a false
    "holds", by Bonferroni's inequality.
    """
    worst_coverage = rows["worst_coverage"].to_numpy(dtype=float)
    worst_upper_bound = _compute_binomial_bounds(worst_coverage, replications, MEAN_RISK / d).upper
    undercovers = is_mean_undercovering(rows, replications, d, level)
    undercovers |= worst_upper_bound < get_min_coefficient_coverage(level)
    mean_lower_bound = _compute_mean_bounds(rows, replications, d, _get_mean_risk(pair_count)).lower
    holds = (mean_lower_bound >= get_min_mean_coverage(level)) & (replications >= get_min_replications(level))
    holds &= _passes_coefficient_test(worst_coverage, replications, level, pair_count)
    conditions = {
        CoverageStatus.DIVERGED: exceeds_divergence_limit(rows["diverged"], replications),
        CoverageStatus.UNDERCOVERS: undercovers,
        CoverageStatus.TOO_WIDE: rows["relative_width"] > MAX_RELATIVE_WIDTH,
        CoverageStatus.HOLDS: holds,
    }
    values = [status.value for status in conditions]
    return np.select(list(conditions.values()), values, CoverageStatus.INCONCLUSIVE.value)


def select_final_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return each arm and interval's last row, with `holds_from`: the n from which it held, or NaN.

    Testing backwards from the last checkpoint, up to the first other status, needs no correction of the risk.
    """
    pair_columns = [table["arm"], table["interval"]]
    holds_to_end = (table["verdict"] == CoverageStatus.HOLDS)[::-1].groupby(pair_columns).cummin()
    holds_from = table["n"].where(holds_to_end).groupby(pair_columns).transform("min")
    return (
        table.assign(holds_from=holds_from).groupby(pair_columns, sort=False).tail(1).reset_index(drop=True)
    )
