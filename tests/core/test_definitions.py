"""Contract tests, parametrised over every registered loss, noise, method and interval."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from prsgd_core import Experiment, draws, replay, simulate
from prsgd_core.engine import batch
from prsgd_core.execution import cost
from prsgd_core.intervals import INTERVALS
from prsgd_core.kernel.simd import allocate_aligned_zeros
from prsgd_core.methods import METHODS, full_matrix
from prsgd_core.methods.diagonal import DiagonalMethod
from prsgd_core.problems import LOSSES, SYNTHETIC_PROBLEMS
from prsgd_core.problems.noises import NOISES
from support import direct_intervals as direct
from support import textbook

STEP_FIELDS = {"alpha": 0.6, "eta0": 0.5, "max_step": 0.02, "clip": 3}
# Each loss's value, implemented independently of the library. The quantile loss has τ = 0.3.
LOSS_VALUES = {
    "linear": lambda predictor, y: (predictor - y) ** 2 / 2,
    "logistic": lambda predictor, y: -stats.bernoulli.logpmf(y, stats.logistic.cdf(predictor)),
    "poisson": lambda predictor, y: -stats.poisson.logpmf(y, np.exp(predictor)),
    "quantile": lambda predictor, y: np.maximum(0.3 * (y - predictor), 0.7 * (predictor - y)),
}
NOISE_DISTRIBUTIONS = {
    "homoskedastic": stats.norm(),
    "skewed": stats.expon(-1),
    "student_t": stats.t(3, scale=3**-0.5),
}
GUARD_ROWS = 4096
GUARD_VALUE = 12345.0


def make_problem(kind, **fields):
    return {"kind": kind, "d": 3, "correlation": 0.3} | ({"tau": 0.3} if kind == "quantile" else {}) | fields


@pytest.fixture
def detect_overrun(monkeypatch):
    """Surround every engine buffer with guard values, and return a function that detects a changed one."""
    guard_regions = []

    def allocate_guarded(*shape):
        memory = allocate_aligned_zeros(int(np.prod(shape)) + 2 * GUARD_ROWS)
        for region in (memory[:GUARD_ROWS], memory[-GUARD_ROWS:]):
            region[:] = GUARD_VALUE
            guard_regions.append(region)
        return memory[GUARD_ROWS:-GUARD_ROWS].reshape(*shape, -1)

    monkeypatch.setattr(batch, "allocate_aligned_zeros", allocate_guarded)
    return lambda: any((region != GUARD_VALUE).any() for region in guard_regions)


def replay_random_rows(d, n=70, **settings):
    """Run on replayed rows, which need no scratch, so that only the definition determines its size."""
    rng = np.random.default_rng(0)
    experiment = Experiment(n=n, problem={"d": d}, **settings)
    return replay(experiment, rng.normal(size=(1, n, d)), rng.normal(size=(1, n)), workers=1)


@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_has_the_derivatives_of_its_value(kind):
    predictor = np.linspace(-3.05, 3.05, 24)
    y = np.arange(24) % 2
    h = 1e-4
    lower_value, centre_value, upper_value = (LOSS_VALUES[kind](predictor + step, y) for step in (-h, 0, h))
    first_derivative, second_derivative = LOSSES[kind].derivatives(predictor, y, 0.3)
    np.testing.assert_allclose(first_derivative, (upper_value - lower_value) / (2 * h), atol=1e-6)
    np.testing.assert_allclose(
        second_derivative, (upper_value - 2 * centre_value + lower_value) / h**2, atol=1e-5
    )
    if value := LOSSES[kind].value:
        np.testing.assert_allclose(
            value(predictor + 1, y) - value(predictor, y), LOSS_VALUES[kind](predictor + 1, y) - centre_value
        )


@pytest.mark.parametrize("intercept", [{}, {"intercept": True}])
@pytest.mark.parametrize("kind", SYNTHETIC_PROBLEMS)
def test_a_problem_draws_its_stated_optimum_hessian_and_noise(kind, intercept):
    experiment = Experiment(n=400_000, problem=make_problem(kind, **intercept), arms=[{}])
    population = experiment.problem.population
    a, y = draws(experiment)
    g, _ = population.compute_gradients(a, y, population.optimum)
    # H is the mean gradient's derivative, which exists even if the sample Hessian does not.
    offset = 0.02 * np.array([1, -2, 1])
    forward_gradient, backward_gradient = (
        population.compute_gradients(a, y, population.optimum + step)[0] for step in (offset, -offset)
    )
    for samples, expected, bias in (
        (g, 0, 0),
        (g[:, :, None] * g[:, None, :], population.noise_covariance, 0),
        ((forward_gradient - backward_gradient) / 2, population.hessian @ offset, 1e-4),
    ):
        assert (abs(samples.mean(axis=0) - expected) <= 4.5 * stats.sem(samples) + bias + 1e-12).all()


@pytest.mark.parametrize("kind", SYNTHETIC_PROBLEMS)
def test_a_problem_is_covered_by_every_stabilizing_method_with_default_steps(kind):
    stabilizing_fields = {
        name: {"decay_exponent": 1} for name, method in METHODS.items() if "decay" in method.defaults
    }
    arms = [{"method": name, **stabilizing_fields.get(name, {})} for name in METHODS]
    final_rows = simulate(Experiment(n=30_000, replications=96, problem=make_problem(kind), arms=arms)).final
    assert (abs(final_rows.coverage - 0.95) < 3.5 * final_rows.coverage_se).all()
    assert (abs(final_rows.nmse - 1) < 3.5 * final_rows.nmse_se).all()


@pytest.mark.parametrize("d", [1, 2, 3, 21, 22, 40])
@pytest.mark.parametrize("kind", SYNTHETIC_PROBLEMS)
def test_a_problem_writes_only_within_its_buffers(kind, d, detect_overrun):
    simulate(
        Experiment(
            n=300, replications=2, taylor=LOSSES[kind].has_hessian, problem=make_problem(kind, d=d), arms=[{}]
        )
    )
    assert not detect_overrun()


@pytest.mark.parametrize("name", NOISES)
def test_a_noise_follows_its_distribution(name, detect_overrun):
    a, y = draws(Experiment(n=200_000, problem={"d": 1, "noise": name}, arms=[{}]))
    noise = y - 0.5 * a[:, 0]
    distribution = NOISES[name](3)
    assert not detect_overrun()
    if not distribution.quantile:
        assert stats.kstest(noise / np.hypot(0.35, 0.8 * a[:, 0]), "norm").pvalue > 1e-4
        return
    assert stats.kstest(noise, NOISE_DISTRIBUTIONS[name].cdf).pvalue > 1e-4
    assert [distribution.quantile(tau) for tau in (0.01, 0.6)] == pytest.approx(
        NOISE_DISTRIBUTIONS[name].ppf([0.01, 0.6])
    )
    grid = np.linspace(-3.1, 3.1, 9)
    np.testing.assert_allclose(distribution.density(grid), NOISE_DISTRIBUTIONS[name].pdf(grid))
    assert integrate.quad(lambda z: z * z * distribution.density(z), *NOISE_DISTRIBUTIONS[name].support())[
        0
    ] == pytest.approx(1)
    assert distribution.is_symmetric == np.isclose(distribution.quantile(0.2), -distribution.quantile(0.8))


@pytest.mark.parametrize("kind", SYNTHETIC_PROBLEMS)
@pytest.mark.parametrize("name", METHODS)
def test_a_method_agrees_with_the_reference_loop(name, kind):
    decays = [{}, {"decay_exponent": 0.7}] if "decay" in METHODS[name].defaults else [{}]
    arms = [{"method": name, **STEP_FIELDS, **decay} for decay in decays]
    result = simulate(Experiment(n=400, replications=3, problem=make_problem(kind), arms=arms))
    differences = textbook.compute_max_difference(result, *textbook.draw_all_replications(result.experiment))
    assert differences.max() < (2e-3 if METHODS[name].full_matrix else 1e-8)


@pytest.mark.parametrize("has_slow_gain", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_a_method_stabilizes_at_its_declared_rate(name, has_slow_gain):
    method = METHODS[name]
    arm = {"method": name}
    if "momentum" in method.defaults:
        arm["momentum"] = 0  # With momentum, Pₜ is undefined.
    if has_slow_gain and method.has_accumulator:
        arm["gain_exponent"] = 0.6
    if has_slow_gain and "decay_exponent" in method.defaults:
        arm["decay_exponent"] = 0.6
    if has_slow_gain and "rescale" in method.defaults:
        arm["rescale"] = False
    result = simulate(Experiment(n=30_000, replications=64, arms=[arm]))
    declared = method.get_stabilization_rate(result.experiment.arms[0])
    measured = result.rates().iloc[0]
    if np.isinf(declared):
        assert measured.verdict == "constant"
    else:
        assert abs(measured.beta_hat - declared) < 4 * measured.beta_hat_se


@pytest.mark.parametrize("d", [1, 2, 5, 13, 61])
@pytest.mark.parametrize("name", METHODS)
def test_a_method_writes_only_within_its_buffers(name, d, detect_overrun):
    # At d = 13 a full-matrix method reaches the lagged preconditioner.
    gain_fields = {"gain_exponent": 1.5} if METHODS[name].has_accumulator and d != 13 else {}
    replay_random_rows(d, n=75_000 if d == 13 else 300, arms=[{"method": name, **STEP_FIELDS, **gain_fields}])
    assert not detect_overrun()


def test_the_guard_values_detect_an_overrun(detect_overrun, monkeypatch):
    monkeypatch.setattr(type(METHODS["sa_ons"]), "count_scratch_rows", lambda self, d: 6 * d)
    replay_random_rows(5, arms=[{"method": "sa_ons", **STEP_FIELDS}])
    assert detect_overrun()


def test_an_unsupported_power_raises():
    with pytest.raises(ValueError, match=r"power = 0.25 .*\(0, 0.5\)"):
        DiagonalMethod("Fourth root", "", power=0.25)
    with pytest.raises(ValueError, match=r"power = 0.25 .*\(0.5, 1\)"):
        replace(METHODS["sa_ons"], power=0.25)


def test_results_are_independent_of_the_cost_estimate(monkeypatch):
    experiment = Experiment(n=3000, replications=9, problem={"d": 12}, arms=[{"method": "sa_ons"}])
    original_result = simulate(experiment)
    seconds = cost.estimate_experiment_seconds(experiment)
    monkeypatch.setattr(full_matrix, "NS_PER_WORK_UNIT", 50.0)
    monkeypatch.setattr(cost, "_SECONDS_PER_NS", 1e-7)
    assert cost.estimate_experiment_seconds(experiment) > 1000 * seconds
    assert np.array_equal(simulate(experiment).error, original_result.error)


@pytest.fixture(
    scope="module", params=[{"d": 1}, {"d": 6, "noise": "heteroskedastic"}, {"kind": "breast_cancer"}]
)
def observed_run(request):
    """Return a replayed result with every interval, and a function from n to the reference trajectory."""
    arm = {"method": "sa_rmsprop", **STEP_FIELDS, "clip": 1.5, "burn_in": 21}
    sizes = {"n": 1200, "replications": 9, "checkpoints": [10, 99, 502, 1200], "batch_scale": 0.5}
    experiment = Experiment(intervals=list(INTERVALS), problem=request.param, arms=[{}, arm], **sizes)
    a, y = textbook.draw_all_replications(experiment)
    population = experiment.problem.population
    arm = experiment.arms[1]
    run = textbook.run_textbook(experiment, arm, a, y)
    unclipped_g = np.array(
        [population.compute_gradients(s.covariates, y[:, s.t - 1], s.x)[0] for s in run.steps]
    )
    assert not np.allclose(unclipped_g, run.g)

    def get_reference(n):
        def run_separately(run_index, run_count):
            short_experiment = experiment.replace(n=n // run_count, checkpoints=None, intervals=[], arms=[{}])
            observations = (values[:, run_index::run_count][:, : short_experiment.n] for values in (a, y))
            short_run = textbook.run_textbook(short_experiment, arm.replace(burn_in=0), *observations)
            return short_run.delta[21 // run_count : -1]

        return SimpleNamespace(
            delta=run.delta[21:n],
            g=run.g[21:n],
            unclipped_g=unclipped_g[21:n],
            hessians=np.array([step.hessian for step in run.steps[21:n]]),
            optimum=population.optimum,
            batch_scale=0.5,
            alpha=arm.alpha,
            scaling_quantile=INTERVALS["random_scaling"].compute_quantile(direct.LEVEL),
            run_separately=run_separately,
        )

    return replay(experiment, a, y), get_reference


@pytest.mark.parametrize("name", INTERVALS)
def test_an_interval_equals_its_definition(name, observed_run):
    result, get_reference = observed_run
    actual = np.stack([result.centres(name, direct.LEVEL)[1], result.half_widths(name, direct.LEVEL)[1]])
    assert np.isnan(actual[:, :, 0]).all()
    for k, n in list(enumerate(result.checkpoints))[1:]:
        np.testing.assert_allclose(
            actual[:, :, k], direct.INTERVALS[name](get_reference(n)), rtol=1e-7, atol=1e-11
        )


def test_the_corrections_equal_their_definitions(observed_run):
    result, get_reference = observed_run
    standard_errors = result.half_widths("corrected", direct.LEVEL)[1, :, -1] / direct.NORMAL_QUANTILE
    for actual, expected in zip(
        (result.remainder_hat, result.taylor_hat),
        direct.compute_corrections(get_reference(1200)),
        strict=True,
    ):
        np.testing.assert_allclose(actual[1, :, -1], expected / standard_errors, rtol=1e-7, atol=1e-10)


@pytest.fixture(scope="module")
def stationary_result():
    """Return a run whose large steps make the autocorrelation time short relative to every batch."""
    arm = {"alpha": 0.51, "eta0": 20, "max_step": 0.02}
    sizes = {"n": 100_000, "checkpoints": [100_000], "replications": 512, "batch_scale": 0.01}
    return simulate(Experiment(intervals=list(INTERVALS), problem={"d": 2}, arms=[arm], **sizes))


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
@pytest.mark.parametrize("name", INTERVALS)
def test_an_interval_covers_at_its_level(name, level, stationary_result):
    coverage = stationary_result.summary(level)[f"coverage_{name}"].item()
    assert abs(coverage - level) < 3.5 * np.sqrt(level * (1 - level) / 1024)


@pytest.mark.parametrize("d", [1, 3, 4, 5, 33])
@pytest.mark.parametrize("name", INTERVALS)
def test_an_interval_writes_only_within_its_buffers(name, d, detect_overrun):
    replay_random_rows(d, n=600, intervals=[name], arms=[STEP_FIELDS])
    assert not detect_overrun()
