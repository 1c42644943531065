"""A variant is a training loss and a read-out, each a pure function of a critic's scores.

Shapes
    F  fits in the stack; every formula returns (F,)
    B  rows
    P  negatives a row
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from studyrun.estimators.parts import Part

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe


class Scores(NamedTuple):
    """In float64, so that no formula needs a clamp to keep an exponential finite."""

    joint: Tensor  # (F, B): T⁺ = f(x_i, y_i)
    product: Tensor  # (F, B, P): T⁻ = f(x_j, y_i)
    baseline: Tensor  # (F, B): the baseline's logarithm, 0 where there is none
    state: Tensor | None = None  # (F,): what `Variant.update` last returned


Formula = Callable[[Scores, "Recipe"], "Tensor"]


class Kind(Enum):
    """Which side of the truth the read-out's population value lies on, for any critic."""

    LOWER = "lower bound"
    UPPER = "upper bound"
    NEITHER = "no bound"


def no_ceiling(recipe: Recipe, negatives: int) -> float:
    return math.inf


@dataclass(frozen=True)
class Variant:
    title: str
    kind: Kind
    readout: Formula
    loss: Formula | None = None  # None: minus the read-out
    stops_on_loss: bool = False  # for read-outs that it would be wrong to maximise
    update: Formula | None = None  # carries a value from one training step to the next
    knobs: tuple[str, ...] = ()
    ceiling: Callable[[Recipe, int], float] = no_ceiling  # of the read-out, given P
    negatives: int = 1  # P, unless the recipe sets it
    critic: type[Part] | None = None  # None: the recipe's
    baseline: type[Part] | None = None

    def training_loss(self, scores: Scores, recipe: Recipe) -> Tensor:
        return self.loss(scores, recipe) if self.loss else -self.readout(scores, recipe)


def log_mean_exp(values: Tensor, axes: tuple[int, ...] = (1, 2)) -> Tensor:
    return values.logsumexp(axes) - math.log(math.prod(values.shape[axis] for axis in axes))
