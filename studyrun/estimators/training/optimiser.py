"""Adam for a stack of fits, with decoupled weight decay and a moving average of the weights."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.optim.adam import adam

from studyrun.estimators.training.per_fit import along_fits

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe


class Optimiser:
    """AdamW (Loshchilov and Hutter, 2019), whose rate and decay may differ from fit to fit.

    All that changes between steps is a tensor on the device, which a replayed step reads anew.

    Args:
        weights: Those to train, each with the fits on its first axis.
        decays: For each of them, whether weight decay applies.
        recipe: Has the `learning_rate`, the `weight_decay` and the `averaging`.

    Attributes:
        averages: The moving average of each weight, if the recipe keeps one.
    """

    def __init__(self, weights: Sequence[Tensor], decays: Sequence[bool], recipe: Recipe) -> None:
        self.weights = [weight.requires_grad_() for weight in weights]
        self.averages = [weight.detach().clone() for weight in weights if recipe.averaging]
        self._decays = decays
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._steps = [torch.zeros((), device=weight.device) for weight in weights]
        self._follow(recipe)

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes, always in place."""
        return [*self.weights, *self.averages, *self._means, *self._squares, *self._steps]

    def set_rate(self, share: float) -> None:
        """From now on, learn at this share of the recipe's rate."""
        if self.weights:
            rate = share * self._full_rate
            self.learning_rate.copy_(rate)
            self._kept_by_decay.copy_((-rate * self._recipe.weight_decay).exp())

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """Move the weights, given the gradient of each."""
        for weight in compress(self.weights, self._decays):
            weight.mul_(along_fits(self._kept_by_decay, weight))
        if self.learning_rate.ndim == 0:
            self._adam(self.weights, gradients, self.learning_rate)
        else:  # torch's kernel takes one rate, so its moves at a rate of 1 are scaled afterwards
            moves = [torch.zeros_like(weight) for weight in self.weights]
            self._adam(moves, gradients, 1.0)
            for weight, move in zip(self.weights, moves, strict=True):
                weight.addcmul_(move, along_fits(self.learning_rate, weight))
        if self.averages:  # a plain mean at first, so that the starting weights fade
            taken = self._steps[0].to(self.weights[0].dtype)
            share = taken.reciprocal().clamp_(min=1 - self._recipe.averaging)
            for average, weight in zip(self.averages, self.weights, strict=True):
                average.lerp_(weight, share)

    def keep(self, fits: Tensor, recipe: Recipe) -> None:
        """Drop every fit but those whose indices are in `fits`. `recipe` is for those alone."""
        self.weights = [weight.detach()[fits].requires_grad_() for weight in self.weights]
        self.averages = [average[fits] for average in self.averages]
        self._means = [mean[fits] for mean in self._means]
        self._squares = [square[fits] for square in self._squares]
        self._follow(recipe)

    def _follow(self, recipe: Recipe) -> None:
        self._recipe = recipe
        if not self.weights:
            return
        like = self.weights[0].detach()
        self._full_rate = like.new_ones((), dtype=torch.float64) * recipe.learning_rate
        # CUDA's Adam takes its rate in float32.
        self.learning_rate = self._full_rate.clone() if like.is_cpu else self._full_rate.float()
        self._kept_by_decay = (self._full_rate * recipe.weight_decay).to(like)
        self.set_rate(1.0)

    def _adam(self, moved: list[Tensor], gradients: Sequence[Tensor], rate: float | Tensor) -> None:
        adam(
            moved,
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
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
