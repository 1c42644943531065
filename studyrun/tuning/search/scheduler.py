"""What a study does next. It holds nothing that a restart would lose, and needs no Ray."""

import math
from collections import deque
from dataclasses import replace

from studyrun.tuning.comparison.queue import ComparisonQueue
from studyrun.tuning.plan.study import Study
from studyrun.tuning.record import Record
from studyrun.tuning.search.queues import GridQueue, Propose, Queue
from studyrun.tuning.search.regime_queue import RegimeQueue
from studyrun.tuning.trial import Outcome, Trial


class Scheduler:
    """Chooses the next trial among all the regimes and grids, from what the record lacks."""

    def __init__(self, study: Study, record: Record) -> None:
        self.study, self.record = study, record
        of_regime = ComparisonQueue if study.compares else RegimeQueue
        self.queues: dict[str, Queue] = {
            **{regime.name: of_regime(regime, study, record) for regime in study.regimes},
            **{grid.name: GridQueue(grid, study, record) for grid in study.grids},
        }
        self._recorded = deque(trial for trial in record.trials if trial.outcome is None)
        self._budget_left = math.inf
        self.running: dict[int, Trial] = {}
        if study.budget.minutes and record.header.get("spent_minutes", 0) >= study.budget.minutes:
            self._hurry()

    @property
    def left(self) -> int:
        """How many of the study's trials are unfinished or not yet created."""
        return sum(queue.left for queue in self.queues.values())

    @property
    def has_recorded_trials(self) -> bool:
        """Whether a trial is in the record already, and only waits to be started."""
        return bool(self._recorded)

    def start(self, propose: Propose) -> Trial | None:
        """Return the next trial and mark it as running, or return None if none can start now.

        Those already recorded go first. Then regimes and grids take turns, so that each search
        has as many results as possible before it proposes again.
        """
        trial = self._recorded.popleft() if self._recorded else None
        for queue in self._in_turn():
            if not trial and (trial := queue.start(propose)):
                self._recorded.extend(queue.start_alongside(trial))
        if trial:
            self.running[trial.id] = trial
        return trial

    def _in_turn(self) -> list[Queue]:
        """A time budget is shared out in seconds, so that costly regimes do not use it all up."""
        timed = [q for q in self.queues.values() if q.seconds and self.study.budget.minutes]
        each = {queue.name: queue.seconds / queue.done for queue in timed}
        slowest = max(each.values(), default=1)
        return sorted(self.queues.values(), key=lambda q: len(q.trials) * each.get(q.name, slowest))

    def known_outcome(self, trial: Trial) -> Outcome | None:
        """Return the outcome of an earlier proposal of the same recipe, or None if there is none.

        Both would meet the same data, so this trial need not run.
        """
        if trial.job.proposed:
            for other in self.queues[trial.job.group].trials:
                same = other.job.proposed and other.job.recipe == trial.job.recipe
                if same and other.outcome and other.succeeded:
                    return replace(other.outcome, seconds=0.0)
        return None

    def put_back(self, trial: Trial) -> None:
        """Requeue a running trial whose worker was lost."""
        self._recorded.append(self.running.pop(trial.id))

    def finished(self, trial: Trial) -> None:
        """Count a trial whose outcome has just been recorded."""
        del self.running[trial.id]
        self.queues[trial.job.group].finished(trial)

    def time_left(self, workers: int) -> float | None:
        """Estimate the seconds until the study ends, allowing for any time budget.

        It is None until a trial has succeeded, which gives the pace.
        """
        whole, closing = (self._seconds_left(workers, only) for only in (False, True))
        return whole and min(whole, max(closing or 0, self._budget_left))

    def _seconds_left(self, workers: int, closing_only: bool) -> float | None:
        """From the pace so far. `closing_only`: if no more were proposed from now on."""
        paces = {
            name: queue.seconds / queue.work_done
            for name, queue in self.queues.items()
            if queue.work_done
        }
        if not paces:
            return None
        usual = sum(paces.values()) / len(paces)
        work = [(trial.job.group, trial.job.work / 2) for trial in self.running.values()]
        work += [(trial.job.group, trial.job.work) for trial in self._recorded]
        for name, queue in self.queues.items():
            for stage, pending in queue.pending().items():
                if stage == "confirmation" or not closing_only:
                    work.append((name, pending.trials * pending.work))
        return sum(paces.get(name, usual) * amount for name, amount in work) / workers

    def keep_time(self, seconds_spent: float, workers: int) -> None:
        """End the searches when the time budget has just enough left to confirm them."""
        if not (minutes := self.study.budget.minutes):
            return
        self._budget_left = 60 * minutes - seconds_spent
        if (self._seconds_left(workers, closing_only=True) or 0) >= self._budget_left:
            self.record.note("spent_minutes", minutes)
            self._hurry()

    def _hurry(self) -> None:
        for queue in self.queues.values():
            queue.hurried = True


def retry_failures(record: Record) -> None:
    """Add a fresh copy of each failed trial to the record."""
    for trial in record.standing():
        if trial.failure:
            record.add(replace(trial.job, retries=trial.id), like=trial)
