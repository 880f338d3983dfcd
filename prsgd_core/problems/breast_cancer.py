"""The Breast Cancer Wisconsin problem, which is the paper's real data set."""

from functools import lru_cache
from importlib.resources import files
from typing import Literal

import numpy as np
from pydantic import Field

from prsgd_core.problems.empirical import build_empirical_population
from prsgd_core.problems.logistic import LogisticProblem
from prsgd_core.problems.population import INTERCEPT, Population
from prsgd_core.settings import Settings

BREAST_CANCER_FILE = files("prsgd_core") / "data" / "breast_cancer.csv"


@lru_cache(maxsize=1)
def _load_population() -> Population:
    with BREAST_CANCER_FILE.open() as file:
        table = np.loadtxt(file, delimiter=",", skiprows=1)
    features = table[:, :-1]
    standardised = (features - features.mean(axis=0)) / features.std(axis=0)
    rows = np.column_stack([np.ones(len(table)), standardised, table[:, -1]])
    return build_empirical_population(rows, LogisticProblem.LOSS, penalty=0.1)


class BreastCancerProblem(Settings):
    """Logistic regression on Breast Cancer Wisconsin: an intercept, 10 mean features and the penalty 0.1.

    >>> BreastCancerProblem().terms[0], BreastCancerProblem().population.d
    ('(intercept)', 11)
    """

    kind: Literal["breast_cancer"] = Field(
        default="breast_cancer", title="Problem", description="The problem."
    )

    @property
    def population(self) -> Population:
        """The problem's optimum, H and S, and its sampler."""
        return _load_population()

    @property
    def terms(self) -> list[str]:
        """The coefficients' names."""
        with BREAST_CANCER_FILE.open() as file:
            return [INTERCEPT, *file.readline().split(",")[:-1]]

    def notes(self) -> list[str]:
        """Return an empty list, since the problem has no parameters."""
        return []
