"""What every task provides. Information is in nats throughout."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from studyrun.registry import UserCode
from studyrun.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

Array = NDArray[np.floating]

LOG_2PI = math.log(2 * math.pi)


class Pairs(NamedTuple):
    """Draws of (X, Y), one a row. A negative keeps a row's y and takes another row's x."""

    x: Array
    y: Array

    def take(self, rows: NDArray[np.integer]) -> Pairs:
        return Pairs(self.x[rows], self.y[rows])

    def selection(self) -> tuple[Array, Array, Array]:
        """W, the points for +1 and those for −1, if the task offers `Need.SELECTION`."""
        points = self.x.shape[1]
        w, plus, minus = np.split(self.y, [-2 * points, -points], 1)
        return w, plus, minus


@dataclass(frozen=True)
class Truth:
    value: float
    # Var(PMI). Divided by the number of rows it is the floor: the least asymptotic MSE of any
    # estimator that works across distributions.
    pmi_variance: float = math.nan
    standard_error: float = 0.0
    # Var(I(X;Y | context)) over contexts, which drawing only M0 of them adds to the MSE as 1/M0.
    context_variance: float = 0.0


class Need(Enum):
    """What a variant may ask of a task besides samples."""

    CONDITIONAL = "a known conditional density p(y|x)"
    ENTROPY = "a known entropy h(X)"
    DENSITIES = "continuous X and Y, drawn afresh for every row"
    SELECTION = "a mask of ±1 as x, and (W, the points for +1, those for −1) as y"


CONTINUOUS_AND_KNOWN = frozenset({Need.CONDITIONAL, Need.ENTROPY, Need.DENSITIES})


@dataclass(frozen=True)
class Task(Settings, ABC):
    """A distribution of (X, Y) that can be sampled. Its fields are its settings."""

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        """Two finite arrays of shape (rows, columns), drawn from `rng` alone."""

    @abstractmethod
    def truth(self) -> Truth: ...

    def with_files(self, code: UserCode) -> Task:
        """Itself, ready to read any file that its settings name from the study's folder."""
        return self

    @property
    def has_truth(self) -> bool:
        """False for `Observed` data."""
        return True

    @property
    def most_rows(self) -> float:
        """That can be drawn at once."""
        return math.inf

    @property
    def finite(self) -> bool:
        """Whether the truth is finite. Override it where `truth` is slow."""
        return math.isfinite(self.truth().value)

    @property
    def truth_key(self) -> Hashable:
        """Equal for settings that have the same truth. Override it where `truth` is slow."""
        return f"{self.truth().value:.9g}"

    @cached_property
    def columns(self) -> int:
        """The width of a row, x and y together."""
        return sum(np.shape(side)[1] for side in self.sample(2, np.random.default_rng(0)))

    @property
    def has_contexts(self) -> bool:
        """Whether rows may share a context (a supersample), through `sample_contexts`."""
        return False

    def sample_contexts(self, contexts: int, rows_each: int, rng: np.random.Generator) -> Pairs:
        raise NotImplementedError

    def stages(self) -> Sequence[Task]:
        """The distributions that one critic meets in turn. Most tasks are a single one."""
        return (self,)

    @property
    def offers(self) -> frozenset[Need]:
        return frozenset()

    def log_conditional(self, x: Tensor, y: Tensor) -> Tensor:
        """log p(y|x), with columns on the last axis and the others broadcast."""
        raise NotImplementedError

    def entropy_x(self) -> float:
        raise NotImplementedError


@dataclass(frozen=True)
class Observed(Task):
    """Real data, whose truth nobody knows."""

    def truth(self) -> Truth:
        return Truth(math.nan)

    @property
    def has_truth(self) -> bool:
        return False


def gaussian_log_density(residual: Tensor, variance: float) -> Tensor:
    """Of independent centred Gaussians along the last axis."""
    constant = residual.shape[-1] * (LOG_2PI + math.log(variance))
    return -0.5 * (residual.square().sum(-1) / variance + constant)


def gaussian_entropy(dimension: int, variance: float) -> float:
    return 0.5 * dimension * (1 + LOG_2PI + math.log(variance))
