"""A study's folder: the names in it, and the lock that gives it one writer."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from studyrun.cluster.jobs import out_option
from studyrun.errors import UsageError
from studyrun.outputs import require_writable

DATABASE = "optuna.db"
REPORT = "report.html"
GUIDELINES = "guidelines.json"
REPLICATES = "replicates.parquet"
VIEWS = (REPORT, GUIDELINES, REPLICATES)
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


def require_record(folder: Path) -> None:
    if not (folder / DATABASE).is_file():
        raise UsageError(f"{folder} holds no study. Run one first, or check the name and --out")
