"""Runs whose intervals fail for a known reason, for the tests and the benchmarks of cause attribution."""

from functools import partial

import numpy as np
from scipy.signal import lfilter

from prsgd_core import Experiment, replay, simulate
from prsgd_core.diagnosis.causes import Anomaly, Cause
from support import real_tables

SKEWED = {"d": 3, "noise": "skewed", "intercept": True}
STEPS = {"eta0": 1.5, "max_step": 0.1}


class Stateless:
    """An optimiser whose direction is a function of the gradient and the iterate."""

    def __init__(self, compute_direction):
        self.compute_direction = compute_direction

    def start(self, replications, d):
        return None

    def step(self, state, gradient, x):
        return self.compute_direction(gradient, x), None


class RMSProp:
    """RMSProp with decoupled weight decay."""

    def __init__(self, weight_decay=0.0):
        self.weight_decay = weight_decay

    def start(self, replications, d):
        return np.ones((replications, d))

    def step(self, mean_square, gradient, x):
        mean_square = 0.9 * mean_square + 0.1 * gradient**2
        return gradient / np.sqrt(mean_square) + self.weight_decay * x, mean_square


class Momentum:
    """The heavy-ball method, whose effective step is 10 times ηₜ."""

    def start(self, replications, d):
        return np.zeros((replications, d))

    def step(self, velocity, gradient, x):
        velocity = 0.9 * velocity + gradient
        return velocity, velocity


def run_optimiser(optimiser, problem=None, arm=STEPS, seed=0, **settings):
    """Simulate `optimiser` on a synthetic problem, or on the real table named by `problem`."""
    problem = real_tables.load_problem(problem) if isinstance(problem, str) else problem or {"d": 3}
    settings = {"n": 1500, "replications": 64, "seed": seed} | settings
    return simulate(Experiment(problem=problem, arms=[arm], **settings), rules={0: optimiser}, workers=1)


def replay_linear_data(arm, autocorrelation=0.0, noise_scale=1.0, optimum_shift=0.0, seed=0, **settings):
    """Replay least-squares data whose covariates and noise are AR(1) series of unit variance."""
    experiment = Experiment(n=4000, problem={"d": 3}, arms=[arm], **settings)
    innovations = np.random.default_rng(seed).standard_normal((96, 4, experiment.n))
    innovations[..., 1:] *= np.sqrt(1 - autocorrelation**2)
    series = lfilter([1], [1, -autocorrelation], innovations).swapaxes(1, 2)
    a, noise = series[..., :3], noise_scale * series[..., 3]
    return replay(
        experiment, a, a @ (experiment.problem.population.optimum + optimum_shift) + noise, workers=1
    )


_DECAY = Stateless(lambda gradient, x: gradient + 0.1 * x)
_REVERSED = Stateless(lambda gradient, x: -gradient)
_SIGN = Stateless(lambda gradient, x: np.sign(gradient))
_replay_ar1 = partial(replay_linear_data, autocorrelation=0.7)

# Each value is a function of `seed`, and the anomaly that the unexplained failure must report.
UNEXPLAINED_CASES = {
    "weight decay": (partial(run_optimiser, _DECAY), Anomaly.SHRINKAGE),
    "weight decay, skewed noise": (partial(run_optimiser, _DECAY, SKEWED), Anomaly.SHRINKAGE),
    "weight decay, one checkpoint": (partial(run_optimiser, _DECAY, checkpoints=[1500]), Anomaly.SHRINKAGE),
    "weight decay, engel": (partial(run_optimiser, _DECAY, "engel", {}), Anomaly.SHRINKAGE),
    "RMSProp with weight decay": (partial(run_optimiser, RMSProp(0.1)), Anomaly.SHRINKAGE),
    "constant offset": (
        partial(run_optimiser, Stateless(lambda gradient, x: gradient - 0.1)),
        Anomaly.SHIFTED_LIMIT,
    ),
    "reversed sign": (partial(run_optimiser, _REVERSED), Anomaly.ASCENT_DIRECTION),
    "reversed sign, short steps": (
        partial(run_optimiser, _REVERSED, arm={"eta0": 0.001}),
        Anomaly.ASCENT_DIRECTION,
    ),
    "reversed sign, spector": (partial(run_optimiser, _REVERSED, "spector", {}), Anomaly.ASCENT_DIRECTION),
    "reversed sign descent": (
        partial(run_optimiser, Stateless(lambda gradient, x: -np.sign(gradient))),
        Anomaly.ASCENT_DIRECTION,
    ),
    "NaN direction": (partial(run_optimiser, Stateless(lambda gradient, x: gradient * np.nan), arm={}), None),
    "AR(1)": (partial(_replay_ar1, {}, intervals=["plugin", "corrected"]), Anomaly.EXCESS_NOISE),
    "AR(1), SA-ONS": (partial(_replay_ar1, {"method": "sa_ons"}), Anomaly.EXCESS_NOISE),
    "AR(1), Adam": (partial(_replay_ar1, {"method": "adam"}), Anomaly.EXCESS_NOISE),
    "AR(1), inactive clip": (partial(_replay_ar1, {"clip": 100}), Anomaly.EXCESS_NOISE),
    "AR(1), burn-in": (partial(_replay_ar1, {"burn_in": 2000}), Anomaly.EXCESS_NOISE),
    "twice the noise": (partial(replay_linear_data, {}, noise_scale=2), Anomaly.EXCESS_NOISE),
    "another optimum": (partial(replay_linear_data, {}, optimum_shift=0.05), Anomaly.SHIFTED_LIMIT),
    "a distant optimum": (partial(replay_linear_data, STEPS, optimum_shift=3), Anomaly.SHIFTED_LIMIT),
}
# Each value is a function of `seed`, and the true cause.
EXPLAINED_CASES = {
    "RMSProp, skewed noise": (partial(run_optimiser, RMSProp(), SKEWED), Cause.NONLINEAR_STEP),
    "sign descent, skewed noise": (partial(run_optimiser, _SIGN, SKEWED), Cause.NONLINEAR_STEP),
    "sign descent, short steps": (partial(run_optimiser, _SIGN, SKEWED, {"eta0": 0.01}), Cause.TRANSIENT),
    "RMSProp, short steps": (partial(run_optimiser, RMSProp(), arm={"eta0": 0.01}), Cause.TRANSIENT),
    "momentum, short steps": (partial(run_optimiser, Momentum(), arm={"eta0": 0.005}), Cause.TRANSIENT),
    "momentum, long steps": (partial(run_optimiser, Momentum(), arm={"eta0": 2}), Cause.LONG_STEPS),
    "momentum, overflow": (partial(run_optimiser, Momentum(), arm={"eta0": 10**6}), Cause.LONG_STEPS),
    "AR(1), short steps": (partial(_replay_ar1, {"eta0": 0.01}), Cause.TRANSIENT),
    "AR(1), long steps": (partial(_replay_ar1, {"eta0": 20}), Cause.LONG_STEPS),
}
