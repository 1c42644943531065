"""`auto`: mutual information from samples alone, with a 95% interval. See docs/auto.md."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import require
from studyrun.estimators.auto.conclusion import conclude
from studyrun.estimators.auto.contest import hold_contest
from studyrun.estimators.auto.readers import OtherMasks, OtherRows
from studyrun.estimators.auto.sides import Flags, Side
from studyrun.estimators.information import Information
from studyrun.estimators.layout import fewest_rows
from studyrun.estimators.recipe import AUTO, RECIPES, Recipe
from studyrun.seeds import generator
from studyrun.tasks.base import Array


def auto(
    x: Array,
    y: Array,
    seed: int = 0,
    *,
    knobs: Recipe = RECIPES[AUTO],
    nominal: tuple[Flags | None, Flags | None] = (None, None),
    on_progress: Callable[[float], object] = lambda share_done: None,
) -> Information:
    """I(X; Y), from independent rows of finite values."""
    _require_rows(len(x), knobs)
    of_x, of_y = Side.of(x, nominal[0]), Side.of(y, nominal[1])
    if not (of_x.levels and of_y.levels):
        return Information.of_a_constant(len(x))
    order = _shuffled(of_x, of_y, seed)
    of_x, of_y = of_x.reordered(order), of_y.reordered(order)
    contest = hold_contest(of_x, of_y, knobs, seed, on_progress)
    return _as_given(conclude(contest, OtherRows(contest, seed)), order)


def auto_selection(
    selected: Array, ghost: Array, w: Array, seed: int = 0, *, knobs: Recipe = RECIPES[AUTO]
) -> Information:
    """I(W; R | S±), from W and a fresh supersample in each row, as (rows, points, features).

    W depends on the mask only through the points that it selects, so the best critic is that of
    I(S; W). Only the negatives differ: they are the same supersample under other masks.
    """
    rows, points, features = selected.shape
    _require_rows(rows, knobs)
    # A point and its ghost are draws from one distribution, and so are ranked together.
    of_x, of_w = Side.of(np.concatenate([selected, ghost]).reshape(2 * rows, -1)), Side.of(w)
    if not (of_x.levels and of_w.levels):
        return Information.of_a_constant(rows)
    order = _shuffled(of_x, of_w, seed)
    of_x, of_w = of_x.reordered(np.r_[order, rows + order]), of_w.reordered(order)
    contest = hold_contest(of_x, of_w, knobs, seed)
    return _as_given(conclude(contest, OtherMasks(contest, points, features, seed)), order)


def _require_rows(rows: int, knobs: Recipe) -> None:
    fewest = fewest_rows(knobs)
    require(rows >= fewest, "the number of rows", f"at least {fewest}", rows)


def _shuffled(x: Side, y: Side, seed: int) -> NDArray[np.integer]:
    """A random order that does not depend on the order in which the rows came."""
    ranks = np.hstack([x.ranks[: len(y.ranks)], y.ranks])
    weights = generator("order").integers(2**63, size=ranks.shape[1], dtype=np.uint64)
    keys = sum(
        weight * column.astype(np.uint64) for weight, column in zip(weights, ranks.T, strict=True)
    )
    return generator(seed, "order").permutation(np.argsort(keys))


def _as_given(found: Information, order: NDArray[np.integer]) -> Information:
    return replace(found, pointwise=found.pointwise[np.argsort(order)])
