"""The Optax adapter in docs/your-optimiser.md matches a standard Optax training loop."""

import doctest
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from scipy.special import expit

from prsgd_core import Experiment, draws, simulate
from support import real_tables

EXPERIMENT = Experiment(
    n=40, replications=2, problem=real_tables.load_problem("anes96"), arms=[{"eta0": 0.3}]
)


@pytest.fixture(scope="module")
def adapter_class():
    document = (Path(__file__).parents[2] / "docs/your-optimiser.md").read_text()
    sources = (example.source for example in doctest.DocTestParser().get_examples(document))
    namespace = {"jax": jax, "np": np}
    exec(next(source for source in sources if source.startswith("class FromOptax")), namespace)
    with jax.enable_x64():
        yield namespace["FromOptax"]


def run_optax_loop(transform, replication):
    x = EXPERIMENT.problem.population.start
    assert x.any()  # Otherwise a state that is initialized at 0 would pass.
    state = transform.init(x)
    compute_updates = jax.jit(transform.update)
    iterates = []
    for a, y in zip(*draws(EXPERIMENT, replication), strict=True):
        iterates.append(x)
        updates, state = compute_updates((expit(a @ x) - y) * a, state, x)
        x = np.asarray(optax.apply_updates(x, updates))
    return np.mean(iterates, axis=0)


@pytest.mark.parametrize(
    "make_transform",
    [
        optax.adamw,
        optax.contrib.schedule_free_adamw,
        lambda learning_rate: optax.chain(optax.clip_by_global_norm(1), optax.lamb(learning_rate)),
    ],
    ids=["adamw", "schedule_free", "chain"],
)
def test_the_adapter_matches_the_optax_loop(adapter_class, make_transform):
    result = simulate(EXPERIMENT, rules={0: adapter_class(make_transform, EXPERIMENT.arms[0])}, workers=1)
    transform = make_transform(lambda count: 0.3 / (count + 1.0) ** 0.7)
    expected = run_optax_loop(transform, replication=1) - EXPERIMENT.problem.population.optimum
    np.testing.assert_allclose(result.error[0, 1, -1], expected, rtol=1e-8)


@pytest.mark.parametrize(
    "make_transform",
    [
        optax.lbfgs,
        lambda learning_rate: optax.polyak_sgd(scaling=learning_rate),
        lambda learning_rate: optax.lookahead(optax.sgd(learning_rate), 5, 0.5),
    ],
    ids=["lbfgs", "polyak_sgd", "lookahead"],
)
def test_the_adapter_rejects_unsupported_transforms(adapter_class, make_transform):
    with pytest.raises(ValueError, match="FromOptax"):
        adapter_class(make_transform, EXPERIMENT.arms[0])
