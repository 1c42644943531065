"""The candidate for labels along one measurement: the labels of the nearest training rows.

It follows sharp edges, such as those of a measurement cut into classes. It is a kernel
regression of their indicators (Nadaraya, 1964; Watson, 1964), in the measurement's ranks.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.auto.local import Codes, common_indicators, telling_columns
from studyrun.estimators.sides import Side
from studyrun.tasks.base import Array

# All chosen by trial.
_MOST_CELLS = 5_000_000  # of a fold's table: training rows by labels
_BANDWIDTHS = (0.5, 1, 2, 4, 8, 16, 32, 64, 128)  # in rows: a weight falls by e over this
_STRENGTHS = np.logspace(-3, 2, 11)  # of the pull towards the labels' overall shares, in rows


def neighbours(x: Side, y: Side, folds: Folds) -> Iterator[Candidate]:
    """Of y's labels along the column of x that tells most about them, and the other way round."""
    for source, target in ((x, y), (y, x)):
        labels = target.patterns.numpy()
        count = int(labels.max()) + 1
        if not 1 < count <= _MOST_CELLS // folds.fitted:
            continue
        targets = np.c_[target.scores[: folds.fitted], common_indicators(target, folds.fitted)]
        columns = [c for c in telling_columns(source, targets) if source.continuous[c]]
        if not columns:
            continue
        ranks = source.ranks[:, columns[0]]
        critics, gaps = [], []
        for fold, training in enumerate(folds.training().numpy()):
            in_order = training[np.argsort(ranks[training], kind="stable")]
            log_ratios = torch.from_numpy(_log_ratios(labels[in_order], count))
            critics.append(partial(_scores, log_ratios, fold, target is x))
            # A value that many rows share falls into the middle of them.
            ends = [np.searchsorted(ranks[in_order], ranks, end) for end in ("left", "right")]
            gaps.append((ends[0] + ends[1]) // 2)
        sides = [torch.from_numpy(np.transpose(gaps)), target.patterns[:, None]]
        u, v = sides[::-1] if target is x else sides
        yield Candidate(f"neighbours' {'x' if target is x else 'y'}", u, v, critics, x.origins[:1])


def _log_ratios(labels: Codes, count: int) -> Array:
    """(rows + 1, labels): log p(label | gap) / p(label), in each gap between the ordered rows.

    The bandwidth and the strength are those that predict each left-out row best.
    """
    rows = np.arange(len(labels))
    shares = (np.bincount(labels, minlength=count) + 0.5) / (len(labels) + count / 2)
    best = -np.inf, _BANDWIDTHS[0], 1.0
    for bandwidth in _BANDWIDTHS:
        before, after = _weighted_counts(labels, count, bandwidth)
        alike = before[rows, labels] + after[rows + 1, labels]
        total = before[:-1].sum(1) + after[1:].sum(1)
        chances = (alike + _STRENGTHS[:, None] * shares[labels]) / (total + _STRENGTHS[:, None])
        fit = np.log(chances).sum(1)
        best = max(best, (float(fit.max()), bandwidth, float(_STRENGTHS[fit.argmax()])))
    _, bandwidth, strength = best
    counts = np.add(*_weighted_counts(labels, count, bandwidth))
    return np.asarray(np.log((counts / shares + strength) / (counts.sum(1)[:, None] + strength)))


def _weighted_counts(labels: Codes, count: int, bandwidth: float) -> tuple[Array, Array]:
    """Each (rows + 1, labels): of the rows before each gap, and of those after it."""
    from scipy.signal import lfilter  # slow to import, and seldom needed

    indicators = np.eye(count)[labels]
    forwards, backwards = (
        lfilter([1.0], [1.0, -np.exp(-1 / bandwidth)], np.pad(rows, ((1, 0), (0, 0))), axis=0)
        for rows in (indicators, indicators[::-1])
    )
    return forwards, backwards[::-1]


def _scores(log_ratios: Tensor, fold: int, x_is_label: bool, x: Tensor, y: Tensor) -> Tensor:
    if x_is_label:
        return log_ratios[y[:, fold, None], x.T]
    return log_ratios[x[:, fold], y]
