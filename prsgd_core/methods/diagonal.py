"""Plain SGD and SA-RMSProp, whose preconditioners are diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, get_schedule_value
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.jit import jit_inline, jit_inline_ir
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer, broadcast, pack_mask, sqrt, where
from prsgd_core.methods.accumulator import AccumulatorConfig, AccumulatorConstants, AccumulatorMethod
from prsgd_core.methods.method import StepperStage
from prsgd_core.methods.step import (
    NO_PERTURBATION,
    ROWS_PER_COORDINATE,
    M,
    Q,
    StepInputs,
    begin_step,
    build_coordinate_state,
    get_gradient_coordinate,
    record_coordinate_snapshot,
    update_coordinate,
)
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

# The largest sum of squared residuals for which `_update_inverse_roots` uses its series.
_MAX_SERIES_RESIDUAL = 1e-5


@jit_inline_ir
def _update_inverse_roots(state: VectorPointer, inverse_roots: VectorPointer, ridge: float, d: int) -> None:
    """Set `inverse_roots` to (Q + ridge)^(−½), with a relative error of at most 10⁻¹⁰.

    Square roots and divisions would be most of a step's cost. Under a small gain, a short series corrects
    the previous step's values instead. Lanes whose residual is too large use the exact formula.
    """
    squared_residual = broadcast(0.0)
    for j in range(d):
        previous_root = inverse_roots[j]
        residual = 1.0 - (state[j * ROWS_PER_COORDINATE + Q] + ridge) * (previous_root * previous_root)
        inverse_roots[j] = previous_root + previous_root * residual * (
            0.5 + residual * (0.375 + residual * 0.3125)
        )
        squared_residual += residual * residual
    if pack_mask(squared_residual > _MAX_SERIES_RESIDUAL):
        for j in range(d):
            inverse_roots[j] = where(
                squared_residual > _MAX_SERIES_RESIDUAL,
                1.0 / sqrt(state[j * ROWS_PER_COORDINATE + Q] + ridge),
                inverse_roots[j],
            )


@jit_inline
def _update_coordinates(
    block: Block,
    arm: AccumulatorConstants,
    step: StepInputs,
    state: VectorPointer,
    rho: float,
    uses_series: bool,
) -> None:
    for j in range(block.d):
        coordinate = state + j * ROWS_PER_COORDINATE
        a = step.a[j]
        g = get_gradient_coordinate(step, state, j)
        step_size = broadcast(step.eta)
        if arm.power > 0:
            q = coordinate[Q]
            if not uses_series:
                step_size /= coordinate[M] * sqrt(q + arm.ridge)
            else:
                step_size *= state[block.d * ROWS_PER_COORDINATE + j]
            w = (
                g * g
                if arm.has_gradient_input
                else step.gradient.second_derivative * a * a + block.loss.penalty
            )
            coordinate[Q] = q + rho * (w - q)
        if arm.step_constants.perturbation != NO_PERTURBATION and (uses_series or not arm.power > 0):
            step_size /= coordinate[M]
        update_coordinate(block, arm.step_constants, step, state, j, g, g * step_size)


@jit_inline_ir
def _run_step(block: Block, arm: AccumulatorConstants, state: VectorPointer, step_index: int) -> None:
    d = block.d
    rho = get_schedule_value(block, arm.gain, step_index)
    uses_series = arm.power > 0 and d > 1 and 20 * d * rho * rho < _MAX_SERIES_RESIDUAL
    if uses_series:
        _update_inverse_roots(state, state + d * ROWS_PER_COORDINATE, arm.ridge, d)
    step = begin_step(block, arm.step_constants, state, step_index)
    is_unperturbed = arm.step_constants.perturbation == NO_PERTURBATION
    # The most common cases are inlined separately, so that LLVM removes the branches from their loops.
    if uses_series and is_unperturbed and arm.power > 0 and not arm.has_gradient_input:
        _update_coordinates(block, arm, step, state, rho, True)
    elif is_unperturbed and not arm.power > 0:
        _update_coordinates(block, arm, step, state, 0.0, False)
    else:
        _update_coordinates(block, arm, step, state, rho, uses_series)


@CompiledKernel
def _step_block(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    arm = read_struct(AccumulatorConstants, constants, 0)
    for step_index in range(block.step_count):
        _run_step(block, arm, state, step_index)


class _FusedConstants(NamedTuple):
    arms: UInt64Pointer  # `AccumulatorConstants` structs.
    arm_count: int


@CompiledKernel
def _step_fused_arms(block: Block, constants: UInt64Pointer, states: VectorPointer) -> None:
    """Run several arms at d = 1. A step there is latency-bound, so the arms' steps are interleaved."""
    arms, arm_count = read_struct(_FusedConstants, constants, 0)
    # With `d` and `is_observed` constant, LLVM unrolls the coordinate loops.
    scalar_block = Block(
        start_step=block.start_step,
        step_count=block.step_count,
        first_replication=block.first_replication,
        d=1,
        draws=block.draws,
        trajectory=block.trajectory,
        is_observed=False,
        scratch=block.scratch,
        schedules=block.schedules,
        loss=block.loss,
        optimum=block.optimum,
    )
    for step_index in range(block.step_count):
        for k in range(arm_count):
            arm = read_struct(AccumulatorConstants, arms, k)
            _run_step(scalar_block, arm, states + k * ROWS_PER_COORDINATE, step_index)


@dataclass(frozen=True)
class DiagonalMethod(AccumulatorMethod):
    """P = diag(Q + ridge·I)^(−power). After the coordinate rows, the state holds the inverse roots."""

    SUPPORTED_POWERS = (0, 0.5)

    def build_stages(self, arm: AccumulatorConfig, population: Population) -> list[StepperStage]:
        return [StepperStage(0, _step_block, record_coordinate_snapshot, self.build_constants(arm))]

    def build_initial_state(self, arm: AccumulatorConfig, population: Population, n: int) -> FloatArray:
        # A root of 0 has a residual of 1, so the first update uses the exact formula.
        inverse_roots = np.zeros(population.d if self.power and population.d > 1 else 0)
        return np.r_[build_coordinate_state(population.start, arm.accumulator_start), inverse_roots]

    def build_fused_kernel(self, stages: Sequence[StepperStage], d: int) -> tuple[CompiledKernel, Any] | None:
        if d > 1 or any(stage.step is not _step_block for stage in stages):
            return None
        return _step_fused_arms, _FusedConstants([stage.constants for stage in stages], len(stages))

    def estimate_cost_ns(
        self, arm: AccumulatorConfig, population: Population, steps: FloatArray
    ) -> FloatArray:
        if self.power:
            coordinate_ns = 1.2
        elif arm.perturbation == "none":
            coordinate_ns = 0.5
        else:
            coordinate_ns = 0.8
        return steps * population.d * coordinate_ns
