"""The row counts that a recipe comes to on a cell, and whether the two go together at all."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from studyrun.errors import UsageError, require
from studyrun.estimators.critics import Joint, Quadratic
from studyrun.estimators.recipe import AUTO, NEURAL, Recipe
from studyrun.estimators.training.protocols import PROTOCOLS
from studyrun.estimators.training.readouts import OWN_WEIGHTS
from studyrun.tasks import Need
from studyrun.tasks.cell import Cell

MAX_STEP_ACTIVATIONS = 2_000_000_000  # of one fit: 8 GB as float32
MAX_WEIGHTS = 200_000_000  # of one fit: 4 GB, with their gradients and Adam's state
# Held-out rows are scored in blocks of about this many pairs, which bounds the activations.
BLOCK_PAIRS = 2**17
FEWEST_ROWS = 50  # for `auto`


@dataclass(frozen=True)
class Layout:
    rows: int  # really drawn at each stage: M0·L may fall short of M
    contexts: int | None  # M0, where the task has contexts
    fits: int  # a replicate
    batch: int
    negatives: int
    report_negatives: int

    @property
    def step_pairs(self) -> int:
        return self.batch * (1 + self.negatives)


def lay_out(cell: Cell, recipe: Recipe) -> Layout:
    """Raises `UsageError`, with the reason, if the recipe cannot run on the cell."""
    if (weights := weight_count(cell, recipe)) > MAX_WEIGHTS:
        raise UsageError(
            f"a fit would have about {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Lower width, depth or ensemble, or use fewer columns"
        )
    if recipe.method != NEURAL:
        return _without_a_trainer(cell, recipe)
    _check_task_serves(cell, recipe)
    rows = cell.samples // len(cell.task.stages())
    contexts = None
    if cell.task.has_contexts:
        contexts = rows if recipe.contexts == "all" else int(recipe.contexts)
        require(contexts <= rows, "contexts", f"at most the {rows:,} samples (M₀ ≤ M)", contexts)
        rows -= rows % contexts

    fits, training, fewest = _split_sizes(recipe.protocol, rows, recipe.folds, recipe.stop_share)
    rule = f"enough to leave 2 rows in each part of the {recipe.protocol} protocol"
    require(fewest >= 2, "samples", rule, cell.samples)

    batch = recipe.batch_size or round(recipe.batch_fraction * rows)
    knob = "batch_size" if recipe.batch_size else "batch_fraction"
    if not 2 <= batch <= training:
        raise UsageError(
            f"{knob} must give a batch of 2 to {training:,} rows (those that train) at "
            f"{cell.samples:,} samples, got {getattr(recipe, knob)!r}: a batch of {batch:,}"
        )

    wanted = recipe.formulas.negatives and (recipe.negatives or recipe.formulas.negatives)
    negatives = min(wanted, batch - 1)
    activations = batch * (1 + negatives) * recipe.width * recipe.depth * _members(recipe)
    size = "batch × (1 + negatives) × width × depth × ensemble"
    require(activations <= MAX_STEP_ACTIVATIONS, size, f"≤ {MAX_STEP_ACTIVATIONS:,}", activations)
    report_negatives = wanted and max(negatives, recipe.report_negatives)
    return Layout(rows, contexts, fits, batch, negatives, report_negatives)


def weight_count(cell: Cell, recipe: Recipe) -> int:
    """Roughly the weights of one fit, with all its ensemble. Nothing is allocated."""
    if recipe.why_unused("width"):
        return 0
    columns, width = cell.task.columns, recipe.width
    inner = width**2 * (recipe.depth - 1)
    critic, *baselines = recipe.parts if recipe.method == NEURAL else [Quadratic]
    if critic is Joint:
        count = width * columns + inner
    else:  # a network for each side
        count = width * columns + 2 * (inner + width * recipe.embedding)
    count += len(baselines) * (width * columns + inner)
    if critic is Quadratic or any(Need.DENSITIES in part.needs for part in recipe.parts):
        count += columns**2 // 4  # a linear map of a side to itself
    return _members(recipe) * count


def _members(recipe: Recipe) -> int:
    return 1 if recipe.why_unused("ensemble") else recipe.ensemble


def ceiling(recipe: Recipe, layout: Layout) -> float:
    """No estimate that works across distributions shows much more than log M nats."""
    negatives, own = layout.negatives, math.inf
    if recipe.method == NEURAL:
        if recipe.honest:
            negatives = min(layout.report_negatives, layout.rows // recipe.folds - 1)
        readout = recipe.effective().readout
        caps = {"own": recipe.formulas.ceiling(recipe, negatives)}
        caps |= {name: math.log1p(negatives / weight) for name, weight in OWN_WEIGHTS.items()}
        own = caps.get(readout, math.inf)
    return min(own, math.log(layout.rows // (recipe.folds if recipe.method == AUTO else 1)))


def fewest_rows(recipe: Recipe) -> int:
    """For a method that is not `neural`."""
    needed = {AUTO: max(FEWEST_ROWS, 10 * recipe.folds), "ksg": recipe.neighbours + 1}
    return needed.get(recipe.method, 0)


def _without_a_trainer(cell: Cell, recipe: Recipe) -> Layout:
    require(len(cell.task.stages()) == 1, "method", f"{NEURAL!r} on a staircase", recipe.method)
    fewest = fewest_rows(recipe)
    require(
        cell.samples >= fewest, "samples", f"at least {fewest} for {recipe.method}", cell.samples
    )
    return Layout(cell.samples, cell.samples if cell.task.has_contexts else None, 1, 0, 0, 0)


@lru_cache(maxsize=1024)
def _split_sizes(protocol: str, rows: int, folds: int, stop_share: float) -> tuple[int, int, int]:
    """The fits of a replicate, the rows that train each, and the rows of its smallest part."""
    splits = PROTOCOLS[protocol](np.zeros(rows, np.int8), folds, stop_share)
    return len(splits), len(splits[0].train), min(len(p) for p in splits[0] if p is not None)


def _check_task_serves(cell: Cell, recipe: Recipe) -> None:
    missing = {need for part in recipe.parts for need in part.needs} - cell.task.offers
    if missing:
        wanted = " and ".join(sorted(need.value for need in missing))
        raise UsageError(f"variant {recipe.variant!r} needs {wanted}, which [{cell.key}] lacks")
    if len(cell.task.stages()) > 1:
        rule = f"'stream' on {cell.task_name}, whose distribution changes as it is drawn"
        require(recipe.protocol == "stream", "protocol", rule, recipe.protocol)
