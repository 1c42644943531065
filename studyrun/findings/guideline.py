"""A regime's guideline, from its confirmation alone.

Every finalist ran on fresh seeds, on the search's truths and on truths that it never saw. The
first choose the winner and the second give every published number, so that neither the search
nor that choice can flatter them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from studyrun.estimators.measurement import Measurement, objective
from studyrun.estimators.recipe import HONEST_PAPER, PAPER
from studyrun.findings.accuracy import Accuracy, CellResult, geometric_mean, relative_errors
from studyrun.findings.intervals import Interval, nmse_interval, nmse_ratio
from studyrun.search.trial import BASELINES, Trial

Verdict = Literal["better", "not distinguishable", "worse"]

# With fewer, the intervals cover too seldom to call a difference.
FEWEST_REPLICATES = 8


@dataclass(frozen=True)
class Confirmed:
    """One recipe's results. All but `seen_cells` are on the unseen truths."""

    label: str
    trial: int
    recipe: dict[str, Any]
    nmse: Interval
    accuracy: Accuracy
    ratio_to_paper: Interval
    ratio_to_honest_paper: Interval
    cells: list[CellResult]
    seen_cells: list[CellResult]

    @property
    def times_floor(self) -> Interval:
        return self.nmse / self.accuracy.floor_nmse


@dataclass(frozen=True)
class Guideline:
    proposals: int
    replicates: int
    finalist: Confirmed
    runners_up: list[Confirmed]
    paper: Confirmed
    honest_paper: Confirmed

    def judge(self, ratio: Interval) -> Verdict:
        if self.replicates < FEWEST_REPLICATES or ratio.low <= 1 <= ratio.high:
            return "not distinguishable"
        return "better" if ratio.high < 1 else "worse"

    @property
    def verdict(self) -> Verdict:
        """The finalist against the paper recipe."""
        return self.judge(self.finalist.ratio_to_paper)

    @property
    def recommended(self) -> Confirmed:
        """The finalist, unless a baseline is shown to beat it. A tie goes to the honest one."""
        beaten = self.judge(self.finalist.ratio_to_honest_paper) == "worse"
        if beaten and self.judge(self.honest_paper.ratio_to_paper) != "worse":
            return self.honest_paper
        return self.paper if beaten or self.verdict == "worse" else self.finalist

    @property
    def constant_nmse(self) -> float:
        """What a recipe would score that ignored the data and gave the search's middle truth."""
        seen, unseen = self.paper.seen_cells, self.paper.cells
        constant = geometric_mean(np.array([cell.truth for cell in seen]))
        return geometric_mean(np.array([(constant / cell.truth - 1) ** 2 for cell in unseen]))

    @property
    def confirmed(self) -> list[Confirmed]:
        return [self.finalist, *self.runners_up, self.paper, self.honest_paper]


class NoGuidelineError(Exception):
    """Its message says why."""


def confirm(trials: Sequence[Trial], searched: Mapping[str, list[Any]]) -> Guideline:
    """From a regime's latest finished confirmation. `searched` has the values that it searched."""
    results = _latest_confirmation(trials)

    def unseen(label: str) -> list[Measurement]:
        return split_cells(results[label], searched)[1]

    def confirmed(label: str) -> Confirmed:
        trial, errors = results[label], relative_errors(unseen(label))
        return Confirmed(
            label=label,
            trial=trial.id,
            recipe=trial.job.recipe,
            nmse=nmse_interval(errors),
            accuracy=Accuracy.of(unseen(label)),
            ratio_to_paper=nmse_ratio(errors, relative_errors(unseen(PAPER))),
            ratio_to_honest_paper=nmse_ratio(errors, relative_errors(unseen(HONEST_PAPER))),
            cells=list(map(CellResult.of, unseen(label))),
            seen_cells=list(map(CellResult.of, split_cells(trial, searched)[0])),
        )

    finalists = sorted(
        (label for label in results if label not in BASELINES),
        key=lambda label: objective(split_cells(results[label], searched)[0]),
    )
    job = results[PAPER].job
    winner, *runners_up = map(confirmed, finalists)
    return Guideline(
        job.after, job.replicates, winner, runners_up, confirmed(PAPER), confirmed(HONEST_PAPER)
    )


def split_cells(
    trial: Trial, searched: Mapping[str, list[Any]]
) -> tuple[list[Measurement], list[Measurement]]:
    """A trial's cells that the search saw, and the others."""
    seen, unseen = [], []
    for cell in trial.measurements:
        if all(cell.cell[key] in values for key, values in searched.items()):
            seen.append(cell)
        else:
            unseen.append(cell)
    return seen, unseen


def _latest_confirmation(trials: Sequence[Trial]) -> dict[str, Trial]:
    for after in sorted({trial.job.after for trial in trials} - {0}, reverse=True):
        own = {trial.job.label: trial for trial in trials if trial.job.after == after}
        # The baselines are recorded last, so with them a confirmation is all there.
        if set(BASELINES) <= own.keys() and all(trial.outcome for trial in own.values()):
            results = {label: trial for label, trial in own.items() if trial.succeeded}
            if not set(BASELINES) < results.keys():
                cause = next(trial.failure for trial in own.values() if trial.failure)
                raise NoGuidelineError(f"its confirmation failed with {cause}")
            return results
    proposals = [trial for trial in trials if trial.job.proposed]
    if proposals and all(trial.failure for trial in proposals):
        raise NoGuidelineError(f"every proposal failed, the first with {proposals[0].failure}")
    raise NoGuidelineError("it has not been confirmed yet. Run the study again to go on")
