"""Measurement of a user-defined rule's preconditioner and linearity by finite differences.

A rule's Pₜ is the derivative of its direction with respect to the gradient, at a gradient of 0. For a linear
rule, that is the rule itself. For a rule such as Adam it is, up to a constant, the part of Pₜ that is fixed
before step t.
"""

from collections.abc import Callable

import numpy as np

from prsgd_core.engine.plan import Plan
from prsgd_core.measurements.precision import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, is_single_precision
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.problems.population import Population
from prsgd_core.statistics import compute_norms
from prsgd_core.typing import FloatArray

# Maps gradients to a rule's directions at a fixed state.
type DirectionFunction = Callable[[FloatArray], FloatArray]

_MAX_BUFFERED_RESPONSES = 64
_LINEARITY_TOLERANCE = 1e-5  # Relative; a linear rule may compute in single precision.
_PROBE_SIZE_TOLERANCE = 0.05  # The largest relative change of Pₜ⁻¹ when the probe is halved.


def compute_probe_sizes(population: Population) -> FloatArray:
    """Return a probe size per coordinate: far below the gradient noise, and far above rounding error."""
    return np.asarray(0.01 * np.sqrt(np.diag(population.noise_covariance)))


def compute_central_difference(compute_direction: DirectionFunction, probe: FloatArray) -> FloatArray:
    """Return Pₜ times `probe`. A central difference cancels any momentum."""
    return (compute_direction(probe) - compute_direction(-probe)) / 2


def is_nonlinear(direction: FloatArray, linear_direction: FloatArray, scale: FloatArray) -> bool:
    """Return whether the directions differ by more than rounding relative to `scale`. NaN is ignored."""
    return bool((abs(direction - linear_direction) > _LINEARITY_TOLERANCE * scale).any())


def _get_rounding_tolerance(directions: FloatArray, is_linear: bool) -> float:
    """Return the relative change of a probed Pₜ that rounding can cause, from a sample of the directions."""
    if not is_single_precision(directions):
        return FLOAT64_TOLERANCE
    # A central difference cancels momentum that may be hundreds of times the probe.
    return FLOAT32_TOLERANCE if is_linear else 1000 * FLOAT32_TOLERANCE


def invert_preconditioners(p: FloatArray, half_probe_p: FloatArray) -> FloatArray:
    """Invert a stack of Pₜ, with NaN where Pₜ is singular or depends on the probe size.

    `half_probe_p` is the same stack, measured with probes of half the size.
    """
    identity = np.eye(p.shape[-1])
    is_invertible = np.isfinite(np.linalg.slogdet(p).logabsdet + np.linalg.slogdet(half_probe_p).logabsdet)
    is_invertible = is_invertible[..., None, None]
    inverse = np.linalg.inv(np.where(is_invertible, p, identity))
    half_probe_inverse = np.linalg.inv(np.where(is_invertible, half_probe_p, identity))
    difference = abs(inverse - half_probe_inverse).max(axis=(-2, -1))
    is_consistent = difference <= _PROBE_SIZE_TOLERANCE * abs(inverse).max(axis=(-2, -1))
    return np.where(is_invertible & is_consistent[..., None, None], inverse, np.nan)


class RuleTracer:
    """Measures the matrix Pₙ at each checkpoint n, and Pₜv for one vector v at each step in [n/2, n].

    The second measurement detects a rule that changes intermittently, which single steps would miss.
    """

    def __init__(self, plan: Plan) -> None:
        d = plan.population.d
        self._checkpoints = np.array(plan.checkpoints)
        self._checkpoint_indices = {n: index for index, n in enumerate(plan.checkpoints)}
        self._window_starts = np.maximum(self._checkpoints // 2, 1)
        self._tracked_count = plan.tracked_count
        self._probe_sizes = compute_probe_sizes(plan.population)
        self._probe = self._probe_sizes * np.random.default_rng(0).standard_normal((plan.replications, d))
        self._inverses = np.full((plan.tracked_count, len(plan.checkpoints), 2, d, d), np.nan)
        self._is_linear = True
        self._rounding_tolerance = FLOAT64_TOLERANCE
        self._responses: list[FloatArray] = []
        # The running sum of the relative changes of Pₜv, and its value at each end of a window.
        self._total_change = np.zeros(plan.tracked_count)
        self._total_change_by_step = {
            int(t): self._total_change for t in (*self._window_starts, *self._checkpoints)
        }

    def observe_step(self, t: int, compute_direction: DirectionFunction, g: FloatArray) -> None:
        """Measure the preconditioner of step `t`, whose gradients `g` have shape (replications, d)."""
        if t == self._window_starts[0]:
            self._measure_inverse(compute_direction, g)  # Determines linearity before the first response.
        for lag in (0, 1):
            if t + lag in self._checkpoint_indices:
                index = self._checkpoint_indices[t + lag]
                self._inverses[:, index, lag] = self._measure_inverse(compute_direction, g)
        if t == self._checkpoints[-1]:
            directions = compute_direction(self._probe)
            self._rounding_tolerance = _get_rounding_tolerance(directions, self._is_linear)
        if t >= self._window_starts[0]:
            self._responses.append(self._measure_response(compute_direction, self._probe))
        if t in self._total_change_by_step or len(self._responses) > _MAX_BUFFERED_RESPONSES:
            self._flush_responses()
        if t in self._total_change_by_step:
            self._total_change_by_step[t] = self._total_change

    def _flush_responses(self) -> None:
        """Add the buffered responses' relative changes to the total, and retain only the last response."""
        responses = np.array(self._responses)
        self._responses = self._responses[-1:]
        relative_changes = compute_norms(np.diff(responses, axis=0)) / compute_norms(responses[1:])
        # Not in place, since `_total_change_by_step` references earlier totals.
        self._total_change = self._total_change + relative_changes.sum(axis=0)

    def _measure_response(self, compute_direction: DirectionFunction, probe: FloatArray) -> FloatArray:
        """Return Pₜ times `probe` for the tracked replications."""
        if self._is_linear:
            return compute_direction(probe)[: self._tracked_count]
        return compute_central_difference(compute_direction, probe)[: self._tracked_count]

    def _measure_matrix(self, compute_direction: DirectionFunction, probe_sizes: FloatArray) -> FloatArray:
        """Return Pₜ as (tracked replications, d, d)."""
        probes = (np.broadcast_to(probe, self._probe.shape) for probe in np.diag(probe_sizes))
        columns = [self._measure_response(compute_direction, probe) for probe in probes]
        return np.stack(columns, axis=-1) / probe_sizes

    def _measure_inverse(self, compute_direction: DirectionFunction, g: FloatArray) -> FloatArray:
        """Return Pₜ⁻¹, and mark the rule as nonlinear if its direction for `g` is not Pₜg."""
        p = self._measure_matrix(compute_direction, self._probe_sizes)
        if not self._is_linear:
            return invert_preconditioners(p, self._measure_matrix(compute_direction, self._probe_sizes / 2))
        tracked_g = g[: self._tracked_count]
        direction = compute_direction(g)[: self._tracked_count]
        scale = (abs(p).max(axis=(1, 2)) * abs(tracked_g).max(axis=1))[:, None]
        if is_nonlinear(direction, np.einsum("rjk,rk->rj", p, tracked_g), scale):
            self._is_linear = False
            return self._measure_inverse(compute_direction, g)
        return invert_preconditioners(p, p)

    def build_trace(self) -> RuleTrace:
        """Return the measurements, once the last step has been observed."""
        start_totals = np.array([self._total_change_by_step[t] for t in self._window_starts]).T
        end_totals = np.array([self._total_change_by_step[t] for t in self._checkpoints]).T
        relative_changes = (end_totals - start_totals) / (self._checkpoints - self._window_starts)
        return RuleTrace(self._inverses, relative_changes, self._is_linear, self._rounding_tolerance)
