"""The simulations of the settings that a session is showing."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import streamlit as st

from prsgd_ui.page_model.page import Page, PinnedRun
from prsgd_ui.page_model.requests import SimulationOutput, SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.server.job import Job
from prsgd_ui.server.limits import get_limits
from prsgd_ui.server.scheduler import QueueFullError
from prsgd_ui.server.service import get_scheduler
from prsgd_ui.streamlit_app.session import get_session_id

_FIRST_OUTPUT_TIMEOUT_SECONDS = 0.15
# Jobs with less time remaining than this are awaited, for up to _COMPLETION_TIMEOUT_SECONDS.
_NEARLY_COMPLETE_SECONDS = 0.25
_COMPLETION_TIMEOUT_SECONDS = 0.4
# Until a run has been observed for this long, the cost model predicts its duration.
_MIN_OBSERVED_SECONDS = 0.3


class Progress(NamedTuple):
    completed_fraction: float
    remaining_seconds: float


class _ProgressSample(NamedTuple):
    time: float
    completed_fraction: float


def have_all_succeeded(outputs: Sequence[SimulationOutput[Any]]) -> bool:
    return all(output.done and not output.error_message for output in outputs)


def cancel_subscription() -> None:
    """Unsubscribe this session from all its jobs."""
    get_scheduler().subscribe(get_session_id(), [])


def _wait_until(is_ready: Callable[[], bool], timeout_seconds: float) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not is_ready() and time.monotonic() < deadline:
        get_session_id()  # Any access to the session state lets a newer request interrupt this run.
        time.sleep(0.01)


class PageRun:
    """A page's resolved settings with their requests and jobs. It lasts until the next full script run.

    Attributes:
        requests: The page's requests by name, without the pinned one.
        jobs: A job for each of `all_requests`; empty until `subscribe` succeeds.
        has_rendered: Whether its content has been sent to the browser.
        start_time: When it was created, by `time.monotonic`.
    """

    def __init__(
        self, page: Page[Any], settings: PageSettings, pinned_settings: PageSettings | None = None
    ) -> None:
        self.page = page
        self.settings = settings
        self.pinned_settings = pinned_settings
        self.start_time = time.monotonic()
        self.requests = page.build_requests(settings)
        self.jobs: list[Job] = []
        self.has_rendered = False
        self._first_sample: _ProgressSample | None = None

    @property
    def all_requests(self) -> list[SimulationRequest]:
        """The page's requests, followed by the first request of any pinned settings."""
        requests = list(self.requests.values())
        if self.pinned_settings:
            requests += list(self.page.build_requests(self.pinned_settings).values())[:1]
        return requests

    @property
    def content_id(self) -> str:
        """An id by which the browser recognises the charts of earlier settings."""
        return str(hash((self.settings, *(request.key for request in self.requests.values()))))

    def _have_jobs_ended(self) -> bool:
        return all(job.final_output for job in self.jobs)

    def subscribe(self) -> bool:
        """Start the jobs or renew their lease. Return False if the queue is full."""
        if self.jobs and self._have_jobs_ended():
            return True
        requests = [job.request for job in self.jobs] or self.all_requests
        # Private outputs are not cached, so without these, opening a popover would restart a private run.
        previous_jobs = st.session_state.get("jobs", ())
        try:
            self.jobs = get_scheduler().subscribe(get_session_id(), requests, previous_jobs)
        except QueueFullError:
            return False
        st.session_state["jobs"] = self.jobs
        return True

    def estimate_progress(self) -> Progress:
        """Estimate the jobs' progress, extrapolating from their rate since the first call."""
        cpu_seconds = sum(job.request.estimated_seconds for job in self.jobs)
        completed_seconds = sum(job.request.estimated_seconds * job.completed_fraction for job in self.jobs)
        completed_fraction = completed_seconds / cpu_seconds
        if self._first_sample is None:
            self._first_sample = _ProgressSample(time.monotonic(), completed_fraction)
        observed_seconds = time.monotonic() - self._first_sample.time
        observed_fraction = completed_fraction - self._first_sample.completed_fraction
        if observed_seconds > _MIN_OBSERVED_SECONDS and observed_fraction > 0:
            total_seconds = observed_seconds / observed_fraction
        else:
            total_seconds = cpu_seconds / get_limits().workers
        return Progress(completed_fraction, total_seconds * (1 - completed_fraction))

    def wait_for_first_output(self) -> None:
        """Wait briefly for the first curves, or for nearly complete jobs, to save the browser a poll."""
        if not self.jobs:
            return
        _wait_until(lambda: self.jobs[0].is_drawable, _FIRST_OUTPUT_TIMEOUT_SECONDS)
        if (
            get_scheduler().waiting_count == 1
            and self.estimate_progress().remaining_seconds < _NEARLY_COMPLETE_SECONDS
        ):
            _wait_until(self._have_jobs_ended, _COMPLETION_TIMEOUT_SECONDS)

    def get_outputs(self) -> list[SimulationOutput[Any]]:
        """Return the current output of each of `all_requests`."""
        if not self.jobs:
            return [SimulationOutput(done=False) for _ in self.all_requests]
        return [job.get_output() for job in self.jobs]

    def split_outputs(
        self, outputs: Sequence[SimulationOutput[Any]]
    ) -> tuple[SimulationOutputs, PinnedRun[Any] | None]:
        """Split the value of `get_outputs` into the page's outputs by name, and the pinned run."""
        pinned = PinnedRun(self.pinned_settings, outputs[-1]) if self.pinned_settings else None
        return dict(zip(self.requests, outputs, strict=False)), pinned
