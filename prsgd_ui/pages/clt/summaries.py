"""The summaries of the CLT page's runs. The page reports no status, so its arms are not diagnosed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from prsgd_core import Result
from prsgd_core.facade.analysis import (
    compute_sandwich_ratio,
    fit_term_slopes,
    measure_distance_to_normal,
    measure_normal_coverage,
    measure_term_norms,
)
from prsgd_core.typing import FloatArray
from prsgd_ui.page_model.summaries import RunSummary, summarise_arms


@dataclass(frozen=True, eq=False)
class SampleSummary(RunSummary):
    """One arm on least squares, from which any confidence level can be drawn without a new run.

    Attributes:
        z: The standardised errors, of shape (replications, checkpoints, d); infinite after a divergence.
        sandwich_ratio: Each coefficient's standard deviation under H⁻¹SH⁻¹, over that under H⁻¹.
    """

    z: FloatArray
    sandwich_ratio: FloatArray

    def recompute_coverage(self, level: float) -> Self:
        """Return a copy whose rows have `coverage` and `coverage_inverse_hessian` at `level`."""
        columns = {}
        for name, z in (("coverage", self.z), ("coverage_inverse_hessian", self.z * self.sandwich_ratio)):
            columns[name], columns[f"{name}_se"] = measure_normal_coverage(z, level)
        (summary,) = self.arms
        return replace(self, arms=(replace(summary, rows=summary.rows.assign(**columns)),))

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        """Yield no table, since no chart of these runs shows a slope."""
        yield from ()


def summarise_sample(result: Result) -> SampleSummary:
    """Reduce a run of one arm to its standardised errors."""
    return SampleSummary(
        arms=summarise_arms(result, diagnose=False),
        z=np.where(result.diverged[0, ..., None], np.inf, result.standardised[0]),
        sandwich_ratio=compute_sandwich_ratio(result.experiment.problem.population),
    )


@dataclass(frozen=True, eq=False)
class _LogisticSummary(RunSummary):
    """A run on logistic regression. Its download omits the coverage, which no chart shows."""

    def build_summary_table(self) -> pd.DataFrame:
        return super().build_summary_table().drop(columns=["coverage", "coverage_se"])


@dataclass(frozen=True, eq=False)
class TermsSummary(_LogisticSummary):
    """The three terms of Lemma 3.1.

    Attributes:
        norms: `measure_term_norms`, with a row per arm and checkpoint.
        slopes: `fit_term_slopes`, with a row per arm, indexed by α.
    """

    norms: pd.DataFrame
    slopes: pd.DataFrame

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield self.norms
        yield self.slopes.add_prefix("slope_").assign(arm=[summary.name for summary in self.arms])


def summarise_terms(result: Result) -> TermsSummary:
    """Reduce a run, which must have recorded the Taylor term, to the terms' norms and slopes."""
    slopes = fit_term_slopes(result).set_axis([arm.alpha for arm in result.experiment.arms])
    return TermsSummary(summarise_arms(result, diagnose=False), measure_term_norms(result), slopes)


@dataclass(frozen=True, eq=False)
class DistanceSummary(_LogisticSummary):
    """`distances` has a row per arm and checkpoint: `alpha`, `diverged`, and `measure_distance_to_normal`."""

    distances: pd.DataFrame

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield self.distances


def summarise_distance(result: Result) -> DistanceSummary:
    """Reduce a run to its Wasserstein distances from the normal limit."""
    arms = summarise_arms(result, diagnose=False)
    rows = pd.concat(
        summary.rows[["arm", "n", "diverged"]].assign(alpha=summary.arm.alpha) for summary in arms
    )
    return DistanceSummary(arms, rows.merge(measure_distance_to_normal(result)))
