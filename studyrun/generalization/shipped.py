"""The shipped learners. Each is its settings, and makes a `Learner` of them.

Their names and code, a method's docstring included, are hashed into the keys of stored fits.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize, special

from studyrun.generalization.learner import Learner
from studyrun.generalization.scikit import TableRows
from studyrun.registry import Registry
from studyrun.seeds import generator
from studyrun.settings import POSITIVE, Settings, number, setting, whole
from studyrun.tasks import GaussianMean
from studyrun.tasks.base import Array

Labelled = tuple[Array, Array]

_SCALE = number("from 0 to 1e6", lambda value: 0 <= value <= 1e6)
_DIMENSION = whole(1, 1000)
# Up to here, solving for a zero gradient was measured to be 2 to 5 times as fast as L-BFGS.
_FEW_WEIGHTS = 64
_L_BFGS: dict[str, Any] = {"method": "L-BFGS-B", "tol": 1e-14}


@dataclass(frozen=True)
class Shipped(Settings, ABC):
    """A shipped learner. Its fields are its settings, and `learner()` makes the `Learner`."""

    @abstractmethod
    def learner(self) -> Learner: ...


@dataclass(frozen=True)
class Mean(Shipped):
    """Learns a Gaussian's mean as the sample mean plus noise, under squared loss.

    Z ~ N(0, 1) and W = mean(S) + N(0, noise²). The expected gap is 2/N.
    """

    noise: float = setting(_SCALE, 0.1)

    def learner(self) -> Learner:
        def information(quantity: str, n: int) -> float:
            return GaussianMean(quantity, n, self.noise).truth().value

        return Learner(
            draw=lambda count, rng: rng.normal(size=count),
            fit=lambda z, rng: z.mean(),
            loss=lambda w, z: (w - z) ** 2,
            loss_range=(0, math.inf),
            predict=lambda w, z: np.full(len(z), w),
            weights=lambda w: w,
            exchangeable=True,
            subgaussian=lambda n: math.sqrt(2) * (1 + 1 / n + self.noise**2),
            proven=lambda n: {"MI": information("mi", n), "ISMI": information("ismi", n)},
            fits=5000,
            output_noise=self.noise,
        )


@dataclass(frozen=True)
class Ridge(Shipped):
    """Ridge regression on synthetic linear data, under squared loss.

    It minimises ‖y − Xw‖² + penalty·‖w‖², with x ~ N(0, I) and y = x·β + noise, ‖β‖ = 1.
    """

    penalty: float = setting(_SCALE, 1.0)
    dimension: int = setting(_DIMENSION, 10)
    noise: float = setting(_SCALE, 0.5)

    def learner(self) -> Learner:
        return Learner(
            self.draw,
            self.fit,
            loss=lambda w, points: (points[0] @ w - points[1]) ** 2,
            loss_range=(0, math.inf),
            predict=lambda w, points: points[0] @ w,
            weights=lambda w: w,
            exchangeable=True,
            noiseless=True,
            fits=2000,
        )

    def draw(self, count: int, rng: np.random.Generator) -> Labelled:
        x, signal = _inputs(count, self.dimension, rng)
        return x, signal + rng.normal(0, self.noise, count)

    def fit(self, points: Labelled, rng: np.random.Generator) -> Array:
        # As least squares on more rows, which at no penalty gives the solution of least norm.
        x, y = points
        rows = np.vstack([x, math.sqrt(self.penalty) * np.eye(self.dimension)])
        return np.asarray(np.linalg.lstsq(rows, np.append(y, np.zeros(self.dimension)))[0])


@dataclass(frozen=True)
class _LinearClassifier(Shipped):
    """x ~ N(0, I), and y = 1 with probability sigmoid(3·x·β), ‖β‖ = 1, under the 0–1 loss."""

    dimension: int = setting(_DIMENSION, 5)

    def learner(self) -> Learner:
        return Learner(
            self.draw,
            self.fit,
            loss=lambda w, points: (points[0] @ w > 0) != points[1],
            loss_range=(0, 1),
            predict=lambda w, points: points[0] @ w > 0,
            weights=lambda w: w,
            exchangeable=True,
            noiseless=True,
            fits=2000,
        )

    def draw(self, count: int, rng: np.random.Generator) -> Labelled:
        x, signal = _inputs(count, self.dimension, rng)
        return x, (rng.random(count) < special.expit(3 * signal)).astype(float)

    @abstractmethod
    def fit(self, points: Labelled, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class Logistic(_LinearClassifier):
    """Logistic regression on synthetic data: it minimises Σ log loss + penalty·‖w‖²/2."""

    penalty: float = setting(number("from 1e-6 to 1e6", lambda value: 1e-6 <= value <= 1e6), 1.0)

    def fit(self, points: Labelled, rng: np.random.Generator) -> Array:
        x, y = points
        start = np.zeros(self.dimension)

        def objective(w: Array) -> float:
            return float(np.logaddexp(0, x @ w).sum() - y @ x @ w + self.penalty * w @ w / 2)

        def gradient(w: Array) -> Any:
            return x.T @ (special.expit(x @ w) - y) + self.penalty * w

        def hessian(w: Array) -> Any:
            p = special.expit(x @ w)
            return (x.T * p * (1 - p)) @ x + self.penalty * np.eye(self.dimension)

        if self.dimension <= _FEW_WEIGHTS:
            return np.asarray(optimize.root(gradient, start, jac=hessian).x)
        return np.asarray(optimize.minimize(objective, start, jac=gradient, **_L_BFGS).x)


@dataclass(frozen=True)
class NoisyLogistic(Logistic):
    """`Logistic`, with N(0, noise²) added to each weight."""

    noise: float = setting(_SCALE, 0.0)

    def learner(self) -> Learner:
        # Through the parent class, so that at no noise its stored fits keep their key.
        noiseless = Logistic(self.dimension, self.penalty).learner()
        return replace(noiseless, output_noise=self.noise)


@dataclass(frozen=True)
class _Location(Shipped):
    """Estimates the centre of Z ~ N(0, I) coordinate by coordinate, under absolute loss."""

    noise: float = setting(_SCALE, 0.1)
    dimension: int = setting(_DIMENSION, 1)

    def learner(self) -> Learner:
        return Learner(
            draw=lambda count, rng: rng.normal(size=(count, self.dimension)),
            fit=self.fit,
            loss=lambda w, z: np.abs(z - w).mean(1),
            loss_range=(0, math.inf),
            weights=lambda w: w,
            exchangeable=True,
            noiseless=True,
            fits=2000,
            output_noise=self.noise,
        )

    def fit(self, z: Array, rng: np.random.Generator) -> Array:
        cut = self.cut(len(z))
        return np.asarray(np.sort(z, axis=0)[cut : len(z) - cut].mean(0))

    @abstractmethod
    def cut(self, n: int) -> int:
        """How many of `n` points to leave out at each end."""


@dataclass(frozen=True)
class Median(_Location):
    """The median of Gaussian points, plus noise."""

    def cut(self, n: int) -> int:
        return (n - 1) // 2


@dataclass(frozen=True)
class TrimmedMean(_Location):
    """The mean of Gaussian points without the share `trim` at each end, plus noise."""

    trim: float = setting(number("from 0 to under 0.5", lambda value: 0 <= value < 0.5), 0.2)

    def cut(self, n: int) -> int:
        return int(self.trim * n)


@dataclass(frozen=True)
class RandomFeatures(Shipped):
    """Ridge regression on random Fourier features (Rahimi and Recht, 2007), plus noise.

    x ~ N(0, 1) and y = sin(2x) + N(0, 0.25), under squared loss. The `dimension` features are
    drawn once, and are the same in every fit.
    """

    noise: float = setting(_SCALE, 0.1)
    dimension: int = setting(_DIMENSION, 5)
    penalty: float = setting(POSITIVE, 1.0)

    def learner(self) -> Learner:
        draws = generator("random features").random((self.dimension, 2))
        frequencies, phases = 2 * special.ndtri(draws[:, 0]), 2 * np.pi * draws[:, 1]
        ridge = self.penalty * np.eye(self.dimension)

        def embedded(x: Array) -> Array:
            return np.asarray(math.sqrt(2) * np.cos(x[:, None] * frequencies + phases))

        def draw(count: int, rng: np.random.Generator) -> Labelled:
            x = rng.normal(size=count)
            return x, np.sin(2 * x) + rng.normal(0, 0.5, count)

        def fit(points: Labelled, rng: np.random.Generator) -> Array:
            x = embedded(points[0])
            return np.linalg.solve(x.T @ x + ridge, points[1] @ x)

        return Learner(
            draw,
            fit,
            loss=lambda w, points: (embedded(points[0]) @ w - points[1]) ** 2,
            loss_range=(0, math.inf),
            predict=lambda w, points: embedded(points[0]) @ w,
            weights=lambda w: w,
            exchangeable=True,
            noiseless=True,
            fits=2000,
            output_noise=self.noise,
        )


@dataclass(frozen=True)
class Sgld(_LinearClassifier):
    """Stochastic gradient Langevin dynamics (Welling and Teh, 2011) on the log loss.

    Each step takes a minibatch's gradient, clips it to length 1, and adds N(0, noise²).
    """

    noise: float = setting(_SCALE, 0.1)
    rate: float = setting(POSITIVE, 0.5)
    steps: int = setting(whole(1, 100_000), 50)
    batch: int = setting(whole(1, 1000), 10)

    def learner(self) -> Learner:
        limit = self.information_limit()
        return replace(super().learner(), noiseless=not self.noise, proven=lambda n: {"MI": limit})

    def fit(self, points: Labelled, rng: np.random.Generator) -> Array:
        x, y = points
        w = np.zeros(self.dimension)
        for _ in range(self.steps):
            rows = rng.integers(len(y), size=self.batch)
            gradient = (special.expit(x[rows] @ w) - y[rows]) @ x[rows] / self.batch
            gradient /= max(1.0, math.sqrt(gradient @ gradient))
            w += rng.normal(0, self.noise, self.dimension) - self.rate * gradient
        return w

    def information_limit(self) -> float:
        """Each step is a Gaussian channel of limited power (Pensia, Jog and Loh)."""
        if self.noise < 1e-100:
            return math.inf
        power = self.rate**2 / (self.dimension * self.noise**2)
        return self.steps * self.dimension / 2 * math.log1p(power)


@dataclass(frozen=True)
class DigitsMlp(Shipped):
    """A one-hidden-layer network that classifies scikit-learn's 8 × 8 digits.

    It is trained by full-batch Adam, and judged by the 0–1 loss.
    """

    width: int = setting(whole(1, 4096), 32)
    steps: int = setting(whole(1, 100_000), 100)
    rate: float = setting(POSITIVE, 0.01)

    def learner(self) -> Learner:
        images, labels = _digits()
        return Learner(
            draw=lambda count, rng: rng.choice(len(labels), count, replace=False),
            fit=self.fit,
            loss=lambda network, rows: _classify(network, rows) != labels[rows],
            loss_range=(0, 1),
            predict=_classify,
            weights=lambda network: np.concatenate(
                [values.detach().numpy().ravel() for values in network.parameters()]
            ),
            features=lambda rows: (images[rows], labels[rows]),
            exchangeable=True,
            table_rows=len(labels),
            fits=150,
        )

    def fit(self, rows: TableRows, rng: np.random.Generator) -> Any:
        import torch
        from torch import nn

        torch.manual_seed(int(rng.integers(2**63)))
        x, y = (torch.from_numpy(part[rows]) for part in _digits())
        network = nn.Sequential(nn.Linear(64, self.width), nn.ReLU(), nn.Linear(self.width, 10))
        optimiser = torch.optim.Adam(network.parameters(), self.rate)
        for _ in range(self.steps):
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(x), y))
            optimiser.step()
        return network


def _inputs(count: int, dimension: int, rng: np.random.Generator) -> Labelled:
    """x, and x·β."""
    x = rng.normal(size=(count, dimension))
    return x, x.sum(1) / math.sqrt(dimension)


@cache
def _digits() -> tuple[Array, TableRows]:
    from sklearn.datasets import load_digits  # type: ignore[import-untyped]

    images, labels = load_digits(return_X_y=True)
    return (images / 16).astype(np.float32), labels


def _classify(network: Any, rows: TableRows) -> Any:
    import torch

    return network(torch.from_numpy(_digits()[0][rows])).argmax(1).numpy()


# A user's may be a learner, an estimator, or a function that makes either.
LEARNERS: Registry[Any] = Registry(
    "learner",
    object,
    {
        "gaussian-mean": Mean,
        "median": Median,
        "trimmed-mean": TrimmedMean,
        "ridge": Ridge,
        "random-features": RandomFeatures,
        "logistic": NoisyLogistic,
        "sgld": Sgld,
        "mlp": DigitsMlp,
    },
)
