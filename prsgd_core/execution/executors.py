"""Execution of plans to completion, on threads or on a `concurrent.futures.Executor`."""

import pickle
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, as_completed, wait

import joblib

from prsgd_core.engine.batch import Batch
from prsgd_core.engine.plan import Plan
from prsgd_core.execution.batch_queue import BatchQueue
from prsgd_core.measurements.plan_records import PlanRecords
from prsgd_core.settings import validate_integer
from prsgd_core.typing import FloatArray

ProgressCallback = Callable[[float], object]
_MAX_IN_FLIGHT_BYTES = 10**9
_PROGRESS_INTERVAL_SECONDS = 0.1


def count_available_cores() -> int:
    """Return the number of cores that this process's CPU affinity and container quota allow."""
    return int(joblib.cpu_count())


def resolve_worker_count(workers: int | None) -> int:
    """Return the validated `workers`, or the number of available cores if it is None."""
    return count_available_cores() if workers is None else validate_integer("workers", workers, 1, 1024)


def run_on_threads(
    queues: Sequence[BatchQueue], workers: int | None, progress: ProgressCallback | None
) -> None:
    """Run `queues` to completion, and call `progress` with the completed fraction in the calling thread."""
    stop_event = threading.Event()
    total_seconds = sum(queue.estimated_seconds for queue in queues)

    def run_worker() -> None:
        while not stop_event.is_set() and any(queue.run_next_slice() for queue in queues):
            pass

    def report_progress() -> None:
        if progress:
            progress(
                sum(queue.estimated_seconds * queue.completed_fraction for queue in queues) / total_seconds
            )

    report_progress()
    worker_count = resolve_worker_count(workers)
    with ThreadPoolExecutor(worker_count) as pool:
        try:
            running = {pool.submit(run_worker) for _ in range(worker_count)}
            while running:
                finished, running = wait(running, _PROGRESS_INTERVAL_SECONDS, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report_progress()
        finally:
            stop_event.set()  # After Ctrl-C or an exception from `progress`, workers stop within one slice.


def _run_pickled_batch(payload: bytes) -> dict[str, FloatArray]:
    batch = pickle.loads(payload)
    batch.run_to(batch.total_steps)
    return batch.export_state()


def _run_on_executor(
    queue: BatchQueue, executor: Executor, workers: int, progress: ProgressCallback | None
) -> None:
    """Run each batch of `queue` as one task of `executor`.

    Each task contains the problem's rows, so the tasks in flight are limited to `_MAX_IN_FLIGHT_BYTES` of
    rows, or to one per worker if that is more.
    """
    pending_batches = deque(queue.batches)
    max_in_flight = max(workers, _MAX_IN_FLIGHT_BYTES // (queue.plans[0].population.rows.nbytes + 1))
    in_flight: dict[Future[dict[str, FloatArray]], Batch] = {}
    try:
        while pending_batches or in_flight:
            while pending_batches and len(in_flight) < max_in_flight:
                batch = pending_batches.popleft()
                # Pickle here, because some executors deliver arrays as read-only.
                payload = pickle.dumps(Batch(batch.program, batch.replications))
                in_flight[executor.submit(_run_pickled_batch, payload)] = batch
            future = next(as_completed(in_flight))
            in_flight.pop(future).restore_state(future.result())
            if progress:
                progress(1 - (len(pending_batches) + len(in_flight)) / len(queue.batches))
    finally:
        for future in in_flight:
            future.cancel()


def run_plans(
    plans: Sequence[Plan],
    workers: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
) -> list[PlanRecords]:
    """Run `plans` on `executor`, or on threads if it is None, and return the records of each."""
    if not plans:
        return []
    worker_count = resolve_worker_count(workers)
    queue = BatchQueue(plans, worker_count)
    if executor:
        _run_on_executor(queue, executor, worker_count, progress)
    else:
        run_on_threads([queue], workers, progress)
    return queue.collect_records()
