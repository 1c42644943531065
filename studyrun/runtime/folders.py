"""A folder of results, and the lock that gives it one writer."""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from studyrun.errors import UsageError
from studyrun.outputs import prepare_folder, require_writable
from studyrun.runtime.jobs import lasting, out_option

_LOCK = ".lock"


@contextmanager
def results_folder(out: Path | str, name: str, outputs: Iterable[str]) -> Iterator[Path]:
    """Create and lock the folder of one study or one learner.

    Args:
        out: The folder that holds all results. In a job, a relative one moves to a lasting home.
        name: The folder to make in it.
        outputs: The files that the work ends by writing. A user's file of such a name is refused.
    """
    folder = lasting(Path(out)) / name
    prepare_folder(folder, outputs, out_option())
    with locked(folder):
        yield folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's write lock for a block. Raise `UsageError` if another process has it.

    The lock is also released if this process dies.
    """
    require_writable([folder, folder / _LOCK], out_option())
    try:
        held = FileLock(folder / _LOCK).acquire(timeout=0.5)  # which outlasts a look by `in_use`
    except Timeout:
        raise UsageError(
            f"{folder} is in use by another studyrun. Wait for it, or choose another {out_option()}"
        ) from None
    with held:
        yield


def in_use(folder: Path) -> bool:
    """Whether a writer holds the lock. Unlike `FileLock`, this works in a read-only folder."""
    try:
        with (folder / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
