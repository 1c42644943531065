"""Critics that read a learner's training points as a set, for MI and for CMI.

Shapes
    F  fits in the stack      N  training points
    B  rows in the batch      C  columns of a point
    P  masks a row
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.parts import Batch, Part
from studyrun.lazy import torch
from studyrun.tasks import Need
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor

# All chosen by trial.
_SPARE_AXES = 2  # beyond one for each column of W, or of a point
_QUIET = 0.1  # the scale at which a network starts, beside the linear map that it corrects
_ROUNDS = 3
_QUERY_SCALE = 0.3


class SetCritic(Part):
    """The base of critics that score how well a summary of the training set S predicts W.

    The score is a(S) − ½|m(S) − v(W)|². m and v are each a linear map plus a network, and a is a
    network. m and a see S only through `summarise`, so the order of its points has no effect.
    Nothing is fitted before training. For CMI, a negative applies another row's mask to this
    row's supersample, so no two rows need share a supersample.
    """

    knobs = ()
    needs = frozenset({Need.EXCHANGEABLE})
    undecayed = 2
    reads_points = True

    @abstractmethod
    def initial_summary(self, points: int, rng: np.random.Generator) -> tuple[int, list[Array]]:
        """Return the width of a summary of so many points, and the weights that make it."""

    @abstractmethod
    def summarise(self, weights: Sequence[Tensor], points: Tensor, masks: Tensor | None) -> Tensor:
        """Summarise training sets, whatever the order of their points.

        Args:
            weights: Those from `initial_summary`.
            points: (F, B, N, C). With masks, (F, B, 2N, C): the points for +1, then those for −1.
            masks: None, or (F, B, P, N), true for +1.

        Returns:
            (F, B, width), or with masks (F, B, P, width).
        """

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        points, outputs = x_columns // self.task.point_columns, y_columns
        if Need.SELECTION in self.task.offers:
            points, outputs = x_columns, y_columns - 2 * x_columns * self.task.point_columns
        axes = outputs + _SPARE_AXES
        width, of_summary = self.initial_summary(points, rng)
        return [
            np.zeros((1, axes)),
            np.eye(outputs, axes),
            np.zeros((width, axes)),
            *self._quiet_network(width, axes + 1, rng),
            *self._quiet_network(outputs, axes, rng),
            *of_summary,
        ]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        columns = self.task.point_columns
        if Need.SELECTION not in self.task.offers:
            g, h = self.embed(weights, torch.unflatten(batch.x, -1, (-1, columns)), batch.y)
            return batch.inner_products(g, h)
        w, points = batch.y.tensor_split([-2 * batch.x.shape[-1] * columns], -1)
        masks = batch.pick(batch.x) > 0
        g, h = self.embed(weights, torch.unflatten(points, -1, (-1, columns)), w, masks)
        return (g * h[:, :, None]).sum(-1)

    def embed(
        self, weights: Sequence[Tensor], points: Tensor, w: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return g(S) and h(W), whose inner product is the score, less a term of W alone.

        `points` and `masks` are as for `summarise`, and `w` is (F, rows, weights).
        """
        log_precision, of_w, of_summary, *networks = weights
        layers = self._network_size
        summary = self.summarise(networks[2 * layers :], points, masks)
        rows = summary.flatten(1, -2)
        added, free = self.mlp(networks[:layers], rows).tensor_split([-1], -1)
        m, v = rows @ of_summary + added, w @ of_w + self.mlp(networks[layers : 2 * layers], w)
        scaled = log_precision.exp() * m
        g = torch.cat([scaled, free - 0.5 * (scaled * m).sum(-1, keepdim=True)], -1)
        return g.view(*summary.shape[:-1], -1), torch.nn.functional.pad(v, (0, 1), value=1.0)

    @property
    def _network_size(self) -> int:
        """How many arrays a network's weights are."""
        return 2 * (self.mlp.depth + 1)

    def _quiet_network(self, inputs: int, outputs: int, rng: np.random.Generator) -> list[Array]:
        *hidden, matrix, bias = self.mlp.initial(inputs, outputs, rng)
        return [*hidden, _QUIET * matrix, _QUIET * bias]


class Sorted(SetCritic):
    """A critic on the order statistics of each column of the training points.

    Sorting loses nothing where a point is one number. Otherwise it parts a point's columns.
    """

    def initial_summary(self, points: int, rng: np.random.Generator) -> tuple[int, list[Array]]:
        return points * self.task.point_columns, []

    def summarise(self, weights: Sequence[Tensor], points: Tensor, masks: Tensor | None) -> Tensor:
        columns = points.mT
        if masks is not None:
            plus, minus = columns[:, :, None].chunk(2, -1)
            columns = plus.where(masks[..., None, :], minus)
        return columns.sort().values.flatten(-2)


class DeepSets(SetCritic):
    """A critic on the means of learned features of the points (Zaheer et al., 2017).

    A point's features are its columns plus a network of them. The summary starts as their mean.
    Each round adds their second moments, applied to a linear map of the summary so far. Those are
    the steps of an iterative solver, which a plain network needs far more rows to imitate.
    """

    def initial_summary(self, points: int, rng: np.random.Generator) -> tuple[int, list[Array]]:
        size = self.task.point_columns + _SPARE_AXES
        weights = self._quiet_network(self.task.point_columns, size, rng)
        for done in range(_ROUNDS):
            weights.append(rng.normal(0, _QUERY_SCALE / size**0.5, (size * (done + 1), size)))
            weights.append(rng.normal(0, 1 / size**0.5, (1, size)))
        return size * (_ROUNDS + 1), weights

    def summarise(self, weights: Sequence[Tensor], points: Tensor, masks: Tensor | None) -> Tensor:
        network, queries = weights[: self._network_size], weights[self._network_size :]
        features = self.mlp(network, points) + torch.nn.functional.pad(points, (0, _SPARE_AXES))
        size = features.shape[-1]
        if masks is None:
            means, moments = features.mean(2), features.mT @ features / points.shape[2]
        else:  # each point meets the network once, however many masks select it
            shares = torch.cat([masks, ~masks], -1).to(points.dtype) / masks.shape[-1]
            products = (features[..., None] * features[..., None, :]).flatten(-2)
            means, moments = shares @ features, shares @ products
        # Less those of standardised columns, so that the rounds see how this set differs.
        is_column = torch.arange(size, device=points.device) < points.shape[-1]
        moments = moments.view(len(points), -1, size, size) - is_column.to(points.dtype).diag()
        summary = means.flatten(1, -2)
        for matrix, bias in zip(queries[::2], queries[1::2], strict=True):
            query = bias.baddbmm(summary, matrix)
            summary = torch.cat([summary, (moments * query[:, :, None]).sum(-1)], -1)
        return summary.view(*means.shape[:-1], -1)
