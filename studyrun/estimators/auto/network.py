"""The neural candidate: the quadratic critic, fitted by the one trainer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.critics import Bilinear
from studyrun.estimators.devices import choose_device, chosen_device
from studyrun.estimators.estimator import Layout
from studyrun.estimators.parts import Part
from studyrun.estimators.sides import Side
from studyrun.estimators.training.trainer import Fit, train_critics
from studyrun.seeds import derive_seed, generator
from studyrun.tasks import Pairs, Task
from studyrun.tasks.given import Given

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial.
_STOP_SHARE = 0.125  # of the training rows, kept back for early stopping
_FEWEST_STEPS = 8  # an epoch
_USUAL_ROWS = 1500  # past these, the batch grows as their square root
_JITTER = 0.5  # in standard deviations
_MOST_COPIES, _JITTERED_ROWS = 8, 25_000  # no more copies are made once there are so many rows
_JITTERED: dict[str, Any] = {
    "critic": "separable",
    "width": 96,
    "depth": 2,
    "embedding": 24,
    "activation": "relu",
    "learning_rate": 0.005,
    "weight_decay": 0.3,
    "max_epochs": 4,
    "schedule": "cosine",
}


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
    recipe = knobs.replace(method="neural", critic="quadratic", activation=activation)
    trained = train_folds(u, v, folds, recipe, partial(derive_seed, seed, view), Given())
    return _candidate(f"{activation} network of {view}", x, u, v, *trained)


def jittered_network(x: Side, y: Side, folds: Folds, knobs: Recipe, seed: int) -> Candidate:
    """A separable critic that learns from noisy copies of the rows (Bishop, 1995).

    It suits the principal components of images, which `network` soon learns by heart.
    """

    def inputs(side: Side) -> Tensor:
        if not side.continuous.all():
            return _inputs(side, "raw")
        # Half whitened, so that the noise hides more of the smaller components.
        scaled = side.raw * torch.from_numpy(side.values).std(0).sqrt()
        return (scaled / scaled.std()).float()

    u, v = inputs(x), inputs(y)
    epochs = min(knobs.max_epochs, _JITTERED["max_epochs"])
    recipe = knobs.replace(method="neural", **_JITTERED | {"max_epochs": epochs})
    jitter = [_JITTER if side.continuous.all() else 0.0 for side in (x, y)]
    seed_of = partial(derive_seed, seed, "jittered")
    trained = train_folds(u, v, folds, recipe, seed_of, Given(), jitter)
    return _candidate("jittered network", x, u, v, *trained)


def _candidate(
    name: str, x: Side, u: Tensor, v: Tensor, critic: Part, weights: list[list[Tensor]]
) -> Candidate:
    assert isinstance(critic, Bilinear)
    critics = [partial(_scores, critic, of_fold) for of_fold in weights]
    origins = np.r_[x.origins[~x.nominal], x.origins.repeat(x.levels)]
    return Candidate(name, u, v, critics, origins)


def train_folds(
    x: Tensor,
    y: Tensor,
    folds: Folds,
    recipe: Recipe,
    seed_of: Callable[[int], int],
    task: Task,
    jitter: Sequence[float] = (),
) -> tuple[Part, list[list[Tensor]]]:
    """Train the recipe's critic by InfoNCE for each fold. Returns it, and each fold's weights.

    Args:
        x, y: (rows, columns), as the critic reads them.
        folds: which rows each network learns from.
        recipe: a neural one.
        seed_of: gives a fold's seed.
        task: says how the columns are laid out.
        jitter: for each side, the spread of a noise. If given, the training rows are repeated,
            and each copy gets noise of its own.
    """
    pairs, training = Pairs(x.numpy(), y.numpy()), folds.training().numpy()
    stopping = max(2, round(_STOP_SHARE * training.shape[1]))
    # A network that stopped on groups that it also trains on would learn them by heart.
    trained = training.shape[1] - (stopping if folds.groups is None else folds.validation_rows)
    fits = []
    for fold, rows in enumerate(training):
        learned = pairs.take(rows[:trained])
        if jitter:
            learned = _noisy_copies(learned, jitter, generator(seed_of(fold), "jitter"))
        fits.append(Fit(seed_of(fold), [learned], pairs.take(rows[trained:])))
    grown = (recipe.batch_size or trained) * max(1, trained / _USUAL_ROWS) ** 0.5
    batch = max(2, min(round(grown), trained // _FEWEST_STEPS))
    layout = Layout(folds.fitted, None, folds.count, batch, batch - 1, batch - 1)
    recipe = recipe.replace(variant="infonce").on(task)
    # These few small networks may not repay starting CUDA, so a GPU is used only if asked for.
    stack = train_critics(fits, task, recipe, layout, choose_device(chosen_device() or "cpu"))
    [critic] = stack.parts
    return critic, [
        [weight[fold, None].detach().cpu() for weight in stack.weights]
        for fold in range(folds.count)
    ]


def _noisy_copies(pairs: Pairs, spreads: Sequence[float], rng: np.random.Generator) -> Pairs:
    copies = min(_MOST_COPIES, math.ceil(_JITTERED_ROWS / len(pairs.x)))
    sides = []
    for side, spread in zip(pairs, spreads, strict=True):
        repeated = np.tile(side, (copies, 1))
        sides.append(repeated + spread * rng.standard_normal(repeated.shape, np.float32))
    return Pairs(*sides)


def _inputs(side: Side, view: str) -> Tensor:
    ordered = side.view(view, ~side.nominal).float()
    return torch.cat([ordered, side.indicators(side.labels)], 1)


def _scores(critic: Bilinear, weights: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    g, h = critic.embed(weights, *(side.reshape(1, -1, side.shape[-1]) for side in (x, y)))
    return h.view(*y.shape[:-1], -1) @ g.view(*x.shape[:-1], -1).mT
