"""The second set of hard tasks that were written apart from auto's design. Truths are in nats."""

from itertools import permutations

import numpy as np
from scipy import linalg, special, stats

ROWS = 5_000


def limb(rng, bones=6):
    """The directions of a chain's bones, and the joints of a copy bent by Fisher errors."""
    kappa = np.geomspace(200, 10, bones)
    x = stats.uniform_direction(3).rvs((ROWS, bones), random_state=rng)
    aside = np.cross(x, rng.standard_normal(x.shape))
    aside /= np.linalg.norm(aside, axis=2, keepdims=True)
    cosine = 1 + np.log1p(rng.random((ROWS, bones)) * np.expm1(-2 * kappa)) / kappa
    y = (cosine[..., None] * x + np.sqrt(1 - cosine**2)[..., None] * aside).cumsum(axis=1)
    truth = (kappa / np.tanh(kappa) - 1 - np.log(np.sinh(kappa) / kappa)).sum()
    return x.reshape(ROWS, -1), y.reshape(ROWS, -1), truth


def queue(rng, customers=14, load=0.3):
    """When customers join a steady M/M/1 queue, and the gaps between their departures, which are
    independent by Burke's theorem. The clock starts as the previous customer leaves."""
    x = rng.exponential(1 / load, (ROWS, customers)).cumsum(axis=1)
    x -= rng.exponential(1 / (1 - load), (ROWS, 1))
    leaves = np.zeros((ROWS, customers + 1))
    for i in range(customers):
        leaves[:, i + 1] = np.maximum(leaves[:, i], x[:, i]) + rng.exponential(size=ROWS)
    return x, np.diff(leaves), -customers * np.log(load)


def shocks(rng, sources=20, alpha=1.5):
    """Skewed stable shocks of infinite variance, seen through an echo, and a rotated copy that
    carries stable noise. Signal plus noise has the law of the noise, rescaled."""
    scale = np.geomspace(0.08, 1.5, sources)
    signal, noise = stats.levy_stable.rvs(alpha, 0.8, size=(2, ROWS, sources), random_state=rng)
    echo = np.triu(linalg.toeplitz(0.6 ** np.arange(sources)))
    y = (signal + scale * noise) @ stats.ortho_group.rvs(sources, random_state=rng)
    return signal @ echo, y, np.log1p(scale**-alpha).sum() / alpha


def radar(rng, targets=5, error=0.02, draws=30_000):
    """Targets in a square, and their detections, with logistic error and in a random order."""
    x = rng.random((draws, targets, 2))
    order = rng.random((draws, targets, 1)).argsort(axis=1)
    y = np.take_along_axis(rng.logistic(x, error), order, axis=1)
    match = stats.logistic.pdf(y[:, None], x[:, :, None], error).prod(axis=3)
    given = match[:, range(targets), list(permutations(range(targets)))].prod(axis=2).mean(axis=1)
    alone = (special.expit(y / error) - special.expit((y - 1) / error)).prod(axis=(1, 2))
    return x[:ROWS].reshape(ROWS, -1), y[:ROWS].reshape(ROWS, -1), np.log(given / alone).mean()


def dna(rng, sites=36):
    """One-hot bases of an ancestor and a descendant, each site mutating at its own HKY rate."""
    share = np.array([0.35, 0.15, 0.2, 0.3])
    rates = linalg.toeplitz([0, 1, 4, 1]) * share
    rates -= np.diag(rates.sum(axis=1))
    joint = share[:, None] * linalg.expm(np.geomspace(0.02, 1.5, sites)[:, None, None] * rates)
    pairs = np.array([rng.choice(16, ROWS, p=table.ravel()) for table in joint]).T
    x, y = (np.eye(4)[bases].reshape(ROWS, -1) for bases in np.divmod(pairs, 4))
    return x, y, special.rel_entr(joint, np.outer(share, share)).sum()


def neurons(rng, cells=160, peak=12, draws=20_000):
    """A position in a periodic arena, and the spike counts of place cells of unequal widths."""
    centers, sharpness = rng.uniform(0, 2 * np.pi, (cells, 2)), rng.uniform(1.5, 6, cells)
    x = rng.uniform(0, 2 * np.pi, (draws, 2))
    grid = np.indices((80, 80)).reshape(2, -1).T * 2 * np.pi / 80
    closeness = (np.cos(places[:, None] - centers).sum(axis=2) - 2 for places in (x, grid))
    rate, grid_rate = (0.2 + peak * np.exp(sharpness * near) for near in closeness)
    y = rng.poisson(rate).astype(float)
    fits = (part @ np.log(grid_rate).T - grid_rate.sum(axis=1) for part in np.array_split(y, 100))
    alone = np.concatenate([special.logsumexp(fit, axis=1) for fit in fits]) - np.log(len(grid))
    return x[:ROWS], y[:ROWS], ((y * np.log(rate) - rate).sum(axis=1) - alone).mean()


def yields(rng, series=4, days=25, shape=1.5, memory=0.9, draws=1_000_000):
    """The past and the future of steady Cox-Ingersoll-Ross interest rates. They are Markov, so
    all the information passes between the two days that adjoin."""
    scale = (1 - memory) / 2
    path = [rng.gamma(shape, size=(ROWS, series))]
    for _ in range(2 * days - 1):
        path.append(scale * rng.noncentral_chisquare(2 * shape, memory * path[-1] / scale))
    step = stats.ncx2(2 * shape, memory * rng.gamma(shape, size=draws) / scale, scale=scale)
    truth = series * (stats.gamma.entropy(shape) + step.logpdf(step.rvs(random_state=rng)).mean())
    return np.hstack(path[:days]), np.hstack(path[days:]), truth


def tremor(rng, length=128, strength=4.0, draws=120_000):
    """Noisy records at two stations of one wavelet, with a shared onset and unrelated signs."""
    time = np.arange(length)
    wavelet = np.sin(0.9 * time) * np.exp(-time / 6)
    shifted = linalg.circulant(strength * wavelet / np.linalg.norm(wavelet)).T
    records = rng.choice([-1, 1], (2, draws, 1)) * shifted[rng.integers(length, size=draws)]
    records += rng.standard_normal(records.shape)
    onset = np.cosh(records @ shifted.T)
    onset /= onset.sum(axis=2, keepdims=True)
    truth = np.log(length * onset.prod(axis=0).sum(axis=1)).mean()
    return records[0, :ROWS], records[1, :ROWS], truth


FAMILIES = {f.__name__: f for f in (limb, queue, shocks, radar, dna, neurons, yields, tremor)}


def generators(seed):
    """One for each family, in order."""
    return np.random.default_rng(seed).spawn(len(FAMILIES))
