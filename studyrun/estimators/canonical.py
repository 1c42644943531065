"""Canonical correlations, and the information between Gaussians that have them.

Rows are on the last axis but one. Any axes before it are independent fits.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from studyrun.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

# Directions with less than this share of the largest variance only repeat other columns.
_NEGLIGIBLE = 1e-12
LARGEST_CORRELATION = 1 - 1e-9
_SIGMAS = 3  # of a clear difference


class Canonical(NamedTuple):
    """A fitted canonical correlation analysis of X and Y (Hotelling, 1936)."""

    x_mean: Tensor
    y_mean: Tensor
    x_axes: Tensor  # (x − mean) @ axes has unit variance, and uncorrelated columns
    y_axes: Tensor
    correlations: Tensor  # largest first
    rows: int
    x_rank: Tensor
    y_rank: Tensor

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> Canonical:
        """Fit x of shape (..., rows, x columns) and y of shape (..., rows, y columns)."""
        x, y = x.double(), y.double()
        x_mean, y_mean = x.mean(-2, keepdim=True), y.mean(-2, keepdim=True)
        x, y, rows = x - x_mean, y - y_mean, x.shape[-2]
        (of_x, x_rank), (of_y, y_rank) = whitener(x.mT @ x / rows), whitener(y.mT @ y / rows)
        cross = (of_x.mT @ (x.mT @ y / rows) @ of_y).nan_to_num()
        left, correlations, right = torch.linalg.svd(cross, full_matrices=False)
        correlations = correlations.clamp(max=LARGEST_CORRELATION)
        return cls(x_mean, y_mean, of_x @ left, of_y @ right.mT, correlations, rows, x_rank, y_rank)

    @property
    def shrunk(self) -> Tensor:
        """The canonical correlations, shrunk to about what they would be on new data.

        A correlation that chance alone could produce becomes 0.
        """
        x_share, y_share = (rank[..., None] / self.rows for rank in (self.x_rank, self.y_rank))
        first, second = (x_share * (1 - y_share)).sqrt(), (y_share * (1 - x_share)).sqrt()
        squares, spare = self.correlations.square(), 1 - x_share - y_share
        # Chance alone spreads the squares between these two ends (Wachter's law).
        over_top, over_bottom = squares - (first + second) ** 2, squares - (first - second) ** 2
        kept = (over_top * over_bottom / squares).sqrt() / spare
        return kept.minimum(self.correlations).where((over_top > 0) & (spare > 0), 0)

    @property
    def information(self) -> float:
        """The Gaussian mutual information −½ Σ log(1 − ρ²) of a single fit, in nats."""
        return -0.5 * float((-self.correlations.square()).log1p().sum())

    @property
    def overfit(self) -> float:
        """The exact upward bias of `information` on Gaussian data, in nats.

        It follows from the mean log-determinant of a Wishart matrix.
        """
        x_rank, y_rank = int(self.x_rank), int(self.y_rank)
        if x_rank + y_rank >= self.rows:
            return math.inf
        freedom = self.rows - 1 - torch.arange(y_rank, dtype=torch.float64)
        return 0.5 * float(((freedom / 2).digamma() - ((freedom - x_rank) / 2).digamma()).sum())

    def exceeds(self, part: Canonical) -> bool:
        """Whether it shows clearly more information than a fit to part of the same columns."""
        by_chance = max(0.0, self.overfit - part.overfit)
        spread = math.sqrt(by_chance / self.rows)
        return self.information - part.information > by_chance + _SIGMAS * spread

    def variates(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Project x and y onto their canonical axes. Each result is (..., rows, axes)."""
        return (x - self.x_mean) @ self.x_axes, (y - self.y_mean) @ self.y_axes


def whitener(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Return the ZCA whitening matrix of a covariance matrix, and the covariance's rank.

    That matrix is the symmetric inverse square root, which changes the columns least.
    """
    variances, axes = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0))
    real = variances > _NEGLIGIBLE * variances[..., -1:]
    return (axes * variances.rsqrt().where(real, 0)[..., None, :]) @ axes.mT, real.sum(-1)


def gaussian_factors(
    u: Tensor, v: Tensor, angles: Tensor, u_term: Tensor | float = 0, v_term: Tensor | float = 0
) -> tuple[Tensor, Tensor]:
    """Write the pointwise mutual information (PMI) of Gaussians as an inner product.

    Args:
        u, v: Standard Gaussian values, of shape (..., rows, axes).
        angles: On each axis, u and v have the correlation tanh(angle).
        u_term, v_term: Terms to add to the PMI: numbers, or of shape (..., rows, 1).

    Returns:
        g(u) and h(v), each of shape (..., rows, axes + 2), with g·h = PMI + u_term + v_term.
    """
    sinh, cosh = angles.sinh(), angles.cosh()
    of_u = u_term + (cosh.log() - 0.5 * (sinh * u).square()).sum(-1, keepdim=True)
    of_v = v_term - 0.5 * (sinh * v).square().sum(-1, keepdim=True)
    return (
        torch.cat([u * (sinh * cosh), of_u, torch.ones_like(of_u)], -1),
        torch.cat([v, torch.ones_like(of_v), of_v], -1),
    )
