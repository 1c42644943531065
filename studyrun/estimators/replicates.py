"""Measuring a recipe on a cell: draw each replicate's data, fit them in stacks, collect."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from studyrun.estimators.devices import choose_device, stack_size
from studyrun.estimators.layout import Layout, lay_out
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.protocols import PROTOCOLS
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.trainer import Fit, Fitted, train
from studyrun.seeds import derive_seed, generator
from studyrun.tasks import Pairs, Task
from studyrun.tasks.cell import Cell


def measure(
    cell: Cell,
    recipe: Recipe,
    replicates: int,
    seed: int = 0,
    stage: str = "measure",
    *,
    device: str | None = None,
    gpu_share: float = 1.0,
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> Measurement:
    """Seeds depend on (seed, stage, cell, replicate) alone, so all recipes meet the same data."""
    layout = lay_out(cell, recipe)
    place = choose_device(device)
    size = stack_size(cell, recipe, layout, place, gpu_share)
    waiting = (
        fit
        for replicate in range(replicates)
        for fit in replicate_fits(cell, recipe, derive_seed(seed, stage, cell.key, replicate))
    )
    fitted: list[Fitted] = []
    seconds = 0.0
    while fits := list(islice(waiting, size)):
        start = time.perf_counter()
        fitted += _train_in_memory(fits, cell.task, recipe, layout, place)
        seconds += time.perf_counter() - start
        on_progress(len(fitted) / (replicates * layout.fits))

    # Each fold's critic has an offset of its own, so read-outs are averaged, not scores pooled.
    folds = np.array([(fit.estimate, fit.epochs) for fit in fitted]).reshape(replicates, -1, 2)
    with np.errstate(invalid="ignore"):
        estimates, epochs = folds.mean(1).T.tolist()
    return Measurement(
        cell=cell.table(),
        truth=cell.task.truth(),
        rows=layout.rows * len(cell.task.stages()),
        contexts=layout.contexts,
        estimates=estimates,
        epochs=epochs,
        fit_seconds=seconds,
        traces=[fit.trace for fit in fitted if fit.trace],
    )


def replicate_fits(cell: Cell, recipe: Recipe, seed: int) -> Iterator[Fit]:
    layout = lay_out(cell, recipe)
    rng = generator(seed, "data")
    stages = [_draw(stage, layout, rng) for stage in cell.task.stages()]
    order = generator(seed, "split").permutation(layout.rows)
    for fold, split in enumerate(PROTOCOLS[recipe.protocol](order, recipe.folds)):
        stop, report = (None if rows is None else stages[0].take(rows) for rows in split[1:])
        yield Fit(derive_seed(seed, fold), [s.take(split.train) for s in stages], stop, report)


def _draw(task: Task, layout: Layout, rng: np.random.Generator) -> Pairs:
    if layout.contexts:
        x, y = task.sample_contexts(layout.contexts, layout.rows // layout.contexts, rng)
    else:
        x, y = task.sample(layout.rows, rng)
    return Pairs(x.astype(np.float32), y.astype(np.float32))


def _train_in_memory(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> list[Fitted]:
    """Halves a stack that runs out of memory, which changes no result."""
    try:
        return train(fits, task, recipe, layout, device)
    except torch.OutOfMemoryError:
        if len(fits) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed stack's tensors alive.
    halves = fits[: len(fits) // 2], fits[len(fits) // 2 :]
    return [fit for half in halves for fit in _train_in_memory(half, task, recipe, layout, device)]
