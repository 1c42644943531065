"""Measuring a recipe on a cell: draw each replicate's data, fit them, and collect the estimates."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Fitted, Progress, Replicate
from studyrun.estimators.information import normal_interval
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.torch_state import torch_defaults
from studyrun.seeds import derive_seed
from studyrun.tasks.cell import Cell


class Request(NamedTuple):
    """Some replicates of one recipe on one cell. `measure` says what the fields are."""

    cell: Cell
    recipe: Recipe
    numbers: range  # of the replicates
    seed: int
    stage: str

    @property
    def replicates(self) -> list[Replicate]:
        """Each with its own seed, which does not depend on the recipe."""
        seeds = (derive_seed(self.seed, self.stage, self.cell.key, n) for n in self.numbers)
        return [Replicate(self.cell, self.recipe.on(self.cell.task), seed) for seed in seeds]

    @property
    def training_key(self) -> Hashable:
        """A key that is equal for requests that one set of fits can answer. None if none can."""
        key = self.recipe.estimator.training_key(self.recipe)
        return key and (key, self.cell.key, self.numbers, self.seed, self.stage)

    @property
    def stack_key(self) -> Hashable:
        """A key that is equal for requests that can be fitted together."""
        return self.recipe.estimator.stack_key(self.cell, self.recipe), self.cell.task.point_columns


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
    return measure_together(
        [Request(cell, recipe, numbers, seed, stage) for cell in cells], **options
    )


def measure_together(requests: Sequence[Request], **options: Unpack[_Options]) -> list[Measurement]:
    """Return a measurement for each request. Those of one `stack_key` are fitted together.

    Each gets the estimates that it would get alone, up to rounding. See `measure` for `options`.
    """
    requests = [r._replace(recipe=r.recipe.for_cell(r.cell)) for r in requests]
    found: dict[int, Measurement] = {}
    with ExitStack() as contexts:
        for request in requests:
            contexts.enter_context(request.recipe.code.importable())
            contexts.enter_context(request.cell.code.importable())
        contexts.enter_context(torch_defaults())
        for recipe in {request.recipe for request in requests}:
            recipe.estimator.check(recipe)
        sharing, alike = defaultdict(list), defaultdict(list)
        for index, request in enumerate(requests):
            sharing[request.training_key or index].append(index)
        for indices in sharing.values():
            alike[requests[indices[0]].stack_key].append(indices)
        for groups in alike.values():
            measured = _measure_alike([[requests[i] for i in group] for group in groups], **options)
            found.update(zip(chain(*groups), measured, strict=True))
    return [found[index] for index in range(len(requests))]


def _measure_alike(
    groups: Sequence[Sequence[Request]],
    device: str | None = None,
    gpu_share: float = 1.0,
    on_progress: Progress = lambda share_done: None,
) -> list[Measurement]:
    """Only the first request of each group is fitted. The others read its fits out again."""
    replicates = [
        replicate._replace(rereads=tuple(other.recipe for other in others))
        for first, *others in groups
        for replicate in first.replicates
    ]
    cell, recipe, *_ = replicates[0]
    fits_each, seconds = recipe.lay_out(cell).fits, 0.0
    fitted: list[Fitted] = []
    with on_device(device):
        for work in recipe.estimator.fit_replicates(replicates, gpu_share):
            start = time.perf_counter()
            fitted += work()
            seconds += time.perf_counter() - start
            on_progress(len(fitted) / (len(replicates) * fits_each))

    # The time is shared out by the epochs that each fit took.
    found, waiting, seconds_an_epoch = [], iter(fitted), seconds / _epochs(fitted)
    for first, *others in groups:
        fits = list(islice(waiting, len(first.numbers) * fits_each))
        spent = seconds_an_epoch * _epochs(fits)
        found.append(_measurement(first.cell, first.recipe, fits, spent))
        for index, other in enumerate(others):
            reread = [replace(fit, estimate=fit.rereads[index]) for fit in fits]
            found.append(_measurement(other.cell, other.recipe, reread, spent))
    return found


def _epochs(fitted: Sequence[Fitted]) -> int:
    return sum(max(1, fit.epochs) for fit in fitted)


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
        traces=[_rounded(fit.trace) for fit in fitted if fit.trace],
        ceiling=recipe.estimator.ceiling(recipe, layout),
        intervals=_intervals(estimates, fitted),
    )


def _rounded(trace: Sequence[float]) -> list[float]:
    """One batch's read-out is noisy in its third digit. More would only swell the record."""
    return [float(f"{value:.3g}") for value in trace]


def _intervals(estimates: Sequence[float], fitted: Sequence[Fitted]) -> list[list[float]]:
    """A method's own, or the luck of the rows where a critic has scored each of them."""
    if not fitted[0].pointwise.size:
        return [fit.interval for fit in fitted if fit.interval]
    rows = np.array([fit.pointwise for fit in fitted], float).reshape(len(estimates), -1)
    variances = rows.var(1) / rows.shape[1]
    return [list(normal_interval(*pair)) for pair in zip(estimates, variances, strict=True)]
