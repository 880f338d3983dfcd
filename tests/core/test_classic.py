"""The classic optimisers, step for step against Optax."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from prsgd_core import Arm, Experiment, SettingsError, draws, simulate

jax.config.update("jax_enable_x64", True)
STEP_FIELDS = {"alpha": 0.6, "eta0": 0.5, "max_step": 0.05}
SKEWED_PROBLEM = {"d": 5, "noise": "skewed", "intercept": True}


def compute_step_size(count):
    return jnp.minimum(0.05, 0.5 * (jnp.float64(count) + 1) ** -0.6)


CASES = [
    ({"method": "adam"}, optax.adam(compute_step_size)),
    (
        {"method": "adam", "momentum": 0.5, "decay": 0.9, "eps": 0.01},
        optax.adam(compute_step_size, 0.5, 0.9, 0.01),
    ),
    ({"method": "classic_rmsprop"}, optax.rmsprop(compute_step_size, 0.99, eps_in_sqrt=False)),
    (
        {"method": "classic_rmsprop", "decay": 0.9, "eps": 0.1},
        optax.rmsprop(compute_step_size, 0.9, 0.1, eps_in_sqrt=False),
    ),
    # Optax puts AdaGrad's eps under the root, so both sides go without.
    (
        {"method": "classic_adagrad", "eps": 1e-30, "rescale": False},
        optax.adagrad(compute_step_size, 0.0, 0.0),
    ),
    (
        {"method": "classic_adagrad", "eps": 1e-30},
        optax.adagrad(lambda k: compute_step_size(k) * jnp.sqrt(jnp.float64(k) + 1), 0.0, 0.0),
    ),
]


@pytest.mark.parametrize("problem", [SKEWED_PROBLEM, {"kind": "breast_cancer"}])
@pytest.mark.parametrize(("arm", "optimiser"), CASES)
def test_every_iterate_matches_optax(arm, optimiser, problem):
    experiment = Experiment(
        n=300,
        replications=3,
        checkpoints=range(1, 301),
        problem=problem,
        arms=[arm | STEP_FIELDS | {"clip": 2}],
    )
    population = experiment.problem.population
    chain = optax.chain(optax.clip_by_global_norm(2), optimiser)

    def compute_loss(x, a, y):
        sample_loss = (
            optax.sigmoid_binary_cross_entropy(a @ x, y)
            if not population.loss.is_quadratic
            else optax.l2_loss(a @ x, y)
        )
        return sample_loss + population.penalty * x @ x / 2

    def run_step(carry, draw):
        x, state = carry
        g = jax.grad(compute_loss)(x, *draw)
        update, state = chain.update(g, state)
        return (x + update, state), x

    start = jnp.zeros(population.d)
    _, trajectory = jax.lax.scan(run_step, (start, chain.init(start)), draws(experiment, 2))
    np.testing.assert_allclose(
        simulate(experiment).iterate_error[0, 2] + population.optimum, trajectory, atol=1e-10
    )


@pytest.mark.parametrize(
    ("problem", "n", "expected"),
    [
        (SKEWED_PROBLEM, 10**6, (0.95, 0.78, 0.78, 0.94)),
        ({"kind": "breast_cancer"}, 10**5, (0.93, 0.74, 0.19, 0.93)),
    ],
)
def test_skewed_gradient_noise_lowers_the_coverage_of_classic_rmsprop(problem, n, expected):
    """The expected values are rounded, and are assumed to have the same standard error as this run."""
    arms = [
        {"method": "sa_rmsprop"},
        {"method": "classic_rmsprop"},
        {"method": "classic_rmsprop", "decay": 0.9},
        {"method": "adam"},
    ]
    rows = simulate(
        Experiment(
            n=n, replications=64, checkpoints=[n], problem=problem, arms=[arm | STEP_FIELDS for arm in arms]
        )
    ).summary()
    assert (abs(rows.coverage - np.array(expected)) < 3 * np.sqrt(2) * rows.coverage_se + 0.005).all()


def test_classic_methods_have_no_bound_or_prediction():
    arms = [{"method": method} | STEP_FIELDS for method in ("classic_rmsprop", "classic_adagrad", "adam")]
    rates = simulate(Experiment(n=20_000, replications=64, arms=arms)).rates()
    assert set(rates.verdict) == {"not covered"}
    assert rates[["bound", "prediction"]].isna().all(axis=None)
    assert (abs(rates.beta_hat[:2] - [0, 1]) < 3.5 * rates.beta_hat_se[:2]).all()
    assert np.isnan(rates.beta_hat[2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"method": "classic_rmsprop", "momentum": 0.9},
            "momentum .*classic_rmsprop.*adam",
        ),
        ({"method": "sa_rmsprop", "decay": 0.9}, "decay .*sa_rmsprop"),
        ({"method": "adam", "perturbation": "feedback"}, "perturbation .*adam"),
        ({"method": "adam", "decay": 1}, "decay = 1 "),
    ],
)
def test_fields_that_the_method_would_ignore_raise(settings, message):
    with pytest.raises(SettingsError, match=message):
        Arm(**settings)
