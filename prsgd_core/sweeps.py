"""Sweeps: an arm definition with list values expands to one arm for each combination."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, product
from typing import Any

from pandas.api.types import is_list_like

from prsgd_core.arm import Arm
from prsgd_core.settings import SettingsError, truncate_repr

MAX_ARMS = 10_000
_MAX_LABEL_LENGTH = Arm.get_field_schemas()["label"]["anyOf"][0]["maxLength"]

type _Sweep = dict[str, list[Any]]  # The values of each swept field.


def convert_to_list(value: Any) -> list[Any] | None:
    """Return at most `MAX_ARMS` + 1 items of a list, tuple, range or array, or None for any other value."""
    if not is_list_like(value, allow_sets=False) or isinstance(value, Mapping | Arm):
        return None
    return list(islice(value, MAX_ARMS + 1))


@contextmanager
def prefix_errors(index: int) -> Iterator[None]:
    """Prefix each line of a `SettingsError` with `index`, the arm definition's index before expansion."""
    try:
        yield
    except SettingsError as error:
        raise SettingsError("\n".join(f"arms[{index}]: {line}" for line in str(error).split("\n"))) from None


def expand_sweeps(definitions: Sequence[Any]) -> list[list[Arm]] | None:
    """Return the arms that each definition expands to, or None if no field has a list value.

    Fields nest in the order written, so the last varies fastest.

    >>> [arm.name for arm in expand_sweeps([{"label": "SGD", "alpha": [0.6, 0.7], "eta0": range(1, 3)}])[0]]
    ['SGD alpha=0.6 eta0=1', 'SGD alpha=0.6 eta0=2', 'SGD alpha=0.7 eta0=1', 'SGD alpha=0.7 eta0=2']
    """
    sweeps = []
    arm_count = 0
    for index, definition in enumerate(definitions):
        with prefix_errors(index):
            sweep = _extract_sweep(definition)
            sweeps.append(sweep)
            arm_count += math.prod(map(len, sweep.values()))
            if arm_count > MAX_ARMS and any(sweeps):
                raise SettingsError(_format_arm_limit_error(sweep))
    if not any(sweeps):
        return None
    arm_groups = []
    for index, (definition, sweep) in enumerate(zip(definitions, sweeps, strict=True)):
        with prefix_errors(index):
            arm_groups.append(_build_arms(definition, sweep))
    return arm_groups


def _extract_sweep(definition: Any) -> _Sweep:
    if not isinstance(definition, Mapping):
        return {}
    sweep = {}
    for field, raw_value in definition.items():
        values = convert_to_list(raw_value) if field in Arm.model_fields else None
        if values is None:
            continue
        if not values or any(map(is_list_like, values)):
            raise SettingsError(
                f"{field} = {truncate_repr(values)} is not allowed; a list must contain one or more scalars."
            )
        sweep[field] = values
    return sweep


def _format_arm_limit_error(sweep: _Sweep) -> str:
    factors = []
    for field, values in sweep.items():
        value_count = f"over {MAX_ARMS:,}" if len(values) > MAX_ARMS else f"{len(values):,}"
        factors.append(f"{value_count} of {field}")
    cause = f"these values ({' × '.join(factors)})" if factors else "this arm"
    return f"with {cause}, the experiment exceeds the limit of {MAX_ARMS:,} arms; use shorter lists."


def _build_arms(definition: Any, sweep: _Sweep) -> list[Arm]:
    """Build an arm for each combination in `sweep`, with generated labels if the names would collide."""
    if not sweep:
        return [definition if isinstance(definition, Arm) else Arm.from_dict(definition)]
    first_combination = {**definition, **{field: values[0] for field, values in sweep.items()}}
    # Validate the slowly varying fields first, or an invalid value would be found only after many arms.
    for field in list(sweep)[:-1]:
        for value in sweep[field]:
            Arm.from_dict(first_combination | {field: value})
    arms = [
        Arm.from_dict(first_combination | dict(zip(sweep, combination, strict=True)))
        for combination in product(*sweep.values())
    ]
    if len({arm.name for arm in arms}) == len(arms):
        return arms
    varied_fields = [field for field, values in sweep.items() if len(values) > 1 and field != "label"]
    return [_add_sweep_label(arm, varied_fields) for arm in arms]


def _add_sweep_label(arm: Arm, varied_fields: Sequence[str]) -> Arm:
    """Label `arm` with its name, followed by the values of `varied_fields` that the name omits."""
    name = arm.name
    name_tokens = [] if arm.label else name.split()
    suffix = ""
    for field in varied_fields:
        value = getattr(arm, field)
        text = f"{value:g}" if isinstance(value, float) else str(value).lower()
        if text not in name_tokens and f"{field}={text}" not in name_tokens:
            suffix += f" {text}" if field == "method" else f" {field}={text}"
    if not suffix:
        return arm
    label = name[: max(0, _MAX_LABEL_LENGTH - len(suffix))] + suffix
    return arm.replace(label=label[-_MAX_LABEL_LENGTH:])


def _get_effective_value(arm: Arm, field: str) -> object:
    """Return the value of `field`, where an unset `max_step` is "auto" if `eta0` is."""
    if field == "max_step" and arm.max_step is None and arm.eta0 == "auto":
        return "auto"
    return getattr(arm, field)


def find_varied_fields(arms: Sequence[Arm]) -> list[str]:
    """Return the fields, except `label`, in which `arms` differ. All "auto" values compare equal.

    >>> find_varied_fields([Arm(), Arm(label="slow", alpha=0.9, max_step="auto")])
    ['alpha']
    """
    fields = [
        field
        for field in Arm.model_fields
        if field != "label" and len({_get_effective_value(arm, field) for arm in arms}) > 1
    ]
    # `rule` qualifies a `method` column, which alone would credit a rule's results to a built-in method.
    return [field for field in fields if field != "rule" or "method" in fields]
