"""Mixtures of Student distributions, whose marginals are again such mixtures.

Shapes
    K  components
    D  columns
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.time_limit import out_of_time

# All chosen by trial. The last freedom is a Gaussian's, in effect.
_FREEDOMS = (0.7, 1.0, 1.4, 2.0, 3.0, 4.5, 7.0, 12.0, 25.0, 60.0, 200.0, 1e4)
_MOST_ITERATIONS = 40
_SETTLED = 1e-3  # nats a row, an iteration
_ROWS_A_COLUMN = 5  # of each component, on average
_LEAST_VARIANCE = 1e-10  # a float32 column is no more exact than about this
_VALUES_A_BLOCK = 2**19


@dataclass(frozen=True)
class StudentMixture:
    """A mixture of multivariate Student distributions with one number of degrees of freedom."""

    log_weights: Tensor  # (K,)
    means: Tensor  # (K, D)
    scatters: Tensor  # (K, D, D)
    freedom: float

    def __len__(self) -> int:
        return len(self.means)

    @property
    def is_flat(self) -> bool:
        """Whether a component has no thickness in some direction, as far as rounding can tell."""
        return bool(torch.linalg.eigvalsh(self.scatters).min() < 10 * _LEAST_VARIANCE)

    def marginal(self, columns: Tensor) -> "StudentMixture":
        """Return the distribution of the numbered columns."""
        scatters = self.scatters[:, columns][:, :, columns]
        return StudentMixture(self.log_weights, self.means[:, columns], scatters, self.freedom)

    def sample(self, rows: int, rng: np.random.Generator) -> Tensor:
        """Draw (rows, D) points."""
        chances = self.log_weights.softmax(0).numpy()
        components = torch.from_numpy(rng.choice(len(self), rows, p=chances))
        scales = np.sqrt(self.freedom / rng.chisquare(self.freedom, (rows, 1)))
        points = torch.from_numpy(scales * rng.standard_normal((rows, self.means.shape[1])))
        for component, root in enumerate(torch.linalg.cholesky_ex(self.scatters).L):
            points[components == component] @= root.T
        return points + self.means[components]

    def log_density(self, points: Tensor) -> Tensor:
        """Return (rows,) log densities of (rows, D) points."""
        radii, constants = self.radii(points)
        logits = constants + _log_kernel(radii, self.freedom, points.shape[1])
        largest = logits.amax(0)
        return largest + logits.sub_(largest).clamp_(min=-30).exp_().sum(0).log()

    def radii(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return (K, rows) squared Mahalanobis distances, and (K, 1) log weights over volumes."""
        root = torch.linalg.cholesky_ex(self.scatters).L
        inverse = torch.linalg.solve_triangular(root, torch.eye(root.shape[1]), upper=False)
        shifts = -(inverse @ self.means[..., None]).flatten(0, 1).to(points)
        stacked = inverse.flatten(0, 1).to(points)
        radii = [
            torch.addmm(shifts, stacked, block.T).square_().view(*self.means.shape, -1).sum(1)
            for block in torch.split(points, max(1, _VALUES_A_BLOCK // len(stacked)))
        ]
        constants = self.log_weights - root.diagonal(dim1=1, dim2=2).log().sum(1)
        return torch.cat(radii, 1), constants[:, None].to(points)


def _log_kernel(radii: Tensor, freedom: float, columns: int) -> Tensor:
    half = (freedom + columns) / 2
    constant = math.lgamma(half) - math.lgamma(freedom / 2)
    constant -= columns / 2 * math.log(freedom * math.pi)
    return (radii / freedom).log1p_().mul_(-half).add_(constant)


def student_mixtures(points: Tensor, most: int) -> Iterator[StudentMixture]:
    """Fit 1, 2, 4, … and at most `most` components by EM (Peel and McLachlan, 2000).

    Each fit starts from the last, with every component cut in two across its longest axis.

    Args:
        points: (rows, D), float64, with each column centred and of a scale near 1.
        most: Fewer components are fitted where the rows are too few for their scatter matrices.
    """
    rows, columns = points.shape
    # Far rows start with little weight, or heavy tails would swamp the first scatter matrix.
    weights = 1 / (1 + points.square().mean(1))[None]
    mixture, shares = _fitted(points, torch.ones_like(weights), weights)
    yield mixture
    while 2 * len(mixture) <= min(most, rows / (_ROWS_A_COLUMN * columns)) and not out_of_time():
        axes = torch.linalg.eigh(mixture.scatters).eigenvectors[..., -1]
        above = axes @ points.T > (axes * mixture.means).sum(1, keepdim=True)
        halves = torch.cat([shares * above, shares * ~above])
        weights = _weights(mixture.radii(points)[0], mixture.freedom, columns).repeat(2, 1)
        mixture, shares = _fitted(points, halves, weights)
        yield mixture


def _weights(radii: Tensor, freedom: float, columns: int) -> Tensor:
    return (freedom + columns) / (freedom + radii)


def _fitted(points: Tensor, shares: Tensor, weights: Tensor) -> tuple[StudentMixture, Tensor]:
    """EM from each row's (K, rows) shares in the components, and its weights in them."""
    columns, likelihood = points.shape[1], -math.inf
    for _ in range(_MOST_ITERATIONS):
        log_weights = ((shares.sum(1) + 1e-3) / len(points)).log()
        means, scatters = _moments(points, shares * weights)
        radii, constants = StudentMixture(log_weights, means, scatters, 0).radii(points)
        own = (radii * shares).sum(0)
        freedom = max(_FREEDOMS, key=lambda each: float(_log_kernel(own, each, columns).sum()))
        logits = constants + _log_kernel(radii, freedom, columns)
        largest = logits.amax(0)
        # Clamped, since denormal numbers would slow the next products many times over.
        shares = logits.sub_(largest).clamp_(min=-30).exp_()
        total = shares.sum(0)
        shares, weights = shares.div_(total), _weights(radii, freedom, columns)
        before, likelihood = likelihood, float((largest + total.log()).mean())
        if not abs(likelihood - before) > _SETTLED or out_of_time():
            break
    return StudentMixture(log_weights, means, scatters, freedom), shares


def _moments(points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each component's mean and scatter matrix, from (K, rows) weights."""
    columns = points.shape[1]
    totals = weights.sum(1)[:, None, None]
    means = weights @ points / totals[:, 0]
    if columns <= len(weights):  # all the products at once take less work
        products = (points[:, :, None] * points[:, None]).flatten(1)
        squares = (weights @ products).view(-1, columns, columns)
    else:
        squares = torch.stack([(points.T * of_rows) @ points for of_rows in weights])
    scatters = squares - totals * means[:, :, None] * means[:, None]
    # Each is shrunk as if it held a few more rows, with the spread of a typical one.
    prior = 1 + columns / 20
    typical = scatters.sum(0) / totals.sum()
    scatters = (scatters + prior * typical) / (totals + prior)
    return means, scatters + _LEAST_VARIANCE * torch.eye(columns)
