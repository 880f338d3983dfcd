"""Detection of rows and cells that dominate a fit."""

import numpy as np
from numpy.typing import NDArray

from prsgd_core.typing import FloatArray

_MAX_INFLUENCE_SHARE = 0.01  # Of the sum of Cook's distances.
_MAX_EXCESS_LEVERAGE = 0.02  # Above ten times the mean leverage.
_MAX_TRIMMING_PASSES = 6


def fit_trimmed_least_squares(rows: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients and Σ weight·aaᵀ after removing the most influential rows.

    This is a linear model's iterate. Its estimate is exact at any iterate, which only sets the residuals
    in Σgₜgₜᵀ. An outlier shifts an early fit far more than the final one, and would inflate that sum by
    more than a sample can correct.
    """
    design, response = rows[:-1], rows[-1]
    max_leverage = _MAX_EXCESS_LEVERAGE + 10 * len(design) / len(response)
    for _ in range(_MAX_TRIMMING_PASSES):
        weighted_design = design * weights
        hessian = weighted_design @ design.T
        inverse = np.linalg.inv(hessian + np.diag(1e-8 + 1e-12 * np.diag(hessian)))
        coefficients = inverse @ (weighted_design @ response)
        leverages = np.einsum("ji,ji->i", inverse @ design, weighted_design)
        influences = weights * leverages * (response - coefficients @ design) ** 2
        is_outlier = (leverages > max_leverage) | (influences > _MAX_INFLUENCE_SHARE * influences.sum())
        if not is_outlier.any():
            break
        weights = np.where(is_outlier, 0.0, weights)
    return coefficients, hessian


def find_extreme_cells(rows: FloatArray) -> NDArray[np.bool_]:
    """Mark the cells over 10 times as large as both 1 and their variable's 20th largest magnitude."""
    magnitudes = abs(rows)
    return magnitudes > 10 * np.maximum(1, np.partition(magnitudes, -20)[:, -20, None])
