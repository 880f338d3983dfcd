"""The page on Proposition 3.5."""

from itertools import product

import numpy as np
import pytest

from prsgd_core.theory.construction_slopes import compute_limit_slope
from prsgd_core.theory.proposition import Construction
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.proposition import exact
from prsgd_ui.pages.proposition.mechanisms import MECHANISM_LABELS, ConstructionMismatch
from prsgd_ui.pages.proposition.settings import PropositionSettings
from support import pages

PROPOSITION = PAGES["proposition"]
SMALL_SIZES = {"n": 2000, "replications": 8}


def get_arm_summaries(outputs):
    return {arm.name: arm for arm in outputs["four ways"].data.arms}


def test_each_mechanism_is_drawn_against_a_baseline_with_its_steps():
    fields = {"method": "sa_ons", "d": 20, "condition_number": 100, "alpha": 0.6, "strength": 0.8}
    _, outputs, content = pages.render_page(PROPOSITION, fields | {"n": 2000, "replications": 2})
    summaries = get_arm_summaries(outputs)
    charts = pages.get_charts(content)
    assert summaries["gain"].arm.eta0 < summaries["feedback"].arm.eta0 / 10
    for name in MECHANISM_LABELS:
        (baseline,) = (
            summary
            for summary in summaries.values()
            if summary.name not in MECHANISM_LABELS
            and summary.arm.resolved_steps == summaries[name].arm.resolved_steps
        )
        drawn_remainders = list(pages.get_series(charts[name], "baseline").values())
        assert drawn_remainders == pytest.approx(list(baseline.rows.scaled_remainder), rel=1e-4)
    assert [name for name in MECHANISM_LABELS if "inconclusive" in charts[name].title] == ["gain"]
    assert "With a gain exponent this run is inconclusive" in content.headline.rest
    assert "a gain exponent (" not in content.headline.rest


@pytest.mark.parametrize(
    ("fields", "expected_answer", "expected_phrase"),
    [
        ({}, "No, by measurement.", "or a gain exponent ("),
        ({}, "No, by measurement.", "and grows with feedback"),
        (SMALL_SIZES | {"beta": 1}, "Drag β below 0.85 to see.", "the construction's √n‖Rₙ‖ shrinks"),
        (
            SMALL_SIZES | {"alpha": 0.99},
            "These runs cannot say.",
            "Every run of real SGD here is inconclusive",
        ),
        (
            {"n": 20_000, "replications": 32, "method": "identity"},
            "No, by measurement.",
            "With a gain exponent this run is inconclusive",
        ),
    ],
)
def test_necessity_is_answered_only_by_conclusive_runs(fields, expected_answer, expected_phrase):
    _, _, content = pages.render_page(PROPOSITION, fields)
    assert content.headline.lead == f"Tight? Yes, by proof. Necessary? {expected_answer}"
    assert expected_phrase in content.headline.rest


@pytest.mark.parametrize(
    ("fields", "name", "expected_mismatch"),
    [
        ({}, "gain", None),
        ({}, "feedback", None),
        ({"method": "identity"}, "gain", ConstructionMismatch.NO_GAIN),
        ({"c_m": 0}, "alternating", ConstructionMismatch.NO_PERTURBATION),
        ({"eta0": 3, "m0": 0.1, "alpha": 0.51, "d": 20}, "feedback", ConstructionMismatch.CAPPED_STEPS),
    ],
)
def test_mismatch_with_the_construction_follows_from_the_settings(fields, name, expected_mismatch):
    assert PropositionSettings(**fields).build_mechanisms()[name].find_mismatch(n=10_000) is expected_mismatch


@pytest.mark.parametrize(
    ("c_m", "m0", "eta0"), [(0.5, 1, 1), (0, 1, 1), (1.5, 2, 3), (0.1, 0.4, 0.3), (2, 0.1, 1)]
)
def test_alternating_arm_has_the_constructions_effective_step_size(c_m, m0, eta0):
    settings = PropositionSettings(c_m=c_m, m0=m0, eta0=eta0, **SMALL_SIZES)
    arm = settings.build_mechanisms()["alternating"].arm
    t = np.arange(1.0, 200)
    strength = arm.strength if arm.perturbation == "alternating" else 0
    increments = np.where(t > 1, strength * (-1) ** t * t**-arm.beta, 0)
    expected_steps = eta0 / (m0 + np.cumsum(settings.construction.compute_increments(t)))
    assert arm.eta0 / (1 + np.cumsum(increments)) == pytest.approx(expected_steps)


def test_zero_c_m_runs_the_baseline_and_claims_no_tightness():
    _, outputs, content = pages.render_page(PROPOSITION, SMALL_SIZES | {"c_m": 0})
    remainders = {name: arm.final_row.scaled_remainder for name, arm in get_arm_summaries(outputs).items()}
    assert remainders["alternating"] == remainders["feedback"] == remainders["baseline"] != remainders["gain"]
    assert content.headline.lead.startswith("Tight? A fixed Mₜ cannot show it.")
    assert "an alternating Mₜ (" not in content.headline.rest
    assert "Mₜ is fixed" in pages.get_charts(content)["sequences"].title


@pytest.mark.parametrize(
    ("fields", "expected_phrases"),
    [
        ({}, ["The size of the error Δₜ acts only on (a)"]),
        ({"c_m": 2}, ["the 2 shown"]),
        ({"m0": 2}, ["η₀/m₀ = 0.5", "A larger η₀ or a smaller m₀"]),
        ({"eta0": 3, "m0": 0.1}, ["steps are capped until"]),
        ({"strength": 0.8}, ["the constants above do not reach them"]),
    ],
)
def test_page_states_which_constants_the_real_runs_do_not_use(fields, expected_phrases):
    _, _, content = pages.render_page(PROPOSITION, fields | SMALL_SIZES)
    for phrase in expected_phrases:
        assert phrase in content.headline.rest + content.sections[1].text


@pytest.mark.parametrize(
    ("fields", "expected_phrase"),
    [
        ({"beta": 0.8, "c_m": 0.05}, "The curve still falls at n = 100,000"),
        ({"beta": 0.7, "c_m": 0.05}, "The curve falls until about n = "),
        ({"alpha": 0.99, "c_m": 0}, "The curve rises until about n = "),
    ],
)
def test_headline_explains_a_trend_opposite_to_the_limit(fields, expected_phrase):
    _, _, content = pages.render_page(PROPOSITION, fields | SMALL_SIZES)
    assert expected_phrase in content.headline.rest


def test_explanations_of_an_opposite_trend_match_the_terms():
    explained_directions = set()
    for alpha, beta, c_m in product((0.51, 0.7, 0.99), (0.7, 0.85, 1, 1.2), (0, 0.05, 2)):
        construction = Construction(alpha=alpha, beta=beta, c_m=c_m, checkpoints=exact.CHECKPOINTS)
        terms = exact.compute_terms(construction)
        explanation = exact.format_opposite_trend(construction)
        if exact.fit_slope(construction) < 0 <= round(compute_limit_slope(construction), 6):
            assert "falls" in explanation
        if "falls" in explanation:
            explained_directions.add("falls")
            assert terms.dynamic_term.is_monotonic_increasing
        if "rises" in explanation:
            explained_directions.add("rises")
            # The total lies below its two leading powers of n by a constant over √n.
            n = terms.n[-10:]
            exponent = (alpha + 1) / 2 - beta
            increments = construction.compute_increments(np.arange(1.0, 10**5))
            limit_m = construction.m0 + np.cumsum(increments)[-2:].mean()
            leading_terms = c_m * n**exponent / (exponent + 0.5) + limit_m * n ** ((alpha - 1) / 2)
            scaled_deficit = (leading_terms - terms.total[-10:]) * np.sqrt(n)
            assert 0 < 0.95 * scaled_deficit.max() < scaled_deficit.min()
    assert explained_directions == {"falls", "rises"}
