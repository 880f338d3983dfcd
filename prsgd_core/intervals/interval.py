"""The interface that every confidence interval implements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from prsgd_core.kernel.block import Observer
from prsgd_core.statistics import compute_normal_quantile
from prsgd_core.typing import FloatArray

Outputs = Mapping[str, FloatArray]
# Separate runs for this level are simulated with the main run, and those for other levels on demand.
DEFAULT_LEVEL = 0.95


class TrajectorySpec(NamedTuple):
    """The properties of an arm's run that an interval's observer may depend on."""

    d: int
    alpha: float
    clip: float  # 0 disables clipping.
    counts: tuple[int, ...]  # The number of iterates averaged at each checkpoint past the burn-in.
    batch_scale: float


@dataclass(frozen=True)
class Interval:
    """By default, x̄ⱼ ± quantile·√(V̂ⱼⱼ/n), where an observer reports the diagonal of V̂."""

    title: str

    # The names of the vectors that it reports at a checkpoint.
    outputs: ClassVar[tuple[str, ...]] = ("variance",)
    needs_hessian: ClassVar[bool] = False
    # Whether its centre is a different estimator from x̄ₙ, whose NMSE is then reported.
    has_own_centre: ClassVar[bool] = False

    def build_observer(self, trajectory: TrajectorySpec) -> Observer | None:
        """Return the observer that computes `outputs`, or None if they come from separate runs."""
        return None

    def compute_quantile(self, level: float) -> float:
        """Return the half-width in standard errors at confidence `level`."""
        return compute_normal_quantile(level)

    def compute_centres(self, outputs: Outputs, error: FloatArray) -> FloatArray:
        """Return the centres minus x*, given `error` = x̄ₙ − x*."""
        return error

    def compute_half_widths(self, outputs: Outputs, counts: FloatArray, level: float) -> FloatArray:
        """Return the half-widths, given the `counts` of averaged iterates."""
        return self.compute_quantile(level) * np.sqrt(outputs["variance"] / counts)

    def standardise_outputs(self, outputs: Outputs, counts: FloatArray) -> dict[str, FloatArray]:
        """Return any additional diagnostic vectors, in units of the interval's standard errors."""
        return {}

    def get_run_count_distribution(self, level: float) -> dict[int, float]:
        """Return {run count: probability} if a replication's observations are split among separate runs."""
        return {}

    def combine_separate_runs(self, errors: FloatArray) -> FloatArray:
        """Return the stacked `outputs`, from `errors` whose first axis is the separate runs."""
        raise NotImplementedError

    def estimate_cost_ns(self, d: int) -> tuple[float, float]:
        """Estimate one replication's nanoseconds per step and per report. No result depends on it."""
        return 2 + 0.4 * d, 0
