"""Run each page's defaults and each lesson before a session requests them."""

import time
from collections.abc import Mapping
from typing import Any

from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import HOME_PAGE, PAGES
from prsgd_ui.server.content_cache import get_content_json
from prsgd_ui.server.limits import get_limits
from prsgd_ui.server.scheduler import BACKGROUND_SESSION, Scheduler

WARMUP_DELAY_SECONDS = 8


def _warm_page(scheduler: Scheduler, page: Page[Any], values: Mapping[str, Any]) -> None:
    """Run the page with these field values, pin its outputs and cache its content."""
    settings = page.settings_type.from_dict(values).resolve()
    requests_by_name = page.build_requests(settings)
    requests = list(requests_by_name.values())
    if get_limits().describe_exceeded_budget(requests):
        return
    jobs = scheduler.subscribe(BACKGROUND_SESSION, requests)
    while not all(job.final_output for job in jobs):
        scheduler.wait_for_jobs(jobs, timeout_seconds=1)
        jobs = scheduler.subscribe(BACKGROUND_SESSION, requests, jobs)
    if scheduler.pin_outputs(jobs):
        outputs = {name: job.get_output() for name, job in zip(requests_by_name, jobs, strict=True)}
        get_content_json(lambda: page.build_content(settings, outputs), (page.path, settings, None))


def warm_cache(scheduler: Scheduler) -> None:
    """Warm the home page at once, and the rest after a delay in which the first session gets its charts."""
    resume_time = time.monotonic() + WARMUP_DELAY_SECONDS
    _warm_page(scheduler, HOME_PAGE, {})
    time.sleep(max(0, resume_time - time.monotonic()))
    remaining: list[tuple[Page[Any], Mapping[str, Any]]] = [
        (page, {}) for page in PAGES.values() if page is not HOME_PAGE
    ]
    remaining += [(PAGES[lesson.page], lesson.settings) for lesson in LESSONS.values()]
    # The home page's lessons come first, since other pages may need further kernels compiled.
    for page, values in sorted(remaining, key=lambda entry: entry[0] is not HOME_PAGE):
        _warm_page(scheduler, page, values)
