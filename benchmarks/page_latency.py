"""Measure the pages' latency in Chromium on the server's machine: python benchmarks/page_latency.py.

--warm skips the measurements that start with empty caches.
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

from prsgd_core.methods import PAPER_METHODS
from prsgd_ui.pages.menu import PAGES
from response_time import format_response_times, measure_response_ms

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser_actions import click_slider, dispatch_touch, get_beta_point, wait_for_previews
from support.servers import launch_chromium, start_server, wait_for_render

VIEWPORT = {"width": 1366, "height": 768}
BAND_SELECTOR = ".plot .js-fill, .marks path[d$=Z]"  # Only a simulated curve has an error band.
# Measures from pointerup to the first painted curve of the new run, and to the complete content. It uses a
# MutationObserver, since polling in every frame would itself take a tenth of a core.
TIMER_SCRIPT = """() => {
  const content = document.querySelector(".page-content");
  const getContentId = () => content.querySelector("figure").dataset.view;
  const initialId = getContentId();
  window.latencies = new Promise((resolve, reject) => {
    let startTime, firstCurveLatency;
    setTimeout(reject, 30_000, "No new content was completed within 30 s.");
    addEventListener("pointerup", () => (startTime = performance.now()), { once: true, capture: true });
    const measureAfterPaint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))
      .then(() => performance.now() - startTime);
    const observer = new MutationObserver(() => {
      if (!startTime || getContentId() === initialId) return;
      if (!prsgdHost.view.chartViews[0].rendered.chart.data.some((trace) => trace.fill)) return;
      firstCurveLatency ??= measureAfterPaint();
      if (content.dataset.state !== "done") return;
      observer.disconnect();
      resolve(Promise.all([firstCurveLatency, measureAfterPaint()]));
    });
    observer.observe(content, { subtree: true, attributeFilter: ["data-view", "data-state"] });
  });
}"""


class ChangeLatency(NamedTuple):
    first_curve_ms: float
    complete_ms: float
    query: str


def measure_slider_clicks(page, server_url, query, label, fractions):
    """Open the Explorer at `query`, and time a click at each of `fractions` along the slider `label`."""
    page.goto(f"{server_url}/?{query}")
    wait_for_render(page)
    latencies = []
    for fraction in fractions:
        time.sleep(0.5)  # A user's pause, in which the previews load.
        page.evaluate(TIMER_SCRIPT)
        click_slider(page, label, fraction)
        first_curve_ms, complete_ms = page.evaluate("window.latencies")
        latencies.append(ChangeLatency(first_curve_ms, complete_ms, query))
    return latencies


def measure_across_settings(page, server_url):
    """Time two changes of α at each of 48 settings of the other controls, which include their extremes."""
    rng = Random(0)
    latencies = []
    for method, d, corrected in product(PAPER_METHODS, (1, 2, 5, 20, 33, 50), ("false", "true")):
        beta = rng.choice([0.1, 0.6, 0.95, 1.5])
        condition_number = rng.choice([1, 4, 50, 1000])
        query = f"method={method}&d={d}&corrected={corrected}&beta={beta}&condition_number={condition_number}"
        fractions = rng.sample([0.035, 0.2, 0.6, 0.965], 2)  # The track ends just outside these.
        latencies += measure_slider_clicks(page, server_url, query, "α", fractions)
    return latencies


def measure_drags(page, url):
    """Return the milliseconds from each move of β to a preview until it is painted, by input device."""
    page.goto(url)
    wait_for_render(page)
    wait_for_previews(page)
    cdp_session = page.context.new_cdp_session(page)
    points = [get_beta_point(page, beta) for beta in (0.7, 0.8, 0.9, 1, 1.1, 1, 0.9, 0.8, 0.7, 0.6) * 3]

    page.mouse.move(*points[-1])
    page.mouse.down()
    mouse_ms = [
        measure_response_ms(page, "pointermove", partial(page.mouse.move, *point)) for point in points
    ]
    page.mouse.up()

    dispatch_touch(cdp_session, "touchStart", points[-1])
    touch_ms = [
        measure_response_ms(page, "pointermove", partial(dispatch_touch, cdp_session, "touchMove", point))
        for point in points
    ]
    dispatch_touch(cdp_session, "touchEnd")

    page.locator(".slider input").focus()
    keys = (["ArrowRight"] * 5 + ["ArrowLeft"] * 5) * 3
    keyboard_ms = [measure_response_ms(page, "keydown", partial(page.keyboard.press, key)) for key in keys]
    return {"mouse": mouse_ms, "touch": touch_ms, "keyboard": keyboard_ms}


def measure_new_seeds(page, url):
    """Return the seconds from three clicks on New seed to the complete content, none of which is cached."""
    page.goto(url)
    wait_for_render(page)
    durations = []
    for _ in range(3):
        previous_details = page.locator(".details").inner_text()
        start_time = time.perf_counter()
        page.get_by_role("button", name="New seed").click()
        page.locator(".page-content[data-state=done]").filter(has_not_text=previous_details).wait_for()
        durations.append(time.perf_counter() - start_time)
    return durations


def report_server_starts():
    """Print the time from the command until the server responds, and from then until the first curve."""
    print("| start | command to server | page to first chart |\n|---|--:|--:|")
    port = 0  # Later starts reuse the first port, which is part of the browser's cache keys.
    with tempfile.TemporaryDirectory() as directory, launch_chromium(f"{directory}/profile") as browser:
        for name in ("first: empty Numba and browser caches", "second", "third", "fourth"):
            page = browser.new_page()
            command_time = time.perf_counter()
            with start_server(port=port, PRSGD_WARM="1", NUMBA_CACHE_DIR=f"{directory}/numba") as server:
                ready_time = time.perf_counter()
                port = server.port
                page.goto(server.url)
                page.wait_for_selector(BAND_SELECTOR)
                chart_seconds = time.perf_counter() - ready_time
                print(f"| {name} | {ready_time - command_time:.1f} s | {chart_seconds:.1f} s |", flush=True)
            page.close()
    print()


def report_cold_links():
    """Print the time from opening a link until the first curve, with empty Numba and browser caches."""
    print("| link | first chart |\n|---|--:|")
    chart_selector = f".page-content[data-state=done], .plot .hm, {BAND_SELECTOR}"
    for link in ("?method=sa_ons", "?method=sa_adagrad&d=50", *PAGES):
        with (
            tempfile.TemporaryDirectory() as cache_directory,
            launch_chromium() as browser,
            start_server(PRSGD_WARM="1", NUMBA_CACHE_DIR=cache_directory) as server,
        ):
            page = browser.new_page()
            start_time = time.perf_counter()
            page.goto(f"{server.url}/{link}")
            page.wait_for_selector(chart_selector, timeout=60_000)
            print(f"| /{link} | {time.perf_counter() - start_time:.1f} s |", flush=True)
    print()


def report_drags(page, server_url):
    print("| β dragged | mouse | touch | keyboard |\n|---|--:|--:|--:|")
    for name, query, height in (("three charts", "", 768), ("six, corrected", "corrected=true", 1300)):
        page.set_viewport_size(VIEWPORT | {"height": height})
        latencies_by_device = measure_drags(page, f"{server_url}/?{query}")
        print(
            f"| {name} |",
            " | ".join(map(format_response_times, latencies_by_device.values())),
            "|",
            flush=True,
        )
    page.set_viewport_size(VIEWPORT)


def print_latency_row(name, latencies):
    first_curve = format_response_times([latency.first_curve_ms for latency in latencies])
    complete = format_response_times([latency.complete_ms for latency in latencies])
    print(f"| {name} | {first_curve} | {complete} |", flush=True)


def report_explorer_changes(page, server_url):
    print("\n| Explorer | first curves | complete |\n|---|--:|--:|")
    all_fractions = [0.1, 0.6, 0.2, 0.7, 0.3, 0.8, 0.5]
    for name, query, label, fractions in (
        ("α moved (all new runs)", "", "α", all_fractions),
        ("β released (one new run)", "", "β", all_fractions),
        ("α moved, constant gain, SA-AdaGrad", "way=constant&method=sa_adagrad", "α", all_fractions[:3]),
    ):
        print_latency_row(name, measure_slider_clicks(page, server_url, query, label, fractions))
    latencies = measure_across_settings(page, server_url)
    print_latency_row("α moved, over the other controls", latencies)
    print("\nThe slowest:")
    for latency in sorted(latencies, key=lambda latency: latency.complete_ms, reverse=True)[:8]:
        print(f"{latency.complete_ms:.0f} ms {latency.query}")


def report_other_pages(page, server_url):
    print("\n| default view, new seed | complete |\n|---|--:|")
    for path, app_page in PAGES.items():
        if path not in ("explorer", "paper", "start_here"):
            durations = measure_new_seeds(page, f"{server_url}/{path}")
            median = statistics.median(durations)
            print(f"| {app_page.title} | {median:.1f} s (worst {max(durations):.1f}) |", flush=True)


def main():
    if "--warm" not in sys.argv:
        report_server_starts()
        report_cold_links()
    with launch_chromium() as browser, start_server() as server:
        page = browser.new_page(viewport=VIEWPORT)
        page.set_default_timeout(120_000)
        report_drags(page, server.url)
        report_explorer_changes(page, server.url)
        report_other_pages(page, server.url)


if __name__ == "__main__":
    main()
