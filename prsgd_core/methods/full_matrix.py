"""SA-AdaGrad and SA-ONS, whose preconditioners are powers of the whole accumulator."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from prsgd_core.kernel import eigenbasis, lanczos
from prsgd_core.kernel.block import get_block_length
from prsgd_core.kernel.matrices import get_row_offset
from prsgd_core.methods import lagged_preconditioner
from prsgd_core.methods.accumulator import AccumulatorConfig, AccumulatorMethod
from prsgd_core.methods.full_matrix_steppers import (
    LARGE_GAIN,
    get_drift_limit,
    record_snapshot,
    step_with_eigenbasis,
    step_with_lanczos,
)
from prsgd_core.methods.method import StepperStage
from prsgd_core.methods.step import ROWS_PER_COORDINATE, build_coordinate_state
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

# Nanoseconds per unit of Lanczos or basis-update work. Only the cost estimate uses it.
NS_PER_WORK_UNIT = 1.0


def _estimate_lanczos_work(arm: AccumulatorConfig, population: Population, power: float) -> float:
    """Return the work units of a Lanczos step. An early accumulator has about twice H's condition number."""
    d = population.d
    ridge = 0.0 if arm.ridge == "auto" else arm.ridge
    root_condition_number = math.sqrt(
        2 * (population.spectrum[-1] + ridge) / (population.spectrum[0] + ridge)
    )
    iteration_count = min(d, math.ceil(5.5 * root_condition_number))
    quadrature_work = 18 if power < 1 else 0
    return iteration_count * (8 + 1.3 * d + 0.075 * d * d + quadrature_work)


def _estimate_basis_update_work(d: int) -> float:
    return 4 * d * d + 0.3 * d**3


def _estimate_basis_update_count(arm: AccumulatorConfig, d: int, steps: FloatArray) -> FloatArray:
    """Return the basis updates up to each of `steps`: Σ min(1, ρₜ²·d(d + 1)/limit), as an integral."""
    exponent = arm.gains.exponent
    rate = arm.gains.scale**2 * d * (d + 1) / get_drift_limit(d)
    if exponent == 0:
        return steps * min(1.0, rate)
    # Until this step, the basis is updated at every step.
    saturated_steps = math.exp(min(math.log(max(rate, 1.0)) / (2 * exponent), 50))
    log_span = np.log(np.maximum(steps / saturated_steps, 1))
    decaying_count = saturated_steps * log_span * exprel((1 - 2 * exponent) * log_span)
    return np.asarray(np.minimum(steps, saturated_steps) + min(1.0, rate) * decaying_count)


@dataclass(frozen=True)
class FullMatrixMethod(AccumulatorMethod):
    """P = (Q + ridge·I)^(−power). After the coordinate rows, the state holds an eigenbasis and a window."""

    SUPPORTED_POWERS = (0.5, 1)
    full_matrix = True

    def find_eigenbasis_start(self, arm: AccumulatorConfig, population: Population) -> float:
        """Return the first step at which maintaining an eigenbasis is less work than Lanczos's method.

        Results depend on it within the accuracy contract, so it compares fixed work units, not timings.
        """
        d = population.d
        scale, shift, exponent, _ = arm.gains
        work_ratio = _estimate_lanczos_work(arm, population, self.power) / _estimate_basis_update_work(d)
        if work_ratio > 2:
            return 0
        # Above this gain, the basis would be updated too often, or would need the tight drift limit.
        max_gain = (
            math.sqrt(work_ratio * get_drift_limit(d) / (d * (d + 1))) if work_ratio < 1 else LARGE_GAIN / d
        )
        if exponent == 0:
            return math.inf if scale > max_gain else 0
        start_step = math.exp(min(math.log(scale / max_gain) / exponent, 40)) - shift
        return get_block_length(d) * max(0, math.ceil(start_step / get_block_length(d)))

    def build_stages(self, arm: AccumulatorConfig, population: Population) -> list[StepperStage]:
        constants = self.build_constants(arm)
        lagged_stage = lagged_preconditioner.build_stage(arm, population, self.power)
        eigenbasis_start = min(self.find_eigenbasis_start(arm, population), lagged_stage.start_step)
        return [
            StepperStage(0, step_with_lanczos, record_snapshot, constants),
            StepperStage(eigenbasis_start, step_with_eigenbasis, record_snapshot, constants),
            lagged_stage,
        ]

    def count_state_rows(self, arm: AccumulatorConfig, population: Population, n: int) -> int:
        d = population.d
        row_count = ROWS_PER_COORDINATE * d + eigenbasis.count_state_rows(d)
        if lagged_preconditioner.find_start_step(arm, population) < n:
            row_count += lagged_preconditioner.count_extra_rows(d)
        return row_count

    def build_initial_state(self, arm: AccumulatorConfig, population: Population, n: int) -> FloatArray:
        basis = eigenbasis.build_initial_state(population.d, arm.accumulator_start + float(arm.ridge))
        state = np.r_[build_coordinate_state(population.start, arm.accumulator_start), basis]
        return np.pad(state, (0, self.count_state_rows(arm, population, n) - len(state)))

    def count_snapshot_rows(self, d: int) -> int:
        return d + get_row_offset(d)

    def count_scratch_rows(self, d: int) -> int:
        return max(4 * d + lanczos.count_scratch_rows(d), self.count_snapshot_rows(d) + d * d + 2 * d)

    def estimate_cost_ns(
        self, arm: AccumulatorConfig, population: Population, steps: FloatArray
    ) -> FloatArray:
        d = population.d
        unlagged_steps = np.minimum(steps, lagged_preconditioner.find_start_step(arm, population))
        lanczos_steps = np.minimum(unlagged_steps, self.find_eigenbasis_start(arm, population))
        eigenbasis_steps = unlagged_steps - lanczos_steps
        lagged_steps = steps - unlagged_steps

        update_count = _estimate_basis_update_count(arm, d, unlagged_steps) - _estimate_basis_update_count(
            arm, d, lanczos_steps
        )
        work = lanczos_steps * _estimate_lanczos_work(
            arm, population, self.power
        ) + update_count * _estimate_basis_update_work(d)
        # Below d = 5, the latency of square roots and divisions dominates.
        linear_ns = 1.2 * max(d, 5) * steps
        eigenbasis_entry_ns = 0.4 if arm.perturbation == "none" else 0.5
        quadratic_ns = d * d * (eigenbasis_steps * eigenbasis_entry_ns + lagged_steps * 0.15)
        return np.asarray(linear_ns + quadratic_ns + NS_PER_WORK_UNIT * work)
