"""Servers that end with the process that started them, even if that one gets `kill -9`.

Ray's agents and MLflow's workers outlive their parents. So a small process waits for its owner
to close a pipe, which the system does however the owner ends, and then clears them away.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_MARK = "studyrun_SCRATCH"
_SECONDS_TO_DIE = 1


@contextmanager
def reaped() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a scratch folder, and environment variables that mark processes for clean-up.

    When the block ends or this process dies, every process that was started with those variables is
    killed, and the folder is deleted.
    """
    # Ray's sockets go here. Their paths may not exceed 107 bytes, and TMPDIR can be long.
    scratch = tempfile.mkdtemp(prefix="studyrun-", dir="/tmp")
    command = [sys.executable, "-P", __file__, scratch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        # Ray's agents rename themselves over their environment, mark and all, unless told not to.
        yield Path(scratch), {_MARK: scratch, "SPT_NOENV": "1"}


def _reap(scratch: str) -> None:
    doomed: list[psutil.Process] = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == scratch:
                doomed += [process, *process.children(recursive=True)]
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while any(map(_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(0.01)
    shutil.rmtree(scratch, ignore_errors=True)


def _alive(process: psutil.Process) -> bool:
    """A zombie has ended. In a container, it may be long before anything collects an orphan's."""
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    sys.stdin.read()
    _reap(sys.argv[1])
