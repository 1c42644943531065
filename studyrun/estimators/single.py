"""One estimate, by any recipe, from rows that are given."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from studyrun.errors import require
from studyrun.estimators import baselines as plain
from studyrun.estimators.auto.portfolio import auto, auto_selection
from studyrun.estimators.auto.sides import Flags
from studyrun.estimators.information import NEAR_CEILING, Information
from studyrun.estimators.preprocessing import standardise, with_indicators
from studyrun.estimators.recipe import AUTO, NEURAL, Recipe
from studyrun.estimators.torch_state import torch_defaults
from studyrun.estimators.training.devices import choose_device
from studyrun.estimators.training.layout import ceiling, lay_out
from studyrun.estimators.training.protocols import Rows
from studyrun.estimators.training.trainer import split_fits, train
from studyrun.tasks import Need, Pairs, Task
from studyrun.tasks.base import Array
from studyrun.tasks.cell import Cell
from studyrun.tasks.given import Given


@torch_defaults()
def estimate_information(
    x: Array,
    y: Array,
    recipe: Recipe,
    seed: int = 0,
    nominal: tuple[Flags | None, Flags | None] = (None, None),
    on_progress: Callable[[float], object] = lambda share_done: None,
    groups: Rows | None = None,
) -> Information:
    """I(X; Y) by any recipe. The arguments are those of `auto`."""
    layout = lay_out(Cell("these data", Given(x.shape[1] + y.shape[1]), len(x)), recipe)
    if recipe.method == AUTO:
        return auto(
            x, y, seed, knobs=recipe, nominal=nominal, groups=groups, on_progress=on_progress
        )
    x, y = with_indicators(x, nominal[0]), with_indicators(y, nominal[1])
    if recipe.method != NEURAL:
        return without_a_trainer(Pairs(x, y), Given(), recipe, seed)

    require(recipe.protocol != "stream", "protocol", "one that holds rows out", recipe.protocol)
    # No one learning rate suits columns of every size.
    fits = split_fits([Pairs(standardise(x), standardise(y))], recipe, seed, groups)
    fitted = train(fits, Given(), recipe, layout, choose_device())
    value = float(np.mean([fit.estimate for fit in fitted]))
    require(math.isfinite(value), f"the estimate of {recipe.variant}", "finite", value)
    pointwise, scored = np.zeros(len(x)), sum(len(fit.pointwise) for fit in fitted)
    for fit, found in zip(fits, fitted, strict=True):
        pointwise[fit.scored_rows] = (found.pointwise - found.pointwise.mean()) * len(x) / scored
    estimate = Information.of_rows(value + pointwise, recipe.variant)
    cap = ceiling(recipe, layout)
    if value > cap - NEAR_CEILING:
        estimate = replace(estimate, high=math.inf, at_ceiling=True)
    return replace(estimate, ceiling=cap)


def without_a_trainer(pairs: Pairs, task: Task, recipe: Recipe, seed: int) -> Information:
    """By `auto`, which is told the structure of the rows and no more, or by a plain baseline."""
    x, y = pairs
    if recipe.method == "cca":
        return plain.cca(x, y)
    if recipe.method == "ksg":
        return plain.ksg(x, y, recipe.neighbours, seed)
    if not (task.has_contexts and Need.SELECTION in task.offers):
        return auto(x, y, seed, knobs=recipe)
    w, plus, minus = pairs.selection()
    selected, ghost = np.where(x > 0, plus, minus), np.where(x > 0, minus, plus)
    return auto_selection(selected[..., None], ghost[..., None], w, seed, knobs=recipe)
