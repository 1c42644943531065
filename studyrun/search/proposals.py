"""New recipes, from `OptunaSearch` over each regime's space."""

import warnings
from typing import Any

from optuna.exceptions import ExperimentalWarning
from optuna.samplers import TPESampler
from optuna.trial import Trial as OptunaTrial
from ray.tune.search.optuna import OptunaSearch

from studyrun.estimators.recipe import Recipe
from studyrun.search.record import Record
from studyrun.search.study import Regime, Study
from studyrun.seeds import derive_seed

RANDOM_PROPOSALS = 10  # before the sampler starts to learn from results


class Proposer:
    """Only asks. Results go in through the record: `OptunaSearch` would swallow a failed write."""

    def __init__(self, study: Study, record: Record) -> None:
        self._study, self._record = study, record
        self._searches: dict[str, OptunaSearch] = {}

    def __call__(self, regime: Regime, series: str) -> tuple[int, Recipe]:
        if series not in self._searches:
            self._searches[series] = self._search(regime, series)
        proposal = self._searches[series].suggest(str(len(self._record.trials)))
        assert proposal is not None
        return proposal["number"], proposal["recipe"]

    def _search(self, regime: Regime, series: str) -> OptunaSearch:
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
        return OptunaSearch(
            space,
            metric="objective",
            mode="min",
            sampler=sampler,
            study_name=series,
            storage=self._record.storage,
        )
