"""Independent fits of one recipe, held in tensors whose first axis is the fit.

No operation mixes fits, so one that diverges leaves the others untouched, and a fit's result
does not depend on which others share its stack.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from studyrun.errors import UsageError
from studyrun.estimators.parts import Batch
from studyrun.estimators.training.knobs import parts_of, variant_of
from studyrun.estimators.variants import Scores

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# Once it has freed a block this large, glibc keeps a step's tensors for the next. Otherwise it
# returns them to the system, and a tenth of the time goes on page faults. See mallopt(3).
np.empty(31 * 2**20, np.uint8)


class Step(NamedTuple):
    """A batch's scores and each fit's loss, from before the step that was taken on them."""

    scores: Scores
    losses: Tensor


class Stack:
    """The weights and Adam's state of many fits of one recipe."""

    def __init__(
        self,
        recipe: Recipe,
        x: Tensor,
        y: Tensor,
        rngs: Sequence[np.random.Generator],
        step_pairs: int = 0,
    ) -> None:
        """Weights for data like x and y, each fit's drawn from its own generator.

        `step_pairs` is how many pairs a step scores, from which a critic may choose its precision.
        """
        self.recipe = recipe
        self.variant = variant_of(recipe)
        self.parts = [part(recipe, step_pairs, x.is_cuda) for part in parts_of(recipe)]
        by_part = [
            _stacked([part.initial(x.shape[-1], y.shape[-1], rng) for rng in rngs], like=x)
            for part in self.parts
        ]
        for part, weights in zip(self.parts, by_part, strict=True):
            part.warm_start(weights, x, y)
        self._spans = list(pairwise(accumulate(map(len, by_part), initial=0)))
        self._decays = [
            index >= part.undecayed and recipe.weight_decay > 0
            for part, weights in zip(self.parts, by_part, strict=True)
            for index in range(len(weights))
        ]
        self.weights = [weight.requires_grad_() for part in by_part for weight in part]
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = [torch.zeros((), device=x.device) for _ in self.weights]
        self._state: Tensor | None = None
        self._averages = [w.detach().clone() for w in self.weights if recipe.averaging]
        # Tensors, so that a replayed step reads their current values. CUDA's Adam wants float32.
        self.learning_rate = x.new_empty((), dtype=torch.float64 if x.is_cpu else torch.float32)
        self._kept_by_decay = x.new_empty(())
        self._set_learning_rate(recipe.learning_rate)

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes. After the first step, it changes them in place."""
        carried = [] if self._state is None else [self._state]
        moments = [*self._means, *self._squares, *self._steps]
        return [*self.weights, *moments, *self._averages, *carried]

    @property
    def settled(self) -> list[Tensor]:
        """The weights to evaluate: their moving average if one is kept, else the current ones."""
        return self._averages or self.weights

    def score(self, batch: Batch, weights: Sequence[Tensor]) -> Scores:
        """The critic's scores of a batch under `weights`, which are `self.weights` or like them."""
        scores, *baseline = (
            part(weights[start:end], batch).double()
            for part, (start, end) in zip(self.parts, self._spans, strict=True)
        )
        if scores.shape != batch.partners.shape:
            raise UsageError(
                f"{type(self.parts[0]).__name__} must return (fits, rows, 1 + negatives) scores, "
                f"here {tuple(batch.partners.shape)}, got {tuple(scores.shape)}"
            )
        first, product = torch.split(scores, [1, scores.shape[-1] - 1], -1)
        joint = first.squeeze(-1)
        return Scores(joint, product, baseline[0] if baseline else torch.zeros_like(joint))

    @torch.no_grad()
    def score_all(self, blocks: Iterable[Batch]) -> Scores:
        """The settled critic's scores, pooled over the blocks before any logarithm is taken."""
        scored = (self.score(batch, self.settled) for batch in blocks)
        joint, product, baseline, _ = zip(*scored, strict=True)
        return Scores(torch.cat(joint, 1), torch.cat(product, 1), torch.cat(baseline, 1))

    def start_epoch(self, done: int) -> None:
        """Set the learning rate that the recipe's schedule gives after `done` epochs."""
        if self.recipe.schedule == "cosine":
            share = (1 + math.cos(math.pi * done / self.recipe.max_epochs)) / 2
            self._set_learning_rate(share * self.recipe.learning_rate)

    def step(self, batch: Batch) -> Step:
        """Take one step of Adam for every fit. The host never waits for the device in it."""
        scores = self.score(batch, self.weights)
        if self.variant.update:
            with torch.no_grad():
                state = self.variant.update(scores._replace(state=self._state), self.recipe)
                self._state = state.clone() if self._state is None else self._state.copy_(state)
        losses = self.variant.training_loss(scores._replace(state=self._state), self.recipe)
        if self.weights:
            self._descend(torch.autograd.grad(losses.sum(), self.weights))
        return Step(scores, losses.detach())

    @torch.no_grad()
    def _descend(self, gradients: Sequence[Tensor]) -> None:
        if decayed := list(compress(self.weights, self._decays)):  # decoupled, as in AdamW
            torch._foreach_mul_(decayed, self._kept_by_decay)
        adam(
            self.weights,
            # The fused kernel reads memory in order, whatever the strides say.
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        if self._averages:  # a plain mean at first, so that the starting weights fade
            taken = self._steps[0].to(self.weights[0].dtype)
            share = taken.reciprocal().clamp_(min=1 - self.recipe.averaging)
            for average, weight in zip(self._averages, self.weights, strict=True):
                average.lerp_(weight, share)

    def _set_learning_rate(self, rate: float) -> None:
        self.learning_rate.fill_(rate)
        self._kept_by_decay.fill_(math.exp(-rate * self.recipe.weight_decay))

    def settle_on(self, weights: list[Tensor]) -> None:
        """End training, and make `weights` the final weights."""
        self.weights, self._averages = weights, []

    def keep(self, fits: Tensor) -> None:
        """Drop every fit but those whose indices are in `fits`, with its optimiser state."""
        self.weights = [weight.detach()[fits].requires_grad_() for weight in self.weights]
        self._averages = [average[fits] for average in self._averages]
        self._means = [mean[fits] for mean in self._means]
        self._squares = [square[fits] for square in self._squares]
        if self._state is not None:
            self._state = self._state[fits]


def _stacked(fits: Sequence[Sequence[np.ndarray]], like: Tensor) -> list[Tensor]:
    return [torch.from_numpy(np.stack(same)).to(like) for same in zip(*fits, strict=True)]
