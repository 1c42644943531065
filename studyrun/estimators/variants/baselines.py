"""Baselines: one logarithm a row, which a variant subtracts from the critic's scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.parts import Batch, Part
from studyrun.estimators.training.networks import initial_whitener, whitened_log_density
from studyrun.tasks import Need
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor


class Unnormalised(Part):
    """The baseline log a(y) of TUBA and I_α: a network of y that need not be a density."""

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return self.mlp.initial(y_columns, 1, rng)

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return self.mlp(weights, batch.y).squeeze(-1)


class MarginalY(Part):
    """A baseline that is a learned marginal log density log q(y).

    q is a Gaussian with a full covariance, after a sinh-arcsinh map of each coordinate.

    The map starts as the identity and learns the tails, where a Gaussian alone can be far off.
    """

    needs = frozenset({Need.DENSITIES})
    side = 1

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        columns = (x_columns, y_columns)[self.side]
        return [initial_whitener(columns), *np.zeros((3, 1, columns))]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        whitener, centre, log_scale, log_tail = weights
        angle = (((batch.x, batch.y)[self.side] - centre) * (-log_scale).exp()).asinh()
        bent = angle * log_tail.exp()
        log_slope = log_tail + bent.cosh().log() - angle.cosh().log()
        return whitened_log_density(whitener, bent.sinh() * log_scale.exp()) + log_slope.sum(-1)


class MarginalX(MarginalY):
    """A baseline that is a learned marginal log density log q(x), modelled as `MarginalY`."""

    side = 0


class KnownEntropy(Part):
    """A constant baseline: minus the task's known entropy h(X), the mean of log p(x)."""

    needs = frozenset({Need.ENTROPY})

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return batch.x.new_full(batch.x.shape[:2], -batch.task.entropy_x())
