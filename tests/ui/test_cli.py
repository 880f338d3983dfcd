"""The `prsgd run` command."""

import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from prsgd_core import Experiment, simulate
from prsgd_ui.cli import app
from support import real_tables

EXPERIMENT = Experiment(n=1000, replications=8, arms=[{"label": 'β, "low"'}, {"label": "=1+1"}])


@pytest.fixture
def experiment_path(tmp_path):
    path = tmp_path / "experiment.toml"
    path.write_text(EXPERIMENT.to_toml())
    return path


def invoke_run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)])


def test_run_writes_the_summary_as_csv_with_formula_labels_escaped(experiment_path):
    invocation = invoke_run(experiment_path)
    table = pd.read_csv(io.BytesIO(invocation.stdout_bytes))
    expected = simulate(EXPERIMENT).summary()
    pd.testing.assert_frame_equal(table.drop(columns="arm"), expected.drop(columns="arm"), rtol=1e-12)
    assert list(table.arm.unique()) == ['β, "low"', "'=1+1"]
    assert "100%" in invocation.stderr

    csv_path = experiment_path.with_suffix(".csv")
    assert invoke_run(experiment_path, "--out", csv_path).stdout == ""
    assert csv_path.read_bytes() == invocation.stdout_bytes


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [("[[arms]]\nalpha = 2", "alpha = 2"), ("n = = 3", "TOML"), (None, "bad.toml")],
    ids=["out of range", "syntax error", "missing file"],
)
def test_bad_input_exits_with_code_2_and_preserves_the_output(tmp_path, content, expected_message):
    if content:
        (tmp_path / "bad.toml").write_text(content)
    csv_path = tmp_path / "old.csv"
    csv_path.write_text("original")
    invocation = invoke_run(tmp_path / "bad.toml", "--out", csv_path)
    assert invocation.exit_code == 2
    assert invocation.stdout == ""
    assert expected_message in invocation.stderr
    assert csv_path.read_text() == "original"


def test_the_output_cannot_overwrite_the_input(experiment_path):
    assert invoke_run(experiment_path, "--out", experiment_path).exit_code == 2
    assert Experiment.from_toml(experiment_path) == EXPERIMENT


def test_import_notes_and_diagnoses_go_to_standard_error(tmp_path):
    real_tables.FRAMES["longley"].to_csv(tmp_path / "longley.csv", index=False)
    problem = 'kind = "table"\npath = "longley.csv"\nresponse = "TOTEMP"\nmodel = "linear"'
    arms = '[[arms]]\nlabel = "plain"\n[[arms]]\nlabel = "newton"\nmethod = "sa_ons"'
    path = tmp_path / "experiment.toml"
    path.write_text(f"n = 20000\n[problem]\n{problem}\n{arms}")
    invocation = invoke_run(path)
    assert invocation.stdout.startswith("arm,n,")

    experiment = Experiment.from_toml(path)
    lines = invocation.stderr.splitlines()
    result_notes = simulate(experiment).notes()
    assert lines[: len(experiment.notes())] == experiment.notes()
    assert lines[-len(result_notes) :] == result_notes
    assert "16 rows" in invocation.stderr
    # Only plain SGD fails on this table, so the only note on SA-ONS is about its automatic settings.
    plain_notes = " ".join(line for line in lines if line.startswith("plain"))
    assert "conditioning" in plain_notes
    assert 'method = "sa_ons"' in plain_notes
    (newton_note,) = (line for line in lines if line.startswith("newton"))
    assert '"auto"' in newton_note


def test_the_output_preserves_its_symlink_and_permissions(experiment_path, tmp_path):
    target = tmp_path / "private.csv"
    target.touch(0o600)
    symlink = tmp_path / "link.csv"
    symlink.symlink_to(target)
    assert invoke_run(experiment_path, "--out", symlink).exit_code == 0
    assert symlink.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert target.read_text().startswith("arm,n,")


def test_an_unwritable_output_path_is_named_in_the_error(experiment_path, tmp_path):
    assert "missing/x.csv" in invoke_run(experiment_path, "--out", tmp_path / "missing" / "x.csv").stderr
