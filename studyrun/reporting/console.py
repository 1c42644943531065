"""Telling a user how work is going, on a terminal, in a log or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 10


def say(text: str) -> None:
    """Print a progress or error message to standard error. Standard output is for results."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[float], None]]:
    """Show the progress of a job labelled `doing`. Yields a function to call with the share done.

    A terminal gets a progress bar. A log gets a line at most every 10 seconds.
    """
    from rich.console import Console
    from rich.progress import Progress

    console, said = Console(stderr=True, force_jupyter=False), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        job = bar.add_task(doing, total=1)

        def update(share: float) -> None:
            nonlocal said
            bar.update(job, completed=share)
            if not console.is_terminal and time.monotonic() - said > _SECONDS_BETWEEN_LINES:
                said = time.monotonic()
                say(f"{doing}: {share:.0%}")

        yield update
