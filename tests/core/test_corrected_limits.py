"""Where the corrected interval fails, the diagnosis names the cause and its remedy works."""

import pytest

from prsgd_core import simulate
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import FAILURE_STATUSES, get_min_mean_coverage
from support.hard_cases import CASES, apply_remedy


@pytest.mark.parametrize("name", CASES)
def test_a_hard_case_holds_or_is_diagnosed_and_remedied(name):
    experiment, cause = CASES[name]
    before = simulate(experiment).recommendation()
    assert before.cause == cause
    if not cause:
        assert before.verdict == "holds"
        return
    assert before.verdict in FAILURE_STATUSES
    after = simulate(apply_remedy(experiment, before)).recommendation()
    assert after.verdict not in FAILURE_STATUSES
    assert after.coverage > get_min_mean_coverage()


def test_under_heavy_tails_the_oracle_overcovers():
    verdicts = simulate(CASES["t noise, 2.1 degrees"][0]).verdicts()
    oracle, corrected = verdicts.itertuples()
    assert oracle.coverage - 0.95 > 3 * oracle.coverage_se
    assert abs(corrected.coverage - 0.95) < 3 * corrected.coverage_se
    assert corrected.relative_width + 3 * corrected.relative_width_se < 1


def test_bad_steps_on_too_few_rows_are_given_both_remedies():
    experiment = CASES["linear, a level in 0.2% of rows"][0].replace(arms=[{"eta0": 30}], replications=256)
    before = simulate(experiment).recommendation()
    assert (before.cause, before.changes["eta0"]) == (Cause.LONG_STEPS, "auto")
    assert simulate(apply_remedy(experiment, before).replace(n=1000)).recommendation().undefined > 0
    assert simulate(apply_remedy(experiment, before)).recommendation().verdict not in FAILURE_STATUSES
