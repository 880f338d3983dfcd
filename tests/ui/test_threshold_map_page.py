"""The threshold map page."""

import numpy as np
import pytest

from prsgd_core import simulate
from prsgd_core.diagnosis.messages import format_warning
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.threshold_map.cells import CellIndex, find_unmet_preconditions, gather_cells
from prsgd_ui.pages.threshold_map.headline import format_preconditions, list_crossings
from support import pages

PAGE = PAGES["threshold_map"]
# The slope is inconclusive at α = 0.55, which has a crossing, and at α = 0.95.
PARTLY_INCONCLUSIVE = {"d": 50, "grid": "coarsest", "n": 50_000, "replications": 8}


def render_map(**values):
    settings, outputs, content = pages.render_page(PAGE, values)
    return settings, gather_cells(settings, outputs), content


@pytest.fixture(scope="module")
def default_map():
    return render_map()


@pytest.fixture(scope="module")
def inconclusive_map():
    return render_map(**PARTLY_INCONCLUSIVE)


def test_a_cell_is_conclusive_after_three_perturbed_relaxation_times(default_map):
    settings, cells, _ = default_map
    slopes = cells.select_frame("slope", settings.frame_steps.final_simulated_index)
    assert len(cells.arms) >= 300
    assert list(slopes.is_conclusive[0]) == list(2 * 1e5 ** (1 - settings.axes.alphas) >= 3 * 1.8)


def test_predictions_exist_only_where_beta_is_at_least_alpha(default_map):
    settings, cells, _ = default_map
    is_first_order = settings.axes.betas[:, None] >= settings.axes.alphas
    simulated_count = len(settings.frame_steps.simulated)
    for measure in cells.measures.values():
        assert np.isnan(measure.values[~is_first_order, simulated_count:]).all()
        assert np.isfinite(measure.values[is_first_order, -1]).all()


def test_frames_beyond_n_are_titled_as_predictions(default_map):
    settings, _, content = default_map
    is_prediction = ["prediction" in frame.title for frame in pages.get_charts(content)["map"].frames]
    assert is_prediction == [step > settings.n for step in settings.frame_steps.all_steps]


def test_a_cell_has_the_slope_of_the_explorers_run(default_map):
    settings, cells, _ = default_map
    experiment = settings.build_explorer_settings(alpha=0.6, beta=0.6).resolve().build_main_experiment()
    cell_slope = cells.arms[CellIndex(row=4, column=2)].slope["slope"]
    assert simulate(experiment).slopes().slope[0] == pytest.approx(cell_slope, rel=1e-12)


def test_display_fields_do_not_change_the_requests(default_map):
    settings, _, _ = default_map
    changed_settings = settings.replace(measure="nmse", alpha=0.9, beta=0.5, at=1e9)
    assert PAGE.build_requests(changed_settings) == PAGE.build_requests(settings)


def test_crossings_follow_the_threshold_at_a_million_steps():
    settings, cells, _ = render_map(n=10**6, grid="coarse", replications=128)
    crossings = list_crossings(settings, cells)
    assert [crossing.alpha for crossing in crossings] == [0.55, 0.65, 0.75, 0.85]
    for crossing in crossings:
        assert crossing.unmet_precondition is None
        assert abs(crossing.gap) < 0.03 + 2 * crossing.gap_se


def test_a_full_matrix_method_has_a_crossing_at_every_alpha():
    settings, cells, _ = render_map(method="sa_ons", d=4, n=20_000, replications=16, grid="coarse")
    assert len(cells.arms) == 30
    assert [crossing.alpha for crossing in list_crossings(settings, cells)] == [0.55, 0.65, 0.75, 0.85]


def test_the_headline_counts_inconclusive_crossings_and_gives_their_reason(inconclusive_map):
    settings, cells, content = inconclusive_map
    inconclusive, conclusive = list_crossings(settings, cells)
    assert (inconclusive.alpha, inconclusive.unmet_precondition.symbol) == (0.55, "η₀μ")
    assert (conclusive.alpha, conclusive.unmet_precondition) == (0.75, None)
    assert "crosses zero for every α" in content.headline.rest
    assert format_preconditions({0.55: inconclusive.unmet_precondition}) in content.headline.rest


def test_the_note_gives_the_precondition_of_each_inconclusive_column(inconclusive_map):
    settings, cells, content = inconclusive_map
    frame_index = settings.frame_steps.final_simulated_index
    assert list(cells.select_frame("slope", frame_index).is_conclusive[0]) == [False, True, False]
    preconditions = find_unmet_preconditions(settings, settings.n, "slope")
    assert pages.get_charts(content)["map"].frames[frame_index].note == (
        f"Crosses: at α = 0.55 {preconditions[0.55].failure_description} (η₀μ is below 0.5); "
        f"at α = 0.95 {preconditions[0.95].failure_description} (K′ is below 3)."
    )


def test_the_download_marks_inconclusive_crossings_and_cells():
    settings, outputs, _ = pages.render_page(PAGE, PARTLY_INCONCLUSIVE)
    table = PAGE.build_table(settings, outputs)
    crossings = table[table.run == "crossings"].set_index("alpha")
    assert crossings.slope_inconclusive.to_dict() == {0.55: True, 0.75: False}
    precondition = find_unmet_preconditions(settings, settings.n, "slope")[0.55]
    assert crossings.slope_caution.to_dict() == {0.55: format_warning(precondition), 0.75: ""}
    assert set(table.alpha[table.slope_inconclusive]) == {0.55, 0.95}


def test_the_maps_preconditions_are_those_of_the_diagnosis():
    settings = PAGE.settings_type(
        d=5, condition_number=30, grid="coarsest", n=20_000, replications=8
    ).resolve()
    arms = [settings.build_cell_arm(alpha, beta=1.0) for alpha in settings.axes.alphas.tolist()]
    diagnoses = simulate(settings.build_experiment(arms)).diagnose()
    preconditions = find_unmet_preconditions(settings, settings.n, "slope")
    assert 0 < len(preconditions) < len(arms)
    assert [preconditions.get(arm.alpha) for arm in arms] == [
        diagnosis.slope_warning for diagnosis in diagnoses
    ]


def test_a_cells_caption_warns_only_of_the_measure_that_is_inconclusive():
    settings, _, content = render_map(**PARTLY_INCONCLUSIVE, alpha=0.55)
    warning = format_warning(find_unmet_preconditions(settings, settings.n, "slope")[0.55])
    charts = pages.get_charts(content)
    assert [name for name in ("remainder", "coverage", "nmse") if warning in charts[name].caption] == [
        "remainder"
    ]


def test_weak_feedback_has_no_crossing_and_is_not_attributed_to_the_transient():
    settings, cells, content = render_map(strength=0.001, grid="coarsest", n=10_000, replications=32)
    assert list_crossings(settings, cells) == []
    assert content.headline.rest.endswith(
        "crosses zero for no α up to 0.85. This run cannot locate the line: try a greater strength or n."
    )
