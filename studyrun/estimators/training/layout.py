"""The batch and split sizes of a neural recipe on a cell, and whether it can run there."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from studyrun.errors import UsageError, require
from studyrun.estimators.estimator import Layout
from studyrun.estimators.training.knobs import (
    parts_of,
    reported_negatives,
    stop_share,
    variant_of,
    wanted_negatives,
)
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS, PROTOCOLS
from studyrun.estimators.training.readouts import OWN_WEIGHTS
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

MAX_STEP_ACTIVATIONS = 2_000_000_000  # of one fit: 8 GB as float32
MAX_WEIGHTS = 200_000_000  # of one fit: 4 GB, with their gradients and Adam's state
# Held-out rows are scored in blocks of about this many pairs, which bounds the activations.
BLOCK_PAIRS = 2**17


def lay_out(cell: Cell, recipe: Recipe) -> Layout:
    """Work out the rows, fits, batch size and negatives of a neural recipe on a cell.

    Raises `UsageError`, with the reason, if the recipe cannot run there.
    """
    check_weights(cell, recipe)
    stages = len(cell.task.stages())
    if stages > 1:
        rule = f"'stream' on {cell.task_name}, whose distribution changes as it is drawn"
        require(recipe.protocol == "stream", "protocol", rule, recipe.protocol)
    rows, contexts = cell.samples // stages, None
    if cell.task.has_contexts:
        contexts = rows if recipe.contexts == "all" else int(recipe.contexts)
        require(contexts <= rows, "contexts", f"at most the {rows:,} samples (M₀ ≤ M)", contexts)
        rows -= rows % contexts

    fits, training, fewest = _split_sizes(recipe.protocol, rows, recipe.folds, stop_share(recipe))
    rule = f"enough to leave 2 rows in each part of the {recipe.protocol} protocol"
    require(fewest >= 2, "samples", rule, cell.samples)

    batch = recipe.batch_size or round(recipe.batch_fraction * rows)
    knob = "batch_size" if recipe.batch_size else "batch_fraction"
    if not 2 <= batch <= training:
        raise UsageError(
            f"{knob} must give a batch of 2 to {training:,} rows (those that train) at "
            f"{cell.samples:,} samples, got {recipe[knob]!r}: a batch of {batch:,}"
        )

    negatives = min(wanted_negatives(recipe), batch - 1)
    activations = batch * (1 + negatives) * recipe.width * recipe.depth * recipe.ensemble
    size = "batch × (1 + negatives) × width × depth × ensemble"
    require(activations <= MAX_STEP_ACTIVATIONS, size, f"≤ {MAX_STEP_ACTIVATIONS:,}", activations)
    return Layout(rows, contexts, fits, batch, negatives, reported_negatives(recipe, negatives))


def check_weights(cell: Cell, recipe: Recipe) -> None:
    """Raise `UsageError` if one fit would have over `MAX_WEIGHTS` weights."""
    if (weights := weight_count(cell, recipe)) > MAX_WEIGHTS:
        raise UsageError(
            f"a fit would have about {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Lower width, depth or ensemble, or use fewer columns"
        )


def weight_count(cell: Cell, recipe: Recipe) -> int:
    """Estimate the number of weights in one fit, counting every member of its ensemble."""
    count = sum(part(recipe).weight_count(cell.task.columns) for part in parts_of(recipe))
    return int(recipe.ensemble * count)


def ceiling(recipe: Recipe, layout: Layout) -> float:
    """Return the largest information that the recipe can detect, in nats.

    It is the limit of the read-out, such as log(1 + negatives) for InfoNCE, or log(rows) if that is
    smaller.
    """
    negatives = layout.negatives
    if recipe.protocol in HONEST_PROTOCOLS:
        negatives = min(layout.report_negatives, layout.rows // recipe.folds - 1)
    caps = {"own": variant_of(recipe).ceiling(recipe, negatives)}
    caps |= {name: math.log1p(negatives / weight) for name, weight in OWN_WEIGHTS.items()}
    return min(caps.get(recipe.readout, math.inf), math.log(layout.rows))


@lru_cache(maxsize=1024)
def _split_sizes(protocol: str, rows: int, folds: int, stop_share: float) -> tuple[int, int, int]:
    """The fits of a replicate, the rows that train each, and the rows of its smallest part."""
    splits = PROTOCOLS[protocol](np.zeros(rows, np.int8), folds, stop_share)
    return len(splits), len(splits[0].train), min(len(p) for p in splits[0] if p is not None)
