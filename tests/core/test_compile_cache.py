"""The kernel's disk cache: what invalidates it, corrupt files, and definitions that are not compiled in."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from numba import njit, types

import prsgd_core
from prsgd_core import Experiment, LinearProblem, SettingsError, simulate
from prsgd_core.engine import program
from prsgd_core.experiment import PROBLEMS
from prsgd_core.intervals import INTERVALS
from prsgd_core.kernel import disk_cache, source_digest
from prsgd_core.kernel.block import CompiledKernel
from prsgd_core.methods import METHODS
from prsgd_core.problems import LOSSES, SYNTHETIC_PROBLEMS
from prsgd_core.problems.noises import NOISES

PACKAGE_DIRECTORY = Path(prsgd_core.__file__).parent


def add_one(value):
    return value + 1.0


def compile_dispatcher():
    dispatcher = njit(add_one)
    disk_cache.enable_disk_cache(dispatcher)
    return dispatcher(1.0), sum(dispatcher.stats.cache_hits.values())


def compile_cfunc():
    compiled = disk_cache.compile_cached_cfunc(add_one, types.float64(types.float64), {})
    return compiled.ctypes(1.0), compiled.cache_hits


@pytest.mark.parametrize("compile_function", [compile_dispatcher, compile_cfunc])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_file_is_recompiled_and_rewritten(compile_function, pattern, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def compile_again():
        add_one.__qualname__ = "add_one"  # Enabling the cache appends the digest.
        return compile_function()

    assert compile_again() == (2.0, 0)
    (cache_file,) = tmp_path.rglob(pattern)
    for retained_fraction in (0, 0.5):
        os.truncate(cache_file, int(retained_fraction * cache_file.stat().st_size))
        assert [compile_again(), compile_again()] == [(2.0, 0), (2.0, 1)]


@pytest.mark.parametrize(
    ("module_name", "invalidates"),
    [
        ("methods.step", True),
        ("problems.noises.normal", True),
        ("problems.noises.__init__", True),
        ("kernel.numba_internals", True),
        ("results.html_repr", False),
    ],
)
def test_the_digest_of_an_engine_kernel_follows_its_dependencies(module_name, invalidates, monkeypatch):
    function = next(value for value in vars(program).values() if isinstance(value, CompiledKernel))._function
    original_digest = source_digest.compute_source_digest(function)
    key = f"prsgd_core.{module_name}"
    monkeypatch.setitem(source_digest._SOURCES, key, source_digest._SOURCES[key] + b"\n")
    assert (source_digest.compute_source_digest(function) != original_digest) == invalidates


def test_a_function_from_outside_the_package_depends_on_every_module():
    assert len(source_digest.find_dependencies(add_one)) == len(list(PACKAGE_DIRECTORY.rglob("*.py")))


def test_a_warm_cache_sees_a_constant_edited_in_a_new_subpackage(tmp_path):
    package = tmp_path / "renamed"
    for name in ("jit", "disk_cache", "source_digest"):
        source = (PACKAGE_DIRECTORY / "kernel" / f"{name}.py").read_text()
        (package / "moved").mkdir(parents=True, exist_ok=True)
        (package / "moved" / f"{name}.py").write_text(source.replace("prsgd_core.kernel", "renamed.moved"))
    (package / "a" / "b").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "a" / "__init__.py").write_text("from .b import values\nSCALE = 2 * values.SCALE")
    (package / "loop.py").write_text(
        "from renamed.a import SCALE\nfrom renamed.moved.jit import jit_entry_point\n"
        "@jit_entry_point\ndef get_scale():\n    return SCALE"
    )

    def run_with_constant(value):
        (package / "a" / "b" / "values.py").write_text(f"SCALE = {value}")
        code = "from renamed.loop import get_scale as f; print(f(), sum(f.stats.cache_hits.values()))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split()

    assert [run_with_constant(value) for value in (1, 1, 3)] == [["2", "0"], ["2", "1"], ["6", "0"]]


@pytest.mark.parametrize("registry", [LOSSES, SYNTHETIC_PROBLEMS, PROBLEMS, NOISES, METHODS, INTERVALS])
def test_a_registry_rejects_changes_at_run_time(registry):
    with pytest.raises(TypeError):
        registry["added"] = next(iter(registry.values()))


def test_a_loss_that_is_not_compiled_in_raises():
    class HuberProblem(LinearProblem):
        LOSS = replace(LinearProblem.LOSS, title="Huber")

    with pytest.raises(SettingsError, match="Huber"):
        simulate(Experiment(n=10, replications=1, problem=HuberProblem(), arms=[{"eta0": 0.1}]), workers=1)
