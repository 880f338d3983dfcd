"""A cause is named only where the run shows it."""

import pickle

import pytest

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis import messages
from prsgd_core.diagnosis.assessment import UnrelatedFailure
from prsgd_core.diagnosis.causes import Anomaly, Cause
from prsgd_core.diagnosis.remedies import Failure, Remedy, RemedyKind
from support.failure_cases import (
    EXPLAINED_CASES,
    UNEXPLAINED_CASES,
    Stateless,
    replay_linear_data,
    run_optimiser,
)


def diagnose_first_arm(result):
    return result.diagnose()[0]


@pytest.mark.parametrize("name", UNEXPLAINED_CASES)
def test_a_failure_without_evidence_is_unexplained(name):
    run, expected_anomaly = UNEXPLAINED_CASES[name]
    diagnosis = diagnose_first_arm(run())
    for interval in diagnosis.intervals.values():
        assert interval.failure.cause is Cause.UNEXPLAINED
        assert interval.failure.changes == {}
        if expected_anomaly:
            assert expected_anomaly in interval.failure.anomalies
            assert {Cause.TRANSIENT, Cause.LONG_STEPS} <= set(interval.failure.ruled_out)
        else:  # Nothing finite was measured, so nothing is ruled out.
            assert interval.failure.ruled_out == interval.failure.anomalies == ()


@pytest.mark.parametrize("name", EXPLAINED_CASES)
def test_a_cause_with_evidence_is_named(name):
    run, expected_cause = EXPLAINED_CASES[name]
    row = run().verdicts().iloc[0]
    assert (row.cause, row.ruled_out) == (expected_cause, "")


@pytest.mark.parametrize(
    ("arm", "expected_cause"),
    [
        ({"eta0": 5, "clip": 0.3}, Cause.CLIPPING),
        ({"eta0": 0.01, "clip": 100}, Cause.TRANSIENT),
        ({"eta0": 0.4, "perturbation": "feedback", "beta": 0.5}, Cause.UNSTABILIZED_PRECONDITIONER),
    ],
)
def test_evidence_decides_between_a_setting_and_the_step_size(arm, expected_cause):
    problem = {"d": 3, "noise": "skewed", "intercept": True}
    experiment = Experiment(n=5000, replications=128, problem=problem, arms=[arm])
    assert simulate(experiment, workers=1).verdicts().cause[0] == expected_cause


def test_noise_excess_matches_the_long_run_variance_of_ar1_rows():
    metrics = diagnose_first_arm(replay_linear_data({}, autocorrelation=0.7)).metrics
    long_run_variance = (1 + 0.7**2) / (1 - 0.7**2)  # The gradient aε has autocorrelation 0.7².
    standard_error = long_run_variance * (2 / (96 * 3)) ** 0.5
    assert metrics.noise_excess + 1 == pytest.approx(long_run_variance, abs=3 * standard_error)


def test_persistent_bias_matches_the_ridge_solution_under_weight_decay():
    result = run_optimiser(Stateless(lambda gradient, x: gradient + 0.1 * x))
    optimum = result.experiment.problem.population.optimum
    expected_bias = abs(optimum[0]) * 0.1 / 1.1 * 1500**0.5  # H = V = I, and the |x*ⱼ| are equal.
    standard_error = (2 / (64 * 3)) ** 0.5
    measured_bias = diagnose_first_arm(result).metrics.persistent_bias ** 0.5
    assert measured_bias == pytest.approx(expected_bias, abs=3 * standard_error)


def test_tables_and_notes_format_one_picklable_diagnosis():
    result = replay_linear_data({}, autocorrelation=0.7)
    diagnosis = diagnose_first_arm(result)
    failure, row = diagnosis.oracle.failure, result.verdicts().iloc[0]
    assert {pickle.loads(pickle.dumps(diagnosis))} == {diagnosis}
    assert diagnosis.inconclusive_reason == UnrelatedFailure(Cause.UNEXPLAINED)
    assert (type(row.cause), row.cause, row.changes) == (str, "unexplained", {})
    assert row.ruled_out.split(", ") == list(failure.ruled_out)
    assert result.rates().reason[0] == messages.format_warning(diagnosis.inconclusive_reason)
    assert row.ruled_out in result.notes()[-1]


def test_every_enum_member_has_a_message():
    (row,) = simulate(Experiment(n=100, replications=8, arms=[{}])).verdicts().itertuples()
    changes = frozendict(eta0=1, max_step=1, burn_in=1, n=2)
    remedies = tuple(Remedy(kind, changes) for kind in RemedyKind)
    failures = [Failure(cause, remedies, anomalies=tuple(Anomaly)) for cause in Cause]
    assert len({messages.format_failure_note([row], failure, False) for failure in failures}) == len(Cause)


def test_quantile_overshoot_is_attributed_to_long_steps():
    arms = [{"eta0": 3, "max_step": 1}]
    experiment = Experiment(problem={"kind": "quantile", "tau": 0.99}, replications=32, arms=arms)
    assert simulate(experiment).diagnose()[0].oracle.failure.cause is Cause.LONG_STEPS
