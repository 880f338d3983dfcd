"""Simulations that advance in time slices, their estimated cost, and atomic file writes."""

from prsgd_core.execution.atomic_write import check_writable, remove_temporary_files, write_atomically
from prsgd_core.execution.batch_queue import TimedBatch
from prsgd_core.execution.cost import estimate_cpu_seconds, estimate_experiment_seconds, estimate_peak_bytes
from prsgd_core.execution.executors import count_available_cores
from prsgd_core.execution.simulation import Simulation

__all__ = [
    "Simulation",
    "TimedBatch",
    "check_writable",
    "count_available_cores",
    "estimate_cpu_seconds",
    "estimate_experiment_seconds",
    "estimate_peak_bytes",
    "remove_temporary_files",
    "write_atomically",
]
