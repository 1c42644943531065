"""`auto` as an estimator: its knobs, and what it can run on. docs/auto.md has its method."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.estimator import Estimator, Layout, Progress, Sample
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob
from studyrun.estimators.parts import EMBEDDING
from studyrun.estimators.training.knobs import borrowed
from studyrun.estimators.training.layout import check_weights
from studyrun.tasks import Need, Pairs
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# Both chosen by trial.
FEWEST_ROWS = 50
_ROWS_A_FOLD = 10
_WITH_NETWORKS = {"skip": lambda skip: skip is None}


class Auto(Estimator):
    """Cross-fits critics of several kinds, and lets held-out rows choose among them."""

    title = "auto"
    allows_groups = True
    knobs = (
        *(
            borrowed(name, only_if=_WITH_NETWORKS)
            for name in ("batch_size", "width", "depth", "learning_rate")
        ),
        borrowed("folds", only_if={}),
        *(
            borrowed(name, only_if=_WITH_NETWORKS)
            for name in ("patience", "max_epochs", "weight_decay", "averaging")
        ),
        replace(EMBEDDING, only_if=_WITH_NETWORKS),
        Knob("margin", 1.0, low=0, high=10),
        Knob("components", 32, low=1, high=256),
        Knob("skip", None, choices=["networks"]),
        Knob("also", None, choices=["sets"], only_if=_WITH_NETWORKS),
    )

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        """It is told the structure of the rows, and no more."""
        from studyrun.estimators.auto.portfolio import auto, auto_selection  # they import torch

        x, y, task = sample.x, sample.y, sample.task
        sets = recipe.also == "sets" and Need.EXCHANGEABLE in task.offers
        if not (task.has_contexts and Need.SELECTION in task.offers):
            return auto(
                x,
                y,
                seed,
                knobs=recipe,
                nominal=sample.nominal,
                groups=sample.groups,
                on_progress=on_progress,
                point_columns=task.point_columns if sets else None,
            )
        w, *halves = Pairs(x, y).selection(task.point_columns)
        plus, minus = (half.reshape(*x.shape, -1) for half in halves)
        mask = x[..., None] > 0
        selected, ghost = np.where(mask, plus, minus), np.where(mask, minus, plus)
        return auto_selection(selected, ghost, w, seed, knobs=recipe, sets=sets)

    def fewest_rows(self, recipe: Recipe) -> int:
        return max(FEWEST_ROWS, _ROWS_A_FOLD * int(recipe.folds))

    def caveats(self, recipe: Recipe) -> list[str]:
        if not recipe.skip:
            return []
        return [
            "No network was tried, so the truth may lie far above this interval where columns "
            "interact. The recipe auto tries them."
        ]

    def lay_out(self, cell: Cell, recipe: Recipe) -> Layout:
        if not recipe.skip:
            check_weights(cell, recipe.replace(method="neural", critic="quadratic"))
        return super().lay_out(cell, recipe)

    def ceiling(self, recipe: Recipe, layout: Layout) -> float:
        """A row's negatives are the other rows of its fold."""
        return math.log(layout.rows // recipe.folds)
