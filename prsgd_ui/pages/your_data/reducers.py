"""The summary of a run on a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from prsgd_core import Result
from prsgd_core.facade.analysis import spoilers
from prsgd_ui.pages.shared.interval_outcomes import (
    ComparisonSummary,
    IntervalOutcome,
    summarise_with_comparison,
)

# It ends each arm's label in the run whose n is the table's row count.
ONE_PASS_LABEL_SUFFIX = " at the table's own rows"


@dataclass(frozen=True, eq=False)
class TableRunSummary(ComparisonSummary):
    """A run of the four methods on a table.

    Attributes:
        bias_terms: The sizes of R̂ and T̂ from `spoilers`, in a row per arm and checkpoint.
    """

    bias_terms: pd.DataFrame

    def select_bias_terms(self, arm_name: str) -> pd.DataFrame:
        """Return the rows of `bias_terms` for one arm."""
        return self.bias_terms[self.bias_terms["arm"] == arm_name]

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield from super().build_extra_tables()
        yield self.bias_terms


def summarise_table_run(result: Result) -> TableRunSummary:
    """Reduce a result to its arms' summaries, the comparison of its intervals and its bias decomposition."""
    summary = summarise_with_comparison(result)
    return TableRunSummary(summary.arms, summary.comparison, spoilers(result))


def get_method_title(outcome: IntervalOutcome) -> str:
    """Return the title of the outcome's method, which is its arm's label without any suffix."""
    return outcome.arm_name.removesuffix(ONE_PASS_LABEL_SUFFIX)
