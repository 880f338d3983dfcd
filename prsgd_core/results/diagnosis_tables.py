"""Lay out each arm's `Diagnosis` as the tables and notes of a `Result`."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from prsgd_core.diagnosis import coverage, messages
from prsgd_core.diagnosis.arm_rate import estimate_arm_rate, get_rate_window
from prsgd_core.diagnosis.assessment import Diagnosis
from prsgd_core.diagnosis.attribution import CORRECTED
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.rate_status import RateStatus
from prsgd_core.diagnosis.recommendation import select_recommendation
from prsgd_core.diagnosis.remedies import Failure
from prsgd_core.diagnosis.slope_test import classify_trend
from prsgd_core.experiment import Experiment
from prsgd_core.measurements.arrays import ORACLE
from prsgd_core.measurements.measurements import Measurements, Window
from prsgd_core.theory import exponents


def build_rates_table(
    measurements: Measurements, diagnoses: Sequence[Diagnosis], window: Window
) -> pd.DataFrame:
    """Build the table of `Result.rates`."""
    slopes, records = measurements.slopes(window), []
    for arm_index, (slope_row, diagnosis) in enumerate(
        zip(slopes.to_dict("records"), diagnoses, strict=True)
    ):
        rate = estimate_arm_rate(measurements, arm_index, window)
        status, reason = rate.status, str(rate.reason)
        if diagnosis.is_rate_inconclusive:
            status, reason = RateStatus.INCONCLUSIVE, messages.format_warning(diagnosis.inconclusive_reason)
        records.append(
            {
                "beta_hat": rate.beta_hat,
                "beta_hat_se": rate.beta_hat_se,
                "threshold": exponents.compute_threshold(measurements.experiment.arms[arm_index].alpha),
                "verdict": str(status),
                "reason": reason,
                "slope_caution": messages.format_warning(diagnosis.slope_warning),
                "bias": diagnosis.bias,
                "bias_se": diagnosis.bias_se,
                "measured": diagnosis.classify_outcome(classify_trend(slope_row)).value,
            }
        )
    table = slopes.join(pd.DataFrame(records)).join(measurements.final[["coverage", "coverage_se"]])
    window_start, window_end = get_rate_window(measurements, window)
    return table.assign(window_start=window_start, window_end=window_end)


def build_verdicts_table(
    experiment: Experiment, coverage_table: pd.DataFrame, diagnoses: Sequence[Diagnosis]
) -> pd.DataFrame:
    """Build the table of `Result.verdicts` from that of `Result.coverage`."""
    final_table, records = coverage.select_final_rows(coverage_table), []
    arm_indices = {name: index for index, name in enumerate(experiment.names)}
    for row in final_table.itertuples():
        arm_index = arm_indices[row.arm]
        interval = diagnoses[arm_index].intervals[row.interval]
        failure = interval.failure
        records.append(
            {
                "burn_in": experiment.arms[arm_index].burn_in,
                "cause": failure.cause.value if failure else "",
                "remedy": messages.format_remedy(failure) if failure else "",
                "changes": failure.changes if failure else {},
                "caution": messages.format_warning(interval.warning),
                "ruled_out": messages.format_ruled_out(failure) if failure else "",
            }
        )
    # A swept `burn_in` is already a column, which this replaces.
    return final_table.assign(**pd.DataFrame(records))


def _list_arm_notes(arm_rows: pd.DataFrame, diagnosis: Diagnosis, has_checkpoints: bool) -> Iterator[str]:
    rows_by_interval = {row.interval: row for row in arm_rows.itertuples()}
    if diagnosis.inconclusive_reason:
        yield messages.format_inconclusive_note(rows_by_interval[ORACLE].arm, diagnosis.inconclusive_reason)
    failures_by_cause: dict[Cause, tuple[Failure, list[Any]]] = {}
    for name, interval in diagnosis.intervals.items():
        if interval.failure:
            _, failed_rows = failures_by_cause.setdefault(interval.failure.cause, (interval.failure, []))
            failed_rows.append(rows_by_interval[name])
    for failure, failed_rows in failures_by_cause.values():
        yield messages.format_failure_note(failed_rows, failure, has_checkpoints)
    corrected = diagnosis.intervals.get(CORRECTED)
    if diagnosis.oracle.failure and corrected and corrected.status is coverage.CoverageStatus.HOLDS:
        yield messages.format_correction_note(rows_by_interval[CORRECTED])


def list_notes(
    experiment: Experiment, verdicts: pd.DataFrame, diagnoses: Sequence[Diagnosis]
) -> Iterator[str]:
    """Yield the sentences of `Result.notes`."""
    if experiment.replications < (minimum := coverage.get_min_replications()):
        yield messages.format_replications_note(minimum)
    for (_, arm_rows), diagnosis in zip(verdicts.groupby("arm", sort=False), diagnoses, strict=True):
        yield from _list_arm_notes(arm_rows, diagnosis, bool(experiment.checkpoints))
    if len(verdicts) - len(experiment.arms) > 1:
        best_row = select_recommendation(verdicts, experiment.replications, experiment.problem.population.d)
        if best_row.verdict == coverage.CoverageStatus.HOLDS:
            yield messages.format_recommendation_note(best_row)
