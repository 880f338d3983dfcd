"""Atomic file writes: after a kill or a full disk, a file has either its old or its new content."""

import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_TEMPORARY_PREFIX = ".prsgd-"


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which stores no content and must not be replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Path) -> None:
    """Raise OSError if `write_atomically` could not write `path`. No file is modified."""
    if _is_stream(path):
        return
    try:
        if path.exists():
            path.open("a").close()
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _open_unnamed_file(directory: Path) -> int | None:
    """Return the descriptor of an O_TMPFILE file in `directory`, or None if the platform cannot link one."""
    if not (hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir()):
        return None
    try:
        return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return None


@contextmanager
def _create_file(path: Path) -> Iterator[BinaryIO]:
    """Open a new file. On Linux it is linked to `path` only on success, so a kill leaves no file."""
    descriptor = _open_unnamed_file(path.parent)
    with open(path if descriptor is None else descriptor, "wb") as file:
        yield file
        if descriptor is not None:
            os.link(f"/proc/self/fd/{descriptor}", path, follow_symlinks=True)


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that a killed `write_atomically` left in `directory`."""
    for path in list(directory.glob(_TEMPORARY_PREFIX + "[0-9a-f]" * 32)):
        path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path`, or its symlink target, with `content`, and preserve its permissions."""
    if _is_stream(path):
        path.write_bytes(content)
        return
    target_path = path.resolve()
    temporary_path = target_path.with_name(_TEMPORARY_PREFIX + uuid.uuid4().hex)
    try:
        with _create_file(temporary_path) as file:
            if target_path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(target_path.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
