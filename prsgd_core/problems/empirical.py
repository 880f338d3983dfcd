"""Populations that are a table of rows (a, y), and the samplers that read such tables."""

from typing import NamedTuple

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, Sampler
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.rng import draw_uniforms
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    Float64Pointer,
    UInt64Pointer,
    VectorPointer,
    cast_to_float64_pointer,
)
from prsgd_core.problems.loss import Loss
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

_MAX_NEWTON_ITERATIONS = 60


class _RowTable(NamedTuple):
    values: Float64Pointer
    row_count: int
    replay_length: int  # The rows per replication, if they are replayed in order; 0 to resample.


@CompiledKernel
def _draw_rows(block: Block, constants: UInt64Pointer, stream: VectorPointer) -> None:
    table = read_struct(_RowTable, constants, 0)
    column_count = block.d + 1
    for step_index in range(block.step_count):
        block.draws[step_index * column_count] = draw_uniforms(stream)
        out = cast_to_float64_pointer(block.draws + step_index * column_count)
        for lane in range(LANE_COUNT):
            row_index = int(out[lane] * table.row_count)
            if table.replay_length:  # Unused lanes, past the last replication, read the last row.
                row_index = min(
                    (block.first_replication + lane) * table.replay_length + block.start_step + step_index,
                    table.row_count - 1,
                )
            for j in range(column_count):
                out[j * LANE_COUNT + lane] = table.values[row_index * column_count + j]


def build_replay_sampler(rows: FloatArray) -> Sampler:
    """Return a sampler that replays `rows`, of shape (replications, n, d + 1), in order."""
    replication_count, n, _ = rows.shape
    return Sampler(((_draw_rows, _RowTable(np.ascontiguousarray(rows), replication_count * n, n)),))


class NoOptimumError(ArithmeticError):
    """The loss has no minimiser: it decreases indefinitely along `direction`."""

    def __init__(self, direction: FloatArray) -> None:
        self.direction = direction


def minimise_newton(
    loss: Loss,
    a: FloatArray,
    y: FloatArray,
    penalty: FloatArray,
    linear_term: FloatArray,
    start: FloatArray,
    predictor_tolerance: float = 0.0,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Minimise the mean loss + ½xᵀ·penalty·x − linear_termᵀx by Newton's method with step halving.

    Args:
        loss: A loss that has a `value`.
        a: The covariates, as (rows, d).
        y: The responses, as (rows,).
        penalty: The (d, d) matrix of the quadratic term.
        linear_term: The (d,) coefficients of the linear term.
        start: The initial x.
        predictor_tolerance: If nonzero, stop once a step changes every linear predictor by less.
            Otherwise stop when the step is negligible.

    Returns:
        x, and the Hessian and each row's first derivative as they were before the last step.

    Raises:
        NoOptimumError: If a non-quadratic loss has a singular Hessian or does not converge.
    """

    def compute_objective(x: FloatArray) -> float:
        assert loss.value
        return float(loss.value(a @ x, y).mean() + x @ penalty @ x / 2 - linear_term @ x)

    row_count = len(a)
    x = start
    step = np.zeros_like(start)
    current_objective: float | None = None
    for _ in range(_MAX_NEWTON_ITERATIONS):
        first_derivatives, second_derivatives = loss.derivatives(a @ x, y, 0.0)
        weighted_covariates = a.T if loss.is_quadratic else a.T * np.sqrt(second_derivatives)
        hessian = weighted_covariates @ weighted_covariates.T / row_count + penalty
        del weighted_covariates  # Otherwise the next iteration would hold two copies of the table.
        if not loss.is_quadratic and np.linalg.eigvalsh(hessian)[0] < 1e-13 * np.maximum(
            1, np.mean(second_derivatives)
        ):
            break
        step = np.linalg.solve(hessian, first_derivatives @ a / row_count + penalty @ x - linear_term)
        if predictor_tolerance:
            max_predictor_change = 0 if loss.is_quadratic else abs(a @ step).max()
            if max_predictor_change < 1:  # The step is too short to overshoot, so it needs no line search.
                x = x - step
                current_objective = None
                if max_predictor_change < predictor_tolerance:
                    return x, hessian, first_derivatives
                continue
        if step @ hessian @ step < 1e-24 * (y @ y / row_count) and (
            loss.is_quadratic or abs(step).max() < 1e-4
        ):
            return x, hessian, first_derivatives
        if current_objective is None:
            current_objective = compute_objective(x)
        with np.errstate(over="ignore"):
            next_objective = compute_objective(x - step)
            while next_objective > current_objective + 1e-9 * abs(current_objective):
                step = step / 2
                next_objective = compute_objective(x - step)
        x = x - step
        current_objective = next_objective
    if not loss.is_quadratic:
        raise NoOptimumError(step)
    return x, hessian, first_derivatives


def build_empirical_population(rows: FloatArray, loss: Loss, penalty: float) -> Population:
    """Return the population that draws `rows`, of shape (row count, d + 1), with replacement."""
    rows = np.ascontiguousarray(rows)
    d = rows.shape[1] - 1
    x, hessian, first_derivatives = minimise_newton(
        loss, rows[:, :-1], rows[:, -1], penalty * np.eye(d), linear_term=np.zeros(d), start=np.zeros(d)
    )
    gradients = first_derivatives[:, None] * rows[:, :-1]
    gradients += penalty * x
    return Population(
        loss,
        Sampler(((_draw_rows, _RowTable(rows, len(rows), replay_length=0)),)),
        optimum=x,
        hessian=hessian,
        noise_covariance=gradients.T @ gradients / len(rows),
        start=np.zeros(d),
        penalty=float(penalty),
        rows=rows,
    )
