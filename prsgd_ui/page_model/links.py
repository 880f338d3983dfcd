"""Convert a page's settings to and from URL query parameters.

A link holds every field, so that new defaults cannot change it. An automatic field is written as
`auto~3.162`: the link reruns with that number, and the field is derived again at the next change. One
with no single value, such as a step size that differs by method, is written as `auto`. `check` is a digest
of the other fields, so that editing one by hand discards the stored numbers.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from prsgd_core import SettingsError
from prsgd_core.facade.definitions import format_unknown_field
from prsgd_ui.page_model.settings import PageSettings

_AUTO = "auto"
_TRACKING_PARAMETER = re.compile(
    r"(utm|mtm|pk|mc|gad|hsa)_\w+|\w*clid|[gw]braid|igsh(id)?|srsltid|mkt_tok|li_fat_id|_(ga|gl|hsenc|hsmi)",
    re.IGNORECASE,
)


def remove_tracking_parameters(query: Mapping[str, str]) -> dict[str, str]:
    """Return `query` without the parameters that mailers and social sites add to a link."""
    return {name: value for name, value in query.items() if not _TRACKING_PARAMETER.fullmatch(name)}


@lru_cache(maxsize=512)
def _resolve_cached(settings: PageSettings) -> PageSettings:
    return settings.resolve()


def _format_query_value(value: object, is_automatic: bool) -> str:
    if value is None:
        return _AUTO
    text = str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
    return f"{_AUTO}~{text}" if is_automatic else text


def _compute_digest(query: Mapping[str, str]) -> str:
    explicit_items = sorted((name, value) for name, value in query.items() if not value.startswith(_AUTO))
    return hashlib.sha256(repr(explicit_items).encode()).hexdigest()[:6]


@dataclass(frozen=True)
class SettingsPair:
    """A page's settings as the user requested them, and as they are run."""

    requested: PageSettings
    resolved: PageSettings

    @classmethod
    def from_requested(cls, requested: PageSettings) -> Self:
        """Pair `requested` with its resolved settings."""
        return cls(requested, _resolve_cached(requested))

    @classmethod
    def from_explicit(cls, explicit: PageSettings) -> Self:
        """Pair settings that give every number. A field becomes automatic if it would get that number."""
        auto_fields = [name for name, field in type(explicit).model_fields.items() if field.default is None]
        automatic = explicit.replace(**dict.fromkeys(auto_fields)).resolve()
        redundant_fields = [
            name for name in auto_fields if getattr(automatic, name) == getattr(explicit, name)
        ]
        return cls(explicit.replace(**dict.fromkeys(redundant_fields)), explicit.resolve())

    def to_query(self) -> dict[str, str]:
        """Return the query parameters of the link to these settings."""
        auto_fields = self.requested.get_auto_fields()
        query = {
            name: _format_query_value(getattr(self.resolved, name), name in auto_fields)
            for name, _ in self.requested
        }
        return {**query, "check": _compute_digest(query)} if auto_fields else query


def parse_link(settings_type: type[PageSettings], query: Mapping[str, str]) -> tuple[SettingsPair, list[str]]:
    """Return the settings that `query` holds, and an error message for each parameter that was rejected."""
    raw_values = dict(query)
    is_unedited = raw_values.pop("check", None) == _compute_digest(raw_values)
    requested_values: dict[str, str | None] = {}
    stored_numbers, error_messages = {}, []
    for name, raw_value in raw_values.items():
        if name not in settings_type.model_fields:
            error_messages.append(format_unknown_field(name, list(settings_type.model_fields)))
            continue
        prefix, _, stored_number = raw_value.partition("~")
        is_automatic = prefix == _AUTO and settings_type.model_fields[name].default is None
        try:
            settings_type.from_dict({name: (stored_number or None) if is_automatic else raw_value})
        except SettingsError as error:
            error_messages.append(f"{error} The default is used instead.")
            continue
        requested_values[name] = None if is_automatic else raw_value
        if is_automatic and stored_number and is_unedited:
            stored_numbers[name] = stored_number
    requested = settings_type.from_dict(requested_values)
    return SettingsPair(requested, _resolve_cached(requested.replace(**stored_numbers))), error_messages
