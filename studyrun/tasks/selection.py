"""I(W; R | S±) for the Gaussian mean at σ = 1, at any N.

Given a supersample, W − E[W] = Σ R_i·d_i + ε with d_i = (Z_i⁺ − Z_i⁻)/2N: a mixture of 2^N
Gaussians whose characteristic function is a product of N cosines. One FFT gives its density.
docs/method.md has the derivation.
"""

import math
from functools import cache

import numpy as np

from studyrun.seeds import generator
from studyrun.tasks.base import Array, Truth, gaussian_entropy

# The grid's step follows the noise, so less noise than this needs too fine a grid.
SMALLEST_NOISE = 1e-4

_RELATIVE_ERROR = 4e-4  # the standard error sought, far below any estimator's
_MIN_SUPERSAMPLES = 100
_MAX_COSINES = 2e8  # a few seconds of work
_COSINES_A_BATCH = 2e6
_TAIL = 8.0  # standard deviations, beyond which a Gaussian is below rounding


@cache
def selection_information(n: int, noise: float) -> Truth:
    """Compute the true CMI I(W; R | S±) of the noisy mean of `n` standard Gaussian points.

    `noise` is the standard deviation of the noise added to the mean. The value is averaged over
    random supersamples until its standard error is small, or a cap on the work is reached.
    """
    if noise == 0:
        return Truth(n * math.log(2), pmi_variance=0.0)
    rng = generator("selection", n)
    cost = n * _grid(np.full((1, n), 1 / n), noise)[1]
    batch = max(1, int(_COSINES_A_BATCH / cost))
    batches: list[Array] = []
    while True:
        offsets = rng.normal(0, math.sqrt(0.5) / n, (batch, n))
        gaussian_bound = 0.5 * np.log1p((offsets**2).sum(1) / noise**2)
        batches.append(np.stack([*given_supersamples(offsets, noise), gaussian_bound]))
        drawn = batch * len(batches)
        if drawn >= _MIN_SUPERSAMPLES:
            truth = _average(np.hstack(batches), _mean_gaussian_bound(n, noise))
            if truth.standard_error <= _RELATIVE_ERROR * truth.value or drawn * cost > _MAX_COSINES:
                return truth


def given_supersamples(offsets: Array, noise: float) -> tuple[Array, Array]:
    """Compute I(W; R | s±) and the variance of the PMI for each of some fixed supersamples.

    `offsets` has shape (supersamples, N), and holds each one's d_i = (Z_i⁺ − Z_i⁻)/2N. Both results
    have shape (supersamples,).
    """
    step, points = _grid(offsets, noise)
    frequency = 2 * np.pi * np.fft.rfftfreq(points, step)
    frequency = frequency[frequency * noise < _TAIL]
    characteristic = np.cos(offsets[:, :, None] * frequency).prod(1)
    characteristic *= np.exp(-0.5 * (noise * frequency) ** 2)
    mass = np.fft.irfft(characteristic, points).clip(min=1e-300)
    curvature = np.fft.irfft(-((noise * frequency) ** 2) * characteristic, points)
    surprise = -np.log(mass.clip(min=1e-16) / step)
    entropy = (mass * surprise).sum(1)
    spread = (mass * (surprise - entropy[:, None]) ** 2).sum(1)
    information = entropy - gaussian_entropy(1, noise**2)
    return information, 0.5 + spread - (curvature * surprise).sum(1)


def _grid(offsets: Array, noise: float) -> tuple[float, int]:
    """A step that resolves the noise, and enough points to hold the density without wrapping."""
    step = noise / 3
    support = np.abs(offsets).sum(1) + _TAIL * noise
    sub_gaussian = _TAIL * np.sqrt((offsets**2).sum(1) + noise**2)
    half_width = np.minimum(support, sub_gaussian).max()
    return step, 2 ** math.ceil(math.log2(2 * half_width / step))


def _mean_gaussian_bound(n: int, noise: float) -> float:
    """E ½log(1 + Σd²/σ_ε²), where Σd² is a Gamma(N/2) variable over N²."""
    shape = n / 2
    log_gamma = math.log(shape) + np.linspace(-60, 10, 4001) / math.sqrt(shape)
    log_weight = shape * log_gamma - np.exp(log_gamma)
    bound = 0.5 * np.log1p(np.exp(log_gamma) / (n * noise) ** 2)
    return float(np.average(bound, weights=np.exp(log_weight - log_weight.max())))


def _average(draws: Array, mean_bound: float) -> Truth:
    """Average over supersamples, with the Gaussian upper bound as a control variate."""
    information, variance, bound = draws
    covariance = np.cov(information, bound)
    controlled = information - covariance[0, 1] / covariance[1, 1] * (bound - mean_bound)
    return Truth(
        value=float(controlled.mean()),
        pmi_variance=float(variance.mean() + covariance[0, 0]),
        standard_error=float(controlled.std(ddof=2) / math.sqrt(len(controlled))),
        context_variance=float(covariance[0, 0]),
    )
