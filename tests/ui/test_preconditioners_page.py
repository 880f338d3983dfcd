"""The Preconditioners page."""

import json

import pytest

from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.messages import format_cause_clause, format_warning
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.preconditioners.arms import has_constant_gain, has_highest_gain
from prsgd_ui.pages.preconditioners.page import SA_ONS_LOSES_PRESET, SA_ONS_WINS_PRESET
from prsgd_ui.pages.shared.row_text import format_measure
from prsgd_ui.plotting.captions import format_caption
from support import pages

PAGE = PAGES["preconditioners"]
ILL_CONDITIONED = {"condition_number": 1000, "n": 20_000, "replications": 32}


def render_methods(values):
    """Return the summary of the run of all six arms, and the page's content."""
    _, outputs, content = pages.render_page(PAGE, values)
    return outputs["methods"].data, content


def get_methods(run):
    return {summary.arm.method: summary for summary in run.arms if not has_constant_gain(summary.arm)}


def get_captions(content):
    sections = content.to_json()["sections"]
    return {chart["name"]: chart["caption"] for section in sections for chart in section["charts"]}


@pytest.mark.parametrize(("values", "min_axis_start"), [({}, 0.7), (SA_ONS_WINS_PRESET, -0.05)])
def test_the_coverage_axis_is_tight_and_clips_no_band(values, min_axis_start):
    run, content = render_methods(values)
    summary = run.build_summary_table()
    min_band_value = max(0, (summary.coverage - 1.96 * summary.coverage_se).min())
    assert min_axis_start < pages.get_charts(content)["coverage"].y["range"][0] <= min_band_value


@pytest.mark.parametrize("chart_name", ["film", "gains"])
def test_every_iterate_is_within_the_axes(chart_name):
    _, content = render_methods(SA_ONS_WINS_PRESET)
    chart = pages.get_charts(content)[chart_name]
    markers = [trace for frame in chart.frames for trace in frame.traces if trace["mode"] == "markers"]
    for axis_name in ("x", "y"):
        lower_bound, upper_bound = getattr(chart, axis_name)["range"]
        coordinates = [marker[axis_name][0] for marker in markers]
        assert lower_bound < min(coordinates) < max(coordinates) < upper_bound


@pytest.mark.parametrize(
    ("values", "diverges"),
    [({"ridge": 1e-300}, False), ({"ridge": 1e9}, False), ({"eta0": 1e9, "max_step": 1e9}, True)],
)
def test_extreme_settings_give_valid_json(values, diverges):
    _, content = render_methods({"n": 1000, "replications": 8, **values})
    json.dumps(content.to_json(), allow_nan=False)
    assert ("diverged" in str(content.headline)) == diverges


@pytest.mark.parametrize(
    ("preset", "select_extreme"), [(SA_ONS_WINS_PRESET, min), (SA_ONS_LOSES_PRESET, max)]
)
def test_sa_ons_has_the_extreme_nmse_in_each_preset(preset, select_extreme):
    run, _ = render_methods(preset)
    nmse = {method: summary.final_row["nmse"] for method, summary in get_methods(run).items()}
    assert select_extreme(nmse, key=nmse.get) == "sa_ons"
    assert max(nmse["identity"] / nmse["sa_ons"], nmse["sa_ons"] / nmse["identity"]) > 5


def test_an_early_blow_up_is_attributed_to_long_steps():
    run, content = render_methods(SA_ONS_LOSES_PRESET)
    (constant_gain,) = run.select_arms(has_highest_gain)
    for summary in (get_methods(run)["sa_ons"], constant_gain):
        # The first steps' part of the sum decays as 1/√n, unlike the effect of a constant gain.
        assert summary.slope["slope"] == pytest.approx(-0.5, abs=0.02)
        assert summary.diagnosis.oracle.failure.cause is Cause.LONG_STEPS
    assert (
        content.headline.rest.count(f"{format_cause_clause(Cause.LONG_STEPS)}, after an early blow-up") == 2
    )
    assert "above the predicted plateau of 4.66" in content.headline.rest


def test_the_plateau_is_attributed_to_the_gain_only_in_a_conclusive_run():
    for values, is_conclusive in (({}, True), (SA_ONS_LOSES_PRESET, False)):
        run, content = render_methods(values)
        (constant_gain,) = run.select_arms(has_highest_gain)
        assert (constant_gain.diagnosis.inconclusive_reason is None) == is_conclusive
        assert ("never stabilizes" in content.headline.rest) == is_conclusive


@pytest.mark.parametrize(
    ("values", "cause"), [(ILL_CONDITIONED, Cause.CONDITIONING), (SA_ONS_WINS_PRESET, Cause.TRANSIENT)]
)
def test_the_headline_gives_the_cause_of_the_diagnosis(values, cause):
    run, content = render_methods(values)
    (constant_gain,) = run.select_arms(has_highest_gain)
    assert constant_gain.diagnosis.oracle.failure.cause is cause
    assert [candidate for candidate in Cause if format_cause_clause(candidate) in content.headline.rest] == [
        cause
    ]


def test_a_remainder_under_its_plateau_is_reported_as_below_it():
    run, content = render_methods(ILL_CONDITIONED)
    (constant_gain,) = run.select_arms(has_highest_gain)
    final_row, plateau = constant_gain.final_row, run.plateaus[constant_gain.name]
    assert final_row["scaled_remainder"] < plateau["scaled_remainder"] / 2
    measured, predicted = (format_measure(row, "scaled_remainder") for row in (final_row, plateau))
    assert f"is at {measured}, below the predicted plateau of {predicted};" in content.headline.rest


def test_captions_have_no_warning_if_every_arm_is_conclusive():
    settings, outputs, content = pages.render_page(PAGE, {})
    diagnoses = outputs["methods"].data.diagnoses.values()
    assert not any(diagnosis.inconclusive_reason for diagnosis in diagnoses)
    # A warning on the slope alone does not make the run inconclusive.
    assert any(diagnosis.slope_warning for diagnosis in diagnoses)
    experiment = PAGE.build_requests(settings)["methods"].experiment
    assert get_captions(content)["coverage"] == format_caption(experiment)


def test_a_caption_gives_the_diagnosis_of_an_arm_in_its_chart():
    run, content = render_methods(SA_ONS_WINS_PRESET)
    captions, methods = get_captions(content), get_methods(run)
    assert format_warning(methods["identity"].diagnosis.inconclusive_reason) in captions["coverage"]
    assert format_warning(methods["identity"].diagnosis.inconclusive_reason) in captions["iterate"]
    # Plain SGD has no increments, so this chart's first arm is SA-RMSProp.
    assert format_warning(methods["sa_rmsprop"].diagnosis.inconclusive_reason) in captions["increment"]
