"""Pickles of OnlineRegression: released ones load and continue, and new ones hold only plain data."""

import io
import json
import lzma
import pickle
import subprocess
import sys

import numpy as np
import pytest

from prsgd_core import OnlineRegression, SettingsError
from support.online_fixtures import FIXTURE_DIRECTORY, MODELS, STAGES, TOTAL_ROW_COUNT, generate_rows

EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


def load_fixture(name):
    return pickle.loads(lzma.decompress((FIXTURE_DIRECTORY / f"{name}.pickle.xz").read_bytes()))


def assert_matches_release(fit, expected):
    summary = fit.summary()
    assert summary.term.tolist() == expected["term"]
    assert (abs(summary.estimate - expected["estimate"]) < 1e-6 * summary.se).all()
    # The release did not correct a linear fit's squared residuals, by O(d / 8,000) on clean rows.
    assert summary.se.tolist() == pytest.approx(expected["se"], rel=1e-3 if fit.model == "linear" else 1e-8)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("stage", STAGES)
def test_released_pickle_loads_and_continues(model, stage):
    fit, expected = load_fixture(f"{model}_{stage}"), EXPECTED[f"{model}_{stage}"]
    row_count, has_names = STAGES[stage]
    assert (type(fit), fit.model, fit.n_samples_seen_) == (OnlineRegression, model, row_count)
    if row_count:
        assert_matches_release(fit, expected["loaded"])
    X, y = generate_rows(model, has_names)
    fit = pickle.loads(pickle.dumps(fit)).partial_fit(X[row_count:], y[row_count:])
    assert fit.n_samples_seen_ == TOTAL_ROW_COUNT
    assert_matches_release(fit, expected["continued"])
    assert getattr(fit, "label", None) == ("mine" if stage == "accumulated" else None)


def test_released_linear_pickle_is_corrected_for_a_later_outlier():
    X, y = generate_rows("linear", has_names=True)
    row_count = STAGES["evicted_partial_block"][0]
    X.loc[row_count + 5, "age"] = 9999
    fit = load_fixture("linear_evicted_partial_block").partial_fit(X[row_count:], y[row_count:])
    expected = OnlineRegression().fit(X, y).summary().se.to_numpy()
    assert fit.summary().se.to_numpy() == pytest.approx(expected, rel=0.05)


def test_released_pickle_loads_before_any_import():
    script = "import lzma, pickle, sys; print(pickle.load(lzma.open(sys.argv[1])).n_samples_seen_)"
    path = FIXTURE_DIRECTORY / "poisson_first_block_partial.pickle.xz"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "777"


@pytest.mark.parametrize("model", MODELS)
def test_pickle_names_no_internal_class(model):
    referenced_names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith("numpy") or name == "scalar":
                referenced_names.add(name)
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(load_fixture(f"{model}_evicted_partial_block")))).load()
    assert referenced_names == {"OnlineRegression"}


@pytest.mark.parametrize("model", MODELS)
def test_record_holds_the_whole_state(model):
    def assert_same_attributes(actual, expected):
        for name, value in vars(expected).items():
            if hasattr(value, "__dict__"):
                assert_same_attributes(getattr(actual, name), value)
            else:
                assert np.array_equal(getattr(actual, name), value), name

    X, y = generate_rows(model, has_names=False)
    fit = OnlineRegression(model).fit(X[:-1], y[:-1])
    assert_same_attributes(pickle.loads(pickle.dumps(fit))._stream.state, fit._stream.state)


def test_newer_format_is_rejected():
    fit = OnlineRegression()
    with pytest.raises(SettingsError, match="version 2"):
        fit.__setstate__(fit.__getstate__() | {"version": 2})
