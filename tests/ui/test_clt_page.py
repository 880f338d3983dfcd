"""The CLT page."""

import pytest

from prsgd_ui.pages.clt.sample_charts import format_proportion
from prsgd_ui.pages.clt.settings import OPTIMAL_ALPHA
from prsgd_ui.pages.menu import PAGES
from support import pages

PAGE = PAGES["clt"]


@pytest.fixture(scope="module")
def default_page():
    return pages.render_page(PAGE, {})


def test_the_level_changes_the_headline_but_not_the_requests(default_page):
    settings, outputs, content = default_page
    assert PAGE.build_requests(settings.replace(level=0.8, at=100)) == PAGE.build_requests(settings)
    assert PAGE.build_content(settings.replace(level=0.8), outputs).headline != content.headline


def test_the_taylor_and_remainder_slopes_cross_near_two_thirds(default_page):
    _, outputs, _ = default_page
    slopes = outputs["terms by alpha"].data.slopes.drop(OPTIMAL_ALPHA)
    is_taylor_slower = slopes.taylor > slopes.remainder
    assert is_taylor_slower.to_dict() == {0.55: True, 0.6: True, 0.75: False, 0.85: False}


def test_the_shift_dominates_the_distance_up_to_the_optimal_alpha(default_page):
    _, outputs, content = default_page
    distances = outputs["distance by alpha"].data.distances.set_index("alpha")
    assert (distances["shift"] <= distances.distance).all()
    assert (distances["shift"] > 0.9 * distances.distance).loc[:OPTIMAL_ALPHA].all()
    assert f"at α = {distances.distance.idxmin():g}, against" in content.sections[-1].text


def test_the_q_q_plot_includes_the_sample_minimum_and_maximum(default_page):
    settings, outputs, content = default_page
    final_z = outputs[settings.noise].data.z[:, -1, 0]
    (trace,) = pages.get_charts(content)["quantiles"].frames[-1].traces
    assert [trace["y"][0], trace["y"][-1]] == pytest.approx([final_z.min(), final_z.max()], rel=1e-4)
    assert trace["x"][-1] > 2.5


@pytest.mark.parametrize(
    ("mean", "standard_error", "expected"),
    [
        (1, 0, "all 2,000"),
        (0, 0, "none of 2,000"),
        (0.9995, 0.0005, "99.95% ± 0.05"),
        (0.941, 0.006, "94.1% ± 0.6"),
    ],
)
def test_a_proportion_never_shows_a_standard_error_of_zero(mean, standard_error, expected):
    assert format_proportion(mean, standard_error, trial_count=2000) == expected
