"""The uploader that opens an experiment file in the Explorer."""

from typing import Any

import streamlit as st

from prsgd_core import Experiment, SettingsError
from prsgd_ui.page_model.links import SettingsPair
from prsgd_ui.pages.opened_file import OpenedFilePage
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings
from prsgd_ui.streamlit_app.state import PageState

_UPLOADER_KEY = "experiment-file"


def _on_upload(state: PageState[Any]) -> None:
    """Set the controls to the file's experiment or, if they cannot express it, show it as its own page."""
    state.close_file()
    file = st.session_state[_UPLOADER_KEY]
    if file is None:
        return
    try:
        experiment = Experiment.from_toml_bytes(file.getvalue())
        if settings := ExplorerSettings.from_experiment(experiment):
            state.settings = SettingsPair.from_explicit(settings)
        else:
            state.file_page = OpenedFilePage(experiment)
    except SettingsError as error:
        state.error_messages = [f"In the file: {line}" for line in str(error).split("\n")]


def render_experiment_opener(state: PageState[Any]) -> None:
    st.file_uploader(
        "Open an experiment (TOML)", "toml", key=_UPLOADER_KEY, on_change=_on_upload, args=(state,)
    )
