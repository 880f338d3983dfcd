"""Decompose the bias of the Polyak–Ruppert average into the estimated remainder R̂ and Taylor term T̂."""

from enum import StrEnum

import numpy as np
import pandas as pd

from prsgd_core.measurements.divergence import exceeds_divergence_limit
from prsgd_core.results.result import Result

NEGLIGIBLE_BIAS = 0.25  # In standard errors. It costs a 95% interval 0.7 points of coverage.
_DOMINANCE_RATIO = 1.5


class DominantTerm(StrEnum):
    """The values of the `spoiler` column."""

    REMAINDER = "remainder"
    TAYLOR = "taylor"
    BOTH = "both"
    NEITHER = "neither"
    CANCELLING = "they cancel"
    UNKNOWN = "unknown"


def spoilers(result: Result) -> pd.DataFrame:
    """Return the sizes of R̂, T̂ and their sum, the `shift` from x̂ to x̄ₙ, in a row per arm and checkpoint.

    Each is a root mean square over the coefficients, in a run's own standard errors, and has its `_se`.
    `spoiler` names the dominant term, or "both"; it is "neither" if the two are negligible, "they cancel" if
    only their sum is, and "unknown" if over 1% of the replications could not estimate them. Up to that
    fraction, those replications are omitted.

    Args:
        result: A run with the interval `corrected`.

    >>> from prsgd_core import Experiment, simulate
    >>> experiment = Experiment(n=5000, replications=16, intervals=["corrected"], arms=[{"eta0": 0.01}])
    >>> spoilers(simulate(experiment))["spoiler"].iloc[-1]
    'remainder'
    """
    remainder, taylor = result.remainder_hat, result.taylor_hat
    scale = np.sqrt(result.counts * remainder.shape[-1])
    with np.errstate(invalid="ignore", over="ignore"):
        terms = {"remainder_hat": remainder, "taylor_hat": taylor, "shift": remainder + taylor}
        sizes = {name: result.scaled_norm(term) / scale for name, term in terms.items()}
    is_undefined = ~np.isfinite(sizes["shift"])
    undefined_counts = is_undefined.sum(axis=1, keepdims=True)
    is_omitted = is_undefined & ~exceeds_divergence_limit(undefined_counts, result.experiment.replications)
    table = result.table(**{name: np.ma.array(size, mask=is_omitted) for name, size in sizes.items()})
    remainder_size, taylor_size = table["remainder_hat"].to_numpy(), table["taylor_hat"].to_numpy()
    conditions = {
        DominantTerm.UNKNOWN: ~np.isfinite(remainder_size + taylor_size),
        DominantTerm.NEITHER: np.maximum(remainder_size, taylor_size) < NEGLIGIBLE_BIAS,
        DominantTerm.CANCELLING: table["shift"].to_numpy() < NEGLIGIBLE_BIAS,
        DominantTerm.REMAINDER: remainder_size > _DOMINANCE_RATIO * taylor_size,
        DominantTerm.TAYLOR: taylor_size > _DOMINANCE_RATIO * remainder_size,
    }
    values = [term.value for term in conditions]
    return table.assign(spoiler=np.select(list(conditions.values()), values, DominantTerm.BOTH.value))
