"""Time the paper's linear experiments in prsgd and in JAX: python benchmarks/against_jax.py [d ...].

Both draw their own data and use every core, and compile time is excluded. Each time is the minimum of
three repeats. JAX also gets the fastest of three block lengths; its cost per step does not depend on n,
so it is timed on a run of about a second. The floor is the time to draw the data alone.
"""

import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np

import jax_baseline
from prsgd_core import Experiment, draws, simulate
from prsgd_core.engine.batch import Batch
from prsgd_core.engine.program import Program
from prsgd_core.execution.executors import count_available_cores
from prsgd_core.kernel.simd import LANE_COUNT

REPLICATION_COUNT = 64
STEP_COUNT = 1_000_000
DEFAULT_DIMENSIONS = (5, 10, 15, 20, 25, 50)
JAX_BLOCK_LENGTHS = (10, 100, 500)
TARGET_SPEEDUPS = {"identity": 15, "sa_rmsprop": 15, "sa_ons": 25, "sa_adagrad": 200}


def measure_min_seconds(function, repeat_count=3):
    return min(timeit.repeat(function, number=1, repeat=repeat_count))


def check_agreement(experiment):
    """Assert that both implementations compute the same average on the same draws."""
    short_experiment = experiment.replace(n=300, replications=2)
    a, y = map(np.stack, zip(draws(short_experiment, 0), draws(short_experiment, 1), strict=True))
    jax_error = jax_baseline.compute_average_error(short_experiment, a, y)
    difference = (
        np.sqrt(short_experiment.n) * abs(simulate(short_experiment).error[0, :, -1] - jax_error).max()
    )
    assert difference < 2e-3, f"√n·error differs between prsgd and JAX by {difference:.2g}; limit 2e-3."


def measure_prsgd_step_seconds(experiment):
    """Return prsgd's wall time per step and replication."""
    return measure_min_seconds(lambda: simulate(experiment)) / (STEP_COUNT * REPLICATION_COUNT)


def measure_jax_step_seconds(experiment):
    """Return JAX's wall time per step and replication, at its fastest block length."""

    def measure_step_seconds(block_count, block_length, repeat_count):
        run = jax_baseline.compile_run(experiment, block_count, block_length)
        seconds = measure_min_seconds(lambda: jax.block_until_ready(run(jax.random.key(0))), repeat_count)
        return seconds / (block_count * block_length)

    steps_per_second = 1 / measure_step_seconds(block_count=2, block_length=10, repeat_count=2)
    step_seconds = min(
        measure_step_seconds(max(1, round(steps_per_second / block_length)), block_length, repeat_count=3)
        for block_length in JAX_BLOCK_LENGTHS
        if block_length < 3 * steps_per_second
    )
    return step_seconds / REPLICATION_COUNT


def measure_draw_seconds(experiment):
    """Return prsgd's wall time per step and replication with no arms, which only draws the data."""
    core_count = count_available_cores()
    program = Program(replace(experiment.build_plan(), arms=()), range(0))

    def draw_batch(worker_index):
        replications = range(LANE_COUNT * worker_index, LANE_COUNT * (worker_index + 1))
        Batch(program, replications).run_to(STEP_COUNT)

    with ThreadPoolExecutor(core_count) as pool:
        seconds = measure_min_seconds(lambda: list(pool.map(draw_batch, range(core_count))))
    return seconds / (core_count * LANE_COUNT * STEP_COUNT)


def main(dimensions):
    print(
        f"{REPLICATION_COUNT} replications, n = {STEP_COUNT:,}; wall nanoseconds per step and replication\n"
    )
    print("| d | method | prsgd | JAX | ratio | target | × floor |\n|--:|---|--:|--:|--:|--:|--:|")
    for d in dimensions:
        for method, target_speedup in TARGET_SPEEDUPS.items():
            experiment = Experiment(
                n=STEP_COUNT,
                replications=REPLICATION_COUNT,
                problem={"d": d, "correlation": 0.4},
                arms=[{"method": method, "alpha": 0.7, "eta0": 0.2, "ridge": 0.5, "clip": 500}],
            )
            check_agreement(experiment)
            prsgd_seconds = measure_prsgd_step_seconds(experiment)
            draw_seconds = measure_draw_seconds(experiment)
            jax_seconds = measure_jax_step_seconds(experiment)
            print(
                f"| {d} | {method} | {prsgd_seconds * 1e9:,.1f} | {jax_seconds * 1e9:,.0f} "
                f"| {jax_seconds / prsgd_seconds:.1f}× | {target_speedup}× "
                f"| {prsgd_seconds / draw_seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(map(int, sys.argv[1:] or DEFAULT_DIMENSIONS))
