"""Learners whose output W is linear in a Gaussian sample S, plus noise.

x is S for `mi`, and its first point for `ismi`. y is W.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from studyrun.seeds import generator
from studyrun.settings import number, one_of, setting, whole
from studyrun.tasks.base import Array, Need
from studyrun.tasks.gaussians import LinearChannel

_PENALTY = number("from 0 to 1e6", lambda value: 0 <= value <= 1e6)


@dataclass(frozen=True)
class LinearLearner(LinearChannel):
    """The information between a training set, or one point of it, and a linear learner's weights.

    Attributes:
        quantity: "mi" for I(W; S), or "ismi" for I(W; Z_1).
        n: N, the size of the training set.
        noise: The standard deviation of the learner's noise.
        dimension: The number of weights.
    """

    quantity: str = setting(one_of(["mi", "ismi"]))
    n: int = setting(whole(1, 1000))
    noise: float = setting(number("from 1e-6 to 1e6", lambda value: 1e-6 <= value <= 1e6))
    dimension: int = setting(whole(1, 100))

    @abstractmethod
    def learner(self) -> tuple[Array, Array]:
        """Return the matrices A and B in W = S·A + ξ·B, for standard Gaussian noise ξ.

        S is the training set, flattened point by point. Each matrix has a column for each weight.
        """

    @cached_property
    def matrices(self) -> tuple[Array, Array]:
        response, noise = self.learner()
        seen = len(response) // (self.n if self.quantity == "ismi" else 1)
        return response[:seen], np.vstack([response[seen:], noise])

    @property
    def design(self) -> Array:
        """The regression's fixed design matrix Φ, of (n, dimension). S is its N responses."""
        return generator("design", self.n, self.dimension).standard_normal((self.n, self.dimension))


@dataclass(frozen=True)
class VectorMean(LinearLearner):
    """A task whose learner outputs the mean of its training vectors, plus Gaussian noise."""

    @property
    def point_columns(self) -> int:
        return self.dimension

    @property
    def offers(self) -> frozenset[Need]:
        return frozenset({Need.EXCHANGEABLE})

    def learner(self) -> tuple[Array, Array]:
        identity = np.eye(self.dimension)
        return np.tile(identity / self.n, (self.n, 1)), self.noise * identity


@dataclass(frozen=True)
class NoisyRidge(LinearLearner):
    """A task whose learner is ridge regression, with Gaussian noise added to its weights.

    W = argmin |S − Φw|²/N + regularisation·|w|², plus noise, for responses S and the fixed design
    matrix Φ. Less regularisation makes it less stable.
    """

    regularisation: float = setting(_PENALTY, 0.1)

    def learner(self) -> tuple[Array, Array]:
        identity = np.eye(self.dimension)
        curvature = self.design.T @ self.design / self.n + self.regularisation * identity
        return self.design @ np.linalg.pinv(curvature) / self.n, self.noise * identity


@dataclass(frozen=True)
class NoisyDescent(LinearLearner):
    """A task whose learner is gradient descent on least squares, with noise after each step.

    It starts from 0 and minimises |S − Φw|²/2N, for responses S and the fixed design matrix Φ.

    The step is `rate` over the largest curvature. It is less stable with more steps or less noise.
    """

    steps: int = setting(whole(1, 100_000), 10)
    rate: float = setting(number("above 0 and at most 1", lambda value: 0 < value <= 1), 0.5)

    def learner(self) -> tuple[Array, Array]:
        curvatures, axes = np.linalg.eigh(self.design.T @ self.design / self.n)
        step = self.rate / curvatures[-1]
        left = (1 - step * curvatures) ** np.arange(self.steps)[:, None]
        response = step / self.n * self.design @ (axes * left.sum(0)) @ axes.T
        return response, self.noise * math.sqrt(step) * (axes * np.sqrt((left**2).sum(0))).T
