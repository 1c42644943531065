"""What a public function needs to be called again and again, from a program that may use Ray."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from studyrun.errors import called_from
from studyrun.runtime.connection import cluster_address, connected, environment
from studyrun.runtime.jobs import lasting


@contextlib.contextmanager
def python_call() -> Iterator[None]:
    """Mark a block or a decorated function as a call of studyrun's Python API.

    Within it, error messages name Python arguments and not command-line flags. Afterwards
    `os.environ` and `sys.path` are restored.
    """
    path = list(sys.path)  # to which importing Ray adds a folder
    try:
        with called_from("Python"), environment():
            yield
    finally:
        sys.path[:] = path


@contextlib.contextmanager
def ray_session(modules: Sequence[str] = ()) -> Iterator[bool]:
    """Start a private Ray, or join RAY_ADDRESS. The caller's own Ray is used and left running.

    Args:
        modules: Those that the work will import. See `connected`.

    Yields:
        Whether workers start in their own copy of an uploaded working directory.
    """
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        yield False
        return
    (stable := lasting(Path())).mkdir(parents=True, exist_ok=True)
    modules = ["studyrun.runtime.placement", *modules]
    with contextlib.chdir(stable), connected(cluster_address(), modules) as uploaded:
        yield uploaded
