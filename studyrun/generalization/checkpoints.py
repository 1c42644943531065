"""A learner whose `fit` gives its model at several epochs, so that one training serves them all."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.generalization import checked
from studyrun.generalization.learner import Learner, Points
from studyrun.generalization.supersamples import Design, SupersampleFit, run_fit
from studyrun.tasks.base import Array

CHECKPOINT = "checkpoint"  # what results call it, among the learner's settings
_END = object()


@dataclass(frozen=True)
class CheckpointFit:
    """A `fit` that trains the learner `trained`, and gives its model at the checkpoint `index`."""

    trained: Learner
    index: int

    def __call__(self, points: Points, rng: np.random.Generator) -> Any:
        return _models(self.trained, points, rng)[self.index]


def at_checkpoint(learner: Learner, index: int) -> Learner:
    """Return the ordinary learner whose model is that of one checkpoint, counted from 0."""
    return replace(learner, checkpoints=None, fit=CheckpointFit(learner, index))


def all_weights(learner: Learner) -> Learner:
    """Return the learner whose weights are those of every checkpoint, on a new first axis."""

    def fit(points: Points, rng: np.random.Generator) -> Array:
        weights = [checked.fitted_weights(model) for model in _models(learner, points, rng)]
        checked.require_one_shape(weights)
        return np.stack(weights)

    return replace(learner, checkpoints=None, fit=fit)


def run_checkpoints(learner: Learner, design: Design, number: int) -> list[SupersampleFit]:
    """Like `run_fit`, for each checkpoint of one training. A learner with none gives one fit."""
    if not learner.checkpoints:
        return [run_fit(learner, design, number)]
    models: list[Any] = []

    def fit_once(index: int, points: Points, rng: np.random.Generator) -> Any:
        models[:] = models or _models(learner, points, rng)
        return models[index]

    return [
        run_fit(replace(learner, checkpoints=None, fit=partial(fit_once, index)), design, number)
        for index in range(len(learner.checkpoints))
    ]


def _models(learner: Learner, points: Points, rng: np.random.Generator) -> list[Any]:
    """All are copied before any is evaluated, so held-out points cannot reach the training."""
    count = len(learner.checkpoints or ())
    rule = f"fit must yield or return a model for each of the {count} checkpoints, in order"
    # A generator of its own, since any output noise is drawn from `rng`.
    given = checked.call("fit", learner.fit, points, rng.spawn(1)[0])
    # Not any iterable: a torch Sequential would give its layers, and a forest its trees.
    if not isinstance(given, Iterator | Sequence) and getattr(given, "ndim", 0) < 1:
        raise UsageError(f"{rule}, got one {type(given).__name__}")
    models: list[Any] = []
    training = iter(given)
    while len(models) <= count and (model := checked.call("fit", next, training, _END)) is not _END:
        models.append(checked.call("copying a checkpoint's model", copy.deepcopy, model))
    if len(models) != count:
        raise UsageError(f"{rule}, got {len(models) if len(models) < count else 'more'}")
    if any(isinstance(model, FunctionType) for model in models):
        raise UsageError(
            "fit gave a function as a checkpoint's model. It cannot be copied, so later training "
            "could change it. Give the network or the weights that it calls"
        )
    if isinstance(given, Sequence) and _has_repeats(given, models):
        raise UsageError(
            "fit gave one object for several checkpoints, so all would be the last. Yield the "
            "model itself as training reaches each checkpoint, or return copies"
        )
    return models


def _has_repeats(models: Sequence[Any], copies: Sequence[Any]) -> bool:
    """What `deepcopy` returns as it is cannot change."""
    changeable = [
        id(model)
        for model, copied in zip(models, copies, strict=True)
        if not (copied is model or isinstance(model, Real))
    ]
    return len(set(changeable)) < len(changeable)
