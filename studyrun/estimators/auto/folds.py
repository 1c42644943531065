"""Cross-fitted critics, and what they score on rows that they did and did not learn from.

Rows are in random order. Fold f is every row whose number leaves f when divided by the folds.
Where rows come in groups, `Folds.of_groups` finds an order in which no group spans two folds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from studyrun.estimators.contrasts import Contrasts
from studyrun.estimators.training.readouts import OWN_WEIGHTS

# Scores of every y against every x: (..., xs, columns), (..., ys, columns) → (..., ys, xs).
Critic = Callable[[Tensor, Tensor], Tensor]
# Scores of each row's y against its own supersample under many masks. It takes the rows' selected
# points, their ghosts, y, and (masks, points) flags of the pairs to swap. It gives (rows, masks).
MaskCritic = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

# Candidates learn from at most this many rows. Any others only add to the held-out rows.
# Chosen by trial, for speed.
MOST_FITTED_ROWS = 25_000
VALUES_A_BLOCK = 2**20


@dataclass(frozen=True)
class Folds:
    """A split of `rows` rows into `count` folds, for cross-fitting."""

    count: int
    rows: int
    groups: NDArray[np.integer] | None = None  # each row's, if rows are not independent
    homes: NDArray[np.integer] | None = None  # each row's fold, with groups

    @classmethod
    def of_groups(
        cls, count: int, groups: NDArray[np.integer], rng: np.random.Generator
    ) -> tuple["Folds", NDArray[np.integer]]:
        """Folds of whole groups, and the order in which they need the rows.

        The folds take turns until the smallest is used up. The rows that are left come last.
        """
        sizes, filled = np.bincount(groups), np.zeros(count, int)
        home_of_group, shuffled = np.zeros_like(sizes), rng.permutation(len(sizes))
        for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
            home_of_group[group] = filled.argmin()
            filled[home_of_group[group]] += sizes[group]
        homes, turns = home_of_group[groups], np.empty(len(groups), int)
        for fold in range(count):
            turns[homes == fold] = np.arange(filled[fold])
        order = np.lexsort([homes, turns])
        return cls(count, len(groups), groups[order], homes[order]), order

    @cached_property
    def fitted(self) -> int:
        """The leading rows, which candidates learn from and are compared on."""
        smallest = self.rows // self.count
        if self.homes is not None:
            smallest = int(np.bincount(self.homes, minlength=self.count).min())
        return min(smallest, MOST_FITTED_ROWS // self.count) * self.count

    @property
    def validation_rows(self) -> int:
        """The last of a fold's training rows, to choose on: one whole fold, if another is left."""
        return self.fitted // max(self.count, 3)

    def held_out(self, fold: int, rows: int | None = None) -> Tensor:
        """The numbers of the rows in a fold: all, or those among the first `rows`."""
        if self.homes is not None:
            return torch.from_numpy(np.flatnonzero(self.homes[:rows] == fold % self.count))
        return torch.arange(fold % self.count, rows or self.rows, self.count)

    def training(self) -> Tensor:
        """(folds, rows). Each starts with the next fold, and ends with the previous one."""
        parts = torch.arange(self.fitted).view(-1, self.count).T
        return torch.stack([parts.roll(-fold, 0)[1:].flatten() for fold in range(self.count)])


@dataclass(frozen=True)
class Candidate:
    """One model of the dependence, fitted once for each fold."""

    name: str
    x: Tensor  # the columns that its critics read, for all rows
    y: Tensor
    critics: Sequence[Critic]  # one a fold
    x_origins: NDArray[np.integer]  # the given column that each of x's comes from
    cost: int = 1  # of scoring a pair, in inner products
    gaussian_of: str | None = None  # the view, if the Gaussian formula may stand in for it
    mask_critics: Sequence[MaskCritic] = ()  # one a fold, if quicker than `critics` on each mask
    is_screened: bool = False  # whether it reads only the columns that screening kept
    ladder: str | None = None  # names its family, if that has more and less flexible members
    parametric: bool = False  # whether it has so few parameters that more rows would find no more

    @property
    def family(self) -> str:
        """Of each family, only the best candidate competes."""
        return self.ladder or self.name


def blend(members: Sequence[Candidate]) -> Candidate:
    """The mean of their scores, in which unshared errors partly cancel. The best comes first."""

    def scores(fold: int, x: Tensor, y: Tensor) -> Tensor:
        xs = torch.split(x, [member.x.shape[1] for member in members], -1)
        ys = torch.split(y, [member.y.shape[1] for member in members], -1)
        parts = [
            member.critics[fold](u.to(member.x), v.to(member.y)).float()
            for member, u, v in zip(members, xs, ys, strict=True)
        ]
        return torch.stack(parts).mean(0)

    return Candidate(
        f"blend of {' and '.join(member.name for member in members)}",
        torch.cat([member.x for member in members], 1),
        torch.cat([member.y for member in members], 1),
        [partial(scores, fold) for fold in range(len(members[0].critics))],
        np.concatenate([member.x_origins for member in members]),
        sum(member.cost for member in members),
        is_screened=members[0].is_screened,
    )


def contrasts(
    critic: Critic,
    x: Tensor,
    y: Tensor,
    rows: Tensor,
    size: int,
    cost: int,
    groups: NDArray[np.integer] | None = None,
) -> Contrasts:
    """Each of `rows` against `size` values of x: its block's, and then the rows' after it.

    No other row may serve: a critic treats the x that it learned from unlike a new one.

    Args:
        critic: scores every y against every x.
        x, y: (all rows, columns).
        rows: the numbers of the rows to score.
        size: one more than each row's negatives.
        cost: of scoring a pair, in inner products.
        groups: (all rows,). Rows of a row's group are like the row itself, so they get the weight
            that `midpoint` gives it.
    """
    size, twice = min(size, len(rows)), rows.repeat(2)
    step = min(size, max(16, VALUES_A_BLOCK // (size * cost)))

    def block(start: int) -> tuple[Tensor, Tensor]:
        x_rows, y_rows = twice[start : start + size], rows[start : start + step]
        scores = critic(x[x_rows], y[y_rows])
        positives = scores.diagonal().clone()
        if groups is not None:
            together = torch.from_numpy(groups[y_rows.numpy(), None] == groups[x_rows.numpy()])
            weights = torch.where(together, OWN_WEIGHTS["midpoint"], 1.0)
            total = weights.sum(1, keepdim=True) - OWN_WEIGHTS["midpoint"]
            scores += (weights * (size - 1) / total).log()
        scores.diagonal().fill_(-torch.inf)
        return positives, scores

    return Contrasts.of(map(block, range(0, len(rows), step)), size - 1, len(y))
