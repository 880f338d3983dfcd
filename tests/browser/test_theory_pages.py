"""The theory pages' frame sliders, clickable map, presets and confidence level."""

import pytest
from playwright.sync_api import expect

from prsgd_ui.pages.menu import PAGES
from support.browser_actions import (
    SMALL_QUERY,
    click_button,
    click_link,
    click_slider,
    get_named_series,
    get_track_point,
    parse_query,
    wait_for_beta,
    wait_for_query,
)
from support.servers import get_plotted_data, wait_for_render


def wait_for_cell(page, alpha, beta):
    wait_for_query(page, alpha=alpha, beta=beta)
    wait_for_render(page, f"α = {alpha}, β = {beta}")


def increment_cell_alpha(page):
    slider = page.get_by_test_id("stSlider").filter(has_text="α of the chosen cell").get_by_role("slider")
    slider.press("ArrowRight")


@pytest.mark.parametrize(
    ("page_path", "chart_name"),
    [("threshold_map", "map"), ("proposition", "terms"), ("preconditioners", "film"), ("clt", "zip")],
)
def test_a_frame_slider_updates_the_chart_during_a_drag_and_the_url_on_release(
    page, server, page_path, chart_name
):
    page.goto(f"{server}/{page_path}?n=10000&replications=8")
    wait_for_render(page)
    initial_url = page.url
    initial_data = get_plotted_data(page)[chart_name]
    frame_label = page.locator(".frame-slider output").first
    initial_label = frame_label.inner_text()
    track = page.locator(".frame-slider input:visible").first
    page.mouse.move(*get_track_point(track, 0.5))
    page.mouse.down()
    page.mouse.move(*get_track_point(track, 0.8), steps=3)
    expect(frame_label).not_to_have_text(initial_label)
    wait_for_render(page)
    dragged_data = get_plotted_data(page)[chart_name]
    assert dragged_data != initial_data
    assert page.url == initial_url
    page.mouse.up()
    page.wait_for_url(lambda url: url != initial_url)
    page.reload()
    wait_for_render(page)
    assert get_plotted_data(page)[chart_name] == dragged_data


def test_a_clicked_cell_shows_the_same_curve_as_its_link_to_the_explorer(page, server):
    page.goto(f"{server}/threshold_map?n=10000&replications=8")
    wait_for_render(page)
    box = page.locator("figure[data-name=map] .nsewdrag").bounding_box()
    # The centre of the third column of 17, and of the third row of 21.
    page.mouse.click(box["x"] + box["width"] * 2.5 / 17, box["y"] + box["height"] * 2.5 / 21, delay=50)
    wait_for_cell(page, alpha=0.6, beta=0.95)
    increment_cell_alpha(page)
    wait_for_cell(page, alpha=0.625, beta=0.95)
    cell_nmse, *_ = get_named_series(page, "nmse").values()
    click_link(page, "Open this cell")
    page.locator(".slider:visible").wait_for()
    wait_for_beta(page, 0.95)
    explorer_nmse, *_ = get_named_series(page, "nmse").values()
    assert explorer_nmse == cell_nmse


def test_an_arrow_key_moves_one_cell_of_a_coarse_map(page, server):
    page.goto(f"{server}/threshold_map?grid=coarse&alpha=0.65&{SMALL_QUERY}")
    wait_for_cell(page, alpha=0.65, beta=0.7)
    increment_cell_alpha(page)
    wait_for_cell(page, alpha=0.75, beta=0.7)


def test_a_preset_applies_its_settings_and_playback_reaches_the_last_frame(page, server):
    label, values = PAGES["preconditioners"].presets[0]
    page.goto(f"{server}/preconditioners?{SMALL_QUERY}")
    click_button(page, label)
    wait_for_query(page, n=values["n"], ridge=values["ridge"])
    wait_for_render(page, f"ridge {values['ridge']}")
    frame_slider = page.locator(".frame-slider input:visible").first
    frame_label = page.locator(".frame-slider output").first
    for key in ("End", "ArrowLeft", "ArrowLeft", "ArrowLeft"):  # The complete playback takes 5 s.
        frame_slider.press(key)
    expect(frame_label).not_to_have_text("5,000")
    click_button(page, "Play")
    expect(frame_label).to_have_text("5,000")


def test_the_confidence_level_changes_the_headline(page, server):
    page.goto(f"{server}/clt?{SMALL_QUERY}")
    assert "95%" in wait_for_render(page)
    click_slider(page, "Confidence level", 0.5)
    page.wait_for_url(lambda url: parse_query(url)["level"] != "0.95")
    percentage = f"{100 * float(parse_query(page.url)['level']):g}%"
    assert percentage.startswith("7")
    expect(page.locator(".headline")).to_contain_text(percentage)
