"""The parts of a step that every method shares: the coordinate state, the update and the perturbation."""

from typing import NamedTuple

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, get_schedule_value
from prsgd_core.kernel.constants import Schedule
from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.simd import Float64x8, UInt64Pointer, VectorPointer, where
from prsgd_core.methods.step_config import StepConfig
from prsgd_core.problems.gradient import GradientFactors, compute_gradient
from prsgd_core.typing import FloatArray

# A coordinate's state rows: xⱼ, the sums of its errors and gradients, the perturbation mⱼ and an accumulator.
X, SUM_ERROR, SUM_GRADIENT, M, Q = range(5)
ROWS_PER_COORDINATE = 5

NO_PERTURBATION, ALTERNATING_PERTURBATION, FEEDBACK_PERTURBATION = range(3)
UNUSED_SCHEDULE = Schedule(0.0)


class StepConstants(NamedTuple):
    """An arm's `StepConfig`, in the form that steppers read."""

    step_size: Schedule
    clip: float  # 0 disables clipping.
    perturbation: int
    strength: float
    perturbation_weight: Schedule  # (t + 1)^(−β)


def build_step_constants(arm: StepConfig) -> StepConstants:
    """Return the step constants of a resolved arm."""
    perturbation = {
        "none": NO_PERTURBATION,
        "alternating": ALTERNATING_PERTURBATION,
        "feedback": FEEDBACK_PERTURBATION,
    }[arm.perturbation]
    perturbation_weight = (
        UNUSED_SCHEDULE
        if perturbation == NO_PERTURBATION
        else Schedule(scale=1.0, shift=1.0, exponent=arm.beta)
    )
    return StepConstants(arm.step_size, arm.clip or 0.0, perturbation, arm.strength, perturbation_weight)


def build_coordinate_state(start: FloatArray, initial_accumulator: float) -> FloatArray:
    """Return the initial rows of all coordinates, with which every method's state begins."""
    values = np.zeros((len(start), ROWS_PER_COORDINATE))
    values[:, X] = start
    values[:, M] = 1
    values[:, Q] = initial_accumulator
    return values.ravel()


class StepInputs(NamedTuple):
    """The values that a stepper needs for step t."""

    t: int
    eta: float
    perturbation_weight: float
    a: VectorPointer  # The covariates.
    gradient: GradientFactors


@jit_inline
def begin_step(
    block: Block, step_constants: StepConstants, state: VectorPointer, step_index: int
) -> StepInputs:
    """Store the iterate for any observers, and compute the gradient at `step_index` in the block."""
    d = block.d
    a = block.draws + step_index * (block.d + 1)
    if block.is_observed:
        for j in range(d):
            block.trajectory[step_index * d + j] = state[j * ROWS_PER_COORDINATE + X]
    eta = get_schedule_value(block, step_constants.step_size, step_index)
    perturbation_weight = get_schedule_value(block, step_constants.perturbation_weight, step_index)
    gradient = compute_gradient(block, step_constants.clip, a, state, ROWS_PER_COORDINATE)
    return StepInputs(block.start_step + step_index + 1, eta, perturbation_weight, a, gradient)


@jit_inline
def get_gradient_coordinate(step: StepInputs, state: VectorPointer, j: int) -> Float64x8:
    """Return coordinate j of gₜ. It must be called before `update_coordinate` changes xⱼ."""
    return (
        step.gradient.first_derivative * step.a[j]
        + step.gradient.penalty_factor * state[j * ROWS_PER_COORDINATE + X]
    )


@jit_inline
def update_coordinate(
    block: Block,
    step_constants: StepConstants,
    step: StepInputs,
    state: VectorPointer,
    j: int,
    g: Float64x8,
    displacement: Float64x8,
) -> None:
    """Add to coordinate j's sums, subtract `displacement` from xⱼ, and set the next mⱼ."""
    coordinate = state + j * ROWS_PER_COORDINATE
    optimum = block.optimum[j]
    x = coordinate[X]
    coordinate[SUM_ERROR] += x - optimum
    coordinate[SUM_GRADIENT] += g
    x -= displacement
    coordinate[X] = x
    if step_constants.perturbation == FEEDBACK_PERTURBATION:
        target = where(
            x > optimum, 1 + step_constants.strength, where(x < optimum, 1 - step_constants.strength, 1.0)
        )
        coordinate[M] += step.perturbation_weight * (target - coordinate[M])
    elif step_constants.perturbation == ALTERNATING_PERTURBATION:
        coordinate[M] += step_constants.strength * (
            step.perturbation_weight if step.t & 1 else -step.perturbation_weight
        )


@CompiledKernel
def record_coordinate_snapshot(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Write every coordinate's M, and then every coordinate's Q, to scratch."""
    for j in range(block.d):
        block.scratch[j] = state[j * ROWS_PER_COORDINATE + M]
        block.scratch[block.d + j] = state[j * ROWS_PER_COORDINATE + Q]
