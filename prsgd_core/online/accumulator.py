"""The sums that replace rows once they are discarded."""

import numpy as np

from prsgd_core.online.kernels import sum_outer_products
from prsgd_core.typing import FloatArray


class Accumulator:
    """Σ Hₜ, gₜgₜᵀ, gₜ, Hₜxₜ and xₜ, as `intervals/plugin.py` accumulates them for a simulated run."""

    def __init__(self, d: int) -> None:
        self.hessian_sum, self.gradient_outer_sum = np.zeros((2, d, d))
        self.gradient_sum, self.hessian_iterate_sum, self.iterate_sum = np.zeros((3, d))
        self.row_count = 0

    def add_block(
        self,
        block: FloatArray,
        first_derivatives: FloatArray,
        second_derivatives: FloatArray,
        x: FloatArray,
        row_count: int,
    ) -> None:
        """Add `row_count` rows at the iterate x. The block's other rows must have zero derivatives."""
        hessian = sum_outer_products(block, np.sqrt(second_derivatives))
        self.hessian_sum += hessian
        self.gradient_outer_sum += sum_outer_products(block, first_derivatives)
        self.gradient_sum += block[:-1] @ first_derivatives
        self.hessian_iterate_sum += hessian @ x
        self.iterate_sum += row_count * x
        self.row_count += row_count

    def compute_linear_term(self, use_trapezoid: bool) -> FloatArray:
        """Return b such that the rows' gradients at x sum to approximately ΣHₜ·x − b.

        With the trapezoid rule, the root is the corrected estimate x̄ − R̂ − T̂; this requires identically
        distributed rows. Otherwise each gradient is extrapolated linearly, which is exact for least squares.
        """
        if use_trapezoid and self.row_count:
            hessian_at_mean = self.hessian_sum @ self.iterate_sum / self.row_count
            return (hessian_at_mean + self.hessian_iterate_sum) / 2 - self.gradient_sum
        return self.hessian_iterate_sum - self.gradient_sum
