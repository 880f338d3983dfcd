"""First-order predictions against simulation. Each tolerance is a model error plus Monte Carlo error."""

import numpy as np
import pytest
from scipy import stats

from prsgd_core import Arm, Experiment, LinearProblem, predictions, simulate
from prsgd_core.analysis.wasserstein import compute_wasserstein_floor, estimate_wasserstein
from prsgd_core.methods import PAPER_METHODS
from prsgd_core.plateau import constant_gain_plateau

TOEPLITZ_PROBLEM = LinearProblem(d=5, correlation=0.4, noise="heteroskedastic")
STEP_FIELDS = {"alpha": 0.6, "eta0": 1, "max_step": 0.05}
MAX_Z_SCORE = 3.5


def assert_close(rows, measure, predicted, model_error):
    assert np.all(abs(rows[measure] - predicted) < MAX_Z_SCORE * rows[f"{measure}_se"] + model_error)


def assert_mean_close(samples, predicted, relative_model_error):
    """Compare `predicted` with the mean of `samples` over its first axis."""
    tolerance = MAX_Z_SCORE * stats.sem(samples) + relative_model_error * abs(predicted)
    assert np.all(abs(samples.mean(axis=0) - predicted) < tolerance)


@pytest.mark.parametrize(
    ("method", "expected"), list(zip(PAPER_METHODS, (2.179, 2.668, 2.134, 2.089), strict=True))
)
def test_operator_factor_matches_reference_value(method, expected):
    factor = predictions.operator_factor(TOEPLITZ_PROBLEM.population, Arm(method=method, ridge=0.5))
    assert factor == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("accumulator_input", ["hessian", "gradient"])
@pytest.mark.parametrize("method", PAPER_METHODS)
def test_stabilized_methods_match_their_predicted_limits(method, accumulator_input):
    arm = Arm(method=method, input=accumulator_input, **STEP_FIELDS)
    result = simulate(Experiment(problem=TOEPLITZ_PROBLEM, arms=[arm], replications=256))
    factor = predictions.operator_factor(TOEPLITZ_PROBLEM.population, arm)
    (mse,) = predictions.iterate_mse(TOEPLITZ_PROBLEM.population, arm, [10**5])
    (remainder,) = predictions.settled_remainder(TOEPLITZ_PROBLEM.population, arm, [10**5])
    final_diagnostics = result.diagnostics().iloc[-1]
    assert_close(final_diagnostics, "m_norm", factor, 0.01 * factor)
    assert_close(final_diagnostics, "iterate_mse", mse, 0.03 * mse)
    assert_close(result.summary().iloc[-1], "scaled_remainder", remainder, 0.15 * remainder)
    rate = result.rates().iloc[0]
    if method == "identity":
        assert np.isnan(rate.beta_hat)
    else:
        assert_close(rate, "beta_hat", 1, 0.01)


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_feedback_bias_is_within_15_percent_at_half_strength(method):
    arms = [
        Arm(method=method, perturbation="feedback", beta=beta, strength=0.5, **STEP_FIELDS)
        for beta in (0.6, 0.8)
    ]
    result = simulate(Experiment(problem=TOEPLITZ_PROBLEM, arms=arms, checkpoints=[10**5], replications=64))
    for arm, remainder in zip(arms, np.sqrt(1e5) * result.remainder[:, :, 0], strict=True):
        (bias,) = predictions.feedback_bias(TOEPLITZ_PROBLEM.population, arm, [10**5])
        assert_mean_close(remainder, bias, 0.15)


def test_feedback_coverage_is_predicted_only_for_beta_at_least_alpha():
    arms = [
        Arm(method="sa_rmsprop", perturbation="feedback", beta=beta, **STEP_FIELDS)
        for beta in (0.5, 0.6, 0.7, 0.8)
    ]
    coverage = [
        predictions.feedback_prediction(TOEPLITZ_PROBLEM.population, arm, [1e5]).coverage[0] for arm in arms
    ]
    np.testing.assert_allclose(coverage, [np.nan, 0.59, 0.84, 0.93], atol=0.011)
    rows = simulate(Experiment(problem=TOEPLITZ_PROBLEM, arms=arms[1:], checkpoints=[10**5])).summary()
    assert_close(rows, "coverage", coverage[1:], 0.04)


def test_predicted_slope_converges_to_the_exponent():
    arm = Arm(perturbation="feedback", beta=0.75, **STEP_FIELDS)
    assert predictions.feedback_slopes(TOEPLITZ_PROBLEM.population, arm, [1e16]) == pytest.approx(
        [0.05], abs=0.002
    )


@pytest.mark.parametrize(("gain", "expected"), [(0.5, (4.05, 1.40, 0.903)), (0.999, (6.62, 2.08, 0.829))])
def test_plateau_matches_reference_values_for_the_stress_test(gain, expected):
    problem = LinearProblem(d=10, correlation=0.6, noise="heteroskedastic")
    plateau = constant_gain_plateau(
        problem, Arm(method="sa_rmsprop", gain="constant", gain_scale=gain, ridge=0.1)
    )
    for measure, value in zip(("scaled_remainder", "nmse", "coverage"), expected, strict=True):
        assert_close(plateau, measure, value, 0.01 * value)


@pytest.mark.parametrize("accumulator_input", ["hessian", "gradient"])
@pytest.mark.parametrize("method", ["sa_rmsprop", "sa_adagrad", "sa_ons"])
def test_constant_gain_run_is_within_10_percent_of_the_plateau(method, accumulator_input):
    problem = LinearProblem(d=3, correlation=0.5)
    arm = Arm(
        method=method,
        input=accumulator_input,
        gain="constant",
        gain_scale=0.8,
        ridge=0.2,
        alpha=0.6,
        eta0=0.7,
        max_step=0.01,
    )
    final_row = simulate(Experiment(problem=problem, arms=[arm])).summary().iloc[-1]
    plateau = constant_gain_plateau(problem, arm)
    for measure in ("scaled_remainder", "nmse"):
        assert_close(final_row, measure, plateau[measure], 0.1 * plateau[measure])


def test_small_gain_plateau_matches_its_second_order_expansion():
    """At H = I, Q − I has mean square ρ(d + 1)/(2 − ρ) per row, and δP/P = −δQ/(1 + ridge)."""
    d = 20
    rho = 0.01
    ridge = 50
    arm = Arm(method="sa_ons", gain="constant", gain_scale=rho, ridge=ridge)
    plateau = constant_gain_plateau(LinearProblem(d=d), arm)
    excess = rho * (d + 1) / (2 - rho) / (1 + ridge) ** 2
    assert_close(plateau, "nmse", 1 + excess, 0.02 * excess)


def test_taylor_term_increment_matches_its_prediction():
    """The transient adds a constant to n·Tₙ, so compare its increment between two checkpoints."""
    arm = Arm(alpha=0.6, eta0=2, max_step=0.5)
    checkpoints = np.array([3000, 30_000])
    experiment = Experiment(
        n=30_000,
        replications=16,
        checkpoints=checkpoints,
        taylor=True,
        problem={"kind": "breast_cancer"},
        arms=[arm],
    )
    taylor_sums = checkpoints[:, None] * simulate(experiment).taylor[0]
    increments = np.linalg.norm(taylor_sums[:, 1] - taylor_sums[:, 0], axis=1)
    (predicted,) = np.diff(
        np.sqrt(checkpoints) * predictions.taylor_bias(experiment.problem.population, arm, checkpoints)
    )
    assert_mean_close(increments, predicted, 0.15)


@pytest.mark.parametrize("d", [1, 2, 30])
def test_expected_norm_matches_the_chi_distribution(d):
    assert predictions.compute_expected_norm(4 * np.eye(d)) == pytest.approx(
        2 * stats.chi(d).mean(), rel=1e-6
    )


@pytest.fixture(scope="module")
def normal_draws():
    return np.random.default_rng(0).standard_normal((500, 300, 2))


def test_wasserstein_floor_is_the_mean_distance_of_normal_draws(normal_draws):
    distances, _ = estimate_wasserstein(normal_draws)
    assert_mean_close(distances, compute_wasserstein_floor(500), 0)


def test_wasserstein_estimate_recovers_a_shift_with_a_calibrated_standard_error(normal_draws):
    distances, standard_errors = estimate_wasserstein(normal_draws + 1)
    assert_mean_close(distances, 1, 0)
    error_ratio = np.sqrt(np.mean(standard_errors**2)) / distances.std()
    assert error_ratio == pytest.approx(1, abs=MAX_Z_SCORE / np.sqrt(500))


def test_wasserstein_estimate_matches_scipy(normal_draws):
    normal_quantiles = stats.norm.ppf((np.arange(10**6) + 0.5) / 10**6)
    expected = stats.wasserstein_distance(normal_draws[:9, 0, 0], normal_quantiles)
    distance, _ = estimate_wasserstein(normal_draws[:9, :1, :1])
    assert distance == pytest.approx(expected, abs=1e-4)


def test_predictions_resolve_an_automatic_ridge():
    arm = Arm(method="sa_ons", gain="constant", gain_scale=0.5)
    (resolved_arm,) = Experiment(problem=TOEPLITZ_PROBLEM, arms=[arm]).resolved().arms
    assert predictions.operator_factor(TOEPLITZ_PROBLEM.population, arm) == pytest.approx(1.5)
    assert predictions.operator_factor(TOEPLITZ_PROBLEM.population, resolved_arm) == pytest.approx(1.5)
    assert constant_gain_plateau(TOEPLITZ_PROBLEM, arm).equals(
        constant_gain_plateau(TOEPLITZ_PROBLEM, resolved_arm)
    )


def test_predictions_account_for_a_burn_in():
    baseline_arm = Arm(method="sa_rmsprop", burn_in=50_000, **STEP_FIELDS)
    feedback_arm = baseline_arm.replace(perturbation="feedback", beta=0.6, strength=0.5)
    result = simulate(
        Experiment(problem=TOEPLITZ_PROBLEM, arms=[baseline_arm, feedback_arm], checkpoints=[10**5])
    )
    (remainder_norm,) = predictions.settled_remainder(TOEPLITZ_PROBLEM.population, baseline_arm, [10**5])
    assert_close(result.summary().iloc[0], "scaled_remainder", remainder_norm, 0.15 * remainder_norm)
    (bias,) = predictions.feedback_bias(TOEPLITZ_PROBLEM.population, feedback_arm, [10**5])
    assert_mean_close(np.sqrt(50_000) * result.remainder[1, :, 0], bias, 0.15)
