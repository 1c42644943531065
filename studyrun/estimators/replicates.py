"""Measuring a recipe on a cell: draw each replicate's data, fit them, and collect the estimates."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import TypedDict, Unpack

import numpy as np

from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Fitted, Progress, Replicate
from studyrun.estimators.information import normal_interval
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.torch_state import torch_defaults
from studyrun.seeds import derive_seed
from studyrun.tasks.cell import Cell


class _Options(TypedDict, total=False):
    device: str | None
    gpu_share: float
    on_progress: Progress


def measure(
    cell: Cell,
    recipe: Recipe,
    replicates: int | range,
    seed: int = 0,
    stage: str = "measure",
    **options: Unpack[_Options],
) -> Measurement:
    """Run a recipe on independent draws of one cell's data, and collect the estimates.

    Seeds depend on (seed, stage, cell, replicate) alone, so all recipes meet the same data.

    Args:
        cell: The task, and the rows that each estimate may use.
        recipe: The estimator and its knobs.
        replicates: How many draws, or their numbers.
        seed: Of the study.
        stage: Any name. Different stages get different data.
        **options: `device` is "cpu" or "cuda", and by default a GPU if there is one. `gpu_share`
            is the share of its memory to use. `on_progress` gets the share that is done.

    Example:
        >>> task = {"task": "correlated-gaussian", "dimension": 1, "information": 0.5}
        >>> cell = Cell.from_table(task | {"samples": 500})
        >>> len(measure(cell, Recipe(method="ksg"), replicates=4).estimates)
        4
    """
    return measure_cells([cell], recipe, replicates, seed, stage, **options)[0]


def measure_cells(
    cells: Sequence[Cell],
    recipe: Recipe,
    replicates: int | range,
    seed: int = 0,
    stage: str = "measure",
    **options: Unpack[_Options],
) -> list[Measurement]:
    """Like `measure`, for several cells. Those of one shape are fitted together, for speed."""
    numbers = range(replicates) if isinstance(replicates, int) else replicates
    found = []
    with recipe.code.importable(), cells[0].code.importable(), torch_defaults():
        recipe.estimator.check(recipe)
        for _, group in groupby(cells, lambda cell: recipe.estimator.stack_key(cell, recipe)):
            alike = list(group)
            draws = [
                Replicate(cell, derive_seed(seed, stage, cell.key, number))
                for cell in alike
                for number in numbers
            ]
            fitted, seconds = _fit(draws, recipe, **options)
            each, epochs = len(fitted) // len(alike), [max(1, fit.epochs) for fit in fitted]
            for cell, start in zip(alike, range(0, len(fitted), each), strict=True):
                fits = slice(start, start + each)
                share = sum(epochs[fits]) / sum(epochs)
                found.append(_measurement(cell, recipe, fitted[fits], share * seconds))
    return found


def _fit(
    replicates: Sequence[Replicate],
    recipe: Recipe,
    device: str | None = None,
    gpu_share: float = 1.0,
    on_progress: Progress = lambda share_done: None,
) -> tuple[list[Fitted], float]:
    """Every fit of the replicates, and the seconds that they took."""
    total = len(replicates) * recipe.lay_out(replicates[0].cell).fits
    fitted: list[Fitted] = []
    seconds = 0.0
    with on_device(device):
        for work in recipe.estimator.fit_replicates(replicates, recipe, gpu_share):
            start = time.perf_counter()
            fitted += work()
            seconds += time.perf_counter() - start
            on_progress(len(fitted) / total)
    return fitted, seconds


def _measurement(cell: Cell, recipe: Recipe, fitted: list[Fitted], seconds: float) -> Measurement:
    layout = recipe.lay_out(cell)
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
        ceiling=recipe.estimator.ceiling(recipe, layout),
        intervals=_intervals(estimates, fitted),
    )


def _intervals(estimates: Sequence[float], fitted: Sequence[Fitted]) -> list[list[float]]:
    """A method's own, or the luck of the rows where a critic has scored each of them."""
    if not fitted[0].pointwise.size:
        return [fit.interval for fit in fitted if fit.interval]
    rows = np.array([fit.pointwise for fit in fitted], float).reshape(len(estimates), -1)
    variances = rows.var(1) / rows.shape[1]
    return [list(normal_interval(*pair)) for pair in zip(estimates, variances, strict=True)]
