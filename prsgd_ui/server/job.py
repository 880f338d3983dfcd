"""One simulation request in progress, to which any number of sessions may subscribe."""

import threading
import time
from typing import Any

from prsgd_core.facade.execution import Simulation
from prsgd_ui.page_model.requests import SimulationOutput, SimulationRequest

_MIN_REDUCE_INTERVAL_SECONDS = 0.1


class Job:
    """A request's `simulation` while it runs, and its `final_output` afterwards.

    Attributes:
        is_claimed: Whether a worker is starting the simulation or reducing its result.
        cpu_seconds: The CPU time used so far, without compilation.
    """

    def __init__(self, request: SimulationRequest) -> None:
        self.request = request
        self.simulation: Simulation | None = None
        self.is_claimed = False
        self.cpu_seconds = 0.0
        self.final_output: SimulationOutput[Any] | None = None
        self._lock = threading.Lock()
        self._partial_data: Any = None
        self._reduced_checkpoint_count = 0
        self._last_reduce_time = 0.0

    @property
    def is_drawable(self) -> bool:
        """Whether `get_output` has enough checkpoints for a curve."""
        if self.final_output:
            return True
        simulation = self.simulation
        return bool(simulation and self.request.partial and simulation.completed_checkpoint_count > 1)

    @property
    def completed_fraction(self) -> float:
        """The fraction of the estimated work that is done."""
        if simulation := self.simulation:
            return simulation.completed_fraction
        return 1.0 if self.final_output else 0.0

    @property
    def is_compiling(self) -> bool:
        """Whether the simulation needs a kernel that this process has not yet compiled or loaded."""
        simulation = self.simulation
        return bool(simulation and not all(batch.is_compiled for batch in simulation.batches))

    def get_output(self) -> SimulationOutput[Any]:
        """Return the output for the checkpoints so far, which is computed once for all subscribers."""
        simulation = self.simulation
        if self.final_output or not simulation:
            return self.final_output or SimulationOutput(done=False)
        with self._lock:
            is_stale = time.monotonic() - self._last_reduce_time > _MIN_REDUCE_INTERVAL_SECONDS
            if (
                self.request.partial
                and is_stale
                and simulation.completed_checkpoint_count > max(self._reduced_checkpoint_count, 1)
            ):
                result = simulation.build_result()
                self._partial_data = self.request.reduce(result)
                self._reduced_checkpoint_count = len(result.checkpoints)
                self._last_reduce_time = time.monotonic()
            return SimulationOutput(self._partial_data, done=False)
