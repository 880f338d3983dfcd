"""The built wheel outside the checkout, and Numba's disk cache."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support.servers import start_server, wait_for_render

ROOT = Path(__file__).parents[2]
PROBE_SCRIPT = """
import json, prsgd_ui
from prsgd_core import Experiment, draws
from prsgd_core.engine.loop import advance_batch
a, y = draws(Experiment(n=5, problem={"noise": "heteroskedastic"}, arms=[{}]))
cache_hits = sum(advance_batch.stats.cache_hits.values())
print(json.dumps({"first_response": y[0], "cache_hits": cache_hits, "package_path": prsgd_ui.__file__}))
"""


class ProbeOutput(NamedTuple):
    first_response: float
    cache_hits: int
    package_path: str


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    build_directory = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", build_directory, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(build_directory.glob("*.whl"))) as wheel:
        wheel.extractall(build_directory / "site")
    return build_directory / "site"


def run_python(install_directory, *arguments, **variables):
    """Run Python on the installed wheel with the environment `variables`, and return its output."""
    environment = os.environ | {"PYTHONPATH": str(install_directory)} | variables
    return subprocess.check_output(
        [sys.executable, *arguments], cwd=install_directory.parent, env=environment, text=True
    )


def run_probe(install_directory, **variables):
    output = ProbeOutput(**json.loads(run_python(install_directory, "-c", PROBE_SCRIPT, **variables)))
    assert Path(output.package_path).is_relative_to(install_directory)
    return output


def test_the_wheel_serves_the_app_and_runs_an_experiment_file(install_directory, page, tmp_path):
    page_scripts = list(install_directory.glob("prsgd_ui/site/pages/*.py"))
    assert len(page_scripts) == len(list(ROOT.glob("pages/*.py")))
    # The server starts with an empty cache, and the command then reuses the kernels that it compiled.
    cache_directory = str(tmp_path / "cache")
    with start_server(PYTHONPATH=str(install_directory), NUMBA_CACHE_DIR=cache_directory) as server:
        page.goto(f"{server.url}/?n=1000&replications=8")
        page.get_by_text("compiles").wait_for()
        assert "below the threshold" in wait_for_render(page)
        # The font is set by the packaged theme.
        assert "Serif" in page.locator("h1").evaluate("heading => getComputedStyle(heading).fontFamily")

    path = tmp_path / "experiment.toml"
    path.write_text('n = 500\n[problem]\nkind = "breast_cancer"\n[[arms]]')
    output = run_python(install_directory, "-m", "prsgd_ui", "run", path, NUMBA_CACHE_DIR=cache_directory)
    assert output.startswith("arm,n,diverged")


def test_the_cache_is_reused_until_a_kernel_dependency_changes(install_directory, tmp_path):
    cold = run_probe(install_directory, NUMBA_CACHE_DIR=str(tmp_path))
    warm = run_probe(install_directory, NUMBA_CACHE_DIR=str(tmp_path))
    assert (cold.cache_hits, warm.cache_hits) == (0, 1)
    assert warm.first_response == cold.first_response

    rng_path = install_directory / "prsgd_core/kernel/rng.py"
    original_source = rng_path.read_bytes()
    edited_source = original_source.replace(b"9, 11, 24", b"9, 12, 24")  # One of SFC64's shifts.
    assert edited_source != original_source
    rng_path.write_bytes(edited_source)
    try:
        edited = run_probe(install_directory, NUMBA_CACHE_DIR=str(tmp_path))
    finally:
        rng_path.write_bytes(original_source)
    assert edited.first_response != cold.first_response


def test_the_kernel_runs_without_a_cache_directory(install_directory):
    # The only enabled locator needs NUMBA_CACHE_DIR, which is empty.
    variables = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert run_probe(install_directory, **variables).cache_hits == 0
