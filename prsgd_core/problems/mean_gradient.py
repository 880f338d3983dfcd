"""The observer that sums ∇F(xₜ), which separates the Taylor term from the martingale."""

from typing import NamedTuple

import numpy as np

from prsgd_core.kernel.block import Block, CompiledKernel, Observer
from prsgd_core.kernel.constants import read_struct
from prsgd_core.kernel.simd import Float64Pointer, UInt64Pointer, VectorPointer, broadcast, sqrt
from prsgd_core.problems.covariates import build_normal_quadrature
from prsgd_core.problems.gradient import compute_loss_derivatives
from prsgd_core.problems.population import Population

_NODE_COUNT = 65


class _TableConstants(NamedTuple):
    rows: Float64Pointer
    row_count: int


class _NormalConstants(NamedTuple):
    mean: Float64Pointer
    covariance: Float64Pointer
    nodes: Float64Pointer
    weights: Float64Pointer
    response_moment: Float64Pointer  # E[ya]


@CompiledKernel
def _add_table_gradients(block: Block, constants: UInt64Pointer, total: VectorPointer) -> None:
    rows, row_count = read_struct(_TableConstants, constants, 0)
    d = block.d
    loss = block.loss
    row_values = block.scratch  # Each row's linear predictor, and then its first derivative.
    for step_index in range(block.step_count):
        x = block.trajectory + step_index * d
        for i in range(row_count):
            linear_predictor = broadcast(0.0)
            for j in range(d):
                linear_predictor += rows[i * (d + 1) + j] * x[j]
            row_values[i] = linear_predictor
        for i in range(row_count):
            row_values[i] = compute_loss_derivatives(
                loss.loss_index, row_values[i], broadcast(rows[i * (d + 1) + d]), loss.parameter
            )[0]
        for j in range(d):
            dot_product = broadcast(0.0)
            for i in range(row_count):
                dot_product += rows[i * (d + 1) + j] * row_values[i]
            total[j] += dot_product / row_count + loss.penalty * x[j]


@CompiledKernel
def _add_normal_gradients(block: Block, constants: UInt64Pointer, total: VectorPointer) -> None:
    """Add each ∇F(xₜ) by Stein's lemma, E[f′(aᵀx)a] = E[f′]·mean + E[f″]·Σx, and a quadrature over aᵀx."""
    distribution = read_struct(_NormalConstants, constants, 0)
    d = block.d
    loss = block.loss
    covariance_times_x = block.scratch
    for step_index in range(block.step_count):
        x = block.trajectory + step_index * d
        zero = broadcast(0.0)
        predictor_mean = predictor_variance = first_derivative = second_derivative = zero
        for i in range(d):
            dot_product = zero
            for j in range(d):
                dot_product += distribution.covariance[i * d + j] * x[j]
            covariance_times_x[i] = dot_product
            predictor_mean = predictor_mean + distribution.mean[i] * x[i]
            predictor_variance = predictor_variance + dot_product * x[i]
        deviation = sqrt(abs(predictor_variance))
        for k in range(_NODE_COUNT):
            node_first, node_second = compute_loss_derivatives(
                loss.loss_index, predictor_mean + distribution.nodes[k] * deviation, zero, loss.parameter
            )
            first_derivative = first_derivative + distribution.weights[k] * node_first
            second_derivative = second_derivative + distribution.weights[k] * node_second
        for j in range(d):
            total[j] += (
                first_derivative * distribution.mean[j]
                + second_derivative * covariance_times_x[j]
                - distribution.response_moment[j]
            )


@CompiledKernel
def _report_sum(block: Block, constants: UInt64Pointer, total: VectorPointer) -> None:
    for j in range(block.d):
        block.scratch[j] = total[j]


def build_mean_gradient_observer(population: Population) -> Observer:
    """Return the observer that reports Σ∇F(xₜ). The loss must be smooth."""
    d = population.d
    if population.covariates is None:
        row_count = len(population.rows)
        table = _TableConstants(population.rows, row_count)
        return Observer(
            _add_table_gradients,
            _report_sum,
            table,
            output_count=1,
            state_rows=d,
            scratch_rows=max(d, row_count),
        )
    x = population.optimum
    mean, covariance = population.covariates
    nodes, weights = build_normal_quadrature(_NODE_COUNT, 8)
    first_derivative, second_derivative = population.compute_derivatives(
        mean @ x + nodes * np.sqrt(x @ covariance @ x)
    )
    # E[ya] follows from ∇F(x*) = 0.
    response_moment = weights @ first_derivative * mean + weights @ second_derivative * (covariance @ x)
    constants = _NormalConstants(mean, covariance, nodes, weights, response_moment)
    return Observer(
        _add_normal_gradients, _report_sum, constants, output_count=1, state_rows=d, scratch_rows=d
    )


def estimate_mean_gradient_ns(population: Population) -> float:
    """Estimate the observer's nanoseconds per step and replication."""
    d = population.d
    if population.covariates is None:
        return len(population.rows) * (2 + 0.15 * d)
    return 2 * _NODE_COUNT + 0.1 * d * d
