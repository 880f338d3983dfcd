"""Measure the automatic steps on quantile regression: python benchmarks/quantile_steps.py [replications].

Each case overrides n = 10⁵, d = 5, α = 0.7 and normal noise. Each cell of a method is its NMSE and the
coverage of the oracle interval. The last column is the coverage of plain SGD's HulC interval.
"""

import sys

from prsgd_core import Experiment, simulate
from prsgd_core.methods import PAPER_METHODS

CASES = [
    {"tau": 0.01},
    {"tau": 0.5},
    {"tau": 0.9},
    {"tau": 0.99},
    *({"tau": tau, "noise": noise} for noise in ("skewed", "student_t") for tau in (0.01, 0.99)),
    {"tau": 0.99, "d": 1},
    {"tau": 0.01, "d": 20},
    {"tau": 0.99, "condition_number": 30},
    {"tau": 0.99, "correlation": 0.9},
    {"tau": 0.99, "alpha": 0.51},
    {"tau": 0.99, "alpha": 0.99},
    {"tau": 0.99, "n": 10**3},
    {"tau": 0.01, "noise": "skewed", "n": 10**4},
    {"tau": 0.01, "noise": "skewed", "n": 10**3},
    {"tau": 0.999},
    {"tau": 0.001, "noise": "skewed"},
]


def measure_case(replication_count, n=10**5, alpha=0.7, **problem):
    """Return the table cells of one case."""
    experiment = Experiment(
        n=n,
        checkpoints=[n],
        replications=replication_count,
        seed=1,
        problem={"kind": "quantile", **problem},
        arms=[{"method": method, "alpha": alpha} for method in PAPER_METHODS],
    )
    cells = [
        f"{row.nmse:.2f} ± {row.nmse_se:.2f}; {row.coverage:.3f} ± {row.coverage_se:.3f}"
        for row in simulate(experiment, workers=1).summary().itertuples()
    ]
    hulc_experiment = experiment.replace(arms=experiment.arms[:1], intervals=["hulc"])
    hulc_row = simulate(hulc_experiment, workers=1).summary().iloc[0]
    return [*cells, f"{hulc_row.coverage_hulc:.3f} ± {hulc_row.coverage_hulc_se:.3f}"]


def main(replication_count=256):
    columns = [*(method.title for method in PAPER_METHODS.values()), "HulC"]
    print(f"| case | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for case in CASES:
        label = ", ".join(f"{name} = {value}" for name, value in case.items())
        print(f"| {label} | {' | '.join(measure_case(replication_count, **case))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
