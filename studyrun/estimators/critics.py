"""Critics: each scores a row's y against its own x and against its partners'."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.networks import initial_whitener, whitened_log_density
from studyrun.estimators.parts import Batch, Part
from studyrun.lazy import torch
from studyrun.registry import Registry
from studyrun.tasks import Need
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor


class Joint(Part):
    """One network on the concatenated pair."""

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return self.mlp.initial(x_columns + y_columns, 1, rng)

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        x = batch.pick(batch.x)
        y = batch.y[:, :, None].expand(*x.shape[:-1], -1)
        return self.mlp(weights, torch.cat([x, y], -1)).squeeze(-1)


class Separable(Part):
    """The inner product g(x)·h(y), which makes further negatives almost free."""

    embedding = 32

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return [
            *self.mlp.initial(x_columns, self.embedding, rng),
            *self.mlp.initial(y_columns, self.embedding, rng),
        ]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        half = len(weights) // 2
        g, h = self.mlp(weights[:half], batch.x), self.mlp(weights[half:], batch.y)
        _, rows, partners = batch.partners.shape
        # The two routes agree. Take the one with the smaller intermediate tensor.
        if rows <= partners * self.embedding:
            return (h @ g.mT).gather(2, batch.partners)
        return (batch.pick(g) * h[:, :, None]).sum(-1)


class TrueConditional(Part):
    """log p(y|x), from the task."""

    needs = frozenset({Need.CONDITIONAL})

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return batch.task.log_conditional(batch.pick(batch.x), batch.y[:, :, None])


class Decoder(Part):
    """log q(x|y): a Gaussian with a full covariance, whose mean is a network of y."""

    needs = frozenset({Need.DENSITIES})

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return [initial_whitener(x_columns), *self.mlp.initial(y_columns, x_columns, rng)]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        residual = batch.pick(batch.x) - self.mlp(weights[1:], batch.y)[:, :, None]
        return whitened_log_density(weights[0], residual.flatten(1, 2)).view_as(batch.partners)


# The critics that a recipe may choose. A variant that is defined by its critic names it itself.
CRITICS: Registry[type[Part]] = Registry("critic", Part, {"joint": Joint, "separable": Separable})
