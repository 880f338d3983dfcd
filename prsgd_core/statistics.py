"""Means and slopes with their Monte Carlo errors. Replications are always the second-last axis."""

from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.typing import FloatArray

SLOPE_SPAN = 30  # Slopes are fitted on [n/SLOPE_SPAN, n].


def validate_level(level: float) -> None:
    """Raise SettingsError unless `level` is a confidence level."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise SettingsError(
            f"level = {truncate_repr(level)} is not allowed; it must be a number above 0 and below 1."
        )


def compute_normal_quantile(level: float) -> float:
    """Return the z of a two-sided interval at `level`."""
    validate_level(level)
    return float(ndtri((1 + level) / 2))


def compute_norms(vectors: FloatArray) -> FloatArray:
    """Return the Euclidean norms along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...j,...j->...", vectors, vectors)))


def estimate_mean(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean across replications and its standard error, which is NaN from one replication.

    Masked `values` are excluded. Where all replications are masked the mean is infinite, and where all
    but one are, its standard error is.
    """
    count = np.ma.count(values, axis=-2)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        mean = np.where(count > 0, np.ma.filled(values, 0).sum(axis=-2) / count, np.inf)
        squares = (np.ma.filled(values - mean[..., None, :], 0) ** 2).sum(axis=-2)
        standard_error = np.sqrt(squares / (count - 1) / count)
    is_unbounded = np.isinf(mean) | ((count == 1) & (values.shape[-2] > 1))
    return mean, np.where(is_unbounded, np.inf, standard_error)


def select_slope_window(
    steps: NDArray[np.int64], window: tuple[float, float] | None = None
) -> NDArray[np.bool_]:
    """Return a mask of the `steps` within `window`, which is by default [n/30, n]."""
    low, high = window or (steps.max(initial=0) / SLOPE_SPAN, np.inf)
    return (steps >= low) & (steps <= high)


def compute_slope_weights(steps: NDArray[np.int64]) -> FloatArray:
    """Return the weights whose dot product with a series is its least-squares slope on log n."""
    centred = np.log(steps) - np.log(steps).mean()
    return np.asarray(centred / (centred @ centred))


def estimate_slope(steps: NDArray[np.int64], values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the slope of log(mean) on log n, and its standard error.

    Checkpoints along a trajectory are correlated, so the error is a jackknife over replications.
    """
    count = values.shape[-2]
    if len(steps) < 2:
        return np.full(values.shape[:-2], np.nan), np.full(values.shape[:-2], np.nan)
    weights = compute_slope_weights(steps)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = values.sum(axis=-2)
        slope = np.log(total) @ weights
        leave_one_out_slopes = np.log(total[..., None, :] - values) @ weights
        standard_error = np.sqrt((count - 1) * leave_one_out_slopes.var(axis=-1))
    return np.where(np.isfinite(slope), slope, np.nan), standard_error
