"""New recipes, from `OptunaSearch` over each regime's space."""

import copy
import heapq
import warnings
from collections.abc import Container
from typing import Any

from optuna.exceptions import ExperimentalWarning
from optuna.samplers import TPESampler
from optuna.storages import _CachedStorage
from optuna.trial import FrozenTrial, TrialState
from optuna.trial import Trial as OptunaTrial
from ray.tune.search.optuna import OptunaSearch

from studyrun.estimators.recipe import Recipe
from studyrun.seeds import derive_seed
from studyrun.tuning.plan.study import Regime, Study
from studyrun.tuning.record import Record

RANDOM_PROPOSALS = 10  # before the sampler starts to learn from results: Optuna's default
_RECENT = 500  # trials that the sampler sees besides the best
_BEST = 25  # the most that TPE ever counts as good


class _RecentAndBest(_CachedStorage):
    """Shows the sampler a bounded history, since each proposal costs time in all that it sees."""

    window: list[FrozenTrial] | None = None  # read once a proposal: nothing else writes meanwhile

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if self.window is None:
            trials = super().get_all_trials(study_id, deepcopy=False)
            scored = [trial for trial in trials[:-_RECENT] if trial.values]
            best = heapq.nsmallest(_BEST, scored, key=lambda trial: trial.values)
            self.window = sorted(best, key=lambda trial: trial.number) + trials[-_RECENT:]
        found = [trial for trial in self.window if states is None or trial.state in states]
        return copy.deepcopy(found) if deepcopy else found


class Proposer:
    """Asks Optuna's TPE sampler for a regime's next recipe.

    Call it with the regime and the name of its Optuna study, to get (trial number, recipe).
    Results reach the sampler through the record, since `OptunaSearch` would swallow a failed write.
    """

    def __init__(self, study: Study, record: Record) -> None:
        self._study, self._record = study, record
        self._searches: dict[str, tuple[OptunaSearch, _RecentAndBest]] = {}

    def __call__(self, regime: Regime, series: str) -> tuple[int, Recipe]:
        if series not in self._searches:
            history = _RecentAndBest(self._record.storage)
            self._searches[series] = self._search(regime, series, history), history
        search, history = self._searches[series]
        history.window = None
        proposal = search.suggest(str(len(self._record.trials)))
        assert proposal is not None
        return proposal["number"], proposal["recipe"]

    def _search(self, regime: Regime, series: str, history: _RecentAndBest) -> OptunaSearch:
        def space(trial: OptunaTrial) -> dict[str, Any]:
            return {"number": trial.number, "recipe": regime.space.suggest(trial)}

        # With the same seed at every launch, a resumed search would repeat its first proposals.
        seed = derive_seed(self._study.seed, series, len(self._record.series(series))) % 2**32
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = TPESampler(
                seed=seed,
                n_startup_trials=RANDOM_PROPOSALS,
                multivariate=True,
                group=True,
            )
        objectives = self._record.objectives(series)
        is_new = not self._record.series(series)
        return OptunaSearch(
            space,
            metric=objectives if len(objectives) > 1 else objectives[0],
            mode=["min"] * len(objectives) if len(objectives) > 1 else "min",
            points_to_evaluate=[regime.start] if regime.start and is_new else None,
            sampler=sampler,
            study_name=series,
            storage=history,
        )
