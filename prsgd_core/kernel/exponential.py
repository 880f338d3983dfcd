"""A vectorised exponential. LLVM's intrinsic would call the scalar function once per lane."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from prsgd_core.kernel.jit import JIT_OPTIONS
from prsgd_core.kernel.simd import Float64x8, bitcast_to_float64, bitcast_to_uint64, broadcast, where

_MAX_ARGUMENT = 700.0
# Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
_ROUNDING_OFFSET = 1.5 * 2.0**52 + 1023
# log 2 in two parts. The high part has 32 bits, so its integer multiples are exact.
_LOG2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG2_LOW = math.log(2) - _LOG2_HIGH
_TAYLOR_COEFFICIENTS = np.array([1 / math.factorial(order) for order in range(12, -1, -1)])


def exp(value: Float64x8) -> Float64x8:
    """Return the exponential of `value` clipped to ±700, with a relative error below 10⁻¹³."""
    return np.exp(np.clip(value, -_MAX_ARGUMENT, _MAX_ARGUMENT))


@overload(exp, strict=False, jit_options={"forceinline": True, **JIT_OPTIONS})
def _overload_exp(value: Any) -> Any:
    def exp(value: Float64x8) -> Float64x8:
        value = where(
            value > _MAX_ARGUMENT, _MAX_ARGUMENT, where(value < -_MAX_ARGUMENT, -_MAX_ARGUMENT, value)
        )
        shifted = value * (1 / math.log(2)) + _ROUNDING_OFFSET
        remainder = (
            value - (shifted - _ROUNDING_OFFSET) * _LOG2_HIGH - (shifted - _ROUNDING_OFFSET) * _LOG2_LOW
        )
        polynomial = broadcast(0.0)
        for k in range(len(_TAYLOR_COEFFICIENTS)):
            polynomial = polynomial * remainder + _TAYLOR_COEFFICIENTS[k]
        return polynomial * bitcast_to_float64(bitcast_to_uint64(shifted) << 52)

    return exp
