"""The diagnosis of one arm, as a typed record that tables, notes and pages format."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from prsgd_core.diagnosis.attribution import CORRECTED, FailureAttributor
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import FAILURE_STATUSES, CoverageStatus, is_mean_undercovering
from prsgd_core.diagnosis.failure_metrics import FailureMetrics
from prsgd_core.diagnosis.remedies import Failure
from prsgd_core.diagnosis.slope_test import SlopeAmbiguity, Trend, classify_trend, find_slope_ambiguity
from prsgd_core.measurements.arrays import ORACLE
from prsgd_core.measurements.divergence import exceeds_divergence_limit
from prsgd_core.measurements.measurements import Measurements
from prsgd_core.statistics import SLOPE_SPAN, estimate_mean
from prsgd_core.tuning.transient import Precondition

_PRECONDITIONER_CAUSES = (Cause.UNSTABILIZED_PRECONDITIONER, Cause.NONLINEAR_STEP)


@dataclass(frozen=True)
class Divergence:
    """Replications diverged."""

    replication_count: int


@dataclass(frozen=True)
class UnrelatedFailure:
    """The mean coverage falls short for a cause other than the preconditioner."""

    cause: Cause


class BurnInWarning(Enum):
    """A way in which `burn_in` makes a measurement unreliable."""

    SHORT_AVERAGE = auto()  # The average spans less than the iterate's relaxation time.
    DISTORTED_SLOPE = auto()  # The burn-in reaches too near the slope's window.


# `Precondition` is an unmet precondition on the transient.
type InconclusiveReason = Divergence | Precondition | UnrelatedFailure
type DiagnosisWarning = InconclusiveReason | BurnInWarning


class MeasuredOutcome(StrEnum):
    """The values of the `measured` column of `Result.rates`."""

    FAILS = "fails"
    WILL_FAIL = "will fail"
    PASSES = "passes"
    INCONCLUSIVE = "cannot tell"


@dataclass(frozen=True)
class IntervalDiagnosis:
    """The status of one interval at the last checkpoint.

    Attributes:
        failure: The cause and remedies; None unless the status is a failure.
        warning: Why good coverage may be accidental.
    """

    status: CoverageStatus
    failure: Failure | None
    warning: DiagnosisWarning | None


@dataclass(frozen=True)
class Diagnosis:
    """What a run shows about one arm at its last checkpoint.

    Attributes:
        is_predictable: Whether each direction was Pₜgₜ for a Pₜ fixed before step t.
        has_failed: Whether over 1% of replications diverged, or the oracle's mean coverage falls short.
        inconclusive_reason: Why the outcome cannot be attributed to β.
        slope_warning: Why the slope of √n‖Rₙ‖ need not show the threshold.
        bias: The largest absolute mean error of a coefficient, in its standard deviations.
        bias_se: The Monte Carlo standard error of `bias`.
        metrics: The measurements behind the causes; None if nothing failed.
        trend: The sign of the slope of √n‖Rₙ‖ over [n/30, n].
        slope_ambiguity: Why that slope does not show the limit, though there is no `slope_warning`.
        intervals: The diagnosis of each interval by name, the oracle's first.
    """

    is_predictable: bool
    has_failed: bool
    inconclusive_reason: InconclusiveReason | None
    slope_warning: DiagnosisWarning | None
    bias: float
    bias_se: float
    metrics: FailureMetrics | None
    trend: Trend
    slope_ambiguity: SlopeAmbiguity | None
    intervals: frozendict[str, IntervalDiagnosis]

    @property
    def oracle(self) -> IntervalDiagnosis:
        """The diagnosis of the oracle's interval, and so of the Polyak–Ruppert average itself."""
        return self.intervals[ORACLE]

    @property
    def is_rate_inconclusive(self) -> bool:
        """Whether the status of β̂ is withheld. An arm that the theorem does not cover keeps its status."""
        return self.is_predictable and self.inconclusive_reason is not None

    def classify_outcome(self, trend: Trend | None = None) -> MeasuredOutcome:
        """Classify the run from its coverage and `trend`, which is by default that over [n/30, n]."""
        trend = trend or self.trend
        if self.has_failed:
            return MeasuredOutcome.FAILS
        if self.slope_warning or trend is Trend.NONE:
            return MeasuredOutcome.INCONCLUSIVE
        return MeasuredOutcome.WILL_FAIL if trend is Trend.GROWS else MeasuredOutcome.PASSES


def _estimate_largest_bias(measurements: Measurements, arm_index: int) -> tuple[float, float]:
    variances = (
        np.diag(measurements.experiment.problem.population.sandwich) / measurements.counts[arm_index, 0, -1]
    )
    means, standard_errors = estimate_mean(measurements.error[arm_index, :, -1] / np.sqrt(variances))
    return float(abs(means).max()), float(standard_errors[abs(means).argmax()])


def _diagnose_arm(
    measurements: Measurements, arm_index: int, final_rows: Sequence[Any], slope_row: Mapping[str, float]
) -> Diagnosis:
    experiment, n = measurements.experiment, int(measurements.checkpoints[-1])
    arm, summary_row = experiment.arms[arm_index], measurements.final.iloc[arm_index]
    burn_in = arm.resolved_steps.burn_in
    attributor = FailureAttributor(measurements, arm_index)
    transient = attributor.transient
    unmet_precondition = transient.find_unmet_precondition(slope=False) if transient else None
    diverged_count = int(summary_row["diverged"])
    undercovers = is_mean_undercovering(summary_row, experiment.replications, experiment.problem.population.d)

    reason: InconclusiveReason | None = Divergence(diverged_count) if diverged_count else unmet_precondition
    if not reason and undercovers and attributor.average_failure.cause not in _PRECONDITIONER_CAUSES:
        reason = UnrelatedFailure(attributor.average_failure.cause)

    slope_warning: DiagnosisWarning | None = (
        transient.find_unmet_precondition(slope=True) if transient else None
    )
    if burn_in > n / (10 * SLOPE_SPAN):
        slope_warning = BurnInWarning.DISTORTED_SLOPE
    slope_warning = reason or slope_warning

    coverage_warning: DiagnosisWarning | None = unmet_precondition
    if transient and not unmet_precondition and (1 - burn_in / n) * transient.relaxation_count < 1:
        coverage_warning = BurnInWarning.SHORT_AVERAGE

    statuses = {row.interval: CoverageStatus(row.verdict) for row in final_rows}
    intervals = {
        row.interval: IntervalDiagnosis(
            status=statuses[row.interval],
            failure=attributor.explain_interval(row, statuses) if row.verdict in FAILURE_STATUSES else None,
            # The correction subtracts the transient, so its coverage does not depend on it.
            warning=None if row.interval == CORRECTED else coverage_warning,
        )
        for row in final_rows
    }
    bias, bias_se = _estimate_largest_bias(measurements, arm_index)
    return Diagnosis(
        is_predictable=attributor.is_predictable,
        has_failed=bool(exceeds_divergence_limit(diverged_count, experiment.replications) or undercovers),
        inconclusive_reason=reason,
        slope_warning=slope_warning,
        bias=bias,
        bias_se=bias_se,
        metrics=attributor.metrics if any(interval.failure for interval in intervals.values()) else None,
        trend=classify_trend(slope_row),
        slope_ambiguity=None if slope_warning else find_slope_ambiguity(arm, slope_row),
        intervals=frozendict(intervals),
    )


def diagnose_arms(measurements: Measurements, final_coverage: pd.DataFrame) -> tuple[Diagnosis, ...]:
    """Diagnose each arm of a finished run, given the rows of `Result.coverage` at its last checkpoint."""
    rows_by_arm = defaultdict(list)
    for row in final_coverage.itertuples():
        rows_by_arm[row.arm].append(row)
    return tuple(
        _diagnose_arm(measurements, arm_index, rows_by_arm[slope_row["arm"]], slope_row)
        for arm_index, slope_row in enumerate(measurements.slopes().to_dict("records"))
    )
