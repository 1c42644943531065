"""`auto`: mutual information from samples alone, with a 95% interval. See docs/auto.md."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import require
from studyrun.estimators.auto.candidates import Candidates
from studyrun.estimators.auto.conclusion import conclude
from studyrun.estimators.auto.folds import Folds
from studyrun.estimators.auto.local import with_codes_as_labels
from studyrun.estimators.auto.negatives import OtherMasks, OtherRows
from studyrun.estimators.auto.past_the_ceiling import DensityFallback
from studyrun.estimators.auto.table import as_lookup
from studyrun.estimators.information import Information
from studyrun.estimators.sides import Flags, Side
from studyrun.estimators.torch_state import torch_defaults
from studyrun.seeds import generator
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_FEWEST_A_FOLD = 6  # rows, where groups fill the folds unevenly. Chosen by trial


@torch_defaults()
def auto(
    x: Array,
    y: Array,
    seed: int = 0,
    *,
    knobs: Recipe,
    nominal: tuple[Flags | None, Flags | None] = (None, None),
    groups: NDArray[np.integer] | None = None,
    on_progress: Callable[[float], object] = lambda share_done: None,
    point_columns: int | None = None,
) -> Information:
    """I(X; Y), from rows of finite values.

    Args:
        x, y: (rows, columns).
        seed: of the folds and the candidates' starting points.
        knobs: a recipe whose method is `auto`.
        nominal: for each side, whether each column holds codes of unordered labels.
        groups: (rows,), codes from 0. The rows of a group stay in one fold. The interval is still
            that of independent rows, until `Information.clustered` widens it.
        on_progress: gets the share that is done.
        point_columns: if x is a set of points whose order does not matter, the columns of each.
            The critics on sets are then tried too.

    Example:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000, 1))
        >>> found = auto(x, x + noise, knobs=RECIPES["auto-quick"])  # the truth is 0.35
    """
    _require_rows(len(x), knobs)
    of_x, of_y = Side.of(x, nominal[0]), Side.of(y, nominal[1])
    if not (of_x.levels and of_y.levels):
        return Information.of_a_constant(len(x))
    order = _shuffled(of_x, of_y, seed)
    folds = Folds(knobs.folds, len(x))
    if groups is not None:
        folds, by_fold = Folds.of_groups(knobs.folds, groups[order], generator(seed, "groups"))
        order = order[by_fold]
        rule = f"even enough to give each of {folds.count} folds {_FEWEST_A_FOLD} rows"
        smallest = folds.fitted // folds.count
        require(smallest >= _FEWEST_A_FOLD, "the groups' sizes", rule, smallest)
    of_x, of_y = of_x.reordered(order), of_y.reordered(order)
    if groups is None:  # or any value that one group holds would look like a label
        of_x = with_codes_as_labels(of_x, of_y, folds.fitted)
        of_y = with_codes_as_labels(of_y, of_x, folds.fitted)
    points = x[order].reshape(len(x), -1, point_columns) if point_columns else None
    candidates = Candidates(of_x, of_y, folds, knobs, seed, on_progress)
    density = DensityFallback(candidates, knobs, seed, on_progress)
    candidates.add_flexible(points, enough=lambda: density.if_decisive() is not None)
    if not (found := density.if_decisive()):
        negatives = OtherRows(candidates.selection, seed)
        found = density.or_critics(conclude(candidates.selection, negatives))
    if groups is None:
        found = as_lookup(as_lookup(found, of_x, of_y), of_y, of_x)
    return found.reordered(order.argsort())


@torch_defaults()
def auto_selection(
    selected: Array, ghost: Array, w: Array, seed: int = 0, *, knobs: Recipe, sets: bool = False
) -> Information:
    """I(W; R | S±), from W and a fresh supersample in each row.

    W depends on the mask only through the points that it selects, so the best critic is that of
    I(S; W). Only the negatives differ: they are the same supersample under other masks.

    Args:
        selected, ghost: (rows, points, features), the points that trained W and those left out.
        w: (rows, weights).
        seed, knobs: as for `auto`.
        sets: whether to try the critics on sets too, as the points' order does not matter.
    """
    rows, points, features = selected.shape
    _require_rows(rows, knobs)
    # A point and its ghost are draws from one distribution, and so are ranked together.
    of_x, of_w = Side.of(np.concatenate([selected, ghost]).reshape(2 * rows, -1)), Side.of(w)
    if not (of_x.levels and of_w.levels):
        return Information.of_a_constant(rows)
    order = _shuffled(of_x, of_w, seed)
    of_x, of_w = of_x.reordered(np.r_[order, rows + order]), of_w.reordered(order)
    as_sets = np.concatenate([selected[order], ghost[order]]) if sets else None
    candidates = Candidates(of_x, of_w, Folds(knobs.folds, rows), knobs, seed, lambda share: None)
    candidates.add_flexible(as_sets)
    masks = OtherMasks(candidates.selection, points, features, seed)
    return conclude(candidates.selection, masks).reordered(order.argsort())


def _require_rows(rows: int, knobs: Recipe) -> None:
    fewest = knobs.estimator.fewest_rows(knobs)
    require(rows >= fewest, "the number of rows", f"at least {fewest}", rows)


def _shuffled(x: Side, y: Side, seed: int) -> NDArray[np.integer]:
    """A random order that does not depend on the order in which the rows came."""
    ranks = np.hstack([x.ranks[: len(y.ranks)], y.ranks])
    weights = generator("order").integers(2**63, size=ranks.shape[1], dtype=np.uint64)
    keys = sum(
        weight * column.astype(np.uint64) for weight, column in zip(weights, ranks.T, strict=True)
    )
    return generator(seed, "order").permutation(np.argsort(keys))
