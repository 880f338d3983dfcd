"""The Your data page: its recommendation, its diagnosis of failures, and its tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from prsgd_core import TableProblem
from prsgd_core.analysis.spoilers import DominantTerm
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.diagnosis.remedies import Failure
from prsgd_ui.page_model.content import Tone
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.your_data.fit_table import build_import_section, format_coefficient
from prsgd_ui.pages.your_data.interval_tables import build_remedy_section, build_status_section
from prsgd_ui.pages.your_data.page import MAIN_REQUEST, ONE_PASS_REQUEST, YourDataPage, load_example_table
from prsgd_ui.pages.your_data.settings import YourDataSettings
from prsgd_ui.server.limits import ServerLimits
from support import pages, real_tables

PAGE = PAGES["your_data"]


def render_upload(frame_name, response, model, **values):
    """Return the outputs and the content of the page for one of `real_tables.FRAMES`."""
    page = YourDataPage(TableProblem(data=real_tables.FRAMES[frame_name], response=response, model=model))
    _, outputs, content = pages.render_page(page, page.get_fixed_query() | values)
    return outputs, content


def get_comparison(outputs):
    return outputs[MAIN_REQUEST].data.comparison


def get_section(content, heading_prefix):
    return next(section for section in content.sections if section.heading.startswith(heading_prefix))


def test_fixed_query_holds_the_uploads_coefficient_count():
    assert PAGE.get_fixed_query() == {}
    assert YourDataPage(load_example_table()).get_fixed_query() == {"uploaded": "11"}
    assert YourDataSettings().coefficient_count == load_example_table().population.d


@pytest.mark.parametrize("replications", [8, 16])
def test_few_replications_are_inconclusive(replications):
    _, outputs, content = pages.render_page(PAGE, {"n": 10_000, "replications": replications})
    assert get_comparison(outputs).recommendation.diagnosis.status is CoverageStatus.INCONCLUSIVE
    assert content.headline.tone is Tone.NEUTRAL
    assert "inconclusive" in content.headline.lead
    assert "at least 80 replications" in content.headline.rest
    assert CoverageStatus.HOLDS not in str(get_section(content, "When do").table)


def test_status_table_gives_the_checkpoint_from_which_each_pair_holds():
    _, outputs, _ = pages.render_page(PAGE, {})
    comparison = get_comparison(outputs)
    header, *rows = build_status_section(comparison).table
    holds_from = comparison.outcomes["SA-ONS"]["plugin"].row["holds_from"]
    cells = dict(zip(header, rows[-1], strict=True))
    assert cells["Method"] == "SA-ONS"
    assert cells["plug-in"] == f"{CoverageStatus.HOLDS} from n = {holds_from:,.0f}"
    assert cells["growing batches"] == CoverageStatus.UNDERCOVERS


def test_headline_for_a_real_table_has_the_recommendation_and_the_bias_terms():
    outputs, content = render_upload("anes96", "vote", "logistic")
    comparison = get_comparison(outputs)
    arm_name = comparison.recommendation.arm_name
    row = comparison.verdicts.set_index(["arm", "interval"]).loc[arm_name, "corrected"]
    assert row.verdict == CoverageStatus.HOLDS
    assert content.headline.tone is Tone.HOLDS
    assert content.headline.lead.endswith(f"yes: use {arm_name} with the corrected interval")
    assert f"covers {row.coverage:.1%} ± " in content.headline.rest
    for fragment in ("at worst", "times the oracle's width", "R̂ is", "At n = 944, the table's own rows"):
        assert fragment in content.headline.rest
    assert get_section(content, "At n = 944").table


@pytest.mark.parametrize(
    ("eta0", "expected_term", "expected_phrase"),
    [(0.3, DominantTerm.REMAINDER, "the remainder"), (8, DominantTerm.TAYLOR, "the Taylor term")],
)
def test_dominant_bias_term_depends_on_the_step_size(eta0, expected_term, expected_phrase):
    values = {"n": 5000, "replications": 128, "eta0": eta0, "max_step": eta0, "burn_in": 0}
    _, outputs, content = pages.render_page(PAGE, values)
    assert outputs[MAIN_REQUEST].data.select_bias_terms("Plain SGD")["spoiler"].iloc[-1] == expected_term
    assert f"biased by {expected_phrase}" in content.headline.rest
    assert get_section(content, "What biases").table[1][:2] == ["Plain SGD", expected_phrase]


def test_short_manual_steps_fail_from_the_transient_and_automatic_steps_hold():
    sizes = {"n": 5000, "replications": 384}
    outputs, content = render_upload(
        "spector", "GRADE", "logistic", eta0=0.01, max_step=0.005, burn_in=300, **sizes
    )
    assert get_section(content, "Steps in use").table[1] == ["Plain SGD", "0.01", "0.005", "", "300"]
    assert get_comparison(outputs).recommendation.diagnosis.failure.cause is Cause.TRANSIENT
    assert content.headline.tone is Tone.FAILS
    assert "The cause is the transient: use the automatic steps." in content.headline.rest
    assert ONE_PASS_REQUEST not in outputs
    assert "own rows, the burn-in leaves nothing to average" in content.headline.rest
    _, automatic_content = render_upload("spector", "GRADE", "logistic", **sizes)
    assert automatic_content.headline.tone is Tone.HOLDS


def test_remedy_table_groups_methods_only_if_the_same_intervals_fail():
    _, outputs, _ = pages.render_page(PAGE, {})
    comparison = get_comparison(outputs)

    def replace_failure(outcome):
        is_failing = outcome.interval == "batch_means" or (
            outcome.arm_name == "Plain SGD" and outcome.interval == "random_scaling"
        )
        failure = Failure(Cause.TRANSIENT) if is_failing else None
        return replace(outcome, diagnosis=replace(outcome.diagnosis, failure=failure))

    outcomes = {
        arm_name: {interval: replace_failure(outcome) for interval, outcome in arm_outcomes.items()}
        for arm_name, arm_outcomes in comparison.outcomes.items()
    }
    _, *rows = build_remedy_section(replace(comparison, outcomes=outcomes)).table
    assert [row[:2] for row in rows] == [
        ["Plain SGD", "growing batches, random scaling"],
        ["SA-RMSProp, SA-AdaGrad, SA-ONS", "growing batches"],
    ]


def test_remedy_table_reports_conditioning_for_the_diagonal_methods():
    _, content = render_upload("longley", "TOTEMP", "linear")
    assert content.headline.tone is Tone.HOLDS
    methods, _, _, remedy = next(
        row for row in get_section(content, "What fails").table if row[2].startswith(Cause.CONDITIONING)
    )
    assert methods.startswith("Plain SGD, SA-RMSProp")
    assert remedy.startswith("use the corrected interval, or use SA-ONS")


@pytest.mark.parametrize("feature_count", [1, 4, 6, 19, 31, 49, 63, 100])
def test_default_sizes_for_an_upload_are_within_the_server_limits(feature_count):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, feature_count + 1))).add_prefix("c")
    page = YourDataPage(TableProblem(data=frame, response="c0", model="linear"))
    settings = YourDataSettings(uploaded=feature_count + 1).resolve()
    assert settings.replications >= (512 if feature_count < 64 else 128)
    assert ServerLimits().describe_exceeded_budget(list(page.build_requests(settings).values())) is None


@pytest.mark.parametrize(
    ("value", "standard_error", "expected"),
    [
        (-0.0012929, 4.43e-5, "−0.001293 ± 0.000044"),
        (17.5886, 5.12, "17.6 ± 5.1"),
        (-0.001, 1.5, "0.0 ± 1.5"),
        (12345.6, 210.0, "12,346 ± 210"),
        (-3.21e-9, 4e-10, "(−3.21 ± 0.40)×10⁻⁹"),
        (2.0, 0.0, "2.0000000 ± 0.0000000"),
    ],
)
def test_coefficient_is_rounded_to_the_second_digit_of_its_standard_error(value, standard_error, expected):
    assert format_coefficient(value, standard_error) == expected


def test_import_section_states_the_examples_penalty():
    assert "a penalty of 0.1" in build_import_section(load_example_table()).table[0][0]
