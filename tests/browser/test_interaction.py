"""The Explorer's slider and its races, the disclosures and tooltips, and the links to and from Start here."""

import re
import time
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser_actions import (
    SMALL_QUERY,
    click_button,
    click_link,
    dispatch_touch,
    get_beta_point,
    hold_requests,
    make_beta_pattern,
    release_requests,
    wait_for_beta,
    wait_for_held_requests,
    wait_for_previews,
    wait_for_query,
)
from support.servers import get_headline, get_plotted_data, wait_for_render
from support.websocket_client import connect_session, run_in_thread

QUERY = "n=20000&replications=16"
TALL_VIEWPORT = {"width": 1366, "height": 1400}  # Shows all six charts.
# Returns the bounding box of each line and band: in the SVG preview one frame after a move, then in Plotly.
MEASURE_BOXES_SCRIPT = """async (input) => {
  const getBoxes = (selector) => [...document.querySelectorAll(selector)]
    // Plotly keeps unused paths, at zero width.
    .filter((path) => !path.matches(".js-line") || path.style.strokeWidth !== "0px")
    .map((path) => path.getBoundingClientRect())
    .filter(({ width }) => width > 20).map(({ left, right, top, bottom }) => [left, right, top, bottom]);
  input.value = 0.9;
  input.dispatchEvent(new Event("input"));
  await new Promise(requestAnimationFrame);
  const preview = getBoxes(".previewing .svg-preview path");
  while (document.querySelector(".previewing")) await new Promise(requestAnimationFrame);
  return { preview, plotly: getBoxes(".js-line, .js-fill") };
}"""


def open_with_previews(page, url):
    page.goto(url)
    wait_for_render(page)
    wait_for_previews(page)


def capture_content(page):
    """Return the headline, the plotted data and the first chart's SVG paths."""
    lines = page.locator(".plot").first.locator(".js-line")
    return {
        "headline": get_headline(page),
        "data": get_plotted_data(page),
        "paths": lines.evaluate_all("paths => paths.map((path) => path.getAttribute('d'))"),
    }


# Each drag moves β from 0.6 to 1, and returns the function that releases the slider.
def drag_with_mouse(page):
    page.mouse.move(*get_beta_point(page, 0.6))
    page.mouse.down()
    page.mouse.move(*get_beta_point(page, 1), steps=5)
    return page.mouse.up


def drag_with_touch(page):
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    dispatch_touch(cdp_session, "touchStart", get_beta_point(page, 0.6))
    for beta in (0.7, 0.85, 1):
        dispatch_touch(cdp_session, "touchMove", get_beta_point(page, beta))
    return lambda: dispatch_touch(cdp_session, "touchEnd")


def drag_with_keyboard(page):
    for _ in range(4):
        page.locator(".slider input").press("ArrowRight")
    return lambda: None


@pytest.fixture(scope="module")
def direct_load(browser, server):
    """The final URL and the content of a page that is loaded at β = 1."""
    with browser.new_page() as page:
        page.set_viewport_size(TALL_VIEWPORT)
        page.goto(f"{server}/?{QUERY}&beta=1")
        wait_for_render(page)
        return page.url, capture_content(page)


@pytest.mark.parametrize("drag_slider", [drag_with_mouse, drag_with_touch, drag_with_keyboard])
def test_a_drag_needs_no_server_and_its_release_updates_the_url(page, server, direct_load, drag_slider):
    expected_url, expected_content = direct_load
    page.set_viewport_size(TALL_VIEWPORT)
    open_with_previews(page, f"{server}/?{QUERY}")
    initial_url = page.url
    hold_requests(page)
    release_slider = drag_slider(page)
    expect(page.locator(".headline")).to_contain_text(make_beta_pattern(1))
    expect(page.locator("figure.stale, figure.previewing")).to_have_count(0)
    assert capture_content(page) == expected_content
    assert page.url == initial_url
    release_slider()
    release_requests(page)
    wait_for_query(page, beta=1)
    assert page.url == expected_url


def test_a_lost_update_is_resent_unless_a_reset_follows_it(page, server):
    open_with_previews(page, f"{server}/?{QUERY}")
    hold_requests(page)
    release_slider = drag_with_mouse(page)
    release_slider()
    wait_for_held_requests(page)
    page.evaluate("() => { WebSocket.prototype.send = nativeSend; }")  # Drops the held requests.
    wait_for_query(page, beta=1)
    wait_for_beta(page, 1)

    hold_requests(page)
    page.locator(".slider input").press("ArrowRight")
    wait_for_held_requests(page)
    page.get_by_role("button", name="Reset", exact=True).evaluate(
        "button => { WebSocket.prototype.send = nativeSend; button.click(); }"
    )
    wait_for_beta(page, 0.6)
    expect(page.locator(".slider input")).to_have_value("0.6")


def test_an_update_survives_a_request_that_immediately_follows_it(server):
    async def send_racing_requests():
        async with connect_session(server) as client:
            await client.open_page(query_string=f"{SMALL_QUERY}&grid=3")
            for index in range(30):
                beta, alpha = (0.7, 0.6) if index % 2 else (0.9, 0.75)
                await client.send_trigger("choose", {"values": {"beta": beta}, "stamp": index + 0.5})
                time.sleep(index / 10_000)  # Sweeps the gap between the requests from 0 to 3 ms.
                await client.move_slider("α", alpha)
                while f"alpha={alpha}&" not in client.query_string:  # The update had its own script run.
                    await client.receive_run()
                assert f"beta={beta}&" in client.query_string

    run_in_thread(send_racing_requests())


@pytest.mark.parametrize("is_same_request", [False, True])
def test_a_reset_overrides_an_update_just_before_it(page, server, is_same_request):
    open_with_previews(page, server)
    hold_requests(page)
    reset_button = page.get_by_role("button", name="Reset", exact=True)
    page.locator(".slider input").press("ArrowRight")
    if is_same_request:  # Streamlit merges the events of one task into one request.
        reset_button.evaluate("button => { document.activeElement.blur(); button.click(); }")
        wait_for_held_requests(page)
    else:
        wait_for_held_requests(page)
        reset_button.click()
        wait_for_held_requests(page, count=2)
    release_requests(page)
    wait_for_beta(page, 0.6)
    expect(page.locator(".slider input")).to_have_value("0.6")
    assert "beta=0.6&" in page.url


def test_the_svg_preview_is_within_a_pixel_of_plotlys_rendering(page, server):
    page.set_viewport_size(TALL_VIEWPORT)
    open_with_previews(page, f"{server}/?{QUERY}&corrected=true")
    boxes = page.locator(".slider input").evaluate(MEASURE_BOXES_SCRIPT)
    assert len(boxes["preview"]) == len(boxes["plotly"]) > 30
    pairwise_distances = abs(np.array(boxes["preview"])[:, None] - np.array(boxes["plotly"])).max(axis=2)
    assert pairwise_distances.min(axis=0).max() < 1


def test_under_load_previews_are_requested_only_once_the_slider_is_active(page, server):
    async def open_sessions():
        for _ in range(20):
            async with connect_session(server) as client:
                await client.open_page("lessons")

    page.goto(f"{server}/?{SMALL_QUERY}&grid=3&seed=1")
    wait_for_render(page)
    run_in_thread(open_sessions())
    click_button(page, "Reset")
    wait_for_render(page, "seed 0")
    assert not page.evaluate("prsgdHost.view.payload.eager || prsgdHost.view.previews.hasPreviews")
    page.locator(".slider input").focus()
    page.wait_for_function("prsgdHost.view.previews.hasPreviews")


def test_between_stops_a_drag_shows_the_nearest_run_on_the_same_side_of_the_threshold(page, server):
    # The threshold is 0.81, and the stops are 0.5, 0.6, 0.8 and 1.1.
    open_with_previews(page, f"{server}/?{SMALL_QUERY}&alpha=0.62&grid=3")
    page.mouse.move(*get_beta_point(page, 0.85))
    page.mouse.down()
    expect(page.locator(".headline")).to_contain_text(make_beta_pattern(1.1))
    expect(page.locator(".progress-text")).to_contain_text(make_beta_pattern(1.1))
    page.mouse.up()
    wait_for_beta(page, 0.85)
    click_button(page, "Reset")
    wait_for_beta(page, 0.6)
    expect(page.locator(".slider input")).to_have_value("0.6")

    # A drag that ends at its initial value fires no change event.
    page.mouse.move(*get_beta_point(page, 0.6))
    page.mouse.down()
    for beta in (1.1, 0.6):
        page.mouse.move(*get_beta_point(page, beta))
        expect(page.locator(".slider output")).to_have_text(make_beta_pattern(beta))
    page.mouse.up()
    wait_for_beta(page, 0.6)


def test_the_first_screen_fits_and_details_are_behind_disclosures_and_tooltips(page, server):
    page.goto(server)
    wait_for_render(page)
    for selector in (".st-key-controls", ".slider", ".headline", "figure[data-name=nmse]"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    expect(page.locator(".slider")).to_contain_text("threshold 0.85")
    assert "K = " not in page.locator(".page-content").inner_text().replace("\u00a0", " ")
    page.get_by_text("Settings in use").click()
    expect(page.get_by_text("K = 63.24")).to_be_visible()

    figure = page.locator("figure").first
    labels = figure.locator(".labels span")
    expect(labels).to_contain_text(["SA-RMSProp, β = 0.6", "baseline", "+0.15"])
    expect(labels).to_have_count(3)
    boxes = sorted((label.bounding_box() for label in labels.all()), key=lambda box: box["y"])
    assert all(upper["y"] + upper["height"] <= lower["y"] for upper, lower in pairwise(boxes))
    expect(figure.locator(".js-line")).to_have_count(3)
    click_button(figure, "More guides")
    expect(figure.locator(".js-line")).to_have_count(6)

    definitions = page.evaluate("prsgdHost.view.payload.board.terms")
    tooltip = page.get_by_role("tooltip")
    for action, term in (("hover", "NMSE"), ("focus", "baseline"), ("click", "K")):
        getattr(page.locator(".page-content .term").get_by_text(term, exact=True).first, action)()
        expect(tooltip).to_contain_text(definitions[term])
    page.keyboard.press("Escape")
    expect(tooltip).to_be_hidden()


def test_start_here_is_linked_from_the_home_page_autoplays_and_links_back(page, server):
    page.goto(server)
    click_link(page.locator(".st-key-lead"), "Start here")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.locator("output:visible").first).not_to_have_text("2,000")
    page.get_by_role("slider", name="of the remainder").press("Home")
    expect(page.locator("figure[data-name=subtracting] .title")).to_have_text(re.compile(r"^\d of 100"))
    click_link(page.locator(".page-content"), "Try it in the Explorer")
    wait_for_beta(page, 0.6)
