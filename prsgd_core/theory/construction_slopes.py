"""The slope of |√n·Rₙ| in Proposition 3.5's construction, fitted and in the limit."""

import numpy as np
import pandas as pd

from prsgd_core.statistics import compute_slope_weights, select_slope_window
from prsgd_core.theory import exponents
from prsgd_core.theory.proposition import Construction


def fit_construction_slope(terms: pd.DataFrame) -> float:
    """Fit the log-log slope of the construction's remainder on [n/30, n].

    Args:
        terms: The table that `prsgd_core.construction` returns.

    >>> round(fit_construction_slope(Construction(alpha=0.7, beta=0.6).compute_terms()), 2)
    0.24

    References:
        An and Huo, arXiv:2604.23498, Proposition 3.5.
    """
    checkpoints = terms["n"].to_numpy()
    in_window = select_slope_window(checkpoints)
    remainders = terms["total"].to_numpy()[in_window]
    return float(np.log(abs(remainders)) @ compute_slope_weights(checkpoints[in_window]))


def compute_limit_slope(construction: Construction) -> float:
    """Return the limit of the slope as n → ∞, which is (α+1)/2 − β.

    If β > 1 or Mₜ is constant, the boundary term dominates, and the limit is that of β = 1.

    Args:
        construction: The construction's constants.

    >>> round(compute_limit_slope(Construction(alpha=0.7, beta=0.6)), 6)
    0.25

    References:
        An and Huo, arXiv:2604.23498, Proposition 3.5 and supplement A.6.
    """
    effective_beta = min(construction.beta, 1) if construction.c_m > 0 else 1
    return exponents.compute_threshold(construction.alpha) - effective_beta
