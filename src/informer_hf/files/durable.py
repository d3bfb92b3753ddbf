"""What makes a write survive a crash, and keeps two writers of one folder apart."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


def flush_to_disk(path: Path) -> None:
    """A file's contents, or a folder's list of names."""
    if path.is_dir():
        with suppress(OSError), _opened(path, os.O_RDONLY) as descriptor:  # not every system can sync a folder
            os.fsync(descriptor)
    else:
        with _opened(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY) as descriptor:
            os.fsync(descriptor)


def replace_durably(source: Path, target: Path) -> None:
    """After a power cut, `target` is the old file or the whole new one."""
    flush_to_disk(source)
    source.replace(target)
    flush_to_disk(target.parent)


@contextmanager
def locked(folder: Path, for_writing: bool) -> Iterator[None]:
    """Waits for any writer, and a writer for readers too. The lock is no file, so a killed process leaves none."""
    if sys.platform == "win32":
        yield
        return
    with _opened(folder, os.O_RDONLY) as descriptor:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX if for_writing else fcntl.LOCK_SH)
        yield


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
