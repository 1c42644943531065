"""Ray for a function that may be called again and again, from a program that may use Ray too."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from studyrun.runtime.connection import cluster_address, connected
from studyrun.runtime.jobs import lasting


@contextlib.contextmanager
def ray_session() -> Iterator[None]:
    """The caller's own Ray is used as it is, and left running."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        yield
        return
    with contextlib.ExitStack() as stack:
        address = cluster_address()
        import studyrun.runtime.placement  # noqa: F401

        # Once a job is connected, another node may delete its folder to unpack it anew.
        (stable := lasting(Path())).mkdir(parents=True, exist_ok=True)
        stack.enter_context(contextlib.chdir(stable))
        stack.enter_context(connected(address))
        yield
