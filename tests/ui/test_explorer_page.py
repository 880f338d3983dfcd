"""The Explorer's headline, charts, requests and downloads on least squares."""

import json
import re
from functools import cache
from itertools import product

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis.assessment import Divergence, UnrelatedFailure
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.messages import format_cause_clause, format_warning
from prsgd_core.diagnosis.slope_test import Trend
from prsgd_core.methods import PAPER_METHODS
from prsgd_ui.page_model.content import Tone
from prsgd_ui.page_model.exports import to_csv
from prsgd_ui.page_model.previews import ArmOutputIndex
from prsgd_ui.page_model.requests import SimulationRequest
from prsgd_ui.pages.explorer.arms import MainArms
from prsgd_ui.pages.explorer.headline import build_headline
from prsgd_ui.pages.explorer.page import ExplorerPage
from prsgd_ui.pages.explorer.remedies import suggest_transient_remedies
from prsgd_ui.pages.shared.explorer_settings import MECHANISMS, ExplorerSettings
from support import pages
from support.explorer import render_headline

EXPLORER = ExplorerPage()


@pytest.mark.parametrize(
    ("fields", "expected_pattern", "expected_trend"),
    [
        ({}, "below the threshold .* promises nothing; .* against an adversary .* grows", Trend.GROWS),
        ({"beta": 1}, "above the threshold .* promises valid intervals .* shrinks", Trend.SHRINKS),
        ({"beta": 0.85}, "is on the threshold .* promises nothing", None),
        ({"way": "alternating"}, r"below the threshold .* shrinks .* cover 9\d", Trend.SHRINKS),
        ({"way": "constant"}, "never stabilizes .* promises nothing", None),
        ({"way": "gain", "method": "identity"}, "no gain for β to act on", None),
    ],
)
def test_headline_states_threshold_side_guarantee_and_trend(fields, expected_pattern, expected_trend):
    headline, diagnosis = render_headline(**fields)
    assert re.search(expected_pattern, str(headline))
    if expected_trend:
        assert diagnosis.trend is expected_trend


@pytest.mark.parametrize(
    ("fields", "expected_reason"),
    [
        ({"eta0": 50, "max_step": 50}, Divergence(64)),
        ({"eta0": 3.5, "max_step": 3.5, "method": "identity"}, UnrelatedFailure(Cause.LONG_STEPS)),
    ],
)
def test_headline_attributes_long_steps_and_offers_automatic_steps(fields, expected_reason):
    headline, diagnosis = render_headline(**fields)
    assert diagnosis.inconclusive_reason == expected_reason
    assert format_warning(expected_reason) in headline.rest
    assert f"{format_cause_clause(Cause.LONG_STEPS)}: use the automatic steps" in headline.rest
    assert headline.tone is Tone.NEUTRAL


@pytest.mark.parametrize(
    ("fields", "expected_symbol", "is_inconclusive"),
    [
        ({"eta0": 0.001}, "K", True),
        ({"eta0": 1, "alpha": 0.6, "method": "identity"}, "η₀μ", False),
        ({"method": "sa_ons", "shape": "correlated", "condition_number": 1000}, "K′", True),
    ],
)
def test_headline_names_the_unmet_transient_precondition(fields, expected_symbol, is_inconclusive):
    headline, diagnosis = render_headline(**fields)
    assert diagnosis.slope_warning.symbol == expected_symbol
    assert format_warning(diagnosis.slope_warning) in headline.rest
    assert ("try the automatic step size" in headline.rest) == ("eta0" in fields)
    # A precondition on coverage needs no data, so it is shown while the run is in progress.
    pending_headline = build_headline(ExplorerSettings(**fields).resolve(), None)
    assert (format_warning(diagnosis.slope_warning) in pending_headline.rest) == is_inconclusive


def resolve_at_beta_one(method, d, kappa, shape):
    is_expensive = PAPER_METHODS[method].full_matrix and d == 50
    return ExplorerSettings(
        method=method,
        d=d,
        condition_number=kappa,
        shape=shape,
        beta=1,
        n=10_000 if is_expensive else 100_000,
        replications=8 if d > 5 else 32,
    ).resolve()


@cache
def run_all_methods_at_beta_one(d, kappa, shape):
    """Index the main arms of every method. Methods with the same sizes share one simulation's draws."""
    experiments_by_draws = {}
    for method in PAPER_METHODS:
        experiment = resolve_at_beta_one(method, d, kappa, shape).build_main_experiment()
        experiments_by_draws.setdefault(SimulationRequest(experiment).draws_key, []).append(experiment)
    requests = []
    for experiments in experiments_by_draws.values():
        arms = [arm.replace(label=None) for experiment in experiments for arm in experiment.arms]
        requests.append(SimulationRequest(experiments[0].replace(arms=arms)))
    return ArmOutputIndex((request, pages.run_request(request)) for request in requests)


@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.parametrize(
    ("d", "kappa", "shape"),
    # At d = 1 the shape has no effect.
    [(1, 1, "scaled"), *product((2, 5, 20, 50), (4, 100, 1000), ("scaled", "correlated"))],
)
def test_headline_never_attributes_the_transient_to_beta(method, d, kappa, shape):
    """At β = 1 the theorem holds, so no conclusive run may fail."""
    settings = resolve_at_beta_one(method, d, kappa, shape)
    request = SimulationRequest(settings.build_main_experiment())
    output = run_all_methods_at_beta_one(d, kappa, shape).get_output(request)
    arms = MainArms.from_output(settings, output).get_final_arms()
    transient = settings.assess_transient()
    headline = build_headline(settings, arms)
    assert arms.chosen.row.diverged == arms.baseline.row.diverged == 0
    assert ("inconclusive" in headline.rest) == (not transient.can_assess_slope)
    assert headline.tone is not Tone.FAILS
    if transient.judges_coverage:
        for row in (arms.chosen.row, arms.baseline.row):
            assert row.coverage + 3.5 * row.coverage_se > 0.92
    if not transient.can_assess_slope:
        assert headline.tone is Tone.NEUTRAL
        for label, remedy in suggest_transient_remedies(settings).items():
            assert label in headline.rest
            assert remedy.resolve().assess_transient().can_assess_slope


@hypothesis_settings(max_examples=40)
@given(
    alpha=st.floats(0.51, 0.99),
    beta=st.floats(0.1, 1.5),
    method=st.sampled_from(list(PAPER_METHODS)),
    d=st.integers(1, 12) | st.integers(1, 30),
    condition_number=st.floats(1, 1000),
    shape=st.sampled_from(["scaled", "correlated"]),
    noise=st.sampled_from(["homoskedastic", "heteroskedastic", "skewed"]),
    way=st.sampled_from(list(MECHANISMS)),
    rho=st.sampled_from([0.001, 0.5, 0.999]),
)
def test_automatic_steps_never_diverge_or_leave_a_chart_empty(**fields):
    settings, outputs, content = pages.render_page(
        EXPLORER, fields | {"n": 2000, "replications": 8, "grid": 3}
    )
    assert not EXPLORER.build_table(settings, outputs).diverged.any()
    assert all(map(pages.has_data, pages.get_charts(content).values()))
    json.dumps(content.to_json(), allow_nan=False)


def test_every_chart_notes_a_divergence():
    _, _, content = pages.render_page(EXPLORER, {"eta0": 50, "max_step": 50, "n": 1000, "replications": 8})
    assert all("diverged" in chart.note for chart in pages.get_charts(content).values())


def test_expensive_settings_get_smaller_default_sizes():
    default = ExplorerSettings().resolve()
    expensive = ExplorerSettings(d=50, method="sa_ons").resolve()
    assert (default.replications, default.grid, default.n) == (64, 9, 100_000)
    assert expensive.replications < 32
    assert expensive.grid < 9
    assert expensive.n < default.n == ExplorerSettings(replications=1000).resolve().n
    assert expensive.assess_transient().can_assess_slope


def test_changing_beta_changes_only_the_main_request():
    below = EXPLORER.build_requests(ExplorerSettings(beta=0.5).resolve())
    above = EXPLORER.build_requests(ExplorerSettings(beta=1).resolve())
    assert len(below) == 4
    assert [name for name in below if below[name].key != above[name].key] == ["explorer"]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_downloaded_experiment_reopens_with_the_same_requests(mechanism):
    settings = ExplorerSettings(way=mechanism, n=1000, replications=9, seed=7, d=3, method="sa_ons").resolve()
    (experiment,) = EXPLORER.build_experiments(settings).values()
    reopened = Experiment.from_toml_bytes(experiment.to_toml().encode())
    table = EXPLORER.build_table(settings, pages.run_requests(EXPLORER, settings))
    expected_table = simulate(reopened).summary()
    assert to_csv(table[expected_table.columns]) == to_csv(expected_table)
    reopened_settings = ExplorerSettings.from_experiment(reopened).resolve()
    assert EXPLORER.build_requests(reopened_settings) == EXPLORER.build_requests(settings)
    assert ExplorerSettings.from_experiment(reopened.replace(checkpoints=[10, 1000])) is None


@pytest.mark.parametrize("method", ["sa_rmsprop", "sa_adagrad", "sa_ons"])
@pytest.mark.parametrize(("ridge", "is_drawn"), [(0, False), (1e-300, False), (2e-9, True)])
def test_plateau_is_drawn_only_with_a_ridge(method, ridge, is_drawn):
    fields = {"way": "constant", "rho": 0.999, "method": method, "ridge": ridge}
    _, _, content = pages.render_page(EXPLORER, fields | {"n": 1000, "replications": 8, "grid": 3})
    assert any("plateau" in entry["label"] for entry in pages.get_charts(content)["nmse"].legend) == is_drawn
