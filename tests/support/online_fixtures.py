"""The data behind tests/released/online/, and the script that wrote those pickles.

To rewrite them, run this file with a checkout of commit b02b159 as PYTHONPATH.
"""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from prsgd_core import OnlineRegression

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "released" / "online"
MODELS = ("linear", "logistic", "poisson")
TOTAL_ROW_COUNT = 230_000
# Stage name: (rows seen before pickling, whether the features have names).
STAGES = {
    "unfitted": (0, False),
    "all_retained": (4000, True),
    "first_block_partial": (777, False),
    "accumulated": (12_000, False),
    "evicted_partial_block": (190_777, True),
}


def generate_rows(model, has_names):
    """Return X and y with few distinct values, so that the pickles compress well."""
    rng = np.random.default_rng(0)
    X = rng.binomial([40, 1], [0.5, 0.3], (TOTAL_ROW_COUNT, 2)).astype(float)
    linear_predictor = X @ [0.125, -0.5] - 3
    if model == "linear":
        y = linear_predictor + rng.integers(-1, 2, TOTAL_ROW_COUNT) * (1 + X[:, 1])
    elif model == "logistic":
        y = 1.0 * (rng.logistic(linear_predictor) > 0)
    else:
        y = 1.0 * rng.poisson(np.exp(linear_predictor))
    return (pd.DataFrame(X, columns=["age", "smokes"]) if has_names else X), y


def write_fixtures():
    expected = {}
    for model in MODELS:
        for stage, (row_count, has_names) in STAGES.items():
            X, y = generate_rows(model, has_names)
            fit, results = OnlineRegression(model), {}
            if row_count:
                results["loaded"] = fit.fit(X[:row_count], y[:row_count]).summary().to_dict("list")
            if stage == "accumulated":  # No cached estimate, and an attribute that the user set.
                fit.partial_fit(X[:0], y[:0]).label = "mine"
            (FIXTURE_DIRECTORY / f"{model}_{stage}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(fit)))
            results["continued"] = fit.partial_fit(X[row_count:], y[row_count:]).summary().to_dict("list")
            expected[f"{model}_{stage}"] = results
    lines = [f"{json.dumps(name)}: {json.dumps(results)}" for name, results in expected.items()]
    (FIXTURE_DIRECTORY / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_fixtures()
