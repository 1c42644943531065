"""Finds the few columns that plainly depend on the other side, among many that may not."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from studyrun.estimators.canonical import Canonical
from studyrun.estimators.sides import Side

# All chosen by trial.
_WAVES = 6  # cosines of a column's ranks
_FALSE_ALARMS = 1e-4  # so rare that using every row here flatters no held-out score
_MOST_PAIRS = 300_000


def screened(x: Side, y: Side, rows: int) -> tuple[Side, Side] | None:
    """Both sides with only the columns that show a dependence in the first `rows` rows.

    None if that is all of the columns, or none of them, or if the others matter together.
    """
    pairs = len(x.levels) * len(y.levels)
    if not 1 < pairs <= _MOST_PAIRS:
        return None
    products = (_basis(x, rows).T @ _basis(y, rows)).square() * rows
    squares = products.view(len(x.levels), _WAVES, -1, _WAVES)
    strong = torch.zeros(len(x.levels), len(y.levels), dtype=torch.bool)
    for waves in (1, 2, _WAVES):
        chance = float(special.chdtri(waves**2, _FALSE_ALARMS / (3 * pairs)))
        strong |= squares[:, :waves, :, :waves].sum((1, 3)) > chance
    kept = [strong.any(axis).nonzero().flatten().tolist() for axis in (1, 0)]
    if not kept[0] or len(kept[0]) * len(kept[1]) == pairs:
        return None
    few = x.only(kept[0]), y.only(kept[1])
    # Many weak relations can add up to much, though no pair of columns shows one.
    whole, part = (Canonical.of(u.scores[:rows], v.scores[:rows]) for u, v in ((x, y), few))
    return None if whole.exceeds(part) else few


def _basis(side: Side, rows: int) -> Tensor:
    """Orthonormal for each column, and 0 where it has too few values for another wave."""
    places = torch.from_numpy((side.ranks[:rows].T + 1) / np.float32(2 * len(side.ranks))).float()
    waves = (torch.pi * places[..., None] * torch.arange(1, _WAVES + 1)).cos()
    basis, sizes = torch.linalg.qr(waves - waves.mean(1, keepdim=True))
    real = sizes.diagonal(dim1=1, dim2=2).abs() > 1e-3 * rows**0.5
    return torch.permute(basis * real[:, None], (1, 0, 2)).flatten(1)
