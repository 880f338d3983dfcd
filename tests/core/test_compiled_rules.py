"""A `CompiledRule` has Python's semantics, reads the current values of variables, and runs in any process."""

import itertools
import math
import pickle
import sys
import threading
from types import ModuleType

import numba
import numpy as np
import pytest
from joblib.externals.loky import ProcessPoolExecutor

from prsgd_core import CompiledRule, Experiment, SettingsError, simulate
from prsgd_core.kernel.function_snapshot import FunctionSnapshot
from prsgd_core.methods.coordinatewise import CoordinatewiseMethod

EXPERIMENT = Experiment(n=200, replications=3, problem={"d": 2}, arms=[{"eta0": 0.5}])
NOTEBOOK_SOURCE = """
import numpy as np

def get_scale():
    return SCALE

def update(gradient, t, unused):
    return np.where(gradient != 0, get_scale() * gradient, 0), unused
"""


def execute_notebook(scale):
    namespace = {"__name__": "__main__", "SCALE": scale}
    exec(NOTEBOOK_SOURCE, namespace)
    return namespace


def simulate_scaled_sgd(scale, experiment=EXPERIMENT):
    return simulate(experiment.replace(arms=[{"eta0": 0.5 * scale}]), workers=1)


def compute_directions(update, gradients, states, t):
    method = CoordinatewiseMethod("test", FunctionSnapshot.capture(update), (0.0,))
    m = np.ones(len(gradients))
    snapshot = np.r_[m, states, t]
    return method.compute_directions(snapshot[None], np.array(gradients))[0]


def test_each_run_captures_the_current_value_of_a_global():
    notebook = execute_notebook(1.0)
    experiment = EXPERIMENT.replace(intervals=["hulc"])
    rules = {0: CompiledRule(notebook["update"], [0])}
    results = {}
    for scale in (0.5, 0.25):
        notebook["SCALE"] = scale
        results[scale] = simulate(experiment, rules=rules, workers=1)
    notebook["SCALE"] = 0.0
    for scale, result in results.items():
        expected = simulate_scaled_sgd(scale, experiment)
        restored = pickle.loads(pickle.dumps(result))
        np.testing.assert_allclose(restored.error, expected.error, rtol=1e-9)
        np.testing.assert_allclose(np.diag(restored.preconditioners(0)[0, -1]), scale)
        # HulC at another level runs the rule again.
        np.testing.assert_allclose(restored.half_widths("hulc", 0.5), expected.half_widths("hulc", 0.5))


def test_changes_to_every_kind_of_variable_are_detected(tmp_path, monkeypatch):
    source_path = tmp_path / "user_config.py"
    source_path.write_text(
        "import numba\nattribute = constant = 1.0\n"
        "@numba.njit(cache=True)\ndef get_constant():\n    return constant\n"
    )
    config = ModuleType("user_config")
    monkeypatch.setitem(sys.modules, "user_config", config)
    exec(compile(source_path.read_text(), source_path, "exec"), vars(config))
    closure_value = 1.0
    array = np.ones(1)
    nested = (1.0, array)
    vectorized = numba.vectorize(lambda t: closure_value)
    assert config.get_constant() == vectorized(1.0) == 1  # Compiles both with the initial values.

    def update(gradient, t, state):
        digits = closure_value, array[0], nested[1][0], config.attribute, config.get_constant(), vectorized(t)
        for digit in digits:
            state = 10 * state + digit
        state **= 1
        return state, state

    assert compute_directions(update, [0.0], [0.0], 1.0) == 111111
    closure_value = 2.0
    array[0] = 3.0
    config.attribute = 4.0
    config.constant = 5.0
    assert compute_directions(update, [0.0], [0.0], 1.0) == 233452


def test_unchanged_values_share_a_cache_key():
    original, unchanged, changed = (
        FunctionSnapshot.capture(execute_notebook(scale)["update"]) for scale in (1.0, 1.0, 2.0)
    )
    assert original == unchanged != changed


def test_a_notebook_rule_runs_on_a_joblib_worker():
    rules = {0: CompiledRule(execute_notebook(0.5)["update"], [0])}
    with ProcessPoolExecutor(1) as executor:
        result = simulate(EXPERIMENT, rules=rules, executor=executor, workers=1)
    np.testing.assert_allclose(result.error, simulate_scaled_sgd(0.5).error, rtol=1e-9)


# Expressions of the gradient g, the state s and the step t. A value other than None is the reference
# expression, which is needed where NumPy's scalars do not treat a comparison as 0 or 1.
EXPRESSIONS = {
    **dict.fromkeys(f"g {operator} s" for operator in "+ - * / // % ** < <= == != >= >".split()),  # noqa: SIM905
    **dict.fromkeys(f"(g > 0) {operator} (s > 0)" for operator in ("&", "|", "^", "*", "==", "!=", "<")),
    **dict.fromkeys(("+g", "-g", "abs(g)", "g**2", "g**-1", "2**g", "g != 0", "g * (g > 0)", "g * (t > 5)")),
    **dict.fromkeys(("~(g > 0)", "1 - (g > 0)", "(t > 5) & (g > 0)", "-1 < g < 1", "g > 0 and not s > 0")),
    **dict.fromkeys(("np.sqrt(g)", "np.sign(g)", "np.maximum(g, s)", "np.minimum(g, 0)", "math.tanh(g)")),
    **dict.fromkeys(("np.where(g, s, 1)", "np.where(t > 5, 1, 0.5)", "g if t > 9 else 0", "g if s else t")),
    "(g > 0) - (g < 0)": "int(g > 0) - int(g < 0)",
    "(g > 0) + (g > 1)": "int(g > 0) + int(g > 1)",
    "-(g > 0)": "-int(g > 0)",
    "10 ** -int(t)": None,
    "(g > 0) ** 2 + 2 ** (g > 0)": None,
    "(lambda x: np.sqrt(x) ** -2)(g)": None,
}


def test_operators_agree_with_python_on_special_values():
    namespace = {"np": np, "math": math}
    # One compiled function evaluates all the expressions, selected by t.
    expressions_by_step = dict(enumerate(EXPRESSIONS, start=10))
    branches = "".join(
        f"    if t == {t}: return {expression}, s\n" for t, expression in expressions_by_step.items()
    )
    exec(f"def update(g, t, s):\n{branches}    return 0, s", namespace)
    pairs = np.array(list(itertools.product([-2.5, -1, 0, 0.5, 1, 3, np.inf, np.nan], repeat=2)))
    for t, expression in expressions_by_step.items():
        reference = EXPRESSIONS[expression] or expression
        with np.errstate(all="ignore"):
            expected = [float(eval(reference, namespace, {"g": g, "s": s, "t": t})) for g, s in pairs]
            actual = compute_directions(namespace["update"], *pairs.T, t)
        np.testing.assert_allclose(actual, expected, rtol=1e-14, err_msg=expression)


def test_an_index_out_of_bounds_is_reported():
    schedule = np.ones(50)
    rule = CompiledRule(lambda gradient, t, state: (schedule[int(t)] * gradient, state), [0])
    with pytest.raises(SettingsError, match="IndexError"):
        simulate(EXPERIMENT, rules={0: rule}, workers=1)


def test_a_value_that_cannot_be_serialized_is_rejected():
    lock = threading.Lock()
    with pytest.raises(SettingsError, match="lock"):
        simulate(EXPERIMENT, rules={0: CompiledRule(lambda gradient, t, state: (gradient, lock), [0])})
