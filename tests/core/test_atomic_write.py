"""The contents of the output directory after an interrupted write or site build."""

import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from prsgd_core.execution import atomic_write
from prsgd_ui.export import publishing, site_builder, site_data, site_markup

KILL_DURING_WRITE_SCRIPT = """
import os, pathlib, runpy, signal, sys
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
runpy.run_path(sys.argv[1])["write_atomically"](pathlib.Path(sys.argv[2]), b"new")
"""


def read_tree(directory):
    return {
        str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()
    }


def write_tree(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def make_site_contents(version):
    data_file = f"{site_markup.ASSET_DIRECTORY_NAME}/{version}.js"
    return {
        "index.html": data_file,
        data_file: version,
        f"{site_markup.ASSET_DIRECTORY_NAME}/site.js": version,
    }


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has unnamed files that can be linked.")
def test_a_killed_write_leaves_only_the_old_file(tmp_path):
    write_tree(tmp_path, {"report.html": "old"})
    process = subprocess.run(
        [sys.executable, "-c", KILL_DURING_WRITE_SCRIPT, atomic_write.__file__, tmp_path / "report.html"]
    )
    assert process.returncode == -signal.SIGKILL
    assert read_tree(tmp_path) == {"report.html": "old"}


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_a_write_replaces_the_content_and_preserves_the_mode(has_unnamed_files, tmp_path, monkeypatch):
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    target = write_tree(tmp_path, {"table.csv": "old"}) / "table.csv"
    target.chmod(0o640)
    atomic_write.write_atomically(target, b"new")
    assert read_tree(tmp_path) == {"table.csv": "new"}
    assert target.stat().st_mode & 0o777 == 0o640


def test_the_output_directory_is_empty_while_the_site_is_built(tmp_path, monkeypatch):
    def check_and_interrupt(fraction):
        assert not list(tmp_path.iterdir())
        raise KeyboardInterrupt

    monkeypatch.setattr(site_data, "build_data_script", lambda *_: "")  # Skips the simulations.
    with pytest.raises(KeyboardInterrupt):
        site_builder.write_site(tmp_path, True, 1, check_and_interrupt)


def test_publishing_removes_temporary_files_and_preserves_unrelated_files(tmp_path):
    unrelated_files = {"notes.txt": "unrelated", ".prsgd-settings/a.txt": "unrelated"}
    temporary_files = {
        f".prsgd-k3x_9a1b/{site_markup.ASSET_DIRECTORY_NAME}/a.js": "",
        ".prsgd-" + "a" * 32: "",
    }
    output_directory = write_tree(
        tmp_path / "out", make_site_contents("old") | unrelated_files | temporary_files
    )
    publishing.publish_site(write_tree(tmp_path / "build", make_site_contents("new")), output_directory)
    assert read_tree(output_directory) == make_site_contents("new") | unrelated_files


@pytest.mark.parametrize("completed_writes", range(3))
def test_an_interrupted_publication_leaves_a_page_whose_files_exist(completed_writes, tmp_path, monkeypatch):
    output_directory = write_tree(tmp_path / "out", make_site_contents("old"))
    write_counter = count()

    def write_until_interrupted(path, content):
        if next(write_counter) == completed_writes:
            raise KeyboardInterrupt
        atomic_write.write_atomically(path, content)

    monkeypatch.setattr(publishing, "write_atomically", write_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        publishing.publish_site(write_tree(tmp_path / "build", make_site_contents("new")), output_directory)
    contents = read_tree(output_directory)
    assert contents["index.html"] in contents
