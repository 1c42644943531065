"""The interface of an estimator of mutual information. The rest of studyrun knows only this."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import UsageError, require
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob
from studyrun.estimators.preprocessing import with_indicators
from studyrun.seeds import generator
from studyrun.tasks import Need, Pairs, Task
from studyrun.tasks.base import Array
from studyrun.tasks.cell import Cell
from studyrun.tasks.draws import draw
from studyrun.tasks.given import Given

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

Progress = Callable[[float], object]  # gets the share of the work that is done

FLOAT_BYTES = 4
_COPIES_OF_THE_DATA = 20  # about what `auto` holds, the most of those that fit one draw at a time


@dataclass(frozen=True)
class Sample:
    """The rows of one estimate.

    Attributes:
        x, y: (rows, columns), finite.
        nominal: For each side, whether each column holds codes of unordered labels.
        groups: (rows,), codes from 0, where rows depend on the others of their group.
        task: What they were drawn from. An estimator may use what it `offers`, never its truth.
    """

    x: Array
    y: Array
    nominal: tuple[NDArray[np.bool] | None, NDArray[np.bool] | None] = (None, None)
    groups: NDArray[np.integer] | None = None
    task: Task = field(default_factory=Given)

    def numeric(self) -> Pairs:
        """x and y, with indicator columns in place of label codes."""
        return Pairs(*map(with_indicators, (self.x, self.y), self.nominal))


@dataclass(frozen=True)
class Layout:
    """The sizes that a recipe comes to on a cell."""

    rows: int  # really drawn at each stage: M₀·L may fall short of M
    contexts: int | None  # M₀, where the task has contexts
    fits: int = 1  # for each replicate
    batch: int = 0
    negatives: int = 0  # for each row of a batch
    report_negatives: int = 0  # for each row that gives the estimate

    @property
    def step_pairs(self) -> int:
        """The pairs that a critic scores in one training step."""
        return self.batch * (1 + self.negatives)


class Replicate(NamedTuple):
    """One independent draw of a cell's data, not yet made."""

    cell: Cell
    seed: int

    def draw(self, layout: Layout) -> list[Pairs]:
        """The data, one `Pairs` for each of the task's stages."""
        rng = generator(self.seed, "data")
        return [draw(stage, layout.rows, rng, layout.contexts) for stage in self.cell.task.stages()]


@dataclass(frozen=True)
class Fitted:
    """What one fit of a replicate gives. The replicate's estimate is the mean over its fits."""

    estimate: float
    epochs: int = 0
    trace: list[float] = field(default_factory=list)  # each batch's read-out, for a stream
    interval: list[float] = field(default_factory=list)  # its ends, from a method that gives one
    # About the PMI of each row that was scored. Only where no truth is known, to give an interval.
    pointwise: Array = field(default_factory=lambda: np.zeros(0), compare=False)


# Fits whose data are already drawn, so that they can be timed alone.
Work = Callable[[], list[Fitted]]


class Estimator(ABC):
    """A way to estimate I(X; Y), with its knobs. A subclass needs only `title` and `estimate`.

    A plain function will do in place of a subclass: see `FunctionEstimator`.

    Attributes:
        title: What reports call it.
        knobs: What a recipe may set and a study may search.
        uses_gpu: Whether a GPU can run it.
        allows_groups: Whether it stays valid when rows depend on the others of their group. If
            not, it is given only rows that are unrelated.

    Example:
        >>> class Correlation(Estimator):
        ...     title = "Gaussian, of the first columns"
        ...     def estimate(self, sample, recipe, seed, on_progress):
        ...         x, y = (standardise(side[:, 0]) for side in sample.numeric())
        ...         r = np.mean(x * y)
        ...         pmi = (2 * r * x * y - r**2 * (x**2 + y**2)) / (2 - 2 * r**2)
        ...         return Information.of_rows(pmi - np.log(1 - r**2) / 2, self.title)
    """

    title: str
    knobs: Sequence[Knob] = ()
    uses_gpu = False
    allows_groups = False

    @abstractmethod
    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        """One estimate in nats, with its interval. `recipe` holds the values of its knobs."""

    def needs(self, recipe: Recipe) -> frozenset[Need]:
        """What it needs from a task besides samples."""
        return frozenset()

    def fewest_rows(self, recipe: Recipe) -> int:
        """That one estimate can be made from."""
        return 0

    def caveats(self, recipe: Recipe) -> list[str]:
        """What a reader of any estimate by this recipe should know."""
        return []

    def check(self, recipe: Recipe) -> None:
        """Raises `UsageError` if a user's part breaks its contract. It runs before any work."""
        return

    def lay_out(self, cell: Cell, recipe: Recipe) -> Layout:
        """Raises `UsageError`, with the reason, if the recipe cannot run on the cell."""
        if len(cell.task.stages()) > 1:
            raise UsageError(
                f"{self.title} cannot follow {cell.task_name}, whose distribution changes as it "
                "is drawn. Use a neural recipe with protocol = 'stream'"
            )
        fewest = self.fewest_rows(recipe)
        rule = f"at least {fewest} for {recipe.method}"
        require(cell.samples >= fewest, "samples", rule, cell.samples)
        return Layout(cell.samples, cell.samples if cell.task.has_contexts else None)

    def ceiling(self, recipe: Recipe, layout: Layout) -> float:
        """In nats. No estimate that works across distributions shows much more than log M."""
        return math.log(layout.rows)

    def memory(self, cell: Cell, recipe: Recipe, replicates: int | None = None) -> int:
        """Roughly the most bytes held at a time: with that many fitted at once, or on a CPU."""
        return FLOAT_BYTES * _COPIES_OF_THE_DATA * cell.samples * cell.task.columns

    def stack_key(self, cell: Cell, recipe: Recipe) -> Hashable:
        """Equal for cells whose replicates `fit_replicates` can take together."""
        return cell.key

    def fit_replicates(
        self, replicates: Sequence[Replicate], recipe: Recipe, device: str | None, gpu_share: float
    ) -> Iterator[Work]:
        """The work that gives every fit of the replicates, in order. By default, one at a time."""
        for replicate in replicates:
            [pairs] = replicate.draw(self.lay_out(replicate.cell, recipe))
            sample = Sample(*pairs, task=replicate.cell.task)
            yield partial(self._fit_one, sample, recipe, replicate.seed)

    def _fit_one(self, sample: Sample, recipe: Recipe, seed: int) -> list[Fitted]:
        found = self.estimate(sample, recipe, seed, lambda share_done: None)
        return [Fitted(found.value, interval=[found.low, found.high])]
