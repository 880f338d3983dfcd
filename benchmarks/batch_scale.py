"""Measure the coverage of batch means against its constant C: python benchmarks/batch_scale.py."""

import pandas as pd

from prsgd_core import Experiment, simulate

PROBLEMS = ({"d": 5, "correlation": 0.4, "noise": "heteroskedastic"}, {"kind": "breast_cancer"})
ARMS = [
    {"label": f"α = {alpha}", "method": "sa_rmsprop", "alpha": alpha, "eta0": "auto", "max_step": "auto"}
    for alpha in (0.55, 0.6, 0.7, 0.8)
]


def main():
    settings = {"n": 10**6, "checkpoints": [10**4, 10**5, 10**6], "arms": ARMS, "intervals": ["batch_means"]}
    table = pd.concat(
        simulate(Experiment(problem=problem, batch_scale=10.0**power, **settings))
        .summary()
        .assign(log10_c=power)
        for problem in PROBLEMS
        for power in range(-8, 3)
    )
    coverages = table.pivot_table("coverage_batch_means", "log10_c", ["arm", "n"], margins=True)
    print(coverages.round(3).to_string())
    max_standard_error = table.coverage_batch_means_se.max() / len(PROBLEMS) ** 0.5
    print(f"Each cell averages two problems, with a standard error of at most {max_standard_error:.3f}.")


if __name__ == "__main__":
    main()
