"""The same recursion in idiomatic, optimised JAX: jit(scan), float64, batched over replications.

Data is drawn in blocks of steps, which is about twice as fast as with a random key per step. SA-ONS
solves by Gaussian elimination or by Cholesky, whichever is faster; SA-AdaGrad needs an eigendecomposition.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve

jax.config.update("jax_enable_x64", True)

MAX_ELIMINATION_DIMENSION = 25


class State(NamedTuple):
    """The carry of the scan. The first axis of each array is the replication."""

    x: jax.Array
    accumulator: jax.Array
    iterate_sum: jax.Array
    gradient_sum: jax.Array


def solve_by_elimination(matrix, g):
    """Solve with the replications as the innermost axis, which is faster than a LAPACK call per matrix."""
    augmented = jnp.concatenate([matrix, g[..., None]], axis=2).transpose(1, 2, 0)
    pivot_rows = []
    while len(augmented):
        pivot_rows.append(augmented[0, 1:] / augmented[0, 0])
        augmented = augmented[1:, 1:] - augmented[1:, :1] * pivot_rows[-1]
    x = jnp.zeros((0, len(g)))
    for row in reversed(pivot_rows):
        x = jnp.concatenate([row[-1:] - (row[:-1] * x).sum(axis=0), x])
    return x.T


def apply_preconditioner(method, accumulator, ridge, g):
    if method == "identity":
        return g
    if method == "sa_rmsprop":
        return g * jax.lax.rsqrt(accumulator + ridge)
    matrix = accumulator + ridge * jnp.eye(g.shape[-1])
    if method == "sa_ons":
        if g.shape[-1] <= MAX_ELIMINATION_DIMENSION:
            return solve_by_elimination(matrix, g)
        cholesky_factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
        return cho_solve((cholesky_factor, True), g[..., None])[..., 0]
    eigenvalues, eigenvectors = jnp.linalg.eigh(matrix, symmetrize_input=False)
    rotated = (eigenvectors * g[:, :, None]).sum(axis=1) * jax.lax.rsqrt(eigenvalues)
    return (eigenvectors * rotated[:, None, :]).sum(axis=2)


class Recursion:
    """An experiment's first arm, which must be unperturbed, with Hessian input and normal noise."""

    def __init__(self, experiment):
        self.arm = experiment.arms[0]
        self.population = experiment.problem.population
        self.replication_count = experiment.replications

    def build_initial_state(self):
        d = self.population.d
        zeros = jnp.zeros((self.replication_count, d))
        if self.arm.definition.full_matrix:
            accumulator = jnp.tile(jnp.eye(d), (self.replication_count, 1, 1))
        else:
            accumulator = jnp.ones_like(zeros)
        return State(x=zeros, accumulator=accumulator, iterate_sum=zeros, gradient_sum=zeros)

    def draw_block(self, key, step_count):
        """Return covariates, as (steps, replications, d), and responses, as (steps, replications)."""
        covariate_key, noise_key = jax.random.split(key)
        shape = (step_count, self.replication_count)
        cholesky_factor = np.linalg.cholesky(self.population.hessian)
        a = jax.random.normal(covariate_key, (*shape, self.population.d)) @ cholesky_factor.T
        return a, a @ self.population.optimum + jax.random.normal(noise_key, shape)

    def advance_state(self, state, a, y, completed_steps):
        """Take a step for each row of a block from `draw_block`."""
        return jax.lax.scan(self._take_step, state, (a, y, completed_steps + 1.0 + jnp.arange(len(y))))[0]

    def _take_step(self, state, inputs):
        a, y, t = inputs
        arm = self.arm
        g = ((a * state.x).sum(axis=1) - y)[:, None] * a
        g *= jnp.minimum(1, arm.clip * jax.lax.rsqrt((g * g).sum(axis=1)))[:, None]
        accumulator = state.accumulator
        x = state.x - arm.eta0 * t**-arm.alpha * apply_preconditioner(arm.method, accumulator, arm.ridge, g)
        if arm.method != "identity":
            sample_hessian = a[:, :, None] * a[:, None, :] if arm.definition.full_matrix else a * a
            accumulator += (sample_hessian - accumulator) / (t + 1)
        return State(x, accumulator, state.iterate_sum + state.x, state.gradient_sum + g), None


def compile_run(experiment, block_count, block_length):
    """Return a compiled function of a random key that takes `block_count` × `block_length` steps."""
    recursion = Recursion(experiment)
    initial_state = recursion.build_initial_state()

    def run_blocks(key):
        def run_block(state, block_index):
            a, y = recursion.draw_block(jax.random.fold_in(key, block_index), block_length)
            return recursion.advance_state(state, a, y, block_index * block_length), None

        return jax.lax.scan(run_block, initial_state, jnp.arange(block_count))[0]

    return jax.jit(run_blocks).lower(jax.random.key(0)).compile()


def compute_average_error(experiment, a, y):
    """Return x̄ₙ − x* for covariates `a` of shape (replications, n, d) and responses `y`."""
    recursion = Recursion(experiment)
    state = jax.jit(recursion.advance_state)(recursion.build_initial_state(), a.swapaxes(0, 1), y.T, 0)
    return np.asarray(state.iterate_sum) / experiment.n - experiment.problem.population.optimum
