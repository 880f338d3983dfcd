"""Each claim of each lesson's answer, against the content and the download of the lesson's page."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

from prsgd_core import simulate
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.diagnosis.messages import format_cause
from prsgd_ui.page_model.content import PageContent, Tone
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.lessons import LESSONS, get_lesson_number, get_next_lesson
from prsgd_ui.pages.menu import PAGES
from support import pages


@dataclass
class LessonRun:
    """A lesson's page, after its requests have finished."""

    page: Page
    settings: PageSettings
    outputs: SimulationOutputs
    content: PageContent

    @cached_property
    def table(self):
        return self.page.build_table(self.settings, self.outputs)

    @property
    def charts(self):
        return pages.get_charts(self.content)

    def get_experiment(self, request_name):
        return self.page.build_requests(self.settings)[request_name].experiment

    def select_rows(self, request_name):
        """Return the download's rows for each arm of a request, in the experiment's order, indexed by n."""
        rows = self.table[self.table["run"] == request_name].set_index("n")
        return [rows[rows["arm"] == name] for name in self.get_experiment(request_name).names]

    def select_final_rows(self, request_name):
        """Return the download's last row for each arm of a request, in the experiment's order."""
        return [rows.iloc[-1] for rows in self.select_rows(request_name)]

    def assert_headline_contains(self, *fragments):
        for fragment in fragments:
            assert fragment in str(self.content.headline)


def is_nominal(row, column="coverage"):
    return abs(row[column] - 0.95) < 3 * row[f"{column}_se"]


def is_nonzero(row, column):
    return abs(row[column]) > 3 * row[f"{column}_se"]


def is_growing(row):
    return row.slope > 3 * row.slope_se


def is_shrinking(row):
    return row.slope < -3 * row.slope_se


def check_normal(run):
    (rows,) = run.select_rows("heteroskedastic")
    assert is_nominal(rows.iloc[-1])
    population = run.get_experiment("heteroskedastic").problem.population
    assert (np.diag(population.sandwich) < np.diag(population.inverse_hessian)).all()
    assert (rows.coverage_inverse_hessian > 0.98).all()
    (section,) = (
        section for section in run.content.sections if f"“{section.heading}”" in LESSONS["normal"].answer
    )
    assert pages.get_series(section.charts[0], "intervals from H⁻¹ alone")[run.settings.n] > 0.98
    run.assert_headline_contains("built from H⁻¹ alone, 99.")


def check_below(run):
    feedback_rows, baseline_rows = run.select_rows("explorer")
    assert is_growing(feedback_rows.iloc[-1])
    assert feedback_rows.coverage[100_000] < 0.25 < feedback_rows.coverage.iloc[0]
    assert is_nominal(baseline_rows.iloc[-1])
    run.assert_headline_contains("√n‖Rₙ‖ grows")


def check_above(run):
    feedback, _ = run.select_final_rows("explorer")
    assert is_shrinking(feedback)
    assert is_nominal(feedback)
    slope_by_beta = pages.get_series(run.charts["slope-by-beta"], "SA-RMSProp")
    assert slope_by_beta[0.8] > 0 > slope_by_beta[0.9]
    run.assert_headline_contains("√n‖Rₙ‖ shrinks")


def check_cliff(run):
    section = next(section for section in run.content.sections if section.frame_slider)
    step_counts = section.frame_slider.values
    frames_by_n = dict(zip(step_counts, section.charts[0].frames, strict=True))

    def read_coverage_by_beta(n):
        """Return the map's column at α = 0.6, without its empty cells."""
        heatmap = next(trace for trace in frames_by_n[n].traces if trace["type"] == "heatmap")
        alpha_index = heatmap["x"].index(0.6)
        cells = {beta: row[alpha_index] for beta, row in zip(heatmap["y"], heatmap["z"], strict=True)}
        return {beta: coverage for beta, coverage in cells.items() if coverage is not None}

    def find_cliff(n):
        return min(beta for beta, coverage in read_coverage_by_beta(n).items() if coverage > 0.5)

    assert run.settings.n == 100_000
    assert read_coverage_by_beta(100_000)[0.75] > 0.8
    assert max(step_counts) == 10**12
    assert read_coverage_by_beta(10**12)[0.75] < 0.6
    first_predicted_n = min(n for n in step_counts if n > run.settings.n)
    assert find_cliff(first_predicted_n) < find_cliff(10**12) <= 0.8
    run.assert_headline_contains("crosses zero for every α")


def check_tight(run):
    alternating, gain, feedback, _ = run.select_final_rows("four ways")
    for row in (alternating, gain):
        assert is_shrinking(row)
        assert is_nominal(row)
    assert is_growing(feedback)
    run.assert_headline_contains(
        "shrinks with an alternating Mₜ", "or a gain exponent (", "grows with feedback"
    )


def check_constant(run):
    constant_gain, baseline = run.select_final_rows("explorer")
    assert abs(constant_gain.slope) < 0.05
    plateau = pages.get_series(run.charts["remainder"], "predicted plateau")[run.settings.n]
    assert constant_gain.scaled_remainder == pytest.approx(plateau, rel=0.1)
    assert constant_gain.nmse > baseline.nmse
    assert 0.85 < constant_gain.coverage < min(0.95, baseline.coverage)
    run.assert_headline_contains("levels off", "within 10% of the predicted plateau")


def check_newton(run):
    plain, rmsprop, adagrad, ons, *_ = run.select_final_rows("methods")
    assert [is_nominal(row) for row in (plain, rmsprop, adagrad, ons)] == [False, False, False, True]
    assert max(plain.coverage, rmsprop.coverage) < 0.5 < adagrad.coverage
    assert all(abs(row.beta_hat - 1) < 3 * row.beta_hat_se + 0.05 for row in (rmsprop, adagrad, ons))
    experiment = run.get_experiment("methods")
    diagnoses = simulate(experiment.replace(arms=experiment.arms[:3])).diagnose()
    assert [diagnosis.oracle.failure.cause for diagnosis in diagnoses] == [Cause.TRANSIENT] * 3
    run.assert_headline_contains("for SA-ONS to", format_cause(Cause.TRANSIENT))


def check_intervals(run):
    _, constant_gain, feedback = run.select_final_rows("intervals")
    columns = ("coverage", "coverage_plugin", "coverage_random_scaling")
    assert [is_nominal(constant_gain, column) for column in columns] == [False, False, True]
    assert constant_gain.verdict_random_scaling == CoverageStatus.HOLDS
    assert constant_gain.verdict == constant_gain.verdict_plugin == CoverageStatus.UNDERCOVERS
    assert constant_gain.width_plugin == pytest.approx(constant_gain.width, rel=0.05)
    assert not any(is_nominal(feedback, column) for column in columns)
    assert feedback.verdict_plugin == feedback.verdict_random_scaling == CoverageStatus.UNDERCOVERS
    for row in (constant_gain, feedback):
        assert is_nominal(row, "coverage_corrected")
        assert row.verdict_corrected == CoverageStatus.HOLDS
    run.assert_headline_contains("Use the corrected interval, in all three cases")


def check_corrected(run):
    feedback, _ = run.select_final_rows("explorer")
    assert is_growing(feedback)
    assert feedback.coverage < 0.25
    sweep_rows = [row for name in run.outputs if name != "explorer" for row in run.select_final_rows(name)]
    assert min(row.beta for row in sweep_rows) < 0.6 < 0.85 < max(row.beta for row in sweep_rows)
    for row in (feedback, *sweep_rows):
        assert is_nominal(row, "coverage_corrected")
        assert abs(row.nmse_corrected - 1) < 3 * row.nmse_corrected_se
    quantile_settings = run.page.settings_type.from_shared_fields(
        run.settings, kind="quantile", eta0=None, max_step=None, ridge=None
    ).resolve()
    experiment = quantile_settings.build_main_experiment()
    quantile_row = simulate(experiment.replace(arms=experiment.arms[:1])).final.iloc[0]
    assert "coverage_corrected" not in quantile_row
    assert quantile_row.coverage < 0.25
    run.assert_headline_contains("√n‖Rₙ‖ grows", "With the remainder subtracted, intervals cover")


def check_optimisers(run):
    predictable, rmsprop, adam, _ = run.select_final_rows("optimisers")
    assert is_nominal(predictable)
    assert is_nominal(adam)
    assert rmsprop.coverage < min(0.85, pages.get_series(run.charts["coverage"], "Classic RMSProp")[10_000])
    assert [is_nonzero(row, "bias") for row in (predictable, rmsprop, adam)] == [False, True, True]
    assert abs(adam.bias) < abs(rmsprop.bias)
    experiment = run.get_experiment("optimisers")
    adam_arms = [arm for arm in experiment.arms if arm.method == "adam"]
    long_experiment = experiment.replace(arms=adam_arms, n=10**6, replications=16, intervals=())
    long_run_row = simulate(long_experiment).final.iloc[0]
    assert long_run_row.coverage + 3 * long_run_row.coverage_se < 0.95
    run.assert_headline_contains("RMSProp: no.")


def check_mending(run):
    assert run.settings.n == 10**6
    assert "between γ = 0.5 and 0.6" in run.charts["growth-by-gamma"].note
    rows_by_exponent = dict(zip(run.settings.decay_exponents, run.select_rows("rising decay"), strict=True))
    early_row, final_row = rows_by_exponent[0.3].loc[10**5], rows_by_exponent[0.3].loc[10**6]
    assert abs(final_row.bias) + 3 * final_row.bias_se < abs(early_row.bias) - 3 * early_row.bias_se
    assert final_row.watched == 0
    _, _, adam, _ = run.select_final_rows("optimisers")
    assert is_nonzero(adam, "bias")
    assert not is_nonzero(adam, "bias_corrected")
    # The measured standard error is 0 if every replication covers.
    standard_error = np.sqrt(0.95 * 0.05 / run.settings.replications)
    assert min(rows_by_exponent[0.8].watched[10**6], adam.watched_corrected) > 0.95 - 3 * standard_error
    run.assert_headline_contains("With the remainder subtracted it covers", "rising at γ = 0.8")


def check_data(run):
    verdicts = run.outputs["your data"].data.comparison.verdicts
    statuses = verdicts.groupby("interval").verdict.agg(set)
    assert statuses["plugin"] == statuses["corrected"] == statuses["random_scaling"] == {CoverageStatus.HOLDS}
    assert statuses["batch_means"] == {CoverageStatus.UNDERCOVERS}
    assert all(is_nominal(row, "coverage_equal_batches") for row in run.select_final_rows("your data"))
    widths = verdicts.groupby("interval").relative_width
    assert widths.max()[["plugin", "corrected"]].max() < 1.05 < 1.2 < widths.min()["random_scaling"]
    assert verdicts.nmse.max() - verdicts.nmse.min() < 2 * verdicts.nmse_se.min()
    assert run.content.headline.tone is Tone.HOLDS
    run.assert_headline_contains("with the corrected interval")


CHECKS = {
    "normal": check_normal,
    "below": check_below,
    "above": check_above,
    "cliff": check_cliff,
    "tight": check_tight,
    "constant": check_constant,
    "newton": check_newton,
    "intervals": check_intervals,
    "corrected": check_corrected,
    "optimisers": check_optimisers,
    "mending": check_mending,
    "data": check_data,
}


@pytest.mark.parametrize("name", LESSONS)
def test_answer_agrees_with_the_page(name):
    page = PAGES[LESSONS[name].page]
    CHECKS[name](LessonRun(page, *pages.render_page(page, LESSONS[name].settings)))


def test_lessons_are_numbered_from_one_and_the_last_has_no_successor():
    assert get_lesson_number("below") == 2
    assert get_next_lesson("below") == "above"
    assert get_next_lesson("data") is None
