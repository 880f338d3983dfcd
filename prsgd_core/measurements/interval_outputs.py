"""The outputs of a run's confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.interval import DEFAULT_LEVEL, Outputs
from prsgd_core.settings import SettingsError
from prsgd_core.statistics import compute_normal_quantile
from prsgd_core.typing import FloatArray


@dataclass(frozen=True)
class IntervalOutputs:
    """The outputs of each interval, as arrays of shape (outputs, arms, replications, checkpoints, d).

    Attributes:
        observer_outputs: By interval name, the outputs that observers recorded during the main run.
        separate_run_outputs: By interval name and level, the cached outputs of separate runs.
        run_separately: Computes the latter for an interval name and level; None if no interval needs it.
        checkpoint_range: The indices of the checkpoints that `get_outputs` returns.
    """

    observer_outputs: dict[str, FloatArray]
    separate_run_outputs: dict[str, dict[float, FloatArray]]
    run_separately: Callable[[str, float], FloatArray] | None
    checkpoint_range: range

    def get_outputs(self, interval: str, level: float = DEFAULT_LEVEL) -> Outputs:
        """Return the outputs of `interval` by name. Separate runs are simulated once for each new `level`."""
        if interval in self.observer_outputs:
            outputs = self.observer_outputs[interval]
        elif interval in self.separate_run_outputs and self.run_separately:
            compute_normal_quantile(level)  # Raises if `level` is invalid.
            outputs_by_level = self.separate_run_outputs[interval]
            if level not in outputs_by_level:
                outputs_by_level[level] = self.run_separately(interval, level)
            outputs = outputs_by_level[level]
        else:
            raise SettingsError(f"intervals does not list {interval!r}, so it was not computed.")
        selected = outputs[:, :, :, self.checkpoint_range.start : self.checkpoint_range.stop]
        return dict(zip(INTERVALS[interval].outputs, selected, strict=True))

    def select_checkpoints(self, checkpoint_slice: slice) -> Self:
        """Return the outputs restricted to `checkpoint_slice`. The arrays and the cache are shared."""
        return replace(self, checkpoint_range=self.checkpoint_range[checkpoint_slice])
