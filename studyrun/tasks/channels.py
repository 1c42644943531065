"""Tasks in which Y is a noisy function of X, whose information is computed numerically."""

import math
from dataclasses import dataclass

import numpy as np

from studyrun.errors import require
from studyrun.settings import number, setting, whole
from studyrun.tasks.base import Array, Pairs, Task, Truth
from studyrun.tasks.gaussians import DIMENSION

_LABELS = whole(2, 200)
_NOISE = number("from 0.02 to 100", lambda value: 0.02 <= value <= 100)
_NODES = 400  # of the quadrature over a continuous X
_TAIL = 8.0  # standard deviations, beyond which a Gaussian is below rounding


def table_truth(mass: Array) -> Truth:
    """Compute the mutual information and the PMI's variance of a discrete joint distribution.

    `mass` has shape (values of X, values of Y), and need not sum to 1.
    """
    mass = mass / mass.sum()
    rows, columns = np.nonzero(mass)
    cells = mass[rows, columns]
    pmi = np.log(cells) - np.log(mass.sum(1)[rows]) - np.log(mass.sum(0)[columns])
    value = float(cells @ pmi)
    return Truth(value, float(cells @ (pmi - value) ** 2))


def _noisy_levels(levels: Array, noise: float) -> Truth:
    """The truth of equally likely levels, seen through Gaussian noise."""
    outputs = np.arange(levels.min() - _TAIL * noise, levels.max() + _TAIL * noise, noise / 8)
    return table_truth(np.exp(-0.5 * ((outputs - levels[:, None]) / noise) ** 2))


@dataclass(frozen=True)
class NoisyLabel(Task):
    """A task in which X is a uniformly random class label and Y is a noisy copy of it.

    With probability `noise`, Y is drawn afresh from all the `labels` classes.
    """

    labels: int = setting(_LABELS)
    noise: float = setting(number("from 0 to 1", lambda value: 0 <= value <= 1))

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, fresh = (rng.integers(self.labels, size=(rows, 1)).astype(float) for _ in range(2))
        return Pairs(x, np.where(rng.random((rows, 1)) < self.noise, fresh, x))

    def truth(self) -> Truth:
        return table_truth((1 - self.noise) * np.eye(self.labels) + self.noise / self.labels)


@dataclass(frozen=True)
class LabelledGaussian(Task):
    """A task in which X is a class label and Y is a Gaussian whose mean depends on the class.

    The class means differ only in Y's first coordinate. There they are 0, 1, …, labels − 1 in a
    fixed shuffled order, so that Y is in general not monotone in X.

    Attributes:
        labels: The number of classes, which are equally likely.
        noise: The standard deviation of each coordinate of Y around its mean.
        dimension: The number of columns of Y. All but the first are pure noise.
    """

    labels: int = setting(_LABELS)
    noise: float = setting(_NOISE)
    dimension: int = setting(DIMENSION, 1)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x = rng.integers(self.labels, size=rows)
        y = rng.normal(0, self.noise, (rows, self.dimension))
        y[:, 0] += np.random.default_rng(self.labels).permutation(self.labels)[x]
        return Pairs(x[:, None].astype(float), y)

    def truth(self) -> Truth:
        return _noisy_levels(np.arange(float(self.labels)), self.noise)


@dataclass(frozen=True)
class Parity(Task):
    """Y is the product of the signs of X's first `order` coordinates, plus noise.

    No smaller set of columns tells anything of Y.
    """

    dimension: int = setting(DIMENSION)
    noise: float = setting(_NOISE)
    order: int = setting(DIMENSION, 2)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order <= self.dimension, "order", "at most the dimension", self.order)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x = rng.standard_normal((rows, self.dimension))
        sign = np.sign(x[:, : self.order]).prod(1, keepdims=True)
        return Pairs(x, sign + rng.normal(0, self.noise, (rows, 1)))

    def truth(self) -> Truth:
        return _noisy_levels(np.array([-1.0, 1.0]), self.noise)


@dataclass(frozen=True)
class Wave(Task):
    """Y = sin(2π·turns·X₁) plus noise, for X uniform on the unit cube."""

    turns: int = setting(whole(1, 1000))
    noise: float = setting(_NOISE)
    dimension: int = setting(DIMENSION, 1)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x = rng.random((rows, self.dimension))
        signal = np.sin(2 * math.pi * self.turns * x[:, :1])
        return Pairs(x, signal + rng.normal(0, self.noise, (rows, 1)))

    def truth(self) -> Truth:
        return _noisy_levels(np.cos(math.pi * (np.arange(_NODES) + 0.5) / _NODES), self.noise)


@dataclass(frozen=True)
class Volatility(Task):
    """A task in which X sets only the variance of Y, so they are dependent but uncorrelated.

    X is standard Gaussian, and Y is Gaussian with mean 0 and standard deviation exp(strength·X₁).
    """

    strength: float = setting(number("from 0.05 to 5", lambda value: 0.05 <= value <= 5))
    dimension: int = setting(DIMENSION, 1)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x = rng.standard_normal((rows, self.dimension))
        return Pairs(x, np.exp(self.strength * x[:, :1]) * rng.standard_normal((rows, 1)))

    def truth(self) -> Truth:
        # log|Y| is strength·X₁ plus the logarithm of a half-normal.
        x = np.linspace(-_TAIL, _TAIL, _NODES)[:, None]
        half_width = _TAIL * self.strength
        residual = np.arange(-25 - half_width, 3 + half_width, 0.05) - self.strength * x
        return table_truth(np.exp(residual - 0.5 * (np.exp(2 * residual) + x**2)))
