"""The first set of hard tasks that were written apart from auto's design. Truths are in nats."""

import numpy as np
from scipy import fft, integrate, special, stats

ROWS = 5_000


def kicked_rotor(rng, kick=3.0, spread=0.01):
    """A rotor's angle and momentum, before and after two kicks of a chaotic map, read with Cauchy
    error. The map preserves area on the torus, so both sides are uniform."""
    x = rng.uniform(0, 2 * np.pi, (ROWS, 2))
    angle, momentum = x.T
    for _ in range(2):
        momentum = momentum + kick * np.sin(angle)
        angle = angle + momentum
    y = (np.c_[angle, momentum] + spread * rng.standard_cauchy(x.shape)) % (2 * np.pi)
    return x, y, -2 * np.log(-np.expm1(-2 * spread))


def read_counts(rng, species=40, reads=200):
    """The shares of common and rare species in a sample, and how often sequencing saw each."""
    alpha = np.geomspace(2, 0.15, species)
    total = alpha.sum()
    x = rng.dirichlet(alpha, ROWS)
    y = rng.multinomial(reads, x)
    counts = np.arange(reads + 1)[:, None]
    chance = stats.betabinom.pmf(counts, reads, alpha, total - alpha)
    given_x = reads * (alpha / total) @ (special.digamma(alpha + 1) - special.digamma(total + 1))
    alone = (chance * (special.gammaln(alpha + counts) - special.gammaln(alpha))).sum()
    alone -= special.gammaln(total + reads) - special.gammaln(total)
    return x, y.astype(float), given_x - alone


def covariance_matrices(rng, size=6, prior=12, observations=60):
    """A random covariance matrix and its estimate from a short record, as upper triangles."""
    covariance = stats.invwishart.rvs(prior, prior * np.eye(size), ROWS, random_state=rng)
    record = np.linalg.cholesky(covariance) @ rng.standard_normal((ROWS, size, observations))
    estimate = record @ record.mT / observations

    def term(degrees):
        half = degrees / 2
        log_determinant = special.digamma(half - np.arange(size) / 2).sum()
        return special.multigammaln(half, size) - half * log_determinant

    # The mean log ratio of the posterior to the prior, both of which are inverse Wishart.
    truth = term(prior) - term(prior + observations) - observations * size / 2
    i, j = np.triu_indices(size)
    return covariance[:, i, j], estimate[:, i, j], truth


def two_judges(rng, items=16, dispersion=0.6):
    """The ranks that two judges give the same items, the second straying by Mallows's model."""
    x = rng.random((ROWS, items)).argsort(axis=1)
    moved = np.zeros((ROWS, items), int)
    truth = 0.0
    for i in range(1, items):
        chance = dispersion ** np.arange(i, -1, -1)
        chance /= chance.sum()
        moved[:, i] = rng.choice(i + 1, ROWS, p=chance)
        moved[:, :i] += moved[:, :i] >= moved[:, [i]]
        truth += np.log(i + 1) - stats.entropy(chance)
    return x.astype(float), np.take_along_axis(moved, x, axis=1).astype(float), truth


def river_flow(rng, days=40, gauged=2.0, ungauged=1.0):
    """Daily rain at a gauge, and the outflow of a nonlinear reservoir that unseen rain also feeds.
    The outflows determine each day's total rain."""
    x = rng.gamma(gauged, size=(ROWS, days))
    rain = x + rng.gamma(ungauged, size=x.shape)
    y, store = np.empty_like(x), np.zeros(ROWS)
    for day in range(days):
        store += rain[:, day]
        y[:, day] = store**3 / (store**2 + 200)
        store -= y[:, day]
    return x, y, days * (stats.gamma.entropy(gauged + ungauged) - stats.gamma.entropy(ungauged))


def network_features(rng, factors=12):
    """The last layers of two random, injective networks, fed factors that Clayton copulas of
    unequal strengths tie together."""
    theta = np.geomspace(1, 20, factors)
    frailty = rng.gamma(1 / theta, size=(ROWS, factors))

    def features(widths):
        layer = (1 + rng.exponential(size=frailty.shape) / frailty) ** (-1 / theta) - 0.5
        for width in widths:
            weights = rng.standard_normal((layer.shape[1], width)) / np.sqrt(layer.shape[1])
            layer = layer @ weights + 0.1 * rng.standard_normal(width)
            layer = np.maximum(layer, 0.2 * layer)
        return layer

    truth = (np.log1p(theta) - theta / (1 + theta)).sum()
    return features([48, 256]), features([32, 64, 96]), truth


def interacting_genes(rng, markers=200, traits=40, pathways=6, noise=0.2):
    """Genotypes, correlated in blocks of ten, and traits that mix Laplace sources. A few sources
    also carry the product of two markers, neither of which shifts the mean alone."""
    flips = np.where(rng.random((2, ROWS, markers // 10, 10)) < 0.1, -1, 1)
    flips[..., 0] = rng.choice([-1, 1], flips.shape[:-1])
    centered = flips.cumprod(axis=-1).mean(axis=0).reshape(ROWS, markers)
    causal = 10 * np.arange(2 * pathways) + 4
    sources = rng.laplace(0, noise, (ROWS, traits))
    sources[:, :pathways] += centered[:, causal[::2]] * centered[:, causal[1::2]]
    mixing = np.eye(traits) + 0.5 * rng.standard_normal((traits, traits)) / np.sqrt(traits)
    grid = np.linspace(-12, 12, 48_001)
    density = stats.laplace.pdf(grid[:, None], [-1, 0, 1], noise) @ [1 / 8, 3 / 4, 1 / 8]
    each = integrate.trapezoid(special.entr(density), grid) - stats.laplace.entropy(0, noise)
    return centered + 1, sources @ mixing, pathways * each


def shared_spectrum(rng, bands=4, width=24, degrees=5):
    """Two uncorrelated clips of noise that share only their random loudness in each band."""
    loudness = np.sqrt(degrees / rng.chisquare(degrees, (ROWS, bands))).repeat(width, axis=1)
    loudness /= np.sqrt(np.arange(1, bands * width + 1))
    x, y = fft.idct(loudness * rng.standard_normal((2, *loudness.shape)), norm="ortho")
    one, both = (stats.multivariate_t(shape=np.eye(n), df=degrees) for n in (width, 2 * width))
    return x, y, bands * (2 * one.entropy() - both.entropy())


FAMILIES = {
    family.__name__: family
    for family in (
        kicked_rotor,
        read_counts,
        covariance_matrices,
        two_judges,
        river_flow,
        network_features,
        interacting_genes,
        shared_spectrum,
    )
}


def generators(seed):
    """One for each family, in order."""
    return [np.random.default_rng([seed, index]) for index in range(len(FAMILIES))]
