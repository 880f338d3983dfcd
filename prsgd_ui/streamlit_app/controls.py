"""Widgets, built from the field declarations of a page's settings."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import streamlit as st

from prsgd_core import SettingsError
from prsgd_ui.page_model.number_input import format_number, parse_number
from prsgd_ui.streamlit_app.state import PageState


def _is_automatic(state: PageState[Any], field_name: str) -> bool:
    """Return whether the field may be None, and is then derived from the others."""
    return state.page.settings_type.model_fields[field_name].default is None


def _on_widget_change(state: PageState[Any], field_name: str, widget_key: str) -> None:
    state.update_settings(**{field_name: st.session_state[widget_key]})


def _on_number_input_change(
    state: PageState[Any], field_name: str, widget_key: str, is_integer: bool
) -> None:
    text = st.session_state[widget_key].strip()
    is_cleared = _is_automatic(state, field_name) and text.lower() in ("", "auto")
    try:
        state.update_settings(
            **{field_name: None if is_cleared else parse_number(field_name, text, is_integer)}
        )
    except SettingsError as error:
        state.report_rejected_value(error)


def _is_number_input(schema: Mapping[str, Any]) -> bool:
    return schema["type"] in ("integer", "number") and "enum" not in schema and "widget" not in schema


def _format_placeholder(state: PageState[Any], field_name: str, schema: Mapping[str, Any]) -> str:
    """Return "auto", followed by the derived value if one is in use."""
    resolved_value = getattr(state.settings.resolved, field_name)
    if getattr(state.settings.requested, field_name) is not None or resolved_value is None:
        return "auto"
    return f"auto: {format_number(resolved_value) if _is_number_input(schema) else resolved_value}"


def render_control(state: PageState[Any], field_name: str) -> None:
    """Render the widget that the field's schema declares, set to its requested value."""
    requested = state.settings.requested
    schema = state.page.settings_type.get_field_schemas()[field_name]
    schema = {**schema, **schema.get("anyOf", [{}])[0]}  # An optional field's type is its first alternative.
    widget_key = f"{state.page.path}-{field_name}"
    value = getattr(requested, field_name)
    if schema["type"] == "number" and value is not None:
        value = float(value)
    if _is_number_input(schema):
        value = format_number(value)
    # Writing an unchanged value would move a slider's thumb during a drag.
    if widget_key not in st.session_state or st.session_state[widget_key] != value:
        st.session_state[widget_key] = value

    arguments: dict[str, Any] = {
        "label": schema["title"],
        "help": schema["description"].replace("*", r"\*"),
        "key": widget_key,
        "on_change": _on_widget_change,
        "args": (state, field_name, widget_key),
        "disabled": field_name in requested.get_unused_fields(),
    }
    is_automatic = _is_automatic(state, field_name)
    placeholder = _format_placeholder(state, field_name, schema)
    number_type = int if schema["type"] == "integer" else float
    if "enum" in schema:
        labels = {None: placeholder, **schema.get("names", {})}
        st.selectbox(
            options=[None, *schema["enum"]] if is_automatic else schema["enum"],
            format_func=lambda option: labels.get(option, str(option).capitalize()),
            placeholder=placeholder,
            **arguments,
        )
    elif schema["type"] == "boolean":
        st.toggle(**arguments)
    elif schema.get("widget") == "slider":
        st.slider(
            min_value=number_type(schema["minimum"]),
            max_value=number_type(schema["maximum"]),
            step=number_type(schema["step"]),
            format="%.15g",
            **arguments,
        )
    elif schema.get("widget") == "stops":
        stops = sorted({*map(number_type, state.settings.resolved.get_slider_stops(field_name)), value})
        st.select_slider(options=stops, format_func=lambda stop: f"{stop:,}".removesuffix(".0"), **arguments)
    else:
        # st.number_input reads 5e2 as 5. The settings validate the range, as they do for a link or a file.
        arguments["on_change"] = _on_number_input_change
        arguments["args"] = (state, field_name, widget_key, number_type is int)
        st.text_input(placeholder=placeholder if is_automatic else None, autocomplete="off", **arguments)


def render_control_grid(state: PageState[Any], field_names: Sequence[str], column_count: int) -> None:
    """Render the controls of `field_names` in rows of `column_count`."""
    for row_names in batched(field_names, column_count, strict=False):
        for column, field_name in zip(st.columns(column_count, gap="medium"), row_names, strict=False):
            with column:
                render_control(state, field_name)
