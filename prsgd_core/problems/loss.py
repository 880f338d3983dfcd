"""The definition of a loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prsgd_core.kernel.simd import Float64x8
from prsgd_core.typing import FloatArray


@dataclass(frozen=True)
class Loss:
    """A sample loss that depends on x only through the linear predictor aᵀx."""

    title: str
    # (linear predictor, y, parameter) → (f′, f″), so that g = f′·a and the Hessian is f″·aaᵀ.
    # Both compiled code and NumPy run this function.
    derivatives: Callable[[Float64x8, Float64x8, float], tuple[Float64x8, Float64x8]]
    step_cost_ns: float  # The time that it adds to a step, for the cost estimate.
    is_quadratic: bool = False  # If so, the Taylor term is 0.
    has_hessian: bool = True
    # For an unbounded f″: (linear predictor, y) → the largest f″ that step sizes must be stable for.
    max_second_derivative: Callable[[FloatArray, FloatArray], FloatArray] | None = None

    # For fitting tables: (linear predictor, y) → the loss, the response's type, and the start of the error
    # message for data with no minimiser.
    value: Callable[[FloatArray, FloatArray], FloatArray] | None = None
    response: Literal["number", "class", "count"] = "number"
    no_optimum_message: str = "The loss decreases indefinitely along"
