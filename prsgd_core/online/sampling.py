"""Fixed-size samples of the accumulated rows, from which the linearization error is estimated."""

import numpy as np

from prsgd_core.typing import FloatArray

_THRESHOLD_GROWTH = 1.25


class SystematicSample:
    """Every `stride`-th row offered. The stride doubles whenever the buffer is full."""

    def __init__(self, variable_count: int, capacity: int) -> None:
        self.buffer = np.zeros((variable_count + 1, capacity))  # Each row, then its linear predictor.
        self.count, self.offered_count, self.stride = 0, 0, 1

    @property
    def rows(self) -> FloatArray:
        return self.buffer[:-1, : self.count]

    @property
    def linear_predictors(self) -> FloatArray:
        """Each row's linear predictor when it was accumulated."""
        return self.buffer[-1, : self.count]

    @property
    def weights(self) -> FloatArray:
        """The number of offered rows that each row represents."""
        return np.full(self.count, float(self.stride))

    def offer_rows(self, rows: FloatArray, linear_predictors: FloatArray) -> None:
        """Add the rows whose index among all offered rows is a multiple of the stride."""
        while self.offered_count + rows.shape[1] > self.stride * self.buffer.shape[1]:
            half = self.buffer[:, : self.count : 2].copy()
            self.count, self.stride = half.shape[1], 2 * self.stride
            self.buffer[:, : self.count] = half
        selection = slice(-self.offered_count % self.stride, None, self.stride)
        destination = self.buffer[:, self.count : self.count + len(linear_predictors[selection])]
        destination[:-1], destination[-1] = rows[:, selection], linear_predictors[selection]
        self.count += destination.shape[1]
        self.offered_count += rows.shape[1]


class LeverageSample:
    """A Poisson sample in which a row's inclusion probability is min(1, leverage / threshold).

    Each level of a category thus gets a similar share of the sample, whatever the row order. The
    threshold rises whenever the buffer is full. Random draws are seeded by a counter, so a fit is
    reproducible.
    """

    INITIAL_THRESHOLD = 1e-12

    def __init__(self, variable_count: int, capacity: int) -> None:
        # Each row, then its linear predictor, leverage and weight.
        self.buffer = np.zeros((variable_count + 3, capacity))
        self.count, self.draw_count, self.threshold = 0, 0, self.INITIAL_THRESHOLD

    @property
    def rows(self) -> FloatArray:
        return self.buffer[:-3, : self.count]

    @property
    def linear_predictors(self) -> FloatArray:
        """Each row's linear predictor when it was accumulated."""
        return self.buffer[-3, : self.count]

    @property
    def weights(self) -> FloatArray:
        """The reciprocal of each row's inclusion probability."""
        return self.buffer[-1, : self.count]

    def offer_rows(
        self, rows: FloatArray, linear_predictors: FloatArray, leverages: FloatArray, weight: float = 1.0
    ) -> None:
        """Sample from `rows`, each of which already represents `weight` rows."""
        weights = np.full(len(leverages), weight)
        entries = self._thin_entries(np.vstack([rows, linear_predictors, leverages, weights]))
        if self.count + entries.shape[1] > self.buffer.shape[1]:
            entries, self.count = np.hstack([self.buffer[:, : self.count], entries]), 0
            while entries.shape[1] > self.buffer.shape[1]:
                lower_decile = float(np.quantile(entries[-2] * entries[-1], 0.1))
                self.threshold = _THRESHOLD_GROWTH * max(self.threshold, lower_decile)
                entries = self._thin_entries(entries)
        self.buffer[:, self.count : self.count + entries.shape[1]] = entries
        self.count += entries.shape[1]

    def _thin_entries(self, entries: FloatArray) -> FloatArray:
        """Subsample to the current threshold, and reweight so that weighted sums stay unbiased."""
        probabilities = np.minimum(1, entries[-2] * entries[-1] / self.threshold)
        is_kept = np.random.default_rng(self.draw_count).random(len(probabilities)) < probabilities
        self.draw_count += 1
        entries = entries.compress(is_kept, axis=1)
        entries[-1] /= probabilities[is_kept]
        return entries
