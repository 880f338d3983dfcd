"""The app's entry point, which app.py and every script in the top-level pages/ call."""

from functools import partial
from typing import Any

import streamlit as st

from prsgd_ui.assets import ICON
from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.menu import HOME_PAGE, MENU, PAGES
from prsgd_ui.pages.your_data.page import YourDataPage
from prsgd_ui.streamlit_app.experiment_opener import render_experiment_opener
from prsgd_ui.streamlit_app.hosting import configure_server
from prsgd_ui.streamlit_app.page_shell import LESSONS_PATH, render_lessons_page, render_page
from prsgd_ui.streamlit_app.session import register_streamlit_pages
from prsgd_ui.streamlit_app.upload import render_upload_panel


def _make_streamlit_page(page: Page[Any]) -> st.Page:
    render = partial(
        render_page,
        page,
        render_upload_panel=render_upload_panel if isinstance(page, YourDataPage) else None,
        render_file_opener=render_experiment_opener if page is HOME_PAGE else None,
    )
    return st.Page(render, title=page.title, url_path=page.path, default=page is HOME_PAGE)


def render_app() -> None:
    """Render the menu and the page that the URL selects."""
    configure_server()
    st.set_page_config(page_icon=ICON, layout="wide")
    streamlit_pages = {path: _make_streamlit_page(page) for path, page in PAGES.items()}
    register_streamlit_pages(streamlit_pages)
    menu = {heading: [streamlit_pages[page.path] for page in pages] for heading, pages in MENU.items()}
    lessons_page = st.Page(render_lessons_page, title="Lessons", url_path=LESSONS_PATH)
    menu[""].insert(MENU[""].index(HOME_PAGE) + 1, lessons_page)
    st.navigation(menu, position="top").run()
