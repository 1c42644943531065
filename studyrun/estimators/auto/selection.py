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
from studyrun.estimators.auto.sets import set_networks
from studyrun.estimators.auto.sides import VIEWS, Side
from studyrun.estimators.auto.table import table
from studyrun.estimators.information import sampling_variance
from studyrun.seeds import generator
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial. A held-out y meets this many values of x, and so many for each e^I.
_FEWEST_VALUES, _MOST_VALUES, _VALUES_A_LEVEL = 200, 2000, 20
_MOST_STUDENT_COLUMNS = 256
_FEW_POINTS = 5  # in a larger set, flexible candidates that read its order only cost time
_SLACK = 0.001  # nats: a ladder may be flat for its first rungs, and rise later


@dataclass
class ModelSelection:
    """Candidates in order of simplicity, scored by InfoNCE (van den Oord et al., 2018)."""

    folds: Folds
    margin: float  # the standard errors by which a later candidate must beat a simpler one
    size: int  # the values of x that each held-out y is contrasted with
    candidates: list[Candidate] = field(default_factory=list)
    bounds: list[Tensor] = field(default_factory=list)  # each (folds, rows): InfoNCE, held out
    least: float = 0.0  # nats that nearest neighbours show, whether or not a candidate does

    def add(self, candidate: Candidate | None, note: str = "") -> float:
        """Scores a candidate, with `note` after its name. Returns its held-out bound, in nats."""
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

    def add_while_improving(
        self, ladder: Iterable[Candidate], start: float, setbacks: int, note: str = ""
    ) -> float:
        """Adds ever more flexible candidates, and returns the best bound.

        Args:
            ladder: the candidates. Each is fitted only when its turn comes.
            start: the bound to beat.
            setbacks: stop once so many in a row fall behind the best.
            note: put after each name.
        """
        best, behind = start, 0
        for candidate in ladder:
            score = self.add(candidate, note)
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
        """The simplest leader that the best does not beat by `margin` standard errors.

        This is the one-standard-error rule (Breiman et al., 1984), on all folds but `without`.
        """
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
        """How many columns x and y have."""
        return self.candidates[0].x.shape[1], self.candidates[0].y.shape[1]

    @property
    def scores(self) -> dict[str, float]:
        """Each candidate's held-out bound in nats, by name."""
        return {
            candidate.name: float(bounds.mean())
            for candidate, bounds in zip(self.candidates, self.bounds, strict=True)
        }

    @property
    def log_evidence(self) -> float:
        """Log e-value against independence. It needs independent rows.

        Each fold's exp(Σ InfoNCE terms) has mean ≈ 1 under the null, and e-values can be averaged.
        """
        if self.folds.groups is not None:
            return -math.inf
        sums = torch.stack(self.bounds).sum(2).flatten()
        return float(sums.logsumexp(0)) - math.log(len(sums))


class _Columns(NamedTuple):
    """All of the columns, or those that screening kept."""

    x: Side
    y: Side
    note: str = ""


def select_model(
    x: Side,
    y: Side,
    folds: Folds,
    knobs: Recipe,
    seed: int,
    on_progress: Callable[[float], object] = lambda share_done: None,
    points: Array | None = None,
) -> ModelSelection:
    """Fits and scores each candidate that may suit the data.

    Args:
        x, y: the sides, with their rows in the order that `folds` needs.
        folds: which rows each critic learns from.
        knobs: a recipe whose method is `auto`.
        seed: of the mixtures' and the networks' starting points.
        on_progress: gets the share that is done.
        points: x as (rows, points, columns), if critics are to read it as a set of points.
    """
    pilot = ModelSelection(folds, knobs.margin, _FEWEST_VALUES).add(gaussian(x, y, VIEWS[0], folds))
    # With too few negatives for the information, every good candidate would tie at the ceiling.
    size = min(max(_FEWEST_VALUES, round(_VALUES_A_LEVEL * math.exp(pilot))), _MOST_VALUES)
    selection = ModelSelection(folds, knobs.margin, size)
    choices = [_Columns(x, y)]
    if few := screened(x, y, folds.fitted):
        choices.append(_Columns(*few, ", screened"))

    starts = [_simple(selection, columns) for columns in choices]
    simple = len(selection.candidates)
    on_progress(0.1)
    if points is not None:
        for candidate in set_networks(points, y, folds, knobs, seed):
            selection.add(candidate)
        if points.shape[1] > _FEW_POINTS:
            return selection
    reached = [
        _flexible(selection, columns, start, knobs, seed)
        for columns, start in zip(choices, starts, strict=True)
    ]
    if len(x.values) == len(y.values):  # these cannot score an x whose points are masked
        for candidate in chain(curves(x, y, folds), neighbours(x, y, folds)):
            selection.add(candidate)
        for source, target in ((x, y), (y, x)) if folds.groups is None else ():
            shown = shown_by_neighbours(source, target, folds.fitted)
            selection.least = max(selection.least, shown)
            if shown > max(0.0, *selection.scores.values()):
                selection.add(surface(source, target, x, folds))
    on_progress(0.6)
    # More effort only where the simple candidates have been shown to miss something.
    if selection.choice() >= simple and not knobs.skip:
        (_, view), (x, y, note) = max(zip(reached, choices, strict=True), key=lambda pair: pair[0])
        selection.add(network(x, y, view, "relu", folds, knobs, seed), note)
        leaders = [selection.candidates[index] for index in selection.leaders()]
        selection.add_while_improving(
            (blend(leaders[:count]) for count in (2, 3)), -math.inf, setbacks=1
        )
    on_progress(0.9)
    return selection


def _simple(selection: ModelSelection, columns: _Columns) -> dict[str, float]:
    """Returns the Gaussian's score on each view."""
    (x, y, note), folds = columns, selection.folds
    scores = {view: selection.add(gaussian(x, y, view, folds), note) for view in VIEWS}
    selection.add(table(x, y, folds), note)
    if len(x.levels + y.levels) <= _MOST_STUDENT_COLUMNS:
        selection.add_while_improving(
            students(x, y, folds), scores[VIEWS[0]], setbacks=1, note=note
        )
    return scores


def _flexible(
    selection: ModelSelection, columns: _Columns, start: dict[str, float], knobs: Recipe, seed: int
) -> tuple[float, str]:
    """Mixtures, then a network on the view that suited them: the best score, and the other view."""
    (x, y, note), folds, reached = columns, selection.folds, dict(start)
    for view in VIEWS if x.continuous.any() or y.continuous.any() else VIEWS[:1]:
        ladder = mixtures(x, y, view, folds, knobs.components, generator(seed, "mixtures"))
        reached[view] = selection.add_while_improving(ladder, reached[view], setbacks=2, note=note)
    view, other = sorted(reached, key=lambda view: -reached[view])
    candidate = None if knobs.skip else network(x, y, view, "silu", folds, knobs, seed)
    return max(selection.add(candidate, note), reached[view]), other
