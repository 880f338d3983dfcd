"""The Optimisers page: the classic optimisers' bias, and its two remedies."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prsgd_core import simulate
from prsgd_core.analysis import bias
from prsgd_core.diagnosis.assessment import IntervalDiagnosis
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.diagnosis.messages import format_warning
from prsgd_core.diagnosis.remedies import Failure
from prsgd_ui.page_model.content import Tone
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.optimisers.headline import Reliability, classify_reliability
from prsgd_ui.pages.optimisers.page import FIXED_DECAY_REQUEST, RISING_DECAY_REQUEST
from prsgd_ui.pages.optimisers.settings import OptimisersSettings
from prsgd_ui.pages.your_data.page import load_example_table
from support import pages

PAGE = PAGES["optimisers"]
SMALL_SETTINGS = {"n": 2000, "replications": 8}
PREDICTABLE_FAILURE_TEXT = "SA-RMSProp fails here too"


def test_headline_reports_the_tracked_coefficients_coverage():
    settings, outputs, content = pages.render_page(PAGE, {})
    assert content.headline.lead == f"Adam: {Reliability.BIASED}. RMSProp: {Reliability.FAILS}."
    assert content.headline.tone is Tone.FAILS
    table = load_example_table()
    index = bias.find_most_biased_coefficient(table.population)
    term = table.design.terms[index].replace("_", " ")
    assert term in pages.get_charts(content)["bias"].y["title"]["text"]
    rmsprop = outputs[FIXED_DECAY_REQUEST].data.get_arm("classic_rmsprop").arm
    result = simulate(settings.build_fixed_decay_experiment().replace(arms=[rmsprop], intervals=()))
    is_covered = abs(result.standardised[0, :, -1]) < stats.norm.ppf(0.975)
    assert is_covered[:, index].mean() < is_covered.mean() - 0.1
    assert f"{is_covered[:, index].mean():.1%} ± " in content.headline.rest
    assert PREDICTABLE_FAILURE_TEXT not in content.headline.rest


def test_headline_and_caption_report_the_transient_when_sa_rmsprop_fails():
    _, outputs, content = pages.render_page(PAGE, {"eta0": 0.001, "n": 2000})
    diagnosis = outputs[FIXED_DECAY_REQUEST].data.get_arm("sa_rmsprop").diagnosis
    assert diagnosis.oracle.failure.cause is Cause.TRANSIENT
    assert f"{PREDICTABLE_FAILURE_TEXT}, from the transient: raise η₀" in content.headline.rest
    assert diagnosis.inconclusive_reason
    assert format_warning(diagnosis.inconclusive_reason) in content.sections[0].caption


@pytest.mark.parametrize(
    ("status", "offset", "expected"),
    [
        (CoverageStatus.UNDERCOVERS, 0.0, Reliability.FAILS),
        (CoverageStatus.HOLDS, -0.4, Reliability.BIASED),
        (CoverageStatus.HOLDS, 0.2, Reliability.NO_FAILURE_FOUND),
        (CoverageStatus.INCONCLUSIVE, 0.2, Reliability.INCONCLUSIVE),
    ],
)
def test_reliability_follows_the_coverage_status_and_the_bias(status, offset, expected):
    failure = Failure(Cause.UNEXPLAINED) if status is CoverageStatus.UNDERCOVERS else None
    diagnosis = IntervalDiagnosis(status, failure, warning=None)
    assert classify_reliability(diagnosis, pd.Series({"offset": offset, "offset_se": 0.1})) is expected


def test_both_remedies_restore_coverage_at_the_defaults():
    _, outputs, content = pages.render_page(PAGE, {})
    fixed, rising = outputs[FIXED_DECAY_REQUEST].data, outputs[RISING_DECAY_REQUEST].data
    adam_row = fixed.get_final_bias_row(fixed.get_arm("adam"))
    rmsprop_row = fixed.get_final_bias_row(fixed.get_arm("classic_rmsprop"))
    for row in (adam_row, rmsprop_row):
        assert abs(row.offset) > 3 * row.offset_se
        assert abs(row.offset_corrected) < 3 * row.offset_corrected_se
        assert abs(row.watched_corrected - 0.95) < 3 * row.watched_corrected_se
    rising_row = rising.get_final_bias_row(rising.get_arm(0.8))
    assert abs(rising_row.watched - 0.95) < 3 * rising_row.watched_se
    assert f"subtracted it covers {adam_row.watched_corrected:.1%} ± " in content.headline.rest
    assert f"γ = 0.8, {rising_row.watched:.1%} ± " in content.headline.rest
    assert "That is above ½" in pages.get_charts(content)["growth-by-gamma"].note


def test_decay_exponent_stops_need_no_new_request():
    settings, outputs, _ = pages.render_page(PAGE, {})
    changed_settings = settings.replace(decay_exponent=0.3)
    assert PAGE.build_requests(changed_settings) == PAGE.build_requests(settings)
    assert "γ = 0.3, 0.0%" in PAGE.build_content(changed_settings, outputs).headline.rest


def test_decay_exponent_between_stops_gets_an_arm():
    _, _, content = pages.render_page(PAGE, SMALL_SETTINGS | {"decay_exponent": 0.55})
    assert 0.55 in pages.get_series(pages.get_charts(content)["growth-by-gamma"], "measured")


def test_decay_threshold_is_drawn_only_with_answers_and_skewed_noise():
    _, _, skewed = pages.render_page(PAGE, {})
    _, _, symmetric = pages.render_page(PAGE, {"problem": "symmetric", "n": 50_000, "replications": 16})
    assert "derived" in json.dumps(skewed.to_json())
    assert "derived" not in json.dumps(skewed.to_json(answers=False))
    assert "derived" not in json.dumps(symmetric.to_json())
    assert "crosses zero" in pages.get_charts(skewed)["growth-by-gamma"].note
    assert "crosses zero" not in pages.get_charts(symmetric)["growth-by-gamma"].note


@pytest.mark.parametrize("values", [{"eta0": 1e6, "max_step": 1e6}, {"n": 1000, "replications": 2}])
def test_content_is_valid_json_at_the_bounds_of_the_fields(values):
    _, _, content = pages.render_page(PAGE, SMALL_SETTINGS | values)
    json.dumps(content.to_json(), allow_nan=False)


def test_remainder_estimates_the_whole_bias_with_less_noise_on_least_squares():
    settings = OptimisersSettings(problem="skewed", n=20_000, replications=64).resolve()
    result = simulate(settings.build_rising_decay_experiment())
    remainder_rows = bias.measure_remainder_bias(result, 0)
    final_rows = bias.coefficient_bias(result, 0).merge(remainder_rows).query("n == 20_000")
    assert (abs(final_rows.offset - final_rows.remainder_offset) < 3 * final_rows.offset_se).all()
    assert (final_rows.remainder_offset_se < final_rows.offset_se / 2).all()
    window_rows = remainder_rows.query("arm == arm[0] and n >= 20_000 / 30")
    expected_slope = np.polyfit(np.log(window_rows.n), np.log(abs(window_rows.remainder_offset)), 1)[0]
    assert bias.fit_bias_growth(result, 0).growth[0] == pytest.approx(expected_slope)


@pytest.mark.parametrize(
    ("slopes", "expected_bracket"),
    [
        ([0.2, np.nan, -0.2], (1, 3)),
        ([0.2, -0.2, 0.2], None),
        ([-0.2, -0.2, -0.2], None),
        ([np.nan] * 3, None),
    ],
)
def test_sign_change_requires_growth_below_it_and_none_above(slopes, expected_bracket):
    growth = pd.DataFrame({"growth": slopes, "growth_se": 0.01})
    assert bias.find_growth_sign_change([1, 2, 3], growth) == expected_bracket
