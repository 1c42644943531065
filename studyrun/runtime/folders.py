"""The lock that gives a folder of results one writer."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from studyrun.errors import UsageError
from studyrun.outputs import require_writable
from studyrun.runtime.jobs import out_option

_LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    require_writable([folder, folder / _LOCK], out_option())
    lock = FileLock(folder / _LOCK, timeout=0.5)  # long enough to outlast a look by `in_use`
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"{folder} is in use by another studyrun. Wait for it, or choose another {out_option()}"
        ) from None
    try:
        yield
    finally:
        lock.release()


def in_use(folder: Path) -> bool:
    """Whether a writer holds the lock. Unlike `FileLock`, this works in a read-only folder."""
    try:
        with (folder / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
