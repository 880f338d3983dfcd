"""Numba's disk cache, keyed by a function's dependencies and tolerant of corrupt files.

Numba has no public hook for either, so this module uses its private cache classes.
"""

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.ccallback import CFunc

from prsgd_core.kernel.source_digest import compute_source_digest


class _TolerantCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Treats an empty or truncated file as a cache miss, so that the next save overwrites it."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except EOFError, UnpicklingError:
            return {}

    def _load_data(self, name: str) -> Any:
        try:
            return super()._load_data(name)
        except EOFError, UnpicklingError:
            return None


def enable_disk_cache(compiler: Any) -> None:
    """Attach a disk cache to a Numba dispatcher or `CFunc` that has not compiled yet."""
    function = compiler.__wrapped__
    # Numba checks only the function's own file for edits, but names the cache files after the function.
    function.__qualname__ += f"_{compute_source_digest(function)}"
    with suppress(RuntimeError):  # No writable directory, or no source file: each process compiles.
        cache = FunctionCache(function)
        cache._cache_file = _TolerantCacheFile(
            cache.cache_path, cache._impl.filename_base, cache._impl.locator.get_source_stamp()
        )
        compiler._cache = cache


def compile_cached_cfunc(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """Return `numba.cfunc(signature, **options)(function)`, loaded from the disk cache where possible."""
    compiled = CFunc(function, (signature.args, signature.return_type), locals={}, options=dict(options))
    enable_disk_cache(compiled)
    compiled.compile()
    return compiled
