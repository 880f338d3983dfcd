"""The corrected estimate: its two terms against their true values, and its coverage with default settings."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from prsgd_core import Experiment, SettingsError, TableProblem, simulate
from prsgd_core.methods import PAPER_METHODS

DEFAULT_PROBLEM = {"d": 5, "condition_number": 4}


def assert_corrected_covers(final_rows, max_relative_width):
    assert (final_rows.coverage_corrected + 3 * final_rows.coverage_corrected_se > 0.945).all()
    assert (final_rows.width_corrected < max_relative_width * final_rows.width).all()


@pytest.mark.parametrize(
    ("problem", "max_step"),
    [
        (DEFAULT_PROBLEM | {"kind": "logistic"}, 0.2),
        (DEFAULT_PROBLEM | {"kind": "poisson"}, 0.02),
        ({"kind": "breast_cancer"}, 0.02),
    ],
)
def test_the_estimated_terms_match_the_true_terms(problem, max_step):
    """The step sizes are large enough that neither term is negligible."""
    arm = {
        "perturbation": "feedback",
        "beta": 0.6,
        "strength": 0.5,
        "eta0": 300 * max_step,
        "max_step": max_step,
    }
    sizes = {"n": 20_000, "checkpoints": [20_000], "replications": 16}
    result = simulate(Experiment(taylor=True, intervals=["corrected"], problem=problem, arms=[arm], **sizes))
    standard_errors = result.half_widths("corrected") / stats.norm.isf(0.025)
    for estimated, true_term in (
        (result.remainder_hat, result.remainder),
        (result.taylor_hat, result.taylor),
    ):
        true_rms = np.sqrt(np.mean((true_term / standard_errors) ** 2))
        difference_rms = np.sqrt(np.mean((estimated - true_term / standard_errors) ** 2))
        assert true_rms > 0.2
        assert difference_rms < true_rms / 3
    # The corrected error is close to the martingale term.
    uncorrected_distance = np.linalg.norm((result.error - result.martingale) / standard_errors)
    corrected_distance = np.linalg.norm((result.corrected_error - result.martingale) / standard_errors)
    assert corrected_distance < uncorrected_distance / 5
    optimum = result.experiment.problem.population.optimum
    np.testing.assert_allclose(result.corrected_estimate, optimum + result.corrected_error)


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_corrected_interval_covers_on_both_sides_of_the_threshold(method):
    arms = [{"method": method, "perturbation": "feedback", "beta": beta} for beta in (0.3, 0.6, 1)]
    final_rows = simulate(
        Experiment(
            replications=64, checkpoints=[10**5], intervals=["corrected"], problem=DEFAULT_PROBLEM, arms=arms
        )
    ).final
    assert final_rows.coverage[0] < 0.1
    assert_corrected_covers(final_rows, 1.15)
    assert (abs(final_rows.nmse_corrected - 1) < 3 * final_rows.nmse_corrected_se).all()
    assert (final_rows.remainder_hat.diff()[1:] < 0).all()


def test_corrected_interval_covers_with_a_non_predictable_preconditioner():
    problem = {"d": 2, "noise": "skewed", "intercept": True}
    arms = [{"method": "classic_rmsprop"}]
    final_rows = simulate(Experiment(n=200_000, intervals=["corrected"], problem=problem, arms=arms)).final
    assert final_rows.coverage.item() < 0.7
    assert_corrected_covers(final_rows, 1.15)


def test_remainder_hat_requires_the_corrected_interval():
    with pytest.raises(SettingsError, match=r"intervals .*corrected"):
        _ = simulate(Experiment(n=100, intervals=["plugin"], arms=[{}])).remainder_hat


COUNT_RESPONSES = {"randhie": "mdvis", "cpunish": "EXECUTIONS", "committee": "BILLS104"}


@pytest.mark.parametrize("name", COUNT_RESPONSES)
def test_a_poisson_table_matches_statsmodels_and_is_covered(name):
    frame = getattr(sm.datasets, name).load_pandas().data
    problem = TableProblem(data=frame, response=COUNT_RESPONSES[name], model="poisson")
    features = sm.add_constant(frame.drop(columns=COUNT_RESPONSES[name]))
    fit = sm.GLM(frame[COUNT_RESPONSES[name]], features, sm.families.Poisson()).fit(cov_type="HC0", tol=1e-13)
    np.testing.assert_allclose(problem.coefficients()[["estimate", "se"]].T, [fit.params, fit.bse], rtol=1e-6)
    arms = [{"method": "sa_rmsprop"}, {"method": "sa_ons"}]
    assert_corrected_covers(
        simulate(Experiment(n=20_000, intervals=["corrected"], problem=problem, arms=arms)).final, 1.3
    )


def test_large_counts_do_not_destabilise_the_first_steps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 6))).add_prefix("x")
    frame["y"] = np.round(5000 * np.exp(0.4 * frame.x0 + 0.3 * rng.normal(size=300)))
    problem = TableProblem(data=frame, response="y", model="poisson")
    arms = [{"method": method} for method in PAPER_METHODS]
    experiment = Experiment(n=10_000, replications=64, intervals=["corrected"], problem=problem, arms=arms)
    assert_corrected_covers(simulate(experiment).final, 1.3)
    assert "accumulator_start" in experiment.notes()[-1]


def test_a_rare_level_does_not_destabilise_a_poisson_run():
    frame = sm.datasets.randhie.load_pandas().data[::10]
    problem = TableProblem(data=frame, response="mdvis", model="poisson")
    sizes = {"n": 2000, "checkpoints": [2000]}
    result = simulate(Experiment(replications=2048, problem=problem, arms=[{"method": "sa_ons"}], **sizes))
    assert abs(result.standardised).max() < 10


def test_a_level_whose_counts_are_all_zero_raises():
    frame = pd.DataFrame({"y": [0, 0, 0, 2, 1, 5, 3, 0], "closed": [1, 1, 1, 0, 0, 0, 0, 0]})
    with pytest.raises(SettingsError, match=r"count of 0 .* 'closed'"):
        TableProblem(data=frame, response="y", features=["closed"], model="poisson")
