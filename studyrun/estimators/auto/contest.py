"""Fits the candidates, simplest first, and picks among them on held-out rows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from studyrun.estimators.auto.elliptical import gaussian, students
from studyrun.estimators.auto.folds import Candidate, Folds, contrasts
from studyrun.estimators.auto.mixtures import mixtures
from studyrun.estimators.auto.network import network
from studyrun.estimators.auto.screening import screened
from studyrun.estimators.auto.sides import Side
from studyrun.estimators.auto.table import table
from studyrun.estimators.recipe import Recipe
from studyrun.seeds import generator

VIEWS = ("ranks", "raw")
_FEWEST_VALUES, _MOST_VALUES = 200, 2000
_MOST_STUDENT_COLUMNS = 256


@dataclass
class Contest:
    folds: Folds
    margin: float
    size: int  # the values of x that each held-out y is contrasted with
    suffix: str = ""  # for the names of those that enter from now on
    candidates: list[Candidate] = field(default_factory=list)
    bounds: list[Tensor] = field(default_factory=list)  # each (folds, rows): InfoNCE, held out

    def enter(self, candidate: Candidate | None) -> float:
        """Returns its held-out bound."""
        if candidate is None:
            return -math.inf
        x, y, folds = candidate.x, candidate.y, self.folds
        bounds = [
            contrasts(
                critic, x, y, folds.held_out(fold, folds.fitted), self.size, candidate.cost
            ).bound
            for fold, critic in enumerate(candidate.critics)
        ]
        if not (stacked := torch.stack(bounds)).isfinite().all():
            return -math.inf
        self.candidates.append(replace(candidate, name=candidate.name + self.suffix))
        self.bounds.append(stacked)
        return float(stacked.mean())

    def climb(self, ladder: Iterable[Candidate], start: float, setbacks: int) -> float:
        """Enters ever more flexible candidates until `setbacks` in a row gain nothing."""
        best, behind = start, 0
        for candidate in ladder:
            score = self.enter(candidate)
            best, behind = (score, 0) if score > best else (best, behind + 1)
            if behind == setbacks:
                break
        return best

    def winner(self, fold: int) -> Candidate:
        """Judged on the other folds, so that a lucky score is never also the one reported.

        It is the first candidate that the best does not beat by `margin` standard errors.
        """
        others = torch.arange(self.folds.count) != fold
        bounds = torch.stack(self.bounds)[:, others].flatten(1)
        behind = bounds[bounds.mean(1).argmax()] - bounds
        close = behind.mean(1) <= self.margin * behind.std(1) / math.sqrt(behind.shape[1])
        return self.candidates[int(close.nonzero()[0])]

    @property
    def scores(self) -> dict[str, float]:
        return {c.name: float(b.mean()) for c, b in zip(self.candidates, self.bounds, strict=True)}

    @property
    def log_evidence(self) -> float:
        """Under independence, e to a fold's summed bounds has a mean of about 1. So has a mean."""
        sums = torch.stack(self.bounds).sum(2).flatten()
        return float(sums.logsumexp(0)) - math.log(len(sums))


def hold_contest(
    x: Side,
    y: Side,
    knobs: Recipe,
    seed: int,
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> Contest:
    folds = Folds(knobs.folds, len(y.values))
    gaussians = {view: gaussian(x, y, view, folds) for view in VIEWS}
    pilot = Contest(folds, knobs.margin, _FEWEST_VALUES).enter(gaussians["ranks"])
    # With too few negatives for the information, every good candidate would tie at the ceiling.
    size = min(max(_FEWEST_VALUES, round(20 * math.exp(pilot))), _MOST_VALUES)
    contest = Contest(folds, knobs.margin, size)
    reached = {view: contest.enter(own) for view, own in gaussians.items()}
    contest.enter(table(x, y, folds))
    if len(x.levels + y.levels) <= _MOST_STUDENT_COLUMNS:
        contest.climb(students(x, y, folds), reached["ranks"], setbacks=1)
    on_progress(0.1)
    view = _flexible(contest, x, y, reached, knobs, seed)
    on_progress(0.6)
    if few := screened(x, y, folds.fitted):
        contest.suffix = ", screened"
        contest.enter(table(*few, folds))
        start = max(reached.values())
        _flexible(contest, *few, {view: start, "ranks": start}, knobs, seed)
    on_progress(0.9)
    return contest


def _flexible(
    contest: Contest, x: Side, y: Side, reached: dict[str, float], knobs: Recipe, seed: int
) -> str:
    """Enters mixtures, and then a network on the view that suited them best. Returns that view."""
    folds, reached = contest.folds, dict(reached)
    for view in reached if x.continuous.any() or y.continuous.any() else VIEWS[:1]:
        ladder = mixtures(x, y, view, folds, knobs.components, generator(seed, "mixtures"))
        reached[view] = contest.climb(ladder, reached[view], setbacks=2)
    view = max(reached, key=reached.__getitem__)
    contest.enter(network(x, y, view, folds, knobs, seed))
    return view
