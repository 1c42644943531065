"""Protocols: which of a replicate's rows train the critic, stop it, and give the estimate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RowNumbers = NDArray[np.integer]

STOP_SHARE = 0.2  # of the rows that are not reported on: the usual validation share


class Split(NamedTuple):
    """The row indices of one fit's training set, early-stopping set and test (`report`) set."""

    train: RowNumbers
    stop: RowNumbers | None = None  # None: train for a fixed number of epochs
    # None: report the best value seen on the stopping rows or, with none of those either, make
    # one pass and report each batch before training on it.
    report: RowNumbers | None = None


def cross_fit(rows: RowNumbers, folds: int, stop_share: float = STOP_SHARE) -> list[Split]:
    """Split the rows for cross-fitting, with one `Split` for each fold as the test set.

    Of the other rows, a fraction `stop_share` is for early stopping and the rest for training.
    """
    reported = len(rows) // folds
    stopped = reported + round(stop_share * (len(rows) - reported))
    turns = (np.roll(rows, -fold * reported) for fold in range(folds))
    return [
        Split(turn[stopped:], turn[reported:stopped] if stop_share else None, turn[:reported])
        for turn in turns
    ]


def holdout(rows: RowNumbers, folds: int, stop_share: float) -> list[Split]:
    """Split the rows in half, as Viana et al. do, and return that one `Split`.

    The first half trains the critic. The second both stops it early and gives the estimate. `folds`
    and `stop_share` are ignored.
    """
    train, stop = np.array_split(rows, 2)
    return [Split(train, stop)]


PROTOCOLS: dict[str, Callable[[RowNumbers, int, float], list[Split]]] = {
    "cross-fit": cross_fit,
    "split": lambda rows, folds, stop_share: cross_fit(rows, folds, stop_share)[:1],
    "holdout": holdout,
    "in-sample": lambda rows, folds, stop_share: [Split(rows, rows)],
    "stream": lambda rows, folds, stop_share: [Split(rows)],
}

# Those that report on rows which neither trained the critic nor stopped it.
HONEST_PROTOCOLS = ("cross-fit", "split")
