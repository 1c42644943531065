"""Fits density models, the simplest first, and chooses by their likelihood on held-out rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from studyrun.estimators.density.flows import flowed
from studyrun.estimators.density.maps import Mapped, as_given, gaussianised, unmixed
from studyrun.estimators.density.models import Model, block_models, whole_models
from studyrun.estimators.density.students import student_mixtures
from studyrun.estimators.estimator import Progress
from studyrun.estimators.time_limit import out_of_time

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial.
_MOST_UNMIXED = 128  # columns of a side
_MOST_FLOWED = 64  # columns of both sides
# A mixture of so few columns is cheap, and may need several doublings before it gains.
_FEW_COLUMNS, _CHEAP_SETBACKS = 8, 2
_RUNGS_TO_CATCH_UP = 6  # a ladder ends if so many more of its last gain would not make it the best
_FLOW_TRIAL, _HOPELESS = 0.25, 0.75  # a flow so many nats behind after that share is given up
_MARGIN = 0.01  # nats a row, by which a later model must beat a simpler one


@dataclass
class Choice:
    """The best model so far.

    Attributes:
        simplest: One Student distribution of the columns as they were given.
        rise: How far the best model's estimate moved in its last doubling, of components or of
            training steps, in nats.
        unfinished: Whether it is the last of its ladder, so that none larger has been seen to lose.
    """

    simplest: Model
    best: Model
    rise: float = 0.0
    unfinished: bool = False

    def climb(self, ladder: Iterable[Model], rise: float = 0.0) -> None:
        """Try ever larger models while they gain. `rise` is what their maps' last doubling gave."""
        last = None
        for model in self._while_gaining(ladder):
            if model.likelihood > self.best.likelihood + _MARGIN:
                step = model.value - last.value if last else 0.0
                self.best, self.rise, self.unfinished = model, max(step, rise, key=abs), True
            elif self.best is last:
                self.unfinished = False
            last = model

    def _while_gaining(self, ladder: Iterable[Model]) -> Iterator[Model]:
        """The ladder's models, up to one that gains too little to catch up with the best."""
        last, setbacks = None, 0
        for model in ladder:
            yield model
            gain = model.likelihood - last.likelihood if last else math.inf
            behind = model.likelihood + _RUNGS_TO_CATCH_UP * gain < self.best.likelihood
            setbacks = setbacks + 1 if gain < _MARGIN or behind else 0
            if setbacks > (_CHEAP_SETBACKS if model.columns <= _FEW_COLUMNS else 0):
                return
            last = model


def choose_model(
    x: Tensor,
    y: Tensor,
    learned: int,
    knobs: Recipe,
    rng: np.random.Generator,
    on_progress: Progress,
    flows_above: float = -math.inf,
) -> Choice:
    """Fit each kind of model that may suit the data.

    Args:
        x, y: (rows, columns), continuous, with the rows in random order.
        learned: How many of the first rows to learn from. The others choose among the models.
        knobs: A recipe whose method is `density`.
        rng: Of the unmixing's and the flows' starting points.
        on_progress: Gets the share that is done.
        flows_above: Flows are slow, so they are tried only where the estimate passes this.
    """
    given = as_given(x), as_given(y)
    simplest = next(whole_models(*given, learned, 1))
    choice = Choice(simplest, simplest)
    mapped = _best_map(given[0], learned, rng), _best_map(given[1], learned, rng)
    unchanged = mapped[0] is given[0] and mapped[1] is given[1]
    for sides in [given] if unchanged else [mapped, given]:
        for models in whole_models, block_models:
            if not out_of_time():
                choice.climb(models(*sides, learned, knobs.mixture_size))
    on_progress(0.4)

    # A flow can help only where one Student distribution misses something among several columns.
    bent = any(len(mixture) > 1 and len(columns) > 2 for columns, mixture in choice.best.blocks)
    bent &= choice.best.columns <= _MOST_FLOWED
    if bent and knobs.flow_steps and choice.best.value > flows_above and not out_of_time():
        _try_flows(choice, mapped, knobs, rng, on_progress)
    return choice


def _best_map(side: Mapped, learned: int, rng: np.random.Generator) -> Mapped:
    """The map under which one Student distribution fits the side's own held-out rows best."""

    def likelihood(mapped: Mapped) -> float:
        student = next(student_mixtures(mapped.points[:learned], 1))
        held_out = student.log_density(mapped.points[learned:]) + mapped.log_jacobian[learned:]
        handicap = 0.0 if mapped is side else _MARGIN
        return float(held_out.mean().nan_to_num(-math.inf)) - handicap

    maps = [side, gaussianised(side, learned)]
    if 1 < side.points.shape[1] <= _MOST_UNMIXED:
        maps.append(unmixed(side, learned, rng))
    return max(maps, key=likelihood)


def _try_flows(
    choice: Choice,
    sides: tuple[Mapped, Mapped],
    knobs: Recipe,
    rng: np.random.Generator,
    on_progress: Progress,
) -> None:
    learned = choice.best.learned
    best, rise = next(whole_models(*sides, learned, 1)), 0.0
    for share, x, y in flowed(sides, learned, knobs, rng):
        model = next(whole_models(x, y, learned, 1))
        if model.likelihood < best.likelihood:  # it has begun to learn its rows by heart
            break
        if share >= _FLOW_TRIAL and model.likelihood < choice.best.likelihood - _HOPELESS:
            return
        best, rise = model, model.value - best.value
        on_progress(0.4 + 0.5 * share)
    if best.x is not sides[0]:
        choice.climb(whole_models(best.x, best.y, learned, knobs.mixture_size), rise)
