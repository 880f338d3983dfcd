"""Measure how often causes are named correctly: python benchmarks/cause_attribution.py."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis.causes import Cause
from support import real_tables
from support.failure_cases import EXPLAINED_CASES, SKEWED, UNEXPLAINED_CASES

SEEDS = range(1, 4)  # The tests use seed 0.
SYNTHETIC_PROBLEMS = [
    {},
    SKEWED,
    {"d": 10, "correlation": 0.9},
    {"kind": "logistic"},
    {"kind": "poisson"},
    {"kind": "quantile", "tau": 0.8},
]
TABLE_NAMES = ["anes96", "engel", "longley", "spector"]
ARMS = [
    {},
    {"method": "sa_rmsprop"},
    {"method": "adam"},
    {"method": "classic_rmsprop", "decay": 0.9},
    {"method": "sa_rmsprop", "gain": "constant", "gain_scale": 0.9},
    {"perturbation": "feedback", "beta": 0.5},
    {"clip": 0.5},
    {"alpha": 0.9},
]


def sample_experiments(count, seed):
    """Yield built-in methods on their own draws, where every failure has one of the known causes."""
    rng = np.random.default_rng(seed)
    problems = [Experiment(problem=settings, arms=[{}]).problem for settings in SYNTHETIC_PROBLEMS]
    problems += [real_tables.load_problem(name) for name in TABLE_NAMES]
    for index in range(count):
        steps = {"eta0": float(f"{10 ** rng.uniform(-2, 1.3):.2g}")} if rng.random() < 0.7 else {}
        problem = problems[rng.integers(len(problems))]
        yield Experiment(
            n=int(rng.choice([1000, 5000])),
            replications=128,
            seed=index,
            intervals=[
                "random_scaling",
                *(["plugin", "corrected"] if problem.population.loss.has_hessian else []),
            ],
            problem=problem,
            arms=[ARMS[rng.integers(len(ARMS))] | steps],
        )


def main():
    unexplained_cases = {name: (run, Cause.UNEXPLAINED) for name, (run, _) in UNEXPLAINED_CASES.items()}
    for title, cases in {"No known cause": unexplained_cases, "A known cause": EXPLAINED_CASES}.items():
        outcomes = [
            (name, seed, run(seed=seed).verdicts().cause[0], expected)
            for name, (run, expected) in cases.items()
            for seed in SEEDS
        ]
        mismatches = [outcome for outcome in outcomes if outcome[2] != outcome[3]]
        print(
            f"{title}: {len(outcomes) - len(mismatches)} of {len(outcomes)} as expected",
            *mismatches,
            sep="\n",
        )
    causes = Counter(
        cause
        for experiment in sample_experiments(200, 3)
        for cause in simulate(experiment, workers=1).verdicts().cause
    )
    del causes[""]
    print(f"Built-in methods, {causes.total()} failing intervals: {dict(causes)}")


if __name__ == "__main__":
    main()
