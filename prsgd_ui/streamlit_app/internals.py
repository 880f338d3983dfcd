"""Every use of Streamlit's and Starlette's private APIs. Both libraries are pinned for this reason."""

import asyncio
import gc
from collections.abc import Callable
from typing import Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit import config, runtime
from streamlit.config_option import ConfigOption
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SafeSessionState

DEFAULT_UPLOAD_MEGABYTES = 10
# A disconnected session is closed at its sixth check, after most of server.disconnectedSessionTTL. Until
# then the browser may reconnect, and after the TTL the session can no longer be closed.
_CHECKS_PER_TTL = 8
_MAX_DISCONNECTED_CHECKS = 5


def limit_upload_size() -> None:
    """Lower the default of server.maxUploadSize. Call it after Streamlit has read its config.

    The bundled config.toml or an environment variable would override the host's config file,
    `st.set_option` rejects this option, and only the browser enforces `st.file_uploader`'s limit.
    """

    def set_default_size() -> None:
        if not config.is_manually_set("server.maxUploadSize"):
            config.set_option(
                "server.maxUploadSize", DEFAULT_UPLOAD_MEGABYTES, ConfigOption.STREAMLIT_DEFINITION
            )

    # Streamlit resets every option whenever a config file changes.
    config.on_config_parsed(set_default_size, force_connect=True)
    set_default_size()


def keep_uploads_in_memory() -> None:
    """Prevent Starlette from spooling an upload over 1 MB to a temporary file.

    Streamlit parses the request itself, and `Request.form` has no argument for this.
    """
    MultiPartParser.spool_max_size = 2**40


def make_callbacks_uninterruptible() -> None:
    """Let all of a request's callbacks finish before a newer request interrupts its script run.

    Streamlit interrupts at any access to `st.session_state`, even in a callback, and never retries the
    callback. A second quick update would lose the first, and a click would leave an upload partly parsed.
    """
    run_callbacks = SafeSessionState.on_script_will_rerun

    def run_callbacks_uninterrupted(session: SafeSessionState, *arguments: Any, **keywords: Any) -> None:
        yield_callback = session._yield_callback
        vars(session)["_yield_callback"] = lambda: None
        try:
            run_callbacks(session, *arguments, **keywords)
        finally:
            vars(session)["_yield_callback"] = yield_callback

    SafeSessionState.on_script_will_rerun = run_callbacks_uninterrupted  # type: ignore[method-assign, assignment]


def free_uploaded_files() -> None:
    """Free this session's uploaded files, which Streamlit otherwise retains until the session ends."""
    context = get_script_run_ctx()
    if context and runtime.exists():
        runtime.get_instance().uploaded_file_mgr.remove_session_files(context.session_id)


def close_session_after_disconnect(on_close: Callable[[], object]) -> None:
    """Close this session, and call `on_close`, once its tab has stayed disconnected.

    Streamlit closes it only when another session ends. The one public hook, a session cache's
    `on_release`, cannot distinguish a closed tab from a dropped connection.
    """
    context = get_script_run_ctx()
    if context is None or not runtime.exists() or st.session_state.get("is_connection_monitored"):
        return
    st.session_state["is_connection_monitored"] = True
    server = runtime.get_instance()
    # A session may be closed only from the server's event loop.
    loop = asyncio.ensure_future(server.stopped).get_loop()
    interval_seconds = max(st.get_option("server.disconnectedSessionTTL"), 1) / _CHECKS_PER_TTL

    def check_connection(disconnected_count: int) -> None:
        if server.is_active_session(context.session_id):
            loop.call_later(interval_seconds, check_connection, 0)
        elif disconnected_count < _MAX_DISCONNECTED_CHECKS:
            loop.call_later(interval_seconds, check_connection, disconnected_count + 1)
        else:
            server.close_session(context.session_id)
            # Streamlit's loop still references the last session that it served, so clear that state too.
            for key in context.session_state.filtered_state:
                del context.session_state[key]
            context.fragment_storage.clear()
            on_close()
            loop.call_later(interval_seconds, gc.collect)

    loop.call_soon_threadsafe(check_connection, 0)
