"""A rough model of how long a stack takes to train, from which a study chooses its device."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from studyrun.estimators.estimator import Layout
from studyrun.estimators.training.layout import weight_count
from studyrun.estimators.training.memory import step_rows
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_USUAL_EPOCHS = 50  # where fits stop early
_OPERATIONS_A_WEIGHT = 8  # for each row: 2 forward, 4 backward, and 2 for a held-out row


class Pace(NamedTuple):
    """What training costs on one kind of device, in seconds."""

    stack: float  # to set one up
    step: float  # however little it holds
    row: float  # of data, which the host draws and shuffles
    operation: float  # on floating-point numbers

    def seconds(self, cell: Cell, recipe: Recipe, layout: Layout, replicates: int) -> float:
        """Guess the time to train so many replicates of a cell as one stack."""
        epochs = min(recipe.max_epochs, _USUAL_EPOCHS)
        if recipe.protocol == "stream":
            epochs = 2  # one pass over all the rows, where other fits train on about half
        elif recipe.stopping == "fixed":
            epochs = recipe.max_epochs
        steps = epochs * max(1, cell.samples // (2 * layout.batch))
        rows = steps * step_rows(cell, recipe, layout)
        operations = rows * _OPERATIONS_A_WEIGHT * weight_count(cell, recipe)
        a_fit = self.row * cell.samples + self.operation * operations
        return self.stack + self.step * steps + replicates * layout.fits * a_fit


# The GPU's is an estimate for an H100. A study corrects both by the times of its finished trials.
CORE_PACE = Pace(stack=0.005, step=7e-4, row=1e-6, operation=1 / 50e9)
GPU_PACE = Pace(stack=0.05, step=4e-4, row=3e-7, operation=1 / 15e12)
