"""One side's columns, reduced to those that say something, in the forms that candidates read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor

from studyrun.estimators.embedding import Components, chart, principal_components
from studyrun.estimators.preprocessing import (
    half_ranks,
    normal_scores,
    rank_levels,
    row_codes,
    standardise,
)
from studyrun.tasks.base import Array

VIEWS = ("ranks", "raw")
# All chosen by trial.
MOST_LEVELS = 64  # a column with at most this many values, often repeated, is also read as labels
_ROWS_A_LEVEL = 5
_MOST_TIED = 0.02  # the share of the rows that one value may have, in a column with a density
_FEWEST_EMBEDDED = 8  # columns. Mixtures can follow a manifold in fewer
_MOST_NOMINAL_LEVELS = 512  # of a nominal column: the rarer labels are pooled

Flags = NDArray[np.bool]


@dataclass(frozen=True)
class Side:
    """X or Y: its values, with their ranks and what kind each column is."""

    values: Array  # (rows, columns)
    ranks: NDArray[np.integer]  # doubled, as `half_ranks` gives them
    distinct: NDArray[np.integer]  # how many different values each column has
    nominal: Flags
    origins: NDArray[np.integer]  # each column's place among those that were given

    @classmethod
    def of(cls, values: Array, nominal: Flags | None = None) -> "Side":
        """Constant columns are left out, and so are those that repeat another's order."""
        values = np.asarray(values, float)
        ranks = half_ranks(values)
        distinct = np.array([np.count_nonzero(np.bincount(column)) for column in ranks.T], int)
        nominal = np.zeros(values.shape[1], bool) if nominal is None else np.asarray(nominal, bool)
        kept: dict[int, int] = {}
        for index, column in enumerate(ranks.T):
            backwards = 2 * len(values) - 2 - column
            if distinct[index] > 1 and hash(backwards.tobytes()) not in kept:
                kept.setdefault(hash(column.tobytes()), index)
        whole = cls(values, ranks, distinct, nominal, np.arange(len(distinct)))
        return whole.only([*kept.values()])

    def only(self, columns: list[int]) -> "Side":
        """With only the columns at those places."""
        if columns == list(range(len(self.distinct))):
            return self
        values, ranks = self.values[:, columns], self.ranks[:, columns]
        return Side(
            values, ranks, self.distinct[columns], self.nominal[columns], self.origins[columns]
        )

    def reordered(self, order: NDArray[np.integer]) -> "Side":
        """`order` must hold every row once, or the ranks and the counts would not hold."""
        return replace(self, values=self.values[order], ranks=self.ranks[order])

    @cached_property
    def levels(self) -> list[int]:
        """How many labels each column has, or 0 if it is continuous."""
        labelled = self.nominal | (self._repeating & (self.distinct <= MOST_LEVELS))
        return [
            int(count)
            for count in np.where(labelled, self.distinct.clip(max=_MOST_NOMINAL_LEVELS), 0)
        ]

    @property
    def _repeating(self) -> Flags:
        return self.distinct <= len(self.ranks) // _ROWS_A_LEVEL

    @property
    def repeats(self) -> Flags:
        """Whether a column's values come twice or more on average, so that each has a mean."""
        return self.distinct <= len(self.ranks) // 2

    @property
    def continuous(self) -> Flags:
        """(columns,): whether each is read only as a measurement."""
        return np.array([not count for count in self.levels], bool)

    def dithered(self, rng: np.random.Generator) -> "Side":
        """With only the ordered columns. One with many ties has them broken at random.

        It then holds normal scores, from which the tied values can be told again. So it has a
        density, and the same information.
        """
        side = self.only(np.flatnonzero(~self.nominal).tolist())
        tied = [np.bincount(column).max() > _MOST_TIED * len(column) + 1 for column in side.ranks.T]
        if not any(tied):
            return side
        values, ranks = side.values.copy(), side.ranks[:, tied]
        values[:, tied] = normal_scores(ranks + rng.random(ranks.shape))
        return Side.of(values)

    @cached_property
    def sizes(self) -> "Side":
        """How far each row lies from the middle, along each principal component."""
        return Side.of(self.components.scores.abs().numpy())

    @cached_property
    def components(self) -> Components:
        """The principal components of `raw`."""
        return principal_components(self.raw)

    @property
    def leading_components(self) -> Tensor:
        """(rows, components): those that stand out from the noise of a wide side. Often none."""
        return self.components.scores[:, : self.components.leading]

    @property
    def full_rank(self) -> Tensor:
        """`raw`, or its principal components if some columns are sums of others."""
        scores = self.components.scores
        return self.raw if scores.shape == self.raw.shape else scores

    @cached_property
    def chart(self) -> Tensor | None:
        """(rows, dimensions): coordinates on the curved manifold that it lies near, if any."""
        found = chart(self.components)
        # One far value squashes its standardised column, which then looks like no dimension at all.
        is_real = found is not None and chart(principal_components(self.scores)) is not None
        return found if is_real else None

    @cached_property
    def embedded(self) -> "Side":
        """Its chart or its leading components, if its many columns lie near a few dimensions."""
        if len(self.levels) < _FEWEST_EMBEDDED or self.nominal.any():
            return self
        few = self.leading_components if self.chart is None else self.chart
        return Side.of(few.numpy()) if few.numel() else self

    @cached_property
    def raw(self) -> Tensor:
        """(rows, columns), standardised."""
        return torch.from_numpy(standardise(self.values))

    @cached_property
    def scores(self) -> Tensor:
        """(rows, columns), as normal scores."""
        return self.quantiles(special.ndtri)

    def quantiles(self, quantile: Callable[[Array], Array]) -> Tensor:
        """(rows, columns): the ranks, put through a distribution's quantile function."""
        return torch.from_numpy(quantile(rank_levels(len(self.ranks)))[self.ranks])

    @cached_property
    def patterns(self) -> Tensor:
        """One code for all of a row's values in the columns that keep repeating, however many."""
        return torch.from_numpy(row_codes(self.ranks[:, self.nominal | self._repeating]))

    @cached_property
    def labels(self) -> Tensor:
        """Codes from 0 for the columns that have levels, the commonest first."""
        codes = np.empty((len(self.values), np.count_nonzero(self.levels)), np.int64)
        for column, index in zip(codes.T, np.flatnonzero(self.levels), strict=True):
            _, inverse, counts = np.unique(
                self.ranks[:, index], return_inverse=True, return_counts=True
            )
            places = np.argsort(np.argsort(-counts, kind="stable"))
            column[:] = np.minimum(places[inverse], self.levels[index] - 1)
        return torch.from_numpy(codes)

    def view(self, name: str, columns: Flags | None = None) -> Tensor:
        """`raw` keeps linear relations straight. `ranks` undoes any monotone map of a column."""
        whole = self.raw if name == "raw" else self.scores
        return whole if columns is None else whole[:, torch.from_numpy(columns)]

    def indicators(self, labels: Tensor) -> Tensor:
        """One column for each level of each of `labels`' columns."""
        counts = [count for count in self.levels if count]
        offsets = torch.tensor(np.cumsum([0, *counts])[:-1])
        zeros = torch.zeros(*labels.shape[:-1], sum(counts))
        return zeros.scatter_(-1, labels.long() + offsets, 1.0)
