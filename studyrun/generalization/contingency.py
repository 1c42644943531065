"""Plug-in information between the mask and what a fit shows on a pair of points.

Losses are rounded to a few levels without bias, which leaves the gap as it was: a value between
two levels counts towards both, as stochastic rounding would on average. The plug-in divergence
is convex in the counts, so its expectation is at least the rounded values' true information.
"""

import itertools
import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from studyrun.generalization.inequalities import BoundTerms
from studyrun.generalization.supersamples import Fits, Mask
from studyrun.tasks.base import Array

Integers = NDArray[np.int64]

# The jackknife leaves out one of this many groups of supersamples at a time. More change
# the intervals little, and each costs a pass over the table.
_GROUPS = 50
# Levels halve from the largest value down to this share of the root mean square. Any
# levels give a valid bound: finer ones have more noise, and coarser ones a larger E Δ².
_FINEST = 1 / 8
# Predictions with more distinct values are told apart by tercile alone.
_MOST_CLASSES = 100


class Strata(Enum):
    """What the information is conditioned on: nothing, a pair's index, or the pair itself."""

    POOLED = auto()
    INDEX = auto()
    SUPERSAMPLE_AND_INDEX = auto()


@dataclass(frozen=True)
class Rounding:
    """Stochastic rounding, which has no bias.

    Attributes:
        levels: The values to round to, in rising order.
        below: For each value, the index of the level at or under it.
        up: For each value, the chance of the next level instead.
    """

    levels: Array
    below: Integers
    up: Array

    @classmethod
    def of(cls, values: Array) -> "Rounding":
        """Choose levels for non-negative `values`, and find how each value rounds to them.

        The rounding is exact if the values are all 0 or one other number.
        """
        top = float(values.max()) or 1.0
        typical = math.sqrt(np.mean((values / top) ** 2)) or 1.0
        halvings = np.arange(math.ceil(-math.log2(_FINEST * typical)), -1, -1)
        levels = np.append(0.0, top * 0.5**halvings)
        below = np.searchsorted(levels, values, side="right").clip(max=len(levels) - 1) - 1
        return cls(levels, below, (values - levels[below]) / np.diff(levels)[below])


class ContingencyTable:
    """Counts of what the fits show on a pair of points, against which point was trained on.

    An outcome is a stratum, and the rounded loss and the tag of each of the pair's two sides.

    Args:
        fits: The fits, for their design.
        losses: The values to round, of shape (fits, pairs, 2).
        tags: Whole numbers of that shape for whatever else each side shows, such as its class.
        strata: What the information is conditioned on.
    """

    def __init__(self, fits: Fits, losses: Array, tags: Integers | None, strata: Strata) -> None:
        least = float(losses.min())
        rounding = Rounding.of(losses - least)
        tags = np.zeros_like(rounding.below) if tags is None else tags
        kinds = int(tags.max()) + 1
        codes = len(rounding.levels) * kinds

        self._pair, plus, minus, self._weight = _entries(rounding, tags, kinds)
        fit, index = np.divmod(self._pair, fits.design.n)
        supersample = fit // fits.design.masks
        self._groups = min(fits.supersamples, _GROUPS)
        self._group = supersample % self._groups

        # Over fresh supersamples the two sides are alike, so a cell and its mirror image are one.
        mirrored = strata is not Strata.SUPERSAMPLE_AND_INDEX
        self._swapped = (plus > minus) & mirrored
        plus, minus = np.where(self._swapped, minus, plus), np.where(self._swapped, plus, minus)
        stratum = 0 if strata is Strata.POOLED else index
        if not mirrored:
            stratum = stratum + supersample * fits.design.n
        cells, self._cell = np.unique((stratum * codes + plus) * codes + minus, return_inverse=True)

        self._stratum, plus, minus = cells // codes**2, cells // codes % codes, cells % codes
        self._informative = (plus != minus) | (not mirrored)
        self._losses = least + rounding.levels[np.stack([plus, minus], axis=1) // kinds]

    def read(self, mask: Mask) -> BoundTerms:
        """Compute the plug-in information and loss moments for a `mask` of (fits, pairs)."""
        return self._terms(self._counts(mask).sum(0))

    def left_out(self, mask: Mask) -> list[BoundTerms]:
        """Repeat `read` with each group of supersamples left out in turn, for the jackknife."""
        counts = self._counts(mask)
        total = counts.sum(0)
        return [self._terms(total - counts[[group]].sum(0)) for group in range(self._groups)]

    def _counts(self, mask: Mask) -> sparse.csr_array:
        column = 2 * self._cell + (mask.ravel()[self._pair] == self._swapped)
        shape = self._groups, 2 * len(self._stratum)
        return sparse.csr_array((self._weight, (self._group, column)), shape)

    def _terms(self, flat: Array) -> BoundTerms:
        counts = flat.reshape(-1, 2).clip(min=0)
        seen = counts.sum(1)

        def by_stratum(values: Array) -> Array:
            return np.asarray(np.bincount(self._stratum, values), dtype=float)

        sizes = by_stratum(seen)
        divisor = np.where(sizes > 0, sizes, 1)
        sides = np.stack([by_stratum(side) for side in counts.T], axis=1)
        return BoundTerms(
            information=by_stratum(_from_uniform(counts) * self._informative) / divisor,
            moment=by_stratum(seen * np.diff(self._losses)[:, 0] ** 2) / divisor,
            training_loss=float((counts * self._losses).sum() / seen.sum()),
            share=sizes / sizes.sum(),
            imbalance=_from_uniform(sides) / divisor,
        )


def loss_difference(fits: Fits, strata: Strata) -> ContingencyTable:
    """Build the table for I(Δ; R), between a pair's difference in loss and its mask.

    Each pair's smaller loss is subtracted from both, so that only their difference remains.
    """
    return ContingencyTable(fits, fits.losses - fits.losses.min(2, keepdims=True), None, strata)


def both_losses(fits: Fits, strata: Strata) -> ContingencyTable:
    """Build the table for e-CMI, the information between a pair's two losses and its mask."""
    return ContingencyTable(fits, fits.losses, None, strata)


def both_predictions(fits: Fits, strata: Strata) -> ContingencyTable:
    """Build the table for f-CMI, the information between a pair's predictions and its mask.

    The table includes the losses too, since the bounds need them. Predictions with many distinct
    values are binned into terciles.
    """
    if predicts_classes(fits):
        tags = np.searchsorted(np.unique(fits.predictions), fits.predictions)
    else:
        tags = np.searchsorted(np.quantile(fits.predictions, [1 / 3, 2 / 3]), fits.predictions)
    return ContingencyTable(fits, fits.losses, tags, strata)


def predicts_classes(fits: Fits) -> bool:
    """Whether the predictions take few enough distinct values to be counted as classes."""
    return len(np.unique(fits.predictions)) <= _MOST_CLASSES


def _entries(
    rounding: Rounding, tags: Integers, kinds: int
) -> tuple[Integers, Integers, Integers, Array]:
    """For each way that a pair may round: its place, the codes of its sides, and its chance."""
    codes, up = (rounding.below * kinds + tags).reshape(-1, 2), rounding.up.reshape(-1, 2)
    ways = []
    for rises in itertools.product((0, 1), repeat=2):
        chance = np.where(rises, up, 1 - up).prod(1)
        possible = np.flatnonzero(chance)
        ways.append((possible, *(codes[possible] + kinds * np.array(rises)).T, chance[possible]))
    pair, plus, minus, weight = map(np.concatenate, zip(*ways, strict=True))
    return pair, plus, minus, weight


def _from_uniform(counts: Array) -> Array:
    """Each row's total, times the divergence of its two shares from a half each."""
    return np.asarray(special.rel_entr(counts, counts.mean(1, keepdims=True)).sum(1).clip(min=0))
