"""The neural candidate: the quadratic critic, fitted by the one trainer."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.auto.sides import Side
from studyrun.estimators.critics import Bilinear
from studyrun.estimators.devices import choose_device
from studyrun.estimators.estimator import Layout
from studyrun.estimators.training.trainer import Fit, train_critics
from studyrun.seeds import derive_seed
from studyrun.tasks import Pairs
from studyrun.tasks.given import Given

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial.
_STOP_SHARE = 0.125  # of the training rows, kept back for early stopping
_FEWEST_STEPS = 8  # an epoch
_USUAL_ROWS = 1500  # past these, the batch grows as their square root


def network(
    x: Side, y: Side, view: str, activation: str, folds: Folds, knobs: Recipe, seed: int
) -> Candidate:
    """A network for each fold, trained by InfoNCE (van den Oord et al., 2018).

    Args:
        x, y: the sides.
        view: "raw" or "ranks".
        activation: of the hidden layers.
        folds: which rows each network learns from.
        knobs: a recipe whose method is `auto`, which sets the network's size and training.
        seed: of the initial weights and the batches.
    """
    u, v = _inputs(x, view), _inputs(y, view)
    pairs, training = Pairs(u.numpy(), v.numpy()), folds.training().numpy()
    stopping = max(2, round(_STOP_SHARE * training.shape[1]))
    # A network that stopped on groups that it also trains on would learn them by heart.
    trained = training.shape[1] - (stopping if folds.groups is None else folds.validation_rows)
    fits = [
        Fit(derive_seed(seed, view, fold), [pairs.take(rows[:trained])], pairs.take(rows[trained:]))
        for fold, rows in enumerate(training)
    ]
    recipe = knobs.replace(
        method="neural", variant="infonce", critic="quadratic", activation=activation
    )
    grown = (knobs.batch_size or trained) * max(1, trained / _USUAL_ROWS) ** 0.5
    batch = max(2, min(round(grown), trained // _FEWEST_STEPS))
    layout = Layout(folds.fitted, None, folds.count, batch, batch - 1, batch - 1)
    stack = train_critics(fits, Given(), recipe, layout, choose_device())
    [critic] = stack.parts
    assert isinstance(critic, Bilinear)
    critics = [
        partial(_scores, critic, [weight[fold, None].detach().cpu() for weight in stack.weights])
        for fold in range(folds.count)
    ]
    origins = np.r_[x.origins[~x.nominal], x.origins.repeat(x.levels)]
    return Candidate(f"{activation} network of {view}", u, v, critics, origins)


def _inputs(side: Side, view: str) -> Tensor:
    ordered = side.view(view, ~side.nominal).float()
    return torch.cat([ordered, side.indicators(side.labels)], 1)


def _scores(critic: Bilinear, weights: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    g, h = critic.embed(weights, *(side.reshape(1, -1, side.shape[-1]) for side in (x, y)))
    return h.view(*y.shape[:-1], -1) @ g.view(*x.shape[:-1], -1).mT
