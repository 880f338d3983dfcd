"""The Your data page's upload panel. An uploaded file is stored only in its session's memory."""

import gc
import re
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import streamlit as st
from streamlit.typing import UploadedFile

from prsgd_core import SettingsError, TableProblem
from prsgd_core.facade.tables import EncodingError, Sheet, SheetError, read_sheet
from prsgd_ui.page_model.exports import to_excel_csv
from prsgd_ui.page_model.links import SettingsPair
from prsgd_ui.page_model.number_input import parse_number
from prsgd_ui.page_model.page import Page
from prsgd_ui.pages.your_data.fit_table import build_coefficient_export, replace_fields_with_labels
from prsgd_ui.pages.your_data.model_choices import (
    ModelChoices,
    TableSchema,
    make_default_choices,
    transfer_choices,
)
from prsgd_ui.pages.your_data.page import YourDataPage, load_example_table
from prsgd_ui.server.limits import get_limits
from prsgd_ui.streamlit_app.internals import close_session_after_disconnect, free_uploaded_files
from prsgd_ui.streamlit_app.session import get_session_id
from prsgd_ui.streamlit_app.state import PageState

_FILE_EXTENSIONS = ["csv", "tsv", "txt", "xlsx", "xls", "parquet"]
_ENCODING_LABELS = {
    "utf-8": "Unicode",
    "utf-16": "Unicode",
    "cp1252": "Western",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "mac-roman": "Western, Mac",
    "cp850": "Western, DOS",
}
_DECIMAL_LABELS = {None: "automatic", ".": "point", ",": "comma"}
_MAX_FULL_SIZE_TABLES = 3


class _RequestedModel(NamedTuple):
    choices: ModelChoices
    schema: TableSchema


@dataclass(eq=False)
class _Upload:
    """An uploaded file and its latest reading. `table` and `schema` are None if that reading failed."""

    name: str
    content: bytes
    table: Sheet | None = None
    schema: TableSchema | None = None
    sheet_names: tuple[str, ...] = ()
    has_encoding_error: bool = False
    # The latest choices and the reading that they were made on. Reading options do not overwrite them,
    # so a return to that reading restores them all.
    requested: _RequestedModel | None = None

    @property
    def size(self) -> int:
        """The cell count, or the file's size in float64 values if that is larger."""
        return max(len(self.content) // 8, self.table.cells.size if self.table else 0)


# Parsing needs many times a file's size in memory, so only one session parses at a time.
_PARSE_LOCK = threading.Lock()
_UPLOADS_BY_SESSION: WeakValueDictionary[str, _Upload] = WeakValueDictionary()


def _register_upload(session_id: str, upload: _Upload) -> bool:
    """Make `upload` the session's only upload. Return False if it would exceed the server's cell limit."""
    gc.collect()  # Reference cycles keep closed sessions' uploads alive.
    others_size = sum(other.size for other_id, other in _UPLOADS_BY_SESSION.items() if other_id != session_id)
    if others_size + upload.size > _MAX_FULL_SIZE_TABLES * get_limits().table_cells:
        return False
    _UPLOADS_BY_SESSION[session_id] = upload
    return True


def _get_control(parameter: str) -> Any:
    return st.session_state[f"data-{parameter}"]


def _set_controls(**values: Any) -> None:
    for parameter, value in values.items():
        st.session_state[f"data-{parameter}"] = list(value) if isinstance(value, tuple) else value


def _get_choices(schema: TableSchema) -> ModelChoices:
    response, model = _get_control("response"), _get_control("model")
    classes = schema.get_classes(response, model)
    positive = None
    if classes:
        positive = _get_control("positive") if _get_control("positive") in classes else classes[1]
    return ModelChoices(
        response, model, positive, tuple(_get_control("features")), tuple(_get_control("exclude"))
    )


def _set_problem(state: PageState[Any], problem: TableProblem | None) -> None:
    """Show `problem`, or the example if it is None."""
    page: Page[Any] = YourDataPage(problem, get_session_id() if problem else "")
    requested = state.settings.requested.replace(uploaded=problem.population.d if problem else 0)
    error_messages = []
    try:
        page.build_requests(SettingsPair.from_requested(requested).resolved)
    except SettingsError as error:  # Sizes that were valid for the previous table may exceed a limit.
        requested = requested.replace(n=None, replications=None, burn_in=None)
        page.build_requests(SettingsPair.from_requested(requested).resolved)
        error_messages = [f"{error} The burn-in, n and the replications now follow the table."]
    state.page = page
    state.settings = SettingsPair.from_requested(requested)
    state.error_messages = error_messages
    state.is_blocked = False
    state.mark_dirty()


def _show_error(state: PageState[Any], error: SettingsError) -> None:
    _set_problem(state, None)
    state.error_messages = replace_fields_with_labels(str(error)).split("\n")
    state.is_blocked = True


def _fit_table(state: PageState[Any], upload: _Upload, choices: ModelChoices) -> None:
    """Set the controls to `choices`, and show that fit or its errors."""
    settings = asdict(choices)
    _set_controls(**settings)
    for parameter in ("features", "exclude"):
        settings[parameter] = tuple(name for name in settings[parameter] if name != choices.response) or None
    settings |= {parameter: _get_control(parameter) for parameter in ("decimal", "sheet", "encoding")}
    try:
        settings["penalty"] = parse_number("penalty", _get_control("penalty").strip() or "0")
        with _PARSE_LOCK:
            problem = TableProblem(path=upload.name, data=upload.table, **settings)
        _set_problem(state, problem)
    except SettingsError as error:
        _show_error(state, error)


def _on_model_change(state: PageState[Any], is_new_response: bool = False) -> None:
    upload = st.session_state["upload"]
    if upload is None or upload.schema is None:  # An earlier callback of this request discarded the table.
        return
    choices = _get_choices(upload.schema)
    if is_new_response:
        choices = choices.select_response(choices.response, upload.schema)
    upload.requested = _RequestedModel(choices, upload.schema)
    _fit_table(state, upload, choices)


def _on_response_change(state: PageState[Any]) -> None:
    _on_model_change(state, is_new_response=True)


def _parse_upload(upload: _Upload) -> TableSchema:
    """Read the file with the current reading options, or raise `SettingsError`."""
    upload.table = None
    upload.schema = None
    upload.has_encoding_error = False
    with _PARSE_LOCK:
        try:
            table = read_sheet(
                upload.content, get_limits().table_limits, "", _get_control("sheet"), _get_control("encoding")
            )
            upload.sheet_names = table.sheet_names
            _set_controls(sheet=table.name, encoding=table.encoding)
            schema = TableSchema.from_sheet(table, _get_control("decimal"))
            upload.table = table
            upload.schema = schema
        except SheetError as error:
            upload.sheet_names = error.sheet_names
            raise
        except EncodingError:
            upload.has_encoding_error = True
            raise
        finally:  # A file that fails to parse also stays in memory.
            if not _register_upload(get_session_id(), upload):
                st.session_state["upload"] = None
                raise SettingsError(
                    "This server is full of other users' tables; try again later, or with fewer rows."
                )
    return schema


def _on_reading_change(state: PageState[Any]) -> None:
    """Read the file again, keep the choices that still apply, and report the others."""
    upload = st.session_state["upload"]
    try:
        schema = _parse_upload(upload)
    except SettingsError as error:
        _show_error(state, error)
        return
    if upload.requested is None:
        upload.requested = _RequestedModel(make_default_choices(schema), schema)
    choices, dropped_choices = transfer_choices(upload.requested.choices, upload.requested.schema, schema)
    _fit_table(state, upload, choices)
    state.error_messages = [
        *(replace_fields_with_labels(dropped.format_message()) for dropped in dropped_choices),
        *state.error_messages,
    ]


def _on_upload(state: PageState[Any], uploader_key: str) -> None:
    """Move the file into session state, since the uploader loses it on navigation to another page."""
    file = st.session_state[uploader_key]
    # After an interaction that precedes the new uploader's rendering, the old one reports its freed file.
    if not isinstance(file, UploadedFile):
        return
    # The name only labels the downloads; with `data` given, no path is read.
    st.session_state["upload"] = _Upload(re.split(r"[/\\]", file.name)[-1], file.getvalue())
    st.session_state["upload_count"] += 1
    free_uploaded_files()
    close_session_after_disconnect(lambda: setattr(state, "page", YourDataPage()))
    _set_controls(sheet=None, encoding=None, decimal=None, penalty="0")
    _on_reading_change(state)


def _on_remove(state: PageState[Any]) -> None:
    st.session_state["upload"] = None
    _set_problem(state, None)


def _make_widget_arguments(
    state: PageState[Any], parameter: str, on_change: Callable[[PageState[Any]], None] = _on_model_change
) -> dict[str, Any]:
    """Return the widget arguments for a `TableProblem` parameter."""
    declaration = TableProblem.get_field_schemas()[parameter]
    return {
        "label": declaration["title"],
        "help": declaration["description"],
        "key": f"data-{parameter}",
        "on_change": on_change,
        "args": (state,),
        "persist_state": "session",
    }


def _render_file_controls(state: PageState[Any], upload: _Upload) -> None:
    encoding = _get_control("encoding")
    if upload.sheet_names:
        arguments = _make_widget_arguments(state, "sheet", _on_reading_change)
        st.selectbox(options=upload.sheet_names, width=200, **arguments)
    elif encoding or upload.has_encoding_error:
        labels = dict(_ENCODING_LABELS)
        if encoding:
            labels.setdefault(encoding, "Unicode")
        st.selectbox(
            options=labels,
            format_func=lambda name: f"{name} ({labels[name]})",
            index=0 if encoding else None,
            placeholder="automatic",
            width=200,
            **_make_widget_arguments(state, "encoding", _on_reading_change),
        )
    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.text(upload.name)
        st.button("Remove", icon=":material/close:", on_click=_on_remove, args=(state,))


def _render_model_controls(state: PageState[Any], schema: TableSchema) -> None:
    names = schema.column_names
    models = TableProblem.get_field_schemas()["model"]["enum"]
    st.selectbox(options=names, width=190, **_make_widget_arguments(state, "response", _on_response_change))
    st.selectbox(options=models, width=120, **_make_widget_arguments(state, "model"))
    if classes := schema.get_classes(_get_control("response"), _get_control("model")):
        st.selectbox(options=classes, width=130, **_make_widget_arguments(state, "positive"))
    st.multiselect(options=names, placeholder="All that suit", **_make_widget_arguments(state, "features"))
    st.multiselect(options=names, placeholder="None", **_make_widget_arguments(state, "exclude"))
    st.text_input(placeholder="0", autocomplete="off", width=90, **_make_widget_arguments(state, "penalty"))
    st.selectbox(
        options=_DECIMAL_LABELS,
        format_func=lambda mark: _DECIMAL_LABELS[mark],
        placeholder="automatic",
        width=130,
        **_make_widget_arguments(state, "decimal", _on_reading_change),
    )


def render_upload_panel(state: PageState[Any]) -> None:
    """Render the uploader, the current file's controls, and the coefficients' download button."""
    upload = st.session_state.get("upload")
    # A new key clears the uploader.
    uploader_key = f"data-file-{st.session_state.setdefault('upload_count', 0)}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Another table" if upload else "Your table, with a header row"
        st.file_uploader(
            label, _FILE_EXTENSIONS, key=uploader_key, on_change=_on_upload, args=(state, uploader_key)
        )
        if upload:
            _render_file_controls(state, upload)
        if not state.is_blocked and isinstance(state.page, YourDataPage):
            content = to_excel_csv(build_coefficient_export(state.page.upload or load_example_table()))
            st.download_button(
                "Coefficients (CSV)", content, "coefficients.csv", "text/csv", on_click="ignore"
            )
    if upload and upload.schema:
        with st.container(horizontal=True):
            _render_model_controls(state, upload.schema)
