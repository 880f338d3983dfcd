"""Send a page's content to the browser, and update it while the simulations run.

The browser polls once it has rendered the last payload, so a slow one builds no backlog, and a closed one
lets its subscription expire. The payload's types mirror `StreamlitPayload` in frontend/payload.d.ts.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict
from urllib.parse import urlencode

import streamlit as st

from prsgd_ui.assets import bundle_component, read_asset
from prsgd_ui.page_model.previews import build_previews
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.plotting import palette
from prsgd_ui.plotting.charts import Json
from prsgd_ui.plotting.formatting import format_duration
from prsgd_ui.server.content_cache import get_content_json, get_previews_json
from prsgd_ui.server.service import get_scheduler
from prsgd_ui.streamlit_app.page_run import PageRun, have_all_succeeded
from prsgd_ui.streamlit_app.plotly_script import get_plotly_url
from prsgd_ui.streamlit_app.presentation import Presentation
from prsgd_ui.streamlit_app.state import PageState

_COMPONENT = st.components.v2.component(
    "prsgd_page_content",
    js=bundle_component("streamlit/page-content.js"),
    css=read_asset("styles/page-content.css"),
    isolate_styles=False,  # Plotly adds its styles to the document's head.
)
_COMPILING_MESSAGE = (
    "Preparing the simulator. The first start on a machine compiles it, which takes 5 to 20 seconds."
)
_QUEUE_FULL_MESSAGE = "The queue is full. This page will keep trying."
_POLL_MS_PER_WAITING_SESSION = 300
_MAX_POLL_MS = 2500
# A page with no data yet polls at _FAST_POLL_MS for its first _FAST_POLL_SECONDS.
_FAST_POLL_MS = 150
_FAST_POLL_SECONDS = 3

type _Outputs = Sequence[SimulationOutput[Any]]


class SimulationStatus(TypedDict):
    running: bool
    fraction: float
    text: str


class PollingStatus(SimulationStatus):
    pause: int  # The polling interval in milliseconds.
    age: float  # The seconds since the settings changed.


class SliderPayload(TypedDict, total=False):
    slider: Json
    family: str  # Identifies the settings apart from the slider's value.
    has_previews: bool
    eager: bool  # Whether to request previews before the slider is hovered or focused.
    previews: str


class StreamlitPayload(SliderPayload):
    colours: Mapping[str, str]
    dark: Mapping[str, str]
    board: str  # The page content as JSON.
    status: PollingStatus
    query: str  # The query string to write to the URL, or "" if the URL is current.
    heard: float | None  # The stamp of the last client update received.
    resets: int
    page: str
    view: str  # `PageRun.content_id`.
    given: str  # The main settings whose controls are hidden, as text.
    plotly: str


def _get_simulation_status(run: PageRun, outputs: _Outputs, is_subscribed: bool) -> SimulationStatus:
    if not is_subscribed:
        return SimulationStatus(running=True, fraction=0, text=_QUEUE_FULL_MESSAGE)
    for output in outputs:
        if output.error_message:
            return SimulationStatus(running=False, fraction=1, text=output.error_message)
    if all(output.done for output in outputs):
        return SimulationStatus(running=False, fraction=1, text="")
    if any(job.is_compiling for job in run.jobs):
        return SimulationStatus(running=True, fraction=0, text=_COMPILING_MESSAGE)
    progress = run.estimate_progress()
    text = f"Simulating, about {format_duration(progress.remaining_seconds)} left"
    return SimulationStatus(running=True, fraction=progress.completed_fraction, text=text)


def _build_polling_status(run: PageRun, outputs: _Outputs, is_subscribed: bool) -> PollingStatus:
    age_seconds = time.monotonic() - run.start_time
    has_data = bool(outputs) and outputs[0].data is not None
    if is_subscribed and not has_data and age_seconds < _FAST_POLL_SECONDS:
        poll_ms = _FAST_POLL_MS
    else:
        poll_ms = min(_POLL_MS_PER_WAITING_SESSION * max(get_scheduler().waiting_count, 1), _MAX_POLL_MS)
    return {**_get_simulation_status(run, outputs, is_subscribed), "pause": poll_ms, "age": age_seconds}


def _build_slider_payload(
    run: PageRun, outputs: _Outputs, presentation: Presentation, are_previews_requested: bool
) -> SliderPayload:
    """Return the page's slider if it is visible, with its previews if they are requested and ready."""
    slider = run.page.build_slider(run.settings)
    if not slider or slider.key not in presentation.get_visible_fields(run.page):
        return {}
    other_values = tuple((name, value) for name, value in run.settings if name != slider.key)
    cache_key = (run.page.path, other_values, run.pinned_settings)
    payload = SliderPayload(
        slider=slider.to_json(presentation.shows_answers),
        family=str(hash((cache_key, presentation.shows_answers))),
        has_previews=have_all_succeeded(outputs),
        eager=not get_scheduler().is_under_load,  # Previews cost about ten times as much as the content.
    )
    if payload["has_previews"] and are_previews_requested:
        payload["previews"] = get_previews_json(
            lambda: build_previews(run.page, run.settings, *run.split_outputs(outputs)),
            cache_key,
            presentation.shows_answers,
        )
    return payload


def _encode_content(run: PageRun, outputs: _Outputs, shows_answers: bool) -> str:
    is_public = run.page is PAGES.get(run.page.path)  # An upload or an opened file has its own instance.
    is_cacheable = is_public and have_all_succeeded(outputs)
    return get_content_json(
        lambda: run.page.build_content_with_pin(run.settings, *run.split_outputs(outputs)),
        (run.page.path, run.settings, run.pinned_settings) if is_cacheable else None,
        shows_answers,
    )


@st.fragment
def render_live_content(state: PageState[Any], run: PageRun) -> None:
    """Send the current content to the browser, which polls this fragment until the jobs end."""
    if state.sync.is_dirty:  # A client update reruns only this fragment, but changes the whole page.
        st.rerun()
    if run.has_rendered:
        state.write_url()
    is_subscribed = run.subscribe()
    run.has_rendered = True
    run.wait_for_first_output()
    outputs = run.get_outputs()

    component_key = f"content-{run.page.path}"
    content_json = _encode_content(run, outputs, state.presentation.shows_answers)
    are_previews_requested = bool(st.session_state.get(component_key, {}).get("previews"))
    visible_fields = state.presentation.get_visible_fields(run.page)
    hidden_fields = [name for name in run.settings.MAIN_FIELDS if name not in visible_fields]
    payload: StreamlitPayload = {
        **_build_slider_payload(run, outputs, state.presentation, are_previews_requested),
        "colours": palette.THEME["colours"],
        "dark": palette.THEME["dark"],
        "board": content_json,
        "status": _build_polling_status(run, outputs, is_subscribed),
        "query": "" if state.is_url_current else urlencode(state.to_query()),
        "heard": state.sync.acknowledged_stamp,
        "resets": state.sync.reset_count,
        "page": run.page.path,
        "view": run.content_id,
        "given": run.settings.format_fields(hidden_fields),
        "plotly": get_plotly_url(),
    }

    def on_client_update() -> None:
        match st.session_state[component_key].get("choose"):
            case {"values": dict(values), "stamp": float(stamp)}:
                state.apply_client_update(values, stamp)

    _COMPONENT(
        key=component_key,
        data=payload,
        on_poll_change=lambda: None,
        on_previews_change=lambda: None,
        on_choose_change=on_client_update,
    )
