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


class Canonical(NamedTuple):
    """The canonical correlation analysis of two sides (Hotelling, 1936)."""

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
        """About what each pair of axes keeps on new rows: nothing, if chance could give as much."""
        x_share, y_share = (rank[..., None] / self.rows for rank in (self.x_rank, self.y_rank))
        first, second = (x_share * (1 - y_share)).sqrt(), (y_share * (1 - x_share)).sqrt()
        squares, spare = self.correlations.square(), 1 - x_share - y_share
        # Chance alone spreads the squares between these two ends (Wachter's law).
        over_top, over_bottom = squares - (first + second) ** 2, squares - (first - second) ** 2
        kept = (over_top * over_bottom / squares).sqrt() / spare
        return kept.minimum(self.correlations).where((over_top > 0) & (spare > 0), 0)

    @property
    def information(self) -> float:
        """Of one fit, by the plain Gaussian formula."""
        return -0.5 * float((-self.correlations.square()).log1p().sum())

    @property
    def overfit(self) -> float:
        """The formula's exact bias on Gaussian rows, from the mean log-determinant of a Wishart."""
        x_rank, y_rank = int(self.x_rank), int(self.y_rank)
        if x_rank + y_rank >= self.rows:
            return math.inf
        freedom = self.rows - 1 - torch.arange(y_rank, dtype=torch.float64)
        return 0.5 * float(((freedom / 2).digamma() - ((freedom - x_rank) / 2).digamma()).sum())

    def variates(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The rows along each side's canonical axes: two tensors of shape (..., rows, axes)."""
        return (x - self.x_mean) @ self.x_axes, (y - self.y_mean) @ self.y_axes


def whitener(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """The symmetric inverse root, which moves the columns least, and the rank."""
    variances, axes = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0))
    real = variances > _NEGLIGIBLE * variances[..., -1:]
    return (axes * variances.rsqrt().where(real, 0)[..., None, :]) @ axes.mT, real.sum(-1)


def gaussian_factors(
    u: Tensor, v: Tensor, angles: Tensor, u_term: Tensor | float = 0, v_term: Tensor | float = 0
) -> tuple[Tensor, Tensor]:
    """Vectors whose inner product is the PMI of standard Gaussians with correlations tanh(angles).

    The two terms are added to it.
    """
    sinh, cosh = angles.sinh(), angles.cosh()
    of_u = u_term + (cosh.log() - 0.5 * (sinh * u).square()).sum(-1, keepdim=True)
    of_v = v_term - 0.5 * (sinh * v).square().sum(-1, keepdim=True)
    return (
        torch.cat([u * (sinh * cosh), of_u, torch.ones_like(of_u)], -1),
        torch.cat([v, torch.ones_like(of_v), of_v], -1),
    )
