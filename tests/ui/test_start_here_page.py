"""Start here: its structure, and each section's claim against the run that it draws."""

import re

import numpy as np
import pytest

from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.start_here.requests import (
    BETAS,
    FEEDBACK_REQUEST,
    REPLICATIONS,
    SCALE_FACTORS,
    SCALED_REQUEST,
    STEP_COUNT,
    THRESHOLD_REQUEST,
)
from support import pages

PAGE = PAGES["start_here"]
COVERAGE_STANDARD_ERROR = np.sqrt(0.95 * 0.05 / REPLICATIONS)
THRESHOLD = 0.85


@pytest.fixture(scope="module")
def outputs():
    return pages.run_requests(PAGE, PAGE.settings_type())


@pytest.fixture(scope="module")
def content(outputs):
    return PAGE.build_content(PAGE.settings_type(), outputs)


def compute_z_scores(values):
    """Return the mean over the last axis, divided by its standard error."""
    return values.mean(axis=-1) / values.std(axis=-1, ddof=1) * np.sqrt(values.shape[-1])


def measure_drawn_coverage(frame):
    """Return the fraction of a frame's segments that contain 0, and assert that its title agrees."""
    is_covering = [
        lower_bound <= 0 <= upper_bound
        for trace in frame.traces
        if trace["mode"] == "lines"
        for lower_bound, upper_bound in zip(trace["y"][::3], trace["y"][1::3], strict=True)
    ]
    assert frame.title.startswith(f"{sum(is_covering)} of {len(is_covering)} ")
    return np.mean(is_covering)


def test_each_section_has_one_animated_chart_and_at_most_70_words(content):
    sections = content.sections[:-1]
    assert len(sections) == 6
    for section in sections:
        (chart,) = section.charts
        assert len(chart.frames) == len(section.frame_slider.values) > 5
        assert len(f"{section.heading} {section.text}".split()) <= 70


def test_first_four_sections_have_no_mathematical_symbols(content):
    texts = [
        f"{section.heading} {section.text} {section.frame_slider.title}" for section in content.sections[:4]
    ]
    assert not re.search(r"[α-ωₙₜ√*=]", " ".join([PAGE.question, PAGE.lead, *texts]))


def test_every_problem_is_one_dimensional():
    requests = PAGE.build_requests(PAGE.settings_type())
    assert {request.experiment.problem.d for request in requests.values()} == {1}


def test_average_varies_less_than_the_iterate_and_is_unbiased_at_every_scale(outputs):
    trajectories = outputs[SCALED_REQUEST].data
    is_late = trajectories.checkpoints > STEP_COUNT / 2
    iterate_deviations = trajectories.iterate_errors[:, is_late].std(axis=1)
    assert (np.diff(iterate_deviations) > 0).all()
    unscaled_index = SCALE_FACTORS.index(1)
    assert 5 * trajectories.average_errors[unscaled_index, is_late].std() < iterate_deviations[unscaled_index]
    assert (abs(compute_z_scores(trajectories.final_errors)) < 3).all()


def test_feedback_biases_the_iterate_and_the_average_upwards(outputs):
    trajectories = outputs[FEEDBACK_REQUEST].data
    assert (np.diff(trajectories.final_errors.mean(axis=1)) > 0).all()
    assert compute_z_scores(trajectories.final_errors[-1]) > 10
    assert (trajectories.iterate_errors[-1] > 0).mean() > 0.7


def test_relative_bias_grows_below_the_threshold_and_shrinks_above_it(outputs):
    remainders = outputs[THRESHOLD_REQUEST].data
    relative_biases = remainders.values / remainders.half_widths
    is_late = remainders.checkpoints >= 1000
    log_steps = np.log10(remainders.checkpoints[is_late])
    # Proportional to each replication's least-squares slope against log n.
    trends = relative_biases[..., is_late] @ (log_steps - log_steps.mean())
    z_scores, betas = compute_z_scores(trends), np.array(BETAS)
    assert z_scores[betas < THRESHOLD].min() > 3
    assert z_scores[betas > THRESHOLD].max() < -3
    assert relative_biases[0, :, 0].mean() < 1 < relative_biases[0, :, -1].mean()


def test_coverage_is_nominal_without_feedback_and_after_the_correction(content):
    charts = pages.get_charts(content)
    assert abs(measure_drawn_coverage(charts["coverage"].frames[-1]) - 0.95) < 3 * COVERAGE_STANDARD_ERROR
    assert measure_drawn_coverage(charts["subtracting"].frames[0]) < 0.5
    assert abs(measure_drawn_coverage(charts["subtracting"].frames[-1]) - 0.95) < 3 * COVERAGE_STANDARD_ERROR
