"""The decorators that compile kernel functions."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit
from numba.extending import register_jitable

from prsgd_core.kernel.disk_cache import enable_disk_cache

# Kernels allocate nothing, so Numba's reference counting is disabled.
JIT_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INTERNAL_OPTIONS = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, **JIT_OPTIONS}


def jit_entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **JIT_OPTIONS)(function)
    enable_disk_cache(dispatcher)
    return cast(Function, dispatcher)


def jit_internal[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, njit(**_INTERNAL_OPTIONS)(function))


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function that LLVM inlines into each caller."""
    return cast(Function, njit(forceinline=True, **_INTERNAL_OPTIONS)(function))


def jit_inline_ir[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function with a single caller in Numba's IR, so that LLVM does not optimise it twice."""
    return cast(Function, njit(inline="always", **_INTERNAL_OPTIONS)(function))


def jit_or_numpy[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile as `jit_inline` does, but keep the function callable from Python on NumPy arrays."""
    return cast(Function, register_jitable(forceinline=True, **_INTERNAL_OPTIONS)(function))
