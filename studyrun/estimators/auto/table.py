"""The candidate for labels on both sides: their table of counts."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.information import Information
from studyrun.estimators.preprocessing import row_codes
from studyrun.estimators.sides import Side

# All chosen by trial.
_MOST_CELLS = 4_000_000
_STRENGTHS = np.logspace(-2, 6, 33)  # of the pull towards independence, in rows
_SINGLES_A_PAIR = 3  # with more keys seen once for each seen twice, some rows are no lookup


def table(x: Side, y: Side, folds: Folds) -> Candidate | None:
    """The smoothed counts of each pair of labels. None if there are no labels, or too many.

    None also with ghosts in x, whose columns could not be masked once they were merged.
    """
    u, v = x.patterns, y.patterns
    shape = int(v.max()) + 1, int(u.max()) + 1
    if len(u) != len(v) or min(shape) == 1 or shape[0] * shape[1] > _MOST_CELLS:
        return None
    tables = (_log_ratios(u[rows], v[rows], shape) for rows in folds.training())
    critics = [partial(_look_up, log_ratios) for log_ratios in tables]
    return Candidate("table", u[:, None], v[:, None], critics, x.origins[:1])


def as_lookup(found: Information, key: Side, entry: Side) -> Information:
    """The entry's entropy in place of `found`, if rows with equal keys always have equal entries.

    A table of counts falls short of it by the keys that a fold's training rows lack.
    """
    if not key.repeats.all():
        return found
    keys, entries = row_codes(key.ranks), row_codes(entry.ranks)
    once, twice = (np.count_nonzero(np.bincount(keys) == times) for times in (1, 2))
    if once > _SINGLES_A_PAIR * (twice + 1) or row_codes(np.c_[keys, entries]).max() > keys.max():
        return found
    if not (Information.of_entropy(keys) and (entropy := Information.of_entropy(entries))):
        return found
    whole = replace(entropy, low=min(found.low, entropy.low), method="lookup", parametric=True)
    return replace(whole.at_most(entropy), log_evidence=found.log_evidence, scores=found.scores)


def _log_ratios(x: Tensor, y: Tensor, shape: tuple[int, int]) -> Tensor:
    """Counts shrunk towards independence, as far as predicts each left-out row best."""
    counts = torch.bincount(y * shape[1] + x, minlength=shape[0] * shape[1]).view(shape).double()
    given, marginal = counts.sum(0), (counts.sum(1, keepdim=True) + 0.5) / (len(x) + shape[0] / 2)

    def left_out(strength: float) -> float:
        chances = (counts[y, x] - 1 + strength * marginal[y, 0]) / (given[x] - 1 + strength)
        return float(chances.log().sum())

    strength = float(max(_STRENGTHS, key=left_out))
    return ((counts / marginal + strength) / (given + strength)).log()


def _look_up(log_ratios: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return log_ratios[y, x.mT]
