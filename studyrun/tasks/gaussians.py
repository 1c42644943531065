"""Jointly Gaussian tasks whose truth follows from their canonical correlations."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from studyrun.errors import require
from studyrun.settings import number, setting, whole
from studyrun.tasks.base import Array, Pairs, Task, Truth

DIMENSION = whole(1, 1000)
CORRELATION = number("from 0 to 0.9999", lambda value: 0 <= value <= 0.9999)


def gaussian_truth(signal_to_noise: Array) -> Truth:
    """Compute the information of independent Gaussian channels from their SNRs.

    A canonical correlation ρ corresponds to a signal-to-noise ratio of ρ²/(1 − ρ²).
    """
    return Truth(
        value=0.5 * float(np.log1p(signal_to_noise).sum()),
        pmi_variance=float((signal_to_noise / (1 + signal_to_noise)).sum()),
    )


@dataclass(frozen=True)
class DenseGaussian(Task):
    """A Gaussian task in which any two coordinates of (X, Y) have the same `correlation`."""

    dimension: int = setting(DIMENSION)
    correlation: float = setting(CORRELATION)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        shared = math.sqrt(self.correlation) * rng.standard_normal((rows, 1))
        apart = math.sqrt(1 - self.correlation) * rng.standard_normal((2, rows, self.dimension))
        return Pairs(*(shared + apart))

    def truth(self) -> Truth:
        summed = self.dimension * self.correlation
        squared = (summed / (summed + 1 - self.correlation)) ** 2
        return gaussian_truth(np.array([squared / (1 - squared)]))


@dataclass(frozen=True)
class SparseGaussian(Task):
    """A Gaussian task in which only the first `pairs` coordinates of X and Y are correlated.

    X_i is correlated with Y_i alone. The other coordinates are independent noise.
    """

    dimension: int = setting(DIMENSION)
    correlation: float = setting(CORRELATION)
    pairs: int = setting(DIMENSION, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.pairs <= self.dimension, "pairs", "at most the dimension", self.pairs)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, noise = rng.standard_normal((2, rows, self.dimension))
        correlations = self.correlation * (np.arange(self.dimension) < self.pairs)
        return Pairs(x, correlations * x + np.sqrt(1 - correlations**2) * noise)

    def truth(self) -> Truth:
        return gaussian_truth(np.full(self.pairs, self.correlation**2 / (1 - self.correlation**2)))


@dataclass(frozen=True)
class LinearChannel(Task):
    """The base of tasks with Y = X·A + ξ·B, for standard Gaussian X and noise ξ."""

    @property
    @abstractmethod
    def matrices(self) -> tuple[Array, Array]:
        """The signal matrix A, of (X columns, Y columns), and B, of (ξ columns, Y columns)."""

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        signal, noise = self.matrices
        x = rng.standard_normal((rows, len(signal)))
        return Pairs(x, x @ signal + rng.standard_normal((rows, len(noise))) @ noise)

    def truth(self) -> Truth:
        signal, noise = self.matrices
        whitened = np.linalg.solve(np.linalg.cholesky(noise.T @ noise), signal.T)
        return gaussian_truth(np.linalg.svdvals(whitened) ** 2)
