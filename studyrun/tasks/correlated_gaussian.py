"""Standard Gaussians X and Y, correlated coordinate by coordinate, and their staircase."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from studyrun.errors import require
from studyrun.lazy import torch
from studyrun.settings import FLAG, POSITIVE, number, setting, whole
from studyrun.tasks.base import (
    CONTINUOUS_AND_KNOWN,
    Pairs,
    Task,
    Truth,
    gaussian_entropy,
    gaussian_log_density,
)

_DIMENSION = whole(1, 10_000)
_MAX_NATS_A_DIMENSION = 10  # past this, float32 cannot tell Y from X


@dataclass(frozen=True)
class CorrelatedGaussian(Task):
    """A task in which each coordinate of a Gaussian X is correlated with the same one of Y.

    It is the benchmark of Belghazi et al. (ICML 2018) and Poole et al. (ICML 2019).

    Attributes:
        dimension: The columns of X, and of Y.
        information: I(X;Y) in nats, which sets the correlation.
        cubed: Whether Y is cubed. That keeps the information, and makes it harder to find.
    """

    dimension: int = setting(_DIMENSION)
    information: float = setting(number("of at least 0", lambda value: value >= 0))
    cubed: bool = setting(FLAG, False)
    offers = CONTINUOUS_AND_KNOWN

    def __post_init__(self) -> None:
        super().__post_init__()
        most = _MAX_NATS_A_DIMENSION * self.dimension
        require(self.information <= most, "information", f"at most {most}", self.information)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        x, noise = rng.standard_normal((2, rows, self.dimension))
        y = self._correlation * x + math.sqrt(self._noise_variance) * noise
        return Pairs(x, y * y * y if self.cubed else y)

    def truth(self) -> Truth:
        return Truth(self.information, pmi_variance=self.dimension * self._correlation**2)

    def log_conditional(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        root = y.sign() * y.abs() ** (1 / 3) if self.cubed else y
        density = gaussian_log_density(root - self._correlation * x, self._noise_variance)
        return density - (3 * root.square()).log().sum(-1) if self.cubed else density

    def entropy_x(self) -> float:
        return gaussian_entropy(self.dimension, 1.0)

    @property
    def _noise_variance(self) -> float:
        return math.exp(-2 * self.information / self.dimension)

    @property
    def _correlation(self) -> float:
        return math.sqrt(-math.expm1(-2 * self.information / self.dimension))


@dataclass(frozen=True)
class Staircase(Task):
    """Correlated Gaussians whose information steps up by `rise` nats at each of `levels`.

    One critic trains through them all, as in figure 2 of Poole et al. (ICML 2019).
    """

    dimension: int = setting(_DIMENSION, 20)
    levels: int = setting(whole(1, 100), 5)
    rise: float = setting(POSITIVE, 2.0)
    cubed: bool = setting(FLAG, False)
    offers = CONTINUOUS_AND_KNOWN

    def stages(self) -> Sequence[Task]:
        heights = (self.rise * level for level in range(1, self.levels + 1))
        return [CorrelatedGaussian(self.dimension, height, self.cubed) for height in heights]

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        """Draw from the first level only. The trainer draws from each of `stages` in turn."""
        return self.stages()[0].sample(rows, rng)

    def truth(self) -> Truth:
        truths = [stage.truth() for stage in self.stages()]
        return Truth(fmean(t.value for t in truths), fmean(t.pmi_variance for t in truths))
