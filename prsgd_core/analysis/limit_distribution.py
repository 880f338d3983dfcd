"""Standardised errors against their normal limit: coverage at any level, quantiles and distance."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri

from prsgd_core.analysis.wasserstein import estimate_wasserstein
from prsgd_core.problems.population import Population
from prsgd_core.results.result import Result
from prsgd_core.statistics import compute_normal_quantile, estimate_mean
from prsgd_core.typing import FloatArray


def measure_normal_coverage(z: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
    """Return the fraction of normal intervals that cover at each checkpoint, and its standard error.

    Args:
        z: Standardised errors, (replications, checkpoints, d), as in one arm of `Result.standardised`.
        level: The confidence level.

    >>> print(measure_normal_coverage(np.array([[[0.5, 3.0]], [[-1.0, 1.0]]]), 0.95)[0])
    [0.75]

    References:
        An and Huo, arXiv:2604.23498, Theorem 5.4.
    """
    coverage, standard_error = estimate_mean((abs(z) <= compute_normal_quantile(level)).mean(axis=-1))
    # Round, or the summation order could make equal fractions format differently.
    return coverage.round(12), standard_error


def compute_sandwich_ratio(population: Population) -> FloatArray:
    """Return the ratio of each coefficient's sandwich standard error to its standard error from H⁻¹.

    Args:
        population: A problem's `population`.

    >>> from prsgd_core import LinearProblem
    >>> print(compute_sandwich_ratio(LinearProblem(d=2, noise="homoskedastic").population).round(6))
    [1. 1.]

    References:
        An and Huo, arXiv:2604.23498, Corollary 5.5.
    """
    return np.asarray(np.sqrt(np.diag(population.sandwich) / np.diag(population.inverse_hessian)))


def predict_inverse_hessian_coverage(population: Population, level: float) -> float:
    """Return the limit of the mean coverage of intervals that use H⁻¹ as the covariance.

    Args:
        population: A problem's `population`.
        level: The confidence level.

    >>> from prsgd_core import LinearProblem
    >>> round(predict_inverse_hessian_coverage(LinearProblem(noise="homoskedastic").population, 0.95), 6)
    0.95

    References:
        An and Huo, arXiv:2604.23498, Theorem 5.4 and Corollary 5.5.
    """
    return float(np.mean(2 * ndtr(compute_normal_quantile(level) / compute_sandwich_ratio(population)) - 1))


def compute_order_statistic_band(ranks: np.ndarray, sample_size: int) -> tuple[FloatArray, FloatArray]:
    """Return the bounds of the central 95% interval of each order statistic of a standard normal sample.

    Args:
        ranks: The ranks of the order statistics, from 1.
        sample_size: The number of draws.

    >>> lower, upper = compute_order_statistic_band(np.array([1]), 1)
    >>> print(lower.round(2), upper.round(2))
    [-1.96] [1.96]

    References:
        The k-th of R uniform draws is Beta(k, R + 1 − k), which is exact even in the tails.
    """
    lower, upper = (ndtri(betaincinv(ranks, sample_size + 1 - ranks, p)) for p in (0.025, 0.975))
    return lower, upper


def measure_distance_to_normal(result: Result) -> pd.DataFrame:
    """Measure how far the standardised errors are from N(0, 1), for each arm and checkpoint.

    Args:
        result: A simulation's result, with many replications.

    Returns:
        `distance`, the coordinates' mean W₁ distance, and `shift`, the part of it that their means
        explain, each with its `_se`. The rows are those of `Result.summary`.

    >>> from prsgd_core import Experiment, simulate
    >>> table = measure_distance_to_normal(simulate(Experiment(n=1000, replications=64, arms=[{}])))
    >>> bool((table["shift"] <= table["distance"]).all())
    True

    References:
        An and Huo, arXiv:2604.23498, Corollary 5.6.
    """
    distance, distance_se = np.concatenate([estimate_wasserstein(z) for z in result.standardised], axis=1)
    # A coordinate's W₁ is at least the absolute value of its mean, which for fixed signs is a sample mean.
    with np.errstate(invalid="ignore"):
        signed_errors = [(z * np.sign(z.mean(axis=0))).mean(axis=-1) for z in result.standardised]
    shift, shift_se = np.concatenate([estimate_mean(z) for z in signed_errors], axis=1)
    columns = {"distance": distance, "distance_se": distance_se, "shift": shift, "shift_se": shift_se}
    is_after_burn_in = result.counts.ravel() > 0
    return result.table().assign(**{name: column[is_after_burn_in] for name, column in columns.items()})
