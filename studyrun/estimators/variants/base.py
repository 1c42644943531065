"""A variant is a training loss and a read-out, each a pure function of a critic's scores.

Shapes
    F  fits in the stack; every formula returns (F,)
    B  rows
    P  negatives a row
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from studyrun.estimators.knobs import Knob
from studyrun.estimators.parts import Part

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe


class Scores(NamedTuple):
    """A critic's scores on true pairs (T⁺, `joint`) and on mismatched pairs (T⁻, `product`).

    They are in float64, so that no formula needs a clamp to keep an exponential finite.
    """

    joint: Tensor  # (F, B): T⁺ = f(x_i, y_i)
    product: Tensor  # (F, B, P): T⁻ = f(x_j, y_i)
    baseline: Tensor  # (F, B): the baseline's logarithm, 0 where there is none
    state: Tensor | None = None  # (F,): what `Variant.update` last returned


Formula = Callable[[Scores, "Recipe"], "Tensor"]


class Kind(Enum):
    """Whether a variant is a lower or an upper bound on the information, or neither.

    This is about its population value, and must hold for any critic.
    """

    LOWER = "lower bound"
    UPPER = "upper bound"
    NEITHER = "no bound"


def no_ceiling(recipe: Recipe, negatives: int) -> float:
    """Return infinity: the default `Variant.ceiling`, for an estimate with no upper limit."""
    return math.inf


@dataclass(frozen=True)
class Variant:
    """What a critic is trained on, and how its scores are read out as an estimate.

    Each formula is like `formula(scores, recipe)`, and returns a tensor of shape (F,). It must
    reduce over rows and negatives, never over the fits. Its knobs are attributes of `recipe`.

    Attributes:
        title: What reports call it.
        kind: Which side of the truth its read-out lies on.
        readout: The estimate, in nats.
        loss: What training minimises. By default, minus the read-out.
        stops_on_loss: Whether training stops on the held-out loss, and not on the read-out. Set
            it where the read-out is no lower bound, and so would be wrong to maximise.
        update: Carries a value from one training step to the next, as `scores.state`.
        knobs: Those that it adds to a recipe.
        readout_knobs: The names of those among them that only its read-out uses. With
            `stops_on_loss`, recipes that differ in these alone then share one trained critic.
        ceiling: From the recipe and P to the most that the read-out can give.
        negatives: P, unless the recipe sets it.
        critic: The critic that defines it, if any. By default the recipe chooses one.
        baseline: A second part, whose output is `scores.baseline`.

    Example:
        >>> def anchored(scores, recipe):
        ...     drift = scores.product.mean((1, 2)).square()
        ...     return recipe.beta * drift - donsker_varadhan(scores, recipe)
        >>> variant = Variant(
        ...     "Anchored", Kind.LOWER, donsker_varadhan, anchored, knobs=[Knob("beta", 0.1, low=0)]
        ... )
    """

    title: str
    kind: Kind
    readout: Formula
    loss: Formula | None = None
    stops_on_loss: bool = False
    update: Formula | None = None
    knobs: Sequence[Knob] = ()
    ceiling: Callable[[Recipe, int], float] = no_ceiling
    negatives: int = 1
    critic: type[Part] | None = None
    baseline: type[Part] | None = None
    readout_knobs: Sequence[str] = ()

    def training_loss(self, scores: Scores, recipe: Recipe) -> Tensor:
        """Return each fit's loss, of shape (F,): `loss` if given, else minus the read-out."""
        return self.loss(scores, recipe) if self.loss else -self.readout(scores, recipe)


def log_mean_exp(values: Tensor, axes: tuple[int, ...] = (1, 2)) -> Tensor:
    """log mean e^values over the axes, by default over rows and negatives: (F, B, P) → (F,)."""
    return values.logsumexp(axes) - math.log(math.prod([values.shape[axis] for axis in axes]))
