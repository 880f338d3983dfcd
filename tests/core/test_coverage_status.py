"""The size and power of the coverage test, and its convergence as replications grow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from prsgd_core import Experiment, TableProblem, simulate
from prsgd_core.analysis.spoilers import spoilers
from prsgd_core.diagnosis.coverage import CoverageStatus, classify_coverage, estimate_required_replications
from prsgd_core.measurements.widths import winsorize_widths
from prsgd_core.statistics import estimate_mean

# The coverage of one coefficient at which "holds" may be given once in 50, and the least that may hold.
LIMITS_BY_LEVEL = {0.5: (0.43, 0.45), 0.8: (0.688, 0.72), 0.95: (0.88, 0.9), 0.99: (0.976, 0.98)}


def classify_rows(replications, d=1000, level=0.95, pair_count=1, **columns):
    defaults = {"coverage": 1.0, "coverage_se": 1e-6, "relative_width": 1.0, "diverged": 0}
    return classify_coverage(pd.DataFrame(defaults | columns), replications, d, level, pair_count)


def get_holding_counts(replications, level):
    """Return the hit counts of one coefficient that hold in the least favourable case: all others cover."""
    hit_counts = np.arange(replications + 1)
    statuses = classify_rows(
        replications, level=level, coverage=1 - 1e-4, worst_coverage=hit_counts / replications
    )
    return hit_counts[statuses == CoverageStatus.HOLDS]


@pytest.mark.parametrize("level", LIMITS_BY_LEVEL)
def test_exact_size_is_at_most_two_percent_and_no_larger_region_has_that_size(level):
    unacceptable, floor = LIMITS_BY_LEVEL[level]
    for replications in (*range(1, 400, 23), 80, 128, 256, 384, 512, 640, 1024, 4096):
        counts = get_holding_counts(replications, level)
        assert binom.pmf(counts, replications, unacceptable).sum() <= 0.02
        if replications >= 512:
            next_count = counts.min() - 1
            assert list(counts) == list(range(next_count + 1, replications + 1))
            next_size = binom.sf(next_count - 1, replications, unacceptable)
            assert next_size > 0.02 or next_count / replications < floor + 1e-12


@pytest.mark.parametrize(("d", "pair_count"), [(1, 1), (5, 1), (11, 24), (100, 24)])
def test_required_replications_are_the_least_with_the_target_power(d, pair_count):
    def measure_power(replications):
        coverages = np.random.default_rng(0).binomial(replications, 0.95, (2000, d)) / replications
        mean = coverages.mean(axis=1)
        columns = {"coverage": mean, "coverage_se": np.sqrt(mean * (1 - mean) / (replications * d))}
        statuses = classify_rows(
            replications, d, pair_count=pair_count, worst_coverage=coverages.min(axis=1), **columns
        )
        return np.mean(statuses == CoverageStatus.HOLDS)

    required = estimate_required_replications(d, pair_count=pair_count)
    tolerance = 3 * np.sqrt(0.95 * 0.05 / 2000)
    assert measure_power(required) > 0.95 - tolerance
    assert measure_power(required - 128) < 0.95 + tolerance


def test_one_undercovering_coefficient_among_thirteen_seldom_holds():
    """Disjoint groups of 128 replications of one simulation are independent runs."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(1000, 12))).add_prefix("x")
    frame = frame.assign(lognormal=rng.lognormal(sigma=2.5, size=1000), y=rng.normal(size=1000))
    problem = TableProblem(data=frame, response="y", model="linear")
    group_count, n = 150, 1000
    experiment = Experiment(
        n=n,
        checkpoints=[n],
        replications=128 * group_count,
        problem=problem,
        intervals=["corrected"],
        arms=[{}],
    )
    result = simulate(experiment, workers=1)
    covered = (abs(result.centres("corrected")) <= result.half_widths("corrected"))[0, :, 0]
    assert 0.86 < covered.mean(axis=0).min() < 0.885
    groups = covered.reshape(group_count, 128, -1)
    mean, error = estimate_mean(groups.mean(axis=2).T)
    worst = groups.mean(axis=1).min(axis=1)
    statuses = classify_rows(128, 14, coverage=mean, coverage_se=error, worst_coverage=worst)
    limit = binom.ppf(0.99, group_count, 0.02)
    assert np.sum(statuses == CoverageStatus.HOLDS) <= limit < np.sum(worst >= 0.9)


def test_rare_singular_hessians_do_not_change_the_status():
    """The level is in 1% of the rows, so 0.24% of the replications have not drawn it after 600 steps."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=["a", "b", "y"])
    is_rare = np.arange(1000) < 10
    frame = frame.assign(rare=is_rare, y=frame.y * np.where(is_rare, 0.05, 1))
    experiment = Experiment(
        n=600,
        checkpoints=[600],
        replications=4096,
        problem=TableProblem(data=frame, response="y", model="linear"),
        intervals=["corrected"],
        arms=[{"method": "sa_ons"}],
    )
    result = simulate(experiment, workers=1)
    row, widths = result.recommendation(), 2 * result.half_widths("corrected")[0, :, 0].mean(axis=-1)
    assert row.undefined == np.isnan(widths).sum() > 0
    assert (row.verdict, row.holds_from) == ("holds", 600)
    assert row.nmse == pytest.approx(1, abs=3 * row.nmse_se)
    assert result.final.width_corrected.item() == pytest.approx(np.nanmean(widths))
    assert row.relative_width == pytest.approx(np.nanmean(widths) / result.final.width.item())
    assert np.isfinite(result.final.remainder_hat.item())
    assert spoilers(result).spoiler.item() != "unknown"


@pytest.fixture(scope="module")
def healthy_result():
    experiment = Experiment(
        n=2000, checkpoints=[1000, 2000], replications=1024, intervals=["plugin", "corrected"], arms=[{}]
    )
    return simulate(experiment, workers=1)


def inject_divergence(result, diverged_count):
    error = result.error.copy()
    error[:, :diverged_count] = np.inf
    return replace(result, error=error)


@pytest.mark.parametrize(("diverged_count", "expected"), [(1, "holds"), (10, "holds"), (11, "diverged")])
def test_divergence_is_a_miss_up_to_one_percent(healthy_result, diverged_count, expected):
    result = inject_divergence(healthy_result, diverged_count)
    row, healthy_row = result.recommendation(), healthy_result.recommendation()
    assert (row.verdict, row.diverged, row.undefined, row.nmse) == (expected, diverged_count, 0, np.inf)
    assert row.coverage < healthy_row.coverage
    assert (result.rates().measured.item() == "fails") == (expected == "diverged")
    assert (spoilers(result).spoiler.iloc[-1] == "unknown") == (expected == "diverged")
    if expected == "holds":
        assert row.holds_from == healthy_row.holds_from
        assert row.relative_width == pytest.approx(healthy_row.relative_width, abs=row.relative_width_se)
    else:
        assert row.relative_width == np.inf


@pytest.mark.parametrize("outlier", [np.nan, np.inf, 1e12])
def test_one_replication_cannot_determine_the_mean_width(outlier):
    widths = np.r_[outlier, np.ones(999)][:, None]
    mean, error = estimate_mean(winsorize_widths(widths))
    assert (mean.item(), error.item()) == pytest.approx((1.009, 0.009) if outlier == 1e12 else (1, 0))


def test_mean_width_is_infinite_if_no_interval_is_defined():
    assert estimate_mean(winsorize_widths(np.full((8, 1), np.nan))) == (np.inf, np.inf)


def test_tables_store_statuses_as_plain_strings(healthy_result):
    statuses = [*healthy_result.verdicts().verdict, healthy_result.recommendation().verdict]
    assert {type(status) for status in statuses} == {str}
    assert set(statuses) <= set(CoverageStatus)
