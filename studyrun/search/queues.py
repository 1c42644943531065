"""The trials that a regime or a grid still owes, worked out from the study and its record.

A regime runs its baselines, then its proposals, then a confirmation of the best of them.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.search.record import Record
from studyrun.search.study import Grid, Regime, Study
from studyrun.search.trial import BASELINES, Job, Trial
from studyrun.tasks.cell import cell_key

# A search or a grid is given up when this many of its trials have failed and none has succeeded.
GIVE_UP_AFTER = 5

# Gives the number of a new Optuna trial in the regime's search, and its recipe.
Propose = Callable[[Regime, str], tuple[int, Recipe]]


class Queue(ABC):
    """The trials of one regime or grid."""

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
    def to_come(self) -> list[tuple[int, int]]:
        """(trials, work of each) not yet in the record: the main run, then its confirmation."""

    @abstractmethod
    def start(self, propose: Propose) -> Trial | None:
        """Record and return the next trial, unless there is none or it waits for others."""

    @property
    def given_up(self) -> bool:
        return self.failures >= GIVE_UP_AFTER and not self.successes

    @property
    def done(self) -> int:
        return len(self.trials) - self.open

    @property
    def left(self) -> int:
        return self.open + sum(count for count, _ in self.to_come())

    def finished(self, trial: Trial) -> None:
        self.open -= 1
        self._count(trial)

    def _opened(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        self.open += 1
        return trial

    def _count(self, trial: Trial) -> None:
        if trial.outcome and trial.succeeded:
            self.work_done += trial.job.work
            self.seconds += trial.outcome.seconds
        if trial.job.proposed or trial.job.stage == "grid":
            self.successes += trial.succeeded
            self.failures += not trial.succeeded
        better = self.best is None or trial.objective < self.best.objective
        if trial.job.proposed and trial.succeeded and better:
            self.best = trial


class GridQueue(Queue):
    def __init__(self, grid: Grid, study: Study, record: Record) -> None:
        super().__init__(grid.name, study, record)
        begun = {(trial.job.label, cell_key(trial.job.cells[0])) for trial in self.trials}
        # The longest first, so that no worker is left with one of them at the end.
        self._jobs = deque(
            Job(
                group=grid.name,
                stage="grid",
                label=label,
                recipe=recipe.table_on(cell.task),
                cells=[cell.table()],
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

    def to_come(self) -> list[tuple[int, int]]:
        if self.given_up or self.hurried or not self._jobs:
            return []
        return [(len(self._jobs), self._work // len(self._jobs))]

    def start(self, propose: Propose) -> Trial | None:
        if not self.to_come():
            return None
        self._work -= self._jobs[0].work
        return self._opened(self.record.add(self._jobs.popleft()))


class RegimeQueue(Queue):
    def __init__(self, regime: Regime, study: Study, record: Record) -> None:
        super().__init__(regime.name, study, record)
        self.regime = regime
        self._task = regime.seen[0].task
        self._baselines = {name: RECIPES[name].table_on(self._task) for name in BASELINES}
        self.proposals = sum(trial.job.proposed for trial in self.trials)
        self._begun = {(trial.job.label, trial.job.after) for trial in self.trials}
        self._searching = sum(t.job.stage == "search" and not t.outcome for t in self.trials)
        self._search = self._job("", {}, after=0)
        self._confirmation = self._job("", {}, after=1)
        self._finalists: dict[int, dict[str, dict[str, Any]]] = {}

    def to_come(self) -> list[tuple[int, int]]:
        searches = len(self._missing(self._baselines, after=0)) + self._proposals_left
        if searches or self._searching:
            confirmations = self.study.budget.finalists + len(BASELINES)
        else:
            confirmations = len(self._missing(self._to_confirm(), self.proposals))
        return [(searches, self._search.work), (confirmations, self._confirmation.work)]

    def start(self, propose: Propose) -> Trial | None:
        if baselines := self._missing(self._baselines, after=0):
            return self._opened(self.record.add(baselines[0]))
        if self._proposals_left:
            number, recipe = propose(self.regime, self._search.series)
            self.proposals += 1
            job = self._job(f"proposal {self.proposals}", recipe.table_on(self._task), after=0)
            return self._opened(self.record.adopt(number, job))
        if not self._searching and (jobs := self._missing(self._to_confirm(), self.proposals)):
            return self._opened(self.record.add(jobs[0]))
        return None

    def finished(self, trial: Trial) -> None:
        super().finished(trial)
        self._searching -= trial.job.stage == "search"

    def _opened(self, trial: Trial) -> Trial:
        self._begun.add((trial.job.label, trial.job.after))
        self._searching += trial.job.stage == "search"
        return super()._opened(trial)

    @property
    def _proposals_left(self) -> int:
        wanted = 0 if self.given_up else 1 if self.hurried else self.study.budget.trials
        return max(0, wanted - self.proposals)

    def _to_confirm(self) -> dict[str, dict[str, Any]]:
        """Once begun, a confirmation keeps its finalists, whatever is tried again later."""
        if self.proposals not in self._finalists:
            begun = [t for t in self.trials if t.job.after and t.job.after == self.proposals]
            ranked = sorted(
                (trial for trial in self.trials if trial.job.proposed and trial.succeeded),
                key=lambda trial: trial.objective,
            )
            chosen: dict[str, dict[str, Any]] = {}
            for job in (trial.job for trial in begun + ranked):
                distinct = job.label not in BASELINES and job.recipe not in chosen.values()
                if distinct and len(chosen) < self.study.budget.finalists:
                    chosen[job.label] = job.recipe
            self._finalists[self.proposals] = chosen and {**chosen, **self._baselines}
        return self._finalists[self.proposals]

    def _missing(self, recipes: dict[str, dict[str, Any]], after: int) -> list[Job]:
        return [
            self._job(label, recipe, after)
            for label, recipe in recipes.items()
            if (label, after) not in self._begun
        ]

    def _job(self, label: str, recipe: dict[str, Any], after: int) -> Job:
        budget, regime = self.study.budget, self.regime
        cells = regime.seen + regime.unseen if after else regime.seen
        return Job(
            group=self.name,
            stage="confirmation" if after else "search",
            label=label,
            recipe=recipe,
            cells=[cell.table() for cell in cells],
            replicates=budget.confirmation_replicates if after else budget.replicates,
            seed=self.study.seed,
            after=after,
        )
