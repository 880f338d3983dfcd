"""The summaries of the Optimisers page's two runs.

Both track one coefficient, that which skewed gradients should bias most. Its columns are `bias`, `offset`
(the bias in half-widths of the 95% interval) and `watched` (that interval's coverage), each with its `_se`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from prsgd_core import Result
from prsgd_core.facade.analysis import (
    coefficient_bias,
    find_most_biased_coefficient,
    fit_bias_growth,
    measure_remainder_bias,
)
from prsgd_core.facade.definitions import INTERCEPT, Problem
from prsgd_core.facade.diagnosis import ORACLE
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary, is_finished, summarise_arms
from prsgd_ui.plotting.interval_curves import get_column_suffix

# From the columns of `coefficient_bias` to those of the download.
_COLUMN_NAMES = {"bias": "bias", "offset": "offset", "covered": "watched"}


@dataclass(frozen=True, eq=False)
class BiasSummary(RunSummary):
    """A run and its tracked coefficient.

    Attributes:
        bias: The tracked coefficient's columns, in a row per arm and checkpoint.
    """

    bias: pd.DataFrame

    def select_bias_rows(self, arm: ArmSummary) -> pd.DataFrame:
        """Return the rows of `bias` for `arm`."""
        return self.bias[self.bias["arm"] == arm.name]

    def get_final_bias_row(self, arm: ArmSummary) -> pd.Series:
        """Return the row of `bias` for `arm` at its last checkpoint."""
        return self.select_bias_rows(arm).iloc[-1]


@dataclass(frozen=True, eq=False)
class FixedDecaySummary(BiasSummary):
    """The run of the four methods. `bias` repeats its columns for the corrected estimate, with `_corrected`.

    Attributes:
        verdicts: `Result.verdicts`, for the download; None until the run has finished.
    """

    verdicts: pd.DataFrame | None

    def get_arm(self, method: str) -> ArmSummary:
        """Return the arm whose `method` this is."""
        return next(summary for summary in self.arms if summary.arm.method == method)

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield from super().build_extra_tables()
        if self.verdicts is not None:
            yield self.verdicts
        yield self.bias


@dataclass(frozen=True, eq=False)
class RisingDecaySummary(BiasSummary):
    """The finished run of Adam at each γ. `bias` also has `remainder_offset`, the part due to Rₙ.

    Attributes:
        growth: The slope of log |`remainder_offset`| on log n, in a row per arm.
    """

    growth: pd.DataFrame

    def get_arm(self, decay_exponent: float) -> ArmSummary:
        """Return the arm whose γ is `decay_exponent`."""
        return next(summary for summary in self.arms if summary.arm.decay_exponent == decay_exponent)

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield from super().build_extra_tables()
        yield self.bias
        yield self.growth


def format_tracked_term(problem: Problem) -> str:
    """Format the name of the tracked coefficient for a sentence."""
    term = problem.terms[find_most_biased_coefficient(problem.population)]
    return term.replace("_", " ").replace(INTERCEPT, "the intercept")


def _measure_bias(result: Result, index: int, interval: str) -> pd.DataFrame:
    """Measure coefficient `index` under column names that do not collide with a summary's."""
    new_names = {
        column + error_suffix: new_name + get_column_suffix(interval) + error_suffix
        for column, new_name in _COLUMN_NAMES.items()
        for error_suffix in ("", "_se")
    }
    return coefficient_bias(result, index, interval).rename(columns=new_names)


def summarise_fixed_decay(result: Result) -> FixedDecaySummary:
    """Reduce the run of the four methods."""
    index = find_most_biased_coefficient(result.experiment.problem.population)
    return FixedDecaySummary(
        arms=summarise_arms(result),
        bias=_measure_bias(result, index, ORACLE).merge(_measure_bias(result, index, "corrected")),
        verdicts=result.verdicts() if is_finished(result) else None,
    )


def summarise_rising_decay(result: Result) -> RisingDecaySummary:
    """Reduce the finished run of Adam at each γ."""
    index = find_most_biased_coefficient(result.experiment.problem.population)
    return RisingDecaySummary(
        arms=summarise_arms(result),
        bias=_measure_bias(result, index, ORACLE).merge(measure_remainder_bias(result, index)),
        growth=fit_bias_growth(result, index),
    )
