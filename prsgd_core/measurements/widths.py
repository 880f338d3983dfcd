"""Interval widths per replication, prepared so that their mean converges as replications grow."""

import numpy as np

from prsgd_core.typing import FloatArray

MAX_WIDTH_TO_MEDIAN = 10.0


def winsorize_widths(widths: FloatArray) -> FloatArray:
    """Mask the non-finite `widths`, and cap the rest at `MAX_WIDTH_TO_MEDIAN` times their median.

    Replications are the second-last axis. A nearly singular Ĥ gives a finite but unbounded width, whose
    expectation need not exist, so masking alone would still let one replication determine the mean.
    """
    masked_widths = np.ma.masked_invalid(widths)
    with np.errstate(over="ignore"):
        cap = MAX_WIDTH_TO_MEDIAN * np.ma.median(masked_widths, axis=-2, keepdims=True).filled(np.inf)
    return np.ma.array(np.minimum(widths, cap), mask=masked_widths.mask)
