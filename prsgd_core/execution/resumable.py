"""Simulations that save their state periodically, and resume from it after an interrupt or a kill."""

import hashlib
import io
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prsgd_core.execution.atomic_write import write_atomically
from prsgd_core.execution.batch_queue import TimedBatch
from prsgd_core.execution.executors import ProgressCallback, run_on_threads
from prsgd_core.execution.simulation import Simulation
from prsgd_core.experiment import Experiment
from prsgd_core.results.result import Result

_SAVE_INTERVAL_SECONDS = 5.0
# The split into batches is fixed, so that a run with any number of workers can resume from the files.
_PLANNED_WORKER_COUNT = 4
_CHECKSUM_BYTES = 32


class _SavePoint(NamedTuple):
    monotonic_time: float
    completed_steps: int


@cache
def _compute_library_digest() -> bytes:
    """Hash the library's source, since saved state is valid only for the code that saved it."""
    source_paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in source_paths)).digest()


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """Return the checksum that follows `payload` in the state file at `path`."""
    return hashlib.sha256(path.name.encode() + payload).digest()


class _ResumableSimulation(Simulation):
    """A simulation that stores the state of each batch in a file in `state_directory`."""

    def __init__(self, experiment: Experiment, state_directory: Path) -> None:
        digest = hashlib.sha256(_compute_library_digest() + experiment.cache_key.encode()).hexdigest()
        self._path_prefix = state_directory / digest[:16]
        self._save_points: dict[TimedBatch, _SavePoint] = {}
        super().__init__(experiment, _PLANNED_WORKER_COUNT, diagnostics=False)

    def _get_state_path(self, batch: TimedBatch) -> Path:
        program = batch.program
        batch_id = f"{program.observations_per_step}-{program.arms.start}-{batch.replications.start}"
        return Path(f"{self._path_prefix}-{batch_id}.npz")

    def prepare_batch(self, batch: TimedBatch) -> None:
        """Restore `batch` from its state file. If the file is missing or corrupt, it starts from step 0."""
        path = self._get_state_path(batch)
        content = path.read_bytes() if path.exists() else b""
        payload, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
        if checksum == _compute_checksum(path, payload):
            batch.restore_state(dict(np.load(io.BytesIO(payload))))
        self._save_points[batch] = _SavePoint(time.monotonic(), batch.completed_steps)

    def advance_batch(self, batch: TimedBatch) -> None:
        super().advance_batch(batch)
        unsaved_seconds = time.monotonic() - self._save_points[batch].monotonic_time
        if batch.is_finished or unsaved_seconds > _SAVE_INTERVAL_SECONDS:
            self.save_batch(batch)

    def save_batch(self, batch: TimedBatch) -> None:
        """Write the state file of `batch`, if it has advanced since it was last saved."""
        if batch.completed_steps > self._save_points[batch].completed_steps:
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **batch.export_state())
            payload = buffer.getvalue()
            path = self._get_state_path(batch)
            write_atomically(path, payload + _compute_checksum(path, payload))
            self._save_points[batch] = _SavePoint(time.monotonic(), batch.completed_steps)


def simulate_resumably(
    experiments: Sequence[Experiment],
    state_directory: Path,
    *,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
) -> list[Result]:
    """Return what `simulate` would for each experiment, without diagnostics.

    The run resumes from the files in `state_directory`, so a kill loses at most a few seconds of work.
    """
    state_directory.mkdir(parents=True, exist_ok=True)
    simulations = [_ResumableSimulation(experiment, state_directory) for experiment in experiments]
    try:
        run_on_threads(simulations, workers, progress)
    except KeyboardInterrupt:
        for simulation in simulations:
            for batch in simulation.batches:
                simulation.save_batch(batch)
        raise
    return [simulation.build_result() for simulation in simulations]
