"""The Explorer's controls, links, downloads and layout."""

import codecs
import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from prsgd_core import Experiment, simulate
from support.browser_actions import (
    SMALL_QUERY,
    click_button,
    click_link,
    click_slider,
    download_file,
    enter_text,
    get_beta_point,
    get_named_series,
    make_beta_pattern,
    open_lessons_page,
    upload_file,
    wait_for_beta,
    wait_for_query,
)
from support.servers import get_plotted_data, wait_for_render


def test_crossing_the_threshold_changes_every_chart_and_the_link_restores_them(page, server):
    page.goto(server)
    headline_below = wait_for_beta(page, 0.6)
    assert "grows" in headline_below
    expect(page.locator(".plot").first).to_be_in_viewport(ratio=1)
    data_below = get_plotted_data(page)
    page.mouse.click(*get_beta_point(page, 1.1))
    headline_above = wait_for_beta(page, 1.1)
    data_above = get_plotted_data(page)
    assert "shrinks" in headline_above
    assert len(data_above) == 6
    assert all(data_above[name] != data_below[name] for name in data_above)

    wait_for_query(page, beta=1.1)
    new_tab = page.context.new_page()
    new_tab.goto(page.url)
    assert wait_for_render(new_tab) == headline_above
    assert get_plotted_data(new_tab) == data_above


def test_partial_charts_keep_their_zoom_and_drop_a_superseded_run(page, server):
    page.goto(f"{server}/?n=50000000&replications=8&grid=3")
    labels = page.locator("figure .labels").first
    expect(labels).to_contain_text("baseline")
    expect(page.locator(".progress-text")).to_contain_text("left")
    plot = page.locator(".plot").nth(1)
    plot.locator(".js-fill").first.wait_for()  # An SVG preview cannot be zoomed.
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 120, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 260, box["y"] + 150, steps=4)
    page.mouse.up()
    page.wait_for_function("document.querySelectorAll('.plot')[1].layout.xaxis.range[0] > 2.1")
    zoomed_range = plot.evaluate("plot => plot.layout.xaxis.range")
    click_slider(page, "β", 0.7)
    expect(labels).to_contain_text("β = 1.")
    assert not page.locator("figure:not(.stale)", has_text="β = 0.6").count()
    assert plot.evaluate("plot => plot.layout.xaxis.range") == zoomed_range
    open_lessons_page(page)


def test_a_pinned_run_survives_a_new_seed_and_a_reload_and_is_downloaded(page, server):
    page.goto(f"{server}/?{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    arm_name, first_nmse = next(iter(get_named_series(page, "nmse").items()))
    click_button(page, "Pin")
    wait_for_render(page, "pinned")
    click_button(page, "New seed")
    wait_for_render(page, "seed = 0")  # The pinned run's label lists the settings that differ.
    page.reload()
    wait_for_render(page, "seed = 0")
    nmse_by_name = {name.split(":")[0]: nmse for name, nmse in get_named_series(page, "nmse").items()}
    assert nmse_by_name["pinned"] == first_nmse != nmse_by_name[arm_name]

    click_button(page, "Files")
    table = pd.read_csv(io.BytesIO(download_file(page, "Summary (CSV)")))
    pinned_rows = table.query("run == 'pinned' and beta == 0.6")
    assert set(pinned_rows["seed"]) == {0}
    assert list(pinned_rows["nmse"]) == pytest.approx(first_nmse, rel=1e-4)
    assert Experiment.from_toml_bytes(download_file(page, "Experiment: pinned")).seed == 0


def test_the_downloaded_experiment_reproduces_the_table_and_can_be_opened(page, server):
    page.goto(f"{server}/?n=3000&replications=8&grid=3&d=3&beta=0.95&seed=5")
    headline = wait_for_render(page)
    svg = download_file(page, "SVG").decode()
    assert svg.startswith("<svg")
    for caption_part in ("d = 3", "SA-RMSProp", "α = 0.7", "β = 0.95", "adversary"):
        assert caption_part in svg
    assert download_file(page, "PNG").startswith(b"\x89PNG")
    click_button(page, "Files")
    toml = download_file(page, "Experiment (TOML)")
    csv = download_file(page, "Summary (CSV)")
    expected = simulate(Experiment.from_toml_bytes(toml)).summary()
    assert csv.startswith(codecs.BOM_UTF8)
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(csv))[expected.columns], expected, check_dtype=False)

    page.goto(f"{server}/?{SMALL_QUERY}&grid=3")
    click_button(page, "Files")
    upload_file(page, "experiment.toml", b"[[arms]]\nalhpa = 0.6")
    expect(page.get_by_test_id("stAlert")).to_contain_text("alpha?")
    upload_file(page, "experiment.toml", toml)
    assert wait_for_render(page, "seed 5") == headline
    upload_file(page, "experiment.toml", b'n = 1000\n[[arms]]\nlabel = "<img src=x> **b**"')
    wait_for_render(page, "<img src=x> **b**")
    assert not page.locator(".page-content img").count()


def test_invalid_values_are_reported_as_plain_text(page, server):
    page.goto(f"{server}/?alpha=2&method=`![x](y.png)&{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    alert = page.get_by_test_id("stAlert")
    expect(alert).to_contain_text("0.99")
    expect(alert).to_contain_text("![x](y.png)")
    assert not alert.locator("img").count()
    click_button(page, "More settings")
    enter_text(page, "c, strength", "7")
    expect(alert.last).to_contain_text("strength = 7.0")


def test_an_unused_control_is_disabled_and_charts_follow_the_window_height(page, server):
    page.goto(f"{server}/?d=1&{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    expect(page.get_by_role("slider", name="κ, condition number")).to_be_disabled()
    page.set_viewport_size({"width": 1366, "height": 1100})
    page.wait_for_function("document.querySelector('.plot .main-svg').getBoundingClientRect().height > 350")


def test_back_restores_the_previous_pages_settings(page, server):
    page.goto(f"{server}/?{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    page.mouse.click(*get_beta_point(page, 1.1))
    headline = wait_for_beta(page, 1.1)
    wait_for_query(page, beta=1.1)
    url = page.url
    click_link(page, "Paper")
    page.locator(".page-content[data-state=done] #scorecard").wait_for()
    page.wait_for_url("**/paper?*")
    page.go_back()
    assert wait_for_beta(page, 1.1) == headline
    assert page.url == url
    assert not page.get_by_test_id("stAlert").count()


def test_the_slider_and_the_popover_are_operable_by_keyboard(page, server):
    page.goto(f"{server}/?{SMALL_QUERY}&grid=3")
    wait_for_render(page)
    page.get_by_role("slider", name="β").focus()
    page.keyboard.press("Shift+ArrowRight")
    wait_for_beta(page, 0.61)
    page.get_by_role("button", name="More settings").press("Enter")
    expect(page.get_by_role("dialog")).to_be_focused()
    page.get_by_label("n, steps", exact=True).wait_for()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("3000\n")
    wait_for_render(page, "n = 3,000")
    expect(page.locator(".slider output")).to_have_text(make_beta_pattern(0.61))


def test_the_correction_toggle_fits_beside_the_sliders_and_depends_on_the_loss(page, server):
    page.goto(f"{server}/?n=2000&replications=16&grid=3")
    uncorrected_headline = wait_for_render(page)
    toggle = page.get_by_text("Subtract the remainder", exact=True)
    toggle.click()
    assert wait_for_render(page, "remainder subtracted") != uncorrected_headline
    assert toggle.evaluate("label => label.scrollWidth <= label.clientWidth")
    sliders = page.get_by_test_id("stSlider").get_by_role("slider").all()
    slider_tops = [slider.bounding_box()["y"] for slider in sliders]
    assert max(slider_tops) - min(slider_tops) < 2
    assert abs(toggle.bounding_box()["y"] - slider_tops[0]) < 30
    expect(page.locator(".plot").nth(2)).to_be_in_viewport(ratio=1)

    click_button(page, "More settings")
    page.get_by_role("combobox", name="Problem").click()
    page.get_by_role("option", name="Quantile").click()
    headline = wait_for_render(page, "cannot be subtracted")
    wait_for_query(page, kind="quantile")
    page.reload()
    assert wait_for_render(page) == headline
