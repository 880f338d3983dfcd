"""The Intervals page: its headline, its charts against n and its sweep of η₀."""

import json
from dataclasses import replace

import numpy as np
import pytest

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.intervals import INTERVALS
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.pages.intervals.headline import build_case_headline
from prsgd_ui.pages.intervals.page import CASES_REQUEST, SWEEP_REQUEST
from prsgd_ui.pages.intervals.settings import SWEEP_ETA0, SWEEP_PROBLEMS, IntervalsSettings
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.shared.interval_outcomes import compare_intervals
from prsgd_ui.plotting.interval_curves import INTERVAL_STYLES
from prsgd_ui.server.limits import ServerLimits
from support import pages

PAGE = PAGES["intervals"]
SMALL_SETTINGS = {"n": 1000, "replications": 8, "d": 2}


def list_requests(**values):
    return list(PAGE.build_requests(IntervalsSettings(**values).resolve()).values())


@pytest.mark.parametrize(
    ("values", "expected_status", "expected_lead"),
    [
        ({"rho": 0.001, "beta": 1}, CoverageStatus.HOLDS, "Use the corrected interval, in all three cases"),
        ({"replications": 16}, CoverageStatus.INCONCLUSIVE, "Try the corrected interval"),
        ({"d": 1, "replications": 16}, CoverageStatus.INCONCLUSIVE, "Try the corrected interval"),
    ],
)
def test_headline_follows_the_recommendations_status(values, expected_status, expected_lead):
    settings = IntervalsSettings(
        **{"n": 20_000, "replications": 512, "condition_number": 2} | values
    ).resolve()
    request = PAGE.build_requests(settings)[CASES_REQUEST]
    run = request.reduce(simulate(request.experiment))
    outputs = {CASES_REQUEST: SimulationOutput(run), SWEEP_REQUEST: SimulationOutput(done=False)}
    recommendations = run.comparison.recommendations_by_arm.values()
    assert {outcome.diagnosis.status for outcome in recommendations} == {expected_status}
    assert expected_lead in PAGE.build_content(settings, outputs).headline.lead


@pytest.mark.parametrize(
    ("problem", "arm", "interval", "expected_lead"),
    [
        ({}, {"burn_in": 1990}, "plugin", "Here, it is too early to say"),
        ({"kind": "logistic"}, {"eta0": 100}, "corrected", "Here, no interval holds"),
    ],
)
def test_headline_recommends_no_interval_with_a_warning_or_a_failure(problem, arm, interval, expected_lead):
    experiment = Experiment(n=2000, problem=problem, intervals=[interval], arms=[arm])
    comparison = compare_intervals(simulate(experiment))
    assert build_case_headline(comparison, {comparison.recommendation.arm_name: "here"}).lead == expected_lead


def test_plain_sgd_has_no_constant_gain_case():
    settings, _, content = pages.render_page(PAGE, SMALL_SETTINGS | {"method": "identity"})
    _, _, adaptive_content = pages.render_page(PAGE, SMALL_SETTINGS)
    assert "constant gain" in str(adaptive_content.to_json()).lower()
    assert "constant gain" not in str(content.to_json()).lower()
    assert "rho" in settings.get_unused_fields()


def test_width_charts_share_a_range_that_contains_their_curves():
    _, _, content = pages.render_page(PAGE, {})
    section = content.sections[1]
    ((minimum, maximum),) = {tuple(chart.y["range"]) for chart in section.charts}
    widths = [list(pages.get_series(chart, "growing batches").values()) for chart in section.charts]
    assert minimum < np.log10(widths).min() < np.log10(widths).max() < maximum
    assert [row[1] for row in section.table[1:]] == ["1.00"] * 3


def test_intervals_have_distinct_colours():
    names = ["oracle", *INTERVALS]
    assert len({INTERVAL_STYLES[name].colour for name in names}) == len(names)


def test_default_requests_take_under_three_seconds_on_two_cores():
    assert sum(request.estimated_seconds for request in list_requests()) < 2 * 3


@pytest.mark.parametrize("d", [1, 2, 5, 8, 12, 16, 50])
def test_default_sizes_are_within_the_server_limits(d):
    requests = list_requests(d=d, condition_number=15 if d > 1 else 1)
    assert ServerLimits().describe_exceeded_budget(requests) is None


def test_sweep_chart_matches_a_separate_simulation():
    settings, _, content = pages.render_page(PAGE, {})
    coverage_by_eta0 = pages.get_series(pages.get_charts(content)["eta0-coverage"], "plug-in")
    assert max(coverage_by_eta0) / min(coverage_by_eta0) >= 1000
    sweep = settings.build_sweep_experiment()
    result = simulate(sweep.replace(arms=[sweep.arms[0].replace(eta0=3)], intervals=["plugin"]))
    assert coverage_by_eta0[3] == pytest.approx(result.final.coverage_plugin[0], abs=1e-5)
    assert "the corrected interval is shown to hold at" in content.headline.rest


@pytest.mark.parametrize("problem", SWEEP_PROBLEMS)
@pytest.mark.parametrize("d", [1, 2])
def test_sweep_supports_every_problem(problem, d):
    values = SMALL_SETTINGS | {"d": d, "sweep_problem": problem, "noise": "heteroskedastic"}
    _, _, content = pages.render_page(PAGE, values)
    json.dumps(content.to_json(), allow_nan=False)
    interval_rows = content.sections[-1].table[1:]
    assert len(interval_rows) == (4 if problem == "quantile" else 6)
    assert "none gives an interval that is shown to hold" in content.headline.rest


@pytest.mark.parametrize(
    ("case", "arm_values", "expected_label"),
    [
        ("settled", {}, "with a stabilizing gain"),
        ("constant", {"gain": "constant", "gain_scale": 0.5}, "ρ = 0.5"),
        ("feedback", {"perturbation": "feedback", "beta": 0.4}, "β = 0.4"),
    ],
)
def test_sweep_runs_the_selected_case(case, arm_values, expected_label):
    values = SMALL_SETTINGS | {"rho": 0.5, "beta": 0.4, "sweep_case": case}
    settings, _, content = pages.render_page(PAGE, values)
    arm = {"method": "sa_rmsprop", "alpha": settings.alpha, "eta0": 1, **arm_values}
    experiment = settings.build_sweep_experiment().replace(arms=[arm], intervals=["plugin"])
    expected_width = simulate(experiment, workers=1).coverage()["relative_width"].iloc[-1]
    width_by_eta0 = pages.get_series(pages.get_charts(content)["eta0-width"], "plug-in")
    assert width_by_eta0[1] == pytest.approx(expected_width, rel=1e-3)
    assert expected_label in content.sections[-1].heading
    assert expected_label in content.headline.rest


def test_headline_for_median_regression_follows_its_sweep():
    settings, outputs, _ = pages.render_page(PAGE, SMALL_SETTINGS | {"sweep_problem": "quantile"})
    sweep = outputs[SWEEP_REQUEST].data
    coverage = sweep.coverage.copy()
    coverage.loc[coverage["interval"] == "random_scaling", "verdict"] = CoverageStatus.HOLDS
    outputs[SWEEP_REQUEST] = SimulationOutput(replace(sweep, coverage=coverage))
    headline = PAGE.build_content(settings, outputs).headline
    assert headline.lead.startswith("Median regression")
    assert headline.lead.endswith("use the random scaling interval at η₀ = 0.01 to 100")
    assert f"shown to hold at {len(SWEEP_ETA0)}" in headline.rest
