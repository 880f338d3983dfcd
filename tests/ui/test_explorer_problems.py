"""The Explorer beyond least squares, and its switch "Subtract the remainder"."""

import json
import re

import pandas as pd
import pytest

from prsgd_core import Experiment, SettingsError, simulate
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.diagnosis.slope_test import SlopeAmbiguity
from prsgd_core.execution import cost
from prsgd_core.methods import PAPER_METHODS
from prsgd_core.problems import SYNTHETIC_PROBLEMS
from prsgd_ui.page_model.links import SettingsPair, parse_link
from prsgd_ui.page_model.page import PinnedRun
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.explorer.remedies import suggest_transient_remedies
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.opened_file import OpenedFilePage
from prsgd_ui.pages.shared.explorer_settings import MECHANISMS, ExplorerSettings
from prsgd_ui.plotting.overlays import CORRECTED_LABEL, FIRST_ORDER_LABEL
from prsgd_ui.plotting.palette import DARK, METHOD_COLOURS
from prsgd_ui.plotting.slope_text import format_slope, format_slope_ambiguity
from prsgd_ui.server.limits import ServerLimits
from support import pages
from support.explorer import render_headline

EXPLORER = PAGES["explorer"]
SMALL_SIZES = {"n": 2000, "replications": 8, "grid": 3}
FIELDS_BY_CAPTION = {
    "Least squares, Student's t noise with 2.5 degrees of freedom": {"noise": "student_t", "degrees": 2.5},
    "Logistic regression, d": {"kind": "logistic", "noise": "heteroskedastic"},
    "Poisson regression, d": {"kind": "poisson", "noise": "student_t"},
    "Quantile regression with an intercept, τ = 0.7, skewed": {
        "kind": "quantile",
        "tau": 0.7,
        "noise": "skewed",
    },
}


def get_legend_labels(content):
    """Return the set of legend labels by chart name."""
    return {
        name: {entry["label"] for entry in chart.legend} for name, chart in pages.get_charts(content).items()
    }


def assert_remedies_are_conclusive(settings):
    remedies = suggest_transient_remedies(settings).values()
    assert {remedy.resolve().assess_transient().can_assess_slope for remedy in remedies} == {True}


@pytest.mark.parametrize(
    "fields", [*({"kind": kind} for kind in SYNTHETIC_PROBLEMS), {"noise": "student_t"}], ids=str
)
def test_slope_changes_sign_across_the_threshold_on_every_problem(fields):
    settings = ExplorerSettings(replications=32, **fields).resolve()
    arms = [settings.build_arm(0.75, "below"), settings.build_arm(0.95, "above")]
    slopes = simulate(settings.build_experiment(arms)).slopes().set_index("arm")
    below, above = slopes.loc["below"], slopes.loc["above"]
    assert below.slope - 3 * below.slope_se > 0 > above.slope + 3 * above.slope_se


@pytest.mark.parametrize("expected_caption", FIELDS_BY_CAPTION)
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_problem_is_named_and_gets_only_applicable_predictions(expected_caption, mechanism):
    fields = FIELDS_BY_CAPTION[expected_caption] | SMALL_SIZES | {"way": mechanism, "beta": 0.9}
    settings, _, content = pages.render_page(EXPLORER, fields | {"corrected": True})
    assert not re.search(r"\bnan\b", json.dumps(content.to_json(), allow_nan=False))
    assert all(map(pages.has_data, pages.get_charts(content).values()))
    assert all(expected_caption in section.caption for section in content.sections[:2])
    labels = set().union(*get_legend_labels(content).values())
    is_linear = settings.kind == "linear"
    assert (FIRST_ORDER_LABEL in labels) == (is_linear and mechanism == "feedback")
    assert ("predicted plateau" in labels) == (is_linear and mechanism == "constant")
    assert ("near x*" in content.headline.rest) == (not is_linear and mechanism != "constant")
    assert ("gradient input" in content.sections[0].caption) == (settings.kind == "quantile")
    assert ("too narrow a band" in pages.get_charts(content)["nmse"].note) == is_linear


@pytest.mark.parametrize("fields", [{"kind": "logistic", "alpha": 0.51}, {"kind": "quantile", "tau": 0.9}])
def test_automatic_steps_keep_nominal_coverage_despite_the_taylor_term(fields):
    settings = ExplorerSettings(replications=64, **fields).resolve()
    final_row = simulate(settings.build_experiment([settings.build_baseline_arm()])).final.iloc[0]
    assert abs(final_row.coverage - 0.95) < 3 * final_row.coverage_se


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "logistic", "alpha": 0.51},
        {"kind": "poisson", "d": 20, "condition_number": 30},
        {"kind": "quantile", "tau": 0.99},
        {"kind": "quantile", "tau": 0.99, "alpha": 0.99, "beta": 1.2},
    ],
)
def test_remedies_are_conclusive_where_automatic_steps_are_too_short(fields):
    settings = ExplorerSettings(**fields).resolve()
    assert not settings.assess_transient().can_assess_slope
    assert_remedies_are_conclusive(settings)


@pytest.mark.parametrize("kind", ["logistic", "poisson", "quantile"])
def test_default_settings_are_conclusive_on_each_problem(kind):
    assert ExplorerSettings(kind=kind).resolve().assess_transient().can_assess_slope


def test_slope_ambiguity_omits_a_missing_prediction():
    row = pd.Series({"slope": 0.1, "slope_se": 0.01, "bound": -0.05, "prediction": float("nan")})
    clause = format_slope_ambiguity(SlopeAmbiguity.TOO_FEW_STEPS, row)
    assert clause.endswith(f"{format_slope(row)} so far")


@pytest.mark.parametrize("fields", FIELDS_BY_CAPTION.values(), ids=str)
@pytest.mark.parametrize("corrected", [False, True])
def test_links_and_downloads_round_trip(fields, corrected):
    settings_pair = SettingsPair.from_requested(ExplorerSettings(corrected=corrected, **fields))
    assert parse_link(ExplorerSettings, settings_pair.to_query()) == (settings_pair, [])
    (experiment,) = EXPLORER.build_experiments(settings_pair.resolved).values()
    reopened = ExplorerSettings.from_experiment(Experiment.from_toml_bytes(experiment.to_toml().encode()))
    assert EXPLORER.build_requests(reopened.resolve()) == EXPLORER.build_requests(settings_pair.resolved)
    assert reopened.corrected == (corrected and reopened.kind != "quantile")


@pytest.mark.parametrize(
    ("fields", "expected_pattern"),
    [({"noise": "heteroskedastic"}, "noise"), ({"d": 2, "shape": "correlated"}, r"\bd\b.*\b3\b")],
)
def test_invalid_quantile_problem_raises_an_error_that_names_the_field(fields, expected_pattern):
    with pytest.raises(SettingsError, match=expected_pattern):
        SettingsPair.from_requested(ExplorerSettings(kind="quantile", **fields))


@pytest.mark.parametrize("kind", SYNTHETIC_PROBLEMS)
@pytest.mark.parametrize("method", PAPER_METHODS)
def test_largest_settings_fit_the_server_budget_and_have_conclusive_remedies(kind, method):
    settings = ExplorerSettings(
        kind=kind, method=method, d=50, condition_number=1000, corrected=True
    ).resolve()
    assert ServerLimits().describe_exceeded_budget(list(EXPLORER.build_requests(settings).values())) is None
    if not settings.assess_transient().can_assess_slope:
        assert_remedies_are_conclusive(settings)


def test_default_sizes_account_for_the_cost_of_the_correction():
    settings = ExplorerSettings(corrected=True).resolve()
    arms = [*settings.build_main_experiment().arms, *settings.build_sweep_arms()]
    assert settings.replications < ExplorerSettings().resolve().replications
    cpu_seconds = cost.estimate_cpu_seconds(
        settings.problem.population, arms, settings.n, settings.replications, settings.intervals
    )
    assert cpu_seconds <= 1


@pytest.mark.parametrize("corrected", [False, True])
def test_correction_adds_a_curve_to_four_charts_and_states_its_cost(corrected):
    _, _, content = pages.render_page(EXPLORER, SMALL_SIZES | {"corrected": corrected})
    chart_names = {name for name, labels in get_legend_labels(content).items() if CORRECTED_LABEL in labels}
    assert chart_names == ({"coverage", "nmse", "coverage-by-beta", "nmse-by-beta"} if corrected else set())
    for phrase in ("O(d²)", "not proved", "normal equations", "threshold still applies"):
        assert (phrase in content.sections[-1].text) == corrected


def test_corrected_estimate_matches_the_library_and_can_be_pinned():
    settings, outputs, content = pages.render_page(EXPLORER, SMALL_SIZES | {"corrected": True})
    final_row = simulate(settings.build_main_experiment()).final.iloc[0]
    chart = pages.get_charts(content)["nmse"]
    drawn_nmse = pages.get_series(chart, CORRECTED_LABEL)[settings.n]
    assert drawn_nmse == pytest.approx(final_row.nmse_corrected, rel=1e-4)
    expected_coverage = f"{final_row.coverage_corrected:.1%} ± {100 * final_row.coverage_corrected_se:.1f}"
    assert expected_coverage in content.headline.rest
    (colour,) = (entry["colour"] for entry in chart.legend if entry["label"] == CORRECTED_LABEL)
    assert colour in DARK.keys() - set(METHOD_COLOURS.values())
    assert "threshold" not in json.dumps(content.to_json(answers=False))
    pinned_content = EXPLORER.build_content_with_pin(
        settings, outputs, PinnedRun(settings, outputs["explorer"])
    )
    assert f"pinned, {CORRECTED_LABEL}" in get_legend_labels(pinned_content)["coverage"]


def test_correction_is_reported_as_unavailable_on_quantile_regression():
    settings, _, content = pages.render_page(EXPLORER, SMALL_SIZES | {"kind": "quantile", "corrected": True})
    assert EXPLORER.build_requests(settings) == EXPLORER.build_requests(settings.replace(corrected=False))
    assert "no sample Hessian" in content.headline.rest
    assert "no sample Hessian" in json.dumps(content.to_json(answers=False))


@pytest.mark.parametrize(
    ("fields", "expected_status", "expected_phrase"),
    [
        ({"kind": "logistic", "eta0": 300, "max_step": 10}, CoverageStatus.UNDERCOVERS, "still fall short"),
        (
            {"eta0": 20, "max_step": 0.6, "method": "identity", "beta": 1, "strength": 0.1},
            CoverageStatus.TOO_WIDE,
            "times too wide",
        ),
        ({"eta0": 50, "max_step": 50}, CoverageStatus.DIVERGED, "cannot correct a run that diverged"),
    ],
)
def test_headline_reports_a_failing_corrected_interval(fields, expected_status, expected_phrase):
    headline, diagnosis = render_headline(n=2000, replications=64, corrected=True, **fields)
    assert diagnosis.intervals["corrected"].status is expected_status
    assert expected_phrase in headline.rest


def test_opened_file_draws_its_corrected_estimate():
    experiment = Experiment(
        n=1000, replications=8, problem={"kind": "poisson"}, intervals=["corrected"], arms=[{}]
    )
    page = OpenedFilePage(experiment)
    content = page.build_content(PageSettings(), pages.run_requests(page, PageSettings()))
    nmse_by_n = pages.get_series(pages.get_charts(content)["corrected-nmse"], "Plain SGD")
    assert nmse_by_n[1000] == pytest.approx(simulate(experiment).final.nmse_corrected[0], rel=1e-4)
    assert "Poisson regression" in content.sections[0].caption


def test_heavy_tails_are_rejected_only_where_a_theorem_needs_four_moments():
    _, (error_message,) = parse_link(PAGES["preconditioners"].settings_type, {"noise": "student_t"})
    assert "student_t" in error_message
    _, _, content = pages.render_page(
        PAGES["proposition"], {"noise": "student_t", "n": 1000, "replications": 8}
    )
    assert "Student's t noise with 3 degrees" in json.dumps(content.to_json())
