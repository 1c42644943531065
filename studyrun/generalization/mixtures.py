"""The information between a centre G and W = G + N(0, I), from K independent draws of G.

p(w|g) is known, so InfoNCE is a lower bound in expectation, and leave-one-out an upper one (Poole
et al., ICML 2019). All arrays of centres are in units of the noise.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from studyrun.tasks.base import Array

# Any density q that has not seen the row gives an upper bound, E log p(w|g)/q(w). These are the
# shares of a fitted Gaussian in q, which covers the tails where K centres are too few.
GAUSSIAN_SHARES = np.array([0.0, 0.02, 0.2, 0.6, 0.95])
_PAIRS_A_CHUNK = 2**16  # which stay in the cache
_NEGLIGIBLE = 80.0  # nats under a row's largest term. Smaller ones would be slow subnormals


def known_conditional_bounds(centres: Array, noise: Array) -> tuple[float, Array, Array]:
    """Bound I(W; G) from below and from above, in expectation.

    Args:
        centres: Independent draws of G, of shape (K, weights). K is even.
        noise: Standard Gaussians of the same shape. Each is used with both signs.

    Returns:
        InfoNCE, an upper bound for each of `GAUSSIAN_SHARES`, and InfoNCE's terms, of shape (2, K).
    """
    count = len(centres)
    outputs = np.stack([centres + noise, centres - noise])
    own = -0.5 * (noise**2).sum(1)
    others = np.stack([log_kernel_sum(w, centres, leave_out=True) for w in outputs])
    pmi = own - np.logaddexp(own, others) + math.log(count)

    # Each half of the rows is scored by the Gaussian of the other half.
    halves = zip(np.split(outputs, 2, axis=1), np.split(centres, 2)[::-1], strict=True)
    gaussian = np.hstack([_log_gaussian(w, fitted_to) for w, fitted_to in halves])
    densities = np.stack([others - math.log(count - 1), gaussian]).reshape(2, 1, -1)
    shares = np.stack([1 - GAUSSIAN_SHARES, GAUSSIAN_SHARES])[..., None]
    with np.errstate(divide="ignore"):
        uppers = own.mean() - np.logaddexp(*(np.log(shares) + densities)).mean(1)

    # A control variate of mean 0. For Gaussian centres it cancels all the luck of the noise.
    variances, axes = principal_axes(centres)
    luck = 0.5 * (((noise @ axes.T) ** 2).mean(0) - 1) @ (variances / (1 + variances))
    return float(pmi.mean() + luck), uppers + luck, pmi


def log_kernel_sum(outputs: Array, centres: Array, leave_out: bool = False) -> Array:
    """Compute log Σ_j exp(−|w_k − g_j|²/2) for each output w_k, over the centres g_j.

    Both have shape (K, weights), and the result (K,). `leave_out` omits the term j = k.
    """
    sums, step = [], max(1, _PAIRS_A_CHUNK // len(centres))
    for start in range(0, len(outputs), step):
        squares = cdist(outputs[start : start + step], centres, "sqeuclidean")
        if leave_out:
            np.fill_diagonal(squares[:, start:], np.inf)
        nearest = squares.min(1)
        squares -= nearest[:, None]
        exponents = np.minimum(squares, 2 * _NEGLIGIBLE, out=squares).astype(np.float32)
        exponents *= -0.5
        sums.append(np.log(np.exp(exponents, out=exponents).sum(1)) - 0.5 * nearest)
    return np.concatenate(sums)


def principal_axes(centres: Array) -> tuple[Array, Array]:
    """Return the variances of (K, weights) centres along their principal axes, and the axes."""
    _, lengths, axes = np.linalg.svd(centres - centres.mean(0), full_matrices=False)
    return lengths**2 / (len(centres) - 1), axes


def _log_gaussian(outputs: Array, centres: Array) -> Array:
    """log N(w; mean, I + Σ) of the centres, without the 2π that the kernels also leave out."""
    variances, axes = principal_axes(centres)
    offsets = outputs - centres.mean(0)
    along = offsets @ axes.T
    squares = along**2 @ (1 / (1 + variances)) + ((offsets - along @ axes) ** 2).sum(-1)
    return np.asarray(-0.5 * (squares + np.log1p(variances).sum()))
