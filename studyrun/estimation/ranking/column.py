"""One column, prepared once for all the pairs that it is in."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from studyrun.estimation.variables import Rows, is_whole
from studyrun.estimators.preprocessing import half_ranks, rank_levels
from studyrun.tasks.base import Array

# All chosen by trial.
_MOST_BINS = 48  # of a measurement
_MOST_CODES, _ROWS_A_CODE = 12, 20  # of whole numbers that are read as labels
_MOST_LABELS = 256  # the rarer ones are pooled
_BANDWIDTHS = 1.6 / np.sqrt(2) ** np.arange(11)  # in normal scores
_LARGEST_SHARE = 0.15  # of the rows, in one bin of a continuous column
WAVES = 6  # cosines of a measurement's ranks, in which the test looks for dependence


@dataclass(frozen=True)
class Column:
    """A column's `values`, with NaN in its empty cells, and whether they are codes of labels."""

    values: Array
    nominal: bool

    @classmethod
    def of(cls, values: Array, nominal: bool) -> Column:
        """A few different whole numbers are read as labels, since that is how classes are coded."""
        distinct = np.unique(values[~np.isnan(values)])
        few = len(distinct) <= min(_MOST_CODES, len(values) / _ROWS_A_CODE)
        return cls(values, nominal or (few and is_whole(distinct)))

    @cached_property
    def filled(self) -> Rows:
        """The numbers of the rows that have a value."""
        return np.flatnonzero(~np.isnan(self.values))

    def at(self, rows: Rows) -> Column:
        """With only the numbered rows, which are in order."""
        return self if len(rows) == len(self.values) else Column(self.values[rows], self.nominal)

    @cached_property
    def levels(self) -> Array:
        """(rows,): each value's place among the others, from 0 to 1."""
        return np.asarray(rank_levels(len(self.values))[half_ranks(self.values[:, None])[:, 0]])

    @cached_property
    def scores(self) -> Array:
        """(rows,): normal scores, which no increasing map of the column changes."""
        return np.asarray(special.ndtri(self.levels))

    @cached_property
    def bins(self) -> Rows:
        """(rows,), from 0: each label or recurring value, or else a narrow range of ranks."""
        _, codes, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        if self.nominal:
            places = np.argsort(np.argsort(-counts, kind="stable"))
            return np.asarray(np.minimum(places[codes], _MOST_LABELS - 1))
        if len(counts) <= _MOST_BINS:
            return codes
        # Half by rank and half by score, so that the tails get narrow bins too.
        shares = (self.levels + (self.scores - self.scores.min()) / np.ptp(self.scores)) / 2
        return np.asarray(np.unique((shares * _MOST_BINS).astype(int), return_inverse=True)[1])

    @cached_property
    def counts(self) -> Array:
        """(bins,): the rows in each."""
        return np.bincount(self.bins).astype(float)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether it is a measurement of which no value takes up much of the rows."""
        return not self.nominal and bool(self.counts.max() <= _LARGEST_SHARE * len(self.values))

    @property
    def pooled_entropy(self) -> float:
        """The most that is lost, in nats, by giving its rarest labels one bin."""
        if not self.nominal or len(self.counts) < _MOST_LABELS:
            return 0.0
        pooled = self.values[self.bins == _MOST_LABELS - 1]
        return len(pooled) / len(self.values) * math.log(len(np.unique(pooled)))

    @cached_property
    def kernels(self) -> Array:
        """(bandwidths, bins, bins): each bin's weight for each other, the smoothest first."""
        if self.nominal or len(self.counts) == 2:
            return np.eye(len(self.counts))[None]
        centres = np.bincount(self.bins, self.scores) / self.counts
        distances = (centres[:, None] - centres) / _BANDWIDTHS[:, None, None]
        # Clipped, since denormal numbers would slow the products many times over.
        return np.asarray(np.exp(-0.5 * np.square(distances).clip(max=60)))

    @cached_property
    def basis(self) -> Array:
        """(bins, functions): uncorrelated over the rows, with mean 0 and variance 1.

        They are contrasts of labels, or waves in a measurement's ranks, the slowest first.
        """
        shares = self.counts / self.counts.sum()
        if self.nominal:
            functions = np.c_[np.ones(len(shares)), np.eye(len(shares))[:, 1:]]
        else:
            places = shares.cumsum() - shares / 2
            functions = np.cos(np.pi * places[:, None] * np.arange(min(1 + WAVES, len(shares))))
        roots = np.sqrt(shares)[:, None]
        return np.asarray(np.linalg.qr(roots * functions)[0][:, 1:] / roots)


def contingency_table(x: Column, y: Column) -> Array:
    """Count the rows in each pair of bins: (x's bins, y's bins)."""
    shape = len(x.counts), len(y.counts)
    cells = np.bincount(x.bins * shape[1] + y.bins, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(float)
