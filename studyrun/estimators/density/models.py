"""A density model of x and y: a map of each side, under a joint model of what they give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csgraph
from torch import Tensor

from studyrun.estimators.density.maps import Mapped
from studyrun.estimators.density.students import StudentMixture, student_mixtures

# All chosen by trial.
_LINKED = 0.2  # the correlation that puts two columns in one block
_MOST_BLOCK_COMPONENTS = 32
_YS_A_BLOCK = 16


class Block(NamedTuple):
    """Columns that the model takes to be independent of all others, and their distribution."""

    columns: Tensor  # their numbers, among x's and then y's
    mixture: StudentMixture


@dataclass(frozen=True)
class Model:
    """A fitted model. It learned from the first `learned` rows, and the others are held out."""

    x: Mapped
    y: Mapped
    blocks: list[Block]
    learned: int

    @property
    def name(self) -> str:
        """What results call it, such as "4 Students of unmixed"."""
        count = max(len(block.mixture) for block in self.blocks)
        joint = f"{count} Students" if count > 1 else "Student"
        in_blocks = f" in each of {len(self.blocks)} blocks" if len(self.blocks) > 1 else ""
        return f"{joint}{in_blocks} of {' and '.join(dict.fromkeys([self.x.name, self.y.name]))}"

    @property
    def columns(self) -> int:
        """How many columns it has, on both sides together."""
        return self.x.points.shape[1] + self.y.points.shape[1]

    @cached_property
    def likelihoods(self) -> Tensor:
        """(held-out rows,): log p(x, y), in the sides as they were before their maps."""
        points = torch.cat([self.x.points, self.y.points], 1)[self.learned :]
        log_jacobian = (self.x.log_jacobian + self.y.log_jacobian)[self.learned :]
        return log_jacobian + self._log_density(points, 0)

    @cached_property
    def pointwise(self) -> Tensor:
        """(rows,): log p(x, y) − log p(x) − log p(y), in which the Jacobians cancel."""
        joint = self._log_density(torch.cat([self.x.points, self.y.points], 1), 0)
        return joint - self._marginals[0] - self._marginals[1]

    @property
    def gap(self) -> float:
        """The mean pointwise information of the rows that it learned, less that of the others."""
        return float(self.pointwise[: self.learned].mean() - self.pointwise[self.learned :].mean())

    @property
    def value(self) -> float:
        """In nats. A fit adds about as much to its own rows as it takes from others."""
        return float(self.pointwise[self.learned :].mean()) + self.gap / 2

    @property
    def likelihood(self) -> float:
        """The mean of `likelihoods`, by which models are chosen. It is −∞ for a failed fit."""
        return float(self.likelihoods.mean().nan_to_num(-math.inf))

    def scores(self, x_rows: Tensor, y_rows: Tensor) -> Tensor:
        """(ys, xs): the pointwise information of every pair of the numbered rows."""
        x, joint = self.x.points[x_rows].float(), []
        for y in torch.split(self.y.points[y_rows].float(), _YS_A_BLOCK):
            pairs = torch.cat([x.repeat(len(y), 1), y.repeat_interleave(len(x), 0)], 1)
            joint.append(self._log_density(pairs, 0).view(len(y), -1))
        return torch.cat(joint) - self._marginals[0][x_rows] - self._marginals[1][y_rows, None]

    @cached_property
    def _marginals(self) -> tuple[Tensor, Tensor]:
        x, y = self.x.points, self.y.points
        return self._log_density(x, 0), self._log_density(y, x.shape[1])

    def _log_density(self, points: Tensor, first: int) -> Tensor:
        """Of points that hold the model's columns from number `first` on."""
        total = points.new_zeros(len(points))
        for columns, mixture in self.blocks:
            held = ((columns >= first) & (columns < first + points.shape[1])).nonzero().flatten()
            if len(held):
                total += mixture.marginal(held).log_density(points[:, columns[held] - first])
        return total


def whole_models(x: Mapped, y: Mapped, learned: int, most: int) -> Iterator[Model]:
    """Yield mixtures of all the columns, with 1, 2, 4, … and at most `most` components."""
    points = torch.cat([x.points, y.points], 1)[:learned]
    for mixture in student_mixtures(points, most):
        yield Model(x, y, [Block(torch.arange(points.shape[1]), mixture)], learned)


def block_models(x: Mapped, y: Mapped, learned: int, most: int) -> Iterator[Model]:
    """Yield products of small mixtures, if the columns fall into blocks that seem independent.

    Many columns then cost no more rows than a few. The components double as in `whole_models`.
    """
    points = torch.cat([x.points, y.points], 1)[:learned]
    columns = _blocks(points)
    if sum(len(block) > 1 for block in columns) > max(1, len(columns) / 4):
        most = min(most, _MOST_BLOCK_COMPONENTS)
        ladders = [student_mixtures(points[:, block], most) for block in columns]
        for mixtures in zip(*ladders, strict=False):
            yield Model(x, y, list(map(Block, columns, mixtures)), learned)


def _blocks(points: Tensor) -> list[Tensor]:
    """The sets of columns that are linked by a correlation of their values, sizes or waves."""
    places = (points.argsort(0).argsort(0) + 0.5) / len(points)
    waves = torch.cat([(torch.pi * cycles * places).cos() for cycles in (1, 2, 3)], 1)
    correlations = waves.T.corrcoef().abs().view(3, points.shape[1], 3, -1).amax((0, 2))
    least = max(_LINKED, 5 / len(points) ** 0.5)
    count, labels = csgraph.connected_components((correlations > least).numpy())
    return [torch.from_numpy(np.flatnonzero(labels == label)) for label in range(count)]
