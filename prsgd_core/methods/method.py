"""The interface that every method implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from prsgd_core.kernel.block import CompiledKernel
from prsgd_core.methods.step_config import StepConfig
from prsgd_core.problems.population import Population
from prsgd_core.typing import FloatArray

SNAPSHOT_COUNT = 2  # Per checkpoint: Pₙ and Pₙ₋₁.


class LimitPreconditioner(NamedTuple):
    """P∞ = (E[W] + ridge·I)^(−power), of the whole matrix or of its diagonal."""

    power: float
    full_matrix: bool
    input: str  # Whether W is the sample "hessian", or the outer product of the "gradient".
    ridge: float

    def compute_preconditioner(self, q: FloatArray, sign: int = 1) -> FloatArray:
        """Return P for each accumulator in the stack `q`, or P⁻¹ if `sign` is −1."""
        identity = np.eye(q.shape[-1])
        exponent = -sign * self.power
        if not self.full_matrix:
            return np.asarray(
                identity * (np.diagonal(q, axis1=-2, axis2=-1)[..., None, :] + self.ridge) ** exponent
            )
        eigenvalues, eigenvectors = np.linalg.eigh(q + self.ridge * identity)
        return np.asarray((eigenvectors * eigenvalues[..., None, :] ** exponent) @ eigenvectors.mT)


class StepperStage(NamedTuple):
    """A stepper that runs from `start_step`, a multiple of `get_block_length(d)`, until the next stage."""

    start_step: float  # Infinite if the stage never runs.
    step: CompiledKernel  # Runs a block's steps, and calls `update_coordinate` for each coordinate.
    snapshot: CompiledKernel  # Writes the `count_snapshot_rows(d)` rows that determine Pₜ.
    constants: Any


@dataclass(frozen=True)
class Method[Config: StepConfig](ABC):
    """A preconditioner. Its state begins with `build_coordinate_state`, and any further rows are its own."""

    title: str

    # Whether Pₜ is fixed before observation t is seen. If not, the paper's theorem does not cover it.
    is_predictable: ClassVar[bool] = True
    full_matrix: ClassVar[bool] = False

    @property
    def has_accumulator(self) -> bool:
        """Whether `ridge`, `input` and the gain fields affect the method."""
        return False

    @property
    def defaults(self) -> Mapping[str, float | None]:
        """The method-specific fields that it accepts, with their default values."""
        return {}

    def get_settings(self, arm: Config) -> dict[str, Any]:
        """Return the arm's value of each method-specific field, or its default."""
        explicit_values = {name: value for name in self.defaults if (value := getattr(arm, name)) is not None}
        return {**self.defaults, **explicit_values}

    @abstractmethod
    def get_limit(self, arm: Config) -> LimitPreconditioner:
        """Return the limit or typical value of Pₜ, for which "auto" step sizes are chosen."""

    @abstractmethod
    def get_stabilization_rate(self, arm: Config) -> float:
        """Return β such that Pₜ changes by t^(−β) per step: 0 if it never stabilizes, inf if constant."""

    @abstractmethod
    def build_stages(self, arm: Config, population: Population) -> list[StepperStage]:
        """Return the stages that run the arm, ordered by `start_step`."""

    @abstractmethod
    def build_initial_state(self, arm: Config, population: Population, n: int) -> FloatArray:
        """Return one replication's state before the first of n steps."""

    @abstractmethod
    def compute_inverse_preconditioners(self, arm: Config, snapshots: FloatArray, d: int) -> FloatArray:
        """Return Pₜ⁻¹ for each of a stack of finite snapshots; NaN if the direction is not Pₜgₜ."""

    @abstractmethod
    def estimate_cost_ns(self, arm: Config, population: Population, steps: FloatArray) -> FloatArray:
        """Estimate one replication's nanoseconds up to each of `steps`. No result depends on it."""

    def count_state_rows(self, arm: Config, population: Population, n: int) -> int:
        """Return the state's size. Memory budgets call this, so override it if the state is large."""
        return len(self.build_initial_state(arm, population, n))

    def count_snapshot_rows(self, d: int) -> int:
        """Return the number of rows in a snapshot."""
        return 2 * d

    def count_scratch_rows(self, d: int) -> int:
        """Return the number of scratch rows that the steppers and the snapshot need."""
        return 2 * d

    def build_fused_kernel(self, stages: Sequence[StepperStage], d: int) -> tuple[CompiledKernel, Any] | None:
        """Return a faster (kernel, constants) that runs all of `stages` at once, or None."""
        return None
