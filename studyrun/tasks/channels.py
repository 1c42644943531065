"""Tasks with one output, Y, whose truth is a sum or a quadrature over what X tells of it."""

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
    """The truth of a joint table of shape (values of X, values of Y), of any total mass."""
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
    """X is a label. Y copies it, or with probability `noise` is drawn afresh."""

    labels: int = setting(_LABELS)
    noise: float = setting(number("from 0 to 1", lambda value: 0 <= value <= 1))

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, fresh = (rng.integers(self.labels, size=(rows, 1)).astype(float) for _ in range(2))
        return Pairs(x, np.where(rng.random((rows, 1)) < self.noise, fresh, x))

    def truth(self) -> Truth:
        return table_truth((1 - self.noise) * np.eye(self.labels) + self.noise / self.labels)


@dataclass(frozen=True)
class LabelledGaussian(Task):
    """X is a label. Y's first coordinate is its level, in a scrambled order, plus noise."""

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
    """Y is Gaussian with a spread of exp(strength·X₁), so X and Y are uncorrelated."""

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
