"""Coefficients and their HC0 covariance, from a stream's state."""

from typing import NamedTuple

import numpy as np

from prsgd_core.online import validation
from prsgd_core.online.linearization_error import LinearizationError, estimate_linearization_error
from prsgd_core.online.outliers import find_extreme_cells
from prsgd_core.online.state import StreamState
from prsgd_core.problems.empirical import NoOptimumError
from prsgd_core.typing import FloatArray

# Limits on the correction's sampling error and on the final Newton step, in standard errors.
_MAX_COEFFICIENT_NOISE = 0.1
_MAX_SE_NOISE = 0.05
_STRICT_MAX_SE_NOISE = 0.03  # For linear models, and beside an extreme cell: three of these are under 10%.
_MAX_FINAL_STEP = 0.1
_MAX_ITERATIONS = 8


class Estimate(NamedTuple):
    """In the data's units, with the intercept first."""

    coefficients: FloatArray
    covariance: FloatArray


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def compute_estimate(state: StreamState, feature_names: list[str]) -> Estimate:
    """Fit the rows so far without changing `state`, or raise `FitRejectedError`."""
    validation.validate_row_count(state.row_count + state.pending_count, feature_names)
    state = state.get_flushed_state()
    validation.validate_row_order(state, feature_names)
    validation.validate_columns(state, feature_names)
    try:
        x = state.solve_coefficients(ridge=0.0, tolerance=0.01)
    except NoOptimumError as error:
        raise validation.make_divergence_error(state, error.direction, feature_names) from None
    try:
        return _correct_estimate(state, x, feature_names)
    except np.linalg.LinAlgError:
        raise validation.make_convergence_error(state, x, feature_names) from None


def _correct_estimate(state: StreamState, x: FloatArray, feature_names: list[str]) -> Estimate:
    """Continue Newton's method from x, adding the estimated linearization error to the accumulators."""
    to_data_units = np.diag(1 / state.scales[:-1])
    to_data_units[0, 1:] = -state.centers[1:-1] / state.scales[1:-1]
    rows, design = state.retained_rows, state.retained_rows[:-1]
    for iteration in range(_MAX_ITERATIONS):
        first_derivatives, second_derivatives = state.compute_derivatives(rows, x)
        hessian = _compute_gram(design * np.sqrt(second_derivatives)) + state.hessian_sum
        gradient_outer = _compute_gram(design * first_derivatives) + state.gradient_outer_sum
        if iteration == 0:
            validation.validate_overlap(state, gradient_outer, hessian, feature_names)
            validation.validate_residuals(state, x, first_derivatives, feature_names)
        error = estimate_linearization_error(state, x)
        gradient = design @ first_derivatives + state.hessian_sum @ x - state.linear_term
        gradient += error.design @ error.gradient_weights
        hessian += (error.design * error.hessian_weights) @ error.design.T
        gradient_outer += (error.design * error.gradient_outer_weights) @ error.design.T

        inverse = np.linalg.inv(hessian)
        sandwich, step = inverse @ gradient_outer @ inverse, inverse @ gradient
        x, covariance = x - step, to_data_units @ sandwich @ to_data_units.T
        standard_errors = np.sqrt(np.diag(covariance))
        step_ratios = abs(to_data_units @ step) / standard_errors / _MAX_FINAL_STEP
        if not 1 < step_ratios.max() < 100:  # Converged or diverged.
            break

    to_standard_errors = to_data_units / standard_errors[:, None]
    coefficient_noise, se_noise = _estimate_sampling_errors(
        error, to_standard_errors @ inverse, to_standard_errors @ sandwich
    )
    max_se_noise = _MAX_SE_NOISE
    if se_noise.max() > _STRICT_MAX_SE_NOISE and (state.loss.is_quadratic or find_extreme_cells(rows).any()):
        max_se_noise = _STRICT_MAX_SE_NOISE
    error_ratios = np.max(
        [step_ratios, coefficient_noise / _MAX_COEFFICIENT_NOISE, se_noise / max_se_noise], 0
    )
    if not (error_ratios < 1).all():
        raise validation.make_convergence_error(state, error_ratios, feature_names)
    coefficients = to_data_units @ x
    coefficients[0] += state.response_offset
    return Estimate(coefficients, (covariance + covariance.T) / 2)


def _compute_gram(design: FloatArray) -> FloatArray:
    return design @ design.T


def _estimate_sampling_errors(
    error: LinearizationError, scaled_inverse: FloatArray, scaled_sandwich: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the correction's sampling error in each coefficient and in each standard error.

    Both use the delta method, and are in standard errors, as are the rows of the two matrices.
    """
    influences, covariances = scaled_inverse @ error.design, scaled_sandwich @ error.design
    se_terms = influences * (
        influences * error.gradient_outer_weights / 2 - covariances * error.hessian_weights
    )
    return (
        np.sqrt(influences**2 @ (error.relative_deviations * error.gradient_weights) ** 2),
        np.sqrt(se_terms**2 @ error.relative_deviations**2),
    )
