"""First-order predictions to compare with a simulation. They are derived, not proved.

Each takes a problem's `population` and an `arm`. Those that take `steps`, the values of n to predict at,
need an arm with numeric step sizes, such as one of `result.experiment.arms`.

References:
    docs/mathematics.md gives each formula and its measured accuracy. Numbered results are from
    An and Huo, arXiv:2604.23498.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population
from prsgd_core.statistics import SLOPE_SPAN, compute_normal_quantile
from prsgd_core.tuning.linearisation import linearise_arm, resolve_limit_settings
from prsgd_core.typing import FloatArray

__all__ = [
    "feedback_bias",
    "feedback_prediction",
    "feedback_slopes",
    "iterate_mse",
    "operator_factor",
    "settled_remainder",
    "step_sizes",
    "taylor_bias",
]
_POINTS_PER_DECADE = 12


def operator_factor(population: Population, arm: Arm) -> float:
    """Predict ‖M∞‖ = ‖(P∞H)⁻¹‖, with the arm's resolved `input` and `ridge` (Proposition 5.3).

    >>> from prsgd_core import LinearProblem
    >>> round(operator_factor(LinearProblem(condition_number=4).population, Arm()), 6)
    4.0
    """
    p = linearise_arm(population, arm).preconditioner
    return float(1 / np.linalg.svd(p @ population.hessian, compute_uv=False)[-1])


def step_sizes(arm: Arm, t: ArrayLike) -> FloatArray:
    """Return the step size ηₜ at each t.

    >>> step_sizes(Arm(eta0=2, alpha=0.75, max_step=1), [1, 16]).tolist()
    [1.0, 0.25]
    """
    return arm.step_size.evaluate(np.asarray(t, dtype=float))


def _get_burn_in(population: Population, arm: Arm) -> int:
    """Return the burn-in of an arm in which only `ridge` may still be "auto"."""
    return resolve_limit_settings(population, arm).resolved_steps.burn_in


def _count_averaged_steps(n: FloatArray, burn_in: int) -> FloatArray:
    """Return n − `burn_in`, or NaN within the burn-in."""
    return np.where(n > burn_in, n - burn_in, np.nan)


def _make_log_grid(last_step: float) -> FloatArray:
    return np.exp(np.arange(0, np.log(last_step) + 1, np.log(10) / _POINTS_PER_DECADE))


def _approximate_partial_sums(t: FloatArray, terms: FloatArray, n: FloatArray) -> FloatArray:
    """Approximate Σₜ up to each n by an integral over log t, whose cost is logarithmic in n.

    `terms` is positive, of shape (len(t), series). The result has shape (series, len(n)).
    """
    integrand = terms * t[:, None]
    trapezoids = (integrand[1:] + integrand[:-1]) / 2 * np.diff(np.log(t))[:, None]
    sums = np.cumsum(np.vstack([terms[0] / 2, trapezoids]), axis=0)
    return np.exp([np.interp(np.log(n), np.log(t), log_sums) for log_sums in np.log(sums.T)])


def _approximate_scaled_sums(t: FloatArray, terms: FloatArray, n: FloatArray, burn_in: int) -> FloatArray:
    """Return the partial sums over the steps after `burn_in`, divided by the square root of their count."""
    sums = _approximate_partial_sums(t, terms, n)
    if burn_in > 0:
        sums = sums - _approximate_partial_sums(t, terms, np.array([burn_in]))
    return sums / np.sqrt(_count_averaged_steps(n, burn_in))


def iterate_mse(population: Population, arm: Arm, steps: ArrayLike) -> FloatArray:
    """Predict E‖Δₙ‖² ≈ ηₙ·tr Σ, the constant in Assumption 5.

    >>> from prsgd_core import LinearProblem
    >>> iterate_mse(LinearProblem(d=1).population, Arm(eta0=2, alpha=0.75), [16]).tolist()
    [0.125]
    """
    return step_sizes(arm, steps) * np.trace(linearise_arm(population, arm).covariance)


def settled_remainder(population: Population, arm: Arm, steps: ArrayLike) -> FloatArray:
    """Predict E√n‖Rₙ‖ once Pₜ has stabilized, from the boundary term −M∞Δₙ₊₁/(nηₙ) of equation 4.

    >>> from prsgd_core import LinearProblem
    >>> settled_remainder(LinearProblem(d=1).population, Arm(eta0=2), [10**5]).round(3).tolist()
    [0.071]
    """
    n = np.asarray(steps, dtype=float)
    burn_in = _get_burn_in(population, arm)
    linearisation = linearise_arm(population, arm)
    m = np.linalg.inv(linearisation.preconditioner @ population.hessian)
    inverse_step_sum = 1 / step_sizes(arm, n)
    if burn_in > 0:  # The end of the burn-in adds a second boundary term.
        inverse_step_sum = inverse_step_sum + 1 / step_sizes(arm, [burn_in])
    expected_norm = compute_expected_norm(m @ linearisation.covariance @ m.T)
    return expected_norm * np.sqrt(inverse_step_sum / _count_averaged_steps(n, burn_in))


def taylor_bias(population: Population, arm: Arm, steps: ArrayLike) -> FloatArray:
    """Predict √n‖E[Tₙ]‖ on a non-quadratic loss, from E[uₜ] ≈ ½ηₜ∇³F(x*)[Σ].

    >>> from prsgd_core import BreastCancerProblem
    >>> early, late = taylor_bias(BreastCancerProblem().population, Arm(eta0=1), [10**4, 10**8])
    >>> bool(late < early)
    True
    """
    n = np.asarray(steps, dtype=float)
    burn_in = _get_burn_in(population, arm)
    a, _ = population.sample
    predictor_variances = (a @ linearise_arm(population, arm).covariance * a).sum(axis=1)
    gradient_bias = 0.5 * (population.compute_third_derivatives(a) * predictor_variances) @ a / len(a)
    t = _make_log_grid(n.max())
    (scaled_step_sum,) = _approximate_scaled_sums(t, step_sizes(arm, t)[:, None], n, burn_in)
    return np.linalg.norm(population.inverse_hessian @ gradient_bias) * scaled_step_sum


def feedback_bias(population: Population, arm: Arm, steps: ArrayLike) -> FloatArray:
    """Predict feedback's bias bₙ = n^(−½) Σₜ E[Δₜ], of shape (len(steps), d).

    >>> from prsgd_core import LinearProblem
    >>> arm = Arm(eta0=2, max_step=0.1, perturbation="feedback", beta=0.8)
    >>> feedback_bias(LinearProblem(d=1).population, arm, [10**3, 10**9]).shape
    (2, 1)
    """
    n = np.asarray(steps, dtype=float)
    burn_in = _get_burn_in(population, arm)
    linearisation = linearise_arm(population, arm)
    modes, inverse_modes, rates = linearisation.modes, linearisation.inverse_modes, linearisation.rates
    t = _make_log_grid(n.max())
    eta = step_sizes(arm, t)[:, None]
    perturbation_weight = t[:, None] ** -arm.beta
    mode_weights = (
        arm.strength * perturbation_weight * np.sqrt(2 * eta / np.pi) / (perturbation_weight + eta * rates)
    )
    # The covariance of each standardised coordinate with each mode, of shape (d, modes).
    covariance = linearisation.covariance
    cross_covariance = (inverse_modes @ covariance / np.sqrt(np.diag(covariance))).T
    # The two terms come from the factors Dₜ^(−½) on the left and the right of P∞.
    left_drift = modes * rates * cross_covariance
    right_drift = linearisation.preconditioner @ (population.hessian @ modes * cross_covariance)
    response = 0.5 * (modes / rates) @ inverse_modes @ (left_drift + right_drift)
    return (response @ _approximate_scaled_sums(t, mode_weights, n, burn_in)).T


def compute_expected_norm(covariance: FloatArray) -> float:
    """Return E‖Z‖ for Z ~ N(0, covariance), from √q = ∫(1 − e^(−sq))·s^(−3/2) ds / 2√π."""
    variances = np.maximum(np.linalg.eigvalsh(covariance), 0)
    if not variances.any():
        return 0.0
    log_s = np.linspace(-40, 40, 321) - np.log(variances.sum())
    laplace_complement = -np.expm1(-0.5 * np.log1p(2 * np.exp(log_s)[:, None] * variances).sum(axis=1))
    return float(np.trapezoid(laplace_complement * np.exp(-log_s / 2), log_s) / (2 * np.sqrt(np.pi)))


def predict_normal_limit(
    population: Population, bias: FloatArray, covariance: FloatArray, level: float
) -> dict[str, FloatArray]:
    """Return the oracle's `coverage` at `level`, and the `nmse`, if √n(x̄ₙ − x*) is N(bias, covariance)."""
    half_width = compute_normal_quantile(level) * np.sqrt(np.diag(population.sandwich))
    deviation = np.sqrt(np.diag(covariance))
    coverage = ndtr((half_width - bias) / deviation) - ndtr((-half_width - bias) / deviation)
    mse = (bias**2).sum(axis=-1) + np.trace(covariance)
    return {"coverage": coverage.mean(axis=-1), "nmse": mse / np.trace(population.sandwich)}


def feedback_prediction(
    population: Population, arm: Arm, steps: ArrayLike, level: float = 0.95
) -> pd.DataFrame:
    """Predict coverage at `level`, NMSE and ‖bₙ‖ under feedback, with a row per n.

    Below β = α feedback shrinks the variance too, which this ignores, so the first two are NaN there.

    >>> from prsgd_core import LinearProblem
    >>> arm = Arm(eta0=2, max_step=0.1, perturbation="feedback", beta=0.8)
    >>> list(feedback_prediction(LinearProblem(d=1).population, arm, [10**5]))
    ['n', 'coverage', 'nmse', 'bias']
    """
    bias = feedback_bias(population, arm, steps)
    columns = predict_normal_limit(population, bias, population.sandwich, level)
    if arm.beta < arm.alpha:
        columns = {name: np.full_like(values, np.nan) for name, values in columns.items()}
    return pd.DataFrame({"n": steps, **columns, "bias": np.linalg.norm(bias, axis=1)})


def feedback_slopes(population: Population, arm: Arm, steps: ArrayLike) -> FloatArray:
    """Predict the slope of ‖bₙ‖ over [n/30, n] at each n, with the lower bound (α−1)/2 of a stabilized Pₜ.

    >>> from prsgd_core import LinearProblem
    >>> arm = Arm(eta0=2, max_step=0.1, perturbation="feedback", beta=0.8)
    >>> feedback_slopes(LinearProblem(d=1).population, arm, [10**18]).round(2).tolist()  # (α+1)/2 − β
    [0.05]
    """
    n = np.asarray(steps, dtype=float)
    window_bounds = np.r_[n / SLOPE_SPAN, n]
    initial_norms, final_norms = np.split(
        np.linalg.norm(feedback_bias(population, arm, window_bounds), axis=1), 2
    )
    return np.maximum(np.log(final_norms / initial_norms) / np.log(SLOPE_SPAN), (arm.alpha - 1) / 2)
