"""What stands for the task when the rows are given, and nothing is known of their source."""

from dataclasses import dataclass

import numpy as np

from studyrun.errors import UsageError
from studyrun.tasks.base import Need, Observed, Pairs


@dataclass(frozen=True)
class Given(Observed):
    """A placeholder task for data that a user supplied. It cannot be sampled."""

    columns: int = 0  # of x and y together, where the caller has counted them

    @property
    def offers(self) -> frozenset[Need]:
        return frozenset({Need.DENSITIES})

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        raise UsageError("no more rows can be drawn than were given")

    def training_points(self, x_columns: int) -> int | None:
        """Return N, given the columns of x. It is None unless the rows are a learner's."""
        return None


@dataclass(frozen=True)
class GivenLearner(Given):
    """A placeholder for the rows of a user's learner, laid out as `Task.point_columns` says.

    Attributes:
        exchangeable: Whether the order of the training points does not matter.
        masked: Whether x is a mask, as for CMI, and not the training set.
    """

    point_columns: int = 1
    exchangeable: bool = False
    masked: bool = False

    def training_points(self, x_columns: int) -> int | None:
        return x_columns if self.masked else x_columns // self.point_columns

    @property
    def has_contexts(self) -> bool:
        return self.masked

    @property
    def offers(self) -> frozenset[Need]:
        layout = Need.SELECTION if self.masked else Need.DENSITIES
        return frozenset({layout, Need.EXCHANGEABLE} if self.exchangeable else {layout})
