"""User-defined preconditioners that implement the `Rule` protocol."""

import numpy as np
import pandas as pd
import pytest

from prsgd_core import Experiment, SettingsError, simulate
from prsgd_core.diagnosis.rate_status import RateReason, RateStatus
from prsgd_core.intervals import INTERVALS
from support import real_tables
from support.textbook import TextbookRule

RMSPROP_ARM = {"method": "sa_rmsprop", "eta0": 1, "max_step": 0.05, "clip": 2}
LARGE_STEP_ARM = {"eta0": 2, "max_step": 0.1}


class ScaledIdentity:
    """Pₜ = get_scale(t)·I. The state is t."""

    def __init__(self, get_scale=lambda t: 1):
        self.get_scale = get_scale

    def start(self, replications, d):
        return 1

    def apply(self, t, gradient):
        return self.get_scale(t) * gradient

    def update(self, t, step):
        return t + 1


class NormalizedGradient(ScaledIdentity):
    def apply(self, t, gradient):
        return gradient / (1 + np.linalg.norm(gradient, axis=1, keepdims=True))


class MutatingRule(ScaledIdentity):
    """Overwrites the array `field_name` of each `Step`."""

    def __init__(self, field_name):
        super().__init__()
        self.field_name = field_name

    def update(self, t, step):
        getattr(step, self.field_name)[:] = 7
        return t + 1


def select_arm_rows(table, arm_name):
    return table[table.arm == arm_name].drop(columns="arm").reset_index(drop=True)


@pytest.mark.parametrize("problem", [{"d": 3, "noise": "skewed"}, {"kind": "breast_cancer"}])
@pytest.mark.parametrize(
    "arm_fields",
    [{}, {"perturbation": "feedback", "beta": 0.6, "burn_in": 70}, {"perturbation": "alternating"}],
)
def test_a_textbook_rule_matches_the_kernel(problem, arm_fields):
    arms = [RMSPROP_ARM | arm_fields | {"label": label} for label in ("rule", "kernel")]
    experiment = Experiment(
        n=1200, replications=11, taylor=True, intervals=list(INTERVALS), problem=problem, arms=arms
    )
    rule = TextbookRule(experiment.arms[0].unperturbed, experiment.problem.population.optimum)
    fractions = []
    result = simulate(experiment, rules={"rule": rule}, progress=fractions.append)
    arrays = result.error, result.remainder, result.taylor, result.iterate_error, *result.variances.values()
    for rule_values, kernel_values in arrays:
        np.testing.assert_allclose(rule_values, kernel_values, rtol=1e-8, atol=1e-12)
    for table in (
        result.summary(),
        result.diagnostics().drop(columns=["m_movement", "m_movement_se"]),
        result.slopes().drop(columns=["bound", "prediction"]),
    ):
        pd.testing.assert_frame_equal(
            select_arm_rows(table, "rule"), select_arm_rows(table, "kernel"), rtol=1e-6
        )
    rates = result.rates()
    assert abs(rates.beta_hat[0] - rates.beta_hat[1]) < 3 * np.hypot(*rates.beta_hat_se)
    assert list(rates.bound.isna()) == [True, False]
    assert fractions[-1] == 1


def measure_rates(rules, n):
    experiment = Experiment(n=n, replications=4, problem={"d": 2}, arms=[LARGE_STEP_ARM] * len(rules))
    return simulate(experiment, rules=dict(enumerate(rules))).rates()


def test_the_status_follows_the_measured_rate():
    rules = [
        ScaledIdentity(lambda t: 1 + (-1) ** t * 0.2 * t**-0.5),
        ScaledIdentity(lambda t: 1 / (1 + t**-0.2)),
        ScaledIdentity(lambda t: 2),
        NormalizedGradient(),
    ]
    rates = measure_rates(rules, n=10_000)
    assert list(rates.verdict) == [
        RateStatus.BELOW,
        RateStatus.ABOVE,
        RateStatus.CONSTANT,
        RateStatus.NOT_COVERED,
    ]
    assert list(rates.reason == RateReason.NONLINEAR_STEP) == [False, False, False, True]
    np.testing.assert_allclose(rates.beta_hat[:2], [0.5, 1.2], atol=0.01)


def test_intermittent_changes_are_averaged_over_windows():
    def count_switches(t):
        return (t + 5) // 10

    rules = [
        ScaledIdentity(lambda t: 1 + 0.3 * (-1) ** count_switches(t)),
        ScaledIdentity(lambda t: 1 + 0.3 * (-1) ** count_switches(t) / (count_switches(t) + 1)),
        ScaledIdentity(lambda t: 1 + 1 / t if t < 400 else 1),
        ScaledIdentity(lambda t: 2 if t > 1600 else 1),
    ]
    rates = measure_rates(rules, n=3000)
    assert list(rates.verdict) == [
        RateStatus.BELOW,
        RateStatus.INCONCLUSIVE,  # n is below MIN_STEPS_FOR_ABOVE.
        RateStatus.UNDEFINED,
        RateStatus.UNDEFINED,
    ]
    np.testing.assert_allclose(rates.beta_hat[:2], [0, 1], atol=0.06)
    assert rates.reason[2] == RateReason.TOO_FEW_CHANGES


def test_the_transient_is_assessed_from_the_measured_preconditioner():
    experiment = Experiment(n=3000, replications=32, problem={"d": 2}, arms=[LARGE_STEP_ARM])
    result = simulate(experiment, rules={0: ScaledIdentity(lambda t: 0.003 + 0.003 / t)})
    assert result.rates().verdict[0] == RateStatus.INCONCLUSIVE
    assert result.verdicts().cause[0] == "start-up"


@pytest.mark.parametrize(
    ("table_name", "arm", "scale", "expected_cause"),
    [
        ("engel", {"eta0": 1, "max_step": 0.1, "clip": 0.3}, 1, "clipping"),
        ("anes96", {"eta0": 20, "max_step": 2}, 1, "long steps"),
        ("anes96", {"eta0": 1, "max_step": 0.1}, 0.01, "start-up"),
    ],
)
def test_the_remedy_for_a_rule_restores_coverage(table_name, arm, scale, expected_cause):
    experiment = Experiment(n=3000, replications=64, problem=real_tables.load_problem(table_name), arms=[arm])
    rules = {0: ScaledIdentity(lambda t: scale)}
    before = simulate(experiment, rules=rules).verdicts().iloc[0]
    after = simulate(experiment.replace(arms=[arm | before.changes]), rules=rules).verdicts().iloc[0]
    assert before.cause == expected_cause
    assert after.coverage + 3 * after.coverage_se > 0.92 > before.coverage + 3 * before.coverage_se


def test_mutating_a_step_does_not_affect_the_run():
    experiment = Experiment(n=300, replications=3, intervals=["plugin"], arms=[LARGE_STEP_ARM])
    expected = simulate(experiment).summary()
    for field_name in ("x", "gradient", "covariates", "curvature"):
        summary = simulate(experiment, rules={0: MutatingRule(field_name)}).summary()
        pd.testing.assert_frame_equal(summary.drop(columns="arm"), expected.drop(columns="arm"))


def test_an_arm_field_that_the_rule_would_ignore_is_rejected():
    with pytest.raises(SettingsError, match=r"rules\[0\].*gain_exponent"):
        simulate(Experiment(n=10, arms=[RMSPROP_ARM | {"gain_exponent": 0.5}]), rules={0: ScaledIdentity()})


def test_diverged_replications_are_counted():
    experiment = Experiment(n=500, replications=3, arms=[{"eta0": 1}])
    result = simulate(experiment, rules={0: ScaledIdentity(lambda t: 1e4)})
    assert result.summary().diverged.iloc[-1] == 3


@pytest.mark.parametrize(
    ("rules", "pattern"),
    [
        ({"unknown": ScaledIdentity()}, "rules .*'unknown'"),
        ({0: object()}, r"rules\[0\].* object"),
        ({0: ScaledIdentity(lambda t: np.ones((2, 1, 1)))}, r"\(2, 3, 5\).*\(3, 5\)"),
        ({0: MutatingRule("next_x")}, r"step\.next_x"),
    ],
)
def test_an_invalid_rule_is_rejected(rules, pattern):
    with pytest.raises(SettingsError, match=pattern):
        simulate(Experiment(n=10, replications=3, arms=[RMSPROP_ARM]), rules=rules)
