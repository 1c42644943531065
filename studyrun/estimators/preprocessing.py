"""Invertible maps of one side. None looks at the other side, so all rows may shape them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from studyrun.tasks.base import Array


def standardise(values: Array) -> Array:
    """(rows, columns), each with a mean of 0 and a spread of 1. A constant column becomes 0."""
    centred = values - values.mean(0)
    largest = np.abs(centred).max(0)
    centred /= np.where(largest > 0, largest, 1)  # so that no square overflows
    return np.asarray(centred / np.where(largest > 0, centred.std(0), 1))


def half_ranks(values: Array) -> NDArray[np.integer]:
    """Twice each value's rank in its column, from 0. Ties share the middle of their ranks."""
    doubled = np.empty(values.shape[::-1], np.int32)
    for ranks, column in zip(doubled, np.ascontiguousarray(values.T), strict=True):
        order = np.argsort(column)
        ordered = column[order]
        starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
        ranks[order] = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts))
    return np.asarray(doubled.T)


def row_codes(values: NDArray[np.number]) -> NDArray[np.int64]:
    """Codes from 0, equal for equal rows."""
    codes = np.zeros(len(values), np.int64)
    for column in values.T:
        levels = np.unique(column, return_inverse=True)[1]
        codes = np.unique(len(codes) * codes + levels, return_inverse=True)[1]
        if codes.max() == len(codes) - 1:
            break
    return codes


def rank_levels(rows: int) -> Array:
    """The probability that stands for each half rank (Blom's)."""
    return (np.arange(2 * rows - 1) / 2 + 0.625) / (rows + 0.25)


def normal_scores(values: Array) -> Array:
    """(rows, columns): the Gaussian quantile of each value's rank in its column."""
    from scipy.special import ndtri

    return np.asarray(ndtri(rank_levels(len(values)))[half_ranks(values)])


def whiten(values: Array) -> Array:
    """(rows, columns), with the identity as their covariance."""
    import torch

    from studyrun.estimators.canonical import whitener

    standard = torch.from_numpy(standardise(values))
    return (standard @ whitener(standard.mT @ standard / len(values))[0]).numpy()


def with_indicators(values: Array, nominal: NDArray[np.bool] | None) -> Array:
    """With each column of label codes replaced by a column for all but one of its labels."""
    if nominal is None or not np.any(nominal):
        return values
    nominal = np.asarray(nominal, bool)
    indicators = [column[:, None] == np.unique(column)[1:] for column in values[:, nominal].T]
    return np.hstack([values[:, ~nominal], *indicators])


PREPROCESSING: dict[str, Callable[[Array], Array]] = {
    "none": lambda values: values,
    "standardise": standardise,
    "whiten": whiten,
    "normal-scores": normal_scores,
}
