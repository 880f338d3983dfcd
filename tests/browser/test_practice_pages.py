"""The Intervals and Optimisers pages. tests/ui checks their conclusions at the default sizes."""

from playwright.sync_api import expect

from support.browser_actions import SMALL_QUERY, get_named_series
from support.servers import get_plotted_data, wait_for_render


def test_the_intervals_page_drops_the_corrected_interval_for_a_loss_without_a_hessian(page, server):
    page.goto(f"{server}/intervals?{SMALL_QUERY}")
    assert wait_for_render(page)
    assert len(get_plotted_data(page)) == 8
    assert "corrected" in get_named_series(page, "eta0-coverage")
    page.get_by_role("combobox", name="Problem, against η₀").click()
    page.get_by_role("option", name="Median regression").click()
    wait_for_render(page, "no sample Hessian")
    assert "corrected" not in get_named_series(page, "eta0-coverage")


def test_the_optimisers_page_plots_every_optimiser(page, server):
    page.goto(f"{server}/optimisers?{SMALL_QUERY}")
    assert "classic optimisers" in wait_for_render(page)
    expect(page.get_by_test_id("stAlert")).to_have_count(0)
    assert list(get_named_series(page, "bias")) == [
        "SA-RMSProp",
        "Classic RMSProp",
        "Adam",
        "Classic AdaGrad",
    ]
