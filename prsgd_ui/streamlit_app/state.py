"""One session's state on one page, synchronised with the URL."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from prsgd_core import SettingsError
from prsgd_ui.page_model.client_sync import ClientSync
from prsgd_ui.page_model.links import SettingsPair, parse_link, remove_tracking_parameters
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.lessons import LESSONS
from prsgd_ui.streamlit_app import presentation
from prsgd_ui.streamlit_app.presentation import Presentation
from prsgd_ui.streamlit_app.session import get_saved_queries

# The field that a page's frame slider sets.
_FRAME_FIELD = "at"


def _parse_query_string(query_string: str) -> dict[str, str]:
    return dict(parse_qsl(query_string, keep_blank_values=True))


@dataclass
class PageState[Resolved: PageSettings]:
    """A page's settings, presentation and errors in one session.

    Attributes:
        page: The entry of `PAGES`, or this session's own instance once it has uploaded a table.
        settings: The current settings.
        pinned_settings: Earlier settings that are kept for comparison.
        file_page: The page of an opened experiment file, which is shown instead of `page`.
        suspended_file_page: `file_page` as it was when a guided link was opened. No query can hold it.
        is_blocked: Whether an upload was rejected, so that only `error_messages` is shown.
    """

    page: Page[Resolved]
    settings: SettingsPair
    pinned_settings: SettingsPair | None = None
    presentation: Presentation = field(default_factory=Presentation)
    file_page: Page[Any] | None = None
    suspended_file_page: Page[Any] | None = None
    error_messages: list[str] = field(default_factory=list)
    is_blocked: bool = False
    sync: ClientSync = field(default_factory=ClientSync)

    def mark_dirty(self) -> None:
        """Give this state precedence over the URL of the current request."""
        self.sync.mark_dirty()

    def _begin_change(self) -> None:
        """Mark the state dirty, and clear the errors unless they explain why the page is blocked."""
        self.mark_dirty()
        if not self.is_blocked:
            self.error_messages = []

    def _validate_settings(self, settings: SettingsPair) -> None:
        """Raise `SettingsError` if the page cannot build its requests from `settings`."""
        self.page.build_requests(cast(Resolved, settings.resolved))

    def update_settings(self, /, **values: Any) -> None:
        """Set these fields or, if the result is invalid, keep the current settings and report the error."""
        self._begin_change()
        try:
            settings = SettingsPair.from_requested(self.settings.requested.replace(**values))
            self._validate_settings(settings)
        except SettingsError as error:
            self.report_rejected_value(error)
        else:
            self.sync.record_change(self.to_query())
            self.settings = settings

    def apply_client_update(self, values: Mapping[str, Any], stamp: float) -> None:
        """Apply the settings changed in the browser, at most once for each `stamp`."""
        if self.sync.should_apply_update(stamp):
            self.update_settings(**values)
        self.sync.acknowledge_update(stamp)

    def report_rejected_value(self, error: SettingsError) -> None:
        """Show why a control's new value is not used."""
        self._begin_change()
        self.error_messages = [*self.error_messages, f"{error} The last valid setting is kept."]

    @property
    def lesson_values(self) -> Mapping[str, Any]:
        """The field values that the current lesson sets, which are none outside a lesson."""
        return LESSONS[self.presentation.lesson].settings if self.presentation.lesson else {}

    def apply_preset(self, values: Mapping[str, Any]) -> None:
        """Set the fields in `values`, and reset all others to their defaults."""
        self._begin_change()
        requested = self.page.settings_type.from_dict({**values, **self.page.get_fixed_query()})
        self.settings = SettingsPair.from_requested(requested)
        self.sync.record_reset()

    def reset_settings(self) -> None:
        """Restore the page's defaults, or in a lesson the lesson's settings."""
        self.apply_preset(self.lesson_values)
        self.pinned_settings = None
        self.file_page = None

    def toggle_pin(self) -> None:
        self._begin_change()
        self.pinned_settings = None if self.pinned_settings else self.settings

    def close_file(self) -> None:
        self._begin_change()
        self.file_page = None

    def start_lesson(self) -> None:
        self._begin_change()
        self.presentation = replace(self.presentation, is_started=True)

    def leave_lesson(self) -> None:
        self.restore_saved_query()
        self._begin_change()

    @property
    def has_lesson_settings(self) -> bool:
        """Whether the settings equal the lesson's, apart from the frame slider and the unused fields."""
        lesson_settings = SettingsPair.from_requested(self.page.settings_type.from_dict(self.lesson_values))
        resolved = self.settings.resolved
        changed_fields = {
            name for name, value in resolved if value != getattr(lesson_settings.resolved, name)
        }
        return not self.file_page and changed_fields <= {_FRAME_FIELD, *resolved.get_unused_fields()}

    def save_query(self) -> None:
        """Save the query for `restore_saved_query`, unless the presentation is guided."""
        if not self.presentation.is_guided:
            get_saved_queries()[self.page.path] = urlencode(self.to_query())

    def restore_saved_query(self) -> None:
        """Restore the user's last settings and opened file, with no lesson and nothing hidden."""
        self.load_query(_parse_query_string(get_saved_queries().get(self.page.path, "")))
        self.file_page = self.suspended_file_page
        self.suspended_file_page = None

    def to_query(self) -> dict[str, str]:
        """Return the query parameters of the presentation, the settings and the pin."""
        query = self.presentation.to_query() | self.settings.to_query()
        if self.pinned_settings:
            query["pin"] = urlencode(self.pinned_settings.to_query())
        return query

    @property
    def is_url_current(self) -> bool:
        return st.query_params.to_dict() == self.to_query()

    def write_url(self) -> None:
        """Write the query to the browser's URL, unless it is already there."""
        query = self.to_query()
        if self.sync.should_write_url(st.query_params.to_dict(), query):
            self.sync.record_url_write(query)
            st.query_params.from_dict(query)

    def load_query(self, query: Mapping[str, str]) -> None:
        """Replace the settings, the pin and the presentation with those of a link."""
        if not self.presentation.is_guided:
            self.suspended_file_page = self.file_page
        self.presentation, presentation_errors = Presentation.parse_query(self.page, query)
        settings_query = {name: str(value) for name, value in self.lesson_values.items()}
        settings_query |= {
            name: value for name, value in query.items() if name not in presentation.QUERY_PARAMETERS
        }
        pin_query_string = settings_query.pop("pin", None) if self.page.supports_pin else None
        self.settings, settings_errors = self._parse_settings(settings_query | self.page.get_fixed_query())
        self.pinned_settings = None
        self.file_page = None
        self.sync.record_url_read()
        error_messages = [f"In the link: {message}" for message in (*settings_errors, *presentation_errors)]
        if pin_query_string is not None:
            pinned_settings, pin_errors = self._parse_settings(_parse_query_string(pin_query_string))
            self.pinned_settings = None if pin_errors else pinned_settings
            error_messages += [f"In the link's pin: {message}" for message in pin_errors]
        if not self.is_blocked:  # A blocked page must keep the errors that explain why it is empty.
            self.error_messages = error_messages

    def _parse_settings(self, query: Mapping[str, str]) -> tuple[SettingsPair, list[str]]:
        """Return the settings in `query`, or the defaults if they are jointly invalid, and the errors."""
        try:
            settings, error_messages = parse_link(self.page.settings_type, query)
            self._validate_settings(settings)
        except SettingsError as error:
            defaults = SettingsPair.from_requested(self.page.settings_type())
            return defaults, [f"{error} The default settings are used instead."]
        return settings, error_messages


def _get_state_key(path: str | None) -> str:
    return f"state/{path}"


def synchronise_page_state[Resolved: PageSettings](page: Page[Resolved]) -> PageState[Resolved]:
    """Return this session's state of `page`, after reading the URL if that is newer, or else writing it."""
    url_query = remove_tracking_parameters(st.query_params.to_dict())
    existing_state: PageState[Resolved] | None = st.session_state.get(_get_state_key(page.path))
    is_new = existing_state is None
    state = existing_state or PageState(page, SettingsPair(page.settings_type(), page.settings_type()))
    state.sync.begin_run(url_query, state.to_query())
    if not url_query and (is_new or state.presentation.is_guided):  # The menu's links have no query.
        state.restore_saved_query()
    elif is_new or state.sync.should_read_url(url_query, state.to_query()):
        state.load_query(url_query)
    st.session_state[_get_state_key(page.path)] = state
    state.save_query()
    # After navigation Streamlit would record a new query in the previous page's history entry, so in that
    # case the content component writes it.
    if state.sync.is_dirty:
        state.write_url()
    state.sync.end_run()
    return state


def enter_page(path: str) -> None:
    """Record the current page, and end the synchronisation of the previous one.

    Otherwise a change made just before leaving that page would override the next link to it.
    """
    previous_path = st.session_state.get("current_path")
    st.session_state["current_path"] = path
    if previous_path != path and (previous_state := st.session_state.get(_get_state_key(previous_path))):
        previous_state.sync.leave_page()
        previous_state.save_query()
