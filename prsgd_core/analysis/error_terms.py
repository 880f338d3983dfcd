"""The norms and slopes of the three terms of the error: martingale, Taylor term and remainder."""

import pandas as pd

from prsgd_core.results.result import Result
from prsgd_core.statistics import estimate_slope, select_slope_window
from prsgd_core.typing import FloatArray

TERMS = ("martingale", "taylor", "remainder")


def _compute_scaled_norms(result: Result) -> dict[str, FloatArray]:
    return {name: result.scaled_norm(getattr(result, name)) for name in TERMS}


def measure_term_norms(result: Result) -> pd.DataFrame:
    """Return the mean of √n times each term's norm, with its `_se`, for each arm and checkpoint.

    Args:
        result: A simulation's result. A non-quadratic loss requires `taylor = true`.

    >>> from prsgd_core import Experiment, simulate
    >>> norms = measure_term_norms(simulate(Experiment(n=1000, replications=8, arms=[{}])))
    >>> float(norms["taylor"].max())  # Least squares has no Taylor term.
    0.0

    References:
        An and Huo, arXiv:2604.23498, Lemma 3.1.
    """
    return result.table(**_compute_scaled_norms(result))


def fit_term_slopes(result: Result) -> pd.DataFrame:
    """Fit the log-log slope of each term's norm on [n/30, n], with its `_se`, in a row for each arm.

    Args:
        result: A simulation's result. A non-quadratic loss requires `taylor = true`.

    >>> from prsgd_core import Experiment, simulate
    >>> slopes = fit_term_slopes(simulate(Experiment(n=10_000, replications=64, arms=[{}])))
    >>> bool(slopes["remainder"][0] < slopes["martingale"][0])
    True

    References:
        An and Huo, arXiv:2604.23498, Propositions 3.2, 3.3 and 5.1, which bound these slopes.
    """
    in_window = select_slope_window(result.checkpoints)
    slopes = {}
    for name, norms in _compute_scaled_norms(result).items():
        slopes[name], slopes[f"{name}_se"] = estimate_slope(
            result.checkpoints[in_window], norms[..., in_window]
        )
    return pd.DataFrame(slopes)
