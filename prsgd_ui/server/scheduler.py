"""Share a pool of worker threads, and one cache of outputs, fairly among all sessions."""

import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from cachetools import LRUCache, TTLCache

from prsgd_core.facade.execution import Simulation, TimedBatch
from prsgd_ui.page_model.requests import SimulationOutput, SimulationRequest
from prsgd_ui.server.job import Job
from prsgd_ui.server.limits import ServerLimits

BACKGROUND_SESSION = "background"  # The session id that is served only when no other has work.
_PRIORITY_CPU_SECONDS = 0.1  # For this long, a page with nothing to draw is served first.
# The server is under load while this many sessions have subscribed within the window.
_LOAD_SESSION_COUNT, _LOAD_WINDOW_SECONDS = 20, 30
_BUDGET_OVERRUN_FACTOR = 2
_LOGGER = logging.getLogger(__name__)


class QueueFullError(Exception):
    """`ServerLimits.queue` sessions are already waiting."""


@dataclass
class _Subscription:
    """A session's unfinished jobs, in order of priority."""

    jobs: list[Job] = field(default_factory=list)
    renewed_time: float = 0.0
    served_time: float = 0.0

    @property
    def sort_key(self) -> tuple[bool, float]:
        """Sorts a page with nothing to draw first, and then the least recently served."""
        first_job = self.jobs[0]
        has_priority = not first_job.is_drawable and first_job.cpu_seconds <= _PRIORITY_CPU_SECONDS
        return not has_priority, self.served_time


class _Task(NamedTuple):
    """One time slice of a job, for a worker to run outside the lock."""

    job: Job
    run: Callable[[], None]


class Scheduler:
    """Runs the requests that sessions subscribe to, and no others. Equal requests share one job.

    Sessions are served round-robin, a time slice each, so a long run cannot block a short one.
    """

    def __init__(self, limits: ServerLimits, lease_seconds: float = 5.0) -> None:
        self._limits = limits
        self._lease_seconds = lease_seconds
        self._condition = threading.Condition()
        self._jobs: dict[str, Job] = {}
        self._subscriptions: dict[str, _Subscription] = {}
        # Pickled, since a DataFrame is several times its data's size, and grows each time it is sliced.
        self._cache: LRUCache[str, bytes] = LRUCache(limits.cache_megabytes * 1e6, getsizeof=len)
        self._pinned_outputs: dict[str, SimulationOutput[Any]] = {}
        self._recent_sessions: TTLCache[str, None] = TTLCache(_LOAD_SESSION_COUNT, _LOAD_WINDOW_SECONDS)
        self._is_closed = False
        for _ in range(limits.workers):
            threading.Thread(target=self._run_worker, name="prsgd-worker", daemon=True).start()

    def subscribe(
        self, session_id: str, requests: Sequence[SimulationRequest], previous_jobs: Sequence[Job] = ()
    ) -> list[Job]:
        """Replace the session's requests, and return their jobs. Call again within the lease to keep them.

        Args:
            session_id: The subscriber.
            requests: All that it needs, in order of priority.
            previous_jobs: Jobs whose finished outputs are reused, even if the cache has evicted them.

        Raises:
            QueueFullError: If the session is new, needs a run, and the queue is full.
        """
        finished_jobs = {job.request.key: job for job in previous_jobs if job.final_output}
        is_background = session_id == BACKGROUND_SESSION
        with self._condition:
            if not is_background:
                self._recent_sessions[session_id] = None
            jobs = [
                finished_jobs.get(request.key) or self._get_or_create_job(request) for request in requests
            ]
            pending_jobs = [job for job in jobs if not job.final_output]
            subscription = self._subscriptions.pop(session_id, None)
            is_full = not subscription and not is_background and self.waiting_count >= self._limits.queue
            if pending_jobs and not is_full:
                subscription = self._subscriptions[session_id] = subscription or _Subscription()
                subscription.jobs, subscription.renewed_time = pending_jobs, time.monotonic()
            self._cancel_unsubscribed_jobs()
            if pending_jobs and is_full:
                raise QueueFullError
            self._condition.notify_all()
            return jobs

    @property
    def is_under_load(self) -> bool:
        """Whether so many sessions are active that nothing should be computed before it is requested."""
        with self._condition:
            return len(self._recent_sessions) >= _LOAD_SESSION_COUNT

    @property
    def waiting_count(self) -> int:
        """The number of sessions with unfinished jobs, without the background session."""
        return len(self._subscriptions) - (BACKGROUND_SESSION in self._subscriptions)

    def wait_for_jobs(self, jobs: Sequence[Job], timeout_seconds: float) -> None:
        """Block until all of `jobs` have finished, or the timeout expires."""
        with self._condition:
            self._condition.wait_for(lambda: all(job.final_output for job in jobs), timeout_seconds)

    def pin_outputs(self, jobs: Sequence[Job]) -> bool:
        """Exempt the successful outputs of `jobs` from eviction, and return whether all succeeded."""
        outputs = {
            job.request.key: job.final_output
            for job in jobs
            if job.final_output and not job.final_output.error_message
        }
        with self._condition:
            self._pinned_outputs |= outputs
        return all(job.request.key in outputs for job in jobs)

    def close(self) -> None:
        """Stop the workers after their current time slices."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _get_or_create_job(self, request: SimulationRequest) -> Job:
        job = Job(request)
        job.final_output = self._pinned_outputs.get(request.key)
        if not job.final_output and (pickled := self._cache.get(request.key)):
            job.final_output = pickle.loads(pickled)
        return job if job.final_output else self._jobs.setdefault(request.key, job)

    def _cancel_unsubscribed_jobs(self) -> None:
        expiry_time = time.monotonic() - self._lease_seconds
        self._subscriptions = {
            session_id: subscription
            for session_id, subscription in self._subscriptions.items()
            if subscription.renewed_time > expiry_time
            and not all(job.final_output for job in subscription.jobs)
        }
        subscribed_jobs = {
            job.request.key: job
            for subscription in self._subscriptions.values()
            for job in subscription.jobs
            if not job.final_output
        }
        for key in self._jobs.keys() - subscribed_jobs.keys():
            self._jobs[key].simulation = None  # A closed tab's session may reference the job for minutes.
        self._jobs = subscribed_jobs

    def _has_memory_for(self, request: SimulationRequest) -> bool:
        """Return whether `request` may start. The limit is higher for a small one, so it never waits."""
        budget_bytes = self._limits.budget_megabytes * 1e6
        limit_bytes = (1.5 if request.estimated_bytes > budget_bytes / 10 else 2.5) * budget_bytes
        active_sizes = [
            job.request.estimated_bytes for job in self._jobs.values() if job.simulation or job.is_claimed
        ]
        return not active_sizes or sum(active_sizes) + request.estimated_bytes <= limit_bytes

    def _claim_task(self, job: Job) -> _Task | None:
        if job.final_output or job.is_claimed:
            return None
        if job.simulation:
            batch = job.simulation.claim_batch()
            return _Task(job, partial(self._advance_job, job, job.simulation, batch)) if batch else None
        if not self._has_memory_for(job.request):
            return None
        job.is_claimed = True
        return _Task(job, partial(self._start_job, job))

    def _claim_next_task(self) -> _Task | None:
        self._cancel_unsubscribed_jobs()
        session_ids = sorted(
            self._subscriptions,
            key=lambda session_id: (
                session_id == BACKGROUND_SESSION,
                self._subscriptions[session_id].sort_key,
            ),
        )
        for session_id in session_ids:
            subscription = self._subscriptions[session_id]
            for job in subscription.jobs:
                if task := self._claim_task(job):
                    subscription.served_time = time.monotonic()
                    return task
        return None

    def _wait_for_task(self) -> _Task | None:
        """Block until a task is claimed. Returns None once the scheduler is closed."""
        with self._condition:
            while not self._is_closed:
                if task := self._claim_next_task():
                    return task
                self._condition.wait(self._lease_seconds if self._subscriptions else None)
            return None

    def _run_worker(self) -> None:
        if sys.platform == "linux":  # There, niceness is per thread, so pages are served before simulations.
            os.nice(10)
        while task := self._wait_for_task():
            try:
                task.run()
            except Exception:
                _LOGGER.exception("A simulation failed.")
                message = "A run failed on the server. Reload to try again."
                self._finish_job(task.job, SimulationOutput(error_message=message))
            del task  # An idle worker must not keep a cancelled simulation in memory.

    def _start_job(self, job: Job) -> None:
        request = job.request
        simulation = Simulation(request.experiment, self._limits.workers, diagnostics=request.diagnostics)
        with self._condition:
            is_subscribed = self._jobs.get(request.key) is job
            job.simulation = simulation if is_subscribed else None
            job.is_claimed = False
            self._condition.notify_all()

    def _advance_job(self, job: Job, simulation: Simulation, batch: TimedBatch) -> None:
        start_time, was_compiled = time.thread_time(), batch.is_compiled
        simulation.run_batch(batch)
        with self._condition:
            if was_compiled:
                job.cpu_seconds += time.thread_time() - start_time
            # Unstable steps make a full-matrix method far more expensive than its estimate.
            if (
                job.cpu_seconds > _BUDGET_OVERRUN_FACTOR * self._limits.budget_seconds
                and not job.final_output
            ):
                message = "The run passed this server's budget; its file is under Files."
                self._finish_job(job, SimulationOutput(error_message=message))
            if job.is_claimed or job.final_output or not simulation.is_finished:
                return
            job.is_claimed = True
        self._finish_job(job, SimulationOutput(job.request.reduce(simulation.build_result())))

    def _finish_job(self, job: Job, output: SimulationOutput[Any]) -> None:
        pickled = pickle.dumps(output)
        is_cacheable = not output.error_message and not job.request.owner
        with self._condition:
            job.final_output = output
            job.simulation = None
            job.is_claimed = False
            if is_cacheable and len(pickled) <= self._cache.maxsize:
                self._cache[job.request.key] = pickled
            self._cancel_unsubscribed_jobs()
            self._condition.notify_all()
