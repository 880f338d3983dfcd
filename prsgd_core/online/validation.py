"""The conditions under which a fit is rejected, each with its cause and remedy."""

from enum import StrEnum, auto

import numpy as np

from prsgd_core.online.outliers import find_extreme_cells
from prsgd_core.online.state import StreamState
from prsgd_core.problems.empirical import NoOptimumError, minimise_newton
from prsgd_core.problems.loss import Loss
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.tables.notes import format_values
from prsgd_core.typing import FloatArray

_MIN_ROWS_PER_TERM = 20
_MIN_ROW_COUNT = 100
_MIN_NON_MEDIAN_COUNT = 4.5
_RARE_LEVEL_FRACTION = 0.05
_MIN_EIGENVALUE = 1e-11
_MIN_DISPERSION = 0.3  # Of Ŝ relative to Ĥ: near 1 under the model, and below 0.1 under separation.


class RejectionCause(StrEnum):
    """Why a fit was rejected."""

    TOO_FEW_ROWS = auto()
    DRIFT = auto()
    RELATIONSHIP_DRIFT = auto()
    CONSTANT = auto()
    NEARLY_CONSTANT = auto()
    COLLINEARITY = auto()
    SEPARATION = auto()
    EXACT_FIT = auto()
    EXTREME_VALUE = auto()
    NOT_CONVERGED = auto()


class FitRejectedError(SettingsError):
    """The rows so far give no reliable estimate. `columns` are the features responsible, if any are."""

    def __init__(self, message: str, cause: RejectionCause, columns: list[str]) -> None:
        super().__init__(message, cause, columns)
        self.cause, self.columns = cause, columns

    def __str__(self) -> str:
        return str(self.args[0])


def validate_row_count(row_count: int, feature_names: list[str]) -> None:
    """Reject too few rows for a normal interval."""
    term_count = len(feature_names) + 1
    if row_count < (minimum := max(_MIN_ROW_COUNT, _MIN_ROWS_PER_TERM * term_count)):
        message = f"{row_count:,} rows are too few for intervals on {term_count} terms; need {minimum:,}."
        raise FitRejectedError(message, RejectionCause.TOO_FEW_ROWS, [])


def validate_row_order(state: StreamState, feature_names: list[str]) -> None:
    """Reject sorted or drifting rows."""
    # A rare level whose rows are all retained is fitted exactly in any order.
    is_accumulated = np.diag(state.hessian_sum) != 0
    is_common = state.drift_detector.square_sums[0, :-1] > _RARE_LEVEL_FRACTION * state.row_count
    drift = state.drift_detector.find_drift(np.r_[False, (is_accumulated | is_common)[1:], True])
    if drift is None:
        return
    subject, columns = _describe_variable(drift.variable_index, feature_names)
    if drift.is_response_product:
        subject = f"the response's association with {subject}" if columns else "the response's variance"
    raise FitRejectedError(
        f"The rows are sorted or drifting: {subject} is not the same in rows {drift.first_row:,} to "
        f"{drift.last_row:,} as in the rest, so a single pass may give wrong estimates. "
        "Shuffle all the rows, not only each chunk, and fit again.",
        RejectionCause.RELATIONSHIP_DRIFT if drift.is_response_product else RejectionCause.DRIFT,
        columns,
    )


def validate_columns(state: StreamState, feature_names: list[str]) -> None:
    """Reject constant, nearly constant and collinear columns."""
    if not state.scales[-1]:
        message = f"The response is {state.centers[-1]:g} in every row so far; it must vary."
        raise FitRejectedError(message, RejectionCause.CONSTANT, [])
    if columns := [feature_names[j] for j in np.flatnonzero(state.scales[1:-1] == 0)]:
        raise FitRejectedError(
            f"These columns are constant in every row so far: {format_values(columns)}. "
            "Remove them from X; the intercept is added automatically.",
            RejectionCause.CONSTANT,
            columns,
        )
    non_median_counts = state.drift_detector.square_sums[0, 1:-1]  # Each row counts for at most 1.
    if columns := [feature_names[j] for j in np.flatnonzero(non_median_counts < _MIN_NON_MEDIAN_COUNT)]:
        raise FitRejectedError(
            f"These columns are constant in all but about 4 rows or fewer: {format_values(columns)}. "
            "Add rows, merge rare levels, or remove these columns from X.",
            RejectionCause.NEARLY_CONSTANT,
            columns,
        )
    if not np.isfinite(state.hessian_sum + state.gradient_outer_sum).all():
        raise make_convergence_error(state, state.iterate, feature_names)
    # Normalizing preserves the rank, and stops an outlier or large second derivatives from dominating.
    design = state.retained_rows[:-1] / np.linalg.norm(state.retained_rows[:-1], axis=0)
    gram = sum(part / np.trace(part) for part in (design @ design.T, state.hessian_sum) if part.any())
    norms = np.sqrt(np.diag(gram))
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(norms, norms))
    if eigenvalues[0] < _MIN_EIGENVALUE:
        columns = _select_dominant_columns(eigenvectors[:, 0], feature_names)
        raise FitRejectedError(
            f"These columns are collinear: {format_values(columns)}. Remove one from X, "
            "such as one level of each set of indicators.",
            RejectionCause.COLLINEARITY,
            columns,
        )


def validate_overlap(
    state: StreamState, gradient_outer: FloatArray, hessian: FloatArray, feature_names: list[str]
) -> None:
    """Reject separation, which Newton's method can miss because the quadratic model always has a minimum.

    It appears as a direction of low dispersion, and is confirmed on the retained rows, which are
    separated if the whole stream is.
    """
    if state.loss.response == "number" or not state.bulk.row_count:
        return
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    whitener = eigenvectors / np.sqrt(abs(eigenvalues))
    dispersions, directions = np.linalg.eigh(whitener.T @ gradient_outer @ whitener)
    if dispersions[0] < _MIN_DISPERSION and _are_retained_rows_separated(state):
        raise _make_separation_error(state, whitener @ directions[:, 0], feature_names)


def validate_residuals(
    state: StreamState, x: FloatArray, residuals: FloatArray, feature_names: list[str]
) -> None:
    """Reject a linear response that the features determine exactly."""
    if state.loss.is_quadratic and np.mean(residuals**2) < 1e-20 * state.scales[-1] ** 2:
        columns = _select_dominant_columns(x, feature_names)
        raise FitRejectedError(
            f"The response is an exact function of {format_values(columns)}, so the residual variance is 0. "
            "Remove any copy of the response from X.",
            RejectionCause.EXACT_FIT,
            columns,
        )


def make_divergence_error(
    state: StreamState, direction: FloatArray, feature_names: list[str]
) -> SettingsError:
    """Return the error for a loss that decreases without a minimum along `direction`."""
    if _are_retained_rows_separated(state):
        return _make_separation_error(state, direction, feature_names)
    return make_convergence_error(state, direction, feature_names)


def make_convergence_error(
    state: StreamState, term_errors: FloatArray, feature_names: list[str]
) -> SettingsError:
    """Return the error for an excessive linearization error.

    It names the most extreme cell if there is one, and otherwise the term with the largest `term_errors`.
    """
    rows = state.retained_rows
    extreme_magnitudes = abs(rows) * find_extreme_cells(rows)
    if extreme_magnitudes.any():
        j, i = map(int, np.unravel_index(extreme_magnitudes.argmax(), rows.shape))
        subject, columns = _describe_variable(j, feature_names)
        value = (
            rows[j, i] * state.scales[j] + state.centers[j] if columns else rows[j, i] + state.response_offset
        )
        return FitRejectedError(
            f"The linearization error is too large at n_samples_seen_ = {state.row_count:,}, and "
            f"{subject} has an extreme value, {value:g}. Correct or drop that row, transform the variable, "
            "or use a full fit.",
            RejectionCause.EXTREME_VALUE,
            columns,
        )
    j = int(np.nan_to_num(abs(term_errors), nan=np.inf).argmax())
    subject, columns = _describe_variable(j, feature_names)
    return FitRejectedError(
        f"Too few rows: the estimate for {subject} has not converged at n_samples_seen_ = "
        f"{state.row_count:,}. Add rows, merge rare levels, take logarithms of long-tailed columns, "
        "or use a full fit.",
        RejectionCause.NOT_CONVERGED,
        columns,
    )


def _make_separation_error(
    state: StreamState, direction: FloatArray, feature_names: list[str]
) -> SettingsError:
    qualifier = ", or very nearly" if state.bulk.row_count else ""  # Only retained rows can be checked.
    columns = _select_dominant_columns(direction, feature_names)
    return FitRejectedError(
        f"{state.loss.no_optimum_message} {format_values(columns)}{qualifier}, so the coefficients diverge. "
        "Add rows, merge rare levels, or remove these columns from X.",
        RejectionCause.SEPARATION,
        columns,
    )


def _are_retained_rows_separated(state: StreamState) -> bool:
    """An extreme cell can itself make Newton's method fail, so the other rows must be separated too."""
    rows = state.retained_rows
    if _has_optimum(state.loss, rows):
        return False
    is_extreme = find_extreme_cells(rows).any(axis=0)
    return not (is_extreme.any() and _has_optimum(state.loss, rows[:, ~is_extreme]))


def _has_optimum(loss: Loss, rows: FloatArray) -> bool:
    zeros = np.zeros(len(rows) - 1)
    try:
        minimise_newton(loss, rows[:-1].T, rows[-1], np.diag(zeros), zeros, zeros, predictor_tolerance=0.01)
    except NoOptimumError:
        return False
    return True


def _describe_variable(variable_index: int, feature_names: list[str]) -> tuple[str, list[str]]:
    """Return the variable's description for a message, and its name in a list if it is a feature."""
    if variable_index == 0:
        return "the intercept", []
    if variable_index > len(feature_names):
        return "the response", []
    name = feature_names[variable_index - 1]
    return f"the column {truncate_repr(name)}", [name]


def _select_dominant_columns(direction: FloatArray, feature_names: list[str]) -> list[str]:
    """Return the features with at least a tenth of the largest weight in `direction`, largest first."""
    weights = np.nan_to_num(abs(direction[1:]))
    return [feature_names[j] for j in np.argsort(-weights) if weights[j] >= 0.1 * weights.max()]
