"""The threshold map's settings."""

from typing import Any, Self

from pydantic import Field

from prsgd_core import Arm
from prsgd_core.facade.definitions import inherit_field, make_choice_field
from prsgd_core.facade.execution import estimate_cpu_seconds
from prsgd_ui.page_model.fields import declare_stops, make_dimension_field, make_method_field, require_field
from prsgd_ui.page_model.settings import LinearSettings, ResolvedSimulationSettings
from prsgd_ui.page_model.sizing import REPLICATION_COUNTS, STEP_COUNTS, SizeOptions, fill_sizes
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from prsgd_ui.pages.threshold_map.grid import (
    GRID_SPACINGS,
    MAX_PREDICTED_N,
    MEASURE_TITLES,
    FrameSteps,
    GridAxes,
    GridName,
    build_axes,
    select_frame_steps,
)

DEFAULT_ALPHA = 0.7
DEFAULT_BETA = 0.7
_TARGET_CPU_SECONDS = 4.5
_MAX_CPU_SECONDS = 20.0


def _make_cell_field(field_name: str, default: float, title: str) -> Any:
    """Declare a slider that stops at the grid's cells. A link may hold any of the Explorer's values."""
    return inherit_field(
        ExplorerSettings,
        field_name,
        default=default,
        title=title,
        description="Chooses the cell whose curves are drawn, with no new run. A coarser grid takes the "
        "nearest.",
        json_schema_extra=declare_stops([]),
    )


class MapSettings(LinearSettings):
    """A grid of feedback arms. `measure`, `alpha`, `beta` and `at` affect only the display."""

    MAIN_FIELDS = ("measure", "method", "d", "condition_number", "alpha", "beta")

    d: int = make_dimension_field(1)
    measure: str = make_choice_field(MEASURE_TITLES, "slope", "Colour by", "What the colours show.")
    method: str = make_method_field("identity")
    alpha: float = _make_cell_field("alpha", DEFAULT_ALPHA, "α of the chosen cell")
    beta: float = _make_cell_field("beta", DEFAULT_BETA, "β of the chosen cell")
    strength: float = inherit_field(Arm, "strength", gt=0, lt=1)
    grid: GridName | None = Field(default=None, title="Grid", description="357, 99, 30 or 9 cells.")
    at: float | None = Field(
        default=None,
        ge=1000,
        le=MAX_PREDICTED_N,
        title="n shown",
        description="The position of the slider over the map.",
    )

    def get_slider_stops(self, field_name: str) -> list[float]:
        axes = build_axes(self.grid or "coarsest")
        cell_stops = {"alpha": axes.alphas.tolist(), "beta": axes.betas.tolist()}
        return cell_stops[field_name] if field_name in cell_stops else super().get_slider_stops(field_name)

    def build_explorer_settings(self, alpha: float, beta: float) -> ExplorerSettings:
        """Build the settings with which the Explorer reproduces the cell at `alpha` and `beta`."""
        return ExplorerSettings.from_shared_fields(self, alpha=alpha, beta=beta, grid=None)

    def build_cell_arm(self, alpha: float, beta: float) -> Arm:
        """Build the resolved arm of the cell at `alpha` and `beta`."""
        return self.build_explorer_settings(alpha, beta).resolve_steps().build_arm(beta)

    def resolve(self) -> ResolvedMapSettings:
        typical_arm = self.build_cell_arm(DEFAULT_ALPHA, DEFAULT_BETA)

        def estimate_seconds(n: int, replications: int, grid: GridName) -> float:
            arms = [typical_arm] * build_axes(grid).cell_count
            return estimate_cpu_seconds(self.problem.population, arms, n, replications)

        # An explicit n above the default keeps the default run's grid and replication count.
        default_n = {"n": STEP_COUNTS[0]}
        min_replications = {"replications": max(8, 32 // self.d)}
        sized = fill_sizes(
            self,
            estimate_seconds,
            SizeOptions("n", STEP_COUNTS, _MAX_CPU_SECONDS, at_most={"replications": 8}),
            SizeOptions(
                "grid", list(GRID_SPACINGS), _TARGET_CPU_SECONDS, assuming=min_replications, at_most=default_n
            ),
            SizeOptions("replications", REPLICATION_COUNTS, _TARGET_CPU_SECONDS, at_most=default_n),
        )
        return ResolvedMapSettings.from_shared_fields(sized, at=self.at or sized.n)


class ResolvedMapSettings(ResolvedSimulationSettings, MapSettings):
    """The threshold map's settings with a value for every field."""

    grid: GridName = require_field(MapSettings, "grid")
    at: float = require_field(MapSettings, "at")

    @property
    def axes(self) -> GridAxes:
        return build_axes(self.grid)

    @property
    def frame_steps(self) -> FrameSteps:
        return select_frame_steps(self.n)

    def reset_display_fields(self) -> Self:
        """Return a copy that is equal for all settings with the same simulations, for use as a cache key."""
        return self.replace(measure="slope", alpha=DEFAULT_ALPHA, beta=DEFAULT_BETA, at=self.n)
