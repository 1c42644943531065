"""Adam for a stack of fits, with decoupled weight decay and a moving average of the weights."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.optim.adam import adam

from studyrun.estimators.training.per_fit import along_fits

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe


class Optimiser:
    """AdamW (Loshchilov and Hutter, 2019), whose rate and decay may differ from fit to fit.

    The weights lie end to end in one vector, so decaying or averaging them all is one operation.
    All that changes between steps is a tensor on the device, which a replayed step reads anew.

    Args:
        weights: The starting values, each with the fits on its first axis. They are copied.
        decays: For each of them, whether weight decay applies.
        recipe: Has the `learning_rate`, the `weight_decay` and the `averaging`.

    Attributes:
        weights: Those that it trains, which are views of the vector.
        averages: The moving average of each weight, if the recipe keeps one.
    """

    def __init__(self, weights: Sequence[Tensor], decays: Sequence[bool], recipe: Recipe) -> None:
        self._decays, self._recipe = decays, recipe
        self.weights: list[Tensor] = []
        self.averages: list[Tensor] = []
        if weights:
            values = _joined(weights).detach()
            self._steps = [torch.zeros((), device=values.device) for _ in weights]
            moments = torch.zeros_like(values), torch.zeros_like(values)
            average = [values.clone()] if recipe.averaging else []
            self._lay_out([values, *moments, *average], [weight.shape for weight in weights])

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes, always in place."""
        return [*self._vectors, *self._steps] if self.weights else []

    def set_rate(self, share: float) -> None:
        """From now on, learn at this share of the recipe's rate."""
        if self.weights:
            self.learning_rate.copy_(share * self._full_rate)
            self._kept_by_decay.copy_((-share * self._full_decay).exp())

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """Move the weights, given the gradient of each."""
        values = self._vectors[0]
        if any(self._decays):
            values.mul_(self._kept_by_decay)
        if self.learning_rate.ndim == 0:
            self._adam(self.weights, gradients, self.learning_rate)
        else:  # torch's kernel takes one rate, so its moves at a rate of 1 are scaled afterwards
            moves = torch.zeros_like(values)
            self._adam(self._parts(moves), gradients, 1.0)
            values.addcmul_(moves, self.learning_rate)
        if self.averages:  # a plain mean at first, so that the starting weights fade
            taken = self._steps[0].to(values.dtype)
            share = taken.reciprocal().clamp_(min=1 - self._recipe.averaging)
            self._vectors[-1].lerp_(values, share)

    def keep(self, fits: Tensor, recipe: Recipe) -> None:
        """Drop every fit but those whose indices are in `fits`. `recipe` is for those alone."""
        self._recipe = recipe
        if self.weights:
            vectors = [_joined(part[fits] for part in self._parts(v)) for v in self._vectors]
            self._lay_out(vectors, [(len(fits), *shape[1:]) for shape in self._shapes])

    def _lay_out(self, vectors: list[Tensor], shapes: Sequence[Sequence[int]]) -> None:
        """`vectors` are the weights, Adam's two moments, and any moving average."""
        self._vectors, self._shapes = vectors, shapes
        values, recipe = vectors[0], self._recipe
        # Unlike `detach`, `data` lets a critic clamp one weight in place after it has used another.
        self.weights = [part.data.requires_grad_() for part in self._parts(values)]
        self._means, self._squares = self._parts(vectors[1]), self._parts(vectors[2])
        self.averages = self._parts(vectors[-1]) if recipe.averaging else []

        rate = values.new_ones((), dtype=torch.float64) * recipe.learning_rate
        if rate.ndim:
            self._full_rate = self._for_each_value([rate] * len(shapes))
        else:  # CUDA's Adam takes its rate in float32
            self._full_rate = rate if values.is_cpu else rate.float()
        self._full_decay = values.new_zeros(())
        if any(self._decays):
            decay = rate * recipe.weight_decay
            self._full_decay = self._for_each_value([decay * applies for applies in self._decays])
        self.learning_rate = self._full_rate.clone()
        self._kept_by_decay = torch.empty_like(self._full_decay)
        self.set_rate(1.0)

    def _parts(self, vector: Tensor) -> list[Tensor]:
        """Views of a vector, in the shapes of the weights."""
        parts = torch.split(vector, [math.prod(shape) for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _for_each_value(self, knobs: Sequence[Tensor]) -> Tensor:
        """A vector like the weights', given a number or a number a fit for each of their arrays."""
        vector = torch.empty_like(self._vectors[0])
        for part, knob in zip(self._parts(vector), knobs, strict=True):
            part.copy_(along_fits(knob, part))
        return vector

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


def _joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])
