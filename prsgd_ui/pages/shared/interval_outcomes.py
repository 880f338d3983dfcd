"""The diagnosis of each pair of arm and interval beside its estimates, for the pages that recommend one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from prsgd_core import Result
from prsgd_core.facade.diagnosis import CoverageStatus, IntervalDiagnosis
from prsgd_ui.page_model.summaries import RunSummary, is_finished, summarise_arms


@dataclass(frozen=True, eq=False)
class IntervalOutcome:
    """One arm's interval at the last checkpoint.

    Attributes:
        row: Its row of `Result.verdicts`, for the estimates.
    """

    arm_name: str
    interval: str
    diagnosis: IntervalDiagnosis
    row: pd.Series


@dataclass(frozen=True, eq=False)
class IntervalComparison:
    """The intervals of a finished run.

    Attributes:
        verdicts: `Result.verdicts`, for the download.
        outcomes: By arm name, and then by interval.
        recommendation: `Result.recommendation`.
        recommendations_by_arm: The recommendation among each arm's intervals, by arm name.
    """

    verdicts: pd.DataFrame
    outcomes: Mapping[str, Mapping[str, IntervalOutcome]]
    recommendation: IntervalOutcome
    recommendations_by_arm: Mapping[str, IntervalOutcome]


@dataclass(frozen=True, eq=False)
class ComparisonSummary(RunSummary):
    """A run with several intervals. `comparison` is None until it has finished."""

    comparison: IntervalComparison | None

    def build_extra_tables(self) -> Iterator[pd.DataFrame]:
        yield from super().build_extra_tables()
        if self.comparison:
            yield self.comparison.verdicts


def compare_intervals(result: Result) -> IntervalComparison:
    """Collect the outcomes and the recommendations of a finished run."""
    arm_names = result.experiment.names
    diagnoses = dict(zip(arm_names, result.diagnose(), strict=True))

    def build_outcome(row: pd.Series) -> IntervalOutcome:
        # A recommendation's status allows for its selection, which can make a "holds" inconclusive.
        diagnosis = replace(
            diagnoses[row["arm"]].intervals[row["interval"]], status=CoverageStatus(row["verdict"])
        )
        return IntervalOutcome(row["arm"], row["interval"], diagnosis, row)

    verdicts = result.verdicts()
    outcomes: dict[str, dict[str, IntervalOutcome]] = {name: {} for name in arm_names}
    for _, row in verdicts.iterrows():
        outcomes[row["arm"]][row["interval"]] = build_outcome(row)
    return IntervalComparison(
        verdicts=verdicts,
        outcomes=outcomes,
        recommendation=build_outcome(result.recommendation()),
        recommendations_by_arm={name: build_outcome(result.recommendation(arm=name)) for name in arm_names},
    )


def summarise_with_comparison(result: Result) -> ComparisonSummary:
    """Reduce a result to its arms' summaries and, once it has finished, the comparison of its intervals."""
    comparison = compare_intervals(result) if is_finished(result) else None
    return ComparisonSummary(summarise_arms(result), comparison)


def format_status(status: CoverageStatus) -> str:
    """Return the term that pages use for `status`."""
    return "inconclusive" if status is CoverageStatus.INCONCLUSIVE else status.value
