"""The coverage and width of each interval against n."""

import pandas as pd

from prsgd_core.facade.diagnosis import INTERVAL_PREFERENCE, format_interval_name
from prsgd_ui.plotting.charts import Chart, Json, make_axis
from prsgd_ui.plotting.curves import Curve, CurveStyle, build_coverage_against_n
from prsgd_ui.plotting.palette import INTERVAL_COLOURS

RELATIVE_WIDTH_LABEL = "width ÷ oracle's"
INTERVAL_LABELS = {"oracle": "oracle", **{name: format_interval_name(name) for name in INTERVAL_PREFERENCE}}
# The plug-in's curves overlap the oracle's coverage and the corrected width, so they are dashed.
INTERVAL_STYLES = {
    name: CurveStyle(label, INTERVAL_COLOURS[name], "dash" if name == "plugin" else "solid")
    for name, label in INTERVAL_LABELS.items()
}
_MIN_FIRST_STEP = 100


def get_column_suffix(interval: str) -> str:
    """Return the suffix of the columns for `interval` in a summary table."""
    return "" if interval == "oracle" else f"_{interval}"


def build_interval_curves(rows: pd.DataFrame | None) -> list[Curve]:
    """Build a curve for each interval in one arm's summary `rows`, with widths relative to the oracle's."""
    if rows is None:
        return []
    curves = []
    for interval, style in INTERVAL_STYLES.items():
        suffix = get_column_suffix(interval)
        if f"width{suffix}" not in rows:
            continue
        columns = {
            "n": rows["n"],
            "diverged": rows["diverged"],
            "coverage": rows[f"coverage{suffix}"],
            "coverage_se": rows[f"coverage{suffix}_se"],
            "width": rows[f"width{suffix}"] / rows["width"],
            "width_se": rows[f"width{suffix}_se"] / rows["width"],
        }
        curves.append(Curve(pd.DataFrame(columns), style.label, style.colour, style.dash))
    return curves


def find_first_checkpoint(table: pd.DataFrame | None) -> int:
    """Return the n at which an axis for all arms of `table` starts. Burn-ins remove the early rows."""
    if table is None or table.empty:
        return _MIN_FIRST_STEP
    return max(_MIN_FIRST_STEP, int(table["n"].min()))


def build_coverage_chart(
    name: str,
    title: str,
    n: int,
    rows: pd.DataFrame | None,
    min_coverage: float = 0.0,
    first_step: int = _MIN_FIRST_STEP,
) -> Chart:
    """Chart each interval's coverage in one arm's summary `rows`, from `first_step` to `n`."""
    curves = build_interval_curves(rows)
    return build_coverage_against_n(
        f"{name}-coverage", title, "coverage", (first_step, n), curves, min_coverage
    )


def make_width_axis(minimum: float, maximum: float) -> Json:
    """Make a log axis of relative widths. Its ticks do not depend on the data, so charts can share it."""
    ticks = {"dtick": "D2", "tickformat": ",~g"} if maximum / minimum < 1000 else {}
    return make_axis(RELATIVE_WIDTH_LABEL, log=True, span=(minimum, maximum)) | ticks
