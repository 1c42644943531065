"""Independent fits of one shape, held in tensors whose first axis is the fit.

No operation mixes fits, so one that diverges leaves the others untouched, and a fit's result
does not depend on which others share its stack.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.parts import Batch
from studyrun.estimators.training.knobs import parts_of, variant_of
from studyrun.estimators.training.optimiser import Optimiser
from studyrun.estimators.training.per_fit import stacked_recipe
from studyrun.estimators.training.scoring import score
from studyrun.estimators.variants import Scores

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# Once it has freed a block this large, glibc keeps a step's tensors for the next. Otherwise it
# returns them to the system, and a tenth of the time goes on page faults. See mallopt(3).
np.empty(31 * 2**20, np.uint8)
# A CPU scores so many values at a time, so that its tensors stay well under that size.
_MOST_SCORED_VALUES = 2**22


class Step(NamedTuple):
    """A batch's scores and each fit's loss, from before the step that was taken on them."""

    scores: Scores
    losses: Tensor


class Stack:
    """The critics of many fits, which train together.

    Args:
        recipes: Each fit's. They differ in `PER_FIT_KNOBS` at most.
        x, y: The training data, each of shape (fits, rows, columns).
        rngs: Each fit's generator of its initial weights.
        step_pairs: How many pairs a step scores, from which a critic may choose its precision.

    Attributes:
        recipe: That of the whole stack. See `stacked_recipe`.
    """

    def __init__(
        self,
        recipes: Sequence[Recipe],
        x: Tensor,
        y: Tensor,
        rngs: Sequence[np.random.Generator],
        step_pairs: int = 0,
    ) -> None:
        self._recipes, self.recipe = recipes, stacked_recipe(recipes, x.device)
        self.variant = variant_of(self.recipe)
        self.parts = [part(recipes[0], step_pairs, x.is_cuda) for part in parts_of(self.recipe)]
        by_part = [
            _stacked([part.initial(x.shape[-1], y.shape[-1], rng) for rng in rngs], like=x)
            for part in self.parts
        ]
        for part, weights in zip(self.parts, by_part, strict=True):
            part.warm_start(weights, x, y)
        self._spans = list(pairwise(accumulate(map(len, by_part), initial=0)))
        has_decay = any(recipe.weight_decay for recipe in recipes)
        decays = [
            has_decay and index >= part.undecayed
            for part, weights in zip(self.parts, by_part, strict=True)
            for index in range(len(weights))
        ]
        self.optimiser = Optimiser(list(chain(*by_part)), decays, self.recipe)
        self._carried: Tensor | None = None  # by the variant, from step to step

    @property
    def weights(self) -> list[Tensor]:
        """The current weights of all the parts, in order."""
        return self.optimiser.weights

    @property
    def settled(self) -> list[Tensor]:
        """The weights to evaluate: their moving average if one is kept, else the current ones."""
        return self.optimiser.averages or self.weights

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes. After the first step, it changes them in place."""
        return self.optimiser.state + ([] if self._carried is None else [self._carried])

    def score(self, batch: Batch, weights: Sequence[Tensor]) -> Scores:
        """The critic's scores of a batch under `weights`, which are `self.weights` or like them."""
        return score(self.parts, [weights[start:end] for start, end in self._spans], batch)

    @torch.no_grad()
    def score_all(self, blocks: Iterable[Batch]) -> Scores:
        """The settled critic's scores, pooled over the blocks before any logarithm is taken."""
        return _joined([self._score_block(block) for block in blocks], axis=1)

    def _score_block(self, block: Batch) -> Scores:
        fits, rows, partners = block.partners.shape
        values = rows * partners * (block.x.shape[-1] + self.recipe.width)
        step = max(1, _MOST_SCORED_VALUES // values) if block.x.is_cpu else fits
        if step >= fits:
            return self.score(block, self.settled)
        pieces = [slice(first, first + step) for first in range(0, fits, step)]
        scored = [
            self.score(block.of_fits(some), [w[some] for w in self.settled]) for some in pieces
        ]
        return _joined(scored, axis=0)

    def start_epoch(self, done: int) -> None:
        """Set the learning rate that the recipe's schedule gives after `done` epochs."""
        if self.recipe.schedule == "cosine":
            self.optimiser.set_rate((1 + math.cos(math.pi * done / self.recipe.max_epochs)) / 2)

    def step(self, batch: Batch) -> Step:
        """Take one step of Adam for every fit. The host never waits for the device in it."""
        scores = self.score(batch, self.weights)
        if self.variant.update:
            with torch.no_grad():
                new = self.variant.update(scores._replace(state=self._carried), self.recipe)
                self._carried = new.clone() if self._carried is None else self._carried.copy_(new)
        losses = self.variant.training_loss(scores._replace(state=self._carried), self.recipe)
        if self.weights:
            self.optimiser.step(torch.autograd.grad(losses.sum(), self.weights))
        return Step(scores, losses.detach())

    def settle_on(self, weights: list[Tensor]) -> None:
        """End training, and make `weights` the final weights. They may be of dropped fits too."""
        self.optimiser.weights, self.optimiser.averages = weights, []

    def keep(self, fits: Tensor) -> None:
        """Drop every fit but those whose indices are in `fits`, with its optimiser state."""
        self._recipes = [self._recipes[fit] for fit in fits.tolist()]
        self.recipe = stacked_recipe(self._recipes, fits.device)
        self.optimiser.keep(fits, self.recipe)
        if self._carried is not None:
            self._carried = self._carried[fits]


def _joined(scored: Sequence[Scores], axis: int) -> Scores:
    joint, product, baseline, _ = zip(*scored, strict=True)
    return Scores(torch.cat(joint, axis), torch.cat(product, axis), torch.cat(baseline, axis))


def _stacked(fits: Sequence[Sequence[np.ndarray]], like: Tensor) -> list[Tensor]:
    return [torch.from_numpy(np.stack(same)).to(like) for same in zip(*fits, strict=True)]
