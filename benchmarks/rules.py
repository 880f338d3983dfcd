"""Time SA-RMSProp written as each kind of rule, against the built-in method: python benchmarks/rules.py.

All have 64 replications and every core. Each time is the minimum of three repeats, without compile time.
"""

import timeit
from typing import NamedTuple

import numpy as np

from prsgd_core import CompiledRule, Experiment, simulate

STEP_SETTINGS = {"eta0": 0.5, "max_step": 0.01}
REPLICATION_COUNT = 64
COMPILED_STEP_COUNT = 300_000
PYTHON_STEP_COUNT = 5000


def take_rmsprop_step(gradient, t, mean_square):
    """Return the direction and the updated `mean_square`."""
    direction = gradient / np.sqrt(mean_square + 0.5)
    return direction, mean_square + (gradient * gradient - mean_square) / (t + 1)


class RmsPropRule:
    def start(self, replications, d):
        return np.ones((replications, d))

    def apply(self, mean_square, gradient):
        return gradient / np.sqrt(mean_square + 0.5)

    def update(self, mean_square, step):
        return mean_square + (step.gradient**2 - mean_square) / (step.t + 1)


class RmsPropState(NamedTuple):
    t: int
    mean_square: np.ndarray


class RmsPropOptimiser:
    def start(self, replications, d):
        return RmsPropState(1, np.ones((replications, d)))

    def step(self, state, gradient, x):
        direction, mean_square = take_rmsprop_step(gradient, state.t, state.mean_square)
        return direction, RmsPropState(state.t + 1, mean_square)


def measure_step_ns(d, n, rules=None, **arm_settings):
    """Return the wall time per step and replication."""
    arms = [STEP_SETTINGS | arm_settings]
    experiment = Experiment(n=n, replications=REPLICATION_COUNT, problem={"d": d}, arms=arms)
    seconds = min(timeit.repeat(lambda: simulate(experiment, rules=rules), number=1, repeat=3))
    return seconds / n / REPLICATION_COUNT * 1e9


def main():
    print("| d | built in, ns per step | compiled | `apply` and `update` | `step` |\n|--:|--:|--:|--:|--:|")
    for d in (1, 5, 20, 50):
        built_in_ns = measure_step_ns(d, COMPILED_STEP_COUNT, method="sa_rmsprop", input="gradient")
        rule_timings = [
            measure_step_ns(d, COMPILED_STEP_COUNT, {0: CompiledRule(take_rmsprop_step, [1])}),
            measure_step_ns(d, PYTHON_STEP_COUNT, {0: RmsPropRule()}),
            measure_step_ns(d, PYTHON_STEP_COUNT, {0: RmsPropOptimiser()}),
        ]
        cells = [f"{rule_ns / built_in_ns:.1f}×" for rule_ns in rule_timings]
        print(f"| {d} | {built_in_ns:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
