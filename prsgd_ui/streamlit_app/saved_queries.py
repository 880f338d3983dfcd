"""Copy each page's query to the tab's sessionStorage, since a reload or a pasted link ends the session."""

import streamlit as st

from prsgd_ui.assets import bundle_component
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.streamlit_app.session import get_saved_queries

_COMPONENT_KEY = "navigation"
_COMPONENT = st.components.v2.component("prsgd_navigation", js=bundle_component("streamlit/navigation.js"))


def _on_queries_restored() -> None:
    """Adopt the browser's stored query for each page for which this session has none."""
    restored_queries = st.session_state[_COMPONENT_KEY].get("earlier")
    if not isinstance(restored_queries, dict):
        return
    for path in PAGES:
        if isinstance(restored_queries.get(path), str):
            get_saved_queries().setdefault(path, restored_queries[path])


@st.fragment
def synchronise_saved_queries(is_guided: bool = False) -> None:
    """Exchange the saved queries with the tab. If `is_guided`, the menu link clears the query."""
    queries = {path: get_saved_queries().get(path) for path in PAGES}
    payload = {"left": queries, "guided": is_guided}  # NavigationPayload in frontend/payload.d.ts.
    _COMPONENT(key=_COMPONENT_KEY, data=payload, on_earlier_change=_on_queries_restored)
