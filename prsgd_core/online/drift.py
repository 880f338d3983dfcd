"""A test of whether rows arrive in random order."""

from typing import NamedTuple

import numpy as np

from prsgd_core.typing import FloatArray

_FALSE_POSITIVE_RATE = 0.01
_SEGMENT_COUNT = 32


class Drift(NamedTuple):
    """A variable whose mean, or mean product with the response, differs in a range of rows (from 1)."""

    variable_index: int
    is_response_product: bool
    first_row: int
    last_row: int


class DriftDetector:
    """Sums of each variable, and of its product with the response, over equal segments of the stream.

    Values are clipped to [−1, 1], so no tail is heavy. Segments merge in pairs when all are full.
    """

    def __init__(self, variable_count: int) -> None:
        self.segment_sums = np.zeros((_SEGMENT_COUNT, 2, variable_count))
        self.segment_sizes = np.zeros(_SEGMENT_COUNT)
        self.square_sums = np.zeros((2, variable_count))
        # The number of initial rows, all retained, in which each variable was constant.
        self.constant_prefix_sizes = np.zeros(variable_count)
        self.block_count, self.blocks_per_segment = 0, 1

    def add_block(self, moments: FloatArray, row_count: int) -> None:
        """Add the moments that `standardize_features` returned for a block."""
        if self.block_count == _SEGMENT_COUNT * self.blocks_per_segment:
            for totals in (self.segment_sums, self.segment_sizes):
                totals[:] = np.concatenate([totals[::2] + totals[1::2], np.zeros_like(totals[::2])])
            self.blocks_per_segment *= 2
        segment_index = self.block_count // self.blocks_per_segment
        self.segment_sums[segment_index] += moments[:2]
        self.square_sums += moments[2:]
        self.segment_sizes[segment_index] += row_count
        self.block_count += 1

    def find_drift(self, is_tested: FloatArray) -> Drift | None:
        """Return the most significant drift, comparing each prefix and each segment with the other rows.

        Bernstein's inequality holds for sampling without replacement, so by the union bound a shuffled
        table is reported with probability at most _FALSE_POSITIVE_RATE, however skewed its columns.
        """
        segment_ends, totals = self.segment_sizes.cumsum(), self.segment_sums.sum(axis=0)
        # A constant prefix adds nothing to the sums. It is skipped if its value is also typical later.
        is_typical = abs(totals[0]) < (segment_ends[-1] - self.constant_prefix_sizes) / 2
        skipped_counts = np.where(is_typical, self.constant_prefix_sizes, 0)
        prefix_sizes = np.maximum(segment_ends[:, None] - skipped_counts, 0)
        n = prefix_sizes[-1]
        range_sizes = np.concatenate([prefix_sizes, np.diff(prefix_sizes, axis=0, prepend=0)])[:, None]
        range_sums = np.concatenate([self.segment_sums.cumsum(axis=0), self.segment_sums])
        means = totals / n
        variances = np.maximum(self.square_sums / n - means**2, 0)
        deviations = abs(range_sums - range_sizes * means)
        exponent = np.log(2 * deviations.size / _FALSE_POSITIVE_RATE)
        range_term = (1 + abs(means)) * exponent / 3
        variance_term = 2 * exponent * np.minimum(range_sizes, n - range_sizes) * variances
        scores = deviations / (range_term + np.sqrt(range_term**2 + variance_term)) * is_tested
        # Drift in a variable also shifts its product with the response, so variables are reported first.
        for moment_index in (0, 1):
            moment_scores = scores[:, moment_index]
            range_index, variable_index = np.unravel_index(moment_scores.argmax(), moment_scores.shape)
            if moment_scores[range_index, variable_index] > 1:
                last_row = int(segment_ends[range_index % _SEGMENT_COUNT])
                first_row = last_row - int(range_sizes[range_index, 0, variable_index]) + 1
                return Drift(int(variable_index), moment_index == 1, first_row, last_row)
        return None
