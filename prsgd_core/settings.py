"""The base class of all settings: frozen pydantic models whose errors name the field and its valid values."""

import difflib
from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Integral
from typing import Any, Literal, Self, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import ErrorDetails, core_schema

_MAX_REPORTED_ERRORS = 20
_MAX_REPR_LENGTH = 60
_BOUND_LABELS = {
    "exclusiveMinimum": "above",
    "minimum": "at least",
    "exclusiveMaximum": "below",
    "maximum": "at most",
}
_TYPE_LABELS = {
    "number": "a number",
    "integer": "an integer",
    "boolean": "true or false",
    "string": "a string",
    "array": "a list",
}


class SettingsError(ValueError):
    """Invalid settings. Each line of the message names a field and its valid values.

    >>> from prsgd_core import Arm
    >>> Arm(alpha=2)
    Traceback (most recent call last):
    prsgd_core.settings.SettingsError: alpha = 2 is not allowed; it must be a number above 0.5 and below 1.
    """


def truncate_repr(value: object) -> str:
    """Return `repr(value)`, truncated for an error message."""
    text = repr(value)
    return text if len(text) <= _MAX_REPR_LENGTH else text[: _MAX_REPR_LENGTH - 1] + "…"


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return the argument `name` as an int. Raise SettingsError unless it is an integer within the bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise SettingsError(
            f"{name} = {truncate_repr(value)} is not allowed; "
            f"it must be an integer from {minimum} to {maximum:,}."
        )
    return int(value)


def describe_schema(schema: Mapping[str, Any]) -> str:
    """Describe the valid values of a field's JSON schema, as a noun phrase."""
    if "allows" in schema:
        return str(schema["allows"])
    if "anyOf" in schema:
        variants = [variant for variant in schema["anyOf"] if variant.get("type") != "null"]
        return ", or ".join(map(describe_schema, variants))
    if "const" in schema:
        return repr(schema["const"]).replace("'", '"')
    if "enum" in schema:
        return "one of " + ", ".join(f'"{choice}"' for choice in schema["enum"])
    bounds = [f"{label} {schema[keyword]:,}" for keyword, label in _BOUND_LABELS.items() if keyword in schema]
    if "maxLength" in schema:
        bounds.append(f"of at most {schema['maxLength']} characters")
    type_label = _TYPE_LABELS.get(schema.get("type", ""), "a table")
    return f"{type_label} {' and '.join(bounds)}".strip()


def format_unknown_field(name: str, valid_names: list[str]) -> str:
    """Return the error message for the unknown key `name`, with the closest of `valid_names`."""
    sentences = [f"Unknown key {truncate_repr(name)}."]
    if close_matches := difflib.get_close_matches(name.lower(), valid_names, n=1):
        sentences.append(f"Did you mean {close_matches[0]}?")
    sentences.append(f"The keys are {', '.join(valid_names)}." if valid_names else "No keys are accepted.")
    return " ".join(sentences)


def _is_short_after_invalid_items(details: ErrorDetails) -> bool:
    """Return whether a nonempty list is too short only because its items failed validation."""
    return bool(details["type"] == "too_short" and details["input"])


class Settings(BaseModel):
    """A frozen model. A subclass declares each field's name, range, default and description once."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        # Formatting an error for each of a million unknown keys would take minutes.
        if len(values) > len(fields) + _MAX_REPORTED_ERRORS:
            unknown_name = next(name for name in values if name not in fields)
            raise SettingsError(format_unknown_field(unknown_name, list(fields)))
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(self._format_validation_error(error, values)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _normalise_raw_value(cls, value: Any, info: ValidationInfo) -> Any:
        """Convert NumPy values to Python's, and reject a bool that pydantic would coerce to a number."""
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("true and false are not numbers")
        return value

    @classmethod
    @cache
    def get_field_schemas(cls) -> dict[str, dict[str, Any]]:
        """Return each field's JSON schema, from which widgets, messages and the reference docs are built."""
        return dict(cls.model_json_schema()["properties"])

    @classmethod
    def _format_validation_error(cls, error: ValidationError, values: Mapping[str, Any]) -> str:
        """Return one line for each distinct error in `values`."""
        lines: list[str] = []
        for details in error.errors():
            location = details["loc"]
            cause = details.get("ctx", {}).get("error")
            if isinstance(cause, SettingsError):
                prefix = "".join(f"[{part}]" if isinstance(part, int) else part for part in location)
                lines += [f"{prefix}: {line}" if prefix else line for line in str(cause).split("\n")]
                continue
            # Skip the consequences of an error that is already reported.
            if details["type"] == "default_factory_not_called":
                continue
            if lines and _is_short_after_invalid_items(details):
                continue
            lines.append(
                cls._format_field_error(str(location[0]), values) if location else f"{details['msg']}."
            )
        unique_lines = list(dict.fromkeys(lines))
        return "\n".join(unique_lines[:_MAX_REPORTED_ERRORS])

    @classmethod
    def _format_field_error(cls, name: str, values: Mapping[str, Any]) -> str:
        if name not in cls.model_fields:
            return format_unknown_field(name, list(cls.model_fields))
        requirement = f"it must be {describe_schema(cls.get_field_schemas()[name])}."
        if name not in values:
            return f"{name} is missing; {requirement}"
        return f"{name} = {truncate_repr(values[name])} is not allowed; {requirement}"

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Build validated settings from a mapping of field names to values."""
        if not isinstance(values, Mapping):
            raise SettingsError(f"Settings must be a mapping or a TOML table; got {truncate_repr(values)}.")
        return cls(**{str(name): value for name, value in values.items()})

    def replace(self, /, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied. Fields that were unset remain unset."""
        explicit_values = {name: value for name, value in self if name in self.model_fields_set}
        return type(self)(**explicit_values | changes)


def inherit_field(model: type[Settings], name: str, **changes: Any) -> Any:
    """Copy the declaration of the field `name` from `model`, overriding the `Field` arguments in `changes`.

    New bounds replace all inherited ones. Choices are inherited, so the new field can be a plain `str`.
    """
    source = model.model_fields[name]
    inherited = {"default": source.default, "title": source.title, "description": source.description}
    field = Field(**{**inherited, **changes})
    field.metadata = field.metadata or list(source.metadata)
    if get_origin(source.annotation) is Literal:
        field.metadata.append(_make_literal_schema(get_args(source.annotation)))
    return field


def make_choice_field(labels: Mapping[str, str], default: Any, title: str, description: str) -> Any:
    """Declare a `str` field that accepts the keys of `labels`. Pages display the corresponding values."""
    field: Any = Field(
        default=default, title=title, description=description, json_schema_extra={"names": dict(labels)}
    )
    field.metadata.append(_make_literal_schema(labels))
    return field


def _make_literal_schema(values: Iterable[str]) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _source, _handler: core_schema.literal_schema(list(values)))
