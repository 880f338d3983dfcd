"""The accuracy contract: the kernels against the reference loop, on the same draws."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prsgd_core import Arm, Experiment, LinearProblem, replay, simulate
from prsgd_core.methods import lagged_preconditioner
from support import textbook

TOLERANCES = {"identity": 1e-8, "sa_rmsprop": 1e-8, "sa_adagrad": 2e-3, "sa_ons": 2e-3}
AUTO = {"eta0": "auto", "max_step": "auto", "ridge": "auto"}
GAINS = (
    {},
    {"gain_exponent": 0.6, "gain_shift": 3, "gain_scale": 0.9},
    {"gain": "constant", "gain_scale": 0.003},
    {"gain": "constant", "gain_scale": 0.2},
)
CASES = {
    "clipped": (
        {"d": 5, "correlation": 0.4, "noise": "heteroskedastic"},
        {"eta0": 0.5, "max_step": 0.05, "clip": 3},
    ),
    "small ridge": (
        {"d": 3, "condition_number": 30, "noise": "skewed", "intercept": True},
        AUTO | {"ridge": 1e-4},
    ),
    "poor conditioning": ({"d": 6, "condition_number": 1000, "shape": "correlated"}, AUTO),
    "logistic": ({"kind": "breast_cancer"}, {"eta0": 1, "max_step": 0.1, "ridge": 0.05}),
    "one dimension": ({"d": 1}, AUTO),
}


def assert_within_tolerance(experiment):
    result = simulate(experiment)
    differences = textbook.compute_max_difference(result, *textbook.draw_all_replications(experiment))
    tolerances = [TOLERANCES[arm.method] for arm in experiment.arms]
    assert not result.diverged.any()
    assert (differences < tolerances).all(), dict(zip(experiment.names, differences, strict=True))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("method", TOLERANCES)
def test_every_combination_meets_the_contract(method, case):
    problem, step_fields = CASES[case]
    is_full_matrix = method in ("sa_adagrad", "sa_ons")
    perturbations = ("none", "alternating") if is_full_matrix else ("none", "alternating", "feedback")
    arms = [
        {
            "method": method,
            "input": accumulator_input,
            "perturbation": perturbation,
            "beta": 0.6,
            **gain,
            **step_fields,
        }
        for accumulator_input, gain, perturbation in product(("hessian", "gradient"), GAINS, perturbations)
    ]
    sizes = {"n": 800, "replications": 3, "checkpoints": [1, 2, 3, 31, 200, 800]}
    assert_within_tolerance(Experiment(problem=problem, arms=arms, **sizes))


@pytest.mark.parametrize("case", ["clipped", "poor conditioning", "logistic"])
@pytest.mark.parametrize("method", ["sa_adagrad", "sa_ons"])
def test_feedback_on_a_full_matrix_agrees_in_distribution(method, case):
    """Trajectories diverge after a sign flip, so check the median difference and the absence of bias."""
    problem, step_fields = CASES[case]
    arms = [
        {
            "method": method,
            "input": accumulator_input,
            "perturbation": "feedback",
            "beta": 0.6,
            **gain,
            **step_fields,
        }
        for accumulator_input, gain in product(("hessian", "gradient"), GAINS[::3])
    ]
    result = simulate(Experiment(n=300, replications=48, checkpoints=[300], problem=problem, arms=arms))
    population = result.experiment.problem.population
    observations = textbook.draw_all_replications(result.experiment)
    for actual, arm in zip(result.error, result.experiment.arms, strict=True):
        expected = textbook.compute_running_mean(
            textbook.run_textbook(result.experiment, arm, *observations).delta, [300]
        )
        difference = (actual - expected)[:, 0] / np.sqrt(np.diag(population.sandwich) / 300)
        assert np.median(abs(difference).max(axis=1)) < TOLERANCES[method]
        assert (
            abs(difference.mean(axis=0)) < TOLERANCES[method] + 4 * difference.std(axis=0) / np.sqrt(48)
        ).all()


@pytest.mark.parametrize(("d", "n"), [(7, 8000), (20, 3000), (50, 4500)])
def test_eigenbasis_steps_meet_the_contract(d, n):
    arms = [{"method": method, "eta0": 0.2, "clip": 500} for method in TOLERANCES]
    experiment = Experiment(n=n, replications=2, problem={"d": d, "correlation": 0.4}, arms=arms)
    last_arm = experiment.arms[-1]
    assert 0 < last_arm.definition.find_eigenbasis_start(last_arm, experiment.problem.population) < n - 500
    assert_within_tolerance(experiment)


@pytest.mark.parametrize("shape", ["scaled", "correlated"])
def test_lanczos_steps_at_high_dimension_meet_the_contract(shape):
    arms = [
        {"method": method, **AUTO, "ridge": 1e-4, **gain}
        for method, gain in product(("sa_adagrad", "sa_ons"), GAINS[::3])
    ]
    problem = {"d": 61, "condition_number": 1000, "shape": shape}
    assert_within_tolerance(Experiment(n=250, replications=1, problem=problem, arms=arms))


@pytest.mark.parametrize("case", ["clipped", "small ridge", "logistic"])
def test_series_inverse_roots_under_a_small_gain_meet_the_contract(case):
    """A near-zero accumulator gives large residuals, so both the series and the exact formula run."""
    problem, step_fields = CASES[case]
    small_gain_arm = {
        "method": "sa_rmsprop",
        "gain": "constant",
        "gain_scale": 2e-4,
        "beta": 0.6,
        **step_fields,
    }
    arms = [
        {
            **small_gain_arm,
            "input": accumulator_input,
            "perturbation": perturbation,
            "accumulator_start": accumulator_start,
        }
        for accumulator_input, (perturbation, accumulator_start) in product(
            ("hessian", "gradient"), (("none", 0.01), ("feedback", 1))
        )
    ]
    assert_within_tolerance(Experiment(n=1500, replications=3, problem=problem, arms=arms))


def test_overshooting_first_steps_meet_the_contract():
    arms = [
        {"method": method, "eta0": 2, "ridge": 1, "clip": 500, **gain}
        for method, gain in product(("sa_adagrad", "sa_ons"), GAINS)
    ]
    assert_within_tolerance(Experiment(n=1000, replications=8, problem=CASES["clipped"][0], arms=arms))


def test_the_papers_equations_10_to_12_meet_the_contract():
    common_fields = {"gain_shift": 0, "eta0": 0.3, "max_step": 0.02}
    arms = [
        {"method": "sa_adagrad", "input": "gradient", "accumulator_start": 0, "ridge": 0.01, **common_fields},
        {"method": "sa_rmsprop", "input": "gradient", "accumulator_start": 0, "ridge": 0.01, **common_fields},
        {"method": "sa_ons", "accumulator_start": 0.5, "ridge": 0, "gain_scale": 0.5, **common_fields},
    ]
    assert_within_tolerance(
        Experiment(n=1500, replications=4, problem={"d": 4, "correlation": 0.7}, arms=arms)
    )


@settings(max_examples=25)
@given(
    d=st.integers(2, 9),
    method=st.sampled_from(list(TOLERANCES)),
    accumulator_input=st.sampled_from(["hessian", "gradient"]),
    alpha=st.floats(0.51, 0.99),
    kappa=st.floats(1, 1000),
    exponent=st.floats(0.7, 1.5),
    seed=st.integers(0, 2**63 - 1),
)
def test_any_setting_meets_the_contract(d, method, accumulator_input, alpha, kappa, exponent, seed):
    arm = {"method": method, "input": accumulator_input, "alpha": alpha, "gain_exponent": exponent, **AUTO}
    problem = {"d": d, "condition_number": kappa, "shape": "correlated"}
    assert_within_tolerance(Experiment(n=400, replications=2, seed=seed, problem=problem, arms=[arm]))


@pytest.fixture(scope="module", params=["clipped", "logistic"])
def reference_runs(request):
    problem, step_fields = CASES[request.param]
    arms = [
        {"method": method, "perturbation": "alternating", "beta": 0.5, **step_fields} for method in TOLERANCES
    ]
    experiment = Experiment(
        n=400, replications=3, checkpoints=[2, 3, 57, 400], taylor=True, problem=problem, arms=arms
    )
    result = simulate(experiment)
    observations = textbook.draw_all_replications(experiment)
    population = experiment.problem.population
    return (
        result,
        population,
        [textbook.run_textbook(experiment, arm, *observations) for arm in experiment.arms],
    )


def test_equation_4_summed_from_its_definition_is_the_remainder(reference_runs):
    result, population, runs = reference_runs
    for actual, arm, run in zip(result.remainder, result.experiment.arms, runs, strict=True):
        a = np.linalg.inv(run.p @ population.hessian) / run.eta[:, None, None, None]
        delta = run.delta[..., None]
        for k, n in enumerate(result.checkpoints):
            total = a[0] @ delta[0] - a[n - 1] @ delta[n] + (np.diff(a[:n], axis=0) @ delta[1:n]).sum(axis=0)
            deviation = np.sqrt(np.diag(population.sandwich) / n)
            assert (abs(actual[:, k] - total[..., 0] / n) < TOLERANCES[arm.method] * deviation).all()


def test_martingale_and_taylor_terms_follow_their_definitions(reference_runs):
    result, population, runs = reference_runs
    run = runs[1]
    linearised_gradient = run.delta[:-1] @ population.hessian
    mean_gradient = linearised_gradient
    if not population.loss.is_quadratic:
        a = population.rows[:, :-1]
        y = population.rows[:, -1]
        x = run.delta[:-1] + population.optimum
        mean_gradient = (1 / (1 + np.exp(-x @ a.T)) - y) @ a / len(y) + 0.1 * x
    inverse_hessian = np.linalg.inv(population.hessian)
    for actual, summand in (
        (result.martingale, run.g - mean_gradient),
        (result.taylor, mean_gradient - linearised_gradient),
    ):
        expected = -textbook.compute_running_mean(summand, result.checkpoints) @ inverse_hessian
        np.testing.assert_allclose(actual[1], expected, atol=1e-10)


def test_diagnostics_follow_their_definitions(reference_runs):
    result, population, runs = reference_runs
    table = result.diagnostics()
    checkpoints = result.checkpoints
    for name, run in zip(result.experiment.names, runs, strict=True):
        m = np.linalg.inv(run.p @ population.hessian)
        rows = table[table.arm == name]
        expected = {
            "iterate_mse": (run.delta[checkpoints - 1] ** 2).sum(axis=-1),
            "m_norm": np.linalg.norm(m[checkpoints - 1], 2, axis=(-2, -1)),
            "m_increment": np.linalg.norm(m[checkpoints - 1] - m[checkpoints - 2], 2, axis=(-2, -1)),
        }
        for column, values in expected.items():
            np.testing.assert_allclose(rows[column], values.mean(axis=1), rtol=1e-3)


def test_lagged_preconditioner_steps_meet_the_contract(monkeypatch):
    start_step = int(lagged_preconditioner.find_start_step(Arm(), LinearProblem(d=16).population))
    checkpoints = [start_step, start_step + 1, start_step + 2, start_step + 1007, 57_000]
    arms = [
        {"method": "sa_ons", "max_step": "auto", "ridge": 1e-6},
        {"method": "sa_adagrad", "perturbation": "alternating", "beta": 0.6, **AUTO},
    ]
    problem = {"d": 16, "condition_number": 100, "shape": "correlated"}
    experiment = Experiment(n=57_000, replications=1, checkpoints=checkpoints, problem=problem, arms=arms)
    lagged = simulate(experiment)
    assert not lagged.diverged.any()
    # One run of the reference loop checks both replications: the drawn rows, and a copy with outliers.
    a, y = (np.repeat(values, 2, axis=0) for values in textbook.draw_all_replications(experiment))
    a[1, start_step + 500 :: 1000] *= 5
    replayed = replay(experiment.replace(replications=2), a, y)
    assert np.array_equal(lagged.error, replayed.error[:, :1])
    assert np.array_equal(lagged.remainder, replayed.remainder[:, :1])
    assert (textbook.compute_max_difference(replayed, a, y) < TOLERANCES["sa_ons"]).all()
    with monkeypatch.context() as patch:
        patch.setattr(lagged_preconditioner, "_MIN_DIMENSION", 17)
        unlagged = simulate(experiment)
    assert not np.array_equal(lagged.error, unlagged.error)
    np.testing.assert_allclose(
        lagged.diagnostics().m_increment, unlagged.diagnostics().m_increment, rtol=1e-6
    )
    assert np.array_equal(
        simulate(experiment.replace(checkpoints=[57_000])).error[:, :, 0], lagged.error[:, :, -1]
    )
