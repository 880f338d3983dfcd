"""Preconditioned, averaged SGD: simulate it, and measure the coverage of its confidence intervals."""

from prsgd_core.arm import Arm
from prsgd_core.custom.rules import CompiledRule, Optimiser, Rule, Step
from prsgd_core.diagnosis.logged_rate import settling_rate
from prsgd_core.execution.api import draws, replay, simulate
from prsgd_core.experiment import Experiment
from prsgd_core.online.regression import OnlineRegression
from prsgd_core.problems.breast_cancer import BreastCancerProblem
from prsgd_core.problems.linear import LinearProblem
from prsgd_core.problems.logistic import LogisticProblem
from prsgd_core.problems.poisson import PoissonProblem
from prsgd_core.problems.quantile import QuantileProblem
from prsgd_core.results.result import Result
from prsgd_core.settings import SettingsError
from prsgd_core.tables.problem import TableProblem
from prsgd_core.theory.proposition import construction

__all__ = [
    "Arm",
    "BreastCancerProblem",
    "CompiledRule",
    "Experiment",
    "LinearProblem",
    "LogisticProblem",
    "OnlineRegression",
    "Optimiser",
    "PoissonProblem",
    "QuantileProblem",
    "Result",
    "Rule",
    "SettingsError",
    "Step",
    "TableProblem",
    "construction",
    "draws",
    "replay",
    "settling_rate",
    "simulate",
]
