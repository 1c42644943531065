"""Invertible maps of one side that need no training, and bring it closer to a Gaussian.

Each learns from the first `learned` rows, and is applied to all of them.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from studyrun.estimators.canonical import whitener

# All chosen by trial.
_KNOT_SPACING = 0.4  # in normal scores
_MOST_ICA_STEPS = 60
_ICA_SETTLED = 1e-5


class Mapped(NamedTuple):
    """A side after a map. The Jacobian makes likelihoods comparable between maps."""

    points: Tensor  # (rows, columns), float64
    log_jacobian: Tensor  # (rows,), log |det ∂points/∂given|
    name: str


def as_given(points: Tensor) -> Mapped:
    """Centre and scale each column by its quantiles, which heavy tails do not upset."""
    low, middle, high = np.quantile(points.numpy(), [0.16, 0.5, 0.84], axis=0)
    scales = torch.from_numpy(np.where(high > low, (high - low) / 2, points.numpy().std(0)))
    log_jacobian = -scales.log().sum().expand(len(points))
    return Mapped((points - torch.from_numpy(middle)) / scales, log_jacobian, "raw")


def gaussianised(side: Mapped, learned: int) -> Mapped:
    """Give each column a standard Gaussian distribution, by a smooth increasing map."""
    top = float(special.ndtri(1 - 1 / learned))
    scores = np.linspace(-top, top, round(2 * top / _KNOT_SPACING))
    # After asinh, straight lines will do beyond the outermost knots, however heavy the tails.
    columns = side.points.asinh().numpy().T
    log_jacobian = side.log_jacobian - 0.5 * side.points.square().log1p().sum(1)
    mapped = np.empty_like(columns)
    for place, column in enumerate(columns):
        quantiles = np.quantile(np.sort(column[:learned]), special.ndtr(scores))
        knots, which = np.unique(quantiles, return_inverse=True)
        if len(knots) < 2:
            mapped[place] = column
            continue
        heights = np.bincount(which, scores) / np.bincount(which)
        spline, inside = PchipInterpolator(knots, heights), column.clip(knots[0], knots[-1])
        outer_slope = np.ptp(heights) / np.ptp(knots)
        mapped[place] = spline(inside) + outer_slope * (column - inside)
        slopes = np.where(inside == column, spline(inside, 1), outer_slope)
        log_jacobian = log_jacobian + torch.from_numpy(slopes).clamp(min=1e-3).log()
    return Mapped(torch.from_numpy(mapped.T.copy()), log_jacobian, "ranks")


def unmixed(side: Mapped, learned: int, rng: np.random.Generator) -> Mapped:
    """Undo a linear mixing by FastICA (Hyvärinen, 1999), and then Gaussianise each source."""
    centred = side.points - side.points[:learned].mean(0)
    whitening = whitener(centred[:learned].T @ centred[:learned] / learned)[0]
    white = (centred[:learned] @ whitening).float()
    rotation = _orthogonal(torch.from_numpy(rng.standard_normal(whitening.shape)).float())
    for _ in range(_MOST_ICA_STEPS):
        squashed = (white @ rotation).tanh_()
        step = white.T @ squashed / learned - rotation * (1 - squashed.square_().mean(0))
        before, rotation = rotation, _orthogonal(step)
        if (before * rotation).sum(0).abs().min() > 1 - _ICA_SETTLED:
            break
    unmixing = whitening @ rotation.double()
    log_jacobian = side.log_jacobian + torch.linalg.slogdet(unmixing).logabsdet
    sources = gaussianised(Mapped(centred @ unmixing, log_jacobian, ""), learned)
    return sources._replace(name="unmixed")


def _orthogonal(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix)
    nearest: Tensor = left @ right
    return nearest
