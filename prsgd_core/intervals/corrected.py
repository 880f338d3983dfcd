"""The corrected estimate x̂ = x̄ − R̂ − T̂, with the plug-in's standard errors.

It is this project's derivation, and is not proved; docs/mathematics.md gives it.
"""

from dataclasses import dataclass

import numpy as np

from prsgd_core.intervals.interval import Outputs, TrajectorySpec
from prsgd_core.intervals.plugin import Plugin
from prsgd_core.kernel.block import Observer
from prsgd_core.typing import FloatArray


@dataclass(frozen=True)
class Corrected(Plugin):
    """Subtracts each replication's estimates of the remainder and the Taylor term of Lemma 3.1."""

    outputs = ("variance", "remainder", "taylor")
    has_own_centre = True

    def build_observer(self, trajectory: TrajectorySpec) -> Observer:
        # The correction solves the loss's estimating equations, so it uses unclipped gradients.
        return super().build_observer(trajectory._replace(clip=0.0))

    def compute_centres(self, outputs: Outputs, error: FloatArray) -> FloatArray:
        return error - outputs["remainder"] - outputs["taylor"]

    def standardise_outputs(self, outputs: Outputs, counts: FloatArray) -> dict[str, FloatArray]:
        standard_errors = np.sqrt(outputs["variance"] / counts)
        return {
            "remainder_hat": outputs["remainder"] / standard_errors,
            "taylor_hat": outputs["taylor"] / standard_errors,
        }
