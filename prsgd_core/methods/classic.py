"""RMSProp, AdaGrad and Adam as PyTorch defines them: Pₜ depends on the current gradient."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from prsgd_core.kernel.block import Block, CompiledKernel, get_schedule_value
from prsgd_core.kernel.constants import Schedule, read_struct
from prsgd_core.kernel.simd import UInt64Pointer, VectorPointer, broadcast, sqrt
from prsgd_core.methods.method import LimitPreconditioner, Method, StepperStage
from prsgd_core.methods.step import (
    ROWS_PER_COORDINATE,
    M,
    Q,
    StepConstants,
    begin_step,
    build_coordinate_state,
    build_step_constants,
    get_gradient_coordinate,
    record_coordinate_snapshot,
    update_coordinate,
)
from prsgd_core.methods.step_config import Positive, StepConfig
from prsgd_core.problems.population import Population
from prsgd_core.settings import SettingsError
from prsgd_core.typing import FloatArray


class ClassicConfig(StepConfig):
    """PyTorch's hyperparameters. Each method accepts a subset."""

    momentum: float | None = Field(
        default=None, ge=0, lt=1, title="Momentum", description="Adam's β₁; 0.9 if left out."
    )
    decay: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        title="Decay",
        description="The old second moment's weight; if left out, 0.99 (classic_rmsprop) or 0.999 (adam).",
    )
    decay_exponent: float | None = Field(
        default=None,
        gt=0,
        le=1,
        title="γ, decay exponent",
        description="In place of decay: the new gradient's weight in the second moment is t^(−γ).",
    )
    eps: Positive | None = Field(
        default=None,
        title="Epsilon",
        description="Added to the second moment's root: 1e-8, or 1e-10 for classic_adagrad.",
    )
    rescale: bool | None = Field(
        default=None,
        title="Rescale",
        description="Unless false, classic_adagrad's learning rate is ηₜ·√t, which undoes the √t in its sum.",
    )

    @model_validator(mode="after")
    def _validate_decay(self) -> Self:
        if self.decay is not None and self.decay_exponent is not None:
            raise SettingsError(
                f"decay = {self.decay:g} and decay_exponent = {self.decay_exponent:g} are both given; "
                "set only one."
            )
        return self


class _ClassicConstants(NamedTuple):
    step_constants: StepConstants
    weight: Schedule  # Of the new squared gradient in the second moment.
    has_decay: bool  # Whether the old second moment is multiplied by 1 − weight.
    has_bias_correction: bool  # Whether both moments are divided by their total weights.
    momentum: float
    eps: float
    rescale: bool


@CompiledKernel
def _step_block(block: Block, constants: UInt64Pointer, state: VectorPointer) -> None:
    """Run a block's steps. Q holds the second moment, and M holds Pₜ⁻¹ for the snapshot."""
    arm = read_struct(_ClassicConstants, constants, 0)
    d = block.d
    first_moment = state + d * ROWS_PER_COORDINATE
    total_weights = first_moment + d  # Of the first moment, and of the second.
    for step_index in range(block.step_count):
        step = begin_step(block, arm.step_constants, state, step_index)
        weight = get_schedule_value(block, arm.weight, step_index)
        decay = 1.0 - weight if arm.has_decay else 1.0
        rescale_factor = 1 / math.sqrt(step.t) if arm.rescale else 1.0
        eta = broadcast(step.eta)
        correction = broadcast(1.0)
        if arm.has_bias_correction:
            total_weights[0] = arm.momentum * total_weights[0] + (1.0 - arm.momentum)
            total_weights[1] = decay * total_weights[1] + weight
            eta = eta / total_weights[0]
            correction = 1.0 / total_weights[1]
        for j in range(d):
            coordinate = state + j * ROWS_PER_COORDINATE
            g = get_gradient_coordinate(step, state, j)
            coordinate[Q] = decay * coordinate[Q] + weight * g * g
            coordinate[M] = (sqrt(coordinate[Q] * correction) + arm.eps) * rescale_factor
            first_moment[j] = arm.momentum * first_moment[j] + (1.0 - arm.momentum) * g
            update_coordinate(
                block, arm.step_constants, step, state, j, g, eta * first_moment[j] / coordinate[M]
            )


@dataclass(frozen=True)
class ClassicMethod(Method[ClassicConfig]):
    """P = 1/(√v + eps), where v sums or averages the squared gradients up to and including gₜ.

    After the coordinate rows, the state holds the first moment and the total weights of the two moments.
    """

    field_defaults: Mapping[str, float | None]
    has_bias_correction: bool = False

    is_predictable = False

    @property
    def defaults(self) -> Mapping[str, float | None]:
        return self.field_defaults

    def get_settings(self, arm: ClassicConfig) -> dict[str, Any]:
        settings = super().get_settings(arm)
        if arm.decay_exponent:
            settings["decay"] = None
        return settings

    def _build_constants(self, arm: ClassicConfig) -> _ClassicConstants:
        settings = self.get_settings(arm)
        if arm.decay_exponent:
            weight = Schedule(scale=1.0, exponent=arm.decay_exponent)
        else:
            weight = Schedule(scale=1 - (settings.get("decay") or 0))
        return _ClassicConstants(
            step_constants=build_step_constants(arm),
            weight=weight,
            has_decay="decay" in settings,
            has_bias_correction=self.has_bias_correction,
            momentum=settings.get("momentum") or 0,
            eps=settings.get("eps") or 0,
            rescale=bool(settings.get("rescale")),
        )

    def get_limit(self, arm: ClassicConfig) -> LimitPreconditioner:
        return LimitPreconditioner(power=0.5, full_matrix=False, input="gradient", ridge=0.0)

    def get_stabilization_rate(self, arm: ClassicConfig) -> float:
        if "decay" in self.field_defaults:
            return arm.decay_exponent or 0.0
        return 0.5 if arm.rescale is False else 1.0

    def build_stages(self, arm: ClassicConfig, population: Population) -> list[StepperStage]:
        return [StepperStage(0, _step_block, record_coordinate_snapshot, self._build_constants(arm))]

    def build_initial_state(self, arm: ClassicConfig, population: Population, n: int) -> FloatArray:
        return np.r_[build_coordinate_state(population.start, 0), np.zeros(population.d + 2)]

    def compute_inverse_preconditioners(
        self, arm: ClassicConfig, snapshots: FloatArray, d: int
    ) -> FloatArray:
        if self._build_constants(arm).momentum:  # The direction is not a matrix times the current gradient.
            return np.full((*snapshots.shape[:-1], d, d), np.nan)
        return np.eye(d) * snapshots[..., None, :d]

    def estimate_cost_ns(self, arm: ClassicConfig, population: Population, steps: FloatArray) -> FloatArray:
        return steps * population.d * 1.8
