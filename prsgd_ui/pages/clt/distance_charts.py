"""Charts of the Wasserstein distance to the normal limit, on the logistic problem."""

from collections.abc import Sequence

import numpy as np

from prsgd_core import Experiment
from prsgd_core.facade.analysis import compute_wasserstein_floor, format_signed
from prsgd_ui.pages.clt.settings import OPTIMAL_ALPHA, SWEEP_ALPHAS
from prsgd_ui.pages.clt.summaries import DistanceSummary
from prsgd_ui.pages.clt.term_charts import compute_remainder_slope_bound, compute_taylor_slope_bound
from prsgd_ui.pages.shared.row_text import format_measure
from prsgd_ui.plotting.charts import AnswerText, Chart, make_axis
from prsgd_ui.plotting.curves import Curve, build_chart_against_n
from prsgd_ui.plotting.formatting import format_count
from prsgd_ui.plotting.palette import FOREGROUND, GREY, METHOD_COLOURS


def _draw_floor(chart: Chart, x_values: Sequence[float], replication_count: int) -> None:
    """Draw the expected distance of an exactly normal sample across the range of `x_values`."""
    floor = compute_wasserstein_floor(replication_count)
    label = f"Monte Carlo floor of {replication_count:,} replications"
    chart.add_line([x_values[0], x_values[-1]], [floor, floor], label, GREY, "dot", width=2)


def build_distance_chart(experiment: Experiment, run: DistanceSummary | None) -> Chart:
    """Build the chart of the distance against n, for an experiment of one arm."""
    (arm,), steps = experiment.arms, experiment.steps
    curves = [Curve(run.distances, f"α = {arm.alpha:g}", METHOD_COLOURS[arm.method])] if run else []
    y_axis = make_axis("W₁", log=True)
    chart = build_chart_against_n(
        "distance", "Distance to the normal limit", y_axis, "distance", steps, curves
    )
    chart.note = "Estimator: each standardised coordinate's empirical W₁ distance to N(0, 1), averaged."
    if run:
        slope = max(compute_taylor_slope_bound(arm.alpha), compute_remainder_slope_bound(arm.alpha))
        bound = run.distances["distance"].iloc[0] * (np.array(steps) / steps[0]) ** slope
        label = AnswerText(f"Corollary 5.6's rate, slope {format_signed(slope, 3)} (height arbitrary)")
        chart.add_line(steps, bound, label, FOREGROUND, "dash")
    _draw_floor(chart, steps, experiment.replications)
    return chart


def build_distance_by_alpha_chart(experiment: Experiment, run: DistanceSummary | None) -> Chart:
    """Build the chart of the final distance against α."""
    title = f"Which α is closest to normal at n = {format_count(experiment.n)}?"
    chart = Chart("distance-by-alpha", title, make_axis("α"), make_axis("W₁", rangemode="tozero"))
    chart.add_reference_line("x", 2 / 3, AnswerText("α* = 2/3, best for the bound as n → ∞"), GREY, "dash")
    if run:
        colour = METHOD_COLOURS[experiment.arms[0].method]
        chart.add_estimate(run.distances, "alpha", "distance", "W₁, measured", colour)
        chart.add_estimate(run.distances, "alpha", "shift", "the shift of the mean alone", FOREGROUND, "dash")
    _draw_floor(chart, SWEEP_ALPHAS, experiment.replications)
    return chart


def format_best_alpha(sweep: DistanceSummary | None) -> str:
    """Format why α* need not minimize the distance, and which α of `sweep` does."""
    explanation = (
        "α* = 2/3 makes Corollary 5.6's bound fall fastest as n → ∞. It need not give the least distance "
        "at a given n, where the constants count: Tₙ is a bias, which shifts the whole distribution and "
        "shrinks as α rises."
    )
    if not sweep:
        return explanation
    rows_by_alpha = {row["alpha"]: row for _, row in sweep.distances.iterrows()}
    best_alpha = sweep.distances.set_index("alpha")["distance"].fillna(np.inf).idxmin()
    min_distance = format_measure(rows_by_alpha[best_alpha], "distance")
    if best_alpha == OPTIMAL_ALPHA:
        location = "α* itself"
    else:
        location = (
            f"α = {best_alpha:g}, against {format_measure(rows_by_alpha[OPTIMAL_ALPHA], 'distance')} at α*"
        )
    return f"{explanation} In this run the least W₁ is {min_distance}, at {location}."
