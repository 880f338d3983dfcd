"""Headlines, captions and downloads agree with `Result.verdicts` and `Result.rates` of their experiment."""

import io

import pandas as pd
import pytest

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis.coverage import FAILURE_STATUSES, CoverageStatus
from prsgd_core.diagnosis.messages import format_cause_clause, format_remedy
from prsgd_core.diagnosis.remedies import Failure, RemedyKind
from prsgd_core.diagnosis.slope_test import Trend
from prsgd_ui.page_model.content import Tone
from prsgd_ui.page_model.exports import to_csv
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.explorer.headline import build_headline
from prsgd_ui.pages.explorer.remedies import select_applicable_remedies
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.opened_file import OpenedFilePage
from prsgd_ui.pages.proposition.mechanisms import MECHANISM_LABELS
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from prsgd_ui.pages.shared.row_text import format_coverage
from prsgd_ui.plotting.slope_text import format_slope
from support import pages
from support.explorer import render_headline, run_main_arms

EXPLORER = PAGES["explorer"]
PROPOSITION = PAGES["proposition"]


def simulate_download(page, settings):
    """Return the oracle's rows of `verdicts` and the rows of `rates`, by arm, for the page's download."""
    (experiment,) = page.build_experiments(settings).values()
    result = simulate(experiment)
    return result.verdicts().query("interval == 'oracle'").set_index("arm"), result.rates().set_index("arm")


def get_inconclusive_reason(rates_row):
    return rates_row.reason if rates_row.verdict == "cannot judge" else ""


def assert_csv_matches(page, settings, outputs, verdicts, rates):
    table = pd.read_csv(io.BytesIO(to_csv(page.build_table(settings, outputs))))
    final_rows = table[table.n == settings.n].set_index("arm").loc[verdicts.index]
    for expected_table, columns in ((verdicts, ["coverage", "coverage_se"]), (rates, ["slope", "slope_se"])):
        pd.testing.assert_frame_equal(final_rows[columns], expected_table[columns], check_dtype=False)


@pytest.mark.parametrize(("replications", "expected_coverage"), [(64, 0.919), (128, 0.914)])
def test_explorer_tone_is_neutral_where_coverage_is_inconclusive(replications, expected_coverage):
    """The remainder shrinks here, but this coverage does not show that the intervals hold."""
    settings = ExplorerSettings(alpha=0.9, beta=1, condition_number=1, replications=replications).resolve()
    arms = run_main_arms(settings)
    headline = build_headline(settings, arms)
    verdict_row = simulate(settings.build_main_experiment()).verdicts().iloc[0]
    assert verdict_row.coverage == pytest.approx(expected_coverage, abs=0.0005)
    assert verdict_row.verdict == CoverageStatus.INCONCLUSIVE
    assert headline.tone is Tone.NEUTRAL
    assert arms.chosen.diagnosis.trend is Trend.SHRINKS
    assert f"{Trend.SHRINKS} (slope {format_slope(arms.chosen.row)})" in headline.rest
    assert format_coverage(verdict_row) in headline.rest
    assert f"{settings.replications} replications are too few" in headline.rest


@pytest.mark.parametrize(
    ("fields", "expected_status", "expected_tone"),
    [
        ({"beta": 0.5}, CoverageStatus.UNDERCOVERS, Tone.FAILS),
        ({"beta": 1.1}, CoverageStatus.INCONCLUSIVE, Tone.NEUTRAL),
        ({"way": "alternating", "replications": 1024}, CoverageStatus.HOLDS, Tone.HOLDS),
        ({"beta": 0.75, "replications": 16, "strength": 0.5}, CoverageStatus.INCONCLUSIVE, Tone.FAILS),
        ({"eta0": 0.01}, CoverageStatus.UNDERCOVERS, Tone.NEUTRAL),
        ({"eta0": 50, "max_step": 50}, CoverageStatus.DIVERGED, Tone.NEUTRAL),
        ({"eta0": 3.5, "max_step": 3.5, "method": "identity"}, CoverageStatus.UNDERCOVERS, Tone.NEUTRAL),
    ],
    ids=str,
)
def test_explorer_agrees_with_the_result(fields, expected_status, expected_tone):
    settings, outputs, content = pages.render_page(
        EXPLORER, {"n": 10_000, "replications": 64, "grid": 3} | fields
    )
    verdicts, rates = simulate_download(EXPLORER, settings)
    chosen_name = settings.build_arm(settings.rate).name
    verdict_row, rates_row = verdicts.loc[chosen_name], rates.loc[chosen_name]
    headline = content.headline
    reason = get_inconclusive_reason(rates_row)

    assert verdict_row.verdict == expected_status
    assert headline.tone is expected_tone
    assert (headline.tone is Tone.FAILS) == (not reason and rates_row.measured in ("fails", "will fail"))
    assert format_coverage(verdict_row) in headline.rest
    assert format_coverage(verdicts.loc["baseline"]) in headline.rest
    assert ("inconclusive on β" in headline.rest) == bool(reason)
    assert rates_row.slope_caution in headline.rest
    if verdict_row.verdict in FAILURE_STATUSES and not verdict_row.caution:
        assert format_cause_clause(verdict_row.cause) in headline.rest

    main_section, sweep_section = content.sections
    for section, arm_names in ((main_section, [chosen_name, "baseline"]), (sweep_section, rates.index)):
        reasons = [get_inconclusive_reason(rates.loc[name]) for name in arm_names]
        assert ("inconclusive" in section.caption) == any(reasons)
        assert reason in section.caption
    assert bool(sweep_section.text) == bool(rates_row.slope_caution)
    assert rates_row.slope_caution in sweep_section.text
    assert_csv_matches(EXPLORER, settings, outputs, verdicts, rates)


@pytest.mark.parametrize(
    "fields", [{}, {"alpha": 0.99}, {"m0": 2}, {"c_m": 2, "d": 5, "condition_number": 30}], ids=str
)
def test_proposition_agrees_with_the_result(fields):
    settings, outputs, content = pages.render_page(PROPOSITION, {"n": 10_000, "replications": 64} | fields)
    verdicts, rates = simulate_download(PROPOSITION, settings)
    charts = pages.get_charts(content)
    for name, mechanism in settings.build_mechanisms().items():
        chart, rates_row = charts[name], rates.loc[name]
        reasons = [
            get_inconclusive_reason(rates.loc[arm.name]) for arm in (mechanism.arm, mechanism.baseline)
        ]
        assert ("inconclusive" in chart.caption) == any(reasons)
        assert get_inconclusive_reason(rates_row) in chart.caption
        assert format_coverage(verdicts.loc[name]) in chart.note
        assert rates_row.slope_caution in chart.note
        has_trend = f"{MECHANISM_LABELS[name].phrase} ({format_slope(rates_row)})" in content.headline.rest
        assert has_trend == ("inconclusive" not in chart.title)
        assert not (has_trend and rates_row.slope_caution)
    has_counterexample = (rates.measured[["alternating", "gain"]] == "passes").any()
    assert content.headline.lead.endswith("No, by measurement.") == has_counterexample
    assert_csv_matches(PROPOSITION, settings, outputs, verdicts, rates)


def test_opened_file_caption_gives_the_inconclusive_reason():
    experiment = Experiment(n=1000, replications=8, arms=[{"eta0": 0.01}])
    page = OpenedFilePage(experiment)
    content = page.build_content(PageSettings(), pages.run_requests(page, PageSettings()))
    reason = get_inconclusive_reason(simulate(experiment).rates().iloc[0])
    assert reason
    assert reason in content.sections[0].caption


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "logistic", "d": 20, "condition_number": 30, "eta0": 300, "max_step": 10},
        {"kind": "poisson", "alpha": 0.9, "eta0": 50, "max_step": 50},
    ],
    ids=str,
)
def test_explorer_offers_no_burn_in(fields):
    fields = {"n": 1000, "replications": 16} | fields
    settings = ExplorerSettings(**fields).resolve()
    headline, diagnosis = render_headline(**fields)
    assert RemedyKind.SET_BURN_IN in {remedy.kind for remedy in diagnosis.oracle.failure.remedies}
    remedies = select_applicable_remedies(settings, settings.build_arm(settings.rate), diagnosis)
    assert [remedy.kind for remedy in remedies] == [RemedyKind.USE_AUTOMATIC_STEPS, RemedyKind.INCREASE_N]
    cause = diagnosis.oracle.failure.cause
    assert headline.rest.endswith(f"{format_cause_clause(cause)}: {format_remedy(Failure(cause, remedies))}.")
