"""One compared estimator's trials: proposals, and then its tuned and its untuned recipe."""

from collections import Counter
from dataclasses import replace

from studyrun.tuning.plan.study import Regime, Study
from studyrun.tuning.record import Record
from studyrun.tuning.search.queues import Pending, Propose, Queue
from studyrun.tuning.trial import TUNED, UNTUNED, Job, Trial


class ComparisonQueue(Queue):
    """Every estimator gets as many proposals, and is confirmed on the same seeds."""

    def __init__(self, regime: Regime, study: Study, record: Record) -> None:
        super().__init__(regime.name, study, record)
        self.regime, self._task = regime, regime.seen[0].task
        # A smaller budget than before must not leave one estimator with more than another.
        proposed = Counter(trial.job.group for trial in record.standing() if trial.job.proposed)
        self._budget = max([study.budget.trials, *proposed.values()])

    @property
    def proposals(self) -> int:
        """How many recipes its search has proposed."""
        return sum(trial.job.proposed for trial in self.trials)

    def pending(self) -> dict[str, Pending]:
        searching = self._proposals_left or self._is_searching
        confirmations = 2 if searching else len(self._confirmations())
        return {
            "search": Pending(self._proposals_left, self._proposal().work),
            "confirmation": Pending(confirmations, self._confirmation(UNTUNED, {}).work),
        }

    def start(self, propose: Propose) -> Trial | None:
        if self._proposals_left:
            job = self._racing(self._proposal())
            number, recipe = propose(self.regime, job.series)
            job = replace(job, recipe=recipe.to_dict_on(self._task))
            return self._opened(self.record.adopt(number, job))
        jobs = [] if self._is_searching else self._confirmations()
        return self._opened(self.record.add(jobs[0])) if jobs else None

    @property
    def _proposals_left(self) -> int:
        searches = self.regime.space.varies and not self.given_up
        return self._budget - self.proposals if searches else 0

    @property
    def _is_searching(self) -> bool:
        return any(trial.job.proposed and not trial.outcome for trial in self.trials)

    def _proposal(self) -> Job:
        cells, budget = [cell.to_dict() for cell in self.regime.seen], self.study.budget
        label = f"proposal {self.proposals + 1}"
        return Job(self.name, "search", label, {}, cells, budget.replicates, self.study.seed)

    def _confirmations(self) -> list[Job]:
        """Those that are not begun. The untuned one is last, so with it they are all recorded."""
        recipes = {TUNED: self.best.job.recipe} if self.best else {}
        recipes[UNTUNED] = self.regime.comparisons[UNTUNED].to_dict_on(self._task)
        # By recipe too, since a proposal that is tried again can become the best.
        begun = [(t.job.label, t.job.recipe) for t in self.trials if t.job.after == self._budget]
        return [self._confirmation(*each) for each in recipes.items() if each not in begun]

    def _confirmation(self, label: str, recipe: dict[str, object]) -> Job:
        cells = [cell.to_dict() for cell in self.regime.unseen]
        replicates, seed = self.study.budget.confirmation_replicates, self.study.seed
        return Job(self.name, "confirmation", label, recipe, cells, replicates, seed, self._budget)
