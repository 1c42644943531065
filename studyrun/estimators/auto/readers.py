"""The two ways to give a row its negatives for the estimate: other rows, or other masks."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.contest import Contest
from studyrun.estimators.auto.elliptical import Formula, gaussian_formula
from studyrun.estimators.auto.folds import VALUES_A_BLOCK, Candidate, Contrasts, contrasts
from studyrun.seeds import generator

_MOST_NEGATIVES = 8192
_FEWEST_NEGATIVES = 255
_PAIRS = 2e9  # times their cost: past this, large data get fewer negatives
_MASKED_VALUES = 3e8


class Reading(NamedTuple):
    estimates: Tensor  # one a row
    bounds: Tensor
    ceiling: float  # of the bounds' mean


class Reader(Protocol):
    def read(self, candidate: Candidate, fold: int, rows: Tensor) -> Reading:
        """The rows, under the critic that did not learn from `fold`."""

    def formula(self, candidate: Candidate) -> Formula | None:
        """The candidate's estimate in closed form, if it has one."""


def _negatives(contest: Contest, affordable: float) -> int:
    """Enough that they add little to the error. What they add grows as e^2I."""
    wanted = 150 * math.exp(2 * max(contest.scores.values()))
    return int(np.clip(min(wanted, affordable), _FEWEST_NEGATIVES, _MOST_NEGATIVES))


@dataclass(frozen=True)
class OtherRows:
    contest: Contest
    seed: int

    def read(self, candidate: Candidate, fold: int, rows: Tensor) -> Reading:
        x, y, size = candidate.x, candidate.y, self._size(candidate)
        critic, groups = candidate.critics[fold], self.contest.folds.groups
        found = contrasts(critic, x, y, rows, size, candidate.cost, groups)
        return Reading(found.midpoint, found.bound, math.log(1 + found.negatives))

    def formula(self, candidate: Candidate) -> Formula | None:
        # The formula's bias is known only for independent rows.
        if candidate.gaussian_of is None or self.contest.folds.groups is not None:
            return None
        return gaussian_formula(candidate, self._size(candidate), generator(self.seed, "ideal"))

    def _size(self, candidate: Candidate) -> int:
        return 1 + _negatives(self.contest, _PAIRS / (len(candidate.y) * candidate.cost))


@dataclass(frozen=True)
class OtherMasks:
    """A candidate's x holds every row's selected points, and then every row's ghosts."""

    contest: Contest
    points: int
    features: int
    seed: int

    def read(self, candidate: Candidate, fold: int, rows: Tensor) -> Reading:
        x, y = candidate.x, candidate.y
        cost = x.shape[1] * candidate.cost
        negatives = _negatives(self.contest, _MASKED_VALUES / (len(y) * cost))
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
            flipped = torch.from_numpy(flips[:, candidate.x_origins // self.features])
            masked = x[len(y) + block, None].where(flipped, x[block, None])
            found = candidate.critics[fold](masked, y[block, None]).squeeze(1)
            return found[:, 0], found[:, 1:]

        blocks = torch.split(rows, max(1, VALUES_A_BLOCK // (negatives * cost)))
        read = Contrasts.of(map(scores, blocks), negatives, len(y))
        if every_mask:  # nothing is sampled, so nothing caps the estimate but the truth's own limit
            return Reading(read.bound, read.bound, math.inf)
        return Reading(read.midpoint, read.bound, math.log(1 + negatives))

    def formula(self, candidate: Candidate) -> None:
        return None
