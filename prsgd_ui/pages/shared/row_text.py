"""Format the estimates in a row of a result's table, each with its standard error."""

import pandas as pd

from prsgd_core.facade.analysis import format_estimate
from prsgd_ui.plotting.formatting import format_percent


def format_measure(row: pd.Series, column: str, *, sign: bool = False) -> str:
    """Format `column` ± its `_se` column. With `sign`, a positive value gets a plus."""
    return format_estimate(row[column], row[f"{column}_se"], sign=sign)


def format_coverage(row: pd.Series, column: str = "coverage") -> str:
    """Format `column` ± its `_se` column as percentages."""
    return format_percent(row[column], row[f"{column}_se"])


def format_relative_width(summary_row: pd.Series, column: str) -> str:
    """Format a width `column` of a summary as a multiple of the oracle's width, which has no error."""
    oracle_width = float(summary_row["width"])
    return format_estimate(
        float(summary_row[column]) / oracle_width, float(summary_row[f"{column}_se"]) / oracle_width
    )
