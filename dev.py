"""Set up .venv with only Python, then run a task: python dev.py app|test|quick [options].

app    the dashboard
test   all the tests, on two workers; add -n 0 for one process, or -m core|ui|browser|docs for a part
quick  the tests that are not marked browser or slow
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# tests/conftest.py assigns the groups and their order.
PYTEST = ["pytest", "-n", "2", "--dist", "loadgroup", "--no-loadscope-reorder"]


class Task(NamedTuple):
    """What a task installs, the file that records that installation, and the arguments of `python -m`."""

    requirement: str
    stamp_name: str
    arguments: list[str]


TASKS = {
    "app": Task(".", "app.installed", ["prsgd_ui", "app"]),
    "test": Task(".[test]", "test.installed", PYTEST),
    "quick": Task(".[test]", "test.installed", [*PYTEST, "-m", "not browser and not slow"]),
}


def install_requirement(task: Task) -> int:
    """Install the task's requirement if pyproject.toml has changed, and return pip's exit code."""
    if not PYTHON.exists():
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    stamp_path = VENV_DIRECTORY / task.stamp_name
    project_settings = (ROOT / "pyproject.toml").read_bytes()
    if stamp_path.exists() and stamp_path.read_bytes() == project_settings:
        return 0
    exit_code = subprocess.call([PYTHON, "-m", "pip", "install", "-e", task.requirement], cwd=ROOT)
    if exit_code == 0:
        stamp_path.write_bytes(project_settings)
    return exit_code


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    task = TASKS[sys.argv[1]]
    if exit_code := install_requirement(task):
        return exit_code
    try:
        return subprocess.call([PYTHON, "-m", *task.arguments, *sys.argv[2:]], cwd=ROOT)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
