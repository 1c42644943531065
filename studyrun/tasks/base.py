"""What every task provides. Information is in nats throughout."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from studyrun.lazy import torch
from studyrun.registry import UserCode
from studyrun.settings import Settings

Array = NDArray[np.floating]

LOG_2PI = math.log(2 * math.pi)


class Pairs(NamedTuple):
    """Independent draws of (X, Y), one a row.

    Attributes:
        x: Of shape (rows, columns of X).
        y: Of shape (rows, columns of Y).
    """

    x: Array
    y: Array

    def take(self, rows: NDArray[np.integer]) -> Pairs:
        """The draws at these row numbers."""
        return Pairs(self.x[rows], self.y[rows])

    def selection(self, point_columns: int = 1) -> tuple[Array, Array, Array]:
        """Split a CMI task's y into the weights W and the supersample's two halves.

        The halves are the points that a mask of +1 selects, and those that −1 selects. Each has
        shape (rows, points × `point_columns`). The task must offer `Need.SELECTION`.
        """
        half = self.x.shape[1] * point_columns
        w, plus, minus = np.split(self.y, [-2 * half, -half], 1)
        return w, plus, minus


@dataclass(frozen=True)
class Truth:
    """A task's true mutual information, and what limits any estimate of it.

    Attributes:
        value: I(X;Y) in nats.
        pmi_variance: The variance of the pointwise information. Divided by the number of rows it is
            the floor: the least asymptotic MSE of an estimator that works across distributions.
        standard_error: The error of `value`, if that came from sampling.
        context_variance: The variance of I(X;Y | context) over contexts. Drawing only M₀ of them
            adds this over M₀ to the MSE.
    """

    value: float
    pmi_variance: float = math.nan
    standard_error: float = 0.0
    context_variance: float = 0.0


class Need(Enum):
    """Something that an estimator may require of a task besides samples."""

    CONDITIONAL = "a known conditional density p(y|x)"
    ENTROPY = "a known entropy h(X)"
    DENSITIES = "continuous X and Y, drawn afresh for every row"
    SELECTION = "a mask of ±1 as x, and (W, the points for +1, those for −1) as y"
    EXCHANGEABLE = "a learner's training points, whose order does not matter"


CONTINUOUS_AND_KNOWN = frozenset({Need.CONDITIONAL, Need.ENTROPY, Need.DENSITIES})


@dataclass(frozen=True)
class Task(Settings, ABC):
    """A distribution of (X, Y) that can be sampled. Its fields are its settings.

    A subclass needs only `sample` and `truth`.

    Example:
        >>> @dataclass(frozen=True)
        ... class NoisyCopy(Task):
        ...     noise: float = 1.0
        ...
        ...     def sample(self, rows, rng):
        ...         x = rng.normal(size=(rows, 1))
        ...         return Pairs(x, x + rng.normal(0, self.noise, x.shape))
        ...
        ...     def truth(self):
        ...         return Truth(0.5 * math.log1p(1 / self.noise**2))
        >>> NoisyCopy().columns
        2
    """

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        """Draw `rows` pairs, using only `rng`. x and y must be finite, of (rows, columns)."""

    @abstractmethod
    def truth(self) -> Truth:
        """The true I(X;Y)."""

    def with_files(self, code: UserCode) -> Task:
        """Return the task, set up to find any files that its settings name through `code`."""
        return self

    def require_truth_for(self, rows: int) -> None:
        """Raise `UsageError` if the truth is too rough to score estimates from that many rows."""

    @property
    def has_truth(self) -> bool:
        """Whether the information is known. It is not for `Observed` data."""
        return True

    @property
    def most_rows(self) -> float:
        """The most rows that can be drawn at once."""
        return math.inf

    @property
    def finite(self) -> bool:
        """Whether the truth is finite. Override it where `truth` is slow."""
        return math.isfinite(self.truth().value)

    @property
    def truth_key(self) -> Hashable:
        """A key that is equal for settings with the same true information.

        Override it where `truth` is slow.
        """
        return f"{self.truth().value:.9g}"

    @cached_property
    def columns(self) -> int:
        """The width of a row, x and y together."""
        return sum(np.shape(side)[1] for side in self.sample(2, np.random.default_rng(0)))

    @property
    def point_columns(self) -> int:
        """How many columns in a row form one training point, where the task is about a learner.

        A training set is laid out point by point. For MI it is x, and y is the weights W. For CMI
        (`Need.SELECTION`), x is the mask, and y is W and then two such sets. A task offers
        `Need.EXCHANGEABLE` if reordering the points leaves the distribution of W as it was.
        """
        return 1

    @property
    def has_contexts(self) -> bool:
        """Whether rows may share a context (a supersample), through `sample_contexts`."""
        return False

    def sample_contexts(self, contexts: int, rows_each: int, rng: np.random.Generator) -> Pairs:
        """Like `sample`, with `rows_each` consecutive rows for each of `contexts` contexts."""
        raise NotImplementedError

    def stages(self) -> Sequence[Task]:
        """Return the distributions that training passes through in turn: usually just this."""
        return (self,)

    @property
    def offers(self) -> frozenset[Need]:
        """What the task can give an estimator besides samples, such as a known density."""
        return frozenset()

    def log_conditional(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        """Return the true log density log p(y|x), if the task offers `Need.CONDITIONAL`.

        x and y have their columns on the last axis. Their other axes are broadcast.
        """
        raise NotImplementedError

    def entropy_x(self) -> float:
        """The entropy h(X) in nats, if it offers `Need.ENTROPY`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Observed(Task):
    """The base of tasks made of real data, whose true mutual information is unknown."""

    has_truth = False

    def truth(self) -> Truth:
        return Truth(math.nan)


def gaussian_log_density(residual: torch.Tensor, variance: float) -> torch.Tensor:
    """The log density of independent N(0, variance) values, summed over the last axis."""
    constant = residual.shape[-1] * (LOG_2PI + math.log(variance))
    return -0.5 * (residual.square().sum(-1) / variance + constant)


def gaussian_entropy(dimension: int, variance: float) -> float:
    """The entropy in nats of `dimension` independent Gaussians of that variance."""
    return 0.5 * dimension * (1 + LOG_2PI + math.log(variance))
