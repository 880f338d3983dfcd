"""A user's actions on a Playwright page, for the browser tests and the benchmarks."""

import re
from urllib.parse import parse_qsl, urlparse

from playwright.sync_api import expect

from support.servers import get_headline, get_plotted_data

# The sizes for a test that does not depend on the results.
SMALL_QUERY = "n=1000&replications=8"
BETA_RANGE = (0.1, 1.5)


def parse_query(url):
    return dict(parse_qsl(urlparse(url).query))


def wait_for_query(page, **expected):
    """Wait until the URL has these query parameters."""
    page.wait_for_url(lambda url: all(parse_query(url).get(name) == str(expected[name]) for name in expected))


def make_beta_pattern(beta):
    """Return a pattern that matches "β = 1", but not "β = 1.1"."""
    return re.compile(rf"β\s=\s{re.escape(str(beta))}(?!\.?\d)")


def wait_for_beta(page, beta):
    """Wait for completely rendered content whose headline is about `beta`, and return that headline."""
    page.locator(".page-content[data-state=done] .headline").filter(
        has_text=make_beta_pattern(beta)
    ).wait_for()
    return get_headline(page)


def wait_for_previews(page):
    """Wait until the app's content can follow a drag."""
    page.locator(".slider output").hover()  # A server under load sends previews only after a hover or focus.
    page.wait_for_function("window.prsgdHost?.view.previews.hasPreviews")


def get_named_series(page, chart_name):
    """Return the y values of the chart's named traces, by name."""
    return {name: y for name, _, y, _ in get_plotted_data(page)[chart_name] if name}


def get_track_point(track, fraction):
    """Return the viewport coordinates at `fraction` of the width of a slider's track."""
    box = track.bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2


def get_beta_point(page, beta):
    """Return the viewport coordinates of `beta` on the Explorer's slider."""
    minimum, maximum = BETA_RANGE
    return get_track_point(page.locator(".slider .ticks"), (beta - minimum) / (maximum - minimum))


def click_slider(page, label, fraction):
    """Click at `fraction` of the track of a Streamlit slider, or of the content's slider."""
    streamlit_track = page.get_by_test_id("stSlider").filter(has_text=label).get_by_role("group")
    content_track = page.locator(".slider", has_text=label).locator("input")
    page.mouse.click(*get_track_point(streamlit_track.or_(content_track), fraction))


def dispatch_touch(cdp_session, event_type, *points):
    touch_points = [{"x": x, "y": y} for x, y in points]
    cdp_session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})


def click_button(page, name):
    page.get_by_role("button", name=name).first.click()


def click_link(page, name):
    page.get_by_role("link", name=name).first.click()


def open_lessons_page(page):
    """Navigate to the list of lessons, which also cancels the session's simulations."""
    click_link(page, "Lessons")
    page.wait_for_url(lambda url: urlparse(url).path.endswith("/lessons"))
    expect(page.get_by_role("link", name=re.compile(r"^1\. "))).to_be_visible()


def enter_text(page, label, text):
    """Submit `text` in the input with this label, and return the input's locator."""
    text_input = page.get_by_label(label, exact=True)
    text_input.fill(text)
    text_input.press("Enter")
    return text_input


def upload_file(page, file_name, content):
    file = {"name": file_name, "mimeType": "text/plain", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def download_file(page, button_name):
    """Click the button, and return the bytes that it downloads."""
    with page.expect_download() as download:
        click_button(page, button_name)
    return download.value.path().read_bytes()


def hold_requests(page):
    """Queue the page's websocket messages instead of sending them, so that the server cannot respond."""
    page.evaluate(
        """() => {
          window.nativeSend = WebSocket.prototype.send;
          window.heldRequests = [];
          WebSocket.prototype.send = function (message) { heldRequests.push([this, message]); };
        }"""
    )


def wait_for_held_requests(page, count=1):
    page.wait_for_function("(count) => heldRequests.length >= count", arg=count)


def release_requests(page):
    """Send the messages that `hold_requests` queued, and stop queueing."""
    page.evaluate(
        """() => {
          WebSocket.prototype.send = nativeSend;
          for (const [socket, message] of heldRequests) socket.send(message);
        }"""
    )
