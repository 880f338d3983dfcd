"""Experiments at the limits of the corrected interval, for the tests and the benchmarks."""

import numpy as np
import pandas as pd

from prsgd_core import Experiment, TableProblem
from prsgd_core.diagnosis.causes import Cause
from support import real_tables

_x, _noise = np.random.default_rng(0).normal(size=(2, 1000))


def _build_table(model, y, **extra_columns):
    return TableProblem(data=pd.DataFrame({"x": _x, "y": y, **extra_columns}), response="y", model=model)


def _build_experiment(problem, n, **arm):
    return Experiment(n=n, replications=1024, problem=problem, intervals=["corrected"], arms=[arm])


_ANES = real_tables.load_problem("anes96")
_ROW_INDICES = np.arange(1000)
# Each experiment with the cause that its diagnosis must name, or "" if it must hold.
CASES = {
    "logistic, η₀ = 100": (_build_experiment({"kind": "logistic"}, 5000, eta0=100), Cause.LONG_STEPS),
    "least squares, η₀ = 2": (_build_experiment({}, 5000, eta0=2), Cause.LONG_STEPS),
    "Poisson, η₀ = 1": (_build_experiment({"kind": "poisson"}, 5000, eta0=1), Cause.LONG_STEPS),
    "anes96, η₀ = 0.03": (_build_experiment(_ANES, 5000, eta0=0.03), Cause.TRANSIENT),
    "Poisson, η₀ = 0.001": (_build_experiment({"kind": "poisson"}, 5000, eta0=0.001), Cause.TRANSIENT),
    "least squares, η₀ = 0.0001": (_build_experiment({}, 5000, eta0=1e-4), ""),
    "longley, plain SGD": (_build_experiment(real_tables.load_problem("longley"), 200), Cause.CONDITIONING),
    "linear, a level in 0.2% of rows": (
        _build_experiment(_build_table("linear", _noise, rare=_ROW_INDICES < 2), 1000),
        Cause.RARE_ROWS,
    ),
    "logistic, a level in 1% of rows": (
        _build_experiment(
            _build_table("logistic", _x + _noise > 0, rare=_ROW_INDICES < 10), 300, method="sa_ons"
        ),
        Cause.RARE_ROWS,
    ),
    "engel, with its outlier": (_build_experiment(real_tables.load_problem("engel"), 200), Cause.RARE_ROWS),
    "a lognormal response, σ = 2": (
        _build_experiment(_build_table("linear", np.exp(2 * _noise)), 200),
        Cause.RARE_ROWS,
    ),
    "t noise, 3 degrees": (_build_experiment({"noise": "student_t"}, 5000), ""),
    "t noise, 2.1 degrees": (_build_experiment({"noise": "student_t", "degrees": 2.1}, 5000), ""),
    "least squares, d = 20, 10 rows": (_build_experiment({"d": 20}, 10), Cause.TOO_FEW_ROWS),
    "logistic, d = 20, 25 rows": (_build_experiment({"kind": "logistic", "d": 20}, 25), Cause.TOO_FEW_ROWS),
    "logistic, d = 20, 100 rows": (_build_experiment({"kind": "logistic", "d": 20}, 100), ""),
}


def apply_remedy(experiment, verdict_row):
    """Return the experiment after the remedy in a row of `Result.verdicts`."""
    changes = dict(verdict_row.changes)
    return experiment.replace(n=changes.pop("n", experiment.n), arms=[experiment.arms[0].replace(**changes)])
