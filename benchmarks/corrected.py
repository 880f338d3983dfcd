"""Measure the corrected interval with automatic steps: python benchmarks/corrected.py.

The three tables are coverage on the Explorer's default problem, the remainder's slope around the threshold
on other losses, and coverage on real tables.
"""

from typing import NamedTuple

from sklearn import datasets as sklearn_data
from statsmodels import datasets as statsmodels_data

from prsgd_core import Experiment, TableProblem, simulate
from prsgd_core.formatting import format_estimate
from prsgd_core.intervals import INTERVALS
from prsgd_core.methods import METHODS, PAPER_METHODS

DEFAULT_PROBLEM = {"d": 5, "condition_number": 4}
CONSTANT_GAIN_ARMS = {
    "SA-RMSProp, constant gain 0.5": {"method": "sa_rmsprop", "gain": "constant", "gain_scale": 0.5},
    "SA-RMSProp, constant gain 0.999": {"method": "sa_rmsprop", "gain": "constant", "gain_scale": 0.999},
    "Adam": {"method": "adam"},
    "Classic RMSProp": {"method": "classic_rmsprop"},
}
OTHER_PROBLEMS = {
    "least squares": {},
    "Student's t, 3 degrees": {"noise": "student_t"},
    "logistic": {"kind": "logistic"},
    "Poisson": {"kind": "poisson"},
    "median": {"kind": "quantile"},
}


class Dataset(NamedTuple):
    package: str
    name: str
    response: str
    model: str
    excluded_columns: tuple[str, ...] = ()


DATASETS = [
    Dataset("statsmodels", "engel", "foodexp", "linear"),
    Dataset("statsmodels", "stackloss", "STACKLOSS", "linear"),
    Dataset("statsmodels", "longley", "TOTEMP", "linear"),
    Dataset("scikit-learn", "diabetes", "target", "linear"),
    Dataset("scikit-learn", "wine", "alcohol", "linear"),
    Dataset("statsmodels", "anes96", "vote", "logistic", excluded_columns=("logpopul",)),
    Dataset("statsmodels", "spector", "GRADE", "logistic"),
    Dataset("statsmodels", "ccard", "OWNRENT", "logistic"),
    Dataset("statsmodels", "modechoice", "choice", "logistic", excluded_columns=("individual",)),
    Dataset("statsmodels", "randhie", "mdvis", "poisson"),
    Dataset("statsmodels", "cpunish", "EXECUTIONS", "poisson"),
    Dataset("statsmodels", "committee", "BILLS104", "poisson"),
    Dataset("scikit-learn", "linnerud", "Chins", "poisson"),
]


def format_measure(row, measure):
    return format_estimate(row[measure], row[f"{measure}_se"])


def print_worst_case(label, problem, arms, n):
    """Print each interval's minimum coverage over `arms`, and the corrected interval's maximum width."""
    experiment = Experiment(
        n=n, checkpoints=[n], replications=512, problem=problem, arms=arms, intervals=["plugin", "corrected"]
    )
    final_rows = simulate(experiment).final
    cells = [
        format_measure(final_rows.loc[final_rows[measure].idxmin()], measure)
        for measure in ("coverage_plugin", "coverage_corrected")
    ]
    max_relative_width = (final_rows.width_corrected / final_rows.width).max()
    print(f"| {label} | {n:,} | {' | '.join(cells)} | {max_relative_width:.3f} |", flush=True)


def print_default_problem_coverage():
    print("| arms | n | plug-in, minimum | corrected, minimum | its width, maximum |\n|---|--:|--:|--:|--:|")
    for name, method in PAPER_METHODS.items():
        arms = [{"method": name, "perturbation": "feedback", "beta": tenths / 10} for tenths in range(3, 11)]
        print_worst_case(f"{method.title}, feedback, β = 0.3 to 1", DEFAULT_PROBLEM, arms, 10**5)
    for label, arm in CONSTANT_GAIN_ARMS.items():
        print_worst_case(label, DEFAULT_PROBLEM, [arm], 10**6)
    skewed_problem = DEFAULT_PROBLEM | {"noise": "skewed", "intercept": True}
    for name in ("adam", "classic_rmsprop"):
        label = f"{METHODS[name].title}, skewed noise and an intercept"
        print_worst_case(label, skewed_problem, [{"method": name}], 10**6)


def print_slopes_by_loss():
    betas = (0.7, 0.8, 0.85, 0.9, 1)
    print(f"\n| slope at β = | {' | '.join(map(str, betas))} |\n|---{'|--:' * len(betas)}|")
    arms = [{"method": "sa_rmsprop", "perturbation": "feedback", "beta": beta} for beta in betas]
    for label, overrides in OTHER_PROBLEMS.items():
        experiment = Experiment(n=10**6, replications=128, problem=DEFAULT_PROBLEM | overrides, arms=arms)
        cells = [format_measure(row, "slope") for _, row in simulate(experiment).slopes().iterrows()]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def load_problem(dataset):
    if dataset.package == "statsmodels":
        frame = getattr(statsmodels_data, dataset.name).load_pandas().data
    else:
        frame = getattr(sklearn_data, f"load_{dataset.name}")(as_frame=True).frame
    data = frame.drop(columns=list(dataset.excluded_columns))
    return TableProblem(data=data, response=dataset.response, model=dataset.model)


def print_real_table_coverage():
    print(
        "\n| table | model | recommended | covers | width | plain SGD's plug-in |\n|---|---|---|--:|--:|--:|"
    )
    arms = [{"method": name, "label": method.title} for name, method in PAPER_METHODS.items()]
    for dataset in DATASETS:
        experiment = Experiment(
            n=20_000, replications=512, problem=load_problem(dataset), arms=arms, intervals=list(INTERVALS)
        )
        recommendation = simulate(experiment).recommendation()
        # Evaluate on new draws, to avoid selection bias.
        final_rows = simulate(experiment.replace(seed=1)).verdicts().set_index(["arm", "interval"])
        recommended_row = final_rows.loc[recommendation.arm, recommendation.interval]
        cells = [
            dataset.name,
            dataset.model,
            f"{recommendation.arm}, {recommendation.interval}",
            format_measure(recommended_row, "coverage"),
            f"{recommended_row.relative_width:.2f}",
            format_measure(final_rows.loc["Plain SGD", "plugin"], "coverage"),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_default_problem_coverage()
    print_slopes_by_loss()
    print_real_table_coverage()
