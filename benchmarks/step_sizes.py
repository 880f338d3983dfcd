"""Count the step sizes at which each interval holds: python benchmarks/step_sizes.py [cells.csv].

The design follows Carter and Kuchibhotla's (arXiv:2505.17300): plain averaged SGD with steps η₀/t^0.505,
no cap and no burn-in, on an intercept and Toeplitz covariates.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from prsgd_core import Experiment, simulate
from prsgd_core.diagnosis.coverage import MAX_RELATIVE_WIDTH, CoverageStatus, get_min_mean_coverage
from prsgd_core.intervals import INTERVALS

ETA0_VALUES = np.geomspace(1e-3, 10, 9)
PROBLEMS = list(product(("linear", "logistic"), (5, 20)))
CHECKPOINTS = (10_000, 100_000)
REPLICATION_COUNT = 512
INTERVAL_TITLES = {name: interval.title for name, interval in INTERVALS.items()}


def measure_coverage(experiment, titles):
    """Return the rows of `Result.coverage` for the intervals in `titles`, renamed to those titles."""
    rows = simulate(experiment).coverage()
    return rows.assign(interval=rows.interval.map(titles)).dropna(subset="interval")


def measure_problem(kind, d):
    """Return a row for each η₀, n and interval on one problem."""
    experiment = Experiment(
        n=CHECKPOINTS[-1],
        checkpoints=CHECKPOINTS,
        replications=REPLICATION_COUNT,
        problem={"kind": kind, "d": d, "correlation": 0.5, "intercept": True},
        intervals=list(INTERVALS),
        arms=[{"label": f"{eta0:.3g}", "alpha": 0.505, "eta0": eta0} for eta0 in ETA0_VALUES],
    )
    # The default C of the growing batches was tuned by measurement, so they also run with the untuned C = 1.
    unit_scale_experiment = experiment.replace(intervals=["batch_means"], batch_scale=1)
    tables = [
        measure_coverage(experiment, INTERVAL_TITLES),
        measure_coverage(unit_scale_experiment, {"batch_means": f"{INTERVAL_TITLES['batch_means']}, C = 1"}),
    ]
    return pd.concat(tables).assign(problem=f"{kind}, d = {d}")


def count_holding_cells(table):
    """Count the rows of `table` in which each interval holds, with bounds for the Monte Carlo error."""

    def is_holding(standard_error_count):
        """Test each row with its estimates improved by `standard_error_count` standard errors."""
        coverage = table.coverage + standard_error_count * table.coverage_se
        width = table.relative_width - standard_error_count * table.relative_width_se
        return (coverage >= get_min_mean_coverage()) & (width <= MAX_RELATIVE_WIDTH) & (table.diverged == 0)

    flags = {
        "holds": is_holding(0),
        "minimum": is_holding(-2),
        "maximum": is_holding(2),
        "confirmed": table.verdict == CoverageStatus.HOLDS,
    }
    flagged_table = table.assign(**flags)
    totals = flagged_table.groupby("interval", sort=False)[list(flags)].sum()
    counts_by_problem = flagged_table.pivot_table("holds", "interval", "problem", aggfunc="sum", sort=False)
    return counts_by_problem.join(totals).sort_values("holds", ascending=False, kind="stable")


def main(csv_path=None):
    table = pd.concat([measure_problem(kind, d) for kind, d in PROBLEMS], ignore_index=True)
    if csv_path:
        table.to_csv(csv_path, index=False)
    for n, rows in table.groupby("n"):
        print(f"n = {n:,}: cells that hold, of {len(ETA0_VALUES)} per problem")
        print(f"{count_holding_cells(rows).to_string()}\n")
    print(
        "minimum and maximum move every estimate by two standard errors. "
        "confirmed counts the verdict 'holds', which also tests the worst coefficient."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
