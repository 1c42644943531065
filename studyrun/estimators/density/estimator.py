"""`density` as an estimator: its knobs, and what it can run on."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Estimator, Layout, Progress, Sample
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob
from studyrun.settings import POSITIVE
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

FEWEST_ROWS = 200  # chosen by trial
_WITH_FLOWS = {"flow_steps": lambda steps: steps > 0}


class Density(Estimator):
    """Fits a density, and averages log p(x, y) − log p(x) − log p(y) over the rows."""

    title = "a density model"
    knobs = (
        Knob("mixture_size", 128, low=1, high=1024),
        Knob("embed", True),
        Knob("flow_steps", 2000, low=0, high=1_000_000),
        Knob("flow_layers", 6, low=1, high=32, only_if=_WITH_FLOWS),
        Knob("flow_width", 32, low=1, high=1024, only_if=_WITH_FLOWS),
        Knob("flow_rate", 0.006, rule=POSITIVE, only_if=_WITH_FLOWS),
    )

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        from studyrun.estimators.density.conclusion import by_density
        from studyrun.estimators.sides import Side  # they import torch
        from studyrun.seeds import generator

        order = generator(seed, "order").permutation(len(sample.x))
        x, y = Side.of(sample.x, sample.nominal[0]), Side.of(sample.y, sample.nominal[1])
        if not (x.levels and y.levels):
            return Information.of_a_constant(len(order))
        found = by_density(x.reordered(order), y.reordered(order), recipe, seed, on_progress)
        if found is None:
            raise UsageError(
                "a density model needs numbers on both sides, not only labels, and several rows "
                "for each column. Use the recipe auto"
            )
        return found.reordered(order.argsort())

    def fewest_rows(self, recipe: Recipe) -> int:
        return FEWEST_ROWS

    def lay_out(self, cell: Cell, recipe: Recipe) -> Layout:
        if cell.task.has_contexts:
            raise UsageError("a density model cannot read CMI's masks. Use the recipe auto")
        return super().lay_out(cell, recipe)

    def ceiling(self, recipe: Recipe, layout: Layout) -> float:
        return math.inf
