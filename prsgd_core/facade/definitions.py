"""The settings models, and the registries of losses, methods and intervals."""

from prsgd_core.arm import AUTO_FIELDS
from prsgd_core.experiment import Problem, make_log_checkpoints
from prsgd_core.intervals import INTERVALS
from prsgd_core.methods import PAPER_METHODS
from prsgd_core.problems import LOSSES, SYNTHETIC_PROBLEMS, TABLE_LOSSES
from prsgd_core.problems.breast_cancer import BREAST_CANCER_FILE
from prsgd_core.problems.covariates import SyntheticProblem
from prsgd_core.problems.noises import DEFAULT_DEGREES, NoisyProblem
from prsgd_core.problems.population import INTERCEPT, Population
from prsgd_core.settings import (
    Settings,
    format_unknown_field,
    inherit_field,
    make_choice_field,
    truncate_repr,
)

__all__ = [
    "AUTO_FIELDS",
    "BREAST_CANCER_FILE",
    "DEFAULT_DEGREES",
    "INTERCEPT",
    "INTERVALS",
    "LOSSES",
    "PAPER_METHODS",
    "SYNTHETIC_PROBLEMS",
    "TABLE_LOSSES",
    "NoisyProblem",
    "Population",
    "Problem",
    "Settings",
    "SyntheticProblem",
    "format_unknown_field",
    "inherit_field",
    "make_choice_field",
    "make_log_checkpoints",
    "truncate_repr",
]
