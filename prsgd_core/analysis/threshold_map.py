"""The measures of feedback arms on a grid over the (α, β) plane, and where their slopes cross zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prsgd_core import predictions
from prsgd_core.results.result import Result
from prsgd_core.settings import SettingsError
from prsgd_core.statistics import estimate_slope, select_slope_window
from prsgd_core.tuning.transient import start_up
from prsgd_core.typing import FloatArray


@dataclass(frozen=True, eq=False)
class MapMeasure:
    """One measure of several arms. The arrays have the same shape, and their last axis is n.

    Attributes:
        values: Measured, and then predicted. A prediction is NaN where β < α or the cell is inconclusive.
        standard_errors: The Monte Carlo standard errors, which are 0 for a prediction.
        is_conclusive: Whether the transient has decayed enough to attribute the value to β.
    """

    values: FloatArray
    standard_errors: FloatArray
    is_conclusive: NDArray[np.bool_]


class ZeroCrossings(NamedTuple):
    """For each α, the β at which the slope is zero and its standard error; NaN where there is none."""

    betas: FloatArray
    standard_errors: FloatArray


def _measure_slopes(result: Result, checkpoint_indices: NDArray[np.intp]) -> tuple[FloatArray, FloatArray]:
    """Return the slopes of √n‖Rₙ‖ on [n/30, n] and their standard errors, each of shape (arms, indices)."""
    checkpoints, norms = result.checkpoints, result.scaled_norm(result.remainder)
    slopes = np.zeros((len(result.experiment.arms), len(checkpoint_indices)))
    standard_errors = np.zeros_like(slopes)
    for column, last_index in enumerate(checkpoint_indices):
        window = np.flatnonzero(select_slope_window(checkpoints[: last_index + 1]))
        slopes[:, column], standard_errors[:, column] = estimate_slope(
            checkpoints[window], norms[..., window]
        )
    return slopes, standard_errors


def compute_map_measures(
    result: Result, simulated_steps: Sequence[int], predicted_steps: Sequence[float]
) -> dict[str, MapMeasure]:
    """Compute each arm's slope of √n‖Rₙ‖, coverage and NMSE at several n, measured and then predicted.

    Args:
        result: A run of arms with feedback. Those with the same α must differ only in β.
        simulated_steps: Checkpoints of the run. Each slope is fitted on [n/30, n].
        predicted_steps: Further values of n, for the first-order prediction.

    Returns:
        The measures "slope", "coverage" and "nmse", with arrays of shape (arms, values of n).

    >>> from prsgd_core import Experiment, simulate
    >>> arms = [{"perturbation": "feedback", "beta": beta} for beta in (0.7, 1.0)]
    >>> result = simulate(Experiment(n=10_000, replications=8, arms=arms))
    >>> compute_map_measures(result, [10_000], [1e6, 1e9])["slope"].values.shape
    (2, 3)

    References:
        docs/mathematics.md, "Derived here, to first order".
    """
    arms, population = result.experiment.arms, result.experiment.problem.population
    for step in simulated_steps:
        if step not in result.checkpoints:
            raise SettingsError(
                f"simulated_steps contains {step}, which is not one of the run's checkpoints."
            )
    checkpoint_indices = np.searchsorted(result.checkpoints, simulated_steps)

    # The transient does not depend on β, so one arm stands for each α.
    arms_by_alpha = {arm.alpha: arm for arm in arms}
    transients_by_alpha = {
        alpha: [start_up(population, arm, n) for n in (*simulated_steps, *predicted_steps)]
        for alpha, arm in arms_by_alpha.items()
    }

    def build_measure(
        measured: FloatArray, measured_se: FloatArray, predicted: ArrayLike, *, is_slope: bool
    ) -> MapMeasure:
        is_conclusive_by_alpha = {
            alpha: [transient.find_unmet_precondition(slope=is_slope) is None for transient in transients]
            for alpha, transients in transients_by_alpha.items()
        }
        is_conclusive = np.array([is_conclusive_by_alpha[arm.alpha] for arm in arms])
        is_first_order = np.array([arm.beta >= arm.alpha for arm in arms])
        has_prediction = is_conclusive[:, len(simulated_steps) :] & is_first_order[:, None]
        return MapMeasure(
            values=np.hstack([measured, np.where(has_prediction, predicted, np.nan)]),
            standard_errors=np.hstack([measured_se, np.zeros(has_prediction.shape)]),
            is_conclusive=is_conclusive,
        )

    slopes, slope_errors = _measure_slopes(result, checkpoint_indices)
    predicted_slopes = [predictions.feedback_slopes(population, arm, predicted_steps) for arm in arms]
    measures = {"slope": build_measure(slopes, slope_errors, predicted_slopes, is_slope=True)}

    summary = result.summary()
    prediction_tables = [predictions.feedback_prediction(population, arm, predicted_steps) for arm in arms]
    for name in ("coverage", "nmse"):
        means, standard_errors = (
            summary[column].to_numpy().reshape(len(arms), -1)[:, checkpoint_indices]
            for column in (name, f"{name}_se")
        )
        predicted_means = [table[name].to_numpy() for table in prediction_tables]
        measures[name] = build_measure(means, standard_errors, predicted_means, is_slope=False)
    return measures


def find_zero_crossings(
    betas: ArrayLike, slopes: ArrayLike, standard_errors: ArrayLike, is_conclusive: ArrayLike = True
) -> ZeroCrossings:
    """Find, for each α, the β at which the slope first falls through zero, by linear interpolation.

    Args:
        betas: The grid's values of β, ascending.
        slopes: The slopes of √n‖Rₙ‖, with a row for each β and a column for each α.
        standard_errors: Those of `slopes`.
        is_conclusive: Whether each cell may be the upper end of a crossing; by default all may.

    >>> crossings = find_zero_crossings([0.8, 0.9], [[0.05], [-0.05]], [[0.01], [0.01]])
    >>> print(crossings.betas.round(3), crossings.standard_errors.round(3))
    [0.85] [0.01]

    References:
        An and Huo, arXiv:2604.23498, Theorem 3.4, whose bound has its zero at β = (α+1)/2.
    """
    beta_axis = np.asarray(betas, dtype=float)
    slope_grid = np.asarray(slopes, dtype=float)
    error_grid = np.asarray(standard_errors, dtype=float)
    is_eligible = np.broadcast_to(np.asarray(is_conclusive, dtype=bool), slope_grid.shape)
    is_crossing = (slope_grid[:-1] > 0) & (slope_grid[1:] <= 0) & is_eligible[1:]
    alpha_count = slope_grid.shape[1]
    crossings = ZeroCrossings(np.full(alpha_count, np.nan), np.full(alpha_count, np.nan))
    for column in np.flatnonzero(is_crossing.any(axis=0)):
        row = is_crossing[:, column].argmax()
        slope_drop = slope_grid[row, column] - slope_grid[row + 1, column]
        gradient = slope_drop / (beta_axis[row + 1] - beta_axis[row])
        crossings.betas[column] = beta_axis[row] + slope_grid[row, column] / gradient
        crossings.standard_errors[column] = error_grid[row : row + 2, column].max() / gradient
    return crossings
