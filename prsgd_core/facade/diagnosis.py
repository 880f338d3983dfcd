"""Statuses, causes, remedies, and the automatic step sizes."""

from prsgd_core.diagnosis.assessment import (
    Diagnosis,
    DiagnosisWarning,
    Divergence,
    IntervalDiagnosis,
    MeasuredOutcome,
    UnrelatedFailure,
)
from prsgd_core.diagnosis.attribution import CORRECTED
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.coverage import (
    COEFFICIENT_RISK,
    FAILURE_STATUSES,
    MAX_RELATIVE_WIDTH,
    PAIR_COUNT,
    CoverageStatus,
    estimate_required_replications,
    get_min_coefficient_coverage,
    get_min_mean_coverage,
    get_min_replications,
    get_unacceptable_coverage,
)
from prsgd_core.diagnosis.messages import (
    CAUSE_DESCRIPTIONS,
    format_cause,
    format_cause_clause,
    format_inconclusive_note,
    format_interval_name,
    format_interval_phrase,
    format_remedy,
    format_replications_note,
    format_warning,
)
from prsgd_core.diagnosis.recommendation import INTERVAL_PREFERENCE
from prsgd_core.diagnosis.remedies import Failure, Remedy, RemedyKind
from prsgd_core.diagnosis.remedy_search import list_method_failures
from prsgd_core.diagnosis.slope_test import (
    PLATEAU_TOLERANCE,
    SlopeAmbiguity,
    Trend,
    is_at_plateau,
    is_near_threshold,
)
from prsgd_core.measurements.arrays import ORACLE
from prsgd_core.tuning.linearisation import compute_drift_spectrum
from prsgd_core.tuning.resolution import resolve_arm
from prsgd_core.tuning.transient import Precondition, Transient, format_rounded_down, start_up

__all__ = [
    "CAUSE_DESCRIPTIONS",
    "COEFFICIENT_RISK",
    "CORRECTED",
    "FAILURE_STATUSES",
    "INTERVAL_PREFERENCE",
    "MAX_RELATIVE_WIDTH",
    "ORACLE",
    "PAIR_COUNT",
    "PLATEAU_TOLERANCE",
    "Cause",
    "CoverageStatus",
    "Diagnosis",
    "DiagnosisWarning",
    "Divergence",
    "Failure",
    "IntervalDiagnosis",
    "MeasuredOutcome",
    "Precondition",
    "Remedy",
    "RemedyKind",
    "SlopeAmbiguity",
    "Transient",
    "Trend",
    "UnrelatedFailure",
    "compute_drift_spectrum",
    "estimate_required_replications",
    "format_cause",
    "format_cause_clause",
    "format_inconclusive_note",
    "format_interval_name",
    "format_interval_phrase",
    "format_remedy",
    "format_replications_note",
    "format_rounded_down",
    "format_warning",
    "get_min_coefficient_coverage",
    "get_min_mean_coverage",
    "get_min_replications",
    "get_unacceptable_coverage",
    "is_at_plateau",
    "is_near_threshold",
    "list_method_failures",
    "resolve_arm",
    "start_up",
]
