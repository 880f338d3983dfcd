"""The rounding error to allow for in a measured preconditioner."""

import numpy as np

from prsgd_core.typing import FloatArray

# Relative changes up to these sizes are attributed to rounding.
FLOAT64_TOLERANCE, FLOAT32_TOLERANCE = 1e-10, 1e-6


def is_single_precision(values: FloatArray) -> bool:
    """Return whether float32 represents every value exactly."""
    with np.errstate(over="ignore"):
        return np.array_equal(values, values.astype(np.float32), equal_nan=True)
