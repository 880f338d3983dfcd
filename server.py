"""The ASGI entry point of `prsgd app`: app.py, with a lifespan hook and cache headers for Plotly's script."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from prsgd_ui.streamlit_app.hosting import configure_server, get_listening_url
from prsgd_ui.streamlit_app.plotly_script import PlotlyCacheMiddleware


@asynccontextmanager
async def run_lifespan(_: st.App) -> AsyncIterator[None]:
    """Configure the server before the first session, and print the URL that it listens on."""
    configure_server()
    print(f"Listening on {get_listening_url()}", flush=True)
    yield


app = st.App("app.py", lifespan=run_lifespan, middleware=[Middleware(PlotlyCacheMiddleware)])
