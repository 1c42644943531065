"""Learning a Gaussian's mean: Z ~ N(0, σ²), S = (Z_1 … Z_N), W = mean(S) + ε.

| quantity | information  | x   | y       |
| mi       | I(W; S)      | S   | W       |
| ismi     | I(W; Z_i)    | Z_1 | W       |
| cmi      | I(W; R | S±) | R   | (W, S±) |

R is independent of the supersample S±, so I(W; R | S±) = I(R; (W, S±)).
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from studyrun.errors import require
from studyrun.lazy import torch
from studyrun.settings import number, one_of, setting, whole
from studyrun.tasks.base import (
    CONTINUOUS_AND_KNOWN,
    Need,
    Pairs,
    Task,
    Truth,
    gaussian_entropy,
    gaussian_log_density,
)
from studyrun.tasks.selection import SMALLEST_NOISE, selection_information


@dataclass(frozen=True)
class GaussianMean(Task):
    """A task on what a noisy sample mean W reveals about its Gaussian training set S.

    It is the task of Viana, Velloso, Costa and Santos Filho.

    Attributes:
        quantity: "mi", "ismi" or "cmi", as in the table above.
        n: N, the size of the training set.
        noise: σ_ε, the standard deviation of the learner's noise.
        sigma: σ, that of the data.

    Example:
        >>> round(GaussianMean("mi", n=20, noise=0.1).truth().value, 3)
        0.896
    """

    quantity: str = setting(one_of(["mi", "ismi", "cmi"]))
    n: int = setting(whole(1, 100_000))
    noise: float = setting(number("from 1e-9 to 1e6, or 0", lambda v: v == 0 or 1e-9 <= v <= 1e6))
    sigma: float = setting(number("from 1e-6 to 1e6", lambda v: 1e-6 <= v <= 1e6), 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantity == "cmi":
            smallest = SMALLEST_NOISE * self.sigma
            rule = f"0 or at least {smallest:g} for the CMI truth to be computed"
            require(self.noise == 0 or self.noise >= smallest, "noise", rule, self.noise)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        if self.quantity == "cmi":
            return self.sample_contexts(rows, 1, rng)
        x = rng.normal(0, self.sigma, (rows, self._seen))
        unseen = rng.normal(0, math.sqrt(self._unseen_variance), (rows, 1))
        return Pairs(x, x.sum(1, keepdims=True) / self.n + unseen)

    def sample_contexts(self, contexts: int, rows_each: int, rng: np.random.Generator) -> Pairs:
        # Separate streams let recipes that differ in M0 share what they can of their data.
        supersample_rng, mask_rng, noise_rng = rng.spawn(3)
        rows = contexts * rows_each
        supersamples = supersample_rng.normal(0, self.sigma, (contexts, 2 * self.n))
        supersamples = supersamples.repeat(rows_each, axis=0)
        mask = mask_rng.choice([-1.0, 1.0], (rows, self.n))
        selected = np.where(mask > 0, supersamples[:, : self.n], supersamples[:, self.n :])
        w = selected.mean(1, keepdims=True) + noise_rng.normal(0, self.noise, (rows, 1))
        return Pairs(mask, np.hstack([w, supersamples]))

    def truth(self) -> Truth:
        if self.quantity == "cmi":
            return selection_information(self.n, self.noise / self.sigma)
        if not self.finite:
            return Truth(math.inf)
        explained = self._seen * (self.sigma / self.n) ** 2
        return Truth(
            value=0.5 * math.log1p(explained / self._unseen_variance),
            pmi_variance=explained / (explained + self._unseen_variance),
        )

    @property
    def finite(self) -> bool:
        return self.quantity == "cmi" or self._unseen_variance > 0

    @property
    def truth_key(self) -> Hashable:
        if self.quantity == "cmi":
            return self.n, f"{self.noise / self.sigma:.9g}"
        return super().truth_key

    @property
    def has_contexts(self) -> bool:
        return self.quantity == "cmi"

    @property
    def offers(self) -> frozenset[Need]:
        if self.quantity == "cmi":
            return frozenset({Need.SELECTION, Need.EXCHANGEABLE})
        offers = CONTINUOUS_AND_KNOWN | {Need.EXCHANGEABLE}
        return offers if self.finite else offers - {Need.CONDITIONAL}

    def log_conditional(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return gaussian_log_density(y - x.sum(-1, keepdim=True) / self.n, self._unseen_variance)

    def entropy_x(self) -> float:
        return gaussian_entropy(self._seen, self.sigma**2)

    @property
    def _seen(self) -> int:
        """How many of the training points x holds."""
        return 1 if self.quantity == "ismi" else self.n

    @property
    def _unseen_variance(self) -> float:
        """Var(W | x)."""
        return (self.n - self._seen) * (self.sigma / self.n) ** 2 + self.noise**2
