"""The session state that all pages share."""

import uuid

import streamlit as st


def get_session_id() -> str:
    """Return the id under which this session subscribes to jobs and owns uploads."""
    return st.session_state.setdefault("session_id", uuid.uuid4().hex)


def get_saved_queries() -> dict[str, str]:
    """Return each page's last query string by path, excluding lessons and other guided links."""
    return st.session_state.setdefault("saved_queries", {})


def register_streamlit_pages(pages_by_path: dict[str, st.Page]) -> None:
    """Store this run's pages for `get_streamlit_page`."""
    st.session_state["streamlit_pages"] = pages_by_path


def get_streamlit_page(path: str) -> st.Page:
    """Return the target for an `st.page_link` to `path`."""
    return st.session_state["streamlit_pages"][path]
