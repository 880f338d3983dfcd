"""Exponents of √n‖Rₙ‖: the bound that the paper proves, and the rate that this project predicts."""

import math

from prsgd_core.arm import Arm
from prsgd_core.problems.population import Population


def compute_threshold(alpha: float) -> float:
    """Return the β above which Theorem 3.4 guarantees the central limit theorem."""
    return (alpha + 1) / 2


def get_stabilization_rate(arm: Arm) -> float:
    """Return the arm's β: 0 for a constant gain, and infinite if Pₜ is constant."""
    method_rate = arm.definition.get_stabilization_rate(arm)
    return method_rate if arm.perturbation == "none" else min(method_rate, arm.beta)


def compute_slope_bound(arm: Arm) -> float:
    """Return the exponent of Theorem 3.4's bound, or NaN for a classic method, which it does not cover."""
    if not arm.definition.is_predictable:
        return math.nan
    return compute_threshold(arm.alpha) - min(get_stabilization_rate(arm), 1)


def predict_slope(arm: Arm, population: Population) -> float:
    """Return the first-order slope at large n (docs/mathematics.md), or NaN where none is derived."""
    if not arm.definition.is_predictable:
        return math.nan
    exponents = [compute_threshold(arm.alpha) - 1]
    if arm.perturbation == "feedback":
        exponents.append(compute_threshold(arm.alpha) - max(arm.beta, arm.alpha))
    elif arm.perturbation == "alternating":
        exponents.append(-arm.beta)
    if arm.definition.has_accumulator:
        gain_exponent = arm.gains.exponent
        input_depends_on_noise = not population.loss.is_quadratic or arm.input == "gradient"
        if gain_exponent < 1 and input_depends_on_noise and not population.is_symmetric:
            return math.nan
        exponents.append(-gain_exponent / 2)
    return max(exponents) + 0.0  # Convert −0.0 to 0.0.


def classify_rate(alpha: float, beta_hat: float, beta_hat_se: float) -> str:
    """Compare a measured stabilization rate with the threshold, at two standard errors.

    Returns:
        The value of a `RateStatus`.
    """
    difference = beta_hat - compute_threshold(alpha)
    if difference > 2 * beta_hat_se:
        return "above"
    if difference < -2 * beta_hat_se:
        return "below"
    return "too close to call"
