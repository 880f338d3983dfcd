"""The three interfaces for a user-defined optimiser: `Rule`, `Optimiser` and `CompiledRule`."""

import copy
import inspect
from collections.abc import Callable, Sequence
from pickle import PicklingError
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from pydantic import Field

from prsgd_core.arm import Arm
from prsgd_core.custom.probing import (
    compute_central_difference,
    compute_probe_sizes,
    invert_preconditioners,
    is_nonlinear,
)
from prsgd_core.kernel.function_snapshot import FunctionSnapshot
from prsgd_core.measurements.rule_trace import RuleTrace
from prsgd_core.measurements.snapshots import Snapshots
from prsgd_core.methods.coordinatewise import CoordinatewiseMethod
from prsgd_core.methods.method import Method
from prsgd_core.problems.population import Population
from prsgd_core.settings import SettingsError, truncate_repr
from prsgd_core.typing import FloatArray


class Step(NamedTuple):
    """The inputs and outputs of step t. Each array is a copy for the rule, with a row per replication.

    A loss with no sample Hessian has a `curvature` of 0.

    >>> x, next_x, gradient, covariates = np.array([[[0.0]], [[1.0]], [[-1.0]], [[2.0]]])
    >>> Step(1, x, next_x, gradient, covariates, curvature=np.ones(1), penalty=0.5).hessian.tolist()
    [[[4.5]]]
    """

    t: int
    x: FloatArray
    next_x: FloatArray
    gradient: FloatArray  # After clipping.
    covariates: FloatArray
    curvature: FloatArray
    penalty: float

    @property
    def hessian(self) -> FloatArray:
        """The sample Hessians, of shape (replications, d, d)."""
        outer = self.curvature[:, None, None] * self.covariates[:, :, None] * self.covariates[:, None, :]
        return outer + self.penalty * np.eye(self.x.shape[1])


class Rule(Protocol):
    """A preconditioner: a state and two functions, batched over replications.

    >>> class Halving:
    ...     def start(self, replications, d): return None
    ...     def apply(self, state, gradient): return gradient / 2
    ...     def update(self, state, step): return None
    >>> from prsgd_core import Experiment, simulate
    >>> result = simulate(Experiment(n=300, replications=2, arms=[{}]), rules={0: Halving()})
    >>> result.preconditioners(0).max().item()
    0.5
    """

    def start(self, replications: int, d: int) -> Any:
        """Return the state before step 1."""

    def apply(self, state: Any, gradient: FloatArray) -> FloatArray:
        """Return the direction, such as Pₜg. It is also called to measure Pₜ, so must not modify `state`."""

    def update(self, state: Any, step: Step) -> Any:
        """Return the state for step t + 1."""


class Optimiser(Protocol):
    """Any stateful update, batched over replications. Pₜ is measured by stepping copies of its state.

    >>> class Sign:
    ...     def start(self, replications, d): return None
    ...     def step(self, state, gradient, x): return np.sign(gradient), state
    >>> from prsgd_core import Experiment, simulate
    >>> simulate(Experiment(n=300, replications=2, arms=[{}]), rules={0: Sign()}).rates().verdict.item()
    'not covered'
    """

    def start(self, replications: int, d: int) -> Any:
        """Return the state before step 1. It must contain all mutable data, and support `copy.deepcopy`."""

    def step(self, state: Any, gradient: FloatArray, x: FloatArray) -> tuple[FloatArray, Any]:
        """Return (direction, next state), where xₜ₊₁ = xₜ − ηₜ·direction. It may modify `state` in place."""


class _AdapterState(NamedTuple):
    optimiser_state: Any
    x: FloatArray


class OptimiserAsRule:
    """Adapts an `Optimiser` to the `Rule` protocol, for a run that starts at `initial_x`."""

    def __init__(self, optimiser: Optimiser, initial_x: FloatArray) -> None:
        self._optimiser = optimiser
        self._initial_x = initial_x

    def start(self, replications: int, d: int) -> _AdapterState:
        """Return the state before step 1."""
        return _AdapterState(
            self._optimiser.start(replications, d), np.tile(self._initial_x, (replications, 1))
        )

    def _call_step(self, optimiser_state: Any, gradient: FloatArray, x: FloatArray) -> tuple[FloatArray, Any]:
        output = self._optimiser.step(optimiser_state, gradient, x.copy())
        if not isinstance(output, tuple) or len(output) != 2:
            description = (
                f"a tuple of length {len(output)}" if isinstance(output, tuple) else type(output).__name__
            )
            raise SettingsError(f"rules: Optimiser.step must return (direction, state); got {description}.")
        return output

    def apply(self, state: _AdapterState, gradient: FloatArray) -> FloatArray:
        """Return the direction from stepping a copy of the optimiser's state."""
        direction, _ = self._call_step(copy.deepcopy(state.optimiser_state), gradient, state.x)
        return direction

    def _check_determinism(self, state: _AdapterState, step: Step) -> None:
        first, second = (np.array(self.apply(state, step.gradient.copy())) for _ in range(2))
        if not np.array_equal(first, second, equal_nan=True):
            raise SettingsError(
                f"rules: Optimiser.step returned different directions for equal states at t = {step.t}; "
                "store all mutable data, including any random generator, in the state that start returns."
            )

    def update(self, state: _AdapterState, step: Step) -> _AdapterState:
        """Return the state for step t + 1."""
        is_power_of_two = step.t.bit_count() == 1
        if is_power_of_two:
            self._check_determinism(state, step)
        _, optimiser_state = self._call_step(state.optimiser_state, step.gradient, state.x)
        return _AdapterState(optimiser_state, step.next_x)


class _ArmWithMethod(Arm):
    """An arm whose method is not in the registry."""

    custom_method: Any = Field(exclude=True)

    @property
    def definition(self) -> Method[Any]:
        return self.custom_method


class CompiledRule:
    """An optimiser that updates each coordinate independently, compiled like a built-in method.

    Args:
        update: `(gradient, t, *state) → (direction, *state)`, for one coordinate at step t, which is a float
            from 1. It may use arithmetic, comparisons (which count as 0 or 1), `if`, `math`, NumPy's
            functions of scalars such as `sqrt` and `where`, and other functions written likewise. The
            globals, closure variables and module attributes that it reads have the values that they hold
            when `simulate` is called.
        start: The state of each coordinate before step 1: one or more numbers.

    Example:
        >>> def update_mean_absolute(gradient, t, mean):
        ...     return gradient / (mean + 0.1), mean + (abs(gradient) - mean) / (t + 1)
        >>> from prsgd_core import Experiment, simulate
        >>> rules = {0: CompiledRule(update_mean_absolute, start=[1])}
        >>> simulate(Experiment(n=20_000, arms=[{}]), rules=rules).rates().verdict.item()
        'above'
    """

    def __init__(self, update: Callable[..., Any], start: Sequence[float]) -> None:
        values = np.ravel(start)
        if not (values.size and values.dtype.kind in "iuf" and np.isfinite(values).all()):
            raise SettingsError(f"start = {truncate_repr(start)}; it must list one or more finite numbers.")
        parameter_count = 2 + len(values)
        if not inspect.isfunction(update) or len(inspect.signature(update).parameters) != parameter_count:
            raise SettingsError(
                f"update must be a function with {parameter_count} parameters: the gradient, t and one for "
                f"each value of start = {truncate_repr(start)}."
            )
        self._update: Callable[..., Any] | FunctionSnapshot = update
        self._initial_state = tuple(values.astype(float))

    def _capture_update(self) -> FunctionSnapshot:
        if isinstance(self._update, FunctionSnapshot):
            return self._update
        try:
            return FunctionSnapshot.capture(self._update)
        except (PicklingError, TypeError, ValueError) as error:
            raise SettingsError(f"rules: update reads a value that cannot be serialized: {error}") from None

    def freeze_values(self) -> CompiledRule:
        """Return a copy that keeps the current values of the variables that `update` reads."""
        frozen = copy.copy(self)
        frozen._update = self._capture_update()
        return frozen

    def compile_arm(self, arm: Arm, population: Population) -> Arm:
        """Compile the rule, and return a copy of the resolved `arm` that has it as its method."""
        method = CoordinatewiseMethod("Your rule", self._capture_update(), self._initial_state)
        try:
            int(method.build_stages(arm, population)[0].step)  # Taking a kernel's address compiles it.
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise SettingsError(
                "rules: update cannot be compiled. It must return (direction, *state) as real scalars, and "
                f"use only the operations that CompiledRule documents. Numba reported:\n{error}"
            ) from None
        return _ArmWithMethod(custom_method=method, **dict(arm))

    def measure_trace(self, snapshots: Snapshots, population: Population) -> RuleTrace:
        """Probe the compiled update at the `snapshots` of an arm from `compile_arm`."""
        method = cast(CoordinatewiseMethod, snapshots.arm.definition)
        states = np.concatenate(snapshots.batch_arrays)
        probe = compute_probe_sizes(population)
        identity = np.eye(population.d)

        def compute_direction(g: FloatArray) -> FloatArray:
            try:
                return method.compute_directions(states, g)
            except Exception as error:
                raise SettingsError(f"rules: update raised {error!r}.") from error

        with np.errstate(all="ignore"):
            # Pₜ is diagonal, so one probe measures all its entries.
            p = compute_central_difference(compute_direction, probe) / probe
            half_probe_p = compute_central_difference(compute_direction, probe / 2) / (probe / 2)
            is_linear = not any(
                is_nonlinear(compute_direction(g), p * g, abs(p * g)) for g in (100 * probe, -300 * probe)
            )
            inverses = invert_preconditioners(identity * p[..., None], identity * half_probe_p[..., None])
        return RuleTrace(inverses, None, is_linear)
