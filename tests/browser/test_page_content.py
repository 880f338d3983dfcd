"""The content component: zoom, frame sliders, saved images, hidden answers and small screens."""

from playwright.sync_api import expect

from support.browser_actions import (
    SMALL_QUERY,
    click_link,
    click_slider,
    download_file,
    hold_requests,
    release_requests,
    wait_for_beta,
    wait_for_held_requests,
)
from support.servers import wait_for_render


def zoom_to_lower_right(page, chart_name):
    box = page.locator(f"figure[data-name={chart_name}] .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.6 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.98 * box["width"], box["y"] + 0.99 * box["height"], steps=4)
    page.mouse.up()


def test_zoom_is_reset_by_the_button_a_double_click_or_data_that_leave_the_range(page, server):
    page.goto(f"{server}/?beta=0.3&n=20000&replications=16&grid=3")
    wait_for_render(page)
    reset_button = page.get_by_role("button", name="Reset zoom")
    plot = page.locator("figure[data-name=coverage] .plot")
    full_range = plot.evaluate("plot => plot.layout.yaxis.range")
    for reset_zoom in (reset_button.click, plot.dblclick, lambda: click_slider(page, "β", 0.8)):
        zoom_to_lower_right(page, "coverage")
        expect(reset_button).to_be_visible()
        assert plot.evaluate("plot => plot.layout.yaxis.range[1]") < 0.5
        reset_zoom()
        expect(reset_button).to_be_hidden()
        assert plot.evaluate("plot => plot.layout.yaxis.range") == full_range


def test_a_late_response_does_not_undo_key_presses_on_a_frame_slider(page, server):
    page.goto(f"{server}/proposition?beta=0.3&{SMALL_QUERY}")
    wait_for_render(page)
    page.locator(".frame-slider input:visible").focus()
    for _ in range(4):  # Each press adds 0.05.
        hold_requests(page)
        page.keyboard.press("ArrowRight")
        wait_for_held_requests(page)
        page.keyboard.press("ArrowRight")
        acknowledged_stamp = page.evaluate("prsgdHost.view.payload.heard")
        release_requests(page)
        page.wait_for_function("(stamp) => prsgdHost.view.payload.heard !== stamp", arg=acknowledged_stamp)
        page.keyboard.press("ArrowRight")
    wait_for_beta(page, 0.9)
    expect(page.locator(".frame-slider output").first).to_contain_text("0.9,")


def test_a_saved_image_has_the_frame_sliders_position_in_its_caption(page, server):
    page.goto(f"{server}/clt?n=3000&replications=16")
    wait_for_render(page)
    frame_label = page.locator(".frame-slider output").first
    expect(frame_label).to_have_text("3,000")
    page.locator(".frame-slider input:visible").press("Home")
    expect(frame_label).to_have_text("10")
    wait_for_render(page)
    svg = download_file(page, "as SVG").decode()
    assert "n = 10 ·" in svg
    assert "3,000" not in svg


def test_a_homework_link_shows_the_fixed_settings_and_hides_the_threshold(page, server):
    page.goto(f"{server}/?beta=0.75&show=beta&answers=0&{SMALL_QUERY}&grid=3")
    wait_for_render(page, "α = 0.7, SA-RMSProp, d = 5, κ = 4")
    visible_text = page.locator(".page-content").inner_text()
    for hidden_text in ("0.85", "predicted", "bound"):
        assert hidden_text not in visible_text


def test_the_scorecard_is_linked_and_fits_a_phone_screen(page, server):
    screen_width = 390
    page.set_viewport_size({"width": screen_width, "height": 800})
    page.goto(f"{server}/paper")
    wait_for_render(page)
    click_link(page, "scorecard")
    expect(page.locator("#scorecard").get_by_role("heading")).to_be_in_viewport()
    right_edges = page.locator("#scorecard td").evaluate_all(
        "cells => cells.map((cell) => cell.getBoundingClientRect().right)"
    )
    assert 0 < max(right_edges) <= screen_width
