"""Compare the cost and memory estimates with real runs: python benchmarks/estimates.py.

Each run has one worker and includes its summary. The time estimate is in seconds of a slower machine, so
only the variation of its ratio matters. Memory is NumPy's peak allocation.
"""

import time
import tracemalloc
from typing import NamedTuple

import numpy as np

from prsgd_core import Experiment, simulate
from prsgd_core.execution import cost
from prsgd_core.intervals import INTERVALS
from prsgd_core.methods import METHODS
from prsgd_core.problems import SYNTHETIC_PROBLEMS


class CostRatios(NamedTuple):
    """Measured cost divided by estimated cost."""

    time: float
    memory: float


def build_case_groups():
    """Return the experiments' settings, by group and then by label."""
    methods = {}
    intervals = {}
    problems = {}
    for d in (1, 5, 20, 50):
        base = {"n": 10**6 // (5 + d), "replications": 64, "problem": {"d": d}}
        for method in METHODS:
            methods[f"{method}, d = {d}"] = base | {"arms": [{"method": method}]}
        for interval in INTERVALS:
            intervals[f"{interval}, d = {d}"] = base | {"intervals": [interval]}
        for kind in SYNTHETIC_PROBLEMS:
            problems[f"{kind}, d = {d}"] = base | {"problem": {"kind": kind, "d": d}}
    sizes = {
        "200 arms": {"n": 5000, "arms": [{"eta0": 0.1 + index / 1000} for index in range(200)]},
        "20,000 replications": {"n": 1000, "replications": 20_000},
        "SA-ONS, d = 200": {
            "n": 2000,
            "replications": 8,
            "problem": {"d": 200},
            "arms": [{"method": "sa_ons"}],
        },
        "taylor": {"n": 2000, "taylor": True, "problem": {"kind": "breast_cancer"}},
    }
    return {"methods": methods, "intervals": intervals, "problems": problems, "sizes": sizes}


def measure_cost_ratios(settings):
    warmup_settings = {"arms": [{}], **settings, "n": 100, "replications": 1}
    simulate(Experiment(**warmup_settings)).summary()  # Load the compiled kernels.
    experiment = Experiment(**{"arms": [{"method": "sa_rmsprop"}], **settings}).resolved()

    tracemalloc.start()
    simulate(experiment, workers=1).summary()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    start_time = time.perf_counter()
    simulate(experiment, workers=1).summary()
    seconds = time.perf_counter() - start_time
    return CostRatios(
        time=seconds / cost.estimate_experiment_seconds(experiment),
        memory=peak_bytes / cost.estimate_peak_bytes(experiment, diagnostics=True),
    )


def format_distribution(labels, ratios):
    """Format two table cells: the minimum, median and maximum of `ratios`, and the maximum's label."""
    quantiles = ", ".join(f"{quantile:.2f}" for quantile in np.quantile(ratios, [0, 0.5, 1]))
    return f"{quantiles} | {labels[np.argmax(ratios)]}"


def main():
    print("| cases | time ÷ estimate: min, median, max | max at | memory ÷ estimate | max at |")
    print("|---|--:|---|--:|---|")
    for group, cases in build_case_groups().items():
        ratios = [measure_cost_ratios(settings) for settings in cases.values()]
        time_cells = format_distribution(list(cases), [ratio.time for ratio in ratios])
        memory_cells = format_distribution(list(cases), [ratio.memory for ratio in ratios])
        print(f"| {len(cases)} {group} | {time_cells} | {memory_cells} |", flush=True)


if __name__ == "__main__":
    main()
