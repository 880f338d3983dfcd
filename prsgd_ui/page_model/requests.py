"""A simulation that a page requests, and its output."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from prsgd_core import Experiment, Result
from prsgd_core.facade.execution import estimate_experiment_seconds, estimate_peak_bytes
from prsgd_ui.page_model.summaries import summarise_result


@dataclass(frozen=True)
class SimulationRequest:
    """An experiment, and the function that reduces its result to what a page draws.

    Attributes:
        reduce: A module-level function, since its qualified name is part of `key`. Its value is pickled.
        diagnostics: Whether the run records its preconditioners.
        partial: Whether the page draws checkpoints as they complete, or needs the last one.
        owner: The id of the session that uploaded the data. Such an output is neither shared nor cached.
    """

    experiment: Experiment
    reduce: Callable[[Result], Any] = summarise_result
    diagnostics: bool = False
    partial: bool = True
    owner: str = ""

    @cached_property
    def key(self) -> str:
        """A digest that two requests share only if their outputs are equal."""
        reducer_name = f"{self.reduce.__module__}.{self.reduce.__qualname__}"
        return hashlib.sha256(f"{self.owner} {reducer_name} {self.experiment.cache_key}".encode()).hexdigest()

    @cached_property
    def draws_key(self) -> str:
        """Every setting but the arms. Requests that agree in it use the same draws."""
        return self.experiment.model_dump_json(exclude={"arms"})

    @cached_property
    def estimated_seconds(self) -> float:
        """The estimated CPU time."""
        return estimate_experiment_seconds(self.experiment)

    @cached_property
    def estimated_bytes(self) -> int:
        """The estimated peak memory."""
        return estimate_peak_bytes(self.experiment, self.diagnostics)


@dataclass(frozen=True)
class SimulationOutput[Data]:
    """The progress of a request.

    Attributes:
        data: The value of the request's `reduce` for the checkpoints so far; None before the first.
        done: Whether the run has ended, successfully or not.
        error_message: Why it failed, or "".
    """

    data: Data | None = None
    done: bool = True
    error_message: str = ""

    @property
    def final_data(self) -> Data | None:
        """`data` once the run has ended, and None before."""
        return self.data if self.done else None


# By the request's name in `Page.build_requests`.
type SimulationOutputs = Mapping[str, SimulationOutput[Any]]
