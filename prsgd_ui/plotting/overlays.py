"""Draw fitted slopes, predictions and the corrected estimate over or beside the curves against n."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from prsgd_core import Arm, predictions
from prsgd_core.facade.analysis import SLOPE_SPAN, format_estimate, format_signed, select_slope_window
from prsgd_core.facade.definitions import Population
from prsgd_core.facade.diagnosis import start_up
from prsgd_core.typing import FloatArray
from prsgd_ui.plotting.charts import AnswerText, Chart
from prsgd_ui.plotting.curves import Curve, CurveStyle, build_coverage_against_n, build_ratio_against_n
from prsgd_ui.plotting.palette import AMBER, FOREGROUND

FIRST_ORDER_LABEL = AnswerText("first-order prediction")
CORRECTED_LABEL = "remainder subtracted"
_SLOPE_LINE_OFFSET = 0.13  # Above the curve, as a fraction of the y axis.


class FirstOrderPrediction(NamedTuple):
    """The predictions for a feedback arm, with a value for each checkpoint."""

    coverage: FloatArray
    nmse: FloatArray


def draw_slopes(
    chart: Chart,
    rows: pd.DataFrame,
    slope_row: pd.Series,
    columns: Sequence[str] = ("slope", "bound", "prediction"),
) -> None:
    """Draw slopes as lines from a common point above the curve, so that their angles can be compared.

    Args:
        chart: A chart of √n‖Rₙ‖ against n, on log axes.
        rows: One arm's rows of the summary.
        slope_row: That arm's row of `Result.slopes`.
        columns: The entries of `slope_row` to draw. Those that are not finite are skipped.
    """
    fitted_slope = slope_row["slope"]
    if not np.isfinite(fitted_slope):
        return
    window_rows = rows[select_slope_window(rows["n"].to_numpy())]
    checkpoints = window_rows["n"].to_numpy()
    log_n = np.log(checkpoints)
    log_remainder = np.log(window_rows["scaled_remainder"].to_numpy())
    log_offset = _SLOPE_LINE_OFFSET * math.log(10) * chart.y_decade_count
    start_value = np.exp(log_offset + log_remainder.mean() + fitted_slope * (log_n[0] - log_n.mean()))
    endpoints = checkpoints[[0, -1]]

    fitted_label = f"fitted slope {format_estimate(fitted_slope, slope_row['slope_se'], sign=True)}"
    bound_label = AnswerText(f"bound on the slope {format_signed(slope_row['bound'])}")
    prediction_label = AnswerText(f"predicted slope {format_signed(slope_row['prediction'])}")
    styles = {
        "slope": CurveStyle(fitted_label, FOREGROUND),
        "bound": CurveStyle(bound_label, FOREGROUND, "dash"),
        "prediction": CurveStyle(prediction_label, AMBER, "dot"),
    }
    for column, style in styles.items():
        if column in columns and np.isfinite(slope_row[column]):
            values = start_value * (endpoints / endpoints[0]) ** slope_row[column]
            width = 2.4 if style.dash == "dot" else 1.3
            chart.add_line(endpoints, values, style.label, style.colour, style.dash, width)


def predict_first_order(
    population: Population, arm: Arm, checkpoints: Sequence[float]
) -> FirstOrderPrediction:
    """Predict a feedback arm's coverage and NMSE to first order, with NaN during the transient."""
    table = predictions.feedback_prediction(population, arm, checkpoints)
    is_past_transient = [start_up(population, arm, n).judges_coverage for n in checkpoints]
    return FirstOrderPrediction(
        coverage=np.where(is_past_transient, table["coverage"].to_numpy(), np.nan),
        nmse=np.where(is_past_transient, table["nmse"].to_numpy(), np.nan),
    )


def has_first_order_prediction(population: Population, arm: Arm) -> bool:
    """Return whether `predict_first_order` applies. It omits the Taylor term, so needs a quadratic loss."""
    return arm.perturbation == "feedback" and population.loss.is_quadratic


def draw_predictions(
    coverage_chart: Chart, nmse_chart: Chart, population: Population, arm: Arm, n: int
) -> None:
    """Draw the first-order prediction up to step `n`, if `arm` has one and its β is at least its α."""
    if has_first_order_prediction(population, arm) and arm.beta >= arm.alpha:
        checkpoints = np.geomspace(100, n, 16).tolist()
        prediction = predict_first_order(population, arm, checkpoints)
        coverage_chart.add_line(checkpoints, prediction.coverage, FIRST_ORDER_LABEL, AMBER, "dash")
        nmse_chart.add_line(checkpoints, prediction.nmse, FIRST_ORDER_LABEL, AMBER, "dash")


def draw_corrected(
    chart: Chart, rows: pd.DataFrame, x: str, measure: str, label: str = CORRECTED_LABEL, dash: str = "dash"
) -> None:
    """Draw the column `{measure}_corrected` against `x`, if `rows` has it, in a colour that no method has."""
    if f"{measure}_corrected" in rows:
        chart.add_estimate(rows, x, f"{measure}_corrected", label, FOREGROUND, dash)


def build_corrected_charts(checkpoints: tuple[int, ...], curves: list[Curve]) -> tuple[Chart, Chart]:
    """Return charts of the corrected estimate's coverage and NMSE against n."""
    coverage_chart = build_coverage_against_n(
        "corrected-coverage", "Do corrected 95% intervals cover?", "coverage_corrected", checkpoints, curves
    )
    nmse_title = "Is the corrected error as small as promised?"
    nmse_chart = build_ratio_against_n(
        "corrected-nmse", nmse_title, "NMSE", "nmse_corrected", checkpoints, curves
    )
    return coverage_chart, nmse_chart


def draw_plateau(charts: Sequence[Chart], plateau: pd.Series, n: int) -> None:
    """Draw `plateau`, from `constant_gain_plateau`, on the three standard `charts` up to step `n`."""
    rows = pd.DataFrame({"n": [n / SLOPE_SPAN, n], **plateau})
    for chart, measure in zip(charts, ("scaled_remainder", "coverage", "nmse"), strict=True):
        chart.add_estimate(rows, "n", measure, AnswerText("predicted plateau"), AMBER, "dash")
