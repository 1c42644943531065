"""A study's folder: the names in it, and the lock that gives it one writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from studyrun.errors import UsageError

DATABASE = "optuna.db"
REPORT = "report.html"
GUIDELINES = "guidelines.json"
REPLICATES = "replicates.parquet"
_LOCK = ".lock"


def create_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UsageError(
            f"cannot create {folder}: {error.strerror}. Choose another --out"
        ) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    lock = FileLock(folder / _LOCK, timeout=0.5)  # long enough to outlast a look by `in_use`
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"{folder} is in use by another studyrun. Wait for it, or choose another --out"
        ) from None
    try:
        yield
    finally:
        lock.release()


def in_use(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, blocking=False):
            return False
    except Timeout:
        return True


def require_record(folder: Path) -> None:
    if not (folder / DATABASE).is_file():
        raise UsageError(f"{folder} holds no study. Run one first, or check the name and --out")
