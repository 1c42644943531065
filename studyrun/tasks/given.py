"""What stands for the task when the rows are given, and nothing is known of their source."""

import math
from dataclasses import dataclass

import numpy as np

from studyrun.errors import UsageError
from studyrun.tasks.base import Need, Pairs, Task, Truth


@dataclass(frozen=True)
class Given(Task):
    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        raise UsageError("no more rows can be drawn than were given")

    def truth(self) -> Truth:
        return Truth(math.nan)

    @property
    def has_truth(self) -> bool:
        return False

    @property
    def offers(self) -> frozenset[Need]:
        return frozenset({Need.DENSITIES})
