"""Load-test one server: python benchmarks/class_load.py [minutes, at most 30] [sessions, at most 200].

It starts its own server on loopback. Each session acts about every 10 s: four fifths follow the lessons,
one runs the most expensive job that the budget allows, and the rest move the Explorer's controls.
"""

import asyncio
import random
import sys
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import psutil

from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.pages.menu import HOME_PAGE
from prsgd_ui.server.cache_warmup import WARMUP_DELAY_SECONDS
from prsgd_ui.server.limits import ServerLimits

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.servers import start_server, wait_until_idle
from support.websocket_client import connect_session

DURATION_SECONDS = 60 * min(float(sys.argv[1]) if len(sys.argv) > 1 else 10, 30)
SESSION_COUNT = min(int(sys.argv[2]) if len(sys.argv) > 2 else 100, 200)
latencies_by_category = defaultdict(list)
error_messages = []


def find_most_expensive_query():
    """Return the query with the most replications of the slowest method that fit the default budget."""
    for replications in range(512, 0, -8):
        values = {"d": 50, "method": "sa_adagrad", "replications": replications, "n": 100_000, "grid": 3}
        requests = HOME_PAGE.build_requests(HOME_PAGE.settings_type(**values).resolve())
        if not ServerLimits().describe_exceeded_budget(list(requests.values())):
            return urlencode(values)
    raise RuntimeError(f"Even {values} exceeds the budget.")


async def measure_action(client, action, category=None):
    """Record the seconds from the start of the coroutine `action` until the content has curves."""
    start_time = time.monotonic()
    await action
    category = category or ("new view, first curves" if client.is_running else "cached view, complete")
    await client.poll_content(30, stop_at_first_curves=True)
    latencies_by_category[category].append(time.monotonic() - start_time)


async def measure_previews(client, is_slider_active=False):
    start_time = time.monotonic()
    if await client.fetch_previews(is_slider_active):
        latencies_by_category["previews for a drag"].append(time.monotonic() - start_time)


async def run_lesson(client, rng, action_index):
    name = list(LESSONS)[action_index % len(LESSONS)]
    await measure_action(client, client.open_page(LESSONS[name].page, f"lesson={name}"), "lesson's question")
    await asyncio.sleep(rng.uniform(1, 3))
    await measure_action(client, client.click_button("I have a prediction"))


async def move_control(client, rng, action_index):
    label, value = rng.choice(
        [("α", rng.randint(55, 90) / 100), ("β", rng.randint(40, 120) / 100), ("d,", rng.randint(2, 10))]
    )
    await measure_previews(client, is_slider_active=label == "β")
    action = client.update_settings(beta=value) if label == "β" else client.move_slider(label, value)
    await measure_action(client, action)


async def run_expensive_job(client, rng, action_index):
    if not client.is_running:
        action = client.open_page(query_string=f"{find_most_expensive_query()}&seed={action_index}")
        await measure_action(client, action, "heaviest job, first curves")


def select_behaviour(session_index):
    if session_index == 0:
        return run_expensive_job
    return move_control if session_index % 5 == 0 else run_lesson


async def run_session(url, session_index, end_time):
    rng = random.Random(session_index)
    perform_action = select_behaviour(session_index)
    await asyncio.sleep(rng.uniform(0, 10))
    async with connect_session(url) as client:
        await measure_action(client, client.open_page(), "first visit")
        for action_index in range(session_index, session_index + int(DURATION_SECONDS)):
            next_action_time = time.monotonic() + rng.uniform(7, 13)
            if next_action_time > end_time:
                break
            await perform_action(client, rng, action_index)
            await client.poll_content(next_action_time - time.monotonic())
            await measure_previews(client)
            await asyncio.sleep(next_action_time - time.monotonic())
        error_messages.extend(client.errors + client.alerts)


def print_report(memory_megabytes):
    print("| | count | median | 95% | worst |\n|---|--:|--:|--:|--:|")
    for category, latencies in sorted(latencies_by_category.items()):
        percentiles = " | ".join(f"{seconds:.2f} s" for seconds in np.percentile(latencies, [50, 95, 100]))
        print(f"| {category} | {len(latencies)} | {percentiles} |")
    print(f"\nErrors: {len(error_messages)} {error_messages[:3]}")
    print("MB at each tenth of the run:", *(f"{megabytes:.0f}" for megabytes in memory_megabytes))


async def run_load_test(server):
    end_time = time.monotonic() + DURATION_SECONDS
    process = psutil.Process(server.process.pid)
    sessions = asyncio.gather(
        *(run_session(server.url, index, end_time) for index in range(SESSION_COUNT)), return_exceptions=True
    )
    memory_megabytes = []
    while not sessions.done():
        await asyncio.wait([sessions], timeout=DURATION_SECONDS / 10)
        memory_megabytes.append(process.memory_info().rss / 1e6)
    error_messages.extend(repr(error) for error in sessions.result() if error)
    print_report(memory_megabytes)


def main():
    with start_server(PRSGD_WARM="1") as server:
        time.sleep(WARMUP_DELAY_SECONDS)
        wait_until_idle(server.process)
        asyncio.run(run_load_test(server))


if __name__ == "__main__":
    main()
