"""The layout that all pages share: heading, toolbar, controls, content and notes."""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from prsgd_core.facade.definitions import truncate_repr
from prsgd_ui.assets import read_asset
from prsgd_ui.page_model.links import remove_tracking_parameters
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.settings import PageSettings
from prsgd_ui.pages.menu import MENU
from prsgd_ui.server.limits import get_limits
from prsgd_ui.streamlit_app import downloads, teaching
from prsgd_ui.streamlit_app.controls import render_control_grid
from prsgd_ui.streamlit_app.live import render_live_content
from prsgd_ui.streamlit_app.page_run import PageRun, cancel_subscription
from prsgd_ui.streamlit_app.saved_queries import synchronise_saved_queries
from prsgd_ui.streamlit_app.session import get_streamlit_page
from prsgd_ui.streamlit_app.state import PageState, enter_page, synchronise_page_state

type PanelRenderer = Callable[[PageState[Any]], None]

LESSONS_PATH = "lessons"
_MAX_ERROR_MESSAGES = 20
_MIN_CONTROL_COLUMNS = 4
_MAX_CONTROL_COLUMNS = 6
_STYLE_SHEET = read_asset("styles/streamlit.css")
# A popover is appended to the document, dozens of tab stops from its button.
_FOCUS_POPOVER = """<script>for (const body of document.querySelectorAll('[data-testid="stPopoverBody"]')) {
  body.tabIndex = -1;
  if (!body.contains(document.activeElement)) body.focus({ preventScroll: true });
}</script>"""


def _render_styles(current_page: Page[Any] | None = None) -> None:
    """Add the style sheet, and highlight the menu that contains `current_page`, which Streamlit does not."""
    highlight_rules = [
        f'[data-testid="stTopNav"] > :nth-last-child({len(MENU) - index + 1}) button {{ background: #8883; }}'
        for index, (heading, pages) in enumerate(MENU.items())
        if heading and current_page in pages
    ]
    st.html(f"<style>{_STYLE_SHEET}{''.join(highlight_rules)}</style>")


def _render_errors(messages: Sequence[str], location: str = "page") -> None:
    """Render `messages` in code spans, so that user input in them is not parsed as Markdown."""
    if not messages:
        return
    code_spans = [
        "`" + re.sub(r"[`\s]+", " ", message).replace(":material/", ":material /") + "`"
        for message in messages[:_MAX_ERROR_MESSAGES]
    ]
    with st.container(key=f"errors-{location}"):
        st.error("  \n".join(code_spans))


def _on_new_seed(state: PageState[Any]) -> None:
    state.update_settings(seed=secrets.randbelow(10**6))


def _render_popover(
    state: PageState[Any], label: str, icon: str, render_body: Callable[[], None], width: int
) -> None:
    """Render a popover, and its body only while it is open, which saves a third of each rerun."""
    popover = st.popover(
        label, icon=f":material/{icon}:", key=f"{state.page.path}-{icon}", on_change=state.mark_dirty
    )
    if popover.open:
        with popover, st.container(width=width):
            render_body()
            st.html(_FOCUS_POPOVER, unsafe_allow_javascript=True)


def _render_more_settings(state: PageState[Any]) -> None:
    with st.container():  # The popover covers the page's copy of these errors.
        _render_errors(state.error_messages, "settings")
    settings_type = state.page.settings_type
    field_names = [
        name for name in settings_type.get_control_fields() if name not in settings_type.MAIN_FIELDS
    ]
    render_control_grid(state, field_names, column_count=2)


def _render_files(
    state: PageState[Any], run: PageRun, has_results: bool, render_file_opener: PanelRenderer | None
) -> None:
    if has_results:
        downloads.render_table_download(run)
        downloads.render_experiment_downloads(run)
    if render_file_opener:
        render_file_opener(state)
    elif not has_results:
        st.caption("There are no results to download.")


def _render_settings_tools(state: PageState[Any]) -> None:
    for label, values in state.page.presets:
        st.button(label, on_click=state.apply_preset, args=(values,))
    _render_popover(state, "More settings", "tune", lambda: _render_more_settings(state), width=560)
    st.button("New seed", icon=":material/casino:", on_click=_on_new_seed, args=(state,))
    if state.page.supports_pin:
        st.button(
            "Unpin" if state.pinned_settings else "Pin",
            key="pin",
            help=None if state.pinned_settings else "Keep this run to compare with the next.",
            icon=":material/push_pin:",
            on_click=state.toggle_pin,
        )
    reset_target = "lesson's settings" if state.presentation.lesson else "page's defaults"
    st.button(
        "Reset", help=f"Go back to the {reset_target}.", icon=":material/undo:", on_click=state.reset_settings
    )
    _render_popover(state, "Share", "link", lambda: teaching.render_share_panel(state), width=480)


def _render_toolbar(
    state: PageState[Any], run: PageRun, has_results: bool, render_file_opener: PanelRenderer | None
) -> None:
    with st.container(horizontal=True, width="content", gap="xsmall"):
        if state.file_page:
            st.button("Back to the controls", icon=":material/arrow_back:", on_click=state.close_file)
        else:
            _render_settings_tools(state)
        _render_popover(
            state,
            "Files",
            "download",
            lambda: _render_files(state, run, has_results, render_file_opener),
            width=340,
        )


def _render_main_controls(state: PageState[Any], run: PageRun, is_within_budget: bool) -> None:
    # The content renders its own slider, but there is no content for a run over the budget.
    slider = run.page.build_slider(run.settings) if is_within_budget else None
    visible_fields = state.presentation.get_visible_fields(state.page)
    field_names = [name for name in visible_fields if not slider or name != slider.key]
    column_count = min(max(len(field_names), _MIN_CONTROL_COLUMNS), _MAX_CONTROL_COLUMNS)
    render_control_grid(state, field_names, column_count)


def _render_local_run_instructions(run: PageRun, exceeded_budget: str) -> None:
    st.warning(
        f"This would take {exceeded_budget}. Lower n or the replications, or run it on your own machine:"
    )
    with st.container(width=420):
        file_names = downloads.render_experiment_downloads(run)
    commands = [f"prsgd run {name} --out {name.removesuffix('.toml')}.csv" for name in file_names]
    st.code("\n".join(commands), "bash")


def _render_lead(page: Page[Any]) -> None:
    with st.container(key="lead", horizontal=True, vertical_alignment="center", gap="xsmall"):
        if page.lead_link:
            path, label = page.lead_link
            st.page_link(get_streamlit_page(path), label=label)
        st.markdown(page.lead)


def _render_notes(notes: Sequence[str]) -> None:
    with st.container(key="notes"):
        for column, markdown in zip(st.columns(len(notes), gap="large"), notes, strict=True):
            # Streamlit sets a formula in display mode only if its delimiters are on their own lines.
            column.markdown(re.sub(r"^\$\$(.+)\$\$$", r"$$\n\1\n$$", markdown, flags=re.MULTILINE))


def _make_run(state: PageState[Any]) -> PageRun:
    if state.file_page:
        return PageRun(state.file_page, PageSettings())
    pinned_settings = state.pinned_settings.resolved if state.pinned_settings else None
    return PageRun(state.page, state.settings.resolved, pinned_settings)


def render_page(
    page: Page[Any],
    render_upload_panel: PanelRenderer | None = None,
    render_file_opener: PanelRenderer | None = None,
) -> None:
    """Render `page` with this session's settings.

    Args:
        page: An entry of `PAGES`.
        render_upload_panel: Renders a panel above the main controls.
        render_file_opener: Renders a panel at the end of the Files popover.
    """
    enter_page(page.path)
    state = synchronise_page_state(page)
    presentation = state.presentation
    run = _make_run(state)
    exceeded_budget = get_limits().describe_exceeded_budget(run.all_requests)
    has_results = not exceeded_budget and not state.is_blocked
    if has_results and presentation.is_started:
        run.subscribe()  # The workers start while the page is still being rendered.
    else:
        cancel_subscription()

    _render_styles(page)
    synchronise_saved_queries(presentation.is_guided)
    shows_all_controls = presentation.visible_fields is None
    with st.container(horizontal=True, vertical_alignment="center", key="heading"):
        st.title(run.page.question, anchor=False)
        if page.has_tools and presentation.is_started and shows_all_controls:
            _render_toolbar(state, run, has_results, render_file_opener)
    with st.container(key="controls"):
        if run.page.lead and not presentation.is_guided:
            _render_lead(run.page)
        teaching.render_question(state)
        if presentation.is_started and render_upload_panel:
            render_upload_panel(state)
        if presentation.is_started and not state.file_page:
            _render_main_controls(state, run, is_within_budget=not exceeded_budget)
        _render_errors(state.error_messages)
    if state.is_blocked or not presentation.is_started:
        return
    if exceeded_budget:
        _render_local_run_instructions(run, exceeded_budget)
    else:
        with st.container():
            teaching.render_answer(state)
        render_live_content(state, run)
    if presentation.shows_answers and (notes := run.page.build_notes(run.settings)):
        _render_notes(notes)


def render_lessons_page() -> None:
    """Render the list of lessons, which accepts no query parameters."""
    enter_page(LESSONS_PATH)
    cancel_subscription()
    _render_styles()
    synchronise_saved_queries()
    query = remove_tracking_parameters(st.query_params.to_dict())
    _render_errors([f"In the link: this page has no key {truncate_repr(name)}." for name in query])
    teaching.render_lesson_list()
