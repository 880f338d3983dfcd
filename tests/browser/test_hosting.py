"""A real server: cold starts, concurrent sessions, limits, the cache warm-up and the host's settings."""

import asyncio
import sys
from itertools import batched
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest
from playwright.sync_api import expect

from prsgd_core import Experiment
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import HOME_PAGE, PAGES
from prsgd_ui.streamlit_app import presentation
from support.browser_actions import SMALL_QUERY, click_link, download_file, open_lessons_page
from support.servers import make_offline_command, start_server, wait_for_render, wait_until, wait_until_idle
from support.websocket_client import connect_session, run_in_thread

ROOT = Path(__file__).parents[2]
BASE_PATH = "/course/sgd"
LONG_RUN_QUERY = "n=100000000&replications=16&grid=3"
# `prsgd app` with no delay in the warm-up, which creates a file when it ends.
WARMUP_SCRIPT = """
import pathlib
from prsgd_ui.cli import app
from prsgd_ui.server import cache_warmup, service

def warm_and_signal(scheduler):
    cache_warmup.warm_cache(scheduler)
    pathlib.Path({signal_path!r}).touch()

cache_warmup.WARMUP_DELAY_SECONDS = 0
service.warm_cache = warm_and_signal
app()
"""


async def visit_page(url, page_path=HOME_PAGE.path, query_string="", timeout_seconds=120):
    """Open the page in a new session, poll until it is finished or the timeout, and return the client."""
    async with connect_session(url) as client:
        await client.open_page(page_path, query_string)
        await client.poll_content(timeout_seconds)
        assert not client.errors
        return client


def write_streamlit_file(home_directory, file_name, text):
    (home_directory / ".streamlit").mkdir()
    (home_directory / ".streamlit" / file_name).write_text(text)


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def configured_server(home_directory):
    """A server under BASE_PATH with the host's config.toml, which logs to `home_directory`."""
    config = 'server.maxUploadSize = 25\nbrowser.serverAddress = "sgd.localhost"'
    write_streamlit_file(home_directory, "config.toml", config)
    command = make_offline_command(home_directory / "log")
    with start_server(command, BASE_PATH, HOME=str(home_directory)) as server:
        yield server


def test_every_deep_link_has_a_script_identical_to_the_entry_point():
    """A cold server runs pages/<path>.py instead of app.py, so one cold start then represents them all."""
    scripts = {path.stem: path.read_text() for path in ROOT.glob("pages/*.py")}
    deep_link_paths = {*PAGES, "lessons"} - {HOME_PAGE.path}
    assert scripts == dict.fromkeys(deep_link_paths, (ROOT / "app.py").read_text())


@pytest.mark.parametrize("page_path", PAGES)
def test_every_page_runs_to_completion(server, page_path):
    query_string = SMALL_QUERY if "n" in PAGES[page_path].settings_type.model_fields else ""
    client = run_in_thread(visit_page(server, page_path, query_string))
    assert not client.alerts
    assert client.payload["page"] == page_path
    assert not client.is_running


def test_a_cold_server_serves_a_deep_link_and_then_the_home_page():
    with start_server() as server:
        for page_path in ("proposition", HOME_PAGE.path):
            client = run_in_thread(visit_page(server.url, page_path, SMALL_QUERY))
            assert not client.alerts
            assert client.payload["page"] == page_path
            assert not client.is_running


def test_thirty_concurrent_first_visits_under_numbas_workqueue_layer():
    async def visit_concurrently(url):
        visits = [visit_page(url, query_string=f"n=5000&grid=3&seed={index % 10}") for index in range(30)]
        return await asyncio.gather(*visits)

    with start_server(NUMBA_THREADING_LAYER="workqueue") as server:
        clients = run_in_thread(visit_concurrently(server.url))
        assert server.process.poll() is None
    contents = [client.payload["board"] for client in clients if not client.is_running]
    assert len(set(contents)) == 10
    assert contents == contents[:10] * 3


@pytest.mark.parametrize("page_path", PAGES)
def test_an_invalid_value_is_reported_for_every_parameter(server, page_path):
    async def check_alerts():
        names = [*PAGES[page_path].settings_type.model_fields, *presentation.QUERY_PARAMETERS, "pin", "path"]
        for batch in batched(names, 16, strict=False):  # A page shows at most 20 errors.
            async with connect_session(server) as client:
                await client.open_page(page_path, urlencode(dict.fromkeys(batch, "../junk")))
                assert [name for name in batch if name not in client.alerts[0]] == []
                await client.open_page("lessons")  # Cancels the default simulations.
                assert not client.errors

    run_in_thread(check_alerts())


def test_the_budget_and_the_queue_are_enforced_and_a_closed_tab_cancels_its_run():
    async def exceed_limits(url):
        for query_string, expected_limit in (
            ("n=1000000000", "200 s"),
            (urlencode({"pin": "n=1000000000"}), "200 s"),
            ("n=1000&replications=30000", "100 MB"),
        ):
            client = await visit_page(url, query_string=query_string)
            assert client.payload is None
            assert f"allows {expected_limit}" in client.alerts[0]
        async with connect_session(url) as first_client:
            await first_client.open_page(query_string=LONG_RUN_QUERY)
            await first_client.poll_content(stop_at_first_curves=True)
            polling = asyncio.create_task(first_client.poll_content())
            second_client = await visit_page(url, timeout_seconds=0)
            polling.cancel()
            assert "queue is full" in second_client.payload["status"]["text"]

    with start_server(PRSGD_BUDGET_SECONDS="200", PRSGD_QUEUE="1", PRSGD_WORKERS="1") as server:
        run_in_thread(exceed_limits(server.url))
        process = psutil.Process(server.process.pid)
        cpu_seconds_at_close = process.cpu_times().user
        wait_until_idle(server.process)
        assert process.cpu_times().user - cpu_seconds_at_close < 30  # A third of the complete run's cost.
        assert not run_in_thread(visit_page(server.url, query_string=SMALL_QUERY)).is_running


def test_the_warm_up_pins_every_default_and_lesson(tmp_path):
    links = [(page_path, "") for page_path in PAGES]
    links += [(lesson.page, f"lesson={name}&run=1") for name, lesson in LESSONS.items()]
    signal_path = tmp_path / "warm"
    command = (sys.executable, "-c", WARMUP_SCRIPT.format(signal_path=str(signal_path)))
    # The cache is too small to hold any output, so only pinned outputs are available at once.
    with start_server(command, PRSGD_WARM="1", PRSGD_CACHE_MEGABYTES="0.001") as server:
        wait_until(signal_path.exists, 600, "the warm-up to end")
        for page_path, query_string in links:
            client = run_in_thread(visit_page(server.url, page_path, query_string, timeout_seconds=0))
            assert client.has_curves, (page_path, query_string)
            assert not client.is_running, (page_path, query_string)


def test_a_run_over_the_budget_is_offered_as_a_download(page, server):
    page.goto(f"{server}/?n=1000000000")
    expect(page.get_by_text("prsgd run explorer.toml --out explorer.csv")).to_be_visible()
    assert Experiment.from_toml_bytes(download_file(page, "Experiment (TOML)")).n == 10**9


def test_a_run_completes_after_leaving_its_page_and_returning(page, server):
    page.goto(f"{server}/?n=3000000&replications=16&grid=3&seed=41", wait_until="commit")
    # Polled in every frame, since `expect` polls only once a second and the run may end sooner.
    page.wait_for_function("document.querySelector('.progress-text')?.textContent.includes('left')")
    open_lessons_page(page)
    click_link(page, "Explorer")
    assert "3×10⁶" in wait_for_render(page, "seed 41")


def test_under_a_base_path_no_request_goes_to_another_host(page, configured_server):
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url.removeprefix("blob:")))
    with page.expect_response("**/plotly.min.js?*") as plotly_response:
        page.goto(f"{configured_server.url}/threshold_map?grid=coarsest&{SMALL_QUERY}")
        wait_for_render(page)
    click_link(page, "Open this cell")
    page.locator(".page-content[data-state=done] .slider:visible").wait_for()
    page.locator(".katex").first.wait_for()
    allowed_prefixes = (configured_server.url.removesuffix(BASE_PATH), "data:")
    assert [url for url in request_urls if not url.startswith(allowed_prefixes)] == []
    assert page.url.startswith(configured_server.url)
    assert "immutable" in plotly_response.value.headers["cache-control"]


def test_under_a_base_path_a_lesson_opens_in_a_new_tab(page, configured_server):
    page.goto(f"{configured_server.url}/lessons?utm_source=mail&gclid=1&lessn=2")
    expect(page.get_by_test_id("stAlert")).to_have_text("In the link: this page has no key 'lessn'.")
    link = page.get_by_role("link", name=LESSONS["below"].title)
    expect(link).to_have_attribute("href", "./?lesson=below&run=0")
    page.goto(link.evaluate("link => link.href") + "&fbclid=x&answers=0")
    expect(page.locator(".st-key-question")).to_contain_text(LESSONS["below"].question)
    assert "threshold" in LESSONS["below"].title
    assert "threshold" not in page.get_by_test_id("stMain").inner_text()
    assert not page.get_by_test_id("stAlert").count()


def test_the_hosts_config_is_applied_and_the_bound_address_is_printed(configured_server, home_directory):
    # Over the budget, so that no simulation starts.
    visit = visit_page(configured_server.url, "your_data", "n=1000000000&replications=8")
    assert run_in_thread(visit).upload_limits == {25}
    assert (home_directory / "log").read_text() == f"Listening on {configured_server.url}\n"


def test_streamlit_run_limits_uploads_and_reads_every_secret(tmp_path):
    write_streamlit_file(tmp_path, "secrets.toml", "PRSGD_BUDGET_SECONDS = 0.001\nPRSGD_WARM = false")
    command = make_offline_command(tmp_path / "log", ROOT / "app.py")
    # This PRSGD_WARM would be rejected unless the secret replaced it.
    with start_server(command, HOME=str(tmp_path), PRSGD_WARM="junk") as server:
        client = run_in_thread(visit_page(server.url, "your_data"))
    assert "allows 0.001 s" in client.alerts[0]
    assert client.upload_limits == {10}
    assert (tmp_path / "log").read_text() == ""  # Streamlit's welcome message can contact another host.
