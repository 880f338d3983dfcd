"""A page's settings: every value that its controls set and its link holds.

Requested settings may hold None, for a field that is derived from the others. `PageSettings.resolve`
returns a subclass in which such a field is required, wherever it has a single value.
"""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from prsgd_core import Arm, Experiment, LinearProblem
from prsgd_core.facade.definitions import Problem, Settings, SyntheticProblem, inherit_field
from prsgd_ui.page_model.fields import (
    make_condition_number_field,
    make_dimension_field,
    make_noise_field,
    require_field,
)
from prsgd_ui.plotting.formatting import format_count


def _format_value(value: object) -> str:
    if value is None:
        return "auto"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else str(value).removesuffix(".0")


class PageSettings(Settings):
    """The base of every page's settings. Field names are the keys of the page's links."""

    # The fields whose controls are always visible. The others are in a popover.
    MAIN_FIELDS: ClassVar[tuple[str, ...]] = ()
    # The fields that the page sets itself, which have no control.
    HIDDEN_FIELDS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_shared_fields(cls, other: PageSettings, **changes: Any) -> Self:
        """Build settings of this type from the fields that `other` also has, with `changes` applied."""
        return cls.from_dict({name: value for name, value in other if name in cls.model_fields} | changes)

    @classmethod
    def get_control_fields(cls) -> list[str]:
        """Return the names of the fields that have a control."""
        return [name for name in cls.model_fields if name not in cls.HIDDEN_FIELDS]

    def resolve(self) -> PageSettings:
        """Return the settings that the page runs, with a value for each automatic field."""
        return self

    def get_unused_fields(self) -> set[str]:
        """Return the names of the fields that have no effect, given the others."""
        return set()

    def get_auto_fields(self) -> list[str]:
        """Return the names of the fields that are None, and so are derived from the others."""
        return [name for name, value in self if value is None]

    def get_slider_stops(self, field_name: str) -> list[float]:
        """Return the values at which a field's slider stops."""
        return list(self.get_field_schemas()[field_name]["stops"])

    def format_fields(self, field_names: Iterable[str]) -> str:
        """Format these fields as "α = 0.7, SA-RMSProp", omitting those that have no effect."""
        unused_fields, parts = self.get_unused_fields(), []
        for name in field_names:
            if name in unused_fields:
                continue
            schema, value = self.get_field_schemas()[name], getattr(self, name)
            symbol = schema["title"].split(",")[0]
            parts.append(schema.get("names", {}).get(value) or f"{symbol} = {_format_value(value)}")
        return ", ".join(parts)


class SimulationSettings(PageSettings):
    """The settings of a page that simulates."""

    n: int | None = inherit_field(Experiment, "n", default=None, ge=1000, le=10**9)
    replications: int | None = inherit_field(Experiment, "replications", default=None, ge=2, le=10**5)
    seed: int = inherit_field(Experiment, "seed", ge=0, le=2**53 - 1)

    def build_experiment_for_problem(self, problem: Problem, arms: list[Arm], **changes: Any) -> Experiment:
        """Build an experiment with this n, replication count and seed. `changes` are its other fields."""
        sizes = {"n": self.n, "replications": self.replications, "seed": self.seed}
        return Experiment.from_dict({**sizes, "problem": problem, "arms": arms, **changes})


class ResolvedSimulationSettings(SimulationSettings):
    """The first base class of a page's resolved settings, in which the sizes are numbers."""

    n: int = require_field(SimulationSettings, "n")
    replications: int = require_field(SimulationSettings, "replications")

    @property
    def size_label(self) -> str:
        """n, the replication count and the seed, as text."""
        return f"n = {format_count(self.n)}, {self.replications:,} replications, seed {self.seed}"


class SyntheticSettings(SimulationSettings):
    """The settings of a page that simulates normal covariates."""

    d: int = make_dimension_field(5)
    condition_number: float = make_condition_number_field(4)
    shape: str = inherit_field(LinearProblem, "shape")
    noise: str = make_noise_field()

    def get_unused_fields(self) -> set[str]:
        return {"condition_number", "shape"} if self.d == 1 else set()

    @property
    def problem(self) -> SyntheticProblem:
        """The problem that the page simulates."""
        raise NotImplementedError

    def build_problem[P: SyntheticProblem](self, problem_type: type[P]) -> P:
        """Build a problem of `problem_type` from those of its fields that these settings use."""
        used_fields = problem_type.model_fields.keys() - self.get_unused_fields()
        # Released downloads hold both fields at d = 1, and must be recognised when they are opened.
        defaults = {"condition_number": 1, "shape": self.shape}
        return problem_type.from_dict(defaults | {name: value for name, value in self if name in used_fields})

    def build_experiment(self, arms: list[Arm], **changes: Any) -> Experiment:
        """Build an experiment on `problem`. `changes` are its other fields."""
        return self.build_experiment_for_problem(self.problem, arms, **changes)


class LinearSettings(SyntheticSettings):
    """The settings of a page that simulates only least squares."""

    @property
    def problem(self) -> LinearProblem:
        return self.build_problem(LinearProblem)
