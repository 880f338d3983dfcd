"""The app behind a real nginx, configured as in docs/deploying.md."""

import os
import re
import shutil
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser_actions import upload_file
from support.servers import make_offline_command, start_nginx, start_server

DOCS = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
NGINX_CONFIG = re.search(r"```nginx\n(.*?)```", DOCS, re.DOTALL)[1]
IFRAME_ENVIRONMENT = dict(re.findall(r"^    (STREAMLIT_SERVER_XSRF\w+)=(\w+)$", DOCS, re.MULTILINE))
# Chromium resolves *.localhost to loopback and treats it as secure, but Streamlit trusts only "localhost".
HOST_NAME = "sgd.localhost"
# Larger than nginx's default body limit of 1 MB.
LARGE_CSV = "x,y\n" + "".join(f"{index % 7}.{'0' * 200},{index % 11}\n" for index in range(6000))


@pytest.fixture(scope="module", autouse=True)
def _require_nginx():
    if not shutil.which("nginx"):
        stop_test = pytest.fail if os.environ.get("CI") else pytest.skip
        stop_test("The proxy tests need nginx on PATH.")


def start_backend(log_directory, base_path="", **environment):
    # With this budget a table is parsed but not simulated, so no kernel is compiled.
    command = make_offline_command(log_directory / "log")
    return start_server(command, base_path, PRSGD_BUDGET_SECONDS="1e-9", **environment)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    environment = {"STREAMLIT_SERVER_CORS_ALLOWED_ORIGINS": "https://listed.localhost"}
    with start_backend(tmp_path_factory.mktemp("backend"), **environment) as server:
        yield server


def start_proxy(backend, config=NGINX_CONFIG):
    return start_nginx(config.replace("127.0.0.1:8501", f"127.0.0.1:{backend.port}"))


def assert_upload_is_parsed(page):
    upload_file(page, "table.csv", LARGE_CSV.encode())
    expect(page.get_by_text("Decimal mark")).to_be_visible()  # Rendered only for a parsed table.


def get_handshake_status(port, host, origin):
    """Return the HTTP status of a websocket handshake with these Host and Origin headers."""
    headers = {
        "Host": host,
        "Origin": origin,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Version": "13",
    }
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status


def test_a_page_loads_and_accepts_a_large_upload(page, backend):
    with start_proxy(backend) as port:
        page.goto(f"http://{HOST_NAME}:{port}/your_data")
        expect(page.get_by_text("10MB per file").first).to_be_visible()
        assert_upload_is_parsed(page)


def test_an_upload_works_under_a_base_path_in_a_cross_site_iframe(page, tmp_path):
    config = NGINX_CONFIG.replace("location / {", "location /course/sgd/ {")
    with (
        start_backend(tmp_path, "/course/sgd", **IFRAME_ENVIRONMENT) as backend,
        start_proxy(backend, config) as port,
    ):
        url = f"http://{HOST_NAME}:{port}/course/sgd"
        iframe = f'<iframe src="{url}/your_data?embed=true" width="1200" height="700"></iframe>'
        with start_nginx(f"location / {{ default_type text/html; return 200 '{iframe}'; }}") as course_port:
            page.goto(f"http://course.localhost:{course_port}")
            assert_upload_is_parsed(page.frame_locator("iframe").first)
        response = page.goto(f"{url}?n=1000", wait_until="commit")
        assert response.status == 200
        assert response.url == f"{url}/?n=1000"


def test_a_cross_origin_websocket_is_rejected(backend):
    with start_proxy(backend) as port:
        host = f"{HOST_NAME}:{port}"
        assert get_handshake_status(port, host, f"http://{host}") == 101
        assert get_handshake_status(port, host, "http://other.localhost") == 403


def test_a_proxy_that_rewrites_the_host_header_needs_an_allowed_origin(backend):
    with start_proxy(backend, re.sub(r"proxy_set_header Host .*", "", NGINX_CONFIG)) as port:
        assert get_handshake_status(port, HOST_NAME, f"https://{HOST_NAME}") == 403
        assert get_handshake_status(port, "listed.localhost", "https://listed.localhost") == 101
