"""Attribute the failure of an arm's average, or of one of its intervals, to a cause that the run supports."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from prsgd_core.diagnosis import coverage, remedy_search
from prsgd_core.diagnosis.arm_rate import estimate_arm_rate
from prsgd_core.diagnosis.causes import Anomaly, Cause
from prsgd_core.diagnosis.coverage import CoverageStatus
from prsgd_core.diagnosis.evidence import ArmProperties, Evidence, evaluate_evidence
from prsgd_core.diagnosis.failure_metrics import FailureMetrics, measure_failure
from prsgd_core.diagnosis.rate_status import RateStatus
from prsgd_core.diagnosis.remedies import Failure, Remedy, RemedyKind, make_longer_run_remedy
from prsgd_core.intervals import INTERVALS
from prsgd_core.intervals.interval import DEFAULT_LEVEL
from prsgd_core.measurements.arrays import ORACLE
from prsgd_core.measurements.measurements import Measurements
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.theory import exponents
from prsgd_core.tuning.linearisation import linearise_arm
from prsgd_core.tuning.stability import compute_stable_step
from prsgd_core.tuning.transient import Transient, start_up

PLUGIN, CORRECTED = "plugin", "corrected"
_MAX_SOUND_NMSE = 1.25  # Up to this NMSE, the oracle's interval covers about 92% or more.
_ANOMALY_CHECKS = {
    Anomaly.ASCENT_DIRECTION: RemedyKind.CHECK_RULE_SIGN,
    Anomaly.SHRINKAGE: RemedyKind.CHECK_WEIGHT_DECAY,
    Anomaly.SHIFTED_LIMIT: RemedyKind.CHECK_OPTIMUM,
    Anomaly.EXCESS_NOISE: RemedyKind.CHECK_ROW_DISTRIBUTION,
}


def _make_unexplained_failure(evidence: Evidence) -> Failure:
    kinds = [_ANOMALY_CHECKS[anomaly] for anomaly in evidence.anomalies] or [RemedyKind.COMPARE_WITH_BASELINE]
    remedies = tuple(map(Remedy, kinds))
    return Failure(Cause.UNEXPLAINED, remedies, ruled_out=evidence.ruled_out, anomalies=evidence.anomalies)


class FailureAttributor:
    """Explains the failures of one arm. Metrics and forecasts are computed on first use."""

    def __init__(self, measurements: Measurements, arm_index: int) -> None:
        self._measurements, self._arm_index = measurements, arm_index
        self._arm = measurements.experiment.arms[arm_index]
        self._population = measurements.experiment.problem.population
        self._n = int(measurements.checkpoints[-1])
        inverses = measurements.inverses[arm_index]
        self._trace = inverses if isinstance(inverses, RuleTrace) else None
        self._rule_rates = self._trace.compute_contraction_rates(self._population) if self._trace else None

    @property
    def is_predictable(self) -> bool:
        """Whether each direction was Pₜgₜ for a Pₜ fixed before step t, as Theorem 3.4 requires."""
        return self._trace.is_linear if self._trace else self._arm.definition.is_predictable

    @cached_property
    def transient(self) -> Transient | None:
        """How far the transient has decayed; None for a rule with no measured preconditioner."""
        if not self._trace:
            return start_up(self._population, self._arm, self._n)
        if self._rule_rates is None:
            return None
        return start_up(self._population, self._arm, self._n, self._rule_rates[0])

    @cached_property
    def metrics(self) -> FailureMetrics:
        """The measurements that the tests of evidence use."""
        return measure_failure(self._measurements, self._arm_index)

    def _is_unstabilized(self) -> bool | None:
        arm, threshold = self._arm, exponents.compute_threshold(self._arm.alpha)
        if remedy_search.has_slow_feedback(arm):
            return True
        if not self._trace:
            return (
                not arm.definition.is_predictable or arm.definition.get_stabilization_rate(arm) <= threshold
            )
        rate = estimate_arm_rate(self._measurements, self._arm_index, None)
        status = rate.status
        if status is not RateStatus.CONSTANT:
            status = RateStatus(exponents.classify_rate(arm.alpha, rate.beta_hat, rate.beta_hat_se))
        return {RateStatus.BELOW: True, RateStatus.ABOVE: False, RateStatus.CONSTANT: False}.get(status)

    @cached_property
    def evidence(self) -> Evidence:
        """The causes that the run supports or rules out."""
        population, arm, transient = self._population, self._arm, self.transient
        method_rates = linearise_arm(population, arm).rates
        step_limit = compute_stable_step(population, arm)
        if not population.loss.has_hessian:
            # A bounded gradient returns slowly from an overshoot, so the linear limit is too high.
            automatic_arm = remedy_search.resolve_automatic_steps(population, arm, self._n)
            step_limit = min(step_limit, 2 * automatic_arm.step_size.evaluate(1))
        if self._rule_rates is not None:
            step_limit *= method_rates.sum() / self._rule_rates.sum()
        properties = ArmProperties(
            relaxations=min(transient.relaxation_count, transient.perturbed_relaxation_count)
            if transient
            else None,
            rates=self._rule_rates if self._trace else method_rates,
            exceeds_stable_step=bool(arm.step_size.evaluate(1) > 1.01 * step_limit),
            is_unstabilized=self._is_unstabilized(),
            is_nonlinear_rule=bool(self._trace) and not self.is_predictable,
            has_symmetric_noise=population.is_symmetric,
        )
        return evaluate_evidence(self.metrics, properties)

    @cached_property
    def average_failure(self) -> Failure:
        """The explanation for a failure of the Polyak–Ruppert average."""
        population, arm, n = self._population, self._arm, self._n
        metrics, supported = self.metrics, self.evidence.supported
        if not supported:
            return _make_unexplained_failure(self.evidence)
        if not self._trace:
            candidates = remedy_search.list_method_failures(
                population, arm, n, metrics.nmse, metrics.has_overshoot
            )
        else:
            if metrics.has_overshoot and Cause.LONG_STEPS in supported:
                supported = (Cause.LONG_STEPS,)
            candidates = remedy_search.list_rule_failures(population, arm, n, self._rule_rates, supported)
        explanations = (candidate for candidate in candidates if candidate.cause in supported)
        return next(explanations, _make_unexplained_failure(self.evidence))

    def explain_interval(self, final_row: Any, statuses: Mapping[str, str]) -> Failure:
        """Explain a failing final row of `Result.coverage`, given the arm's statuses by interval."""
        interval = INTERVALS.get(final_row.interval)
        alternative = CORRECTED if statuses.get(CORRECTED) == CoverageStatus.HOLDS else None
        has_failed_oracle = statuses[ORACLE] in coverage.FAILURE_STATUSES
        if interval and interval.needs_hessian:
            failure = self._explain_sandwich(final_row, has_failed_oracle)
            return replace(failure, alternative_interval=alternative)
        if not interval or has_failed_oracle or final_row.verdict != CoverageStatus.UNDERCOVERS:
            return replace(self.average_failure, alternative_interval=alternative)
        # The oracle's interval does not fail on the same draws, so the error is in this interval's estimate.
        cause = (
            Cause.SHORT_SEPARATE_RUNS
            if interval.get_run_count_distribution(DEFAULT_LEVEL)
            else Cause.SHORT_PATH
        )
        if (
            not alternative
            and self._population.loss.has_hessian
            and statuses.get(PLUGIN) not in coverage.FAILURE_STATUSES
        ):
            alternative = PLUGIN
        remedies = () if alternative else (make_longer_run_remedy(10 * self._n),)
        return Failure(cause, remedies, alternative)

    def _explain_sandwich(self, final_row: Any, has_failed_oracle: bool) -> Failure:
        """Explain the failure of an interval that estimates Ĥ and Ŝ, possibly from too few rows."""
        population, arm, n, metrics = self._population, self._arm, self._n, self.metrics
        failure = self.average_failure
        if n - arm.resolved_steps.burn_in >= remedy_search.estimate_required_rows(population):
            return failure
        half_widths = self._measurements.half_widths(final_row.interval)[self._arm_index, :, -1]
        is_singular = not metrics.has_overshoot and not np.isfinite(half_widths).all()
        has_sound_centre = final_row.nmse < _MAX_SOUND_NMSE
        is_unexplained = failure.cause is Cause.UNEXPLAINED
        if (
            is_singular
            or (has_sound_centre and final_row.verdict == CoverageStatus.UNDERCOVERS)
            or (is_unexplained and not has_failed_oracle)
            or (failure.cause is Cause.TRANSIENT and remedy_search.has_automatic_steps(population, arm, n))
        ):
            return remedy_search.make_row_shortage_failure(population, n)
        return failure if is_unexplained else remedy_search.ensure_enough_rows(failure, population, arm, n)
