"""Files and links from release 0.1.0 (commit 1565611) reproduce that release's results."""

import importlib
import json
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest

from prsgd_core import Experiment, simulate
from prsgd_ui.page_model.links import parse_link
from prsgd_ui.pages.menu import PAGES
from prsgd_ui.pages.shared.explorer_settings import ExplorerSettings

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released"
EXPECTED_RESULTS = json.loads((RELEASED_DIRECTORY / "numbers.json").read_text())


def test_names_documented_in_the_release_are_importable():
    documented = {
        "prsgd_core": "Arm Experiment LinearProblem TableProblem construction draws replay simulate",
        "prsgd_core.tuning": "start_up",
        "prsgd_core.predictions": "feedback_bias feedback_prediction operator_factor step_sizes taylor_bias",
        "prsgd_core.plateau": "constant_gain_plateau has_plateau",
    }
    for module, names in documented.items():
        assert all(callable(getattr(importlib.import_module(module), name)) for name in names.split())


def simulate_final_rows(experiment):
    return simulate(experiment).summary().query("n == n.max()")


@pytest.mark.parametrize("name", EXPECTED_RESULTS["files"])
def test_released_file_reproduces_its_results(name):
    rows = simulate_final_rows(Experiment.from_toml(RELEASED_DIRECTORY / name))
    for column, expected in EXPECTED_RESULTS["files"][name].items():
        np.testing.assert_allclose(rows[column], expected, rtol=1e-6)


@pytest.mark.parametrize("link", EXPECTED_RESULTS["links"], ids=lambda link: link.partition("?")[0])
def test_released_link_reproduces_its_nmse(link):
    path, _, query = link.partition("?")
    page = PAGES[path]
    settings_pair, errors = parse_link(page.settings_type, dict(parse_qsl(query)))
    assert not errors
    requests = list(page.build_requests(settings_pair.resolved).values())
    if path in ("intervals", "optimisers"):  # The release made only the first of these pages' requests.
        requests = requests[:1]
    nmse = [simulate_final_rows(request.experiment).nmse for request in requests]
    np.testing.assert_allclose(np.concatenate(nmse), EXPECTED_RESULTS["links"][link], rtol=1e-6)


def test_explorer_restores_its_settings_from_a_released_download():
    settings = ExplorerSettings.from_experiment(
        Experiment.from_toml(RELEASED_DIRECTORY / "explorer_download.toml")
    )
    assert (settings.method, settings.strength, settings.d) == ("sa_ons", 0.5, 3)


def test_released_link_to_the_data_page_restores_its_settings():
    query = "n=auto~20000&replications=auto~384&seed=0&alpha=0.6&uploaded=0&check=67793e"
    settings_pair, errors = parse_link(PAGES["your_data"].settings_type, dict(parse_qsl(query)))
    assert errors == []
    settings = settings_pair.resolved
    assert (settings.alpha, settings.n, settings.replications) == (0.6, 20_000, 384)
