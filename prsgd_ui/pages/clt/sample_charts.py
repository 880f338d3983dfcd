"""Charts of the least-squares replications: a scatter plot, a Q-Q plot, a zip plot and coverage."""

import numpy as np
from scipy.special import ndtr, ndtri

from prsgd_core import Experiment
from prsgd_core.facade.analysis import (
    compute_normal_quantile,
    compute_order_statistic_band,
    compute_sandwich_ratio,
    estimate_mean,
    format_estimate,
    measure_normal_coverage,
    predict_inverse_hessian_coverage,
)
from prsgd_core.facade.definitions import Population
from prsgd_core.typing import FloatArray
from prsgd_ui.pages.clt.summaries import SampleSummary
from prsgd_ui.plotting.charts import AnswerText, Chart, compute_ellipse, make_axis
from prsgd_ui.plotting.curves import Curve, build_chart_against_n
from prsgd_ui.plotting.palette import AMBER, FOREGROUND, GREY, METHOD_COLOURS

_MAX_SCATTER_POINTS = 300
_QUANTILE_COUNT = 49
_MAX_INTERVALS = 100
_AXIS_LIMIT = 4.2  # In standard deviations.


def format_proportion(mean: float, standard_error: float, trial_count: int) -> str:
    """Format a proportion of `trial_count`, as "all" or "none" where a standard error of 0 would mislead."""
    if mean == 1:
        return f"all {trial_count:,}"
    if mean == 0:
        return f"none of {trial_count:,}"
    estimate_text = format_estimate(100 * mean, 100 * standard_error, digits=1)
    mean_text, separator, error_text = estimate_text.partition(" ± ")
    return f"{mean_text}%{separator}{error_text}"


def _build_scatter_chart(population: Population, z: FloatArray, level: float, colour: str) -> Chart:
    """Build the scatter plot of the first and last coefficients' errors, with their predicted ellipses."""
    coefficients = [0, -1]
    submatrix = np.ix_(coefficients, coefficients)
    sandwich = population.sandwich[submatrix]
    deviations = np.sqrt(np.diag(sandwich))
    squared_radius = -2 * np.log1p(-level)  # The χ² quantile with two degrees of freedom.
    x_axis, y_axis = (
        make_axis(f"√n (x̄ − x*), {ordinal} coordinate", span=(-limit, limit))
        for ordinal, limit in zip(("first", "last"), _AXIS_LIMIT * deviations, strict=True)
    )
    chart = Chart("cloud", "The cloud and its limit", x_axis, y_axis)
    chart.add_curve(
        compute_ellipse(np.zeros(2), squared_radius * sandwich, 48),
        f"{100 * level:g}% ellipse of the sandwich H⁻¹SH⁻¹",
        FOREGROUND,
        width=2,
    )
    chart.add_curve(
        compute_ellipse(np.zeros(2), squared_radius * population.inverse_hessian[submatrix], 48),
        f"{100 * level:g}% ellipse if the covariance were H⁻¹",
        GREY,
        "dash",
    )
    precision = np.linalg.inv(sandwich)
    for checkpoint_z in z.swapaxes(0, 1):
        errors = checkpoint_z[:, coefficients] * deviations
        with np.errstate(invalid="ignore"):
            is_inside = (errors @ precision * errors).sum(axis=1) <= squared_radius
        (mean,), (standard_error,) = estimate_mean(is_inside[:, None].astype(float))
        proportion = format_proportion(mean, standard_error, len(z))
        frame = chart.add_frame(note=f"Replications inside the sandwich's ellipse: {proportion}.")
        first_errors, last_errors = errors[:_MAX_SCATTER_POINTS].T
        frame.add_points(first_errors, last_errors, "", colour, size=4, opacity=0.6)
    return chart


def _build_quantile_chart(z: FloatArray, colour: str) -> Chart:
    """Build the Q-Q plot, which includes the minimum and the maximum, and is thinned in the middle."""
    replication_count = len(z)
    max_quantile = -ndtri(0.5 / replication_count)
    probabilities = ndtr(np.linspace(-max_quantile, max_quantile, _QUANTILE_COUNT))
    ranks = np.unique(np.rint(replication_count * probabilities + 0.5).astype(int))
    normal_quantiles = ndtri((ranks - 0.5) / replication_count)
    chart = Chart(
        "quantiles",
        "Q-Q plot, first coordinate",
        make_axis("normal quantile"),
        make_axis("standardised error", span=(-_AXIS_LIMIT, _AXIS_LIMIT)),
    )
    chart.add_band(normal_quantiles, *compute_order_statistic_band(ranks, replication_count), GREY)
    chart.add_line(normal_quantiles, normal_quantiles, "N(0, 1), with a 95% band for each point", FOREGROUND)
    for checkpoint_z in z.swapaxes(0, 1):
        chart.add_frame().add_points(
            normal_quantiles, np.sort(checkpoint_z[:, 0])[ranks - 1], "", colour, size=5
        )
    return chart


def _build_zip_chart(z: FloatArray, level: float, colour: str) -> Chart:
    """Build the zip plot: the first coefficient's intervals, ranked by their distance from x*."""
    half_width = compute_normal_quantile(level)
    visible_z = z[:_MAX_INTERVALS, :, 0]
    interval_count = len(visible_z)
    x_limit = _AXIS_LIMIT + half_width
    chart = Chart(
        "zip",
        f"{interval_count} intervals, ranked by |z|",
        make_axis("interval less x*, in standard errors", span=(-x_limit, x_limit)),
        make_axis("rank", span=(0, interval_count + 1)),
    )
    chart.add_reference_line("x", 0, colour=FOREGROUND, dash="solid")
    chart.add_reference_line("y", level * interval_count + 0.5)
    ranks = np.arange(1, interval_count + 1)
    for checkpoint_z, coverage, coverage_se in zip(
        visible_z.T, *measure_normal_coverage(z, level), strict=True
    ):
        centres = checkpoint_z[np.argsort(abs(checkpoint_z))]
        is_miss = abs(centres) > half_width
        proportion = format_proportion(coverage, coverage_se, z[:, 0].size)
        frame = chart.add_frame(
            note=f"Misses shown: {is_miss.sum()}. Over every replication and coordinate, {proportion} cover."
        )
        for mask, label, line_colour, width in (
            (~is_miss, "covers", GREY, 1.3),
            (is_miss, "misses", colour, 2.2),
        ):
            segments = centres[mask, None] + [-half_width, half_width, np.nan]  # NaN breaks the line.
            frame.add_line(segments.ravel(), np.repeat(ranks[mask], 3), label, line_colour, width=width)
    return chart


def build_sample_charts(experiment: Experiment, sample: SampleSummary | None, level: float) -> list[Chart]:
    """Build the scatter, Q-Q and zip plots, with a frame per checkpoint once `sample` is available."""
    population, colour = experiment.problem.population, METHOD_COLOURS[experiment.arms[0].method]
    z = sample.z if sample else np.zeros((2, 0, population.d))  # With no checkpoints there are no frames.
    return [
        _build_scatter_chart(population, z, level, colour),
        _build_quantile_chart(z, colour),
        _build_zip_chart(z, level, colour),
    ]


def build_coverage_chart(
    name: str, title: str, experiment: Experiment, sample: SampleSummary | None, level: float
) -> Chart:
    """Build the chart of coverage against n, for the sandwich's intervals and for those that assume S = H."""
    population, steps = experiment.problem.population, experiment.steps
    curves = []
    if sample:
        (summary,) = sample.recompute_coverage(level).arms
        inverse_hessian_rows = summary.rows.assign(
            coverage=summary.rows["coverage_inverse_hessian"],
            coverage_se=summary.rows["coverage_inverse_hessian_se"],
        )
        curves = [
            Curve(summary.rows, "intervals from the sandwich H⁻¹SH⁻¹", METHOD_COLOURS[summary.arm.method]),
            Curve(inverse_hessian_rows, "intervals from H⁻¹ alone", GREY, "dash"),
        ]
    chart = build_chart_against_n(
        name, title, make_axis("coverage", tickformat=".0%"), "coverage", steps, curves
    )
    if np.allclose(compute_sandwich_ratio(population), 1):
        chart.note = "The sandwich is H⁻¹ here, so the two curves coincide."
    span = [steps[0], steps[-1]]
    chart.add_line(span, [level, level], "", GREY, "dot")
    limit = predict_inverse_hessian_coverage(population, level)
    chart.add_line(span, [limit, limit], AnswerText(f"limit for H⁻¹ alone, {limit:.1%}"), AMBER, "dash")
    return chart
