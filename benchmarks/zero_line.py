"""Locate the map's zero line: python benchmarks/zero_line.py [replications].

For each α, print the β at which the slope of √n‖Rₙ‖ crosses zero at n = 10⁶, minus the threshold.
"""

import sys

from prsgd_core import simulate
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.pages.threshold_map.cells import build_cell_requests, gather_cells
from prsgd_ui.pages.threshold_map.settings import MapSettings


def main(replication_count=None):
    settings = MapSettings(n=10**6, replications=replication_count).resolve()
    outputs = {
        name: SimulationOutput(request.reduce(simulate(request.experiment)))
        for name, request in build_cell_requests(settings).items()
    }
    cells = gather_cells(settings, outputs)
    crossings, standard_errors = cells.find_crossings(settings.frame_steps.final_simulated_index)
    print(settings.size_label)
    for alpha, beta, standard_error in zip(cells.axes.alphas, crossings, standard_errors, strict=True):
        print(f"α = {alpha:.3f}: {beta - (alpha + 1) / 2:+.3f} ± {standard_error:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
