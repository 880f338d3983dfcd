"""Count the statuses of `settling_rate`: python benchmarks/stabilization_rate.py [seed_count].

The preconditioners are computed from gradients of real data, and their true β is known.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes

from prsgd_core import settling_rate


class Case(NamedTuple):
    decay: float | None  # β₂, or None for a running mean with gain 1/t.
    step_count: int
    dtype: type = np.float64
    first_step: int = 1


CASES = [
    Case(decay=0.999, step_count=500),
    Case(decay=0.999, step_count=1000),
    Case(decay=0.999, step_count=10_000),
    Case(decay=0.9999, step_count=10_000),
    Case(decay=0.9999, step_count=10_000, dtype=np.float16),
    Case(decay=None, step_count=10_000),
    Case(decay=None, step_count=10_000, first_step=501),
    Case(decay=None, step_count=10_000, dtype=np.float16),
]


def compute_preconditioners(gradients, decay):
    """Return the inverse root of the bias-corrected mean square of `gradients` after each step."""
    t = np.arange(1, len(gradients) + 1)[:, None]
    if decay is None:
        return (np.cumsum(gradients**2, axis=0) / t) ** -0.5
    return (lfilter([1 - decay], [1, -decay], gradients**2, axis=0) / (1 - decay**t)) ** -0.5


def main(seed_count=40):
    covariates, response = load_diabetes(return_X_y=True)
    residuals = response - response.mean() - covariates @ np.linalg.lstsq(covariates, response)[0]
    row_gradients = covariates * residuals[:, None]
    for case in CASES:
        status_counts = Counter()
        for seed in range(seed_count):
            gradients = np.random.default_rng(seed).choice(row_gradients, case.step_count)
            preconditioners = compute_preconditioners(gradients, case.decay)[case.first_step - 1 :]
            rate = settling_rate(preconditioners.astype(case.dtype), first_step=case.first_step)
            status_counts[str(rate.verdict)] += 1
        print(
            f"β₂ = {case.decay or '1 − 1/t'}, steps {case.first_step} to {case.step_count}, "
            f"{case.dtype.__name__}: {status_counts}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
