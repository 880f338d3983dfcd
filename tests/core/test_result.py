"""Summaries, rates and the figures that the model must give."""

import numpy as np
import pytest
from scipy import stats

from prsgd_core import Experiment, SettingsError, construction, simulate
from prsgd_core.methods import PAPER_METHODS

TOEPLITZ = {"d": 5, "correlation": 0.4, "noise": "heteroskedastic"}
BASE = {"method": "sa_rmsprop", "alpha": 0.6, "eta0": 1, "max_step": 0.05}


def select_final_rows(result):
    summary = result.summary()
    return summary[summary.n == summary.n.max()]


def test_feedback_costs_coverage_below_the_threshold():
    """The expected figures are rounded, and come from a prototype whose error we take for 128 runs."""
    arms = [BASE | {"perturbation": "feedback", "beta": beta} for beta in (0.5, 0.6, 0.7, 0.8, 1)]
    rows = select_final_rows(simulate(Experiment(replications=512, problem=TOEPLITZ, arms=arms)))
    tolerance = 3 * rows.coverage_se * np.sqrt(1 + 512 / 128) + 0.005
    assert (abs(rows.coverage - [0.15, 0.61, 0.87, 0.94, 0.95]) < tolerance).all()


@pytest.mark.parametrize("mechanism", ["alternating", "gain"])
def test_the_other_mechanisms_keep_coverage_at_any_beta(mechanism):
    arms = [
        BASE | ({"gain_exponent": beta} if mechanism == "gain" else {"perturbation": mechanism, "beta": beta})
        for beta in (0.3, 0.5, 0.7, 1)
    ]
    result = simulate(Experiment(replications=512, problem=TOEPLITZ, arms=arms))
    rows, rates = select_final_rows(result), result.rates()
    assert (abs(rows.coverage - 0.95) < 3.5 * rows.coverage_se).all()
    assert (abs(rates.beta_hat - [0.3, 0.5, 0.7, 1]) < 3.5 * rates.beta_hat_se + 0.02).all()


def test_the_slope_crosses_zero_on_the_threshold():
    betas = np.array([0.75, 0.8, 0.85, 0.9, 1.0])
    arms = [{"eta0": 2, "max_step": 0.2, "perturbation": "feedback", "beta": beta} for beta in betas]
    rates = simulate(Experiment(n=10**6, replications=64, problem={"d": 1}, arms=arms)).rates()
    np.testing.assert_allclose(rates.prediction, 0.85 - betas, atol=1e-12)
    np.testing.assert_allclose(rates.bound, 0.85 - betas, atol=1e-12)
    assert (abs(rates.slope - rates.prediction) < 3 * rates.slope_se + 0.03).all()


def test_summary_follows_its_definitions():
    experiment = Experiment(
        n=500, replications=20, checkpoints=[100, 500], problem=TOEPLITZ, arms=[BASE, BASE]
    )
    result, sandwich = simulate(experiment), experiment.problem.population.sandwich
    summary, error = result.summary(level=0.8), result.error[1, :, 1]
    expected = {
        "coverage": (abs(error) <= stats.norm.ppf(0.9) * np.sqrt(np.diag(sandwich) / 500)).mean(axis=1),
        "nmse": 500 * (error**2).sum(axis=1) / np.trace(sandwich),
        "scaled_remainder": np.sqrt(500) * np.linalg.norm(result.remainder[1, :, 1], axis=1),
    }
    assert list(summary.n) == [100, 500, 100, 500]
    assert summary.arm.nunique() == 2
    for name, values in expected.items():
        assert summary[name].iloc[-1] == pytest.approx(values.mean())
        assert summary[f"{name}_se"].iloc[-1] == pytest.approx(stats.sem(values))
    with pytest.raises(SettingsError, match=r"level = 95 .* below 1"):
        result.summary(level=95)


def test_a_slopes_error_matches_its_spread_over_seeds():
    experiment = Experiment(n=3000, replications=32, problem={"d": 2}, arms=[BASE])
    rows = [simulate(experiment.replace(seed=seed)).slopes().iloc[0] for seed in range(150)]
    ratio = np.std([row.slope for row in rows], ddof=1) / np.mean([row.slope_se for row in rows])
    assert abs(ratio - 1) < 3.5 / np.sqrt(2 * 149)


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_diverged_replications_are_counted_and_never_dropped(method):
    arms = [{"method": method, "eta0": eta0} for eta0 in (0.1, 1e6, *np.geomspace(2, 20, 8))]
    result = simulate(Experiment(n=2000, replications=24, arms=arms))
    rows = select_final_rows(result)
    assert list(rows.diverged[:2]) == [0, 24]
    assert rows.diverged.between(1, 23).any()
    assert (rows.coverage <= 1 - rows.diverged / 24).all()
    assert (np.isinf(rows[["nmse", "scaled_remainder"]]).all(axis=1) == (rows.diverged > 0)).all()
    assert list(result.rates().slope.isna()[:2]) == [False, True]
    assert np.isinf(result.diagnostics().iterate_mse).any()


@pytest.mark.parametrize("term", ["taylor", "martingale"])
def test_separate_terms_on_a_curved_loss_require_taylor(term):
    result = simulate(Experiment(n=100, replications=2, problem={"kind": "breast_cancer"}, arms=[{}]))
    with pytest.raises(SettingsError, match="taylor = true"):
        getattr(result, term)


@pytest.mark.parametrize(("beta", "total"), [(0.6, 21.2292), (0.85, 1.14455), (1, 0.322495)])
def test_construction_figures(beta, total):
    assert construction(alpha=0.7, beta=beta, checkpoints=[10**6]).total[0] == pytest.approx(total, rel=5e-6)


@pytest.mark.parametrize("n", [1, 2, 7, 70_001])
def test_construction_is_equation_4(n):
    t = np.arange(1, n + 2)
    delta = 3 * (-1.0) ** t * t**-0.3
    a = (2 + 0.4 * np.cumsum((-1.0) ** t * t**-0.5 * (t > 1))) / (0.7 * t**-0.6)
    remainder = (a[0] * delta[0] - a[n - 1] * delta[n] + np.diff(a[:n]) @ delta[1:n]) / n
    table = construction(0.6, 0.5, [n], eta0=0.7, c_delta=3, c_m=0.4, m0=2)
    assert table.total[0] == pytest.approx(np.sqrt(n) * remainder, rel=1e-9)
