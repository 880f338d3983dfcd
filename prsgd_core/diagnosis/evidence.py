"""The test of evidence for each cause of a failing average. docs/verdicts.md states them."""

import math
from dataclasses import dataclass

from prsgd_core.diagnosis.causes import Anomaly, Cause
from prsgd_core.diagnosis.failure_metrics import FailureMetrics
from prsgd_core.typing import FloatArray

_MIN_SHARE = 1 / 3  # Of the excess mean squared error, which a cause must account for.
_MIN_EXCESS = 0.3  # The excess at which the oracle's 95% interval covers 91.5%.
_MAX_CONDITION_NUMBER = 10  # Of PH.
_SLOW_RELAXATIONS = 1  # Below this K, the slowest mode retains much of its initial error.
_LONG_MEMORY_RELAXATIONS = 10  # Below this K, the iterate's memory adds measurably to the variance.
_ACTIVE_CLIP_SHARE = 0.05
_SEVERE_CLIP_SHARE = 0.75


@dataclass(frozen=True)
class ArmProperties:
    """The properties of an arm and its problem that a cause requires.

    Attributes:
        relaxations: K, or K′ under a perturbation; None for a rule with no measured preconditioner.
        rates: The ascending eigenvalues of PH; None likewise.
        exceeds_stable_step: Whether the first step is longer than the stability limit.
        is_unstabilized: Whether the preconditioner stabilizes slowly enough to matter; None if unknown.
        is_nonlinear_rule: Whether a user's rule gave a direction other than Pₜgₜ.
        has_symmetric_noise: Whether the gradient at x* has a symmetric distribution.
    """

    relaxations: float | None
    rates: FloatArray | None
    exceeds_stable_step: bool
    is_unstabilized: bool | None
    is_nonlinear_rule: bool
    has_symmetric_noise: bool

    @property
    def is_slow(self) -> bool:
        """Whether the run is shorter than the relaxation time of its slowest mode."""
        return self.relaxations is not None and self.relaxations < _SLOW_RELAXATIONS


@dataclass(frozen=True)
class Evidence:
    """The outcome of the tests. A cause in neither tuple could not be tested."""

    supported: tuple[Cause, ...]
    ruled_out: tuple[Cause, ...]
    anomalies: tuple[Anomaly, ...]


def is_ill_conditioned(rates: FloatArray) -> bool:
    """Return whether the ascending eigenvalues of PH span more than a factor of 10."""
    return bool(rates[-1] > _MAX_CONDITION_NUMBER * rates[0])


def _is_substantial(effect: float, metrics: FailureMetrics) -> bool:
    """Return whether `effect` accounts for enough of the excess; false if either is NaN."""
    return effect >= _MIN_SHARE * max(metrics.excess, _MIN_EXCESS)


def _has_unfinished_transient(metrics: FailureMetrics, arm: ArmProperties) -> bool:
    is_offset = _is_substantial(metrics.squared_bias + metrics.offset_effect, metrics)
    return is_offset and metrics.is_on_start_side and (arm.is_slow or metrics.is_contracting)


def _has_transient(metrics: FailureMetrics, arm: ArmProperties) -> bool:
    has_long_memory = arm.relaxations is not None and arm.relaxations < _LONG_MEMORY_RELAXATIONS
    memory_effect = min(metrics.remainder_variance, metrics.remainder_effect) if has_long_memory else 0
    effect = max(metrics.transient_bias, 0) + max(memory_effect, 0)
    return _is_substantial(effect, metrics) or _has_unfinished_transient(metrics, arm)


def _has_long_steps(metrics: FailureMetrics, arm: ArmProperties) -> bool | None:
    if metrics.is_descent is None:
        return arm.exceeds_stable_step or None
    if metrics.has_overshoot and metrics.is_dispersed:
        return True
    early_effect = max(metrics.early_variance, 0) + max(metrics.overshoot_bias, 0)
    instability_effect = early_effect if arm.exceeds_stable_step else 0
    return _is_substantial(metrics.spread_effect + instability_effect, metrics)


def _has_unstabilized_preconditioner(metrics: FailureMetrics, arm: ArmProperties) -> bool | None:
    effect = max(metrics.remainder_effect, metrics.remainder_mean_square)
    if metrics.has_shrinkage or not _is_substantial(effect, metrics):
        return False
    if arm.is_unstabilized and arm.is_slow and _has_transient(metrics, arm):
        return None  # The transient dominates the remainder, and hides the preconditioner's part.
    return arm.is_unstabilized


def _has_nonlinear_bias(metrics: FailureMetrics, arm: ArmProperties) -> bool:
    if not arm.is_nonlinear_rule or arm.has_symmetric_noise or metrics.has_shrinkage:
        return False
    persistent_effect = min(metrics.persistent_bias, metrics.remainder_effect)
    return _is_substantial(persistent_effect, metrics) and not _has_unfinished_transient(metrics, arm)


def _has_clipping_effect(metrics: FailureMetrics, arm: ArmProperties) -> bool:
    is_biased = not arm.has_symmetric_noise and _is_substantial(metrics.persistent_bias, metrics)
    return (
        (metrics.clipped_share > _ACTIVE_CLIP_SHARE and is_biased)
        or (metrics.clipped_share > _SEVERE_CLIP_SHARE and _is_substantial(metrics.noise_excess, metrics))
        or (metrics.initial_clipped_share > _SEVERE_CLIP_SHARE and _has_transient(metrics, arm))
    )


def _list_anomalies(metrics: FailureMetrics) -> tuple[Anomaly, ...]:
    anomalies = []
    if _is_substantial(metrics.persistent_bias, metrics):
        anomalies.append(Anomaly.SHRINKAGE if metrics.has_shrinkage else Anomaly.SHIFTED_LIMIT)
    if _is_substantial(metrics.noise_excess, metrics):
        anomalies.append(Anomaly.EXCESS_NOISE)
    return tuple(anomalies)


def evaluate_evidence(metrics: FailureMetrics, arm: ArmProperties) -> Evidence:
    """Test each cause of a failing average against what the run measured."""
    if metrics.is_descent is False:  # An ascent fails at every step size and after any burn-in.
        return Evidence((), (Cause.TRANSIENT, Cause.LONG_STEPS), (Anomaly.ASCENT_DIRECTION,))
    outcomes = {Cause.LONG_STEPS: _has_long_steps(metrics, arm)}
    if math.isfinite(metrics.excess):
        has_transient = _has_transient(metrics, arm)
        outcomes |= {
            Cause.TRANSIENT: has_transient,
            Cause.CONDITIONING: has_transient
            and (None if arm.rates is None else is_ill_conditioned(arm.rates)),
            Cause.UNSTABILIZED_PRECONDITIONER: _has_unstabilized_preconditioner(metrics, arm),
            Cause.NONLINEAR_STEP: _has_nonlinear_bias(metrics, arm),
            Cause.CLIPPING: _has_clipping_effect(metrics, arm),
        }
    return Evidence(
        supported=tuple(cause for cause in Cause if outcomes.get(cause)),
        ruled_out=tuple(cause for cause in Cause if outcomes.get(cause) is False),
        anomalies=_list_anomalies(metrics),
    )
