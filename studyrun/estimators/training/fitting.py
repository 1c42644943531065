"""Putting the trainer to work: on a study's replicates, or on one table of rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import torch

from studyrun.errors import require
from studyrun.estimators.devices import choose_device, is_out_of_memory
from studyrun.estimators.estimator import Fitted, Layout, Replicate, Sample, Work
from studyrun.estimators.information import NEAR_CEILING, Information
from studyrun.estimators.preprocessing import standardise
from studyrun.estimators.training.knobs import parts_of
from studyrun.estimators.training.layout import ceiling, lay_out
from studyrun.estimators.training.memory import stack_size
from studyrun.estimators.training.trainer import Fit, split_fits, train
from studyrun.tasks import Task
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe


def in_stacks(replicates: Sequence[Replicate], gpu_share: float) -> Iterator[Work]:
    """Group the replicates' fits into stacks, and yield a function that trains each stack.

    A stack is a set of fits that train in one batched pass. Its size suits the device.
    """
    (cell, recipe, *_), device = replicates[0], choose_device()
    layout = lay_out(cell, recipe)
    size = stack_size(cell, recipe, layout, device, gpu_share)
    waiting = (fit for replicate in replicates for fit in replicate_fits(*replicate))
    while fits := list(islice(waiting, size)):
        yield partial(_train_in_memory, fits, cell.task, recipe, layout, device)


def replicate_fits(
    cell: Cell, recipe: Recipe, seed: int, rereads: Sequence[Recipe] = ()
) -> list[Fit]:
    """Draws one replicate's data, and splits them as the recipe's protocol says."""
    fits = split_fits(Replicate(cell, recipe, seed).draw(), recipe, seed)
    return [replace(fit, rereads=rereads) for fit in fits]


def estimate_once(sample: Sample, recipe: Recipe, seed: int) -> Information:
    """Train a neural recipe on one sample, and return its estimate of I(X; Y).

    The estimate is the mean over the protocol's fits, such as its folds. The interval covers only
    the sampling noise of the rows that were scored.
    """
    require(recipe.protocol != "stream", "protocol", "one that holds rows out", recipe.protocol)
    rows = len(sample.x)
    layout = lay_out(Cell("these data", sample.task, rows), recipe)
    # No one learning rate suits columns of every size.
    pairs = parts_of(recipe)[0](recipe).preprocessed(sample.numeric(), standardise)
    fits = split_fits([pairs], recipe, seed, sample.groups)
    fitted = train(fits, sample.task, recipe, layout, choose_device())
    value = float(np.mean([fit.estimate for fit in fitted]))
    require(math.isfinite(value), f"the estimate of {recipe.variant}", "finite", value)
    pointwise, scored = np.zeros(rows), sum(len(fit.pointwise) for fit in fitted)
    for fit, found in zip(fits, fitted, strict=True):
        pointwise[fit.scored_rows] = (found.pointwise - found.pointwise.mean()) * rows / scored
    estimate = Information.of_rows(value + pointwise, recipe.variant)
    cap = ceiling(recipe, layout)
    if value > cap - NEAR_CEILING:
        estimate = replace(estimate, high=math.inf, at_ceiling=True)
    return replace(estimate, ceiling=cap)


def _train_in_memory(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> list[Fitted]:
    """Halves a stack that runs out of memory, which changes no result."""
    try:
        return train(fits, task, recipe, layout, device)
    except RuntimeError as error:
        if len(fits) == 1 or not is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback would keep the failed stack's tensors alive.
    halves = fits[: len(fits) // 2], fits[len(fits) // 2 :]
    return [fit for half in halves for fit in _train_in_memory(half, task, recipe, layout, device)]
