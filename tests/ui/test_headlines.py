"""The Explorer's headline where the measured slope does not show the limit."""

import pytest

from prsgd_core.diagnosis.slope_test import SlopeAmbiguity, Trend
from prsgd_ui.page_model.content import Tone
from prsgd_ui.pages.explorer.headline import build_headline
from prsgd_ui.pages.explorer.remedies import suggest_transient_remedies
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from prsgd_ui.plotting.slope_text import format_slope_ambiguity
from support.explorer import render_headline, run_main_arms


@pytest.mark.parametrize(
    ("fields", "expected_ambiguity"),
    [
        ({"condition_number": 300, "beta": 0.87}, SlopeAmbiguity.NEAR_THRESHOLD),
        ({"condition_number": 300, "beta": 0.9}, SlopeAmbiguity.NEAR_THRESHOLD),
        ({"beta": 0.84}, SlopeAmbiguity.NEAR_THRESHOLD),
        ({"strength": 0.01}, SlopeAmbiguity.TOO_FEW_STEPS),
    ],
)
def test_ambiguous_slope_is_not_reported_as_the_limit(fields, expected_ambiguity):
    settings = ExplorerSettings(**fields).resolve()
    arms = run_main_arms(settings)
    headline = build_headline(settings, arms)
    assert arms.chosen.diagnosis.slope_ambiguity is expected_ambiguity
    assert format_slope_ambiguity(expected_ambiguity, arms.chosen.row) in headline.rest
    assert headline.tone is (Tone.FAILS if arms.chosen.diagnosis.oracle.failure else Tone.NEUTRAL)


@pytest.mark.parametrize(
    ("fields", "expected_phrase"),
    [({"rho": 0.999, "n": 2000}, "is still falling at 1.5"), ({"rho": 0.001}, "is not expected to vanish")],
)
def test_constant_gain_remainder_is_not_reported_as_vanishing(fields, expected_phrase):
    headline, diagnosis = render_headline(way="constant", **fields)
    assert diagnosis.trend is Trend.SHRINKS
    assert expected_phrase in headline.rest
    assert headline.tone is (Tone.FAILS if diagnosis.oracle.failure else Tone.NEUTRAL)


@pytest.mark.parametrize(
    "fields",
    [
        {"condition_number": 1000, "method": "identity"},
        {"condition_number": 1000, "method": "identity", "beta": 0.87},
        {"condition_number": 1000, "method": "identity", "eta0": 0.01},
        {"alpha": 0.95},
        {"strength": 0.99, "beta": 1},
    ],
)
def test_every_transient_remedy_gives_a_conclusive_run(fields):
    settings = ExplorerSettings(replications=16, **fields).resolve()
    assert not settings.assess_transient().can_assess_slope
    headline = build_headline(settings, run_main_arms(settings))
    for label, remedy in suggest_transient_remedies(settings).items():
        assert label in headline.rest
        assert ("automatic" in label) == ("eta0" in fields)
        remedied_settings = remedy.resolve()
        assert remedied_settings.assess_transient().can_assess_slope
        if remedied_settings.n == settings.n:
            diagnosis = run_main_arms(remedied_settings).chosen.diagnosis
            assert diagnosis.slope_warning is None
            assert diagnosis.slope_ambiguity is None
            assert diagnosis.trend is not Trend.NONE
