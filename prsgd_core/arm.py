"""An arm: one optimiser's settings."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from prsgd_core.methods import METHODS
from prsgd_core.methods.accumulator import GAIN_FIELDS, AccumulatorConfig
from prsgd_core.methods.classic import ClassicConfig
from prsgd_core.methods.method import LimitPreconditioner, Method
from prsgd_core.settings import SettingsError, make_choice_field

AUTO_FIELDS: dict[str, Any] = dict.fromkeys(("eta0", "max_step", "ridge", "burn_in"), "auto")
# The fields that only some methods accept, and those that only predictable methods accept.
_METHOD_FIELDS = tuple(dict.fromkeys(field for method in METHODS.values() for field in method.defaults))
_PREDICTABLE_FIELDS = ("gain", "gain_scale", "gain_exponent", "perturbation")
_SWEEP_HINT = 'An Arm is one optimiser; to sweep, pass a dict: Experiment(arms=[{"alpha": [0.6, 0.7]}]).'


class ResolvedSteps(NamedTuple):
    """The values of an arm's `AUTO_FIELDS` after `resolve_arm`."""

    eta0: float
    max_step: float  # Infinite if there is no cap.
    ridge: float
    burn_in: int


class Arm(ClassicConfig, AccumulatorConfig):
    """One optimiser to run: a method, its step sizes, and any perturbation of its preconditioner.

    A step is xₜ₊₁ = xₜ − ηₜPₜgₜ, with Pₜ = Dₜ^(−½) φ(Qₜ₋₁ + ridge·I) Dₜ^(−½) and Dₜ = diag(mₜ).
    The arguments are the keys of `[[arms]]` in an experiment file.

    >>> Arm(method="sa_ons", perturbation="feedback", beta=0.6).name
    'sa_ons alpha=0.7 feedback beta=0.6'

    References:
        An and Huo, arXiv:2604.23498, sections 2 and 4.
    """

    method: str = make_choice_field(
        {name: method.title for name, method in METHODS.items()},
        "identity",
        "Method",
        "The map φ from the accumulator to the preconditioner, or a classic optimiser.",
    )
    rule: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        exclude_if=lambda rule: rule is None,
        title="Rule",
        description="The name of a rule that replaces the method, as `result.experiment` records it. "
        "The arm then runs only with an entry in `rules`.",
    )

    @model_validator(mode="after")
    def _reject_fields_of_other_methods(self) -> Self:
        """Reject a non-default value that the method would silently ignore."""
        unsupported_fields = [field for field in _METHOD_FIELDS if field not in self.definition.defaults]
        if not self.definition.is_predictable:
            unsupported_fields += _PREDICTABLE_FIELDS
        if invalid_fields := self.select_changed_fields(unsupported_fields):
            field = invalid_fields[0]
            methods = [
                name
                for name, method in METHODS.items()
                if field in method.defaults or (field in _PREDICTABLE_FIELDS and method.has_accumulator)
            ]
            raise SettingsError(f"{field} is not allowed with {self.method}; it is for {', '.join(methods)}.")
        return self

    @model_validator(mode="after")
    def _reject_zero_initial_accumulator(self) -> Self:
        if self.definition.has_accumulator and self.ridge == 0 and self.accumulator_start == 0:
            raise SettingsError("ridge and accumulator_start are both 0; one must be above 0.")
        return self

    @model_validator(mode="after")
    def _reject_rates_without_effect(self) -> Self:
        """Reject a stabilization rate without effect, unless `perturbation` or `method` is explicit."""
        ineffective_fields = self.ineffective_fields
        if "beta" in ineffective_fields and "perturbation" not in self.model_fields_set:
            raise SettingsError(
                f"beta = {self.beta:g} needs a perturbation; add perturbation = "
                '"feedback" or "alternating", or use gain_exponent to set the method\'s stabilization rate.'
            )
        gain_fields = [field for field in ineffective_fields if field in GAIN_FIELDS]
        if gain_fields and "method" not in self.model_fields_set:
            raise SettingsError(
                f'{gain_fields[0]} needs an accumulator; add a method such as method = "sa_rmsprop".'
            )
        return self

    @classmethod
    def _format_validation_error(cls, error: ValidationError, values: Mapping[str, Any]) -> str:
        message = super()._format_validation_error(error, values)
        if any(isinstance(value, list | tuple | range | np.ndarray) for value in values.values()):
            return f"{message}\n{_SWEEP_HINT}"
        return message

    @property
    def definition(self) -> Method[Any]:
        """The method's entry in the registry."""
        return METHODS[self.method]

    @property
    def method_settings(self) -> dict[str, Any]:
        """The values of the method-specific fields that this arm's method accepts."""
        return self.definition.get_settings(self)

    @property
    def ineffective_fields(self) -> list[str]:
        """The fields with non-default values that have no effect, given the arm's other fields."""
        fields = ["beta"] if self.perturbation == "none" else []
        if not self.definition.has_accumulator:
            fields += ["ridge", "input", "accumulator_start", *GAIN_FIELDS]
        elif self.gain == "constant":
            fields += ["gain_shift", "gain_exponent"]
        # Automatic step sizes depend on `strength` even without a perturbation.
        if self.perturbation == "none" and "auto" not in (self.eta0, self.max_step):
            fields.append("strength")
        return self.select_changed_fields(fields)

    @property
    def update_fields(self) -> list[str]:
        """The fields with non-default values that configure the update, which a custom rule replaces."""
        return self.select_changed_fields(("accumulator_start", *GAIN_FIELDS, *_METHOD_FIELDS))

    @property
    def unperturbed(self) -> Self:
        """The same arm without its perturbation or label, which every β of a sweep shares."""
        return self.replace(label=None, perturbation="none", beta=1)

    @property
    def perturbation_amplitude(self) -> float:
        """The c of the patterns mⱼ = 1 ± c for which automatic step sizes must be stable.

        An alternation with `strength` ≥ 1 never takes mₜ below 1, so the default strength applies.
        """
        return self.strength if self.strength < 1 else float(type(self).model_fields["strength"].default)

    @property
    def limit(self) -> LimitPreconditioner:
        """The preconditioner's limit P∞. `ridge` must be a number."""
        return self.definition.get_limit(self)

    @property
    def resolved_steps(self) -> ResolvedSteps:
        """The fields that may be "auto", as numbers. Raises SettingsError if one is still "auto"."""
        if self.eta0 == "auto" or self.max_step == "auto" or self.ridge == "auto" or self.burn_in == "auto":
            auto_fields = ", ".join(name for name in AUTO_FIELDS if getattr(self, name) == "auto")
            raise SettingsError(
                f'{auto_fields} must be numbers here, not "auto"; use an arm of experiment.resolved().'
            )
        return ResolvedSteps(self.eta0, self.max_step or math.inf, self.ridge, self.burn_in)

    @property
    def name(self) -> str:
        """The label, or else a short description."""
        parts = [self.method, f"alpha={self.alpha:g}"]
        if self.gain == "constant":
            parts.append(f"constant gain={self.gain_scale:g}")
        gain_fields = ["gain_exponent"] if self.gain == "sa" else []
        for field in self.select_changed_fields([*gain_fields, "decay", "decay_exponent"]):
            parts.append(f"{field}={getattr(self, field):g}")
        if self.perturbation != "none":
            parts.append(f"{self.perturbation} beta={self.beta:g}")
        name = self.label or " ".join(parts)
        # A sweep's generated labels start with the method too.
        if self.rule and name.startswith(f"{self.method} alpha="):
            return self.rule + name.removeprefix(self.method)
        return name

    @property
    def optimiser_title(self) -> str:
        """The display name of the rule if there is one, or else of the method."""
        return self.rule or self.definition.title
