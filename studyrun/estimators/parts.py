"""The base of critics and baselines: the parts of an estimator that may have weights.

Shapes
    F  fits in the stack
    B  rows in the batch
    P  negatives a row
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from studyrun.estimators.knobs import Knob
from studyrun.estimators.training.networks import Mlp
from studyrun.lazy import torch
from studyrun.tasks import Need, Pairs, Task
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

EMBEDDING = Knob("embedding", 32, low=1, high=1024, limited_at="high")
# A CPU takes as long over a row of a few numbers as over one of this many. Measured on a Zen 3.
_FEWEST_COLUMNS = 24


@dataclass(frozen=True)
class Batch:
    """The data of one training step, for all the fits that are trained together (a stack)."""

    x: Tensor  # (F, B, x columns)
    y: Tensor  # (F, B, y columns)
    # (F, B, 1 + P): the rows whose x meets each y. The first is the row itself.
    partners: Tensor
    task: Task

    def of_fits(self, fits: slice) -> Batch:
        """Return the batch of some of the fits."""
        return Batch(self.x[fits], self.y[fits], self.partners[fits], self.task)

    def pick(self, per_row: Tensor) -> Tensor:
        """Gather each row's own values, followed by those of the rows that are its negatives.

        `per_row` has shape (F, B, columns), and the result (F, B, 1 + P, columns).
        """
        fits, rows, columns = per_row.shape
        first_row = rows * torch.arange(fits, device=per_row.device)[:, None, None]
        picked = per_row.flatten(0, 1).index_select(0, (self.partners + first_row).flatten())
        return picked.view(fits, rows, -1, columns)

    def inner_products(self, g: Tensor, h: Tensor) -> Tensor:
        """Return g(x)·h(y) for each row and its negatives: two (F, B, columns) → (F, B, 1 + P)."""
        _, rows, partners = self.partners.shape
        # The two routes agree. Take the one with the cheaper intermediate tensor.
        if rows <= partners * max(g.shape[-1], _FEWEST_COLUMNS):
            return (h @ g.mT).gather(2, self.partners)
        return (self.pick(g) * h[:, :, None]).sum(-1)


@dataclass(frozen=True)
class Part(ABC):
    """The base class of critics and baselines, the trainable functions of a neural estimator.

    A part holds no weights. It is called with those of many fits, stacked on the first axis.

    Attributes:
        recipe: The values of all the knobs, its own among them.
        mlp: A network of the recipe's width, depth and activation.
        knobs: Those that it adds to a recipe. By default `embedding`, as `mlp.embedding`.
        needs: What it needs from a task besides samples.
        undecayed: How many of its first weights are exempt from weight decay.
        starts_gaussian: Whether it starts from a Gaussian fit, which flatters it on such tasks.
        reads_points: Whether its networks meet each column of a row alone, which takes memory.

    Example:
        >>> class Cosine(Part):
        ...     knobs = [Knob("temperature", 0.2, low=0.01)]
        ...     def initial(self, x_columns, y_columns, rng):
        ...         return self.mlp.initial(x_columns, y_columns, rng)
        ...     def __call__(self, weights, batch):
        ...         guesses = batch.pick(self.mlp(weights, batch.x))
        ...         cosines = torch.cosine_similarity(guesses, batch.y[:, :, None], dim=-1)
        ...         return cosines / self.recipe.temperature
    """

    knobs: ClassVar[Sequence[Knob]] = (EMBEDDING,)
    needs: ClassVar[frozenset[Need]] = frozenset()
    undecayed: ClassVar[int] = 0
    starts_gaussian: ClassVar[bool] = False
    reads_points: ClassVar[bool] = False

    recipe: Recipe
    step_pairs: int = 0  # that it scores in a training step, where that is known
    on_gpu: bool = False

    @cached_property
    def mlp(self) -> Mlp:
        """A network of the recipe's size. It is a function of weights, and holds none."""
        recipe = self.recipe
        return Mlp(recipe.width, recipe.depth, recipe.activation, recipe.embedding)

    @property
    def task(self) -> Task:
        """What the rows come from. Read only their layout from it, such as `point_columns`."""
        return self.recipe.applied_to

    def weight_count(self, columns: int) -> int:
        """Estimate the number of weights, given the total `columns` of x and y.

        The default assumes one network for x and one for y.
        """
        width, depth = self.mlp.width, self.mlp.depth
        count = width * (columns + 2 * (width * (depth - 1) + self.mlp.embedding))
        return count + (columns**2 // 4 if self.needs or self.starts_gaussian else 0)

    def preprocessed(self, pairs: Pairs, transform: Callable[[Array], Array]) -> Pairs:
        """Apply a `transform` of (rows, columns), such as `standardise`, to x and to y."""
        return Pairs(transform(pairs.x), transform(pairs.y))

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        """Draw one fit's initial weights. The trainer stacks them along a new first axis."""
        return []

    def warm_start(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> None:
        """Adapt the initial weights to the training data, in place. By default, do nothing.

        x and y have shape (fits, rows, columns).
        """
        return

    @abstractmethod
    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        """A critic returns (F, B, 1 + P) scores, a baseline (F, B) logarithms."""
