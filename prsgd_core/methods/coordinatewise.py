"""A user-defined method, compiled from an update function that acts on each coordinate independently."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from prsgd_core.kernel.block import Block, CompiledKernel
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.function_snapshot import FunctionSnapshot
from prsgd_core.kernel.jit import JIT_OPTIONS, jit_inline
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    Float64Pointer,
    UInt64Pointer,
    VectorPointer,
    cast_to_float64_pointer,
    cast_to_float_tuple,
    get_vector_pointer,
    load_strided,
    sqrt,
)
from prsgd_core.methods.method import LimitPreconditioner, Method, StepperStage
from prsgd_core.methods.step import (
    NO_PERTURBATION,
    ROWS_PER_COORDINATE,
    M,
    StepConstants,
    begin_step,
    build_coordinate_state,
    build_step_constants,
    get_gradient_coordinate,
    update_coordinate,
)
from prsgd_core.methods.step_config import StepConfig
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray


class _Kernels(NamedTuple):
    step: CompiledKernel
    snapshot: CompiledKernel
    probe_directions: Callable[[FloatArray, FloatArray, FloatArray], None]


@lru_cache(maxsize=32)
def _build_kernels(update: FunctionSnapshot, state_size: int) -> _Kernels:
    """Build the kernels of `update`, whose state has `state_size` values per coordinate.

    The update is compiled for scalars, so it has Python's semantics, and LLVM vectorizes the loops.
    """
    scalar_update = update.load_dispatcher()
    state_template = (0.0,) * state_size
    output_template = (0.0,) * (1 + state_size)
    failed_output = (np.nan,) * (1 + state_size)

    @jit_inline
    def evaluate_update(gradient: float, t: float, state: Float64Pointer, stride: int) -> tuple[float, ...]:
        return cast_to_float_tuple(
            scalar_update(gradient, t, *load_strided(state, stride, state_template)), output_template
        )

    @jit_inline
    def evaluate_update_or_nan(
        gradient: float, t: float, state: Float64Pointer, stride: int
    ) -> tuple[float, ...]:
        try:
            return evaluate_update(gradient, t, state, stride)
        except Exception:  # A kernel cannot raise, so the replication diverges instead.
            return failed_output

    def step_block(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
        step_constants = read_struct(StepConstants, constants, 0)
        d = block.d
        scalar_count = d * LANE_COUNT
        gradients = block.scratch
        directions = block.scratch + d
        perturbed_directions = block.scratch + 2 * d
        rule_state = cast_to_float64_pointer(state + d * ROWS_PER_COORDINATE)
        for step_index in range(block.step_count):
            step = begin_step(block, step_constants, state, step_index)
            t = float(step.t)
            for j in range(d):
                gradients[j] = get_gradient_coordinate(step, state, j)
            if step_constants.perturbation != NO_PERTURBATION:
                for j in range(d):
                    perturbed_directions[j] = gradients[j] / sqrt(state[j * ROWS_PER_COORDINATE + M])
                values = cast_to_float64_pointer(perturbed_directions)
                for index in range(scalar_count):
                    values[index] = evaluate_update_or_nan(
                        values[index], t, rule_state + index, scalar_count
                    )[0]
            for index in range(scalar_count):
                output = evaluate_update_or_nan(
                    cast_to_float64_pointer(gradients)[index], t, rule_state + index, scalar_count
                )
                cast_to_float64_pointer(directions)[index] = output[0]
                for k in range(state_size):
                    rule_state[k * scalar_count + index] = output[k + 1]
            for j in range(d):
                direction = directions[j]
                if step_constants.perturbation != NO_PERTURBATION:
                    direction = perturbed_directions[j] / sqrt(state[j * ROWS_PER_COORDINATE + M])
                update_coordinate(block, step_constants, step, state, j, gradients[j], step.eta * direction)

    def write_snapshot(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
        """Write mₜ (d rows), the update's state (d·state_size rows) and t (one row) to the scratch memory."""
        d = block.d
        snapshot = block.scratch
        for j in range(d):
            snapshot[j] = state[j * ROWS_PER_COORDINATE + M]
        for row in range(d * state_size):
            snapshot[d + row] = state[d * ROWS_PER_COORDINATE + row]
        snapshot[d * (1 + state_size)] = block.start_step + 1

    def probe_directions(values: FloatArray, t: FloatArray, states: FloatArray) -> None:
        """Replace each gradient in `values` with its direction. `states` is (state_size, len(values))."""
        for index in range(len(values)):
            state = cast_to_float64_pointer(get_vector_pointer(states)) + index
            values[index] = evaluate_update(values[index], t[index], state, len(values))[0]

    return _Kernels(
        CompiledKernel(step_block, (_get_kernel, (update, state_size, "step"))),
        CompiledKernel(write_snapshot, (_get_kernel, (update, state_size, "snapshot"))),
        njit(no_cfunc_wrapper=True, **JIT_OPTIONS)(probe_directions),
    )


def _get_kernel(update: FunctionSnapshot, state_size: int, name: str) -> CompiledKernel:
    """Return the kernel called `name`. Unpickling calls this to rebuild it in another process."""
    return getattr(_build_kernels(update, state_size), name)


@dataclass(frozen=True)
class CoordinatewiseMethod(Method[StepConfig]):
    """The method of a `CompiledRule`. Its limit preconditioner and β are measured rather than declared.

    Its state is the common coordinate state, followed by d rows for each value of `initial_state`.
    """

    update: FunctionSnapshot
    initial_state: Sequence[float]

    @property
    def _kernels(self) -> _Kernels:
        return _build_kernels(self.update, len(self.initial_state))

    def get_limit(self, arm: StepConfig) -> LimitPreconditioner:
        return LimitPreconditioner(0, False, "hessian", 0)

    def get_stabilization_rate(self, arm: StepConfig) -> float:
        return np.nan

    def build_stages(self, arm: StepConfig, population: Population) -> list[StepperStage]:
        return [StepperStage(0, self._kernels.step, self._kernels.snapshot, build_step_constants(arm))]

    def build_initial_state(self, arm: StepConfig, population: Population, n: int) -> FloatArray:
        return np.r_[build_coordinate_state(population.start, 0), np.repeat(self.initial_state, population.d)]

    def count_snapshot_rows(self, d: int) -> int:
        return d * (1 + len(self.initial_state)) + 1

    def count_scratch_rows(self, d: int) -> int:
        return max(3 * d, self.count_snapshot_rows(d))

    def compute_directions(self, snapshots: FloatArray, g: FloatArray) -> FloatArray:
        """Return the direction that the step after each snapshot would take for the gradient `g`."""
        d = len(g)
        is_recorded = np.isfinite(snapshots[..., -1])
        m, flat_states, t = np.split(snapshots[is_recorded], [d, -1], axis=1)
        sqrt_m = np.sqrt(m)
        states = flat_states.reshape(-1, len(self.initial_state), d)
        values = (g / sqrt_m).ravel()
        self._kernels.probe_directions(values, np.repeat(t, d), states.swapaxes(0, 1).flatten())
        directions = np.full((*is_recorded.shape, d), np.nan)
        directions[is_recorded] = values.reshape(-1, d) / sqrt_m
        return directions

    def compute_inverse_preconditioners(self, arm: StepConfig, snapshots: FloatArray, d: int) -> FloatArray:
        """Return Pₜ⁻¹ for each snapshot, assuming that the update is linear in the gradient."""
        return np.eye(d) / self.compute_directions(snapshots, np.ones(d))[..., None]

    def estimate_cost_ns(self, arm: StepConfig, population: Population, steps: FloatArray) -> FloatArray:
        return steps * population.d * 2.0
