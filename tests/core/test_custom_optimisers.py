"""One update function run as an `Optimiser`, a `Rule` and a `CompiledRule`."""

import numpy as np
import pytest

from prsgd_core import CompiledRule, Experiment, SettingsError, simulate
from prsgd_core.diagnosis.rate_status import RateStatus
from prsgd_core.intervals import INTERVALS

ARM = {"alpha": 0.6, "eta0": 0.5, "max_step": 0.05}
SKEWED_PROBLEM = {"d": 2, "noise": "skewed", "intercept": True}


def update_rmsprop(gradient, t, mean_square):
    mean_square = 0.9 * mean_square + 0.1 * gradient**2
    return gradient / (np.sqrt(mean_square) + 1e-8), mean_square


def update_stabilizing_adam(gradient, t, mean, mean_square):
    mean = 0.9 * mean + 0.1 * gradient
    mean_square = mean_square + (gradient**2 - mean_square) / t
    return mean / (1 - 0.9**t) / (np.sqrt(mean_square) + 1e-8), mean, mean_square


def update_sa_rmsprop(gradient, t, mean_square):
    return gradient / np.sqrt(mean_square + 0.5), mean_square + (gradient * gradient - mean_square) / (t + 1)


def update_with_numpy_functions(gradient, t, peak, unused):
    peak = np.maximum(0.99 * peak, np.abs(gradient))
    clipped = np.where((gradient <= -1) | (gradient >= 1), np.sign(gradient), np.minimum(gradient, 0.5))
    direction = clipped / peak if t > 5 else 0.0 * clipped  # Zero, as a scalar or an array like `gradient`.
    return direction, peak, 0.0


class InPlaceOptimiser:
    """Adapts the arguments of `CompiledRule` to an `Optimiser` that modifies its state in place."""

    def __init__(self, update_function, initial_state):
        self.update_function = update_function
        self.initial_state = initial_state

    def start(self, replications, d):
        return {"t": 0.0, "values": self.initial_state}

    def step(self, state, gradient, x):
        state["t"] += 1
        direction, *state["values"] = self.update_function(gradient, state["t"], *state["values"])
        return direction, state


class PureRule:
    """Adapts the arguments of `CompiledRule` to a `Rule` whose state is (t, *values)."""

    def __init__(self, update_function, initial_state):
        self.update_function = update_function
        self.initial_state = initial_state

    def start(self, replications, d):
        return 1.0, *self.initial_state

    def apply(self, state, gradient):
        direction, *_ = self.update_function(gradient, *state)
        return direction

    def update(self, state, step):
        _, *values = self.update_function(step.gradient, *state)
        return step.t + 1.0, *values


class NormalizedMomentum:
    """Momentum scaled to unit norm, as in Muon."""

    def start(self, replications, d):
        return 0

    def step(self, momentum, gradient, x):
        momentum = 0.9 * momentum + gradient
        return momentum / np.linalg.norm(momentum, axis=1, keepdims=True), momentum


@pytest.mark.parametrize("rule_class", [InPlaceOptimiser, PureRule, CompiledRule])
@pytest.mark.parametrize(
    ("update", "initial_state", "method_fields", "perturbation_fields"),
    [
        (update_rmsprop, [0], {"method": "classic_rmsprop", "decay": 0.9}, {}),
        (update_stabilizing_adam, [0, 0], {"method": "adam", "decay_exponent": 1}, {}),
        (
            update_sa_rmsprop,
            [1],
            {"method": "sa_rmsprop", "input": "gradient"},
            {"perturbation": "feedback", "beta": 0.6},
        ),
    ],
)
def test_each_interface_matches_the_built_in_method(
    update, initial_state, method_fields, perturbation_fields, rule_class
):
    arm = ARM | {"clip": 3, "burn_in": 30} | perturbation_fields
    experiment = Experiment(
        n=500,
        replications=9,
        intervals=list(INTERVALS),
        problem=SKEWED_PROBLEM,
        arms=[arm, arm | method_fields],
    )
    result = simulate(experiment, rules={0: rule_class(update, initial_state)})
    for interval in ("oracle", *INTERVALS):
        np.testing.assert_allclose(*result.centres(interval), rtol=1e-7, atol=1e-10)
        np.testing.assert_allclose(*result.half_widths(interval), rtol=1e-7)
    if update is update_sa_rmsprop:
        np.testing.assert_allclose(result.preconditioners(0), result.preconditioners(1), rtol=1e-7)


def test_compiled_numpy_functions_match_numpy():
    rules = {
        0: CompiledRule(update_with_numpy_functions, [1, 0]),
        1: InPlaceOptimiser(update_with_numpy_functions, [1, 0]),
    }
    actual, expected = simulate(Experiment(n=300, replications=3, arms=[ARM] * 2), rules=rules).error
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("rule_class", [PureRule, CompiledRule])
def test_a_nonlinear_rule_has_a_rate_but_is_not_covered(rule_class):
    rules = {
        0: rule_class(update_rmsprop, [0]),
        1: rule_class(update_stabilizing_adam, [0, 0]),
        2: rule_class(update_sa_rmsprop, [1]),
    }
    experiment = Experiment(
        n=10_000,
        checkpoints=np.unique(np.geomspace(300, 10_000, 150).round()),
        replications=64,
        problem=SKEWED_PROBLEM,
        arms=[ARM | {"eta0": 1.5}] * 3,
    )
    result = simulate(experiment, rules=rules)
    rates = result.rates()
    assert list(rates.verdict) == [RateStatus.NOT_COVERED, RateStatus.NOT_COVERED, RateStatus.ABOVE]
    assert list(rates.measured) == ["fails", "passes", "passes"]
    assert (abs(rates.beta_hat - [0, 1, 1]) < 4 * rates.beta_hat_se + 0.02).all()
    assert list(rates.bias > 0.5 + 3 * rates.bias_se) == [True, False, False]
    assert result.verdicts().cause[0] == "a step that is not linear in the gradient"


def test_a_rule_without_a_preconditioner_is_assessed_from_its_errors():
    experiment = Experiment(n=4000, replications=64, problem=SKEWED_PROBLEM, arms=[ARM])
    rate = simulate(experiment, rules={0: NormalizedMomentum()}).rates().iloc[0]
    assert (rate.verdict, rate.measured) == (RateStatus.NOT_COVERED, "fails")
    assert np.isnan(rate.beta_hat)
    assert rate.slope > 3 * rate.slope_se


@pytest.mark.parametrize("experiment_fields", [{"checkpoints": [5000]}, {"replications": 1}])
def test_a_run_without_a_testable_slope_is_inconclusive(experiment_fields):
    assert (
        simulate(Experiment(n=5000, arms=[{}], **experiment_fields)).rates().measured.item() == "cannot tell"
    )


def test_a_single_precision_rule_is_detected_as_linear():
    def update_in_float32(gradient, t, mean_square):
        return [np.float32(output) for output in update_sa_rmsprop(gradient, t, mean_square)]

    experiment = Experiment(n=2000, replications=16, arms=[ARM | {"eta0": 2}])
    rate = simulate(experiment, rules={0: InPlaceOptimiser(update_in_float32, [1])}).rates().iloc[0]
    assert rate.verdict != RateStatus.NOT_COVERED
    assert abs(rate.beta_hat - 1) < 4 * rate.beta_hat_se


def test_a_compiled_rule_that_changes_only_between_checkpoints_has_an_undefined_rate():
    def update_intermittently(gradient, t, scale):
        return gradient * scale, 2.5 - scale if t % 777 == 0 else scale

    experiment = Experiment(n=10_000, replications=8, arms=[ARM])
    result = simulate(experiment, rules={0: CompiledRule(update_intermittently, [1])})
    assert result.rates().verdict.item() == RateStatus.UNDEFINED


class OptimiserWithExternalState(NormalizedMomentum):
    gradient_sum = 0

    def step(self, state, gradient, x):
        self.gradient_sum = self.gradient_sum + gradient
        return self.gradient_sum, state


class OptimiserWithoutReturnedState(NormalizedMomentum):
    def step(self, state, gradient, x):
        return gradient


@pytest.mark.parametrize(
    ("make_rule", "pattern"),
    [
        (OptimiserWithExternalState, r"Optimiser\.step .* t = 1\b"),
        (OptimiserWithoutReturnedState, r"Optimiser\.step .* ndarray"),
        (lambda: CompiledRule(update_rmsprop, [0, 0]), r"^update .* 4 .* start = \[0, 0\]"),
        (lambda: CompiledRule(update_rmsprop, []), r"^start = \[\]"),
    ],
)
def test_an_invalid_optimiser_is_rejected(make_rule, pattern):
    with pytest.raises(SettingsError, match=pattern):
        simulate(Experiment(n=10, replications=2, arms=[ARM]), rules={0: make_rule()})


@pytest.mark.parametrize(
    "update",
    [
        lambda gradient, t, state: (gradient, state, state),
        lambda gradient, t, state: (1j * gradient, state),
        lambda gradient, t, state: gradient,
    ],
    ids=["extra value", "complex direction", "no state"],
)
def test_a_compiled_rule_with_an_invalid_return_type_is_rejected(update):
    with pytest.raises(SettingsError, match=r"^rules: update .*\(direction, \*state\)"):
        simulate(Experiment(n=10, replications=2, arms=[ARM]), rules={0: CompiledRule(update, [0])})
