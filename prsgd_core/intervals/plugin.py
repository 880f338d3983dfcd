"""The plug-in sandwich Ĥ⁻¹ŜĤ⁻¹ of Chen, Lee, Tong and Zhang, and the sums that the correction adds to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from prsgd_core.intervals.interval import Interval, TrajectorySpec
from prsgd_core.kernel.block import Block, CompiledKernel, Observer, get_block_length
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.jit import jit_inline, jit_inline_ir
from prsgd_core.kernel.outer_products import (
    add_outer_products,
    count_sum_rows,
    get_padded_length,
    get_panel_index,
    get_sum_entry,
)
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer, broadcast, sqrt, where
from prsgd_core.problems.gradient import compute_gradient

_MIN_RELATIVE_PIVOT = 1e-11


class _PluginConstants(NamedTuple):
    clip: float


class _Sums(NamedTuple):
    """Pointers into the state. The Hessians are summed without their penalty."""

    hessians: VectorPointer
    gradient_products: VectorPointer  # Σggᵀ
    gradients: VectorPointer  # Σg
    hessian_products: VectorPointer  # ΣHₜxₜ
    iterates: VectorPointer  # Σxₜ


@jit_inline
def _view_sums(state: VectorPointer, d: int) -> _Sums:
    vectors = state + 2 * count_sum_rows(d)
    return _Sums(state, state + count_sum_rows(d), vectors, vectors + d, vectors + 2 * d)


@CompiledKernel
def _update_sums(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    clip = read_struct(_PluginConstants, constants, 0).clip
    d = block.d
    step_count = block.step_count
    sums = _view_sums(state, d)
    hessian_panel = block.scratch
    gradient_panel = block.scratch + step_count * get_padded_length(d)
    for step_index in range(step_count):
        a = block.draws + step_index * (d + 1)
        x = block.trajectory + step_index * d
        first_derivative, penalty_factor, second_derivative, linear_predictor = compute_gradient(
            block, clip, a, x, 1
        )
        root_weight = sqrt(second_derivative)
        weighted_predictor = second_derivative * linear_predictor
        for j in range(d):
            covariate = a[j]
            iterate = x[j]
            panel_index = get_panel_index(j, step_index, step_count)
            g = first_derivative * covariate + penalty_factor * iterate
            hessian_panel[panel_index] = root_weight * covariate
            gradient_panel[panel_index] = g
            sums.gradients[j] += g
            sums.hessian_products[j] += weighted_predictor * covariate
            sums.iterates[j] += iterate
    add_outer_products(sums.hessians, hessian_panel, step_count, d)
    add_outer_products(sums.gradient_products, gradient_panel, step_count, d)


@jit_inline_ir
def _invert_sum(total: VectorPointer, ridge: float, inverse: VectorPointer, d: int) -> None:
    """Invert total + ridge·I by Gauss-Jordan, unpivoted as it is semidefinite; NaN if it is singular."""
    for i in range(d):
        for j in range(i + 1):
            inverse[i * d + j] = inverse[j * d + i] = get_sum_entry(total, i, j)
        inverse[i * d + i] += ridge
    for i in range(d):
        row = inverse + i * d
        reciprocal = where(row[i] > _MIN_RELATIVE_PIVOT * get_sum_entry(total, i, i), 1.0 / row[i], math.nan)
        row[i] = 1.0
        for j in range(d):
            row[j] *= reciprocal
        for k in range(d):
            if k != i:
                other_row = inverse + k * d
                factor = other_row[i]
                other_row[i] = 0.0
                for j in range(d):
                    other_row[j] -= factor * row[j]


@CompiledKernel
def _report_sandwich(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Report the sandwich's diagonal, R̂ = Ĥ⁻¹ḡ and T̂ = ½(x̄ − Ĥ⁻¹·mean(Hₜxₜ))."""
    d = block.d
    n = block.start_step
    penalty = block.loss.penalty
    out = block.scratch
    sums = _view_sums(state, d)
    inverse = out + 3 * d
    _invert_sum(sums.hessians, n * penalty, inverse, d)
    for k in range(d):
        row = inverse + k * d
        variance = remainder = weighted_iterate = broadcast(0.0)
        for i in range(d):
            lower_triangle_sum = broadcast(0.0)
            for j in range(i):
                lower_triangle_sum += get_sum_entry(sums.gradient_products, i, j) * row[j]
            variance += row[i] * (
                2.0 * lower_triangle_sum + get_sum_entry(sums.gradient_products, i, i) * row[i]
            )
            remainder += row[i] * sums.gradients[i]
            weighted_iterate += row[i] * (sums.hessian_products[i] + penalty * sums.iterates[i])
        out[k] = n * variance
        out[d + k] = remainder
        out[2 * d + k] = 0.5 * (sums.iterates[k] / n - weighted_iterate)


@dataclass(frozen=True)
class Plugin(Interval):
    """Ĥ and Ŝ are the means of the sample Hessians and of gₜgₜᵀ along the trajectory."""

    needs_hessian = True

    def build_observer(self, trajectory: TrajectorySpec) -> Observer:
        d = trajectory.d
        return Observer(
            _update_sums,
            _report_sandwich,
            _PluginConstants(trajectory.clip),
            output_count=len(self.outputs),
            state_rows=2 * count_sum_rows(d) + 3 * d,
            scratch_rows=max(2 * get_block_length(d) * get_padded_length(d), d * (d + 3)),
        )

    def estimate_cost_ns(self, d: int) -> tuple[float, float]:
        return 3 + d + 0.09 * d * d, 0.3 * d**3
