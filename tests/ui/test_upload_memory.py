"""Uploads are held in memory only, and their total size is limited."""

import tempfile

from starlette.requests import Request

from prsgd_core.tables.reading import TableLimits, read_sheet
from prsgd_ui.server.limits import ServerLimits
from prsgd_ui.streamlit_app import upload
from prsgd_ui.streamlit_app.internals import keep_uploads_in_memory
from support.websocket_client import run_in_thread


def test_a_large_upload_is_not_spooled_to_disk(monkeypatch):
    content = b"1,2\n" * 2**20
    part_header = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="table.csv"\r\n\r\n'

    async def receive_body():
        return {"type": "http.request", "body": part_header + content + b"\r\n--edge--\r\n"}

    async def parse_form():
        scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data; boundary=edge")]}
        async with Request(scope, receive_body).form() as form:
            return await form["file"].read()

    monkeypatch.delattr(tempfile, "TemporaryFile")
    keep_uploads_in_memory()
    assert run_in_thread(parse_form()) == content


def test_the_total_cell_count_is_limited_and_each_session_has_one_upload(monkeypatch):
    monkeypatch.setattr(upload, "get_limits", lambda: ServerLimits(table_cells=700))
    table = read_sheet(b"x,y,z\n" + b"1,2,3\n" * 200, TableLimits())
    uploads = {session_id: upload._Upload("table.csv", b"", table) for session_id in "abcd"}
    accepted = {
        session_id: upload._register_upload(session_id, uploads[session_id]) for session_id in uploads
    }
    assert accepted == {"a": True, "b": True, "c": True, "d": False}

    replacement = upload._Upload("table.csv", b"", table)
    assert upload._register_upload("a", replacement)
    assert not upload._register_upload("d", uploads["d"])
    del uploads["b"]
    assert upload._register_upload("d", uploads["d"])
