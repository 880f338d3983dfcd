"""The status of a stabilization rate, from logs and from simulated arms."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from prsgd_core import CompiledRule, Experiment, SettingsError, settling_rate, simulate
from prsgd_core.diagnosis.rate_status import RateReason, RateStatus

ARM = {"eta0": 2, "max_step": 0.1}


def make_diagonal_log(step_count, decay=None, d=100, scale=1.0):
    """Return bias-corrected Adam's preconditioners, or those of a 1/t mean if `decay` is None."""
    squares = (scale * np.random.default_rng(0).normal(size=(step_count, d))) ** 2
    t = np.arange(1, step_count + 1)[:, None]
    if decay is None:
        return (squares.cumsum(axis=0) / t) ** -0.5
    return (lfilter([1 - decay], [1, -decay], squares, axis=0) / (1 - decay**t)) ** -0.5


def assert_rate_is_one(rate):
    assert rate.verdict is RateStatus.ABOVE
    assert abs(rate.beta_hat - 1) < 4 * rate.beta_hat_se < 0.15


@pytest.mark.parametrize(
    ("decay", "step_count", "reason"),
    [
        (0.999, 500, RateReason.TOO_FEW_STEPS),
        (0.999, 1000, RateReason.TOO_FEW_STEPS),
        (0.9999, 10_000, RateReason.FLATTENING),
    ],
)
def test_adam_is_not_above_while_it_resembles_a_running_mean(decay, step_count, reason):
    rate = settling_rate(make_diagonal_log(step_count, decay), alpha=0.55)
    assert rate.beta_hat > rate.threshold
    assert (rate.verdict, rate.reason) == (RateStatus.INCONCLUSIVE, reason)
    assert rate.window == (pytest.approx(step_count / 30, rel=0.05), step_count)


def test_large_early_gradients_do_not_change_the_status():
    scale = np.where(np.arange(10_000) < 100, 100.0, 1.0)[:, None]
    adam, running_mean = (
        settling_rate(make_diagonal_log(10_000, decay, scale=scale)) for decay in (0.999, None)
    )
    assert adam.beta_hat > adam.threshold
    assert (adam.verdict, running_mean.verdict) == (RateStatus.INCONCLUSIVE, RateStatus.ABOVE)


def test_first_step_offsets_the_step_indices():
    log = make_diagonal_log(10_000)
    rate = settling_rate(log[500:], first_step=501)
    assert_rate_is_one(rate)
    assert (rate.steps, rate.window) == (9500, (502, 10_000))
    assert settling_rate(log[7000:], first_step=7001).reason is RateReason.NARROW_WINDOW


@pytest.mark.parametrize("first_step", [0, 1.5, True])
def test_an_invalid_first_step_is_rejected(first_step):
    with pytest.raises(SettingsError, match="first_step"):
        settling_rate([], first_step=first_step)


def test_float16_preserves_the_rate_of_a_diagonal():
    assert_rate_is_one(settling_rate(make_diagonal_log(10_000).astype(np.float16)))


def test_float16_preserves_the_rate_of_a_matrix():
    a = np.random.default_rng(0).normal(size=(10_000, 6)) @ np.tril(np.ones((6, 6)))
    sums = np.eye(6) + np.cumsum(a[:, :, None] * a[:, None, :], axis=0)
    log = np.linalg.inv(sums) * np.arange(1, 10_001)[:, None, None]
    assert_rate_is_one(settling_rate(log.astype(np.float16).astype(float)))


@pytest.mark.parametrize(("dtype", "noise"), [(np.float64, 1e-14), (np.float32, 1e-7)])
def test_rounding_noise_in_a_log_is_constant(dtype, noise):
    rate = settling_rate((0.3 + noise * 0.3 * np.random.default_rng(0).normal(size=(500, 3))).astype(dtype))
    assert rate.verdict is RateStatus.CONSTANT
    assert np.isnan(rate.beta_hat)


def test_a_slow_drift_is_not_constant():
    assert settling_rate(1 + 1e-11 * np.arange(500.0)).verdict is RateStatus.BELOW


class Momentum:
    def __init__(self, dtype):
        self.dtype = dtype

    def start(self, replications, d):
        return 0.0

    def step(self, mean, gradient, x):
        mean = 0.9 * mean + 0.1 * gradient.astype(self.dtype)
        return mean, mean


class RoundedIdentity:
    def start(self, replications, d):
        return 1

    def apply(self, t, gradient):
        return gradient * np.sqrt(t) ** 2 / t

    def update(self, t, step):
        return t + 1


def test_rounding_noise_in_a_rule_has_no_rate():
    rules = {0: RoundedIdentity(), 1: Momentum(np.float64), 2: Momentum(np.float32)}
    rates = simulate(Experiment(n=1000, replications=8, arms=[ARM] * 3), rules=rules, workers=1).rates()
    assert list(rates.verdict) == [RateStatus.CONSTANT, RateStatus.NOT_COVERED, RateStatus.NOT_COVERED]
    assert rates.beta_hat.isna().all()


def update_lagged_adam(gradient, t, mean_square, decay):
    gain = (1 - decay) / (1 - decay ** (t + 1))
    return gradient / np.sqrt(mean_square + 0.1), mean_square + gain * (gradient**2 - mean_square), decay


@pytest.mark.parametrize(("decay", "n"), [(0.999, 500), (0.999, 1000), (0.9999, 10_000)])
def test_simulated_adam_is_not_classified_as_above(decay, n):
    experiment = Experiment(n=n, replications=64, arms=[ARM | {"alpha": 0.55}])
    rules = {0: CompiledRule(update_lagged_adam, [1, decay])}
    rate = simulate(experiment, rules=rules, workers=1).rates().iloc[0]
    assert rate.beta_hat > rate.threshold - 2 * rate.beta_hat_se
    assert rate.verdict in (RateStatus.INCONCLUSIVE, RateStatus.TOO_CLOSE)


def test_built_in_running_means_are_above_at_the_default_n():
    arms = [{"method": method} for method in ("sa_rmsprop", "sa_adagrad", "sa_ons")]
    result = simulate(Experiment(replications=32, arms=arms), workers=1)
    assert list(result.rates().verdict) == [RateStatus.ABOVE] * 3
    assert RateStatus.ABOVE not in set(result.rates(window=(100, 3000)).verdict)


def generate_log(gain_exponent, seed=0, n=3000, is_full_matrix=False):
    """Yield the preconditioners of SA-ONS or SA-RMSProp in one reused array, as a training loop may."""
    rng = np.random.default_rng(seed)
    q = np.eye(3)
    p = np.zeros((3, 3) if is_full_matrix else 3)
    for t in range(1, n):
        a = rng.normal(size=3)
        q += 0.5 * (t + 1) ** -gain_exponent * (np.outer(a, a) - q)
        p[:] = np.linalg.inv(q + 0.1 * np.eye(3)) if is_full_matrix else (np.diag(q) + 0.1) ** -0.5
        yield p


@settings(max_examples=12)
@given(st.sampled_from([0, 0.5, 0.7, 1]), st.integers(0, 1000), st.booleans())
def test_the_logged_rate_equals_the_gain_exponent(gain_exponent, seed, is_full_matrix):
    rate = settling_rate(generate_log(gain_exponent, seed, is_full_matrix=is_full_matrix), alpha=0.7)
    assert abs(rate.beta_hat - gain_exponent) < 4.5 * rate.beta_hat_se < 0.2
    assert rate.threshold == 0.85
    assert rate.verdict is (RateStatus.INCONCLUSIVE if gain_exponent == 1 else RateStatus.BELOW)


def test_the_standard_error_matches_the_standard_deviation_across_seeds():
    rates = [settling_rate(generate_log(0.8, seed, n=700)) for seed in range(60)]
    standard_deviation = np.std([rate.beta_hat for rate in rates])
    rms_standard_error = np.sqrt(np.mean([rate.beta_hat_se**2 for rate in rates]))
    assert abs(standard_deviation / rms_standard_error - 1) < 3 / np.sqrt(2 * len(rates))


@pytest.mark.parametrize(
    ("get_preconditioner", "expected_status"),
    [
        (lambda t: 2, RateStatus.CONSTANT),
        (lambda t: 2 if t > 1600 else 1, RateStatus.UNDEFINED),
        (lambda t: 1 + t // 100 % 2, RateStatus.BELOW),
    ],
)
def test_the_status_of_a_piecewise_constant_log(get_preconditioner, expected_status):
    assert settling_rate(map(get_preconditioner, range(1, 10_000))).verdict is expected_status


def test_a_log_is_not_retained_in_memory():
    settling_rate(generate_log(1, n=400))  # Excludes one-time allocations from the measurement.
    d = 10_000
    tracemalloc.start()
    settling_rate(np.full(d, 1 + 1 / t) for t in range(1, 2000))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10 * np.zeros(d).nbytes


@pytest.mark.parametrize(
    ("preconditioners", "pattern"),
    [
        ([[1, 2]] * 20, r"\b20\b"),
        ([[1, 2], [1, 2, 3]], r"\b2\b.*\(3,\).*\(2,\)"),
        ([[1, 2], [1, np.nan]], r"\b2\b.*NaN"),
        ([[1, 0]], r"\b1\b.*singular"),
        ([np.ones((2, 2))], r"\b1\b.*singular"),
        ([np.ones((2, 3))], r"\(2, 3\)"),
        (["text"], r"\b1\b.*array"),
        (3, "preconditioners .*iterable"),
    ],
)
def test_an_invalid_log_is_rejected(preconditioners, pattern):
    with pytest.raises(SettingsError, match=pattern):
        settling_rate(preconditioners)
