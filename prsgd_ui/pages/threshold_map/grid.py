"""The dimensions of the threshold map: α, β, n and the measure."""

from typing import Literal, NamedTuple

import numpy as np

from prsgd_core.typing import FloatArray

GridName = Literal["fine", "medium", "coarse", "coarsest"]

MEASURE_TITLES = {"slope": "Slope of √n‖Rₙ‖", "coverage": "Coverage", "nmse": "NMSE"}
# The spacing in α and β. Every grid spans α from 0.55 to 0.95 and β from 0.5 to 1.
GRID_SPACINGS: dict[GridName, float] = {"fine": 0.025, "medium": 0.05, "coarse": 0.1, "coarsest": 0.2}
MAX_PREDICTED_N = 10**12
# The half-decades from 10^3.5 to `MAX_PREDICTED_N`, rounded to even numbers as checkpoints are.
_HALF_DECADES = [2 * round(10 ** (exponent / 2) / 2) for exponent in range(7, 25)]
_MIN_FRAME_RATIO = 1.2  # A half-decade nearer than this factor to the run's n has no frame.


class GridAxes(NamedTuple):
    """The ascending values of α and β. Arrays over the grid have a row per β and a column per α."""

    alphas: FloatArray
    betas: FloatArray

    @property
    def cell_count(self) -> int:
        return len(self.alphas) * len(self.betas)


class FrameSteps(NamedTuple):
    """The values of n at which the map has a frame. `simulated` ends at the run's n."""

    simulated: list[int]
    predicted: list[float]

    @property
    def all_steps(self) -> list[float]:
        """The n of each frame."""
        return [*self.simulated, *self.predicted]

    @property
    def final_simulated_index(self) -> int:
        """The index of the frame at the run's n."""
        return len(self.simulated) - 1


def _build_axis(minimum: float, span: float, spacing: float) -> FloatArray:
    point_count = int(span / spacing + 1.01)  # The 0.01 absorbs the quotient's rounding error.
    return np.linspace(minimum, minimum + span, point_count).round(3)


def build_axes(grid: GridName) -> GridAxes:
    """Build the axes of `grid`."""
    spacing = GRID_SPACINGS[grid]
    return GridAxes(alphas=_build_axis(0.55, 0.4, spacing), betas=_build_axis(0.5, 0.5, spacing))


def select_frame_steps(n: int) -> FrameSteps:
    """Select the frames for a run of `n` steps: `n` itself, and the half-decades on either side."""
    return FrameSteps(
        simulated=[*(step for step in _HALF_DECADES if _MIN_FRAME_RATIO * step < n), n],
        predicted=[float(step) for step in _HALF_DECADES if step > _MIN_FRAME_RATIO * n],
    )
