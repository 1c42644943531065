"""A limit on an estimate's wall time, which long loops look at between their steps."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class TimeLimit:
    """When the time is up, by `time.monotonic`, and whether that has cut any work short."""

    end: float
    reached: bool = False


_current: ContextVar[TimeLimit | None] = ContextVar("time limit", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[TimeLimit]:
    """Make `out_of_time()` true within a block, once so many seconds have passed."""
    outer = _current.get()
    limit = TimeLimit(min(time.monotonic() + seconds, outer.end if outer else math.inf))
    token = _current.set(limit)
    try:
        yield limit
    finally:
        _current.reset(token)
        if outer and limit.reached:
            outer.reached = True


def out_of_time() -> bool:
    """Whether to skip work that is still to do. A true answer marks the limit as `reached`."""
    limit = _current.get()
    if limit is None or time.monotonic() < limit.end:
        return False
    limit.reached = True
    return True
