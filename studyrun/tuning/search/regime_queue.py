"""A regime's trials: a baseline, proposals, a confirmation of the best, follow-ups and sweeps."""

from collections import Counter
from dataclasses import replace
from statistics import fmean
from typing import Any

from studyrun.estimators.recipe import HONEST_PAPER, PLAIN_METHODS, Recipe
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan import follow_ups
from studyrun.tuning.plan.study import Regime, Study
from studyrun.tuning.plan.sweep import Sweep
from studyrun.tuning.record import Record
from studyrun.tuning.recorded_recipes import can_drift
from studyrun.tuning.search.demand import training_key
from studyrun.tuning.search.queues import Pending, Propose, Queue
from studyrun.tuning.search.sweeping import Sweeper
from studyrun.tuning.trial import COMPARISONS, Job, Stage, Trial, finalists_in_order

_BORROW_EVERY = 10  # proposals, so that borrowing takes a tenth of a search
_SECONDS_FOR_ANY_STEP = 30.0  # so that a quick study loses no step to timing noise


class RegimeQueue(Queue):
    """A regime's trials. Each stage starts once the one before it has finished."""

    def __init__(self, regime: Regime, study: Study, record: Record) -> None:
        super().__init__(regime.name, study, record)
        self.regime = regime
        self._task = regime.seen[0].task
        self._comparisons = {
            name: recipe.to_dict_on(self._task) for name, recipe in regime.comparisons.items()
        }
        self._baseline = self._job(
            "search", regime.baseline, self._comparisons[regime.baseline], regime.seen
        )
        self.proposals = sum(trial.job.proposed for trial in self.trials)
        self._begun = {(trial.job.label, trial.job.after) for trial in self.trials}
        self._running = Counter(trial.job.stage for trial in self.trials if not trial.outcome)
        self._confirmations: dict[int, list[Job]] = {}
        self._follow_ups: dict[int, list[Job]] = {}
        self._sweeper: Sweeper | None = None

    def pending(self) -> dict[str, Pending]:
        budget, work = self.study.budget, self._baseline.work
        searches = len(self._missing([self._baseline])) + self._proposals_left
        samples = round(fmean(cell.samples for cell in self.regime.unseen))
        each = budget.confirmation_replicates * samples
        if searches or self._running["search"]:
            confirmations = budget.finalists + len(self._comparisons)
        else:
            confirmations = len(self._missing(self._confirmation()))
        if confirmations or self._running["confirmation"]:
            later = follow_ups.USUAL * self._follows_up
            sweeping = self._first_looks()
        else:
            later = len(self._missing(self._following()))
            sweeping = [job.work for job in self._sweeping()]
        cells = sum(self.regime.confirmed_cells(budget.finalists))
        confirming = each * cells // (budget.finalists + len(self._comparisons))
        following = each * len(self.regime.unseen)
        return {
            "search": Pending(searches, work),
            "confirmation": Pending(confirmations, confirming),
            "follow-ups": Pending(later, following),
            "sweeps": Pending(len(sweeping), round(fmean(sweeping or [0]))),
        }

    def start(self, propose: Propose) -> Trial | None:
        jobs = self._missing([self._baseline])
        if not jobs and self._proposals_left:
            return self._propose(propose)
        if not jobs and not self._running["search"]:
            jobs = self._missing(self._confirmation())
            if not jobs and not self._running["confirmation"]:
                jobs = self._missing(self._following()) or self._sweeping()
        return self._opened(self.record.add(jobs[0])) if jobs else None

    def start_alongside(self, trial: Trial) -> list[Trial]:
        if not (key := training_key(trial.job, self.study.code)):
            return []
        near = (job for job in self._sweeping() if job.cells == trial.job.cells)
        jobs = [job for job in near if training_key(job, self.study.code) == key]
        return [self._opened(self.record.add(job)) for job in jobs]

    def finished(self, trial: Trial) -> None:
        super().finished(trial)
        if self._sweeper:
            self._sweeper.finished(trial)
        self._running[trial.job.stage] -= 1

    def _opened(self, trial: Trial) -> Trial:
        self._begun.add((trial.job.label, trial.job.after))
        self._running[trial.job.stage] += 1
        if self._sweeper:
            self._sweeper.opened(trial)
        return super()._opened(trial)

    @property
    def _proposals_left(self) -> int:
        wanted = 0 if self.given_up else 1 if self.hurried else self.study.budget.trials
        return max(0, wanted - self.proposals)

    @property
    def _follows_up(self) -> bool:
        return self.study.budget.follow_ups and self._task.has_truth and not self.hurried

    def _propose(self, propose: Propose) -> Trial:
        borrowed = self._borrowed()
        self.proposals += 1
        job = self._racing(replace(self._baseline, label=f"proposal {self.proposals}"))
        if borrowed:
            job = replace(job, recipe=self._on_this_task(borrowed))
            return self._opened(self.record.add(job, borrowed))
        number, recipe = propose(self.regime, job.series)
        job = replace(job, recipe=recipe.to_dict_on(self._task))
        return self._opened(self.record.adopt(number, job))

    def _borrowed(self) -> Trial | None:
        """Now and then, the best of another regime with this space: a search can get stuck."""
        if not self.proposals or self.proposals % _BORROW_EVERY:
            return None
        settings = self.regime.settings.items()
        related_regimes = [
            other for other in self.study.regimes if other.space == self.regime.space
        ]
        tried = [trial.job.recipe for trial in self.trials]
        for other in sorted(
            related_regimes, key=lambda other: -len(other.settings.items() & settings)
        ):
            proposals = self.record.series(f"{other.name}/search")
            best = min(proposals, key=lambda trial: trial.objective, default=None)
            if best and best.succeeded and self._on_this_task(best) not in tried:
                return best
        return None

    def _on_this_task(self, trial: Trial) -> dict[str, Any]:
        return Recipe.from_table(trial.job.recipe, self.study.code).to_dict_on(self._task)

    def _confirmation(self) -> list[Job]:
        if self.proposals not in self._confirmations:
            self._confirmations[self.proposals] = self._plan_confirmation()
        return self._confirmations[self.proposals]

    def _plan_confirmation(self) -> list[Job]:
        # The baselines are recorded last, so with them a confirmation is all there.
        if (HONEST_PAPER, self.proposals) in self._begun or not (finalists := self._finalists()):
            return []
        # The search's truths serve only to choose among finalists.
        seen, unseen = self.regime.seen if len(finalists) > 1 else [], self.regime.unseen
        return [
            self._job("confirmation", label, recipe, cells)
            for recipes, cells in ((finalists, seen + unseen), (self._comparisons, unseen))
            for label, recipe in recipes.items()
        ]

    def _finalists(self) -> dict[str, dict[str, Any]]:
        """Once begun, a confirmation keeps its finalists, whatever is tried again later."""
        candidates = [trial.job for trial in self._confirming()]
        # One that was begun on the unseen truths alone cannot be compared with a latecomer.
        if not any(len(job.cells) == len(self.regime.unseen) for job in candidates):
            scored = (trial for trial in self.trials if trial.job.proposed and trial.succeeded)
            # A recipe that can drift would come with a warning against using it.
            ranked = sorted(scored, key=lambda t: (can_drift(t.job.recipe), t.objective))
            candidates += [trial.job for trial in ranked]
        chosen: dict[str, dict[str, Any]] = {}
        for job in candidates:
            distinct = job.label not in COMPARISONS and job.recipe not in chosen.values()
            if distinct and len(chosen) < self.study.budget.finalists:
                chosen[job.label] = job.recipe
        return chosen

    def _following(self) -> list[Job]:
        if not self._follows_up:
            return []
        if self.proposals not in self._follow_ups:
            self._follow_ups[self.proposals] = self._plan_follow_ups()
        return self._follow_ups[self.proposals]

    def _plan_follow_ups(self) -> list[Job]:
        confirmed, cells = self._confirming(), self.regime.unseen
        finalists = finalists_in_order(confirmed, len(self.regime.seen))
        # A confirmation without the plain baselines is a finished one of format version 1.
        current = any(trial.job.label in PLAIN_METHODS for trial in confirmed)
        if not (finalists and current):
            return []
        table = finalists[0].job.recipe
        winner = Recipe.from_table(table, self.study.code)
        steps = list(follow_ups.path(winner, cells))[:-1]
        # A half-changed recipe can take far longer than any whole one. It then joins the next step.
        slowest = max(trial.outcome.seconds for trial in confirmed if trial.outcome)
        most = max(_SECONDS_FOR_ANY_STEP, 2 * slowest)
        budgets = [
            self._job("budget", f"M = {scaled[0].samples:,}", table, scaled)
            for scaled in reversed(list(follow_ups.other_budgets(winner, cells)))
        ]
        way = (self._job("path", f"+ {n}", step.to_dict_on(self._task), cells) for n, step in steps)
        return budgets + [replace(job, most_seconds=most) for job in way]

    @property
    def _sweeps(self) -> list[Sweep]:
        return self.regime.sweeps if self.study.budget.looks and not self.hurried else []

    def _first_looks(self) -> list[int]:
        """The work of each trial that the sweeps are likely to begin with."""
        replicates = self.study.budget.confirmation_replicates
        return [replicates * c.samples for s in self._sweeps for c in s.cells for _ in s.values]

    def _sweeping(self) -> list[Job]:
        if self._sweeps and not self._sweeper:
            for winner in finalists_in_order(self._confirming(), len(self.regime.seen))[:1]:
                self._sweeper = Sweeper(
                    self.regime, self.study, self.record, winner.job, self.trials
                )
        return self._sweeper.missing() if self._sweeper and self._sweeps else []

    def _confirming(self) -> list[Trial]:
        return [
            trial
            for trial in self.trials
            if trial.job.stage == "confirmation" and trial.job.after == self.proposals
        ]

    def _missing(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if (job.label, job.after) not in self._begun]

    def _job(self, stage: Stage, label: str, recipe: dict[str, Any], cells: list[Cell]) -> Job:
        budget, searching = self.study.budget, stage == "search"
        return Job(
            group=self.name,
            stage=stage,
            label=label,
            recipe=recipe,
            cells=[cell.to_dict() for cell in cells],
            replicates=budget.replicates if searching else budget.confirmation_replicates,
            seed=self.study.seed,
            after=0 if searching else self.proposals,
        )
