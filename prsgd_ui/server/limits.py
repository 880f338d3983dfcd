"""The resource limits of one server, which its host sets through PRSGD_* environment variables."""

import re
from collections.abc import Sequence
from functools import cache

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from prsgd_core import SettingsError
from prsgd_core.facade.definitions import Settings
from prsgd_core.facade.execution import count_available_cores
from prsgd_core.facade.tables import TableLimits
from prsgd_ui.page_model.requests import SimulationRequest

ENVIRONMENT_PREFIX = "PRSGD_"


def get_variable_name(field_name: str) -> str:
    """Return the name of the environment variable that sets a field of `ServerLimits`."""
    return ENVIRONMENT_PREFIX + field_name.upper()


class ServerLimits(BaseSettings, Settings):
    """A server's limits. `BaseSettings` reads the environment, and then `Settings` checks the values."""

    model_config = SettingsConfigDict(env_prefix=ENVIRONMENT_PREFIX)

    budget_seconds: float = Field(default=120, gt=0, description="The maximum CPU time of one view.")
    budget_megabytes: float = Field(default=100, gt=0, description="The maximum memory of one run.")
    cache_megabytes: float = Field(
        default=10, gt=0, description="The size of the cache of finished results, which all sessions share."
    )
    queue: int = Field(default=120, ge=1, description="How many sessions may be waiting for results at once.")
    workers: int = Field(
        default_factory=count_available_cores, ge=1, description="Simulation threads; one a core if unset."
    )

    warm: bool = Field(
        default=True,
        description="Run the default views and the lessons when the server starts.",
    )
    table_cells: int = Field(
        default=3_000_000, ge=1, description="The maximum number of cells in an uploaded table."
    )

    @property
    def table_limits(self) -> TableLimits:
        """The limits on an uploaded table. Streamlit's own server.maxUploadSize limits the file's size."""
        cells = self.table_cells
        return TableLimits(
            unpacked_bytes=30 * cells, cells=cells, workbook_cells=cells // 2, columns=500, features=100
        )

    def describe_exceeded_budget(self, requests: Sequence[SimulationRequest]) -> str | None:
        """Return a clause on the budget that `requests` exceed, or None if they fit."""
        seconds = sum(request.estimated_seconds for request in requests)
        megabytes = max((request.estimated_bytes for request in requests), default=0) / 1e6
        if seconds > self.budget_seconds:
            return f"about {seconds:,.0f} s of one core, and this server allows {self.budget_seconds:,g} s"
        if megabytes > self.budget_megabytes:
            return f"about {megabytes:,.0f} MB, and this server allows {self.budget_megabytes:,g} MB"
        return None


@cache
def get_limits() -> ServerLimits:
    """Return this server's limits, read once. An error names the environment variable."""
    try:
        return ServerLimits()
    except SettingsError as error:  # Each line starts with a field name.
        raise SettingsError(
            re.sub(r"(?m)^\w+", lambda match: get_variable_name(match[0]), str(error))
        ) from None
