"""Start Streamlit's server, and apply the host's settings to it."""

import os
import runpy
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import streamlit as st

from prsgd_ui.server.limits import ENVIRONMENT_PREFIX
from prsgd_ui.streamlit_app.internals import (
    keep_uploads_in_memory,
    limit_upload_size,
    make_callbacks_uninterruptible,
)


def run_server(address: str, port: int | None) -> None:
    """Run `python -m streamlit run server.py` in this process, until it is stopped."""
    package_directory = Path(__file__).parents[1]
    script_directory = package_directory / "site"  # In a wheel.
    if not script_directory.is_dir():
        script_directory = package_directory.parent  # In a checkout.
    options = [f"--server.address={address}", "--server.showEmailPrompt=false"]
    if port:
        options.append(f"--server.port={port}")
    sys.argv[1:] = ["run", str(script_directory / "server.py"), *options]
    runpy.run_module("streamlit", run_name="__main__")


def _export_boolean_secrets() -> None:
    """Copy the boolean PRSGD_* secrets to the environment. Streamlit copies only strings and numbers."""
    with suppress(FileNotFoundError):  # There is no secrets file.
        for name, value in st.secrets.items():
            if name.startswith(ENVIRONMENT_PREFIX) and isinstance(value, bool):
                os.environ[name] = str(value).lower()


@cache
def configure_server() -> None:
    """Apply the secrets and patch uploads and callbacks. Call it after Streamlit has read its config."""
    _export_boolean_secrets()
    limit_upload_size()
    keep_uploads_in_memory()
    make_callbacks_uninterruptible()


def get_listening_url() -> str:
    """Return the URL of the socket that the server is bound to, which may differ from its public URL."""
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    address = st.get_option("server.address") or "0.0.0.0"
    host = f"[{address}]" if ":" in address else address
    base_path = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{host}:{st.get_option('server.port')}/{base_path}".rstrip("/")
