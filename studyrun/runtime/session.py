"""Ray for a function that may be called again and again, from a program that may use Ray too."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from studyrun.runtime.connection import cluster_address, connected
from studyrun.runtime.jobs import lasting


@contextlib.contextmanager
def ray_session(modules: Sequence[str] = ()) -> Iterator[bool]:
    """Starts a private Ray, or joins RAY_ADDRESS. The caller's own Ray is used and left running.

    Args:
        modules: Those that the work will import. Once a job is connected, another node may delete
            its folder to unpack it anew, so they are imported first.

    Yields:
        Whether workers start in their own copy of an uploaded working directory.
    """
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        yield False
        return
    address = cluster_address()
    for module in ("studyrun.runtime.placement", *modules):
        import_module(module)
    (stable := lasting(Path())).mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(stable), connected(address) as uploaded:
        yield uploaded
