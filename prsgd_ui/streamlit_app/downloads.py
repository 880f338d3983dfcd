"""The buttons that download a page's table, experiment files and script."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from prsgd_ui.page_model.exports import to_excel_csv
from prsgd_ui.server.service import get_scheduler
from prsgd_ui.streamlit_app.page_run import PageRun, have_all_succeeded

_PINNED_NAME = "pinned"
_TABLE_TIMEOUT_SECONDS = 55


def _render_button(label: str, build_file: Callable[[], str | bytes], file_name: str, mime_type: str) -> None:
    st.download_button(
        label,
        build_file,
        file_name,
        mime_type,
        key=f"download-{file_name}",
        on_click="ignore",
        width="stretch",
    )


def render_experiment_downloads(run: PageRun) -> list[str]:
    """Render a button for each experiment file and one for the script. Return the experiments' file names."""
    pinned_experiments = {_PINNED_NAME: run.all_requests[-1].experiment} if run.pinned_settings else {}
    experiments = run.page.build_experiments(run.settings) | pinned_experiments
    file_names = []
    for name, experiment in experiments.items():
        label = "Experiment (TOML)" if len(experiments) == 1 else f"Experiment: {name} (TOML)"
        file_name = f"{name.replace(' ', '-')}.toml"
        _render_button(label, experiment.to_toml, file_name, "application/toml")
        file_names.append(file_name)
    _render_button(
        "Python snippet",
        lambda: run.page.build_script(run.settings, pinned_experiments),
        f"{run.page.path}.py",
        "text/x-python",
    )
    return file_names


def _build_summary_csv(run: PageRun) -> bytes:
    """Wait for the jobs and return the complete table. Raises RuntimeError instead of returning a part."""
    get_scheduler().wait_for_jobs(run.jobs, _TABLE_TIMEOUT_SECONDS)
    outputs = run.get_outputs()
    if not have_all_succeeded(outputs):
        raise RuntimeError(f"The run failed, or did not finish within {_TABLE_TIMEOUT_SECONDS} s.")
    outputs_by_name, pinned = run.split_outputs(outputs)
    tables = [run.page.build_table(run.settings, outputs_by_name)]
    if pinned:
        first_request_name = next(iter(run.page.build_requests(pinned.settings)))
        rows = run.page.build_table(pinned.settings, {first_request_name: pinned.output})
        tables.append(rows.assign(run=_PINNED_NAME, arm=f"{_PINNED_NAME}: " + rows["arm"]))
    return to_excel_csv(pd.concat(tables))


def render_table_download(run: PageRun) -> None:
    """Render the button for the summary table, which is built on a click."""
    _render_button("Summary (CSV)", lambda: _build_summary_csv(run), f"{run.page.path}.csv", "text/csv")
