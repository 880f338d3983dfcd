"""The time grid and the preconditioner model that the forecast's moment equations share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population
from prsgd_core.tuning.linearisation import get_mean_input, linearise_arm
from prsgd_core.typing import FloatArray

# The lower bound of a curvature ratio. The variance recursion divides by its square.
MIN_CURVATURE_RATIO = 1e-3


class Segment(NamedTuple):
    """Consecutive steps with constant coefficients. Arrays have shape (candidates, modes)."""

    step_count: float
    is_averaged: bool  # False during the burn-in.
    contraction: FloatArray  # The fraction of each mode's error that one step removes.
    noise_ratio: FloatArray  # The gradient's variance, divided by its value at x*.
    curvature_ratio: FloatArray  # The curvature, divided by its value at x*.


class MomentTrajectory(NamedTuple):
    """The segments of a run, and the two parts of ΣE[xₜ − x*] over the averaged steps, by mode."""

    segments: list[Segment]
    transient_sum: FloatArray
    taylor_sum: FloatArray


def compute_decay(exponent: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the final value, mean and mean square of exp(−exponent·s) for s in [0, 1]."""
    final_decay = np.exp(-exponent)
    mean_decay = exprel(-exponent)
    return final_decay, mean_decay, mean_decay * (1 + final_decay) / 2


@dataclass
class AccumulatorModel:
    """The expected accumulator Qₜ along each mode. Input ratios are E[W] at xₜ divided by E[W] at x*."""

    arm: Arm
    limit_input: FloatArray  # E[W] at x*.
    input_sum: FloatArray | float = 0.0  # ΣE[W] over the completed segments.

    def compute_preconditioner_ratio(
        self,
        input_ratio: FloatArray,
        first_step: float,
        t: float,
        observed_fraction: FloatArray | float = 1.0,
    ) -> FloatArray:
        """Return Pₜ/P∞ in the segment after `first_step`, if Qₜ holds `observed_fraction` of its mean."""
        limit = self.arm.limit
        mean_input = (self.input_sum + self.limit_input * input_ratio * (t - first_step - 1)) / t
        accumulator = mean_input * observed_fraction + self.arm.accumulator_start / t
        return np.asarray(((self.limit_input + limit.ridge) / (accumulator + limit.ridge)) ** limit.power)

    def add_segment(self, input_ratio: FloatArray, step_count: float) -> None:
        """Accumulate the inputs of a completed segment."""
        self.input_sum = self.input_sum + self.limit_input * input_ratio * step_count


def create_accumulator_model(population: Population, arm: Arm) -> AccumulatorModel:
    """Return the model of the arm's accumulator before the first step."""
    modes = linearise_arm(population, arm).modes
    mean_input = get_mean_input(population, arm.limit)
    if not arm.limit.full_matrix:
        mean_input = np.diag(np.diag(mean_input))
    return AccumulatorModel(arm, (modes * (mean_input @ modes)).sum(axis=0) / (modes**2).sum(axis=0))
