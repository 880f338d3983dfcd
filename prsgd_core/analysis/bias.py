"""The bias that skewed gradients cause in one coefficient under the classic optimisers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prsgd_core.diagnosis import slope_test
from prsgd_core.measurements.arrays import ORACLE
from prsgd_core.problems.population import Population
from prsgd_core.results.result import Result
from prsgd_core.statistics import estimate_mean, estimate_slope, select_slope_window
from prsgd_core.typing import FloatArray

# The `decay_exponent` above which the bias shrinks faster than the intervals. It is derived, not proved.
DECAY_THRESHOLD = 0.5
_MIN_Z_SCORE = 3  # The logarithm of a mean that is fewer standard errors from zero is mostly noise.


def find_most_biased_coefficient(population: Population) -> int:
    """Find the index of the coefficient that skewness should bias most, by H⁻¹(E[g³]/E[g²]).

    Args:
        population: A problem's `population`. For a synthetic one the result is 0, the intercept's index.

    >>> from prsgd_core import LinearProblem
    >>> find_most_biased_coefficient(LinearProblem(noise="skewed", intercept=True).population)
    0

    References:
        docs/mathematics.md, "Only measured".
    """
    if population.covariates:
        return 0
    g, _ = population.compute_gradients(*population.sample, population.optimum)
    moment_ratios = (g**3).mean(axis=0) / (g**2).mean(axis=0)
    return int(abs(population.inverse_hessian @ moment_ratios).argmax())


def coefficient_bias(result: Result, index: int, interval: str = ORACLE) -> pd.DataFrame:
    """Measure one coefficient's bias and coverage, for each arm and checkpoint.

    Args:
        result: The result of a simulation.
        index: The coefficient's index in the problem's `terms`.
        interval: "oracle", or a requested interval, whose centre is then the estimate.

    Returns:
        `bias`, the mean error; `offset`, the same in half-widths of that 95% interval; and
        `covered`, that interval's coverage. Each has its `_se`.

    >>> from prsgd_core import Experiment, simulate
    >>> list(coefficient_bias(simulate(Experiment(n=1000, replications=8, arms=[{}])), 0))[-6::2]
    ['bias', 'offset', 'covered']

    References:
        docs/mathematics.md, "Only measured".
    """
    errors = np.where(result.diverged, np.inf, result.centres(interval)[..., index])
    with np.errstate(invalid="ignore", divide="ignore"):
        offsets = errors / result.half_widths(interval)[..., index]
    return result.table(bias=errors, offset=offsets, covered=(abs(offsets) <= 1).astype(float))


def _compute_remainder_offsets(result: Result, index: int) -> FloatArray:
    """Return Rₙ in oracle half-widths, of shape (arms, replications, checkpoints); infinite if diverged."""
    offsets = result.remainder[..., index] / result.half_widths(ORACLE)[..., index]
    return np.where(result.diverged, np.inf, offsets)


def measure_remainder_bias(result: Result, index: int) -> pd.DataFrame:
    """Measure the remainder's contribution to one coefficient's bias, for each arm and checkpoint.

    The martingale term has mean 0, so on least squares this is the whole bias, with far less noise.

    Args:
        result: The result of a simulation.
        index: The coefficient's index in the problem's `terms`.

    Returns:
        `remainder_offset`, the mean of Rₙ in half-widths of the oracle's 95% interval, and its `_se`.

    >>> from prsgd_core import Experiment, simulate
    >>> list(measure_remainder_bias(simulate(Experiment(n=1000, replications=8, arms=[{}])), 0))[-2:]
    ['remainder_offset', 'remainder_offset_se']

    References:
        An and Huo, arXiv:2604.23498, Lemma 3.1.
    """
    return result.table(remainder_offset=_compute_remainder_offsets(result, index))


def fit_bias_growth(result: Result, index: int) -> pd.DataFrame:
    """Fit the slope of log |`remainder_offset`| on log n over [n/30, n], for each arm.

    Args:
        result: The result of a simulation.
        index: The coefficient's index in the problem's `terms`.

    Returns:
        `growth` and `growth_se`. They are NaN unless the bias keeps its sign, at three standard errors.

    >>> from prsgd_core import Experiment, simulate
    >>> result = simulate(Experiment(n=10_000, replications=8, arms=[{"eta0": 1e-9}]))
    >>> round(float(fit_bias_growth(result, 0).growth[0]), 1)
    0.5

    References:
        docs/mathematics.md, "Only measured".
    """
    in_window = select_slope_window(result.checkpoints)
    offsets = _compute_remainder_offsets(result, index)[..., in_window]
    with np.errstate(invalid="ignore"):
        offsets = offsets * np.sign(offsets[..., -1:].mean(axis=1, keepdims=True))
    mean, standard_error = estimate_mean(offsets)
    is_significant = (mean > _MIN_Z_SCORE * standard_error).all(axis=-1)
    slope, slope_se = estimate_slope(result.checkpoints[in_window], offsets)
    growth = np.where(is_significant, slope, np.nan)
    growth_se = np.where(is_significant, slope_se, np.nan)
    return pd.DataFrame({"arm": result.experiment.names, "growth": growth, "growth_se": growth_se})


def predict_bias_growth(decay_exponent: float) -> float:
    """Return the limit of `fit_bias_growth` under skewed gradients, if the bias is proportional to t^(−γ).

    Args:
        decay_exponent: γ, below 1.

    >>> predict_bias_growth(0.75)
    -0.25

    References:
        docs/mathematics.md, "Only measured". It is this project's derivation, and is not proved.
    """
    return DECAY_THRESHOLD - decay_exponent


def find_growth_sign_change(exponents: Sequence[float], growth: pd.DataFrame) -> tuple[float, float] | None:
    """Find the last γ whose bias grows significantly, and the next whose bias shrinks significantly.

    Args:
        exponents: Each arm's γ, in ascending order.
        growth: The table that `fit_bias_growth` returns for those arms.

    >>> growth = pd.DataFrame({"growth": [0.2, 0.01, -0.2], "growth_se": 0.02})
    >>> find_growth_sign_change([0.3, 0.5, 0.7], growth)
    (0.3, 0.7)

    References:
        docs/mathematics.md, "Only measured".
    """
    last_growing_exponent = None
    bracket = None
    for exponent, row in zip(exponents, growth.itertuples(), strict=True):
        trend = slope_test.classify_trend({"slope": row.growth, "slope_se": row.growth_se})
        if trend == slope_test.Trend.GROWS:
            last_growing_exponent = exponent
            bracket = None
        elif trend == slope_test.Trend.SHRINKS and last_growing_exponent is not None and bracket is None:
            bracket = last_growing_exponent, exponent
    return bracket
