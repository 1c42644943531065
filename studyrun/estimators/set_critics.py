"""Critics that read a learner's training points as a set, for MI and for CMI.

Shapes
    F  fits in the stack      N  training points
    B  rows in the batch      C  columns of a point
    P  masks a row
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.parts import Batch, Part
from studyrun.lazy import torch
from studyrun.tasks import Need, Pairs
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

    The score is a(S) + b(W) − ½p|v(W) − m(S)|² + ½q|v(W) − c|², like log p(W|S) − log p(W). m and v
    are each a linear map plus a network, a and b are networks, and p and q are learned precisions.
    m and a see S only through `summarise`, so the order of its points has no effect. Nothing is
    fitted before training, and the first scores are all about 0.

    For MI the centre c is 0. For CMI it is the mean of m over the supersample's two halves. There a
    negative applies another row's mask to this row's supersample, so no two rows need share one.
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
            masks: None, or (F, P, B, N) numbers: 1 for +1, and 0 for −1.

        Returns:
            (F, B, width), or with masks (F, P, B, width).
        """

    def preprocessed(self, pairs: Pairs, transform: Callable[[Array], Array]) -> Pairs:
        """Transform all the points alike, so that they can still change places."""
        columns = self.task.point_columns

        def pooled(points: Array) -> Array:
            return transform(points.reshape(-1, columns)).reshape(points.shape)

        if Need.SELECTION not in self.task.offers:
            return Pairs(pooled(pairs.x), transform(pairs.y))
        w, points = np.hsplit(pairs.y, [-2 * pairs.x.shape[1] * columns])
        return Pairs(pairs.x, np.hstack([transform(w), pooled(points)]))

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        points, outputs = x_columns // self.task.point_columns, y_columns
        if Need.SELECTION in self.task.offers:
            points, outputs = x_columns, y_columns - 2 * x_columns * self.task.point_columns
        axes = outputs + _SPARE_AXES
        width, of_summary = self.initial_summary(points, rng)
        return [
            np.zeros((2, axes)),
            np.eye(outputs, axes),
            np.zeros((width, axes)),
            *self._quiet_network(width, axes + 1, rng),
            *self._quiet_network(outputs, axes + 1, rng),
            *of_summary,
        ]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        columns = self.task.point_columns
        if Need.SELECTION not in self.task.offers:
            g, h = self.embed(weights, torch.unflatten(batch.x, -1, (-1, columns)), batch.y)
            return batch.inner_products(g, h)
        w, points = batch.y.tensor_split([-2 * batch.x.shape[-1] * columns], -1)
        masks = batch.pick((batch.x > 0).to(points.dtype)).transpose(1, 2)
        return self.score_masks(weights, torch.unflatten(points, -1, (-1, columns)), w, masks)

    def embed(self, weights: Sequence[Tensor], points: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        """Return g(S) and h(W), each (F, rows, embedding), whose inner product is MI's score.

        `points` is (F, rows, N, C), and `w` is (F, rows, weights).
        """
        (m, a), (v, b) = self._of_sets(weights, points, None), self._of_weights(weights, w)
        p, q = self._precisions(weights)
        scaled = p * m
        of_set = a - 0.5 * (scaled * m).sum(1, keepdim=True)
        of_w = b + 0.5 * ((q - p) * v * v).sum(1, keepdim=True)
        g = torch.cat([scaled, of_set, torch.ones_like(a)], 1)
        return g.mT, torch.cat([v, torch.ones_like(b), of_w], 1).mT

    def score_masks(
        self, weights: Sequence[Tensor], points: Tensor, w: Tensor, masks: Tensor
    ) -> Tensor:
        """Return CMI's score of each row's W under each of its masks, of shape (F, B, P).

        `points` and `masks` are as for `summarise`, and `w` is (F, B, weights).
        """
        fits, count, rows, _ = masks.shape
        plus = torch.ones_like(masks[:, :1])
        m, a = self._of_sets(weights, points, torch.cat([masks, plus, 1 - plus], 1))
        m, halves = torch.split(m.view(fits, -1, count + 2, rows), [count, 2], 2)
        v, b = self._of_weights(weights, w)
        p, q = self._precisions(weights)
        of_w = b + 0.5 * (q * (v - halves.mean(2)).square()).sum(1, keepdim=True)
        miss = (p[..., None] * (v[:, :, None] - m).square()).sum(1)
        scores: Tensor = a.view(fits, -1, rows)[:, :count] + of_w - 0.5 * miss
        return scores.mT

    def _of_sets(
        self, weights: Sequence[Tensor], points: Tensor, masks: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """m(S) and a(S)."""
        layers = self._network_size
        summary = self.summarise(weights[3 + 2 * layers :], points, masks)
        return self._map_and_term(weights[2], weights[3 : 3 + layers], summary.flatten(1, -2))

    def _of_weights(self, weights: Sequence[Tensor], w: Tensor) -> tuple[Tensor, Tensor]:
        """v(W) and b(W)."""
        layers = self._network_size
        return self._map_and_term(weights[1], weights[3 + layers : 3 + 2 * layers], w)

    def _map_and_term(
        self, linear: Tensor, network: Sequence[Tensor], rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(F, rows, columns) → (F, axes, rows) and (F, 1, rows). See `Mlp.transposed`."""
        added, term = torch.split(self.mlp.transposed(network, rows.mT), [linear.shape[-1], 1], 1)
        return added.baddbmm(linear.mT, rows.mT), term

    @staticmethod
    def _precisions(weights: Sequence[Tensor]) -> Sequence[Tensor]:
        """p and q, each (F, axes, 1)."""
        return weights[0].exp().mT.chunk(2, -1)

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
            plus, minus = (half.contiguous() for half in columns[:, None].chunk(2, -1))
            columns = minus.lerp(plus, masks[..., None, :])  # as exact as `where`, and vectorised
        return _sorted(columns).flatten(-2)


def _sorted(values: Tensor) -> Tensor:
    """Sort along the last axis. NumPy is five times as fast as torch, where it can stand in."""
    torch_must_see_it = values.requires_grad or torch.compiler.is_compiling()
    if values.is_cpu and values.dtype == torch.float32 and not torch_must_see_it:
        return torch.from_numpy(np.sort(values.numpy()))
    return values.sort().values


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
            shares = torch.cat([masks, 1 - masks], -1) / masks.shape[-1]
            products = (features[..., None] * features[..., None, :]).flatten(-2)
            means, moments = (
                (shares.transpose(1, 2) @ values).transpose(1, 2).contiguous()
                for values in (features, products)
            )
        # Less those of standardised columns, so that the rounds see how this set differs.
        is_column = torch.arange(size, device=points.device) < points.shape[-1]
        moments = moments.view(len(points), -1, size, size) - is_column.to(points.dtype).diag()
        summary = means.flatten(1, -2)
        for matrix, bias in zip(queries[::2], queries[1::2], strict=True):
            query = bias.baddbmm(summary, matrix)
            summary = torch.cat([summary, (moments * query[:, :, None]).sum(-1)], -1)
        return summary.view(*means.shape[:-1], -1)


class Sets(SetCritic):
    """The set critic that suits the task: `Sorted` if a point is one number, else `DeepSets`."""

    @cached_property
    def _suited(self) -> SetCritic:
        return (Sorted if self.task.point_columns == 1 else DeepSets)(self.recipe)

    def initial_summary(self, points: int, rng: np.random.Generator) -> tuple[int, list[Array]]:
        return self._suited.initial_summary(points, rng)

    def summarise(self, weights: Sequence[Tensor], points: Tensor, masks: Tensor | None) -> Tensor:
        return self._suited.summarise(weights, points, masks)
