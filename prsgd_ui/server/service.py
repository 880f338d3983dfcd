"""Start the scheduler that all sessions share, and tune the process for it."""

import ctypes
import gc
import platform
import threading
import time

from threadpoolctl import threadpool_limits

from prsgd_ui.server.cache_warmup import warm_cache
from prsgd_ui.server.limits import get_limits
from prsgd_ui.server.scheduler import Scheduler

_TRIM_INTERVAL_SECONDS = 15
_lock = threading.Lock()
_scheduler: Scheduler | None = None


def _trim_heap_forever() -> None:
    """Return freed memory to the system. Otherwise each rerun's thread keeps a malloc arena at its peak."""
    while True:
        time.sleep(_TRIM_INTERVAL_SECONDS)
        ctypes.CDLL(None).malloc_trim(0)


def _tune_process() -> None:
    threadpool_limits(1)  # The workers occupy every core, so BLAS threads would only spin.
    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=_trim_heap_forever, name="prsgd-trim", daemon=True).start()
    gc.freeze()  # Otherwise each full collection pauses all sessions to traverse the imported modules.
    gc.set_threshold(20_000)  # At the default of 2,000, collections take a twelfth of the time under load.


def get_scheduler() -> Scheduler:
    """Return the shared scheduler. The first call starts it and the cache warm-up."""
    global _scheduler
    with _lock:
        if _scheduler is None:
            _tune_process()
            _scheduler = Scheduler(get_limits())
            if get_limits().warm:
                threading.Thread(
                    target=warm_cache, args=(_scheduler,), name="prsgd-warm", daemon=True
                ).start()
        return _scheduler
