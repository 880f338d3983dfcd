"""Which interval is recommended, and what the verdicts say of the corrected one."""

from bisect import bisect_left

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from prsgd_core import Experiment, SettingsError, simulate
from prsgd_core.analysis.spoilers import spoilers
from prsgd_core.diagnosis.coverage import PAIR_COUNT, classify_coverage, get_min_mean_coverage
from prsgd_core.diagnosis.messages import format_correction_note, format_recommendation_note
from prsgd_core.diagnosis.recommendation import select_recommendation
from prsgd_core.diagnosis.remedies import RAISE_BETA
from prsgd_core.intervals import INTERVALS

REPLICATIONS, D = 512, 5
DEFAULT_ROW = {
    "arm": "a",
    "n": 1000,
    "burn_in": 0,
    "diverged": 0,
    "caution": "",
    "holds_from": 1000,
    "coverage": 0.95,
    "coverage_se": 0.004,
    "worst_coverage": 0.94,
    "worst_coverage_se": 0.01,
    "relative_width": 1.0,
    "relative_width_se": 0.001,
    "nmse": 1.0,
    "nmse_se": 0.03,
}


def select_row(*rows):
    table = pd.DataFrame([DEFAULT_ROW | row for row in rows])
    return select_recommendation(
        table.assign(verdict=classify_coverage(table, REPLICATIONS, D)), REPLICATIONS, D
    )


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ({"coverage": 0.93}, {"relative_width": 1.9}),
        ({"relative_width": 1.1, "coverage": 0.99}, {}),
        ({"burn_in": 500}, {"relative_width": 1.3}),
        ({"nmse": 1.3}, {"relative_width": 1.02}),
        ({"caution": "a warning"}, {"relative_width": 1.5}),
        ({"coverage": 0.9}, {"coverage": 0.92}),
        ({"coverage": 1, "relative_width": 9}, {"coverage": 0.8}),
        ({"coverage": 0.5}, {"coverage": 0.8, "relative_width": 1.5}),
        ({"diverged": 6}, {"coverage": 0.5}),
        ({"diverged": 1, "nmse": np.inf, "nmse_se": np.inf}, {}),
        ({"coverage": 0.5, "relative_width": np.inf, "relative_width_se": np.inf}, {"coverage": 0.5}),
    ],
)
def test_a_real_difference_outranks_the_fixed_order(loser, winner):
    assert select_row(loser | {"interval": "corrected"}, winner | {"interval": "hulc"}).interval == "hulc"


def test_an_interval_that_is_not_shown_to_hold_gains_nothing_by_being_narrow():
    few = {"coverage_se": 0.04, "worst_coverage_se": 0.08, "worst_coverage": 0.88}
    narrow = few | {"interval": "batch_means", "coverage": 0.92, "relative_width": 0.7}
    assert select_row(narrow, few | {"interval": "plugin"}).interval == "plugin"


def test_an_arm_that_holds_without_the_correction_wins_a_tie():
    rows = [{"arm": arm, "interval": interval} for arm in "ab" for interval in ("oracle", "corrected")]
    assert select_row(*rows).arm == "a"
    rows[0]["coverage"] = 0.5
    assert select_row(*rows).arm == "b"


def make_equal_pairs(rng, true_coverage, arm_count):
    """Return pairs whose measures differ only by chance."""
    means = (rng.random((arm_count * len(INTERVALS), REPLICATIONS, D)) < true_coverage).mean(axis=2)
    pairs = ((arm, interval) for arm in range(arm_count) for interval in INTERVALS)
    return [
        {"arm": arm, "interval": interval, "nmse": rng.normal(1, 0.03)}
        | {"coverage": mean.mean(), "coverage_se": mean.std(ddof=1) / np.sqrt(REPLICATIONS)}
        for (arm, interval), mean in zip(pairs, means, strict=True)
    ]


def test_selection_among_equal_pairs_is_unbiased():
    rng = np.random.default_rng(0)
    selected = pd.DataFrame([select_row(*make_equal_pairs(rng, 0.95, 4)) for _ in range(60)])
    assert abs(selected.coverage.mean() - 0.95) < 3 * selected.coverage.sem()
    # The least of 24 would lie two standard errors low.
    assert 1 - selected.nmse.mean() < 0.03


def test_more_candidates_need_stronger_evidence():
    borderline, poor = (
        {"interval": "hulc", "coverage": get_min_mean_coverage() + 0.017, "coverage_se": 0.0048},
        {"coverage": 0.8},
    )
    others = [poor | {"arm": arm, "interval": "plugin"} for arm in range(40 * PAIR_COUNT)]
    assert select_row(borderline, *others[: PAIR_COUNT - 1]).verdict == "holds"
    assert select_row(borderline, *others)[["interval", "verdict"]].tolist() == ["hulc", "cannot tell"]


def test_recommendation_shares_the_coefficient_risk_among_candidates():
    def get_false_holds_probability(pair_count):
        candidates = [{"arm": arm, "interval": "plugin"} for arm in range(pair_count)]
        critical_count = bisect_left(
            range(REPLICATIONS + 1),
            True,
            key=lambda hits: (
                select_row(*(row | {"worst_coverage": hits / REPLICATIONS} for row in candidates)).verdict
                == "holds"
            ),
        )
        return pair_count * binom.sf(critical_count - 1, REPLICATIONS, 0.88)  # The union bound.

    assert all(0.01 < get_false_holds_probability(pair_count) <= 0.02 for pair_count in (1, 6, 24))


@pytest.fixture(scope="module")
def result():
    arms = [{"label": "feedback", "perturbation": "feedback", "beta": 0.4}, {"label": "plain"}]
    return simulate(Experiment(n=10_000, replications=768, intervals=list(INTERVALS), arms=arms))


def test_where_only_the_corrected_interval_holds_the_verdicts_and_notes_say_so(result):
    verdicts = result.verdicts().query("arm == 'feedback'").set_index("interval")
    assert result.recommendation(arm="feedback")[["interval", "verdict"]].tolist() == ["corrected", "holds"]
    failures = [
        interval.failure for name, interval in result.diagnose()[0].intervals.items() if name != "corrected"
    ]
    assert {(failure.alternative_interval, failure.remedies) for failure in failures} == {
        ("corrected", (RAISE_BETA,))
    }
    corrected_rows = list(result.verdicts().query("interval == 'corrected'").itertuples())
    assert [format_correction_note(row) in result.notes() for row in corrected_rows] == [True, False]
    assert f"{verdicts.coverage['corrected']:.1%}" in format_correction_note(corrected_rows[0])
    assert result.notes()[-1] == format_recommendation_note(corrected_rows[1])


def test_the_corrected_interval_is_not_offered_where_it_fails_too():
    experiment = Experiment(
        n=2000, problem={"kind": "logistic"}, intervals=["corrected"], arms=[{"eta0": 100}]
    )
    result = simulate(experiment)
    assert result.recommendation().verdict == "falls short"
    assert [
        interval.failure.alternative_interval for interval in result.diagnose()[0].intervals.values()
    ] == [None, None]


def test_editing_the_verdicts_does_not_change_the_next_answer(result):
    verdicts = result.verdicts()
    verdicts.changes[0].clear()
    verdicts.loc[:, "verdict"] = "diverged"
    assert result.verdicts().changes[0]
    assert result.recommendation().verdict == "holds"


def test_an_empty_selection_is_rejected(result):
    with pytest.raises(SettingsError, match="intervals is empty"):
        simulate(Experiment(n=100, replications=8, arms=[{}])).recommendation()
    with pytest.raises(SettingsError, match="arm = 'other'"):
        result.recommendation(arm="other")


def test_the_dominant_term_is_the_larger_of_the_true_terms():
    arms = [{"eta0": 0.1}, {"eta0": 30}]
    sizes = {"n": 5000, "checkpoints": [5000], "replications": 32, "taylor": True, "intervals": ["corrected"]}
    result = simulate(Experiment(problem={"kind": "logistic"}, arms=arms, **sizes))
    remainder, taylor = (
        result.scaled_norm(term).mean(axis=(1, 2)) for term in (result.remainder, result.taylor)
    )
    table = spoilers(result)
    assert (
        list(table.spoiler)
        == list(np.where(remainder > taylor, "remainder", "taylor"))
        == ["remainder", "taylor"]
    )
    errors = result.half_widths("corrected") / 1.959964
    shift = np.sqrt((((result.error - result.corrected_error) / errors) ** 2).mean(axis=-1)).mean(axis=(1, 2))
    assert list(table["shift"]) == pytest.approx(shift, rel=1e-5)
