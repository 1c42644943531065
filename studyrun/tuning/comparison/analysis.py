"""What a comparison found: each estimator's errors, and paired ratios between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import Interval
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult, relative_errors
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES, nmse_interval, nmse_ratio
from studyrun.tuning.analysis.stored import StoredInterval
from studyrun.tuning.trial import TUNED, UNTUNED, Trial


@dataclass(frozen=True)
class Score:
    """One estimator's own result on the fresh data, tuned or untuned.

    Attributes:
        estimator: Its name in the comparison.
        settings: "tuned" or "untuned".
        recipe: Its knobs and their values.
        nmse: Its mean squared error over truth², with a 95% interval.
        accuracy: That error's parts, and its seconds.
        cells: Its result on each task.
        ratios: Its MSE over that of each of the comparison's scores, in their order. The intervals
            hold for all pairs together 19 times in 20, by Bonferroni's inequality.
    """

    estimator: str
    settings: str
    recipe: dict[str, Any]
    nmse: StoredInterval
    accuracy: Accuracy
    cells: list[CellResult]
    ratios: list[StoredInterval]


@dataclass(frozen=True)
class Comparison:
    """Estimators that were tuned on `proposals` recipes each, and confirmed on `replicates`.

    Attributes:
        scores: By estimator, the most accurate first. Each has its tuned score before its untuned.
        missing: Why a score is missing, as a sentence for each.
    """

    proposals: int
    replicates: int
    scores: list[Score]
    missing: list[str]

    @classmethod
    def of(cls, trials: Mapping[str, Sequence[Trial]]) -> Comparison:
        """Analyse the latest confirmation that is all there, given each estimator's trials."""
        every = [trial for of_estimator in trials.values() for trial in of_estimator]
        budgets = sorted({trial.job.after for trial in every} - {0}, reverse=True)
        after = next((budget for budget in budgets if _is_whole(trials, budget)), None)
        if after is None:
            return cls(
                0, 0, [], ["The estimators are not all confirmed yet. Run it again to go on."]
            )
        latest = {(t.job.group, t.job.label): t for t in every if t.job.after == after}
        confirming = list(latest.values())
        missing = [
            f"{t.job.group}, {t.job.label}, failed: {t.failure}" for t in confirming if t.failure
        ]
        for name, of_estimator in trials.items():
            was_searched = any(trial.job.proposed for trial in of_estimator)
            if was_searched and not any(trial.job.label == TUNED for trial in of_estimator):
                missing.append(f"{name} has no tuned score: none of its proposals gave a result.")
        scored = _in_order([trial for trial in confirming if trial.succeeded])
        return cls(after, confirming[0].job.replicates, _scores(scored), missing)

    @property
    def best(self) -> int:
        """The place among `scores` of the one with the least error."""
        return min(range(len(self.scores)), key=lambda place: self.scores[place].nmse.value)

    def is_behind(self, score: Score) -> bool:
        """Whether a score is shown to be worse than the best."""
        return score.ratios[self.best].low > 1


def _is_whole(trials: Mapping[str, Sequence[Trial]], after: int) -> bool:
    confirming = [[t for t in each if t.job.after == after] for each in trials.values()]
    begun = all(any(trial.job.label == UNTUNED for trial in each) for each in confirming)
    return begun and all(trial.outcome for each in confirming for trial in each)


def _in_order(trials: Sequence[Trial]) -> list[Trial]:
    least: dict[str, float] = {}
    for trial in trials:
        least[trial.job.group] = min(trial.objective, least.get(trial.job.group, math.inf))
    return sorted(trials, key=lambda t: (least[t.job.group], t.job.group, t.job.label != TUNED))


def _scores(trials: Sequence[Trial]) -> list[Score]:
    errors = [relative_errors(trial.measurements) for trial in trials]
    level = 1 - (1 - LEVEL) / max(1, math.comb(len(trials), 2))
    ratios = {
        (one, other): nmse_ratio(errors[one], errors[other], level)
        for one, other in permutations(range(len(trials)), 2)
    }
    if errors and errors[0].shape[1] < FEWEST_REPLICATES:  # the intervals would mislead
        ratios = {pair: Interval(r.value, math.nan, math.nan) for pair, r in ratios.items()}
    return [
        Score(
            estimator=trial.job.group,
            settings=trial.job.label,
            recipe=trial.job.recipe,
            nmse=nmse_interval(errors[one]),
            accuracy=Accuracy.of(trial.measurements),
            cells=list(map(CellResult.of, trial.measurements)),
            ratios=[ratios.get((one, other), Interval(1, 1, 1)) for other in range(len(trials))],
        )
        for one, trial in enumerate(trials)
    ]
