"""The fields that every method accepts."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prsgd_core.kernel.constants import Schedule
from prsgd_core.settings import Settings, SettingsError

Positive = Annotated[float, Field(gt=0, le=10**12)]
NonNegative = Annotated[float, Field(ge=0, le=10**12)]
Auto = Literal["auto"]


class StepConfig(Settings):
    """The step sizes, the burn-in, the clip and the perturbation."""

    label: str | None = Field(
        default=None, max_length=200, title="Label", description="The arm's name in tables."
    )
    method: str
    alpha: float = Field(
        default=0.7,
        gt=0.5,
        lt=1,
        title="α, step-size decay",
        description="The step size is ηₜ = min(max_step, η₀/tᵅ).",
    )
    eta0: Positive | Auto = Field(
        default="auto", title="η₀, step-size scale", description="The scale of the step size."
    )
    max_step: Positive | Auto | None = Field(
        default=None,
        title="Step cap",
        description="No step size exceeds this.",
        json_schema_extra={"follows": '`"auto"` if `eta0` is, or else no cap'},
    )
    burn_in: Annotated[int, Field(ge=0, le=10**10)] | Auto = Field(
        default_factory=lambda fields: "auto" if fields["eta0"] == "auto" else 0,
        title="Burn-in",
        description="The number of initial steps excluded from the Polyak–Ruppert average "
        "and from every interval.",
        json_schema_extra={"follows": '`"auto"` if `eta0` is, or else `0`'},
    )
    clip: Positive | None = Field(
        default=None, title="Gradient clip", description="Gradients are clipped to this norm."
    )
    perturbation: Literal["none", "alternating", "feedback"] = Field(
        default="none",
        title="Perturbation",
        description="How mₜ moves: not at all, by ±c/tᵝ in turn, or by 1/tᵝ of the way to "
        "1 + c·sign(xₜ − x*).",
    )
    beta: float = Field(
        default=1.0,
        gt=0,
        le=1.5,
        title="β, stabilization rate",
        description="The perturbation changes the preconditioner by about 1/tᵝ per step.",
    )
    strength: float = Field(
        default=0.8,
        gt=0,
        le=100,
        title="c, strength",
        description="The size of the perturbation. Feedback needs it below 1.",
    )

    @model_validator(mode="after")
    def _validate_strength(self) -> Self:
        if self.perturbation == "feedback" and self.strength >= 1:
            raise SettingsError(
                f"strength = {self.strength:g} is not allowed with feedback; it must be below 1."
            )
        return self

    def select_changed_fields(self, names: Iterable[str]) -> list[str]:
        """Return those of the field `names` whose values differ from their defaults."""
        return [name for name in names if getattr(self, name) != type(self).model_fields[name].default]

    @property
    def step_size(self) -> Schedule:
        """The schedule ηₜ. `eta0` and `max_step` must not be "auto"."""
        return Schedule(scale=float(self.eta0), exponent=self.alpha, cap=float(self.max_step or math.inf))
