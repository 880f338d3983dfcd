"""Start real servers and Chromium on loopback, and read rendered pages, for the tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import psutil
from playwright.sync_api import sync_playwright

_START_TIMEOUT_SECONDS = 120
_IDLE_CPU_PERCENT = 5

# Redirects stdout to a file, and replaces Streamlit's lookups of the machine's IP addresses with a log line.
_OFFLINE_SCRIPT = """
import runpy, sys
from streamlit import net_util
log_path, script, _, _, port = sys.argv[1:]
sys.stdout = open(log_path, "w", buffering=1)
net_util.get_internal_ip = net_util.get_external_ip = lambda: print("Looked up an IP address.")
arguments = ["run", script, "--server.address=127.0.0.1", "--server.port"] if script else ["app", "--port"]
sys.argv[1:] = [*arguments, port]
runpy.run_module("streamlit" if script else "prsgd_ui", run_name="__main__")
"""


class RunningServer(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen


def wait_until(condition, timeout_seconds, description):
    """Poll `condition` until it is true. `description` names it in the `TimeoutError`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_seconds} s for {description}.")
        time.sleep(0.05)


def _find_free_port(port=0):
    """Return `port` if it is free, or any free port if it is 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port))
        return probe.getsockname()[1]


@contextmanager
def _run_process(command, is_ready, **options):
    """Yield the process once `is_ready()`, and kill it on exit."""
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(
                lambda: process.poll() is not None or is_ready(),
                _START_TIMEOUT_SECONDS,
                f"{command[0]} to start",
            )
            assert process.returncode is None, f"{command[0]} exited with status {process.returncode}."
            yield process
        finally:
            process.kill()


def _is_healthy(port, base_path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", f"{base_path}/_stcore/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


@contextmanager
def start_server(command=(sys.executable, "-m", "prsgd_ui"), base_path="", port=0, **environment):
    """Run `prsgd app` from an empty directory, and yield a `RunningServer`. Port 0 selects a free port."""
    port = _find_free_port(port)
    default_environment = {
        "STREAMLIT_SERVER_HEADLESS": "true",
        "STREAMLIT_SERVER_BASE_URL_PATH": base_path,
        "PRSGD_WARM": "0",
    }
    with (
        tempfile.TemporaryDirectory() as working_directory,
        _run_process(
            [*command, "app", "--port", str(port)],
            lambda: _is_healthy(port, base_path),
            cwd=working_directory,
            env=os.environ | default_environment | environment,
            stdout=subprocess.DEVNULL,
        ) as process,
    ):
        yield RunningServer(f"http://127.0.0.1:{port}{base_path}", port, process)


def make_offline_command(log_path, script=""):
    """Return a command for `start_server` that contacts no other host, and writes its stdout to `log_path`.

    It runs `streamlit run script`, or `prsgd app` if `script` is empty.
    """
    return sys.executable, "-c", _OFFLINE_SCRIPT, str(log_path), str(script)


@contextmanager
def start_nginx(location_blocks):
    """Run nginx with these `location` blocks, and yield its port."""
    port = _find_free_port()
    temp_paths = "".join(
        f"{module}_temp_path {module};" for module in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    with tempfile.TemporaryDirectory() as prefix_directory:
        Path(prefix_directory, "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}"
            f"http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {location_blocks} }} }}"
        )
        command = ["nginx", "-p", prefix_directory, "-c", "nginx.conf", "-e", "stderr"]
        # nginx writes its pid file once the port is open.
        with _run_process(command, Path(prefix_directory, "nginx.pid").exists):
            yield port


@contextmanager
def start_file_server(directory):
    """Serve the files in `directory`, and yield the server's URL."""

    class SilentHandler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SilentHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wait_until_idle(process):
    """Wait until `process` has used almost no CPU for 1.5 s."""
    monitor = psutil.Process(process.pid)
    wait_until(lambda: monitor.cpu_percent(1.5) <= _IDLE_CPU_PERCENT, 180, "the server to become idle")


@contextmanager
def launch_chromium(profile_directory=None, *flags):
    """Yield a browser or, given `profile_directory`, a persistent context."""
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    options = {"executable_path": executable, "args": ["--disable-gpu", "--disable-quic", *flags]}
    with sync_playwright() as playwright:
        if profile_directory:
            yield playwright.chromium.launch_persistent_context(profile_directory, **options)
        else:
            yield playwright.chromium.launch(**options)


def get_headline(page):
    return page.locator(".headline").inner_text().replace("\u00a0", " ")


def wait_for_render(page, text=""):
    """Wait for completely rendered content that contains `text`, and return its headline."""
    page.locator(".page-content[data-state=done]").filter(has_text=text).wait_for()
    return get_headline(page)


def get_plotted_data(page):
    """Return each chart's traces as [name, x, y, z], by the chart's name."""
    return page.evaluate(
        """Object.fromEntries([...document.querySelectorAll(".page-content figure")].map((figure) => [
            figure.dataset.name,
            figure.querySelector(".plot").data.map((trace) => [trace.name, trace.x, trace.y, trace.z]),
        ]))"""
    )
