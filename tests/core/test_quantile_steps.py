"""Automatic steps and their forecast on losses with very asymmetric gradients."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm

from prsgd_core import Arm, Experiment, QuantileProblem, TableProblem, simulate
from prsgd_core.methods import PAPER_METHODS
from prsgd_core.tuning.forecast import forecast_average
from prsgd_core.tuning.quantile_dynamics import _tabulate_equilibria
from prsgd_core.tuning.resolution import resolve_arm
from prsgd_core.tuning.stability import compute_stable_step
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings

STEP_COUNT = 100_000
PAPER_ARMS = [{"method": method} for method in PAPER_METHODS]


def create_experiment(problem, arms, n=STEP_COUNT, replications=128, **fields):
    return Experiment(n=n, checkpoints=[n], replications=replications, problem=problem, arms=arms, **fields)


def simulate_summary(*arguments, **fields):
    return simulate(create_experiment(*arguments, **fields), workers=1).summary()


def assert_meets_targets(summary):
    assert (summary.coverage >= 0.9).all()
    assert (summary.nmse < 2).all()


@pytest.mark.parametrize("noise", ["homoskedastic", "skewed", "student_t"])
@pytest.mark.parametrize("tau", [0.01, 0.99])
def test_automatic_steps_meet_targets_at_extreme_quantiles(tau, noise):
    assert_meets_targets(simulate_summary(QuantileProblem(tau=tau, noise=noise), [{}], replications=192))


def test_automatic_steps_meet_targets_with_each_preconditioner():
    assert_meets_targets(simulate_summary(QuantileProblem(tau=0.99), PAPER_ARMS[1:]))


def test_automatic_steps_keep_hulc_coverage():
    summary = simulate_summary(QuantileProblem(tau=0.99), [{}], replications=192, intervals=["hulc"])
    assert summary.coverage_hulc[0] >= 0.9


def test_median_keeps_the_stable_steps():
    population = QuantileProblem().population
    arm = resolve_arm(population, Arm(), STEP_COUNT)
    assert arm.eta0 == pytest.approx(2 / norm.pdf(0))
    assert arm.max_step == pytest.approx(compute_stable_step(population, arm))
    assert arm.burn_in == 0


@pytest.mark.parametrize(("field", "value"), [("eta0", 9.0), ("max_step", 0.03), ("burn_in", 0)])
def test_search_preserves_an_explicit_field(field, value):
    arm = Arm(**{"max_step": "auto", field: value})
    resolved_arm = resolve_arm(QuantileProblem(tau=0.99).population, arm, STEP_COUNT)
    assert getattr(resolved_arm, field) == value
    assert resolved_arm.max_step < 0.1


@pytest.mark.parametrize("n", [1, 2, 7, 10**10])
def test_automatic_steps_are_finite_at_any_run_length(n):
    arm = resolve_arm(QuantileProblem(tau=0.001, noise="skewed").population, Arm(method="sa_ons"), n)
    assert np.isfinite(arm.resolved_steps).all()
    assert arm.burn_in < n


def test_explorer_tunes_for_no_burn_in():
    settings = ExplorerSettings(kind="quantile", tau=0.01, noise="skewed", n=STEP_COUNT).resolve()
    arm_without_burn_in, arm_with_burn_in = (
        resolve_arm(settings.problem.population, Arm(method=settings.method, burn_in=burn_in), STEP_COUNT)
        for burn_in in (0, "auto")
    )
    assert settings.eta0 == pytest.approx(arm_without_burn_in.eta0, rel=1e-3)
    assert settings.eta0 != pytest.approx(arm_with_burn_in.eta0, rel=0.1)


def test_equilibrium_matches_closed_form_for_normal_noise():
    """ε + deviation·Z is normal, so its τ-quantile is that of ε times √(1 + deviation²)."""
    variances, roots = _tabulate_equilibria(QuantileProblem(tau=0.99).population)
    in_range = (variances > 1e-3) & (variances < 10)
    expected = norm.ppf(0.99) * (np.sqrt(1 + variances) - 1)
    np.testing.assert_allclose(roots[in_range], expected[in_range], rtol=0.02)


def test_forecast_tracks_nmse_from_small_to_large_step_sizes():
    problem = QuantileProblem(tau=0.99)
    arm = Arm(eta0=1)
    eta0 = np.array([0.6, 2.4, 9.4, 38, 38])
    max_step = np.array([0.01, 0.01, 0.03, 0.5, 2])
    arms = [arm.replace(eta0=scale, max_step=cap) for scale, cap in zip(eta0, max_step, strict=True)]
    measured = simulate_summary(problem, arms, replications=32).nmse
    expected = forecast_average(problem.population, arm, STEP_COUNT, eta0, max_step, 0).nmse
    assert (measured / expected).between(0.5, 2).all()


def test_forecast_tracks_intercept_bias_of_a_full_accumulator():
    """Without the leverage term of the accumulator model, the forecast is over 2 standard errors too low."""
    problem = QuantileProblem(tau=0.99)
    n = 1000
    arm = Arm(method="sa_ons", input="gradient", eta0=0.8, max_step=0.05, ridge=0.0133)
    errors = simulate(create_experiment(problem, [arm], n, 512), workers=1).error[0, :, -1, 0]
    measured = errors.mean() * np.sqrt(n / problem.population.sandwich[0, 0])
    prediction = forecast_average(problem.population, arm, n, np.array([0.8]), np.array([0.05]), 0)
    assert prediction.bias[0, 0] == pytest.approx(measured, abs=0.75)


def test_one_remedy_corrects_an_overshooting_cap():
    experiment = create_experiment(
        QuantileProblem(tau=0.99), [{"eta0": 9.4, "max_step": 2.1}], replications=32
    )
    diagnosis = simulate(experiment, workers=1).verdicts().iloc[0]
    assert diagnosis.coverage < 0.5
    assert diagnosis.cause == "long steps"
    assert "n" not in diagnosis.changes
    assert_meets_targets(
        simulate_summary(experiment.problem, [experiment.arms[0].replace(**diagnosis.changes)])
    )


@pytest.mark.parametrize("model", ["logistic", "poisson"])
def test_automatic_steps_meet_targets_on_rare_events(model):
    """Fewer than 1% of the RAND health insurance rows have 25 or more visits."""
    frame = sm.datasets.randhie.load_pandas().data[["mdvis", "lncoins", "idp", "disea"]]
    response = frame.mdvis >= 25 if model == "logistic" else frame.mdvis // 25
    problem = TableProblem(data=frame.assign(mdvis=response), response="mdvis", model=model)
    assert_meets_targets(simulate_summary(problem, [{}]))
