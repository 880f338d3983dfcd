"""Estimate the linearization error of the accumulated sums from sample rows."""

from typing import NamedTuple

import numpy as np

from prsgd_core.online.state import StreamState
from prsgd_core.typing import FloatArray


class LinearizationError(NamedTuple):
    """Weights on sample rows, whose weighted sums correct the accumulators to their exact values at x."""

    design: FloatArray
    gradient_weights: FloatArray  # Of a, for the gradient.
    hessian_weights: FloatArray  # Of aaᵀ, for ΣHₜ.
    gradient_outer_weights: FloatArray  # Of aaᵀ, for Σgₜgₜᵀ.
    relative_deviations: FloatArray  # The sampling standard deviation of each row's term, over that term.


def estimate_linearization_error(state: StreamState, x: FloatArray) -> LinearizationError:
    """Compare the sample rows' accumulated terms with their exact values at x, and weight the differences."""
    errors = [_estimate_tangent_error(state, x)]
    if state.bulk.row_count and not state.loss.is_quadratic:
        errors.append(_estimate_trapezoid_error(state, x))
    return LinearizationError(*(np.concatenate(field, axis=-1) for field in zip(*errors, strict=True)))


def _estimate_trapezoid_error(state: StreamState, x: FloatArray) -> LinearizationError:
    """Evaluate the initial bulk rows at every iterate. The trapezoid rule's error is of third order."""
    rows = state.initial_bulk_rows
    design, row_count = rows[:-1], rows.shape[1]
    gradient_errors, final_second_derivatives = state.compute_derivatives(rows, x)
    outer_errors = gradient_errors**2
    mean_second_derivatives, mean_shifts = np.zeros((2, row_count))
    for index in np.flatnonzero(state.bulk_counts):
        iterate, fraction = state.iterates[index], state.bulk_counts[index] / state.bulk.row_count
        shifts = (x - iterate) @ design
        first_derivatives, second_derivatives = state.compute_derivatives(rows, iterate)
        gradient_errors = gradient_errors - fraction * (first_derivatives + second_derivatives * shifts / 2)
        outer_errors -= fraction * first_derivatives**2
        mean_second_derivatives += fraction * second_derivatives
        mean_shifts += fraction * shifts
    weight = state.bulk.row_count / row_count
    return LinearizationError(
        design,
        gradient_weights=weight * (gradient_errors - mean_second_derivatives * mean_shifts / 2),
        hessian_weights=weight * (final_second_derivatives - mean_second_derivatives),
        gradient_outer_weights=weight * outer_errors,
        relative_deviations=np.ones(row_count),
    )


def _estimate_tangent_error(state: StreamState, x: FloatArray) -> LinearizationError:
    """Each row that `state.sample` represents was linearized at the linear predictor stored with it."""
    rows, old_predictors, weights = state.sample.rows, state.sample.linear_predictors, state.sample.weights
    first_derivatives, second_derivatives = state.compute_derivatives(rows, x)
    old_first_derivatives, old_second_derivatives = state.loss.derivatives(old_predictors, rows[-1], 0.0)
    tangent_changes = old_second_derivatives * (x @ rows[:-1] - old_predictors)
    return LinearizationError(
        rows[:-1],
        gradient_weights=weights * (first_derivatives - old_first_derivatives - tangent_changes),
        hessian_weights=weights * (second_derivatives - old_second_derivatives),
        gradient_outer_weights=weights * (first_derivatives**2 - old_first_derivatives**2),
        relative_deviations=np.sqrt(abs(1 - 1 / weights)),
    )
