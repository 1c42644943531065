"""Invertible maps of X or of Y. None looks at both, so they may be fitted on all rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from studyrun.tasks.base import Array


def standardise(values: Array) -> Array:
    """Scale each column to mean 0 and standard deviation 1. A constant column becomes 0."""
    # Rounding can leave a constant column a little off its own mean.
    centred = (values - values.mean(0)) * (values != values[0]).any(0)
    largest = np.abs(centred).max(0)
    centred /= np.where(largest > 0, largest, 1)  # so that no square overflows
    return np.asarray(centred / np.where(largest > 0, centred.std(0), 1))


def half_ranks(values: Array) -> NDArray[np.integer]:
    """Return twice each value's rank in its column, counting from 0.

    Ties get the mean of their ranks, which doubling keeps a whole number.
    """
    doubled = np.empty(values.shape[::-1], np.int32)
    for ranks, column in zip(doubled, np.ascontiguousarray(values.T), strict=True):
        order = np.argsort(column)
        ordered = column[order]
        starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
        ranks[order] = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts))
    return np.asarray(doubled.T)


def row_codes(values: NDArray[np.number]) -> NDArray[np.int64]:
    """Label each row with an integer from 0, so that only equal rows share a label."""
    codes = np.zeros(len(values), np.int64)
    for column in values.T:
        levels = np.unique(column, return_inverse=True)[1]
        codes = np.unique(len(codes) * codes + levels, return_inverse=True)[1]
        if codes.max() == len(codes) - 1:
            break
    return codes


def rank_levels(rows: int) -> Array:
    """Return Blom's quantile level for each of the 2·rows − 1 values of `half_ranks`."""
    return (np.arange(2 * rows - 1) / 2 + 0.625) / (rows + 0.25)


def normal_scores(values: Array) -> Array:
    """Replace each value by the standard Gaussian quantile of its rank in its column."""
    from scipy.special import ndtri

    return np.asarray(ndtri(rank_levels(len(values)))[half_ranks(values)])


def whiten(values: Array) -> Array:
    """Transform (rows, columns) values linearly to mean 0 and identity covariance."""
    import torch

    from studyrun.estimators.canonical import whitener

    standard = torch.from_numpy(standardise(values))
    return (standard @ whitener(standard.mT @ standard / len(values))[0]).numpy()


def with_indicators(values: Array, nominal: NDArray[np.bool] | None) -> Array:
    """One-hot encode the columns that `nominal` marks, dropping each one's first category.

    The indicator columns come after the numeric ones.
    """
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
