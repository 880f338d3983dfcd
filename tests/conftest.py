import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect
from threadpoolctl import threadpool_limits

from support.servers import launch_chromium, start_server, wait_for_render

TEST_DIRECTORY = Path(__file__).parent
# The modules with long simulations or subprocesses, which `dev.py quick` omits.
SLOW_MODULES = {
    "test_accuracy",
    "test_defaults",
    "test_executors",
    "test_explorer_page",
    "test_explorer_problems",
    "test_exports",
    "test_install",
    "test_intervals",
    "test_online",
    "test_paper",
    "test_parameter_ranges",
    "test_predictions",
    "test_resources",
    "test_threshold_map_page",
    "test_your_data_page",
}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
expect.set_options(timeout=60_000)


def _get_worker_group(item):
    """Return the name of the group of tests that share an expensive resource with `item`."""
    if "server" in getattr(item, "fixturenames", ()):
        return "server"
    if hasattr(getattr(item, "module", None), "pages"):  # That module caches its finished simulations.
        return "pages"
    return item.path.name


def _get_marker(item):
    """Return "browser", "ui" or "core", or "docs" for a doctest."""
    if not item.path.is_relative_to(TEST_DIRECTORY):
        return "docs"
    if "browser" in getattr(item, "fixturenames", ()):
        return "browser"
    return item.path.relative_to(TEST_DIRECTORY).parts[0]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark each test by its directory. Under pytest-xdist, keep each group on one worker, longest first."""
    for item in items:
        item.add_marker(_get_marker(item))
        if item.path.stem in SLOW_MODULES:
            item.add_marker("slow")
    if hasattr(config, "workerinput"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_get_worker_group(item)))
        items.sort(key=lambda item: _get_worker_group(item) not in ("server", "pages"))


@pytest.fixture(scope="session", autouse=True)
def _limit_blas_threads():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """One profile and process for all tabs, so that Streamlit's and Plotly's scripts are compiled once."""
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        reason = "The browser tests need Chromium or Chrome on PATH."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with launch_chromium(tmp_path_factory.mktemp("profile"), "--process-per-site") as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture(scope="session")
def server(browser):
    with start_server() as app_server:
        # An idle tab keeps the browser's process and its scripts, so each page load is a quarter faster.
        idle_tab = browser.new_page()
        idle_tab.goto(f"{app_server.url}/?n=1000&replications=8")
        wait_for_render(idle_tab)
        yield app_server.url


@pytest.fixture
def page(browser):
    existing_tabs = browser.pages
    tab = browser.new_page()
    errors = []
    tab.set_viewport_size({"width": 1366, "height": 768})
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    exception_count = tab.get_by_test_id("stException").count()
    for new_tab in set(browser.pages) - set(existing_tabs):
        new_tab.close()
    assert not exception_count
    assert not [error.stack for error in errors]
