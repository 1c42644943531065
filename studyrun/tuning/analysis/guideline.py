"""A regime's guideline, from its confirmation alone.

Finalists run on fresh seeds, on the search's truths and on truths that it never saw. The first
choose among them and the second give every published number, so that neither the search nor that
choice can flatter them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import HONEST_PAPER, PAPER, PLAIN_METHODS
from studyrun.reporting.numbers import Interval
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult, geometric_mean, relative_errors
from studyrun.tuning.analysis.budget import BudgetGuideline
from studyrun.tuning.analysis.intervals import nmse_interval, nmse_ratio
from studyrun.tuning.analysis.path import Step, Stop, on_the_way, steps
from studyrun.tuning.trial import BASELINES, COMPARISONS, Trial, finalists_in_order

Verdict = Literal["better", "not distinguishable", "worse"]

# With fewer, the intervals cover too seldom to call a difference.
FEWEST_REPLICATES = 8


def judge(ratio: Interval, replicates: int) -> Verdict:
    """Of one recipe's error over another's."""
    if replicates < FEWEST_REPLICATES or ratio.low <= 1 <= ratio.high:
        return "not distinguishable"
    return "better" if ratio.high < 1 else "worse"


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
class Plain:
    """A baseline with no critic."""

    result: Confirmed
    ratio_to_finalist: Interval


@dataclass(frozen=True)
class Guideline:
    proposals: int
    replicates: int
    finalist: Confirmed
    runners_up: list[Confirmed]
    paper: Confirmed
    honest_paper: Confirmed
    plain: list[Plain]
    path: list[Step]
    budget: BudgetGuideline | None

    def judge(self, ratio: Interval) -> Verdict:
        return judge(ratio, self.replicates)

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
        seen = [cell for own in self.confirmed for cell in own.seen_cells]
        unseen = self.paper.cells
        constant = geometric_mean(np.array([cell.truth for cell in seen]))
        return geometric_mean(np.array([(constant / cell.truth - 1) ** 2 for cell in unseen]))

    @property
    def confirmed(self) -> list[Confirmed]:
        return [self.finalist, *self.runners_up, self.paper, self.honest_paper]

    @property
    def compared(self) -> list[Confirmed]:
        return [*self.confirmed, *(own.result for own in self.plain)]


class NoGuidelineError(Exception):
    """Its message says why."""


def confirm(trials: Sequence[Trial], searched: Mapping[str, list[Any]]) -> Guideline:
    """From a regime's latest finished confirmation. `searched` has the values that it searched."""
    results = latest_confirmation(trials, BASELINES)

    def unseen(label: str) -> list[Measurement]:
        return split_cells(results[label], searched)[1]

    def seen(label: str) -> list[Measurement]:
        # Nothing picked a baseline for its score in the search, so that score stands.
        in_search = (t for t in trials if t.job.label == label and label in BASELINES)
        found = (split_cells(trial, searched)[0] for trial in (results[label], *in_search))
        return next(filter(None, found), [])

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
            seen_cells=list(map(CellResult.of, seen(label))),
        )

    job = results[PAPER].job
    finalists = finalists_in_order(list(results.values()), math.prod(map(len, searched.values())))
    winner, *runners_up = (confirmed(trial.job.label) for trial in finalists)
    own = unseen(winner.label)

    def plain(label: str) -> Plain:
        ratio = nmse_ratio(relative_errors(unseen(label)), relative_errors(own))
        return Plain(confirmed(label), ratio)

    def stop(label: str) -> Stop:
        return results[label].job.recipe, unseen(label)

    later = [trial for trial in trials if trial.job.after == job.after and trial.succeeded]
    between = [(t.job.recipe, t.measurements) for t in later if t.job.stage == "path"]
    budgets = [
        t.measurements for t in later if t.job.stage == "budget" and t.job.recipe == winner.recipe
    ]
    return Guideline(
        job.after,
        job.replicates,
        winner,
        runners_up,
        confirmed(PAPER),
        confirmed(HONEST_PAPER),
        [plain(label) for label in PLAIN_METHODS if label in results],
        steps(
            [
                stop(PAPER),
                stop(HONEST_PAPER),
                *on_the_way(between, winner.recipe),
                stop(winner.label),
            ]
        ),
        BudgetGuideline.of(own, budgets) if budgets else None,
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


def latest_confirmation(trials: Sequence[Trial], baselines: Sequence[str]) -> dict[str, Trial]:
    for after in sorted({trial.job.after for trial in trials} - {0}, reverse=True):
        own = {
            t.job.label: t for t in trials if (t.job.after, t.job.stage) == (after, "confirmation")
        }
        # The baselines are recorded last, so with them a confirmation is all there.
        if set(baselines) <= own.keys() and all(trial.outcome for trial in own.values()):
            results = {label: trial for label, trial in own.items() if trial.succeeded}
            if not (set(baselines) <= results.keys() and results.keys() - set(COMPARISONS)):
                cause = next(trial.failure for trial in own.values() if trial.failure)
                raise NoGuidelineError(f"its confirmation failed with {cause}")
            return results
    proposals = [trial for trial in trials if trial.job.proposed]
    if proposals and all(trial.failure for trial in proposals):
        raise NoGuidelineError(f"every proposal failed, the first with {proposals[0].failure}")
    if proposals and all(trial.outcome and not trial.succeeded for trial in proposals):
        raise NoGuidelineError("no proposal finished within proposal_seconds. Raise it")
    raise NoGuidelineError("it has not been confirmed yet. Run the study again to go on")
