"""Field declarations that several pages' settings share."""

from collections.abc import Collection
from typing import Any

from pydantic import Field

from prsgd_core import Arm, LinearProblem
from prsgd_core.facade.definitions import PAPER_METHODS, Settings, inherit_field, make_choice_field

METHOD_NAMES = {name: method.title for name, method in PAPER_METHODS.items()}
CONDITION_NUMBERS = [1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000]


def declare_slider(step: float) -> dict[str, Any]:
    """Return the `json_schema_extra` of a field whose control is a slider with this step."""
    return {"widget": "slider", "step": step}


def declare_stops(values: list[float] | list[int]) -> dict[str, Any]:
    """Return the `json_schema_extra` of a field whose control is a slider that stops at `values`."""
    return {"widget": "stops", "stops": values}


def require_field(requested_type: type[Settings], field_name: str) -> Any:
    """Redeclare an automatic field of `requested_type` with no default, for its resolved subclass."""
    return inherit_field(requested_type, field_name, default=...)


def make_auto_field(
    field_name: str, derived_from: str = "d, the method and the conditioning", **bounds: float
) -> Any:
    """Declare a field of `Arm` that is None unless it is set. `derived_from` ends its help text."""
    declared = Arm.model_fields[field_name]
    description = f"{declared.description} Left empty, it follows {derived_from}."
    return Field(default=None, title=declared.title, description=description, **bounds)  # type: ignore[call-overload]


def make_alpha_field(default: float = 0.7, **changes: Any) -> Any:
    """Declare α, with a slider."""
    slider = declare_slider(0.01)
    return inherit_field(Arm, "alpha", default=default, ge=0.51, le=0.99, json_schema_extra=slider, **changes)


def make_beta_field(default: float, **changes: Any) -> Any:
    """Declare β, with a slider."""
    slider = declare_slider(0.01)
    return inherit_field(Arm, "beta", default=default, ge=0.1, le=1.5, json_schema_extra=slider, **changes)


def make_method_field(default: str) -> Any:
    """Declare a choice among the paper's four methods."""
    return make_choice_field(
        METHOD_NAMES,
        default,
        "Method",
        "Plain SGD has no preconditioner. The others keep a running mean Q of the curvature, by stochastic "
        "approximation (SA). SA-RMSProp divides by the root of Q's diagonal, SA-AdaGrad by the root of all "
        "of Q, and SA-ONS (online Newton step) by Q itself.",
    )


def make_dimension_field(default: int, minimum: int = 1) -> Any:
    """Declare d, with a slider."""
    slider = declare_slider(1)
    return inherit_field(LinearProblem, "d", default=default, ge=minimum, le=50, json_schema_extra=slider)


def make_condition_number_field(default: float) -> Any:
    """Declare κ, with a slider that stops at `CONDITION_NUMBERS`."""
    stops = declare_stops(CONDITION_NUMBERS)
    return inherit_field(
        LinearProblem, "condition_number", default=default, ge=1, le=1000, json_schema_extra=stops
    )


def make_noise_field(excluded: Collection[str] = ()) -> Any:
    """Declare a choice among the noise distributions that are not in `excluded`."""
    schema = LinearProblem.get_field_schemas()["noise"]
    titles = {name: title for name, title in schema["names"].items() if name not in excluded}
    return make_choice_field(titles, schema["default"], schema["title"], schema["description"])
