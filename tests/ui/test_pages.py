"""The contract of `Page`, which every page must meet."""

import json
from pathlib import Path

import numpy as np
import pytest

from prsgd_core import simulate
from prsgd_ui.page_model.requests import SimulationOutput
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.server.limits import ServerLimits
from support import pages


def select_known_fields(page, **fields):
    """Return those of `fields` that the page's settings have."""
    return {name: value for name, value in fields.items() if name in page.settings_type.model_fields}


def test_each_page_has_a_streamlit_script():
    script_names = {path.stem for path in (Path(__file__).parents[2] / "pages").glob("*.py")}
    assert script_names == {*PAGES, "lessons"} - {"explorer"}


@pytest.mark.parametrize("path", PAGES)
def test_default_content_is_valid_at_every_stage_of_its_runs(path):
    page = PAGES[path]
    settings, outputs, content = pages.render_default_page(page)
    assert all(map(pages.has_data, pages.get_charts(content).values()))
    assert "measuring" not in str(content.headline).lower()
    json.dumps(content.to_json(), allow_nan=False)
    for finished_count in {0, 1} - {len(outputs)}:
        partial_outputs = {
            name: output if index < finished_count else SimulationOutput(None, done=False)
            for index, (name, output) in enumerate(outputs.items())
        }
        json.dumps(page.build_content(settings, partial_outputs).to_json(), allow_nan=False)


@pytest.mark.parametrize("path", [path for path, page in PAGES.items() if page.has_tools])
def test_downloaded_experiments_reproduce_the_table(path):
    page = PAGES[path]
    fields = select_known_fields(page, n=1000, replications=8)
    if path == "paper":
        fields["rerun"] = "stress"
    settings = page.settings_type(**fields).resolve()
    table = page.build_table(settings, pages.run_requests(page, settings))
    rerun_nmse = [
        simulate(experiment).summary().nmse for experiment in page.build_experiments(settings).values()
    ]
    assert sorted(np.concatenate(rerun_nmse)) == sorted(table.nmse.dropna())
    compile(page.build_script(settings), path, "exec")


@pytest.mark.parametrize("path", PAGES)
@pytest.mark.parametrize("method", ["identity", "sa_adagrad"])
@pytest.mark.parametrize("d", [2, 50])
def test_main_controls_stay_within_the_default_budget(path, method, d):
    page = PAGES[path]
    settings = page.settings_type(**select_known_fields(page, method=method, d=d)).resolve()
    assert ServerLimits().describe_exceeded_budget(list(page.build_requests(settings).values())) is None
