"""The methods as rules for the NumPy reference loop, with a matrix factorisation at every step."""

from types import SimpleNamespace

import numpy as np

from prsgd_core import draws, replay


def draw_all_replications(experiment):
    a, y = zip(*(draws(experiment, r) for r in range(experiment.replications)), strict=True)
    return np.stack(a), np.stack(y)


def apply_matrix_power(method, matrix):
    identity = np.eye(matrix.shape[-1])
    if method == "identity":
        return np.broadcast_to(identity, matrix.shape)
    if method == "sa_rmsprop":
        return identity / np.sqrt(np.einsum("rjj->rj", matrix))[:, None, :]
    if method == "sa_ons":
        return np.linalg.inv(matrix)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvectors / np.sqrt(eigenvalues)[:, None, :] @ eigenvectors.mT


class TextbookRule:
    """The state is (Qₜ₋₁, mₜ, Pₜ). `history` records each (step, Pₜ)."""

    def __init__(self, arm, optimum):
        self.arm = arm
        self.optimum = optimum
        self.history = []

    def _build_state(self, q, m):
        p = apply_matrix_power(self.arm.method, q + self.arm.ridge * np.eye(m.shape[1]))
        return q, m, p / np.sqrt(m[:, :, None] * m[:, None, :])

    def start(self, replications, d):
        q = np.tile(self.arm.accumulator_start * np.eye(d), (replications, 1, 1))
        return self._build_state(q, np.ones((replications, d)))

    def apply(self, state, gradient):
        _, _, p = state
        return np.einsum("rjk,rk->rj", p, gradient)

    def update(self, state, step):
        arm = self.arm
        q, m, p = state
        g = step.gradient
        t = step.t + 1
        self.history.append((step, p))
        rho = arm.gain_scale or 1.0
        if arm.gain == "sa":
            rho *= (step.t + arm.gain_shift) ** -arm.gain_exponent
        w = g[:, :, None] * g[:, None, :] if arm.input == "gradient" else step.hessian
        if arm.perturbation == "alternating":
            m = m + arm.strength * (-1) ** t * t**-arm.beta
        if arm.perturbation == "feedback":
            m = m + t**-arm.beta * (1 + arm.strength * np.sign(step.next_x - self.optimum) - m)
        return self._build_state(q + rho * (w - q), m)


class ClassicRule:
    """PyTorch's updates. The state is (step count, first moment, second moment)."""

    def __init__(self, arm):
        self.arm = arm
        self.history = []

    def start(self, replications, d):
        return 0, 0, 0

    def _compute_next_state(self, state, g):
        t, first_moment, v = state
        if self.arm.decay_exponent:
            decay = 1 - (t + 1) ** -self.arm.decay_exponent
        else:
            decay = 0.999 if self.arm.method == "adam" else 0.99
        v = v + g * g if self.arm.method == "classic_adagrad" else decay * v + (1 - decay) * g * g
        return t + 1, 0.9 * first_moment + 0.1 * g, v

    def apply(self, state, gradient):
        t, first_moment, v = self._compute_next_state(state, gradient)
        if self.arm.method == "adam":
            total_weight = 1 if self.arm.decay_exponent else 1 - 0.999**t
            return first_moment / (1 - 0.9**t) / (np.sqrt(v / total_weight) + 1e-8)
        if self.arm.method == "classic_rmsprop":
            return gradient / (np.sqrt(v) + 1e-8)
        return gradient * t**0.5 / (np.sqrt(v) + 1e-10)

    def update(self, state, step):
        self.history.append((step, np.nan))
        return self._compute_next_state(state, step.gradient)


def get_step_fields(arm):
    """Return the arm's fields without the gain and the perturbation, which `TextbookRule` applies."""
    return {name: getattr(arm, name) for name in ("alpha", "eta0", "max_step", "clip", "burn_in")}


def run_textbook(experiment, arm, a, y):
    """Return trajectories with time as the first axis: Δ₁ … Δₙ₊₁, and gₜ, Pₜ and ηₜ for t = 1 … n."""
    optimum = experiment.problem.population.optimum
    rule = TextbookRule(arm, optimum) if arm.definition.is_predictable else ClassicRule(arm)
    replay(
        experiment.replace(
            arms=[get_step_fields(arm)], checkpoints=[experiment.n], taylor=False, intervals=[]
        ),
        a,
        y,
        rules={0: rule},
    )
    steps, preconditioners = zip(*rule.history, strict=True)
    return SimpleNamespace(
        delta=np.array([step.x for step in steps] + [steps[-1].next_x]) - optimum,
        g=np.array([step.gradient for step in steps]),
        p=np.array(preconditioners),
        eta=np.minimum(arm.max_step or np.inf, arm.eta0 * np.arange(1, len(steps) + 1) ** -arm.alpha),
        steps=steps,
    )


def compute_running_mean(trajectory, checkpoints):
    """Return the means up to each checkpoint, as (replications, checkpoints, d)."""
    checkpoints = np.array(checkpoints)
    return (np.cumsum(trajectory, axis=0)[checkpoints - 1] / checkpoints[:, None, None]).swapaxes(0, 1)


def compute_max_difference(result, a, y):
    """Return each arm's largest difference from the reference loop in √n·error and √n·remainder.

    The unit is the sandwich standard deviation, or the term itself where that is larger.
    """
    population = result.experiment.problem.population
    deviation = np.sqrt(np.diag(population.sandwich) / result.checkpoints[:, None])
    differences = []
    for index, arm in enumerate(result.experiment.arms):
        reference = run_textbook(result.experiment, arm, a, y)
        error = compute_running_mean(reference.delta, result.checkpoints)
        remainder = compute_running_mean(reference.g, result.checkpoints) @ np.linalg.inv(population.hessian)
        actual = np.stack([result.error[index], result.remainder[index]])
        expected = np.stack([error, remainder])
        differences.append((abs(actual - expected) / np.maximum(deviation, abs(expected))).max())
    return np.array(differences)
