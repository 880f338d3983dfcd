"""The coverage status, the cause of a failure, and the effect of its remedy."""

import numpy as np
import pandas as pd
import pytest

from prsgd_core import Experiment, TableProblem, simulate
from prsgd_core.diagnosis.assessment import BurnInWarning
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import (
    FAILURE_STATUSES,
    MEAN_RISK,
    classify_coverage,
    get_min_mean_coverage,
    select_final_rows,
)
from prsgd_core.intervals import INTERVALS
from prsgd_core.tuning.transient import Precondition
from support import real_tables
from support.hard_cases import CASES, apply_remedy


def classify_synthetic_runs(true_coverage, replications, d, joint_fraction=0, run_count=500):
    """Classify synthetic runs in which the fraction `joint_fraction` of misses affects all d intervals."""
    rng = np.random.default_rng(0)
    joint_miss_rate = joint_fraction * (1 - np.max(true_coverage))
    covered = rng.random((run_count, replications, d)) < true_coverage / (1 - joint_miss_rate)
    covered &= rng.random((run_count, replications, 1)) >= joint_miss_rate
    means = covered.mean(axis=2)
    rows = {
        "coverage": means.mean(axis=1),
        "coverage_se": means.std(axis=1, ddof=1) / np.sqrt(replications),
        "worst_coverage": covered.mean(axis=1).min(axis=1),
    }
    return classify_coverage(pd.DataFrame(rows).assign(relative_width=1, diverged=0), replications, d)


@pytest.mark.parametrize("replications", [8, 16, 72, 384])
@pytest.mark.parametrize(("d", "joint_fraction"), [(1, 0), (30, 0), (30, 0.9)])
def test_undercovering_intervals_rarely_hold(replications, d, joint_fraction):
    assert (
        np.mean(
            classify_synthetic_runs(get_min_mean_coverage() - 0.001, replications, d, joint_fraction)
            == "holds"
        )
        <= 3 * MEAN_RISK
    )


@pytest.mark.parametrize(("d", "replications"), [(3, 1024), (11, 384), (50, 512)])
def test_a_true_95_percent_holds_and_never_falls_short(d, replications):
    statuses = classify_synthetic_runs(0.95, replications, d)
    assert np.mean(statuses == "holds") > 0.95
    assert "falls short" not in statuses


def test_one_undercovering_coefficient_among_many_is_detected():
    statuses = classify_synthetic_runs(np.r_[0.68, np.full(29, 0.955)], 128, 30)
    assert "holds" not in statuses
    assert np.mean(statuses == "falls short") > 0.95


def test_holds_from_starts_the_final_run_of_holds():
    def get_holds_from(*statuses):
        steps = 100 * 10 ** np.arange(len(statuses))
        return select_final_rows(
            pd.DataFrame({"arm": "a", "interval": "plugin", "n": steps, "verdict": statuses})
        ).holds_from[0]

    assert get_holds_from("holds", "cannot tell", "holds", "holds") == 10_000
    assert get_holds_from("holds", "holds") == 100
    assert np.isnan(get_holds_from("holds", "too wide"))


def test_the_table_follows_its_definitions():
    problem = real_tables.load_problem("spector")
    arms = [{"eta0": 1}, {"eta0": 0.3, "burn_in": 200}]
    result = simulate(
        Experiment(n=900, checkpoints=[100, 900], problem=problem, intervals=list(INTERVALS), arms=arms)
    )
    table, half_widths = result.coverage(level=0.8), result.half_widths("hulc", 0.8)[1, :, 1]
    row, coverages = table.iloc[-1], (abs(result.centres("hulc", 0.8)[1, :, 1]) <= half_widths).mean(axis=0)
    assert list(table.n) == [100] * 7 + [900] * 14
    assert (row.worst_coverage, row.worst_term) == (coverages.min(), problem.terms[coverages.argmin()])
    assert row.coverage == pytest.approx(coverages.mean())
    assert row.relative_width == pytest.approx(
        half_widths.mean() / result.half_widths("oracle", 0.8)[1, 0, 1].mean()
    )


def test_an_interval_that_covers_by_its_width_does_not_hold():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["x", "y"])
    problem = TableProblem(data=frame.assign(y=frame.y + 100 * frame.x), response="y", model="linear")
    arms = [{"eta0": 3, "max_step": 0.2}]
    verdicts = simulate(
        Experiment(n=2000, problem=problem, intervals=["random_scaling"], arms=arms)
    ).verdicts()
    assert verdicts.coverage[1] > 0.95
    assert (verdicts.verdict[1], verdicts.cause[1]) == ("too wide", Cause.TRANSIENT)


SKEWED = {"noise": "skewed", "intercept": True}


@pytest.mark.parametrize(
    ("problem", "arm", "cause"),
    [
        ({}, {"eta0": 0.01}, Cause.TRANSIENT),
        ("longley", {"method": "sa_ons", "burn_in": 0}, Cause.TRANSIENT),
        ("fair", {"method": "sa_ons", "eta0": 0.03}, Cause.TRANSIENT),
        ("longley", {}, Cause.CONDITIONING),
        ("longley", {"method": "sa_rmsprop"}, Cause.CONDITIONING),
        ({"d": 10, "correlation": 0.9}, {"method": "adam"}, Cause.CONDITIONING),
        ({}, {"eta0": 4}, Cause.LONG_STEPS),
        ({}, {"eta0": 50}, Cause.LONG_STEPS),
        ("anes96", {"method": "sa_ons", "eta0": 2, "max_step": 0.05, "ridge": 0.01}, Cause.LONG_STEPS),
        (
            {},
            {"method": "sa_rmsprop", "perturbation": "feedback", "beta": 0.5},
            Cause.UNSTABILIZED_PRECONDITIONER,
        ),
        (
            {},
            {"method": "sa_rmsprop", "gain": "constant", "gain_scale": 0.999, "ridge": 0.02},
            Cause.UNSTABILIZED_PRECONDITIONER,
        ),
        (SKEWED, {"method": "classic_rmsprop", "decay": 0.9}, Cause.UNSTABILIZED_PRECONDITIONER),
        ("anes96", {"method": "sa_ons", "gain_scale": 0.01}, Cause.TRANSIENT),
        (SKEWED, {"clip": 0.3}, Cause.CLIPPING),
    ],
)
def test_a_failure_names_its_cause_and_the_remedy_works(problem, arm, cause):
    problem = real_tables.load_problem(problem) if isinstance(problem, str) else problem
    experiment = Experiment(n=20_000, replications=256, problem=problem, arms=[arm])
    before = simulate(experiment).verdicts().iloc[0]
    assert (before.verdict in FAILURE_STATUSES, before.cause) == (True, cause)
    after = simulate(apply_remedy(experiment, before)).verdicts().iloc[0]
    assert after.verdict not in FAILURE_STATUSES
    assert after.coverage > before.coverage + 3 * np.hypot(before.coverage_se, after.coverage_se)


def test_batch_means_failure_is_attributed_to_the_interval_when_the_oracle_holds():
    verdicts = simulate(
        Experiment(n=20_000, replications=256, intervals=list(INTERVALS), arms=[{}])
    ).verdicts()
    assert dict(verdicts[verdicts.cause != ""][["interval", "cause"]].to_numpy()) == {
        "batch_means": Cause.SHORT_PATH
    }


def test_hulc_failure_is_attributed_to_its_short_runs():
    experiment = Experiment(
        n=5000, replications=384, problem={"kind": "breast_cancer"}, intervals=["hulc"], arms=[{}]
    )
    failure = simulate(experiment).diagnose()[0].intervals["hulc"].failure
    assert (failure.cause, failure.alternative_interval) == (Cause.SHORT_SEPARATE_RUNS, "plugin")
    assert simulate(experiment.replace(intervals=["plugin"])).recommendation().verdict == "holds"


def test_a_plug_in_that_fails_too_is_not_the_remedy():
    experiment = CASES["least squares, d = 20, 10 rows"][0].replace(intervals=["plugin", "batch_means"])
    result = simulate(experiment)
    assert list(result.verdicts().cause) == ["", Cause.TOO_FEW_ROWS, Cause.SHORT_PATH]
    assert result.diagnose()[0].intervals["batch_means"].failure.alternative_interval is None


def test_a_level_that_some_runs_never_draw_is_named_and_the_remedy_forms_the_interval():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)), columns=["x", "y"])
    problem = TableProblem(data=frame.assign(rare=np.arange(1000) < 2), response="y", model="linear")
    experiment = Experiment(
        n=1000, replications=512, problem=problem, intervals=["plugin"], arms=[{"method": "sa_ons"}]
    )
    before = simulate(experiment).verdicts().iloc[1]
    assert (before.cause, before.undefined > 0) == (Cause.RARE_ROWS, True)
    after = simulate(experiment.replace(n=before.changes["n"])).verdicts().iloc[1]
    assert (after.undefined, after.relative_width < 2) == (0, True)


def test_possibly_accidental_coverage_has_a_warning():
    arms = [{}, {"burn_in": 4990}, {"eta0": 0.01}]
    result = simulate(Experiment(n=5000, intervals=["corrected"], arms=arms))
    default, long_burn_in, short_steps = (diagnosis.oracle.warning for diagnosis in result.diagnose())
    assert (default, long_burn_in) == (None, BurnInWarning.SHORT_AVERAGE)
    assert isinstance(short_steps, Precondition)
    assert result.verdicts().caution.astype(bool).tolist() == [False, False, True, False, True, False]


def test_undercoverage_is_detected_at_a_low_level():
    experiment = Experiment(n=20_000, replications=1024, intervals=["batch_means"], arms=[{}])
    assert list(simulate(experiment).verdicts(0.5).verdict == "falls short") == [False, True]
