"""A running study's progress: a live table on a terminal, and a line at a time in a log."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from studyrun.reporting.console import say
from studyrun.reporting.numbers import format_duration
from studyrun.tuning.search.queues import Queue
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Trial
from studyrun.tuning.wording import describe_recipe, describe_score

_SECONDS_BETWEEN_UPDATES = 1.0


class ProgressTable:
    """Shows how many trials are done, the time left, and each regime's best so far."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._console = Console(stderr=True, force_jupyter=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._updated = -math.inf

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Announce the run, and show the live table on the terminal while the context lasts."""
        say(f"{self._scheduler.study.name}: {self._scheduler.left:,} trials to run. Starting Ray.")
        with self._live:
            yield

    def finished(self, trial: Trial, workers: int) -> None:
        """Update the display after a trial finishes. `workers` is how many can run at once."""
        if trial.failure:
            say(f"{trial} failed: {trial.failure}")
        if time.monotonic() - self._updated < _SECONDS_BETWEEN_UPDATES and self._scheduler.left:
            return
        self._updated = time.monotonic()
        queues = self._scheduler.queues
        done = sum(queue.done for queue in queues.values())
        total = f"{done:,} of {done + self._scheduler.left:,} trials done"
        if (seconds := self._scheduler.time_left(workers)) and self._scheduler.left:
            total += f", about {format_duration(seconds)} left"
        if self._console.is_terminal:
            table = Table("", "trials", "best so far (not confirmed)", box=None)
            for name, queue in queues.items():
                count = f"{queue.done:,}/{queue.done + queue.left:,}"
                table.add_row(Text(name), count, Text(_best(queue)))
            self._live.update(Group(table, Text(total)), refresh=True)
        elif best := _best(queues[trial.job.group]):
            say(f"{total}. Best so far in {trial.job.group}: {best}")
        else:
            say(total)


def _best(queue: Queue) -> str:
    if not queue.best:
        return ""
    return f"{describe_score(queue.best)}, {describe_recipe(queue.best.job.recipe)}"
