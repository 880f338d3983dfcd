"""Compare "auto" with the best η₀ on real tables: python benchmarks/automatic_steps.py [n].

Each method's squared error under "auto" is divided by the minimum over other values of η₀. Those run both
with the cap and the burn-in that "auto" chose, and with an automatic cap and no burn-in. Each cell has that
ratio, and then the plug-in interval's coverage under "auto".
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from prsgd_core import Experiment, simulate
from prsgd_core.methods import PAPER_METHODS
from support import real_tables

LOG2_ETA0_FACTORS = (-3, -2, -1, -0.5, 0.5, 1, 2, 3)


def measure_cell(problem, method, n):
    """Return the table cell of `method` on `problem`."""
    experiment = Experiment(
        n=n, checkpoints=[n], replications=256, problem=problem, arms=[{"method": method}]
    )
    (auto_arm,) = experiment.resolved().arms
    arms = [auto_arm, *(auto_arm.replace(eta0=auto_arm.eta0 * 2.0**power) for power in LOG2_ETA0_FACTORS)]
    arms += [arm.replace(max_step="auto", burn_in=0) for arm in arms]
    squared_errors = (simulate(experiment.replace(arms=arms)).error ** 2).sum(axis=(1, 2, 3))
    error_ratio = squared_errors[0] / squared_errors.min()
    row = simulate(experiment.replace(intervals=["plugin"])).summary().iloc[0]
    return f"{error_ratio:.2f}; {row.coverage_plugin:.3f} ± {row.coverage_plugin_se:.3f}"


def main(n=20_000):
    titles = [method.title for method in PAPER_METHODS.values()]
    print(f"| table | {' | '.join(titles)} |\n|---{'|--:' * len(titles)}|")
    for name in real_tables.MODELS:
        problem = real_tables.load_problem(name)
        cells = [measure_cell(problem, method, n) for method in PAPER_METHODS]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
