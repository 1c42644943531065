"""Fits the candidates, simplest first, and picks among them on held-out rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from studyrun.estimators.auto.curves import curves, surface
from studyrun.estimators.auto.elliptical import gaussian, students
from studyrun.estimators.auto.folds import Candidate, Folds, blend, contrasts
from studyrun.estimators.auto.local import shown_by_neighbours
from studyrun.estimators.auto.mixtures import mixtures
from studyrun.estimators.auto.neighbours import neighbours
from studyrun.estimators.auto.network import network
from studyrun.estimators.auto.screening import screened
from studyrun.estimators.auto.sides import VIEWS, Side
from studyrun.estimators.auto.table import table
from studyrun.estimators.information import sampling_variance
from studyrun.seeds import generator

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_FEWEST_VALUES, _MOST_VALUES = 200, 2000
_MOST_STUDENT_COLUMNS = 256
_SLACK = 0.001  # nats: a ladder may be flat for its first rungs, and rise later


@dataclass
class Contest:
    folds: Folds
    margin: float
    size: int  # the values of x that each held-out y is contrasted with
    candidates: list[Candidate] = field(default_factory=list)
    bounds: list[Tensor] = field(default_factory=list)  # each (folds, rows): InfoNCE, held out
    least: float = 0.0  # nats that nearest neighbours show, whether or not a candidate does

    def enter(self, candidate: Candidate | None, note: str = "") -> float:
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
        self.candidates.append(replace(candidate, name=candidate.name + note))
        self.bounds.append(stacked)
        return float(stacked.mean())

    def climb(
        self, ladder: Iterable[Candidate], start: float, setbacks: int, note: str = ""
    ) -> float:
        """Enters ever more flexible candidates until `setbacks` in a row fall behind."""
        best, behind = start, 0
        for candidate in ladder:
            score = self.enter(candidate, note)
            best, behind = max(best, score), 0 if score > best - _SLACK else behind + 1
            if behind == setbacks:
                break
        return best

    def leaders(self, without: int | None = None) -> list[int]:
        """The best of each family, the best first, by all the folds but one."""
        best: dict[str, int] = {}
        for index in self._bounds(without).mean(1).argsort(descending=True, stable=True).tolist():
            best.setdefault(self.candidates[index].family, index)
        return list(best.values())

    def choice(self, without: int | None = None) -> int:
        """The simplest leader that the best does not beat by `margin` standard errors."""
        leaders = self.leaders(without)
        bounds, groups = self._bounds(without)[leaders].numpy(), self.folds.groups
        if groups is not None:
            rows = [self.folds.held_out(fold, self.folds.fitted) for fold in self._used(without)]
            groups = groups[torch.cat(rows)]
        close = [
            behind.mean() <= self.margin * math.sqrt(sampling_variance(behind, 1, groups))
            for behind in bounds[0] - bounds
        ]
        return min(compress(leaders, close))

    def _used(self, without: int | None) -> list[int]:
        return [fold for fold in range(self.folds.count) if fold != without]

    def _bounds(self, without: int | None) -> Tensor:
        return torch.stack(self.bounds)[:, self._used(without)].flatten(1)

    def winner(self, fold: int) -> Candidate:
        """Chosen on the other folds, so that a lucky score is never also the one reported."""
        return self.candidates[self.choice(without=fold)]

    @property
    def columns(self) -> tuple[int, int]:
        return self.candidates[0].x.shape[1], self.candidates[0].y.shape[1]

    @property
    def scores(self) -> dict[str, float]:
        return {c.name: float(b.mean()) for c, b in zip(self.candidates, self.bounds, strict=True)}

    @property
    def log_evidence(self) -> float:
        """Log e-value against independence. It needs independent rows.

        Each fold's exp(Σ InfoNCE terms) has mean ≈ 1 under the null, and e-values can be averaged.
        """
        if self.folds.groups is not None:
            return -math.inf
        sums = torch.stack(self.bounds).sum(2).flatten()
        return float(sums.logsumexp(0)) - math.log(len(sums))


class Columns(NamedTuple):
    """All of the columns, or those that screening kept."""

    x: Side
    y: Side
    note: str = ""


def hold_contest(
    x: Side,
    y: Side,
    folds: Folds,
    knobs: Recipe,
    seed: int,
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> Contest:
    pilot = Contest(folds, knobs.margin, _FEWEST_VALUES).enter(gaussian(x, y, VIEWS[0], folds))
    # With too few negatives for the information, every good candidate would tie at the ceiling.
    size = min(max(_FEWEST_VALUES, round(20 * math.exp(pilot))), _MOST_VALUES)
    contest = Contest(folds, knobs.margin, size)
    choices = [Columns(x, y)]
    if few := screened(x, y, folds.fitted):
        choices.append(Columns(*few, ", screened"))

    starts = [_simple(contest, columns) for columns in choices]
    simple = len(contest.candidates)
    on_progress(0.1)
    reached = [
        _flexible(contest, columns, start, knobs, seed)
        for columns, start in zip(choices, starts, strict=True)
    ]
    if len(x.values) == len(y.values):  # these cannot score an x whose points are masked
        for candidate in chain(curves(x, y, folds), neighbours(x, y, folds)):
            contest.enter(candidate)
        for source, target in ((x, y), (y, x)) if folds.groups is None else ():
            shown = shown_by_neighbours(source, target, folds.fitted)
            contest.least = max(contest.least, shown)
            if shown > max(0.0, *contest.scores.values()):
                contest.enter(surface(source, target, x, folds))
    on_progress(0.6)
    # More effort only where the simple candidates have been shown to miss something.
    if contest.choice() >= simple and not knobs.skip:
        (_, view), (x, y, note) = max(zip(reached, choices, strict=True), key=lambda own: own[0])
        contest.enter(network(x, y, view, "relu", folds, knobs, seed), note)
        leaders = [contest.candidates[index] for index in contest.leaders()]
        contest.climb((blend(leaders[:count]) for count in (2, 3)), -math.inf, setbacks=1)
    on_progress(0.9)
    return contest


def _simple(contest: Contest, columns: Columns) -> dict[str, float]:
    """Returns the Gaussian's score on each view."""
    (x, y, note), folds = columns, contest.folds
    scores = {view: contest.enter(gaussian(x, y, view, folds), note) for view in VIEWS}
    contest.enter(table(x, y, folds), note)
    if len(x.levels + y.levels) <= _MOST_STUDENT_COLUMNS:
        contest.climb(students(x, y, folds), scores[VIEWS[0]], setbacks=1, note=note)
    return scores


def _flexible(
    contest: Contest, columns: Columns, start: dict[str, float], knobs: Recipe, seed: int
) -> tuple[float, str]:
    """Mixtures, then a network on the view that suited them: the best score, and the other view."""
    (x, y, note), folds, reached = columns, contest.folds, dict(start)
    for view in VIEWS if x.continuous.any() or y.continuous.any() else VIEWS[:1]:
        ladder = mixtures(x, y, view, folds, knobs.components, generator(seed, "mixtures"))
        reached[view] = contest.climb(ladder, reached[view], setbacks=2, note=note)
    view, other = sorted(reached, key=lambda view: -reached[view])
    candidate = None if knobs.skip else network(x, y, view, "silu", folds, knobs, seed)
    return max(contest.enter(candidate, note), reached[view]), other
