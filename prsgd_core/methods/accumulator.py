"""The base of the paper's methods: a running mean Q of the curvature, and P = (Q + ridge·I)^(−power)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from prsgd_core.kernel.constants import Schedule
from prsgd_core.methods.method import LimitPreconditioner, Method
from prsgd_core.methods.step import UNUSED_SCHEDULE, StepConstants, build_step_constants
from prsgd_core.methods.step_config import Auto, NonNegative, Positive, StepConfig
from prsgd_core.settings import SettingsError
from prsgd_core.typing import FloatArray

PAPER_RIDGE = 0.5
GAIN_FIELDS = ("gain", "gain_scale", "gain_shift", "gain_exponent")


class AccumulatorConfig(StepConfig):
    """The accumulator's input, gain and ridge."""

    ridge: NonNegative | Auto = Field(
        default_factory=lambda fields: "auto" if fields["eta0"] == "auto" else PAPER_RIDGE,
        title="Ridge",
        description="Added to the accumulator's diagonal before φ.",
        json_schema_extra={"follows": f'`"auto"` if `eta0` is, or else `{PAPER_RIDGE}`'},
    )
    input: Literal["hessian", "gradient"] = Field(
        default="hessian",
        title="Accumulator input",
        description="What the accumulator Q averages: sample Hessians, or gₜgₜᵀ after clipping. "
        "A loss with no sample Hessian always gives the second.",
    )
    accumulator_start: NonNegative = Field(
        default=1.0, title="Accumulator start", description="Q₀ is this multiple of the identity."
    )
    gain: Literal["sa", "constant"] = Field(
        default="sa",
        title="Gain",
        description="ρₜ = gain_scale·(t + gain_shift)^(−gain_exponent), or the constant gain_scale.",
    )
    gain_scale: Positive | None = Field(
        default=None,
        title="ρ, weight of the new observation",
        description="1 if left out of an SA gain. ρ weighs the new observation: 0.999 forgets "
        "almost everything at each step, and PyTorch's decay 0.999 is ρ = 0.001.",
    )
    gain_shift: NonNegative = Field(default=1.0, title="Gain shift", description="Delays the SA gain.")
    gain_exponent: float = Field(
        default=1.0, gt=0, le=1.5, title="Gain exponent", description="The SA gain's rate of decay."
    )

    @model_validator(mode="after")
    def _validate_gain(self) -> Self:
        if self.gain == "constant" and self.gain_scale is None:
            raise SettingsError(
                'gain_scale is missing; gain = "constant" requires a value in (0, 1]. '
                "It weighs the new observation, so PyTorch's decay 0.999 is 0.001."
            )
        if self.first_gain > 1:
            raise SettingsError(
                f"gain_scale = {self.gain_scale} makes the first gain {self.first_gain:g}; "
                "every gain must be above 0 and at most 1."
            )
        return self

    def select_changed_fields(self, names: Iterable[str]) -> list[str]:
        return [
            name
            for name in super().select_changed_fields(names)
            if name != "ridge" or self.ridge not in ("auto", PAPER_RIDGE)
        ]

    @property
    def gains(self) -> Schedule:
        """ρₜ, the weight of each new observation in Q."""
        exponent = 0.0 if self.gain == "constant" else self.gain_exponent
        return Schedule(self.gain_scale or 1.0, self.gain_shift, exponent)

    @property
    def first_gain(self) -> float:
        """ρ₁."""
        return float(self.gains.evaluate(1))


class AccumulatorConstants(NamedTuple):
    """The fields of an accumulator method's arm, in the form that steppers read."""

    step_constants: StepConstants
    gain: Schedule
    power: float
    ridge: float
    has_gradient_input: bool


@dataclass(frozen=True)
class AccumulatorMethod(Method[AccumulatorConfig]):
    """A method of the paper. Pₜ uses Qₜ₋₁, so it is independent of observation t."""

    formula: str  # φ(A), in LaTeX.
    power: float

    SUPPORTED_POWERS: ClassVar[tuple[float, ...]]  # The values of `power` that the steppers implement.

    def __post_init__(self) -> None:
        if self.power not in self.SUPPORTED_POWERS:
            raise ValueError(
                f"power = {self.power} is not supported by {type(self).__name__}; "
                f"it must be one of {self.SUPPORTED_POWERS}."
            )

    @property
    def has_accumulator(self) -> bool:
        return self.power > 0

    def get_limit(self, arm: AccumulatorConfig) -> LimitPreconditioner:
        return LimitPreconditioner(self.power, self.full_matrix, arm.input, float(arm.ridge))

    def get_stabilization_rate(self, arm: AccumulatorConfig) -> float:
        return arm.gains.exponent if self.power else math.inf

    def build_constants(self, arm: AccumulatorConfig) -> AccumulatorConstants:
        """Return the stepper's constants for a resolved arm."""
        gain = arm.gains if self.power else UNUSED_SCHEDULE
        return AccumulatorConstants(
            build_step_constants(arm), gain, self.power, float(arm.ridge), arm.input == "gradient"
        )

    def compute_inverse_preconditioners(
        self, arm: AccumulatorConfig, snapshots: FloatArray, d: int
    ) -> FloatArray:
        """Return Pₜ⁻¹ from snapshots that hold mₜ, followed by Qₜ₋₁'s diagonal or packed triangle."""
        rows, columns = np.tril_indices(d) if self.full_matrix else np.diag_indices(d)
        q = np.zeros((*snapshots.shape[:-1], d, d))
        root_m = np.sqrt(snapshots[..., :d])
        q[..., rows, columns] = q[..., columns, rows] = snapshots[..., d:]
        unperturbed_inverse = self.get_limit(arm).compute_preconditioner(q, sign=-1)
        return root_m[..., :, None] * unperturbed_inverse * root_m[..., None, :]
