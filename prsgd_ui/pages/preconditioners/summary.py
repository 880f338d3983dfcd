"""The summary of the run that compares the six arms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from prsgd_core import Arm, Experiment, LinearProblem, Result
from prsgd_core.plateau import constant_gain_plateau, has_plateau
from prsgd_ui.page_model.exports import build_plateau_table
from prsgd_ui.page_model.summaries import ArmSummary, RunSummary, summarise_arms
from prsgd_ui.pages.preconditioners.arms import get_style
from prsgd_ui.plotting.captions import format_caption

type ArmPredicate = Callable[[Arm], bool]


@dataclass(frozen=True, eq=False)
class MethodsSummary(RunSummary):
    """A finished run of the six arms.

    Attributes:
        rates: `Result.rates`.
        diagnostics: `Result.diagnostics`.
        plateaus: The predicted plateaus by arm name, for the constant gains that have one.
    """

    rates: pd.DataFrame
    diagnostics: pd.DataFrame
    plateaus: dict[str, pd.Series]

    def select_arms(self, predicate: ArmPredicate) -> list[ArmSummary]:
        """Return the summaries of the arms that satisfy `predicate`."""
        return [summary for summary in self.arms if predicate(summary.arm)]

    def select_rates(self, arm_name: str) -> pd.Series:
        """Return one arm's row of `rates`."""
        return self.rates[self.rates["arm"] == arm_name].iloc[0]

    def select_diagnostics(self, arm_name: str) -> pd.DataFrame:
        """Return one arm's rows of `diagnostics`."""
        return self.diagnostics[self.diagnostics["arm"] == arm_name]

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield self.rates
        yield self.diagnostics
        yield build_plateau_table(self.plateaus)


def summarise_methods(result: Result) -> MethodsSummary:
    """Reduce a finished run, which must have recorded its preconditioners."""
    problem, arms = result.experiment.problem, summarise_arms(result)
    assert isinstance(problem, LinearProblem)
    plateaus = {
        summary.name: constant_gain_plateau(problem, summary.arm)
        for summary in arms
        if has_plateau(problem, summary.arm)
    }
    return MethodsSummary(arms, result.rates(), result.diagnostics(), plateaus)


def format_arms_caption(experiment: Experiment, run: MethodsSummary | None, is_shown: ArmPredicate) -> str:
    """Format the caption of a chart of the arms that satisfy `is_shown`, with their diagnoses."""
    summaries = run.select_arms(is_shown) if run else []
    diagnoses = {
        get_style(summary.arm).label: summary.diagnosis for summary in summaries if summary.diagnosis
    }
    return format_caption(experiment, list(filter(is_shown, experiment.arms)), diagnoses=diagnoses)
