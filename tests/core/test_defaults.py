"""The default settings give nominal coverage and correct classifications."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from prsgd_core import Arm, Experiment, TableProblem, simulate
from prsgd_core.diagnosis.rate_status import RateStatus
from prsgd_core.execution import cost
from prsgd_core.methods import METHODS, PAPER_METHODS
from prsgd_core.tuning.forecast import forecast_average
from prsgd_core.tuning.transient import PreconditionKind, Transient
from support import real_tables

PAPER_ARMS = [{"method": method} for method in PAPER_METHODS]


def simulate_final_summary(problem, arms, n, replications=128, **fields):
    experiment = Experiment(
        n=n, checkpoints=[n], replications=replications, problem=problem, arms=arms, **fields
    )
    return simulate(experiment).summary()


@pytest.mark.parametrize(
    ("problem", "replications"),
    [
        ({"kind": "breast_cancer"}, 128),
        ({"correlation": 0.4}, 256),
        ({"d": 20, "condition_number": 30, "shape": "correlated"}, 64),
        ({"d": 50, "condition_number": 30}, 32),
    ],
)
def test_each_method_reaches_nominal_coverage(problem, replications):
    assert (simulate_final_summary(problem, PAPER_ARMS, 100_000, replications).coverage >= 0.92).all()


@pytest.mark.parametrize(
    ("problem", "method_count"),
    [({"kind": "breast_cancer"}, 4), ({"correlation": 0.9}, 4), ({"d": 50, "condition_number": 30}, 2)],
)
def test_rates_are_classified_on_the_correct_side_of_the_threshold(problem, method_count):
    arms = [
        arm | {"perturbation": "feedback", "beta": beta}
        for arm in PAPER_ARMS[:method_count]
        for beta in (0.3, 1)
    ]
    rates = simulate(Experiment(replications=32, problem=problem, arms=arms)).rates()
    assert list(rates.verdict) == [RateStatus.BELOW, RateStatus.ABOVE] * method_count


@pytest.mark.parametrize(
    ("arm", "expected_reason"),
    [
        (
            {"eta0": 0.01, "perturbation": "feedback", "beta": 0.3},
            f"{PreconditionKind.RELAXATION_COUNT.value} = ",
        ),
        ({"eta0": 100}, "diverged"),
        ({"eta0": 4}, "long steps"),
    ],
)
def test_inconclusive_arm_reports_its_reason_in_rates_and_notes(arm, expected_reason):
    result = simulate(Experiment(n=10_000, arms=[{"method": "sa_rmsprop", **arm}, {"label": "control arm"}]))
    rates = result.rates()
    assert list(rates.verdict) == [RateStatus.INCONCLUSIVE, RateStatus.CONSTANT]
    assert expected_reason in rates.reason[0]
    inconclusive_name, control_name = result.experiment.names
    notes = result.notes()
    assert any(inconclusive_name in note and rates.reason[0] in note for note in notes)
    assert not any(control_name in note for note in notes)


@pytest.mark.parametrize(
    ("transient", "expected_coverage_kind", "expected_slope_kind"),
    [
        (Transient(3, 3, 0.5, 1), None, None),
        (Transient(2.9, 2, 0.4, 1), PreconditionKind.RELAXATION_COUNT, PreconditionKind.RELAXATION_COUNT),
        (
            Transient(3, 2.9, 0.4, 1),
            PreconditionKind.PERTURBED_RELAXATION_COUNT,
            PreconditionKind.PERTURBED_RELAXATION_COUNT,
        ),
        (Transient(3, 3, 0.4, 1), None, PreconditionKind.INITIAL_CONTRACTION),
    ],
)
def test_transient_reports_its_first_unmet_precondition(
    transient, expected_coverage_kind, expected_slope_kind
):
    for slope, expected_kind in ((False, expected_coverage_kind), (True, expected_slope_kind)):
        precondition = transient.find_unmet_precondition(slope=slope)
        assert (None if precondition is None else precondition.kind) == expected_kind


@settings(max_examples=4)
@given(st.floats(-1e6, 1e6), st.floats(-3, 6), st.sampled_from([0, 0.1]))
def test_results_are_invariant_to_affine_transforms_of_a_linear_response(offset, log_scale, penalty):
    arms = [{"method": method} for method in METHODS] + [
        arm | {"input": "gradient"} for arm in PAPER_ARMS[1:]
    ]
    frame = real_tables.FRAMES["engel"]
    original, transformed = (
        TableProblem(data=frame.assign(foodexp=y), response="foodexp", model="linear", penalty=penalty)
        for y in (frame.foodexp, frame.foodexp * 10**log_scale + offset)
    )
    original_summary = simulate_final_summary(original, arms, 3000, 16)
    transformed_summary = simulate_final_summary(transformed, arms, 3000, 16)
    assert not original_summary.diverged.any()
    pd.testing.assert_frame_equal(original_summary, transformed_summary, rtol=1e-4)
    expected = original.coefficients().estimate * 10**log_scale + [offset, 0]
    np.testing.assert_allclose(transformed.coefficients().estimate, expected, rtol=1e-6)


@pytest.mark.parametrize("n", [5000, 20_000, 100_000])
def test_gradient_input_reaches_nominal_coverage_on_engel(n):
    arms = [arm | {"input": "gradient"} for arm in PAPER_ARMS[1:]]
    assert (simulate_final_summary(real_tables.load_problem("engel"), arms, n, 512).coverage >= 0.92).all()


def test_table_run_starts_from_the_intercept_only_fit():
    problem = real_tables.load_problem("fair")
    result = simulate(Experiment(n=1, replications=1, problem=problem, arms=[{"eta0": 1}]))
    initial_iterate = result.error[0, 0, 0] + problem.population.optimum
    expected = np.zeros(9)
    expected[0] = logit(real_tables.FRAMES["fair"].affairs.mean())
    np.testing.assert_allclose(initial_iterate, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["anes96", "fair", "ccard"])
def test_automatic_eta0_is_near_the_minimum_nmse(name):
    problem = real_tables.load_problem(name)
    for arm in Experiment(n=20_000, problem=problem, arms=PAPER_ARMS).resolved().arms:
        rescaled_arms = [arm.replace(eta0=arm.eta0 * 2.0**power) for power in (-3, -1.5, -0.5, 0.5, 1.5, 3)]
        nmse = simulate_final_summary(problem, [arm, *rescaled_arms], 20_000, 64).nmse
        assert nmse[0] <= 1.25 * nmse.min()


@pytest.mark.parametrize("name", real_tables.MODELS)
def test_plugin_interval_of_sa_ons_covers_on_real_tables(name):
    row = simulate_final_summary(
        real_tables.load_problem(name), [{"method": "sa_ons"}], 20_000, 256, intervals=["plugin"]
    ).iloc[0]
    assert row.coverage_plugin >= 0.9
    assert row.width_plugin < 1.2 * row.width


def test_pilot_run_finds_a_narrow_optimum():
    """With these large coefficients, step sizes 1.5 times the optimal ones triple the NMSE."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(5000, 2)), columns=["a", "b"])
    frame["y"] = rng.logistic(size=5000) < 3 * frame.a - 6
    problem = TableProblem(data=frame, response="y", model="logistic")
    (arm,) = Experiment(n=20_000, problem=problem, arms=PAPER_ARMS[1:2]).resolved().arms
    factors = (1, 0.6, 0.8, 1.25, 1.6)
    arms = [arm.replace(eta0=arm.eta0 * factor, max_step=arm.max_step * factor) for factor in factors]
    nmse = simulate_final_summary(problem, arms, 20_000).nmse
    assert nmse[0] <= 1.25 * nmse.min() < nmse.max() / 2


@pytest.mark.parametrize(("method", "burn_in"), [("identity", 0), ("sa_ons", 500)])
def test_forecast_tracks_nmse_on_least_squares(method, burn_in):
    """The forecast must be within a factor of 2 while NMSE varies by a factor of over 100."""
    problem = real_tables.load_problem("engel")
    eta0 = np.array([0.03, 0.1, 0.3, 1])
    arm = Arm(method=method, eta0=1, max_step=0.02, burn_in=burn_in)
    summary = simulate_final_summary(problem, [arm.replace(eta0=value) for value in eta0], 5000, 512)
    expected = forecast_average(problem.population, arm, 5000, eta0, np.full_like(eta0, 0.02), burn_in).nmse
    assert (summary.nmse / expected).between(0.5, 2).all()
    assert summary.nmse.max() > 100 * summary.nmse.min()


def test_cost_estimate_includes_pilot_runs():
    experiment = Experiment(
        n=20_000, replications=8, problem=real_tables.load_problem("anes96"), arms=PAPER_ARMS
    )
    seconds_without_pilots = cost.estimate_experiment_seconds(experiment.resolved())
    assert cost.estimate_experiment_seconds(experiment) > 10 * seconds_without_pilots
