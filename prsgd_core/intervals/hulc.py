"""The HulC of Kuchibhotla, Balakrishnan and Wasserman: the range of the estimates of separate runs."""

import math
from dataclasses import dataclass

import numpy as np

from prsgd_core.intervals.interval import Interval, Outputs
from prsgd_core.typing import FloatArray


@dataclass(frozen=True)
class Hulc(Interval):
    """B runs take n/B observations each. If x* is each run's median, the miss probability is 2^(1−B)."""

    outputs = ("minimum", "maximum")

    def get_run_count_distribution(self, level: float) -> dict[int, float]:
        """Randomise between the smallest sufficient B and B − 1, so that the coverage is exactly `level`."""
        run_count = math.ceil(1 - math.log2(1 - level))
        smaller_probability = (1 - level) * 2 ** (run_count - 1) - 1
        return {run_count - 1: smaller_probability, run_count: 1 - smaller_probability}

    def combine_separate_runs(self, errors: FloatArray) -> FloatArray:
        return np.stack([errors.min(axis=0), errors.max(axis=0)])

    def compute_centres(self, outputs: Outputs, error: FloatArray) -> FloatArray:
        return (outputs["minimum"] + outputs["maximum"]) / 2

    def compute_half_widths(self, outputs: Outputs, counts: FloatArray, level: float) -> FloatArray:
        return (outputs["maximum"] - outputs["minimum"]) / 2

    def estimate_cost_ns(self, d: int) -> tuple[float, float]:
        return 0, 0
