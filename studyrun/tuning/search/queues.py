"""Queues of the trials that a regime or grid has yet to run, given the study and its record."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from studyrun.estimators.recipe import Recipe
from studyrun.tasks.cell import cell_key
from studyrun.tuning.plan.study import Grid, Regime, Study
from studyrun.tuning.record import Record
from studyrun.tuning.trial import Job, Trial

# A search or a grid is given up when this many of its trials have failed and none has succeeded.
GIVE_UP_AFTER = 5

# Gives the number of a new Optuna trial in the regime's search, and its recipe.
Propose = Callable[[Regime, str], tuple[int, Recipe]]


class Pending(NamedTuple):
    """How many `trials` of a stage are yet to start, and the `work` of each, in samples to fit."""

    trials: int
    work: int  # of each


class Queue(ABC):
    """Hands out the trials of one regime or grid, and keeps count of their progress."""

    def __init__(self, name: str, study: Study, record: Record) -> None:
        self.name, self.study, self.record = name, study, record
        self.trials = [trial for trial in record.standing() if trial.job.group == name]
        self.open = sum(trial.outcome is None for trial in self.trials)
        self.failures = self.successes = 0
        self.best: Trial | None = None
        self.work_done = self.seconds = 0.0
        self.hurried = False  # the time budget is spent
        for trial in self.trials:
            if trial.outcome:
                self._count(trial)

    @abstractmethod
    def pending(self) -> dict[str, Pending]:
        """Return the trials that have not been created yet, counted by stage."""

    @abstractmethod
    def start(self, propose: Propose) -> Trial | None:
        """Record and return the next trial, unless there is none or it waits for others."""

    def start_alongside(self, trial: Trial) -> list[Trial]:
        """Record and return the trials that the fits of one which has just started can answer."""
        return []

    @property
    def given_up(self) -> bool:
        """Whether so many trials have failed, with no success, that more would be a waste."""
        return self.failures >= GIVE_UP_AFTER and not self.successes

    @property
    def done(self) -> int:
        """How many of its trials have an outcome."""
        return len(self.trials) - self.open

    @property
    def left(self) -> int:
        """How many of its trials are unfinished or not yet created."""
        return self.open + sum(pending.trials for pending in self.pending().values())

    def finished(self, trial: Trial) -> None:
        """Count a trial whose outcome has just been recorded."""
        self.open -= 1
        self._count(trial)

    def _opened(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        self.open += 1
        return trial

    def _racing(self, proposal: Job) -> Job:
        """The proposal, with the best one's errors to race against and any limit on its time."""
        budget, errors = self.study.budget, None
        if budget.racing and self.best and not math.isnan(self.best.measurements[0].truth.value):
            errors = [cell.relative_errors.tolist() for cell in self.best.measurements]
        return replace(proposal, rival=errors, most_seconds=budget.proposal_seconds)

    def _count(self, trial: Trial) -> None:
        if trial.outcome and trial.succeeded and trial.outcome.seconds:
            share = len(trial.measurements[0].estimates) / trial.job.replicates
            self.work_done += share * trial.job.work
            self.seconds += trial.outcome.seconds
        if trial.job.proposed or trial.job.stage == "grid":
            self.successes += trial.succeeded
            self.failures += bool(trial.failure)
        better = self.best is None or trial.objective < self.best.objective
        if trial.job.proposed and trial.succeeded and better and not trial.dropped:
            self.best = trial


class GridQueue(Queue):
    """A grid's trials: one for each recipe and cell."""

    def __init__(self, grid: Grid, study: Study, record: Record) -> None:
        super().__init__(grid.name, study, record)
        begun = {(trial.job.label, cell_key(trial.job.cells[0])) for trial in self.trials}
        # The longest first, so that no worker is left with one of them at the end.
        self._jobs = deque(
            Job(
                group=grid.name,
                stage="grid",
                label=label,
                recipe=recipe.to_dict_on(cell.task),
                cells=[cell.to_dict()],
                replicates=grid.replicates,
                seed=study.seed,
            )
            for cell in sorted(grid.cells, key=lambda cell: -cell.samples)
            for label, recipe in grid.recipes.items()
            if (label, cell.key) not in begun
        )
        # But the shortest leads, so that failures of large cells alone do not give the grid up.
        self._jobs.rotate(0 if begun else 1)
        self._work = sum(job.work for job in self._jobs)

    def pending(self) -> dict[str, Pending]:
        if self.given_up or self.hurried or not self._jobs:
            return {}
        return {"grid": Pending(len(self._jobs), self._work // len(self._jobs))}

    def start(self, propose: Propose) -> Trial | None:
        if not self.pending():
            return None
        self._work -= self._jobs[0].work
        return self._opened(self.record.add(self._jobs.popleft()))
