"""The single pass: each row is either retained, or accumulated at the current iterate and discarded."""

from contextlib import suppress
from copy import deepcopy

import numpy as np

from prsgd_core.kernel.simd import LANE_COUNT, allocate_aligned_zeros
from prsgd_core.online.accumulator import Accumulator
from prsgd_core.online.drift import DriftDetector
from prsgd_core.online.kernels import (
    BLOCK_SIZE,
    compute_squared_norms,
    standardize_features,
    sum_outer_products,
)
from prsgd_core.online.outliers import fit_trimmed_least_squares
from prsgd_core.online.sampling import LeverageSample, SystematicSample
from prsgd_core.problems import TABLE_LOSSES
from prsgd_core.problems.empirical import NoOptimumError, minimise_newton
from prsgd_core.problems.loss import Loss
from prsgd_core.typing import FloatArray

_BULK_FRACTION = 0.9
_OUTLIER_RATIO = 100  # To the median shift that a row causes in its own linear predictor.
_RIDGE = 0.01  # For iterates only, so that the coefficient of a level with no events stays finite.
_UPDATE_GROWTH = 1.5  # The iterate is updated whenever row_count has grown by this factor.
_MIN_SCALE = 1e-60  # The reciprocal of a smaller scale could overflow.
_MAX_UPDATES = 64  # Enough for 10¹⁵ rows.
_SAMPLE_ROWS_PER_TERM = 1000  # For about 3% sampling error, at worst, in a level's standard error.


def _compute_whitener(hessian: FloatArray) -> FloatArray:
    """Return the lower-triangular L with ‖La‖² = aᵀH⁻¹a, or zeros if H has overflowed."""
    try:
        cholesky_factor = np.linalg.cholesky(hessian + np.diag(_RIDGE + 1e-10 * np.diag(hessian)))
        return np.ascontiguousarray(np.linalg.inv(cholesky_factor), float)
    except np.linalg.LinAlgError:
        return np.zeros(hessian.shape)


class StreamState:
    """A fit's whole state, whose size depends only on the model and `feature_count`.

    The first `initial_count` rows are retained permanently. A later row goes to the `bulk` accumulator
    unless its priority exceeds `priority_threshold`. It is then retained, until rows of higher priority
    displace it to the `evicted` accumulator. Features are standardized, and a linear response is centered.
    """

    def __init__(self, model: str, feature_count: int) -> None:
        d = feature_count + 1
        self.model, self.row_count = model, 0  # Not counting the pending rows.
        self.block = allocate_aligned_zeros(d + 1, BLOCK_SIZE // LANE_COUNT).reshape(d + 1, BLOCK_SIZE)
        self.block[0], self.pending_count = 1, 0
        self.centers = np.zeros(d + 1)
        self.scales = np.r_[1.0, np.zeros(d)]  # 0 while a variable has been constant.

        self.initial_count = BLOCK_SIZE * min(max(4, feature_count // 10), 16)
        capacity = 2 * self.initial_count + 2 * BLOCK_SIZE
        self.retained_buffer, self.retained_count = np.zeros((d + 1, capacity)), 0
        self.priorities, self.priority_threshold = np.zeros(capacity), 0.0
        self.whitener = np.zeros((d, d))

        self.bulk, self.evicted = Accumulator(d), Accumulator(d)
        # A linear model samples all accumulated rows. Others sample only the evicted rows, and represent
        # the bulk by the initial rows.
        self.sample = (
            LeverageSample(d + 1, _SAMPLE_ROWS_PER_TERM * min(max(8, d), 64))
            if self.loss.is_quadratic
            else SystematicSample(d + 1, 2 * BLOCK_SIZE)
        )
        self.iterates, self.bulk_counts = np.zeros((_MAX_UPDATES, d)), np.zeros(_MAX_UPDATES)
        self.update_count, self.next_update_row = 0, float(self.initial_count)
        self.drift_detector = DriftDetector(d + 1)

    @property
    def loss(self) -> Loss:
        return TABLE_LOSSES[self.model]

    @property
    def iterate(self) -> FloatArray:
        return self.iterates[self.update_count]

    @property
    def retained_rows(self) -> FloatArray:
        return self.retained_buffer[:, : self.retained_count]

    @property
    def initial_bulk_rows(self) -> FloatArray:
        """The initial rows whose priority is within the threshold."""
        is_bulk = self.priorities[: self.initial_count] <= self.priority_threshold
        return self.retained_buffer[:, : self.initial_count].compress(is_bulk, axis=1)

    @property
    def response_offset(self) -> float:
        """The value subtracted from each response."""
        return float(self.centers[-1]) if self.loss.response == "number" else 0.0

    @property
    def hessian_sum(self) -> FloatArray:
        """ΣHₜ over the accumulated rows."""
        return self.bulk.hessian_sum + self.evicted.hessian_sum

    @property
    def gradient_outer_sum(self) -> FloatArray:
        """Σgₜgₜᵀ over the accumulated rows."""
        return self.bulk.gradient_outer_sum + self.evicted.gradient_outer_sum

    @property
    def linear_term(self) -> FloatArray:
        """The accumulated rows' gradients at x sum to approximately hessian_sum·x − linear_term."""
        bulk_term = self.bulk.compute_linear_term(use_trapezoid=not self.loss.is_quadratic)
        return bulk_term + self.evicted.compute_linear_term(use_trapezoid=False)

    def add_rows(self, features: FloatArray, y: FloatArray) -> None:
        """Add validated rows, in the data's units."""
        start = 0
        while start < len(y):
            count = min(BLOCK_SIZE - self.pending_count, len(y) - start)
            destination = self.block[:, self.pending_count : self.pending_count + count]
            destination[1:-1], destination[-1] = features[start : start + count].T, y[start : start + count]
            start, self.pending_count = start + count, self.pending_count + count
            if self.pending_count == BLOCK_SIZE:
                self._process_block()

    def get_flushed_state(self) -> StreamState:
        """Return a state, for reading only, that also retains the pending rows. This one is unchanged."""
        if not self.pending_count:
            return self
        state = deepcopy(self)
        state._standardize_block()
        state._retain_rows(state.block[:, : self.pending_count], np.zeros(self.pending_count))
        return state

    def compute_derivatives(self, rows: FloatArray, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the first and second derivative of each row's loss in its linear predictor, at x."""
        first_derivatives, second_derivatives = self.loss.derivatives(x @ rows[:-1], rows[-1], 0.0)
        return first_derivatives, second_derivatives + np.zeros(len(first_derivatives))

    def solve_coefficients(self, ridge: float, tolerance: float) -> FloatArray:
        """Minimize the retained rows' loss, plus the accumulators' quadratic model and a ridge penalty."""
        rows, count = self.retained_rows, self.retained_count
        hessian = self.hessian_sum + ridge * np.eye(len(self.iterate))
        if (
            self.loss.max_second_derivative
        ):  # Large counts shrink standard errors, and the final error is tolerance²/2.
            tolerance /= max(1.0, rows[-1].max()) ** 0.25
        linear_term, start = self.linear_term / count, self._choose_newton_start()
        return minimise_newton(
            self.loss, rows[:-1].T, rows[-1], hessian / count, linear_term, start, tolerance
        )[0]

    def _choose_newton_start(self) -> FloatArray:
        """Return the iterate, shrunk until no row has an excessive second derivative.

        Newton's method would reduce such a row's linear predictor by only 1 per step.
        """
        rows, x = self.retained_rows, self.iterate.copy()
        while self.loss.max_second_derivative and abs(x[1:]).max() > 1e-12:
            if self.compute_derivatives(rows, x)[1].max() <= 1e3 * max(1.0, rows[-1].max()):
                break
            x[1:] /= 2
        return x

    # Sorted rows can overflow the accumulators. Validation reports that when an estimate is requested.
    @np.errstate(over="ignore", invalid="ignore")
    def _process_block(self) -> None:
        self._standardize_block()
        if self.row_count <= self.initial_count:
            self._retain_rows(self.block, np.zeros(BLOCK_SIZE))
        else:
            self._partition_block()
        if self.row_count >= self.next_update_row:
            self._update_iterate()
        if self.row_count == self.initial_count and not self.loss.is_quadratic:
            self._initialize_priorities()
        if self.retained_count > len(self.priorities) - BLOCK_SIZE:
            self._evict_block()

    def _standardize_block(self) -> None:
        """Center on the first block's medians, and scale by the upper quartile of the nonzero deviations.

        An indicator thus keeps the magnitudes 0 and 1.
        """
        block, count = self.block, self.pending_count
        if not self.row_count:
            self.centers[1:] = np.sort(block[1:, :count])[:, count // 2]
        block[1:, count:] = self.centers[1:, None]
        for j in np.flatnonzero(self.scales == 0):  # Such a variable's earlier values are 0 at any scale.
            deviations = abs(block[j] - self.centers[j])
            if len(deviations := np.sort(deviations[deviations > _MIN_SCALE])):
                self.scales[j] = deviations[3 * len(deviations) // 4]
                if self.row_count and j < len(block) - 1:
                    prefix_size = self.row_count + int(np.argmax(block[j] != self.centers[j]))
                    self.drift_detector.constant_prefix_sizes[j] = min(self.initial_count, prefix_size)
        inverse_scales = 1 / np.where(self.scales, self.scales, np.inf)
        self.drift_detector.add_block(standardize_features(block, self.centers, inverse_scales), count)
        block[-1] -= self.response_offset
        self.row_count, self.pending_count = self.row_count + count, 0

    def _partition_block(self) -> None:
        """Retain the high-priority rows, such as outliers and rare levels, and accumulate the others."""
        priorities = self._compute_priorities(self.block, self.whitener, self.iterates[1])
        is_retained = priorities > self.priority_threshold
        retained_indices = np.flatnonzero(is_retained)
        self._retain_rows(self.block.take(retained_indices, axis=1), priorities[retained_indices])
        first_derivatives, second_derivatives = self.compute_derivatives(self.block, self.iterate)
        first_derivatives[retained_indices] = second_derivatives[retained_indices] = 0
        bulk_count = BLOCK_SIZE - len(retained_indices)
        self.bulk.add_block(self.block, first_derivatives, second_derivatives, self.iterate, bulk_count)
        self.bulk_counts[self.update_count] += bulk_count
        if isinstance(self.sample, LeverageSample):
            leverages = np.where(is_retained, 0.0, priorities)  # A leverage of 0 is never sampled.
            self.sample.offer_rows(self.block, self.iterate @ self.block[:-1], leverages)

    def _retain_rows(self, rows: FloatArray, priorities: FloatArray) -> None:
        destination = slice(self.retained_count, self.retained_count + len(priorities))
        self.retained_buffer[:, destination], self.priorities[destination] = rows, priorities
        self.retained_count = destination.stop

    def _evict_block(self) -> None:
        """Accumulate and discard the BLOCK_SIZE lowest-priority rows that are not initial rows."""
        later_count = self.row_count - self.initial_count
        if not self.loss.is_quadratic and self.bulk.row_count < 0.8 * later_count:
            self._recompute_priorities()  # The initial rows were unrepresentative.
        candidates = self.priorities[self.initial_count : self.retained_count]
        is_evicted = np.zeros(self.retained_count, bool)
        is_evicted[self.initial_count + np.argpartition(candidates, BLOCK_SIZE)[:BLOCK_SIZE]] = True
        evicted_indices = np.flatnonzero(is_evicted)
        block, x = self.retained_buffer.take(evicted_indices, axis=1), self.iterate
        self.evicted.add_block(block, *self.compute_derivatives(block, x), x, BLOCK_SIZE)
        if isinstance(self.sample, LeverageSample):
            self.sample.offer_rows(block, x @ block[:-1], self.priorities[evicted_indices])
        else:
            self.sample.offer_rows(block, x @ block[:-1])

        self.retained_count -= BLOCK_SIZE
        destinations = np.flatnonzero(is_evicted[: self.retained_count])
        sources = self.retained_count + np.flatnonzero(~is_evicted[self.retained_count :])
        self.retained_buffer[:, destinations] = self.retained_buffer[:, sources]
        self.priorities[destinations] = self.priorities[sources]

    def _update_iterate(self) -> None:
        """Append the estimate so far to `iterates`, or repeat the current iterate if there is none."""
        x = self.iterate
        with suppress(NoOptimumError, np.linalg.LinAlgError):
            if self.loss.is_quadratic:
                x, hessian = fit_trimmed_least_squares(
                    np.hstack([self.retained_rows, self.sample.rows]),
                    np.r_[np.ones(self.retained_count), self.sample.weights],
                )
                self._recompute_leverages(hessian)
            else:
                x = self.solve_coefficients(ridge=_RIDGE, tolerance=1.0)
        self.iterates[self.update_count + 1] = x if np.isfinite(x).all() else self.iterate
        self.update_count, self.next_update_row = self.update_count + 1, _UPDATE_GROWTH * self.row_count

    def _compute_priorities(self, block: FloatArray, whitener: FloatArray, x: FloatArray) -> FloatArray:
        """Score how much accumulating each row could bias the estimate, given a fit x and its whitener.

        For least squares this is the leverage. Otherwise it grows with the variance of the row's linear
        predictor, and with the change in the first derivative within two standard deviations of it.
        """
        variances = compute_squared_norms(block, whitener)
        if self.loss.is_quadratic:
            return variances
        linear_predictors, radii = x @ block[:-1], 2 * np.sqrt(variances)
        upper_derivatives = self.loss.derivatives(linear_predictors + radii, block[-1], 0.0)[0]
        lower_derivatives = self.loss.derivatives(linear_predictors - radii, block[-1], 0.0)[0]
        priorities = variances * radii * (upper_derivatives - lower_derivatives)
        # A saturated outlier has no second derivative here, but can move the fit far beyond `radii`.
        shifts = variances * (1 + np.maximum(np.maximum(lower_derivatives, -upper_derivatives), 0))
        is_outlier = shifts > _OUTLIER_RATIO * np.partition(shifts, BLOCK_SIZE // 2)[BLOCK_SIZE // 2]
        return np.asarray(np.maximum(priorities, shifts, out=priorities, where=is_outlier))

    def _initialize_priorities(self) -> None:
        """Fix the whitener and threshold permanently, so that bulk rows are identically distributed."""
        starts, x = range(0, self.initial_count, BLOCK_SIZE), self.iterate
        blocks = [self.retained_buffer[:, start : start + BLOCK_SIZE].copy() for start in starts]
        hessians = [
            sum_outer_products(block, np.sqrt(self.compute_derivatives(block, x)[1])) for block in blocks
        ]
        self.whitener = _compute_whitener(np.sum(hessians, axis=0))
        self.priorities[: self.initial_count] = np.concatenate(
            [self._compute_priorities(block, self.whitener, x) for block in blocks]
        )
        self._set_priority_threshold()

    def _recompute_priorities(self) -> None:
        """Rescore the retained rows, other than the initial rows, with the Hessian of all rows so far."""
        rows = self.retained_rows
        weighted_design = rows[:-1] * np.sqrt(self.compute_derivatives(rows, self.iterate)[1])
        whitener = _compute_whitener(self.hessian_sum + weighted_design @ weighted_design.T)
        for start in range(self.initial_count, self.retained_count, BLOCK_SIZE):
            selection = slice(start, start + BLOCK_SIZE)
            block = self.retained_buffer[:, selection].copy()
            self.priorities[selection] = self._compute_priorities(block, whitener, self.iterate)

    def _recompute_leverages(self, hessian: FloatArray) -> None:
        """Rescore a linear model's retained rows. `hessian` is rescaled to keep leverages comparable."""
        self.whitener = _compute_whitener(hessian * (self.initial_count / self.row_count))
        self.priorities[: self.retained_count] = ((self.whitener @ self.retained_rows[:-1]) ** 2).sum(axis=0)
        self._set_priority_threshold()

    def _set_priority_threshold(self) -> None:
        sorted_priorities = np.sort(self.priorities[: self.initial_count])
        self.priority_threshold = float(sorted_priorities[int(_BULK_FRACTION * self.initial_count)])
