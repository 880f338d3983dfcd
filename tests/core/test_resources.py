"""Behaviour under limits on memory, CPU time, file size and cores."""

import json
import os
import subprocess
import sys
import tracemalloc

import pandas as pd
import pytest

from prsgd_core import Experiment, simulate
from prsgd_core.execution.executors import count_available_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The resource limits require Linux.")
# Runs `prsgd run` on each file, with memory and CPU limits relative to the usage after the imports.
RUN_WITH_LIMITS_SCRIPT = """
import json, resource, signal, sys, time, psutil
from typer.testing import CliRunner
from prsgd_core import Experiment, simulate
from prsgd_ui.cli import app

def set_soft_limit(resource_id, soft_limit):
    _, hard_limit = resource.getrlimit(resource_id)
    resource.setrlimit(resource_id, (int(soft_limit), hard_limit))

output_path, *input_paths = sys.argv[1:]
simulate(Experiment(n=10, arms=[{}]))
set_soft_limit(resource.RLIMIT_AS, psutil.Process().memory_info().vms + 400e6)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
set_soft_limit(resource.RLIMIT_FSIZE, 200)
outcomes = {}
for path in input_paths:
    set_soft_limit(resource.RLIMIT_CPU, time.process_time() + 20)
    result = CliRunner().invoke(app, ["run", path, "--out", output_path], catch_exceptions=False)
    outcomes[path] = {"exit_code": result.exit_code, "stderr": result.stderr}
print(json.dumps(outcomes))
"""
# By file name: the content, and a fragment of the expected error message.
FILES = {
    "a long dotted key": ("a." * 20_000 + "a = 1", "more than one dot"),
    "a long quoted key": ('"a" . ' * 800_000 + "a = 1", "more than one dot"),
    "a deep table": ("[" + "a." * 2_000_000 + "a]", "more than one dot"),
    "deep inline tables": ("n = " + "{a = " * 900_000, "nested more than"),
    "deep lists": ("n = " + "[" * 300 + "]" * 300, "nested more than"),
    "deep lists with siblings": ("n = " + "[[1]," * 9000, "not valid TOML"),
    "a long number": ("n = " + "9" * 4_900_000, "100 characters or more"),
    "a long hexadecimal": ("n = 0x" + "f" * 50_000, "100 characters or more"),
    "a long fraction": ("n = 1." + "0_" * 2_000_000 + "0", "100 characters or more"),
    "many tables": ("".join(f"[a{k}]\n" for k in range(400_000)), "25,000 tables"),
    "many dotted keys": ("".join(f"a{k}.b=1\n" for k in range(350_000)), "25,000 tables"),
    "many keys": ("".join(f"a{k}=1\n" for k in range(400_000)), "Unknown key 'a0'"),
    "many values": ("arms = [" + "1," * 2_000_000 + "]", "600,000 values"),
    "many invalid arms": ("arms = [" + "1," * 500_000 + "]", "arms = "),
    "a million replications": ("replications = 1_000_000\n[[arms]]", "not enough memory"),
    "a full disk": ("n = 1000\n[[arms]]", "File too large"),
}


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("resource_limits")
    (directory / "output.csv").write_text("previous content")
    for name, (content, _) in FILES.items():
        (directory / name).write_text(content)
    return directory


@pytest.fixture(scope="module")
def outcomes(working_directory):
    command = [sys.executable, "-c", RUN_WITH_LIMITS_SCRIPT, "output.csv", *FILES]
    process = subprocess.run(command, cwd=working_directory, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return json.loads(process.stdout)


@pytest.mark.parametrize("name", FILES)
def test_the_error_names_the_exceeded_limit(outcomes, name):
    _, expected_fragment = FILES[name]
    assert outcomes[name]["exit_code"] == 2
    assert expected_fragment in outcomes[name]["stderr"]


@pytest.mark.usefixtures("outcomes")
def test_failed_runs_preserve_the_output_file_and_create_no_files(working_directory):
    assert (working_directory / "output.csv").read_text() == "previous content"
    assert {path.name for path in working_directory.iterdir()} == {"output.csv", *FILES}


def test_a_large_result_is_summarized_in_chunks_without_a_copy(monkeypatch):
    monkeypatch.setattr("prsgd_core.measurements.measurements.MAX_CHUNK_SIZE", 2**16)
    experiment = Experiment(
        n=200, replications=8000, checkpoints=range(5, 201, 5), arms=[{}, {"burn_in": 50}]
    )
    simulate(experiment.replace(replications=8))  # Compiles the kernels before the measurement.
    tracemalloc.start()
    result = simulate(experiment, workers=1)
    chunked_summary, chunked_coverage = result.summary(), result.coverage()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    record_bytes = result.error.nbytes + result.remainder.nbytes + result.iterate_error.nbytes
    assert peak_bytes < 1.25 * record_bytes
    monkeypatch.undo()
    pd.testing.assert_frame_equal(chunked_summary, result.summary())
    pd.testing.assert_frame_equal(chunked_coverage, result.coverage())


def test_the_core_count_respects_the_cgroup_cpu_quota(monkeypatch, tmp_path):
    quota_path, mock_quota_path = "/sys/fs/cgroup/cpu.max", tmp_path / "cpu.max"
    mock_quota_path.write_text("50000 100000\n")
    original_exists, original_open = os.path.exists, open

    def open_with_mock_quota(path, *args, **kwargs):
        return original_open(mock_quota_path if path == quota_path else path, *args, **kwargs)

    monkeypatch.setattr("os.path.exists", lambda path: path == quota_path or original_exists(path))
    monkeypatch.setattr("builtins.open", open_with_mock_quota)
    assert count_available_cores() == 1
