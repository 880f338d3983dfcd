"""A session without a browser, which uses Streamlit's websocket protocol on a server from `start_server`."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import connect

from prsgd_ui.pages.menu import HOME_PAGE

_TIMEOUT_SECONDS = 120


def run_in_thread(coroutine):
    """Run `coroutine` in a new thread, since Playwright has an event loop in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


class SessionClient:
    """One session's requests, and the state that the server's responses describe.

    Attributes:
        query_string: The URL's query, as the server last wrote it.
        payload: The content component's last data, or None if the last full run had no content.
        alerts: The text of the alerts since the last full run began.
        errors: The messages of all exceptions and failed simulations.
        upload_limits: The size limit in MB of each uploader received.
    """

    def __init__(self, socket):
        self.query_string = ""
        self.payload = None
        self.alerts = []
        self.errors = []
        self.upload_limits = set()
        self._socket = socket
        self._url_path = ""
        self._script_hash = ""
        self._fragment_id = ""
        self._component_id = ""
        self._previews_family = ""
        self._widget_ids = {}

    async def _send_rerun(self, fragment_id="", widget_state=None):
        message = BackMsg()
        request = message.rerun_script
        request.page_name = self._url_path
        request.query_string = self.query_string
        request.fragment_id = fragment_id
        # Without the hash, Streamlit assumes a change of page and discards the widget states.
        request.page_script_hash = self._script_hash
        if widget_state is not None:
            request.widget_states.widgets.append(widget_state)
        if not fragment_id:
            self.alerts = []
            self.payload = None
        await self._socket.send(message.SerializeToString())

    async def _request_rerun(self, fragment_id="", widget_state=None):
        await self._send_rerun(fragment_id, widget_state)
        await self.receive_run()

    async def receive_run(self):
        """Handle messages until a script run finishes without being interrupted."""
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while True:
                message = ForwardMsg.FromString(await self._socket.recv())
                self._handle_message(message)
                was_interrupted = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
                if message.HasField("script_finished") and not was_interrupted:
                    return

    def _handle_message(self, message):
        if message.HasField("page_info_changed"):
            self.query_string = message.page_info_changed.query_string
        if message.HasField("navigation"):
            self._script_hash = message.navigation.page_script_hash
        element = message.delta.new_element
        match element.WhichOneof("type"):
            case "slider" | "button" as widget_type:
                widget = getattr(element, widget_type)
                self._widget_ids[widget.label] = widget.id
            case "alert":
                self.alerts.append(element.alert.body)
            case "exception":
                self.errors.append(element.exception.message)
            case "file_uploader":
                self.upload_limits.add(element.file_uploader.max_upload_size_mb)
            case "bidi_component" if element.bidi_component.component_name == "prsgd_page_content":
                self._fragment_id = message.delta.fragment_id
                self._component_id = element.bidi_component.id
                self.payload = json.loads(element.bidi_component.json)

    def _find_widget_id(self, label_prefix):
        labels = reversed(self._widget_ids)
        return self._widget_ids[next(label for label in labels if label.startswith(label_prefix))]

    async def open_page(self, page_path=HOME_PAGE.path, query_string=""):
        self._url_path = "" if page_path == HOME_PAGE.path else page_path
        self.query_string = query_string
        self._script_hash = ""
        self._widget_ids = {}
        await self._request_rerun()

    async def move_slider(self, label_prefix, value):
        widget_state = WidgetState(
            id=self._find_widget_id(label_prefix), double_array_value={"data": [value]}
        )
        await self._request_rerun(widget_state=widget_state)

    async def click_button(self, label_prefix):
        widget_state = WidgetState(id=self._find_widget_id(label_prefix), trigger_value=True)
        await self._request_rerun(widget_state=widget_state)

    async def send_trigger(self, event_name, value):
        """Send what the content component's `setTriggerValue` does, without waiting for the response."""
        widget_state = WidgetState(
            id=_make_trigger_id(self._component_id, "events"),
            json_trigger_value=json.dumps([{"event": event_name, "value": value}]),
        )
        await self._send_rerun(self._fragment_id, widget_state)

    async def update_settings(self, **values):
        """Set these fields, as the content's sliders do."""
        await self.send_trigger("choose", {"values": values, "stamp": time.monotonic()})
        await self.receive_run()

    async def fetch_previews(self, is_slider_active=False):
        """Request the slider's previews if a browser would, and return whether they were requested."""
        if not (self.payload and self.payload.get("has_previews")):
            return False
        if self._previews_family == self.payload["family"] or not (is_slider_active or self.payload["eager"]):
            return False
        await self.send_trigger("previews", 1)
        await self.receive_run()
        assert self.payload["previews"]
        self._previews_family = self.payload["family"]
        return True

    @property
    def is_running(self):
        return bool(self.payload and self.payload["status"]["running"])

    @property
    def has_curves(self):
        """Whether the content is final or has an estimate, whose band is the only filled trace."""
        return bool(self.payload) and (not self.is_running or '"toself"' in self.payload["board"])

    async def poll_content(self, timeout_seconds=_TIMEOUT_SECONDS, stop_at_first_curves=False):
        """Poll as the browser does, until the simulations end or the timeout expires."""
        deadline = time.monotonic() + timeout_seconds
        while self.is_running and not (stop_at_first_curves and self.has_curves):
            interval_seconds = self.payload["status"]["pause"] / 1000
            if time.monotonic() + interval_seconds > deadline:
                return
            await asyncio.sleep(interval_seconds)
            await self._request_rerun(self._fragment_id)
        if self.payload and not self.is_running and self.payload["status"]["text"]:
            self.errors.append(self.payload["status"]["text"])


@asynccontextmanager
async def connect_session(server_url):
    """Yield a `SessionClient` with a new session."""
    async with connect(
        f"{server_url.replace('http', 'ws', 1)}/_stcore/stream",
        subprotocols=["streamlit"],
        max_size=None,
        open_timeout=_TIMEOUT_SECONDS,
        ping_interval=None,
        proxy=None,
    ) as socket:
        yield SessionClient(socket)
