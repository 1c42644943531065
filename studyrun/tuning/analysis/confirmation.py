"""A regime's confirmation, on which its guideline rests.

Finalists run on fresh seeds, on the search's truths and on truths that it never saw. The first
choose among them and the second give every published number, so that neither the search nor that
choice can flatter them.
"""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import HONEST_PAPER, METHOD, PAPER, PLAIN_METHODS, without_defaults
from studyrun.reporting.numbers import Interval, listing
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult, geometric_mean, relative_errors
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES, nmse_interval, nmse_ratio
from studyrun.tuning.analysis.stored import StoredInterval
from studyrun.tuning.plan.follow_ups import STEPS
from studyrun.tuning.recorded_recipes import shipped_knobs
from studyrun.tuning.trial import BASELINES, COMPARISONS, Trial, finalists_in_order

Ranking = Literal["better", "not distinguishable", "worse"]


@dataclass(frozen=True)
class Confirmed:
    """One recipe's results on fresh seeds. All but `seen_cells` are on the unseen truths.

    Attributes:
        label: Its name in the study, such as `proposal 7` or `paper`.
        trial: The number that `studyrun rerun` takes.
        recipe: Its knobs and their values.
        nmse: Its mean squared error over truth², with a 95% interval.
        accuracy: That error's parts, its floor, and how often the recipe failed.
        ratio_to_paper, ratio_to_honest_paper: Its nMSE over each baseline's, on the same data.
        cells, seen_cells: Its result at each truth that the search never saw, and at each it did.
    """

    label: str
    trial: int
    recipe: dict[str, Any]
    nmse: StoredInterval
    accuracy: Accuracy
    ratio_to_paper: StoredInterval
    ratio_to_honest_paper: StoredInterval
    cells: list[CellResult]
    seen_cells: list[CellResult]

    @property
    def times_floor(self) -> Interval:
        """The recipe's nMSE divided by the floor, the least that a general estimator can have."""
        return self.nmse / self.accuracy.floor_nmse

    @property
    def hopeless(self) -> bool:
        """Whether on some cell even an ideal estimator would do no better than answering 0."""
        return any(cell.accuracy.floor_nmse >= 1 for cell in self.cells)


@dataclass(frozen=True)
class PlainBaseline:
    """The result of a non-neural baseline, and its nMSE divided by the best searched recipe's."""

    result: Confirmed
    ratio_to_finalist: StoredInterval


@dataclass(frozen=True)
class PathStep:
    """One group of `changes` on the way from the paper's recipe to the winner.

    Its `ratio` is its nMSE over that of the step before, on the same replicates.
    """

    name: str
    changes: dict[str, Any]
    nmse: StoredInterval
    ratio: StoredInterval
    seconds_an_estimate: float


@dataclass(frozen=True)
class Confirmation:
    """The recipes that ran again after a search, all on the same fresh data.

    Attributes:
        proposals: How many recipes the search had tried.
        replicates: How many independent estimates each recipe made on each cell.
        finalist, runners_up: The best searched recipe, and the other finalists.
        paper, honest_paper: MINE as Viana et al. ran it, and the same under the honest protocol.
        plain: KSG and the Gaussian formula.
        path: What each change adds, from `paper` to the finalist.
        budget: How the finalist fares at other M, if that was run.
    """

    proposals: int
    replicates: int
    finalist: Confirmed
    runners_up: list[Confirmed]
    paper: Confirmed
    honest_paper: Confirmed
    plain: list[PlainBaseline] = field(default_factory=list)
    path: list[PathStep] = field(default_factory=list)
    budget: SampleBudget | None = None

    def judge(self, ratio: Interval) -> Ranking:
        """Say whether recipe A is better or worse than B, from the interval of nMSE(A) / nMSE(B).

        They are "not distinguishable" if the interval holds 1, or the replicates are too few.
        """
        if self.replicates < FEWEST_REPLICATES or ratio.low <= 1 <= ratio.high:
            return "not distinguishable"
        return "better" if ratio.high < 1 else "worse"

    @property
    def verdict(self) -> Ranking:
        """How the best searched recipe compares with the paper's recipe."""
        return self.judge(self.finalist.ratio_to_paper)

    @property
    def recommended(self) -> Confirmed:
        """The recipe to recommend: the best searched one, unless a baseline is shown to beat it.

        If `honest_paper` beats it, that is chosen, unless `paper` is shown to be better still.
        """
        beaten = self.judge(self.finalist.ratio_to_honest_paper) == "worse"
        if beaten and self.judge(self.honest_paper.ratio_to_paper) != "worse":
            return self.honest_paper
        return self.paper if beaten or self.verdict == "worse" else self.finalist

    @property
    def constant_nmse(self) -> float:
        """The nMSE of ignoring the data and answering the geometric mean of the search's truths."""
        constant = geometric_mean([cell.truth for r in self.confirmed for cell in r.seen_cells])
        return geometric_mean([(constant / cell.truth - 1) ** 2 for cell in self.paper.cells])

    @property
    def confirmed(self) -> list[Confirmed]:
        """The finalists, best first, then the two neural baselines."""
        return [self.finalist, *self.runners_up, self.paper, self.honest_paper]

    @property
    def compared(self) -> list[Confirmed]:
        """Every recipe that ran: the finalists, the neural baselines, then the non-neural ones."""
        return [*self.confirmed, *(baseline.result for baseline in self.plain)]


class NoGuidelineError(Exception):
    """A regime has no guideline. The message says why."""


def confirm(trials: Sequence[Trial], searched: Collection[str]) -> Confirmation:
    """Analyse a regime's latest finished confirmation. Raises `NoGuidelineError` if it has none.

    Args:
        trials: All the regime's trials, of every stage.
        searched: The keys of the cells that its search saw.
    """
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
    finalists = finalists_in_order(list(results.values()), len(searched))
    winner, *runners_up = (confirmed(trial.job.label) for trial in finalists)
    winners_cells = unseen(winner.label)

    def plain(label: str) -> PlainBaseline:
        ratio = nmse_ratio(relative_errors(unseen(label)), relative_errors(winners_cells))
        return PlainBaseline(confirmed(label), ratio)

    later = [trial for trial in trials if trial.job.after == job.after and trial.succeeded]
    between = _on_the_way([t for t in later if t.job.stage == "path"], winner.recipe)
    path = [results[PAPER], results[HONEST_PAPER], *between, results[winner.label]]
    budgets = [
        t.measurements for t in later if t.job.stage == "budget" and t.job.recipe == winner.recipe
    ]
    return Confirmation(
        job.after,
        job.replicates,
        winner,
        runners_up,
        confirmed(PAPER),
        confirmed(HONEST_PAPER),
        [plain(label) for label in PLAIN_METHODS if label in results],
        _steps(path, searched),
        SampleBudget.of(winners_cells, budgets) if budgets else None,
    )


def _on_the_way(trials: Sequence[Trial], winner: Mapping[str, Any]) -> list[Trial]:
    """In order. A trial that was tried again comes late, and may even have changed the winner."""
    changes = [(without_defaults(trial.job.recipe), trial) for trial in trials]
    changes.sort(key=lambda pair: len(pair[0]))
    return [t for knobs, t in changes if all(winner.get(k, v) == v for k, v in knobs.items())]


def _steps(path: Sequence[Trial], searched: Container[str]) -> list[PathStep]:
    """From the paper recipe, `paper-honest`, those between, and the winner."""
    steps: list[PathStep] = []
    for earlier, trial in pairwise([path[0], *path]):
        shipped = shipped_knobs(trial.job.recipe)
        before = {name: earlier.job.recipe.get(name, k.default) for name, k in shipped.items()}
        if earlier.job.label not in BASELINES:
            before |= earlier.job.recipe
        changes = {k: value for k, value in trial.job.recipe.items() if before.get(k) != value}
        if steps and not changes:
            continue
        groups = [group for group, knobs in STEPS.items() if changes.keys() & shipped & set(knobs)]
        # Another estimator brings all its knobs at once.
        changed = METHOD.name if METHOD.name in changes else listing(groups or list(changes))
        cells, earlier_cells = (split_cells(t, searched)[1] for t in (trial, earlier))
        errors = relative_errors(cells)
        name = BASELINES[len(steps)] if len(steps) < len(BASELINES) else f"+ {changed}"
        ratio = nmse_ratio(errors, relative_errors(earlier_cells))
        seconds = Accuracy.of(cells).seconds_an_estimate
        steps.append(PathStep(name, changes, nmse_interval(errors), ratio, seconds))
    return steps


def split_cells(
    trial: Trial, searched: Container[str]
) -> tuple[list[Measurement], list[Measurement]]:
    """Split a trial's measurements into (cells that the search saw, cells that it did not).

    `searched` has the keys of the first.
    """
    cells = trial.measurements
    return [c for c in cells if c.key in searched], [c for c in cells if c.key not in searched]


def latest_confirmation(trials: Sequence[Trial], baselines: Sequence[str]) -> dict[str, Trial]:
    """Return the successful trials of a regime's latest finished confirmation, by recipe label.

    Raises:
        NoGuidelineError: If none has finished, or one of its `baselines` or every finalist failed.
    """
    for after in sorted({trial.job.after for trial in trials} - {0}, reverse=True):
        by_label = {
            t.job.label: t for t in trials if (t.job.after, t.job.stage) == (after, "confirmation")
        }
        # The baselines are recorded last, so with them a confirmation is all there.
        if set(baselines) <= by_label.keys() and all(trial.outcome for trial in by_label.values()):
            results = {label: trial for label, trial in by_label.items() if trial.succeeded}
            if not (set(baselines) <= results.keys() and results.keys() - set(COMPARISONS)):
                cause = next(trial.failure for trial in by_label.values() if trial.failure)
                raise NoGuidelineError(f"its confirmation failed with {cause}")
            return results
    proposals = [trial for trial in trials if trial.job.proposed]
    if proposals and all(trial.failure for trial in proposals):
        raise NoGuidelineError(f"every proposal failed, the first with {proposals[0].failure}")
    if proposals and all(trial.outcome and not trial.succeeded for trial in proposals):
        raise NoGuidelineError("no proposal finished within proposal_seconds. Raise it")
    raise NoGuidelineError("it has not been confirmed yet. Run the study again to go on")
