"""Ray for a function that may be called again and again, from a program that may use Ray too."""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from unittest.mock import patch

from studyrun.cluster.connection import cluster_address, connected
from studyrun.cluster.jobs import lasting


@contextlib.contextmanager
def ray_session() -> Iterator[None]:
    """The caller's own Ray is used as it is, and left running."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        yield
        return
    with contextlib.ExitStack() as stack:
        if not (address := cluster_address()):
            os.environ["RAY_AUTH_TOKEN"] = _first_token()
            # A Ray imported before this has missed the variable that keeps it to loopback.
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        import studyrun.cluster.placement  # noqa: F401

        # Once a job is connected, another node may delete its folder to unpack it anew.
        (stable := lasting(Path())).mkdir(parents=True, exist_ok=True)
        stack.enter_context(contextlib.chdir(stable))
        stack.enter_context(connected(address))
        yield


@cache
def _first_token() -> str:
    """Ray reads its token once in the life of a process."""
    return os.environ["RAY_AUTH_TOKEN"]
