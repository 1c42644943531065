"""Heavy tails, sharp edges, clusters, and no dependence at all."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache

import numpy as np

from studyrun.seeds import generator
from studyrun.settings import number, setting, whole
from studyrun.tasks.base import Array, Pairs, Task, Truth
from studyrun.tasks.gaussians import CORRELATION, DIMENSION, SparseGaussian

_FREEDOM = number("from 0.5 to 1000", lambda value: 0.5 <= value <= 1000)
# Monte Carlo sizes. A million draws give a standard error of about 0.001 nats.
_VALUES_FOR_A_VARIANCE = 1_000_000
_DRAWS_FOR_A_TRUTH = 1_000_000
_DRAWS_AT_A_TIME = 10_000


@dataclass(frozen=True)
class Student(Task):
    """A heavy-tailed task: (X, Y) is multivariate Student-t with `freedom` degrees of freedom.

    Gaussians that are correlated coordinate by coordinate are all divided by one χ variable. So X
    and Y are dependent even at a `correlation` of 0.
    """

    dimension: int = setting(DIMENSION)
    freedom: float = setting(_FREEDOM)
    correlation: float = setting(CORRELATION, 0.0)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, y = self._gaussian.sample(rows, rng)
        scale = np.sqrt(self.freedom / rng.chisquare(self.freedom, (rows, 1)))
        return Pairs(scale * x, scale * y)

    def truth(self) -> Truth:
        from scipy import special

        def entropy_term(dimensions: int) -> float:
            half = (self.freedom + dimensions) / 2
            return float(special.gammaln(half) - half * special.digamma(half))

        scale = entropy_term(0) + entropy_term(2 * self.dimension)
        scale -= 2 * entropy_term(self.dimension)
        return Truth(self._gaussian.truth().value + scale, self._pmi_variance())

    @property
    def _gaussian(self) -> SparseGaussian:
        return SparseGaussian(self.dimension, self.correlation, self.dimension)

    def _pmi_variance(self) -> float:
        x, y = self.sample(_VALUES_FOR_A_VARIANCE // (4 + self.dimension), generator("student"))
        unexplained = (y - self.correlation * x) / math.sqrt(1 - self.correlation**2)

        def surprise(white: Array) -> Array:
            radius = (white**2).sum(1) / self.freedom
            return np.asarray((self.freedom + white.shape[1]) / 2 * np.log1p(radius))

        return float(np.var(surprise(x) + surprise(y) - surprise(np.hstack([x, unexplained]))))


@dataclass(frozen=True)
class UniformNoise(Task):
    """Y = X + U, with X uniform on (0, 1) and U uniform over a `width`, in each coordinate."""

    width: float = setting(number("from 1e-4 to 1e4", lambda value: 1e-4 <= value <= 1e4))
    dimension: int = setting(DIMENSION, 1)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, noise = rng.random((2, rows, self.dimension))
        return Pairs(x, x + self.width * noise)

    def truth(self) -> Truth:
        # Y's density is a trapezium. Its ramps hold this mass, and add an exponential to the PMI.
        ramps = min(self.width, 1 / self.width)
        value = ramps / 2 + max(0.0, -math.log(self.width))
        return Truth(self.dimension * value, self.dimension * (ramps / 2 - ramps**2 / 4))


@dataclass(frozen=True)
class Mixture(Task):
    """A task in which (X, Y) is a mixture of equally likely Gaussian clusters.

    Each cluster has its own centre and its own correlation between X and Y. `spread` is the
    standard deviation of the centres.
    """

    dimension: int = setting(whole(1, 100))
    clusters: int = setting(whole(2, 100))
    spread: float = setting(number("from 0 to 100", lambda value: 0 <= value <= 100), 2.0)
    finite = True

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        cluster = rng.integers(self.clusters, size=rows)
        x_centre, y_centre, correlation = (values[cluster] for values in self.layout())
        x, noise = rng.standard_normal((2, rows, self.dimension))
        return Pairs(x_centre + x, y_centre + correlation * x + np.sqrt(1 - correlation**2) * noise)

    def truth(self) -> Truth:
        return _mixture_truth(self)

    @property
    def truth_key(self) -> Hashable:
        return self

    def layout(self) -> tuple[Array, Array, Array]:
        """The clusters' centres in X and in Y, and their correlations."""
        rng = generator("mixture", self.dimension, self.clusters)
        centres = self.spread * rng.standard_normal((2, self.clusters, self.dimension))
        return centres[0], centres[1], rng.uniform(-0.9, 0.9, (self.clusters, 1))

    def pmi(self, x: Array, y: Array) -> Array:
        """The pointwise information of each row of x and y, which have shape (rows, dimension)."""
        from scipy.special import logsumexp

        x_centre, y_centre, correlation = self.layout()
        u, v = x[:, None] - x_centre, y[:, None] - y_centre
        unexplained = 1 - correlation**2
        given_x = (v - correlation * u) ** 2 / unexplained + np.log(unexplained)
        joint, of_x, of_y = (logsumexp(-0.5 * s.sum(2), 1) for s in (u**2 + given_x, u**2, v**2))
        return np.asarray(joint - of_x - of_y + math.log(self.clusters))


@cache
def _mixture_truth(task: Mixture) -> Truth:
    rng = generator("mixture truth")
    batches = range(_DRAWS_FOR_A_TRUTH // _DRAWS_AT_A_TIME)
    pmi = np.concatenate([task.pmi(*task.sample(_DRAWS_AT_A_TIME, rng)) for _ in batches])
    return Truth(float(pmi.mean()), float(pmi.var()), float(pmi.std()) / math.sqrt(len(pmi)))


@dataclass(frozen=True)
class Independent(Task):
    """A task in which X and Y are independent, so the true information is 0.

    Each is Student-t with correlated columns. Few degrees of `freedom` give heavy tails.
    """

    dimension: int = setting(DIMENSION)
    freedom: float = setting(_FREEDOM, 1000.0)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        scale = np.sqrt(self.freedom / rng.chisquare(self.freedom, (2, rows, 1)))
        return Pairs(*(scale * rng.standard_normal((2, rows, self.dimension)).cumsum(2)))

    def truth(self) -> Truth:
        return Truth(0.0, 0.0)
