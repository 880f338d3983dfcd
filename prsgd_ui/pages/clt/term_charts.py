"""Charts of the three terms of Lemma 3.1, on the logistic problem."""

from dataclasses import dataclass

import numpy as np

from prsgd_core import Arm, Experiment, predictions
from prsgd_core.facade.analysis import format_signed
from prsgd_core.facade.definitions import Population
from prsgd_core.typing import FloatArray
from prsgd_ui.pages.clt.summaries import TermsSummary
from prsgd_ui.pages.shared.row_text import format_measure
from prsgd_ui.plotting.charts import AnswerText, Chart, make_axis
from prsgd_ui.plotting.curves import build_chart_against_n
from prsgd_ui.plotting.palette import FOREGROUND, GREY, METHOD_COLOURS


@dataclass(frozen=True, eq=False)
class _ErrorTerm:
    """One term of the error. `slope_bound` and `predicted_norms` are those of √n times its norm."""

    column: str
    label: str
    colour: str
    slope_bound: float
    predicted_norms: FloatArray


def compute_taylor_slope_bound(alpha: float) -> float:
    """Return the exponent of n in Proposition 3.3's bound on √n‖Tₙ‖."""
    return 0.5 - alpha


def compute_remainder_slope_bound(alpha: float) -> float:
    """Return the exponent of n in the bound on √n‖Rₙ‖ of Propositions 5.1 and 5.2."""
    return (alpha - 1) / 2


def _list_error_terms(population: Population, arm: Arm, steps: tuple[int, ...]) -> list[_ErrorTerm]:
    return [
        _ErrorTerm(
            column="martingale",
            label="Ξₙ, martingale",
            colour=GREY,
            slope_bound=0.0,
            predicted_norms=np.full(len(steps), predictions.compute_expected_norm(population.sandwich)),
        ),
        _ErrorTerm(
            column="taylor",
            label="Tₙ, Taylor term",
            colour=FOREGROUND,
            slope_bound=compute_taylor_slope_bound(arm.alpha),
            predicted_norms=predictions.taylor_bias(population, arm, steps),
        ),
        _ErrorTerm(
            column="remainder",
            label="Rₙ, remainder",
            colour=METHOD_COLOURS[arm.method],
            slope_bound=compute_remainder_slope_bound(arm.alpha),
            predicted_norms=predictions.settled_remainder(population, arm, steps),
        ),
    ]


def build_terms_chart(experiment: Experiment, run: TermsSummary | None) -> Chart:
    """Build the chart of each term's measured and predicted norm against n, for an experiment of one arm."""
    (arm,), steps = experiment.arms, experiment.steps
    terms = _list_error_terms(experiment.problem.population, arm, steps)
    y_axis = make_axis("√n × norm", log=True)
    chart = build_chart_against_n("terms", "The three terms of the error", y_axis, "", steps, [])
    for term in terms:
        if run:
            fitted_slope = format_measure(run.slopes.iloc[0], term.column, sign=True)
            chart.add_estimate(
                run.norms, "n", term.column, f"{term.label}: fitted slope {fitted_slope}", term.colour
            )
        chart.add_line(steps, term.predicted_norms, AnswerText(), term.colour, "dot")
    chart.add_legend_entry(AnswerText("size predicted after the transient"), FOREGROUND, "dot")
    slope_bounds = ", ".join(format_signed(term.slope_bound, 3) for term in terms)
    chart.note = AnswerText(f"The paper's bounds on the three have the slopes {slope_bounds}.")
    return chart


def build_trade_off_chart(experiment: Experiment, run: TermsSummary | None) -> Chart:
    """Build the chart of the Taylor term's and the remainder's slopes against α."""
    method_colour = METHOD_COLOURS[experiment.arms[0].method]
    chart = Chart(
        "trade-off", "Which α makes both vanish fastest?", make_axis("α"), make_axis("slope of √n × norm")
    )
    chart.add_reference_line("x", 2 / 3, AnswerText("α* = 2/3"), FOREGROUND, "solid")
    alpha_span = [0.52, 0.88]
    taylor_bounds = [compute_taylor_slope_bound(alpha) for alpha in alpha_span]
    remainder_bounds = [compute_remainder_slope_bound(alpha) for alpha in alpha_span]
    chart.add_line(alpha_span, taylor_bounds, AnswerText("Tₙ's bound, ½ − α"), FOREGROUND, "dash")
    chart.add_line(alpha_span, remainder_bounds, AnswerText("Rₙ's bound, (α − 1)/2"), method_colour, "dash")
    if run:
        for column, label, colour in (
            ("taylor", "Tₙ, fitted", FOREGROUND),
            ("remainder", "Rₙ, fitted", method_colour),
        ):
            chart.add_points(run.slopes.index, run.slopes[column], label, colour, run.slopes[f"{column}_se"])
    return chart
