"""The SGD recursion in NumPy, for any preconditioner written as a `Rule`.

It runs user-defined rules. With textbook rules, it is also the reference that the kernels are tested against.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from prsgd_core.arm import Arm
from prsgd_core.custom.probing import RuleTracer
from prsgd_core.custom.rules import Rule, Step
from prsgd_core.engine.batch import Batch
from prsgd_core.engine.draw_reader import DrawReader
from prsgd_core.engine.plan import ERROR_SUM_INDEX, GRADIENT_SUM_INDEX, ITERATE_INDEX, Plan
from prsgd_core.engine.program import Program
from prsgd_core.kernel.simd import LANE_COUNT
from prsgd_core.measurements.plan_records import PlanRecords
from prsgd_core.settings import SettingsError
from prsgd_core.typing import FloatArray


def _compute_direction(rule: Rule, state: Any, m: FloatArray | None, gradients: FloatArray) -> FloatArray:
    """Return D^(−½)PD^(−½) times `gradients`, where D = diag(m), or P times them if `m` is None."""
    if m is not None:
        return _compute_direction(rule, state, None, gradients / np.sqrt(m)) / np.sqrt(m)
    direction = np.array(rule.apply(state, gradients.copy()), dtype=float)
    if direction.shape != gradients.shape:
        raise SettingsError(
            f"rules: the direction has shape {direction.shape}; it must have the gradient's shape "
            f"{gradients.shape}."
        )
    return direction


def _update_state(rule: Rule, state: Any, step: Step) -> Any:
    """Return the rule's next state. The rule receives copies, so it cannot modify the run's arrays."""
    step_copy = Step(
        t=step.t,
        x=step.x.copy(),
        next_x=step.next_x.copy(),
        gradient=step.gradient.copy(),
        covariates=step.covariates.copy(),
        curvature=step.curvature.copy(),
        penalty=step.penalty,
    )
    state = rule.update(state, step_copy)
    if step_copy.next_x.tobytes() != step.next_x.tobytes():
        raise SettingsError(
            "rules: Rule.update modified step.next_x, but only Rule.apply determines the iterate; "
            "modify a copy instead."
        )
    return state


def _update_perturbation(arm: Arm, m: FloatArray, t: int, error: FloatArray) -> FloatArray:
    """Return mₜ from `m` = mₜ₋₁ and `error` = Δₜ."""
    if arm.perturbation == "feedback":
        return np.asarray(m + t**-arm.beta * (1 + arm.strength * np.sign(error) - m))
    return np.asarray(m + arm.strength * (-1) ** t * t**-arm.beta)


def _convert_to_simd_layout(values: FloatArray, group_count: int) -> FloatArray:
    """Rearrange (steps, replications, width) as (group_count, steps·width, LANE_COUNT), padded with zeros."""
    step_count, replication_count, width = values.shape
    padded = np.pad(values, ((0, 0), (0, group_count * LANE_COUNT - replication_count), (0, 0)))
    grouped = padded.reshape(step_count, group_count, LANE_COUNT, width)
    return grouped.transpose(1, 0, 3, 2).reshape(group_count, -1, LANE_COUNT).copy()


def _iter_blocks(program: Program) -> Iterator[tuple[int, int]]:
    """Yield the completed step counts before and after each block that the engine would run."""
    start, max_length = 0, program.max_block_length
    for boundary in program.block_boundaries[:-1, 0].tolist():
        while start < boundary:
            stop = min(boundary, start + max_length - start % max_length)
            yield start, stop
            start = stop


def run_rule(plan: Plan, arm_index: int, rule: Rule, progress: Callable[[float], object]) -> PlanRecords:
    """Run one arm of `plan` with `rule` in place of its method.

    `progress` is called with the completed fraction after each block.

    Returns:
        The arm's records in the engine's layout, and its `RuleTrace`.
    """
    arm, population = plan.arms[arm_index], plan.population
    d, replication_count = population.d, plan.replications
    burn_in = arm.resolved_steps.burn_in
    checkpoint_indices = {n: index for index, n in enumerate(plan.checkpoints)}

    # The engine supplies the draws, and runs the observers on the trajectory computed here.
    program = Program(plan, range(arm_index, arm_index + 1), runs_steppers=False)
    observer_batch = Batch(program, range(replication_count), keep_blocks=True)
    draw_reader = DrawReader(plan, range(replication_count), program.max_block_length)
    tracer = RuleTracer(plan)

    state = rule.start(replication_count, d)
    x = np.tile(population.start, (replication_count, 1))
    m = None if arm.perturbation == "none" else np.ones_like(x)
    error_sum, gradient_sum = np.zeros_like(x), np.zeros_like(x)
    for start, stop in _iter_blocks(program):
        step_count = stop - start
        trajectory = np.empty((step_count, replication_count, d))
        step_sizes = arm.step_size.evaluate(np.arange(start, stop) + 1.0)
        for step_index, rows in enumerate(draw_reader.read_block(step_count)):
            t = start + step_index + 1
            trajectory[step_index] = x
            a, y = rows[:, :d], rows[:, d]
            g, curvature = population.compute_gradients(a, y, x)
            if arm.clip:
                g *= np.minimum(1, arm.clip / np.linalg.norm(g, axis=1))[:, None]
            compute_direction = partial(_compute_direction, rule, state, m)
            if plan.tracked_count:
                tracer.observe_step(t, compute_direction, g)
            if t > burn_in:
                error_sum += x - population.optimum
                gradient_sum += g
            next_x = x - step_sizes[step_index] * compute_direction(g)
            state = _update_state(rule, state, Step(t, x, next_x, g, a, curvature, population.penalty))
            x = next_x
            if m is not None:
                m = _update_perturbation(arm, m, t + 1, x - population.optimum)
        if plan.observer_slices:
            workspace = observer_batch.workspace
            workspace.draws[:] = draw_reader.vector_block
            workspace.trajectory[:, : step_count * d] = _convert_to_simd_layout(
                trajectory, observer_batch.group_count
            )
            observer_batch.run_to(stop)
        if stop in checkpoint_indices:
            base_vectors = {
                ERROR_SUM_INDEX: error_sum,
                GRADIENT_SUM_INDEX: gradient_sum,
                ITERATE_INDEX: trajectory[-1],
            }
            for index in range(plan.base_vector_count):
                observer_batch.records[index, 0, :, checkpoint_indices[stop]] = base_vectors[index]
        progress(stop / plan.checkpoints[-1])
    return PlanRecords(observer_batch.records, [tracer.build_trace()])
