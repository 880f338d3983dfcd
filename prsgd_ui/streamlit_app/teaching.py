"""A lesson's question and answer, the list of lessons, and links for homework and slides."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from prsgd_ui.pages.lessons import COURSES, INTRODUCTION, LESSONS, TITLE, get_lesson_number, get_next_lesson
from prsgd_ui.streamlit_app.presentation import Presentation
from prsgd_ui.streamlit_app.session import get_streamlit_page
from prsgd_ui.streamlit_app.state import PageState


def _render_lesson_link(lesson_name: str, label: str, shows_answers: bool = True) -> None:
    st.page_link(
        get_streamlit_page(LESSONS[lesson_name].page),
        label=label,
        query_params=Presentation(lesson_name, is_started=False, shows_answers=shows_answers).to_query(),
        icon=":material/arrow_forward:",
        icon_position="right",
    )


def render_lesson_list() -> None:
    st.title(TITLE, anchor=False)
    st.write(INTRODUCTION)
    for heading, lessons in COURSES.items():
        st.subheader(heading, anchor=False)
        with st.container(horizontal=True):
            for name, lesson in lessons.items():
                with st.container(border=True, width=380, height="stretch"):
                    _render_lesson_link(name, f"**{get_lesson_number(name)}\\. {lesson.title}**")
                    st.text(lesson.question)


def render_question(state: PageState[Any]) -> None:
    """Render the current lesson's question and buttons, if there is a lesson."""
    presentation = state.presentation
    if not presentation.lesson:
        return
    lesson = LESSONS[presentation.lesson]
    heading = f"Lesson {get_lesson_number(presentation.lesson)}"
    if presentation.shows_answers:  # A title such as "Below the threshold" reveals part of the answer.
        heading += f": {lesson.title}"
    with st.container(border=True, key="question"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(f"**{heading}.** {lesson.question}", width="stretch")
            if not st.context.is_embedded:
                st.button(
                    "Leave the lesson", icon=":material/close:", type="tertiary", on_click=state.leave_lesson
                )
        if not presentation.is_started:
            st.button("I have a prediction: run it", type="primary", on_click=state.start_lesson)


def render_answer(state: PageState[Any]) -> None:
    """Render the current lesson's answer if it applies to the settings, and a link to the next lesson."""
    lesson_name = state.presentation.lesson
    if not lesson_name:
        return
    with st.container(horizontal=True, vertical_alignment="center", key="answer"):
        if state.page.get_fixed_query():
            st.caption("The lesson is about the example. Remove your table to go back to it.")
        elif not state.has_lesson_settings:
            st.caption("The answer holds only for the lesson's own settings.", width="content")
            st.button("Back to the lesson's settings", on_click=state.reset_settings)
        elif state.presentation.shows_answers:
            # Collapsed, so that the charts are read first.
            st.expander("**Answer**", width="stretch").markdown(LESSONS[lesson_name].answer)
        if next_lesson := get_next_lesson(lesson_name):
            _render_lesson_link(next_lesson, "Next lesson", state.presentation.shows_answers)


def render_share_panel(state: PageState[Any]) -> None:
    """Render a link to the current settings, with options that hide the answers, controls or menu."""
    path, settings_type = state.page.path, state.page.settings_type
    schemas = settings_type.get_field_schemas()
    shared_arguments: dict[str, Any] = {"on_change": state.mark_dirty, "persist_state": "session"}
    st.caption(
        "The address bar always holds this view. This link can also hide things, for homework or slides."
    )
    # The key depends on the current link, so that answers which that link hides start hidden.
    hides_answers = st.toggle(
        "Hide the verdict, the notes and the answers",
        value=not state.presentation.shows_answers,
        key=f"{path}-share-answers-{state.presentation.shows_answers}",
        **shared_arguments,
    )
    visible_fields = st.multiselect(
        "Show only these controls",
        settings_type.get_control_fields(),
        format_func=lambda field_name: schemas[field_name]["title"],
        key=f"{path}-share-show",
        placeholder="All of them",
        **shared_arguments,
    )
    is_embedded = st.toggle("For an iframe: no menu", key=f"{path}-share-embed", **shared_arguments)
    lesson_name = state.presentation.lesson if state.has_lesson_settings else None
    if state.presentation.lesson and not lesson_name:
        st.caption("The settings have changed, so this link leaves out the lesson.")
    presentation = Presentation(
        lesson_name,
        is_started=False,
        shows_answers=not hides_answers,
        visible_fields=tuple(visible_fields) or None,
    )
    query = replace(state, presentation=presentation).to_query()
    if is_embedded:
        query["embed"] = "true"
    st.code(f"{st.context.url}?{urlencode(query)}", language=None, wrap_lines=True)
