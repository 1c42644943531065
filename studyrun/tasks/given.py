"""What stands for the task when the rows are given, and nothing is known of their source."""

from dataclasses import dataclass

import numpy as np

from studyrun.errors import UsageError
from studyrun.tasks.base import Need, Observed, Pairs


@dataclass(frozen=True)
class Given(Observed):
    """A placeholder task for data that a user supplied. It cannot be sampled."""

    columns: int = 0  # of x and y together, where the caller has counted them
    offers = frozenset({Need.DENSITIES})

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        raise UsageError("no more rows can be drawn than were given")
