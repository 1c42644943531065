"""The candidates for an exchangeable learner: critics that read its training points as a set."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.auto.network import train_folds
from studyrun.estimators.preprocessing import standardise
from studyrun.estimators.set_critics import SetCritic
from studyrun.estimators.sides import Flags, Side
from studyrun.seeds import derive_seed
from studyrun.tasks.base import Array
from studyrun.tasks.given import GivenLearner

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial. Larger networks overfit the few thousand rows that a learner gives.
_WIDTH, _DEPTH = 16, 1
# Both in median absolute deviations, of which a Gaussian's standard deviation is 1.48.
_HEAVY_SPREAD, _BULK = 2.5, 3.0


def set_networks(
    points: Array, w: Side, folds: Folds, knobs: Recipe, seed: int
) -> Iterator[Candidate]:
    """The `sorted` and the `deep-sets` critic. Points of one column need only be sorted.

    Args:
        points: (rows, points, columns), the training sets. For CMI, the ghosts' rows follow.
        w: the weights.
        folds, knobs, seed: as for `network`.
    """
    rows, count, columns = points.shape
    task = GivenLearner(point_columns=columns, exchangeable=True)
    # One scale for all the points, or their order would matter.
    views = {"": (points.reshape(-1, columns), w.values)}
    if any(_heavy_tailed(side).any() for side in views[""]):
        views[", tails drawn in"] = _drawn_in(views[""][0]), _drawn_in(w.values)
    for note, name in product(views, ["sorted"] if columns == 1 else ["sorted", "deep-sets"]):
        x, y = (torch.from_numpy(standardise(side)).float() for side in views[note])
        x = x.reshape(rows, -1)
        recipe = knobs.replace(
            method="neural", critic=name, activation="silu", width=_WIDTH, depth=_DEPTH
        )
        critic, weights = train_folds(x, y, folds, recipe, partial(derive_seed, seed, name), task)
        assert isinstance(critic, SetCritic)
        critics = [partial(_scores, critic, of_fold) for of_fold in weights]
        by_mask = [partial(_scores_by_mask, critic, of_fold) for of_fold in weights]
        origins = np.arange(count * columns)
        yield Candidate(f"{name} network{note}", x, y, critics, origins, mask_critics=by_mask)


def _robust_scores(values: Array) -> Array:
    """Each value's distance from its column's median, in median absolute deviations."""
    centred = standardise(values)
    centred -= np.median(centred, 0)
    spread = np.median(np.abs(centred), 0)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def _heavy_tailed(values: Array) -> Flags:
    return np.asarray(_robust_scores(values).std(0) > _HEAVY_SPREAD)


def _drawn_in(values: Array) -> Array:
    """An increasing map of the heavy-tailed columns, which leaves their bulk nearly straight."""
    return np.where(_heavy_tailed(values), np.arcsinh(_robust_scores(values) / _BULK), values)


def _scores(critic: SetCritic, weights: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    columns = critic.task.point_columns
    points = x.reshape(1, -1, x.shape[-1] // columns, columns)
    g, h = critic.embed(weights, points, y.reshape(1, -1, y.shape[-1]))
    return h.view(*y.shape[:-1], -1) @ g.view(*x.shape[:-1], -1).mT


def _scores_by_mask(
    critic: SetCritic,
    weights: list[Tensor],
    selected: Tensor,
    ghost: Tensor,
    y: Tensor,
    swaps: Tensor,
) -> Tensor:
    points = torch.cat([ghost, selected], 1).view(1, len(y), -1, critic.task.point_columns)
    masks = swaps[:, None].to(points.dtype).expand(1, -1, len(y), -1)
    return critic.score_masks(weights, points, y[None], masks)[0]
