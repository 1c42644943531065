"""Measuring a recipe on a cell: draw each replicate's data, fit them in stacks, collect."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import TypedDict, Unpack

import numpy as np
import torch

from studyrun.estimators.critics import CRITICS
from studyrun.estimators.information import normal_interval
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import NEURAL, Recipe
from studyrun.estimators.training.devices import choose_device, stack_size
from studyrun.estimators.training.layout import Layout, ceiling, lay_out
from studyrun.estimators.training.trainer import Fit, Fitted, split_fits, train
from studyrun.estimators.variants import VARIANTS
from studyrun.seeds import derive_seed, generator
from studyrun.tasks import Need, Pairs, Task
from studyrun.tasks.cell import Cell
from studyrun.tasks.draws import draw

# Fitting whose data are already drawn, so that it can be timed alone.
Work = Callable[[], list[Fitted]]
Draw = tuple[Cell, int]  # a replicate's cell and seed


class _Options(TypedDict, total=False):
    device: str | None
    gpu_share: float
    on_progress: Callable[[float], object]  # gets the share that is done


def measure(
    cell: Cell,
    recipe: Recipe,
    replicates: int | range,
    seed: int = 0,
    stage: str = "measure",
    **options: Unpack[_Options],
) -> Measurement:
    return measure_cells([cell], recipe, replicates, seed, stage, **options)[0]


def measure_cells(
    cells: Sequence[Cell],
    recipe: Recipe,
    replicates: int | range,
    seed: int = 0,
    stage: str = "measure",
    **options: Unpack[_Options],
) -> list[Measurement]:
    """Seeds depend on (seed, stage, cell, replicate) alone, so all recipes meet the same data."""
    numbers = range(replicates) if isinstance(replicates, int) else replicates
    found = []
    for _, group in groupby(cells, lambda cell: _shape(cell, recipe)):
        alike = list(group)
        draws = [(cell, derive_seed(seed, stage, cell.key, n)) for cell in alike for n in numbers]
        fitted, seconds = _fit(draws, recipe, **options)
        each, epochs = len(fitted) // len(alike), [max(1, fit.epochs) for fit in fitted]
        for cell, start in zip(alike, range(0, len(fitted), each), strict=True):
            own = slice(start, start + each)
            share = sum(epochs[own]) / sum(epochs)
            found.append(_measurement(cell, recipe, fitted[own], share * seconds))
    return found


def _shape(cell: Cell, recipe: Recipe) -> object:
    """Equal for cells whose fits can share a stack, which spares each its own Python overhead."""
    # A stack has one task. A user's own parts may read it without saying so.
    shipped = recipe.variant in VARIANTS and recipe.critic in CRITICS
    reads_task = any(part.needs & {Need.CONDITIONAL, Need.ENTROPY} for part in recipe.parts)
    if recipe.method != NEURAL or not shipped or reads_task or len(cell.task.stages()) > 1:
        return cell.key
    sides = cell.task.sample(2, np.random.default_rng(0))
    return cell.task_name, cell.samples, lay_out(cell, recipe), list(map(np.shape, sides))


def _fit(
    draws: Sequence[Draw],
    recipe: Recipe,
    device: str | None = None,
    gpu_share: float = 1.0,
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> tuple[list[Fitted], float]:
    """Every fit of the draws, and the seconds that they took."""
    layout = lay_out(draws[0][0], recipe)
    if recipe.method == NEURAL:
        batches = _in_stacks(draws, recipe, layout, choose_device(device), gpu_share)
    else:
        batches = _one_by_one(draws, recipe, layout)
    fitted: list[Fitted] = []
    seconds = 0.0
    for fit_batch in batches:
        start = time.perf_counter()
        fitted += fit_batch()
        seconds += time.perf_counter() - start
        on_progress(len(fitted) / (len(draws) * layout.fits))
    return fitted, seconds


def _measurement(cell: Cell, recipe: Recipe, fitted: list[Fitted], seconds: float) -> Measurement:
    layout = lay_out(cell, recipe)
    # Each fold's critic has an offset of its own, so read-outs are averaged, not scores pooled.
    folds = np.array([(fit.estimate, fit.epochs) for fit in fitted]).reshape(-1, layout.fits, 2)
    with np.errstate(invalid="ignore"):
        estimates, epochs = folds.mean(1).T.tolist()
    return Measurement(
        cell=cell.to_dict(),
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
    draws: Sequence[Draw], recipe: Recipe, layout: Layout, device: torch.device, gpu_share: float
) -> Iterator[Work]:
    cell = draws[0][0]
    size = stack_size(cell, recipe, layout, device, gpu_share)
    waiting = (fit for own, seed in draws for fit in replicate_fits(own, recipe, seed))
    while fits := list(islice(waiting, size)):
        yield partial(_train_in_memory, fits, cell.task, recipe, layout, device)


def _one_by_one(draws: Sequence[Draw], recipe: Recipe, layout: Layout) -> Iterator[Work]:
    from studyrun.estimators.single import without_a_trainer  # which alone needs SciPy

    def fit(pairs: Pairs, task: Task, seed: int) -> list[Fitted]:
        found = without_a_trainer(pairs, task, recipe, seed)
        return [Fitted(found.value, 0, interval=[found.low, found.high])]

    return (partial(fit, _draw(cell, layout, seed)[0], cell.task, seed) for cell, seed in draws)


def _draw(cell: Cell, layout: Layout, seed: int) -> list[Pairs]:
    rng = generator(seed, "data")
    return [draw(stage, layout.rows, rng, layout.contexts) for stage in cell.task.stages()]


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
