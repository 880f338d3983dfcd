"""Serve the script that ships with Plotly, so that the browser requests nothing from another host."""

from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

import streamlit as st
import streamlit.components.v1
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FILE_NAME = "plotly.min.js"


@st.cache_resource(show_spinner=False)
def get_plotly_url() -> str:
    """Return the script's relative URL. Declaring its directory as a component makes Streamlit serve it."""
    directory = str(files("plotly") / "package_data")
    component = streamlit.components.v1.declare_component("plotly", path=directory)
    return f"component/{component.name}/{_FILE_NAME}?version={version('plotly')}"


@dataclass
class PlotlyCacheMiddleware:
    """ASGI middleware that lets browsers cache Plotly's 5 MB script, for which Streamlit sets no max-age."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cache_header(message: Message) -> None:
            if message.get("status") == 200:
                MutableHeaders(scope=message)["Cache-Control"] = "public, max-age=31536000, immutable"
            await send(message)

        is_plotly = scope.get("path", "").endswith(_FILE_NAME)
        await self.app(scope, receive, send_with_cache_header if is_plotly else send)
