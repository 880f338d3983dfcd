"""The threshold map's simulation requests, and their outputs arranged on the grid."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import numpy as np

from prsgd_core import Arm, Result
from prsgd_core.facade.analysis import MapMeasure, ZeroCrossings, compute_map_measures, find_zero_crossings
from prsgd_core.facade.diagnosis import Precondition, start_up
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary, summarise_arms
from prsgd_ui.pages.threshold_map.grid import MEASURE_TITLES, GridAxes, select_frame_steps
from prsgd_ui.pages.threshold_map.settings import DEFAULT_BETA, ResolvedMapSettings

_MAX_REQUEST_COUNT = 12


class CellIndex(NamedTuple):
    """A cell's indices on the β axis (`row`) and the α axis (`column`)."""

    row: int
    column: int


@dataclass(frozen=True, eq=False)
class CellsSummary(RunSummary):
    """The cells of one request. `measures` has arrays of shape (arms, frames)."""

    measures: dict[str, MapMeasure]


def summarise_cells(result: Result) -> CellsSummary:
    """Reduce a run of cells to their measures at each frame.

    The cells are too many to diagnose, and a diagnosis covers only the last frame. The map applies the
    diagnosis's preconditions on the transient instead, which need no data.
    """
    frame_steps = select_frame_steps(result.experiment.n)
    measures = compute_map_measures(result, frame_steps.simulated, frame_steps.predicted)
    return CellsSummary(summarise_arms(result, diagnose=False), measures)


@lru_cache(maxsize=32)
def _build_column_arms(settings: ResolvedMapSettings) -> list[Arm]:
    """Build an arm for each α. The cells of that column share its step sizes."""
    return [settings.build_cell_arm(alpha, DEFAULT_BETA) for alpha in settings.axes.alphas.tolist()]


def find_unmet_preconditions(
    settings: ResolvedMapSettings, n: float, measure: str
) -> dict[float, Precondition]:
    """Return the unmet precondition of each α at which `measure` is inconclusive at step `n`."""
    population, preconditions = settings.problem.population, {}
    for arm in _build_column_arms(settings.reset_display_fields()):
        precondition = start_up(population, arm, n).find_unmet_precondition(slope=measure == "slope")
        if precondition:
            preconditions[arm.alpha] = precondition
    return preconditions


def _order_coarse_to_fine(axes: GridAxes) -> list[CellIndex]:
    """List the cells at every fourth index, then those at every second, then the rest."""

    def get_refinement_level(cell: CellIndex) -> int:
        return sum(1 for stride in (2, 4) if cell.row % stride or cell.column % stride)

    cells = (CellIndex(row, column) for column, row in np.ndindex(len(axes.alphas), len(axes.betas)))
    return sorted(cells, key=get_refinement_level)


@lru_cache(maxsize=32)
def _build_cached_requests(settings: ResolvedMapSettings) -> dict[str, SimulationRequest]:
    axes, column_arms = settings.axes, _build_column_arms(settings)
    arms = [
        column_arms[column].replace(
            beta=axes.betas[row], label=f"alpha={axes.alphas[column]:g} beta={axes.betas[row]:g}"
        )
        for row, column in _order_coarse_to_fine(axes)
    ]
    batch_size = max(2, math.ceil(len(arms) / _MAX_REQUEST_COUNT))
    requests = {}
    for batch_index, batch in enumerate(batched(arms, batch_size, strict=False)):
        name = f"map {batch_index * batch_size}" if batch_index else "map"
        experiment = settings.build_experiment(list(batch))
        requests[name] = SimulationRequest(experiment, summarise_cells, partial=False)
    return requests


def build_cell_requests(settings: ResolvedMapSettings) -> dict[str, SimulationRequest]:
    """Build the requests for all cells, ordered so that the map's resolution grows as they complete."""
    return _build_cached_requests(settings.reset_display_fields())


@dataclass(frozen=True, eq=False)
class CellGrid:
    """The completed cells.

    Attributes:
        measures: Arrays of shape (β, α, frames). A pending cell repeats the nearest completed one.
        arms: The summary of each completed cell.
    """

    axes: GridAxes
    measures: dict[str, MapMeasure]
    arms: dict[CellIndex, ArmSummary]

    @property
    def is_complete(self) -> bool:
        return len(self.arms) == self.axes.cell_count

    def select_frame(self, measure: str, frame_index: int) -> MapMeasure:
        """Return one frame of `measure`, with arrays of shape (β, α)."""
        frames = self.measures[measure]
        return MapMeasure(
            values=frames.values[..., frame_index],
            standard_errors=frames.standard_errors[..., frame_index],
            is_conclusive=frames.is_conclusive[..., frame_index],
        )

    def find_crossings(self, frame_index: int, *, include_inconclusive: bool = False) -> ZeroCrossings:
        """Find, for each α, the β at which that frame's slope falls through zero."""
        slopes = self.select_frame("slope", frame_index)
        is_eligible = slopes.is_conclusive | include_inconclusive
        return find_zero_crossings(self.axes.betas, slopes.values, slopes.standard_errors, is_eligible)


def gather_cells(settings: ResolvedMapSettings, outputs: SimulationOutputs) -> CellGrid | None:
    """Arrange the completed requests on the grid; return None if there are none."""
    axes = settings.axes
    runs: list[CellsSummary] = [output.data for output in outputs.values() if output.data]
    if not runs:
        return None
    arms = {}
    for run in runs:
        for summary in run.arms:
            row = int(np.searchsorted(axes.betas, summary.arm.beta))
            column = int(np.searchsorted(axes.alphas, summary.arm.alpha))
            arms[CellIndex(row, column)] = summary
    completed_rows, completed_columns = np.transpose(list(arms))
    rows, columns = np.indices((len(axes.betas), len(axes.alphas)))[..., None]
    nearest_indices = ((rows - completed_rows) ** 2 + (columns - completed_columns) ** 2).argmin(axis=-1)

    def arrange_measure(name: str) -> MapMeasure:
        parts = [run.measures[name] for run in runs]
        return MapMeasure(
            values=np.vstack([part.values for part in parts])[nearest_indices],
            standard_errors=np.vstack([part.standard_errors for part in parts])[nearest_indices],
            is_conclusive=np.vstack([part.is_conclusive for part in parts])[nearest_indices],
        )

    return CellGrid(axes, {name: arrange_measure(name) for name in MEASURE_TITLES}, arms)
