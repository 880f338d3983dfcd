"""The growing, overlapping batch means of Zhu, Chen and Wu."""

from dataclasses import dataclass

from prsgd_core.intervals.interval import Interval, TrajectorySpec
from prsgd_core.intervals.running_means import build_running_means_observer
from prsgd_core.kernel.block import Observer

# Chosen with benchmarks/batch_scale.py; see docs/mathematics.md.
BATCH_SCALE = 1e-4


@dataclass(frozen=True)
class BatchMeans(Interval):
    """Batches start at ⌊C·k^(2/(1−α))⌋."""

    def build_observer(self, trajectory: TrajectorySpec) -> Observer:
        return build_running_means_observer(trajectory.d, trajectory.batch_scale, 2 / (1 - trajectory.alpha))
