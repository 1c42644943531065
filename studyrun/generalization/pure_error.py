"""A lower limit on I(W; S) that needs no critic, from fitting again on the same training sets.

No rows can show what a critic has missed, since structure that it failed to fit looks like noise.
Repeated fits measure the noise itself, as pure error does in a test for lack of fit. With Σ their
covariance given S, no noise has more entropy than a Gaussian, so

    I(W; S) = h(W) − h(W | S) ≥ h(W) − ½ log det(2πe Σ).

It is an equality where the noise is Gaussian and the same for every S, whatever the learner.
"""

import math
import time
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimators.preprocessing import standardise
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import (
    Fits,
    draw_points,
    fit_weights,
    global_generators_kept,
    seeded,
)
from studyrun.seeds import generator
from studyrun.tasks.base import Array

_REPEATS = 5  # fits on each training set
_FEWEST_SETS, _MOST_SETS = 50, 500
_MOST_SECONDS = 120
_MOST_ROWS = 10_000  # for the search of neighbours
_NEIGHBOUR = 3
# Noise of this size is added to the whitened weights. That can only lower the information, and
# it gives labels and noiseless weights a finite entropy.
_JITTER = 1e-3
_NEGLIGIBLE = 1e-12  # of the largest variance: such a direction only repeats the others
_NOT_GAUSSIAN = 3  # standard errors of the noise's kurtosis


class LowerLimit(NamedTuple):
    """An estimate of a lower bound on I(W; S).

    Attributes:
        value: In nats. `error` is its standard error.
        is_tight: Whether the noise looks Gaussian and of one size, which makes it I(W; S) itself.
    """

    value: float
    error: float
    is_tight: bool


def lower_limit(learner: Learner, fits: Fits) -> LowerLimit | None:
    """Estimate the limit, from the stored `fits` and at most half as many more in this process.

    Slow fits are cut short at two minutes. Returns None if that leaves too few, or none run here.
    """
    weights = fits.weights[:: fits.design.masks][:_MOST_ROWS]
    sets = int(np.clip(len(weights) // (2 * _REPEATS), _FEWEST_SETS, _MOST_SETS))
    repeats = _repeated_fits(learner, fits, sets)
    return None if repeats is None else of_repeats(weights, repeats, fits.design.seed)


def of_repeats(weights: Array, repeats: Array, seed: int = 0) -> LowerLimit:
    """Estimate the limit from the weights alone.

    Args:
        weights: (rows, weights), each from a training set of its own.
        repeats: (sets, fits, weights), from several fits on each of some training sets.
        seed: Of the jitter.
    """
    standard = standardise(np.vstack([weights, *repeats]))
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    if not (real := variances > _NEGLIGIBLE * variances[-1]).any():
        return LowerLimit(0.0, 0.0, is_tight=True)
    rng, white = generator(seed, "jitter"), standard @ (axes[:, real] / np.sqrt(variances[real]))
    white += rng.normal(0, _JITTER, white.shape)
    rows, columns, (sets, each, _) = len(weights), int(real.sum()), repeats.shape

    # h(W) is a Gaussian's, less a gap that nearest neighbours measure (Kozachenko and Leonenko,
    # 1987). Their bias mostly cancels against that on Gaussian rows.
    distances = _log_distances(white[:rows]) - _log_distances(rng.normal(size=(rows, columns)))
    entropy = min(columns * float(distances.mean()), _half_log_det(white[:rows], rows - 1))

    residuals = white[rows:].reshape(sets, each, columns)
    residuals = (residuals - residuals.mean(1, keepdims=True)).reshape(-1, columns)
    freedom = sets * (each - 1)
    # Each set's share of the log-determinant, whose spread allows for noise that is not Gaussian.
    shares = np.square(np.linalg.qr(residuals).Q).reshape(sets, -1).sum(1) / 2
    variance = sets * shares.var() + columns**2 * distances.var() / rows
    # With Gaussian noise a share is χ²/(2·freedom). Any other kurtosis changes their variance.
    degrees = (each - 1) * columns
    excess = math.log(shares.var() * 2 * freedom**2 / degrees)
    is_tight = abs(excess) < _NOT_GAUSSIAN * math.sqrt((2 + 12 / degrees) / sets)
    return LowerLimit(entropy - _half_log_det(residuals, freedom), math.sqrt(variance), is_tight)


def _repeated_fits(learner: Learner, fits: Fits, sets: int) -> Array | None:
    found, design, start = [], fits.design, time.perf_counter()
    with global_generators_kept():
        rng = seeded(design.seed, design.n, "repeats")
        try:
            for _ in range(sets):
                points = draw_points(learner, design.n, rng)
                # A copy each time, since a fit may change its points, or reuse its buffer.
                found += [
                    fit_weights(learner, deepcopy(points), rng).copy() for _ in range(_REPEATS)
                ]
                share_of_fewest = len(found) / (_FEWEST_SETS * _REPEATS)
                if time.perf_counter() - start > _MOST_SECONDS * np.clip(share_of_fewest, 0.1, 1):
                    break
        except UsageError:  # such as from a fit that needs a worker's GPU
            return None
    sets = len(found) // _REPEATS
    if sets < _FEWEST_SETS or any(weights.shape != fits.weights.shape[1:] for weights in found):
        return None
    return np.reshape(found, (sets, _REPEATS, -1))


def _log_distances(values: Array) -> Array:
    from scipy.spatial import KDTree

    return np.log(KDTree(values).query(values, [_NEIGHBOUR + 1])[0]).ravel()


def _half_log_det(values: Array, freedom: int) -> float:
    """Of their covariance, less its bias on Gaussian rows (the mean of a Wishart matrix's)."""
    from scipy.special import digamma

    centred = values - values.mean(0)
    bias = digamma((freedom - np.arange(values.shape[1])) / 2).sum()
    return float(np.linalg.slogdet(centred.T @ centred / 2).logabsdet - bias) / 2
