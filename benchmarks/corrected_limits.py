"""Measure the corrected interval's failures and their remedies: python benchmarks/corrected_limits.py."""

import math
import sys
from pathlib import Path

from prsgd_core import simulate
from prsgd_core.formatting import format_estimate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.hard_cases import CASES, apply_remedy


def format_coverage_and_width(row):
    """Format two table cells from a row of `Result.verdicts`."""
    if 1000 < row.relative_width < math.inf:
        width = f"{row.relative_width:.0e}"
    else:
        width = format_estimate(row.relative_width, row.relative_width_se)
    return f"{100 * row.coverage:.1f} ± {100 * row.coverage_se:.1f} | {width}"


def main():
    print("| run | n | covers, % | width | verdict | remedy's n | then covers, % | width |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    for label, (experiment, _) in CASES.items():
        row = simulate(experiment).recommendation()
        remedy_cells = "| |"
        if row.changes:
            remedied_row = simulate(apply_remedy(experiment, row)).recommendation()
            remedy_cells = f"{remedied_row.n:,} | {format_coverage_and_width(remedied_row)}"
        status = f"{row.verdict}: {row.cause}" if row.cause else row.verdict
        print(
            f"| {label} | {row.n:,} | {format_coverage_and_width(row)} | {status} | {remedy_cells} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
