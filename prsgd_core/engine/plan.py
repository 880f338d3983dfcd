"""The engine's input: an experiment with every setting resolved to a number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.batch_means import BATCH_SCALE
from prsgd_core.intervals.interval import TrajectorySpec
from prsgd_core.kernel.block import Observer, Sampler
from prsgd_core.problems.mean_gradient import build_mean_gradient_observer
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

# Indices of the records' base vectors: Σ(xₜ − x*), Σgₜ and xₙ. The observers' outputs follow them.
ERROR_SUM_INDEX, GRADIENT_SUM_INDEX, ITERATE_INDEX = range(3)
TAYLOR_OBSERVER = "taylor"


@dataclass(frozen=True, eq=False)
class Plan:
    """Resolved arms on one population. Its records are (vectors, arms, replications, checkpoints, d)."""

    population: Population
    arms: tuple[Arm, ...]
    checkpoints: tuple[int, ...]
    replications: int
    seed: int = 0
    observers: tuple[str, ...] = ()  # Interval names, and optionally the Taylor term's observer.
    batch_scale: float = BATCH_SCALE
    base_vector_count: int = 3  # The number of base vectors to record.
    tracked_count: int = 0  # The number of replications that record snapshots of their preconditioners.
    sampler: Sampler | None = None  # Overrides `population.sampler`.
    observations_per_step: int = 1  # The experiment's observations that correspond to one step.

    def build_observers(self, arm: Arm) -> dict[str, Observer]:
        """Return the observers of the arm's trajectory, by name."""
        burn_in = 0 if arm.burn_in == "auto" else arm.burn_in
        counts = tuple(n - burn_in for n in self.checkpoints if n > burn_in) if self.observers else ()
        trajectory = TrajectorySpec(self.population.d, arm.alpha, arm.clip or 0.0, counts, self.batch_scale)
        observers = {
            name: self._mean_gradient_observer
            if name == TAYLOR_OBSERVER
            else INTERVALS[name].build_observer(trajectory)
            for name in self.observers
        }
        return {name: observer for name, observer in observers.items() if observer}

    @cached_property
    def _mean_gradient_observer(self) -> Observer:
        return build_mean_gradient_observer(self.population)

    @cached_property
    def observer_slices(self) -> dict[str, slice]:
        """The slice of the records' first axis that each observer fills."""
        if not self.arms:
            return {}
        slices = {}
        start = self.base_vector_count
        for name, observer in self.build_observers(self.arms[0]).items():
            slices[name] = slice(start, start + observer.output_count)
            start += observer.output_count
        return slices

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        """The shape of the records."""
        vector_count = max(
            (vector_slice.stop for vector_slice in self.observer_slices.values()),
            default=self.base_vector_count,
        )
        return vector_count, len(self.arms), self.replications, len(self.checkpoints), self.population.d

    def count_state_rows(self, arm: Arm) -> int:
        """Return an upper bound on the state rows of an arm and its observers."""
        method_rows = arm.definition.count_state_rows(arm, self.population, self.checkpoints[-1])
        return method_rows + sum(observer.state_rows for observer in self.build_observers(arm).values())

    def count_averaged_iterates(self) -> FloatArray:
        """Return the number of iterates in each average as (arms, 1, checkpoints); NaN during a burn-in."""
        counts = np.array(self.checkpoints) - np.array([arm.burn_in for arm in self.arms])[:, None, None]
        return np.where(counts > 0, counts, np.nan)
