"""The two ways to give a row its negatives for the estimate: other rows, or other masks."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.elliptical import ClosedForm, gaussian_formula
from studyrun.estimators.auto.folds import VALUES_A_BLOCK, Candidate, contrasts
from studyrun.estimators.auto.selection import ModelSelection
from studyrun.estimators.contrasts import Contrasts
from studyrun.seeds import generator

# All chosen by trial, to keep the negatives' error small beside the rows' at a modest cost.
_NEGATIVES_AT_INDEPENDENCE = 150
_MOST_NEGATIVES = 8192
_FEWEST_NEGATIVES = 255
_PAIRS = 2e9  # times their cost: past this, large data get fewer negatives
_MASKED_VALUES = 3e8


class RowScores(NamedTuple):
    """Each row's share of the information, in nats."""

    estimates: Tensor  # (rows,), by the midpoint read-out
    bounds: Tensor  # (rows,), by InfoNCE
    ceiling: float  # of the bounds' mean


class NegativeSampler(Protocol):
    """Gives each row the negatives that its critic contrasts it with."""

    def score(self, candidate: Candidate, fold: int, rows: Tensor) -> RowScores:
        """Scores the numbered `rows` by the critic that did not learn from `fold`."""

    def formula(self, candidate: Candidate) -> ClosedForm | None:
        """The candidate's estimate in closed form, if it has one."""


def _negatives(selection: ModelSelection, affordable: float) -> int:
    """Enough that they add little to the error. What they add grows as e^2I."""
    wanted = _NEGATIVES_AT_INDEPENDENCE * math.exp(2 * selection.best_bound)
    return int(np.clip(min(wanted, affordable), _FEWEST_NEGATIVES, _MOST_NEGATIVES))


@dataclass(frozen=True)
class OtherRows:
    """For I(X; Y): a row's negatives are the values of x in other rows of its fold."""

    selection: ModelSelection
    seed: int

    def score(self, candidate: Candidate, fold: int, rows: Tensor) -> RowScores:
        x, y, size = candidate.x, candidate.y, self._size(candidate)
        critic, groups = candidate.critics[fold], self.selection.folds.groups
        found = contrasts(critic, x, y, rows, size, candidate.cost, groups)
        return RowScores(found.midpoint, found.bound, math.log(1 + found.negatives))

    def formula(self, candidate: Candidate) -> ClosedForm | None:
        # The formula's bias is known only for independent rows.
        if candidate.gaussian_of is None or self.selection.folds.groups is not None:
            return None
        return gaussian_formula(candidate, self._size(candidate), generator(self.seed, "ideal"))

    def _size(self, candidate: Candidate) -> int:
        return 1 + _negatives(self.selection, _PAIRS / (len(candidate.y) * candidate.cost))


@dataclass(frozen=True)
class OtherMasks:
    """For I(W; R | S±): a row's negatives are its own supersample under other masks.

    A candidate's x holds every row's selected points, and then every row's ghosts.
    """

    selection: ModelSelection
    points: int
    features: int
    seed: int

    def score(self, candidate: Candidate, fold: int, rows: Tensor) -> RowScores:
        x, y = candidate.x, candidate.y
        cost = x.shape[1] * candidate.cost
        negatives = _negatives(self.selection, _MASKED_VALUES / (len(y) * cost))
        every_mask = self.points <= math.log2(1 + negatives)
        negatives = 2**self.points - 1 if every_mask else negatives
        # The same for the same rows, so that two critics differ by nothing else.
        rng = generator(self.seed, "masks", int(rows[0]))

        def scores(block: Tensor) -> tuple[Tensor, Tensor]:
            if every_mask:
                flips = np.array(list(product([False, True], repeat=self.points)))
            else:
                flips = rng.random((1 + negatives, self.points)) < 0.5
                flips[0] = False
            selected, ghost, swaps = x[block], x[len(y) + block], torch.from_numpy(flips)
            if candidate.mask_critics:
                by_mask = candidate.mask_critics[fold](selected, ghost, y[block], swaps)
            else:
                flipped = swaps[:, candidate.x_origins // self.features]
                masked = ghost[:, None].where(flipped, selected[:, None])
                by_mask = candidate.critics[fold](masked, y[block, None]).squeeze(1)
            return by_mask[:, 0], by_mask[:, 1:]

        blocks = torch.split(rows, max(1, VALUES_A_BLOCK // (negatives * cost)))
        found = Contrasts.of(map(scores, blocks), negatives, len(y))
        if every_mask:  # nothing is sampled, so nothing caps the estimate but the truth's own limit
            return RowScores(found.bound, found.bound, math.inf)
        return RowScores(found.midpoint, found.bound, math.log(1 + negatives))

    def formula(self, candidate: Candidate) -> None:
        return None
