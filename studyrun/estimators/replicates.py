"""Measuring a recipe on a cell: draw each replicate's data, fit them in stacks, collect."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch

from studyrun.estimators.devices import choose_device, stack_size
from studyrun.estimators.information import normal_interval
from studyrun.estimators.layout import Layout, ceiling, lay_out
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import NEURAL, Recipe
from studyrun.estimators.trainer import Fit, Fitted, split_fits, train
from studyrun.seeds import derive_seed, generator
from studyrun.tasks import Pairs, Task
from studyrun.tasks.cell import Cell

# Fitting whose data are already drawn, so that it can be timed alone.
Work = Callable[[], list[Fitted]]


def measure(
    cell: Cell,
    recipe: Recipe,
    replicates: int | range,
    seed: int = 0,
    stage: str = "measure",
    *,
    device: str | None = None,
    gpu_share: float = 1.0,
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> Measurement:
    """Seeds depend on (seed, stage, cell, replicate) alone, so all recipes meet the same data."""
    layout = lay_out(cell, recipe)
    numbers = range(replicates) if isinstance(replicates, int) else replicates
    seeds = [derive_seed(seed, stage, cell.key, number) for number in numbers]
    if recipe.method == NEURAL:
        batches = _in_stacks(cell, recipe, layout, seeds, choose_device(device), gpu_share)
    else:
        batches = _one_by_one(cell, recipe, layout, seeds)
    fitted: list[Fitted] = []
    seconds = 0.0
    for fit_batch in batches:
        start = time.perf_counter()
        fitted += fit_batch()
        seconds += time.perf_counter() - start
        on_progress(len(fitted) / (len(seeds) * layout.fits))

    # Each fold's critic has an offset of its own, so read-outs are averaged, not scores pooled.
    folds = np.array([(fit.estimate, fit.epochs) for fit in fitted]).reshape(len(seeds), -1, 2)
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
        ceiling=ceiling(recipe, layout),
        intervals=_intervals(estimates, fitted),
    )


def replicate_fits(cell: Cell, recipe: Recipe, seed: int) -> list[Fit]:
    return split_fits(_draw(cell, lay_out(cell, recipe), seed), recipe, seed)


def _intervals(estimates: Sequence[float], fitted: Sequence[Fitted]) -> list[list[float]]:
    """A method's own, or the luck of the rows where a critic has scored each of them."""
    if not fitted[0].pointwise.size:
        return [fit.interval for fit in fitted if fit.interval]
    rows = np.array([fit.pointwise for fit in fitted], float).reshape(len(estimates), -1)
    variances = rows.var(1) / rows.shape[1]
    return [list(normal_interval(*own)) for own in zip(estimates, variances, strict=True)]


def _in_stacks(
    cell: Cell,
    recipe: Recipe,
    layout: Layout,
    seeds: Sequence[int],
    device: torch.device,
    gpu_share: float,
) -> Iterator[Work]:
    size = stack_size(cell, recipe, layout, device, gpu_share)
    waiting = (fit for seed in seeds for fit in replicate_fits(cell, recipe, seed))
    while fits := list(islice(waiting, size)):
        yield partial(_train_in_memory, fits, cell.task, recipe, layout, device)


def _one_by_one(cell: Cell, recipe: Recipe, layout: Layout, seeds: Sequence[int]) -> Iterator[Work]:
    from studyrun.estimators.single import without_a_trainer  # which alone needs SciPy

    def fit(pairs: Pairs, seed: int) -> list[Fitted]:
        found = without_a_trainer(pairs, cell.task, recipe, seed)
        return [Fitted(found.value, 0, interval=[found.low, found.high])]

    return (partial(fit, _draw(cell, layout, seed)[0], seed) for seed in seeds)


def _draw(cell: Cell, layout: Layout, seed: int) -> list[Pairs]:
    rng, stages = generator(seed, "data"), cell.task.stages()
    if contexts := layout.contexts:
        return [task.sample_contexts(contexts, layout.rows // contexts, rng) for task in stages]
    return [task.sample(layout.rows, rng) for task in stages]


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
