"""Time a full site in Chromium: prsgd site --out DIR, and then python benchmarks/static_site.py DIR."""

import gzip
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from response_time import format_response_times, measure_response_ms

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.servers import launch_chromium, start_file_server, wait_for_render

SITE_DIRECTORY = Path(sys.argv[1]).resolve()
VIEWPORT = {"width": 1366, "height": 768}
# Resolves to the milliseconds since navigation at which `selector` is first painted.
PAINT_TIME_SCRIPT = """(selector) => new Promise((resolve) => {
  const poll = () => document.querySelector(selector)
    ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(poll);
  poll();
})"""
# How many steps each control moves in one direction before it reverses, by label.
STEP_COUNTS = {"α": 4, "β": 8, "Method": 1, "d,": 1, "κ": 1}
PRESS_COUNT = 16


class LoadMetrics(NamedTuple):
    first_chart_seconds: float
    plotly_seconds: float
    gzipped_megabytes: float


def measure_load(base_url, file_name):
    """Load a page in a new browser, with empty caches."""
    requested_names = []
    with launch_chromium() as browser:
        page = browser.new_page(viewport=VIEWPORT)
        page.on(
            "request",
            lambda request: requested_names.append(request.url.removeprefix(base_url).partition("?")[0]),
        )
        page.wait_for_timeout(2000)  # Lets the browser finish starting.
        page.goto(base_url + file_name, wait_until="commit")
        first_chart_ms = page.evaluate(PAINT_TIME_SCRIPT, ".marks path, .plot .trace")
        plotly_ms = page.evaluate(PAINT_TIME_SCRIPT, ".plot .trace")
    gzipped_bytes = sum(
        len(gzip.compress((SITE_DIRECTORY / name).read_bytes(), 6)) for name in requested_names
    )
    return LoadMetrics(first_chart_ms / 1000, plotly_ms / 1000, gzipped_bytes / 1e6)


def measure_controls(base_url):
    """Yield each control's name, and the milliseconds from each key press until the charts are painted."""
    with launch_chromium() as browser:
        page = browser.new_page(viewport=VIEWPORT)

        def measure_keys(keys, event_type, pause_ms):
            return [
                measure_response_ms(page, event_type, partial(page.keyboard.press, key), pause_ms)
                for key in keys
            ]

        page.goto(f"{base_url}index.html")
        wait_for_render(page)
        for label, step_count in STEP_COUNTS.items():
            page.get_by_label(label).first.focus()
            cycle = ["ArrowUp"] * step_count + ["ArrowDown"] * step_count
            yield label, measure_keys(cycle * (PRESS_COUNT // len(cycle)), "keydown", 300)
        page.get_by_label("Subtract").focus()
        yield "switch", measure_keys([" "] * 8, "keyup", 300)

        page.emulate_media(reduced_motion="reduce")
        for page_path in ("start_here", "threshold_map", "proposition", "preconditioners", "clt"):
            page.goto(f"{base_url}{page_path}.html")
            wait_for_render(page)
            page.locator(".frame-slider input:visible").first.press("Home")
            page.wait_for_timeout(500)
            yield f"{page_path}'s frame slider", measure_keys(["ArrowRight"] * 6, "keydown", 400)


def main():
    print(f"{sum(path.stat().st_size for path in SITE_DIRECTORY.rglob('*')) / 1e6:.0f} MB\n")
    with start_file_server(SITE_DIRECTORY) as host_url:
        print("| page | first chart | with Plotly | gzipped | the same from file:// |\n|---|--:|--:|--:|--:|")
        for file_name in sorted(
            path.name for path in SITE_DIRECTORY.glob("*.html") if path.stem != "lessons"
        ):
            served = measure_load(f"{host_url}/", file_name)
            local = measure_load(f"{SITE_DIRECTORY.as_uri()}/", file_name)
            print(
                f"| {file_name} | {served.first_chart_seconds:.2f} s | {served.plotly_seconds:.2f} s "
                f"| {served.gzipped_megabytes:.2f} MB "
                f"| {local.first_chart_seconds:.2f} s, {local.plotly_seconds:.2f} s |",
                flush=True,
            )
        print("\n| control | response |\n|---|--:|")
        for name, latencies_ms in measure_controls(f"{host_url}/"):
            print(f"| {name} | {format_response_times(latencies_ms)} |", flush=True)


if __name__ == "__main__":
    main()
