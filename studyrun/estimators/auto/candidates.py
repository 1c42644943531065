"""Which candidates `auto` fits, and in what order. It stops once a simpler one has plainly won."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Literal

from studyrun.estimators.auto.curves import curves, surface
from studyrun.estimators.auto.elliptical import gaussian, students
from studyrun.estimators.auto.folds import Candidate, Folds, blend
from studyrun.estimators.auto.local import shown_by_neighbours
from studyrun.estimators.auto.mixtures import mixtures
from studyrun.estimators.auto.neighbours import neighbours
from studyrun.estimators.auto.network import jittered_network, network
from studyrun.estimators.auto.screening import screened
from studyrun.estimators.auto.selection import ModelSelection
from studyrun.estimators.auto.sets import set_networks
from studyrun.estimators.auto.table import table
from studyrun.estimators.embedding import MOST_COMPONENTS
from studyrun.estimators.estimator import Progress
from studyrun.estimators.sides import VIEWS, Side
from studyrun.estimators.time_limit import out_of_time
from studyrun.seeds import generator
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial. A held-out y meets this many values of x, and so many for each e^I.
_FEWEST_VALUES, _MOST_VALUES, _VALUES_A_LEVEL = 200, 2000, 20
_MOST_STUDENT_COLUMNS = 256
_FEW_POINTS = 5  # in a larger set, flexible candidates that read its order only cost time
_FEW_COLUMNS = 4  # of both sides. In so few, mixtures and curves follow what a network would
_SETTLED = 0.02  # of the bound: a mixture whose last doubling gained less needs no more components
_CLEAR_EVIDENCE = 20  # the log of an e-value against independence
_BRIEF_EPOCHS = 4


@dataclass(frozen=True)
class _Columns:
    """All of the columns, or those that screening kept, or each side's embedding."""

    x: Side
    y: Side
    kind: Literal["all", "screened", "embedded"] = "all"
    reached: dict[str, float] = field(default_factory=dict)  # the best bound so far in each view

    @property
    def width(self) -> int:
        return len(self.x.levels + self.y.levels)

    def marked(self, candidate: Candidate) -> Candidate:
        """A candidate that was fitted on these columns, with a name that says so."""
        if self.kind == "all":
            return candidate
        name, ladder = (f"{text}, {self.kind}" for text in (candidate.name, candidate.family))
        return replace(candidate, name=name, ladder=ladder, is_screened=self.kind == "screened")


class Candidates:
    """Fits and scores the candidates that may suit the data: the simple ones now, others on demand.

    Args:
        x, y: The sides, with their rows in the order that `folds` needs.
        folds: Which rows each critic learns from.
        knobs: A recipe whose method is `auto`.
        seed: Of the mixtures' and the networks' starting points.
        on_progress: Gets the share that is done.

    Attributes:
        selection: The candidates so far, with their held-out scores.
    """

    def __init__(
        self, x: Side, y: Side, folds: Folds, knobs: Recipe, seed: int, on_progress: Progress
    ) -> None:
        self._folds, self._knobs, self._seed, self._on_progress = folds, knobs, seed, on_progress
        self._all, self._is_masked = _Columns(x, y), len(x.values) != len(y.values)
        first = gaussian(x, y, VIEWS[0], folds)
        pilot = ModelSelection(folds, knobs.margin, _FEWEST_VALUES).add(first)
        # With too few negatives for the information, every good candidate would tie at the ceiling.
        size = min(max(_FEWEST_VALUES, round(_VALUES_A_LEVEL * math.exp(pilot))), _MOST_VALUES)
        self.selection = ModelSelection(folds, knobs.margin, size)
        self._all.reached[VIEWS[0]] = self.selection.add(first)
        self._add_simple(self._all)
        self._add_sizes()
        self._fewer = self._fewer_columns()
        if self._fewer:
            self._add_simple(self._fewer)
        self._simple = len(self.selection.candidates)
        on_progress(0.1)

    def telling_columns(self) -> tuple[Side, Side]:
        """Return both sides, less the columns that screening left out if that has lost nothing."""
        leader = self.selection.candidates[self.selection.leaders()[0]]
        columns = self._fewer if self._fewer and leader.is_screened else self._all
        return columns.x, columns.y

    def add_flexible(
        self, points: Array | None, enough: Callable[[], bool] = lambda: False
    ) -> None:
        """Add the flexible candidates.

        Args:
            points: x as (rows, points, columns), if critics are to read it as a set.
            enough: Is asked before each costly stage whether to stop.
        """
        selection, folds, knobs = self.selection, self._folds, self._knobs
        if enough():
            return
        if points is not None:
            for candidate in set_networks(points, self._all.y, folds, knobs, self._seed):
                selection.add(candidate)
            if points.shape[1] > _FEW_POINTS:
                return
        choices = [self._all, *([self._fewer] if self._fewer else [])]
        gains = [self._add_mixtures(columns) for columns in choices]
        self._on_progress(0.3)
        if enough():
            return
        if not (self._is_masked or out_of_time()):  # these cannot score masked points
            self._add_curves()
        self._on_progress(0.4)
        if not (knobs.skip or self._needs_no_network(gains[0]) or enough()):
            self._add_networks(choices)
        self._on_progress(0.9)

    @property
    def _simple_leads(self) -> bool:
        return self.selection.choice() < self._simple

    def _fewer_columns(self) -> _Columns | None:
        x, y = self._all.x, self._all.y
        if out_of_time():
            return None
        if few := screened(x, y, self._folds.fitted):
            return _Columns(*few, "screened")
        u, v = (x, y) if self._is_masked else (x.embedded, y.embedded)
        return None if u is x and v is y else _Columns(u, v, "embedded")

    def _add(self, columns: _Columns, candidate: Candidate | None) -> float:
        """Returns its held-out bound."""
        return self.selection.add(candidate and columns.marked(candidate))

    def _add_simple(self, columns: _Columns) -> None:
        x, y, reached, folds = columns.x, columns.y, columns.reached, self._folds
        for view in VIEWS:
            if view not in reached and not out_of_time():
                reached[view] = self._add(columns, gaussian(x, y, view, folds))
        if out_of_time():
            return
        self._add(columns, table(x, y, folds))
        if columns.width <= _MOST_STUDENT_COLUMNS:
            ladder = map(columns.marked, students(x, y, folds))
            self.selection.add_while_improving(ladder, reached[VIEWS[0]], setbacks=1)

    def _add_sizes(self) -> None:
        """Sides that share only their loudness, in some directions, have no correlation."""
        x, y = self._all.x, self._all.y
        is_suited = _FEW_COLUMNS < self._all.width <= _MOST_STUDENT_COLUMNS and not self._is_masked
        if is_suited and not out_of_time() and x.sizes.levels and y.sizes.levels:
            of_sizes = gaussian(x.sizes, y.sizes, VIEWS[0], self._folds)
            self.selection.add(replace(of_sizes, name="Gaussian of sizes", gaussian_of=None))

    def _add_mixtures(self, columns: _Columns) -> float:
        """Returns the most that a ladder's last doubling gained, as a share of the best bound."""
        x, y, reached = columns.x, columns.y, columns.reached
        selection, gain = self.selection, 0.0
        for view in VIEWS if x.continuous.any() or y.continuous.any() else VIEWS[:1]:
            if out_of_time():
                break
            rng, before = generator(self._seed, "mixtures"), len(selection.bounds)
            ladder = mixtures(x, y, view, self._folds, self._knobs.components, rng)
            ladder = map(columns.marked, ladder)
            reached[view] = selection.add_while_improving(ladder, reached[view], setbacks=2)
            if len(rungs := selection.bounds[before:]) > 1:
                gain = max(gain, float((rungs[-1] - rungs[-2]).mean()))
        return gain / max(selection.best_bound, 1e-3)

    def _add_curves(self) -> None:
        x, y, folds, selection = self._all.x, self._all.y, self._folds, self.selection
        for candidate in chain(curves(x, y, folds), neighbours(x, y, folds)):
            selection.add(candidate)
            if out_of_time():
                return
        for source, target in ((x, y), (y, x)) if folds.groups is None else ():
            shown = shown_by_neighbours(source, target, folds.fitted)
            selection.least = max(selection.least, shown)
            if shown > max(0.0, selection.best_bound):
                selection.add(surface(source, target, x, folds))

    def _needs_no_network(self, last_gain: float) -> bool:
        if self._all.width == 2:
            return True
        explained = self.selection.least <= self.selection.best_bound
        settled = last_gain < _SETTLED and self.selection.log_evidence > _CLEAR_EVIDENCE
        return self._all.width <= _FEW_COLUMNS and settled and explained

    def _add_networks(self, choices: list[_Columns]) -> None:
        selection, knobs = self.selection, self._knobs
        if out_of_time():
            return
        if max(len(self._all.x.levels), len(self._all.y.levels)) > MOST_COMPONENTS:
            choices = choices[-1:]  # a network of so many columns learns its rows by heart
        if (fewer := choices[-1]).kind == "embedded":
            self._add(fewer, jittered_network(fewer.x, fewer.y, self._folds, knobs, self._seed))
        if self._simple_leads and selection.log_evidence > _CLEAR_EVIDENCE:
            # A network starts from the Gaussian, so a few epochs show whether it can beat it.
            brief = knobs.replace(max_epochs=min(knobs.max_epochs, _BRIEF_EPOCHS))
            before = max(choices[0].reached.values())
            if self._add_network(choices[0], 0, "silu", brief, " at first") <= before:
                return
        scores = [self._add_network(columns, 0, "silu", knobs) for columns in choices]
        self._on_progress(0.6)
        # More effort only where a network has been shown to find what the others miss.
        if not self._simple_leads and max(scores) >= selection.best_bound:
            self._add_network(choices[scores.index(max(scores))], 1, "relu", knobs)
        if not self._simple_leads:
            leaders = [selection.candidates[index] for index in selection.leaders()]
            blends = (blend(leaders[:count]) for count in (2, 3))
            selection.add_while_improving(blends, -math.inf, setbacks=1)

    def _add_network(
        self, columns: _Columns, place: int, activation: str, knobs: Recipe, remark: str = ""
    ) -> float:
        """On the view that has done best, if `place` is 0, or on the other. Returns its bound."""
        if out_of_time():
            return -math.inf
        view = sorted(columns.reached, key=lambda view: -columns.reached[view])[place]
        fitted = network(columns.x, columns.y, view, activation, self._folds, knobs, self._seed)
        return self._add(columns, replace(fitted, name=fitted.name + remark))
