"""Time each interval against a run with none: python benchmarks/interval_cost.py.

The run is SA-RMSProp on a linear problem, with 64 replications on every core. Each time is the minimum of
seven repeats, which are interleaved so that changes in machine load affect all intervals equally.
"""

import timeit
from functools import partial

import numpy as np

from prsgd_core import Experiment, simulate
from prsgd_core.intervals import INTERVALS

REPLICATION_COUNT = 64
REPEAT_COUNT = 7


def main():
    print(f"| d | no interval, ns per step | {' | '.join(INTERVALS)} |\n|--:|--:|{'--:|' * len(INTERVALS)}")
    for d in (1, 5, 10, 20, 35, 50):
        baseline = Experiment(
            n=4 * 10**6 // (5 + d),
            replications=REPLICATION_COUNT,
            problem={"d": d},
            arms=[{"method": "sa_rmsprop"}],
        )
        experiments = [baseline, *(baseline.replace(intervals=[name]) for name in INTERVALS)]
        timings = [
            [timeit.timeit(partial(simulate, experiment), number=1) for experiment in experiments]
            for _ in range(REPEAT_COUNT)
        ]
        baseline_seconds, *interval_seconds = np.min(timings, axis=0)
        step_ns = baseline_seconds / baseline.n / REPLICATION_COUNT * 1e9
        cells = [f"{seconds / baseline_seconds:.2f}×" for seconds in interval_seconds]
        print(f"| {d} | {step_ns:.1f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
