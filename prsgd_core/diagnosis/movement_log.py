"""How far logged preconditioners move at each step, summarized in one pass."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prsgd_core.measurements.precision import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, is_single_precision
from prsgd_core.settings import SettingsError
from prsgd_core.statistics import SLOPE_SPAN
from prsgd_core.typing import FloatArray

_BINS_PER_DECADE = 100
_SEGMENT_COUNT = 16
_MAX_UNCHANGED_FRACTION = 0.02


class Segments(NamedTuple):
    """Means over segments of the window that are about even in log t."""

    log_step: FloatArray
    size: FloatArray  # ‖Pₜ⁻¹‖
    movement: FloatArray  # ‖Pₜ⁻¹ − Pₜ₋₁⁻¹‖
    relative_movement: FloatArray
    window: tuple[int, int]


def _validate_array(raw_value: ArrayLike, step: int, shape: tuple[int, ...] | None) -> FloatArray:
    """Return a float64 copy, since a training loop may reuse its array."""
    try:
        p = np.array(raw_value, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise SettingsError(f"Preconditioner {step:,} is not an array of numbers.") from None
    if not p.size or p.ndim > 2 or (p.ndim == 2 and len(p) != len(p.T)):
        raise SettingsError(
            f"Preconditioner {step:,} has shape {p.shape}; it must be a flat diagonal or a square matrix."
        )
    if shape not in (None, p.shape):
        raise SettingsError(f"Preconditioner {step:,} has shape {p.shape}, but the first had {shape}.")
    if not np.isfinite(p).all():
        raise SettingsError(f"Preconditioner {step:,} holds NaN or infinity.")
    return p


def _invert(p: FloatArray, step: int) -> FloatArray:
    try:
        with np.errstate(divide="raise", over="raise"):
            return np.linalg.inv(p) if p.ndim == 2 else 1 / p
    except np.linalg.LinAlgError, FloatingPointError:
        raise SettingsError(
            f"Preconditioner {step:,} is singular; leave out any frozen coordinates."
        ) from None


class MovementLog:
    """Sums of each step's movement in narrow bins. It retains only the last preconditioner."""

    def __init__(self, first_step: int) -> None:
        self.step_count, self._first_step = 0, first_step
        self._previous: tuple[FloatArray, FloatArray] | None = None
        self._is_single_precision = True
        self._bins: dict[int, FloatArray] = defaultdict(lambda: np.zeros(8))

    @property
    def rounding_tolerance(self) -> float:
        """The largest relative change that is attributed to rounding."""
        return FLOAT32_TOLERANCE if self._is_single_precision else FLOAT64_TOLERANCE

    def append(self, raw_value: ArrayLike) -> None:
        """Validate and record the next step's preconditioner."""
        step = self._first_step + self.step_count
        p = _validate_array(raw_value, step, self._previous[0].shape if self._previous else None)
        inverse = _invert(p, step)
        self._is_single_precision = self._is_single_precision and is_single_precision(p)
        if self._previous:
            previous, previous_inverse = self._previous
            size, l2_change = np.linalg.norm(inverse), np.linalg.norm(inverse - previous_inverse)
            if p.ndim == 2:  # A bound on the entrywise 1-norm of P⁻¹ΔP P⁻¹ that is linear in each |ΔPᵢⱼ|.
                l1_change = float(abs(inverse).sum(axis=0) @ abs(p - previous) @ abs(inverse).sum(axis=1))
            else:
                l1_change = float(abs(inverse - previous_inverse).sum())
            unchanged_fraction = np.count_nonzero((p == previous) & (p != 0)) / np.count_nonzero(p)
            changes = l2_change, l2_change / size, l1_change, l1_change / size
            bin_index = int(_BINS_PER_DECADE * math.log10(self.step_count))
            self._bins[bin_index] += (1, math.log(step), size, unchanged_fraction, *changes)
        self._previous = p, inverse
        self.step_count += 1

    def summarize_window(self) -> Segments:
        """Return the means over the logged steps that lie in about [n/30, n], for the last step n."""
        last_step, bins = self._first_step + self.step_count - 1, np.array(list(self._bins.values()))
        bins = bins[bins[:, 1] / bins[:, 0] >= math.log(last_step / SLOPE_SPAN)]
        bin_log_step = bins[:, 1] / bins[:, 0]
        edges = np.linspace(bin_log_step[0], math.log(last_step), _SEGMENT_COUNT, endpoint=False)
        sums = np.add.reduceat(bins, np.unique(np.searchsorted(bin_log_step, edges)))
        log_step, size, unchanged_fraction, *changes = (sums[:, 1:] / sums[:, :1]).T
        # Rounding, as to float16, turns many small changes into a few large ones. That keeps their mean
        # 1-norm, but inflates the 2-norm, which is otherwise more sensitive to a few unstable coordinates.
        is_quantized = unchanged_fraction[-1] > _MAX_UNCHANGED_FRACTION
        movement, relative_movement = changes[2:] if is_quantized else changes[:2]
        window = last_step - int(sums[:, 0].sum()) + 1, last_step
        return Segments(log_step, size, movement, relative_movement, window)
