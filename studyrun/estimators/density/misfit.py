"""Checks on a density model: has it invented information, or missed some?"""

import math

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.canonical import whitener
from studyrun.estimators.contrasts import Contrasts
from studyrun.estimators.density.models import Model

# All chosen by trial.
_MOST_COLUMNS = 4  # in more, eight times the rows bring the neighbours hardly nearer
_CHECKED_ROWS = 100
_THINNING = 8
_MOST_REAL_ROWS, _NEIGHBOURS, _SIGMAS = 1000, 5, 3
_SHRINKING = 0.5  # of a residual, from a thinned sample to all rows
_ROUNDING = 1e-5  # of columns whose scale is near 1


def is_refuted(contrasts: Contrasts) -> bool:
    """Whether negatives score higher than they could if the scores were the true PMI.

    The true e^PMI has a mean of 1 over negatives. So for their average Z, E max(0, log Z) is at
    most 1/e, since log z ≤ z/e. A model that takes clusters or bends for information fails this.
    """
    excess = (contrasts.log_sum - math.log(contrasts.negatives)).clamp(min=0)
    return not bool(excess.mean() <= 1 / math.e)


def may_be_exact(model: Model) -> bool:
    """Whether, in any block, one side may be an exact function of the other."""
    split = model.x.points.shape[1]
    for columns, _ in model.blocks:
        x = model.x.points[:, columns[columns < split]]
        y = model.y.points[:, columns[columns >= split] - split]
        if _may_be_a_function(x, y) or _may_be_a_function(y, x):
            return True
    return False


def _may_be_a_function(source: Tensor, target: Tensor) -> bool:
    """Whether a column of `target` may be an exact function of `source`, so that MI is infinite.

    A local linear fit misses by the noise however near its neighbours are. If it misses by less
    among more rows, or not at all, the rows have not reached any noise.

    Args:
        source, target: (rows, columns), with the rows in random order.
    """
    if not 0 < source.shape[1] <= _MOST_COLUMNS or not target.shape[1]:
        return False
    others = len(source) - _CHECKED_ROWS
    fine, coarse = (_residuals(source, target, rows) for rows in (others, others // _THINNING))
    return bool((fine < (_SHRINKING * coarse).clamp(min=_ROUNDING)).any())


def _residuals(source: Tensor, target: Tensor, rows: int) -> Tensor:
    """(target's columns,): the median miss at the last rows, by neighbours among the first."""
    places, count = source[-_CHECKED_ROWS:], min(rows, 2 * source.shape[1] + 3)
    nearest = torch.cdist(places, source[:rows]).topk(count, largest=False).indices
    design = torch.nn.functional.pad(source[nearest] - places[:, None], (1, 0), value=1.0)
    predicted = torch.linalg.lstsq(design, target[nearest]).solution[:, 0]
    misses: Tensor = (predicted - target[-_CHECKED_ROWS:]).abs().median(0).values
    return misses


def is_told_apart(model: Model, rng: np.random.Generator) -> bool:
    """Whether held-out rows can be told from rows that are drawn from the model.

    If it fits, half of a row's nearest neighbours are of its own kind (Schilling, 1986). Distances
    are in units of the model's scatter, so that the thin directions, which hold the information,
    count as much as any.
    """
    real = torch.cat([model.x.points, model.y.points], 1)[model.learned :][:_MOST_REAL_ROWS]
    points = torch.cat([real, real])
    for columns, mixture in model.blocks:
        both = torch.cat([real[:, columns], mixture.sample(len(real), rng)])
        scatter = (mixture.log_weights.exp()[:, None, None] * mixture.scatters).sum(0)
        points[:, columns] = both @ whitener(scatter)[0]
    nearest = torch.cdist(points, points).topk(1 + _NEIGHBOURS, largest=False).indices[:, 1:]
    is_real = torch.arange(len(points)) < len(real)
    alike = float((is_real[nearest] == is_real[:, None]).double().mean())
    # Neighbours are often mutual, which at most doubles the variance of a share.
    return bool(alike > 0.5 + _SIGMAS * (2 * 0.25 / nearest.numel()) ** 0.5)
