"""A stream's estimates, level by level."""

from dataclasses import dataclass

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.tasks.base import Array
from studyrun.tasks.cell import Cell


@dataclass(frozen=True)
class Level:
    """Over every training batch at one level, in nats. Nothing is capped or left out."""

    truth: float
    estimates: Array  # (replicates, steps)

    @property
    def bias(self) -> float:
        return float(self.estimates.mean()) - self.truth

    @property
    def variance(self) -> float:
        return float(self.estimates.var())

    @property
    def mse(self) -> float:
        return float(np.mean((self.estimates - self.truth) ** 2))


def levels(cell: Measurement) -> list[Level]:
    stages = Cell.from_table(cell.cell).task.stages()
    stretches = np.split(np.array(cell.traces), len(stages), axis=1)
    return [Level(stage.truth().value, own) for stage, own in zip(stages, stretches, strict=True)]
