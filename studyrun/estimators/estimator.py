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
_CPU_SECONDS_A_ROW, _GPU_SECONDS_A_ROW = 1e-4, 1e-6  # about those of the paper's recipe


@dataclass(frozen=True)
class Sample:
    """The data from which one estimate of I(X; Y) is made.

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
        """Return x and y with each categorical column replaced by indicator columns."""
        return Pairs(*map(with_indicators, (self.x, self.y), self.nominal))


@dataclass(frozen=True)
class Layout:
    """The numbers of rows, fits and negatives that a recipe uses on a given cell.

    A cell is a task with a sample size M. For CMI the rows share M₀ contexts (supersamples), with L
    rows each.
    """

    rows: int  # really drawn at each stage: M₀·L may fall short of M
    contexts: int | None  # M₀, where the task has contexts
    fits: int = 1  # for each replicate
    batch: int = 0
    negatives: int = 0  # for each row of a batch
    report_negatives: int = 0  # for each row that gives the estimate

    @property
    def step_pairs(self) -> int:
        """The number of (x, y) pairs that a critic scores in one training step."""
        return self.batch * (1 + self.negatives)


class Replicate(NamedTuple):
    """One repetition of an experiment: a cell, a recipe, and the seed of the data.

    `rereads` are further recipes of the same `training_key`, to read out from the same fits.
    """

    cell: Cell
    recipe: Recipe
    seed: int
    rereads: tuple[Recipe, ...] = ()

    def draw(self) -> list[Pairs]:
        """Draw this replicate's data, and return one `Pairs` for each of the task's stages."""
        rng, layout = generator(self.seed, "data"), self.recipe.lay_out(self.cell)
        return [draw(stage, layout.rows, rng, layout.contexts) for stage in self.cell.task.stages()]


@dataclass(frozen=True)
class Fitted:
    """The result of one fit, such as one fold. A replicate's estimate is its fits' mean."""

    estimate: float
    epochs: int = 0
    trace: list[float] = field(default_factory=list)  # each batch's read-out, for a stream
    interval: list[float] = field(default_factory=list)  # its ends, from a method that gives one
    # About the PMI of each row that was scored. Only where no truth is known, to give an interval.
    pointwise: Array = field(default_factory=lambda: np.zeros(0), compare=False)
    rereads: list[float] = field(default_factory=list)  # the estimate of each `Replicate.rereads`


# Fits whose data are already drawn, so that they can be timed alone.
Work = Callable[[], list[Fitted]]


class Estimator(ABC):
    """A way to estimate I(X; Y), with its knobs. A subclass needs only `title` and `estimate`.

    A plain function will do in place of a subclass: see `FunctionEstimator`.

    Attributes:
        title: What reports call it.
        knobs: What a recipe may set and a study may search.
        uses_gpu: Whether a study should give it a GPU. `devices.choose_device()` returns the
            device to run on.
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
        """Estimate I(X; Y) from a sample, in nats and with a confidence interval.

        Args:
            sample: The data.
            recipe: Has the value of each of this estimator's knobs as an attribute.
            seed: Decides every random choice.
            on_progress: May be called with the share of the work that is done, from 0 to 1.
        """

    def needs(self, recipe: Recipe) -> frozenset[Need]:
        """Return what the task must provide besides samples, such as a known density."""
        return frozenset()

    def fewest_rows(self, recipe: Recipe) -> int:
        """Return the smallest number of rows from which an estimate can be made."""
        return 0

    def caveats(self, recipe: Recipe) -> list[str]:
        """Return the warnings to show beside any estimate made with this recipe."""
        return []

    def check(self, recipe: Recipe) -> None:
        """Raises `UsageError` if a user's part breaks its contract. It runs before any work."""
        return

    def lay_out(self, cell: Cell, recipe: Recipe) -> Layout:
        """Work out the numbers of rows, fits and negatives that the recipe uses on the cell.

        Raises `UsageError`, with the reason, if the recipe cannot run there.
        """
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
        """Return the largest information that the estimator can detect, in nats.

        The default is log(rows). No estimator that works across distributions shows much more.
        """
        return math.log(layout.rows)

    def memory(self, cell: Cell, recipe: Recipe, replicates: int | None = None) -> int:
        """Estimate the peak memory, in bytes, of running the recipe on the cell.

        `replicates` is how many are fitted at once. None means as many as a CPU would take.
        """
        return FLOAT_BYTES * _COPIES_OF_THE_DATA * cell.samples * cell.task.columns

    def seconds(self, cell: Cell, recipe: Recipe, replicates: int, on_gpu: bool = False) -> float:
        """Guess the time to fit so many replicates of a cell, on one core or alone on a GPU.

        A study compares the two to place a trial, so it matters only where `uses_gpu`. By default
        a GPU is taken to be much the quicker.
        """
        return replicates * cell.samples * (_GPU_SECONDS_A_ROW if on_gpu else _CPU_SECONDS_A_ROW)

    def stack_key(self, cell: Cell, recipe: Recipe) -> Hashable:
        """Return a key that is equal for cells and recipes that can be fitted together."""
        return cell.key, recipe

    def training_key(self, recipe: Recipe) -> Hashable:
        """Return a key that is equal for recipes that differ only in how a fit is read out.

        With None, the default, a recipe shares its fits with no other.
        """
        return None

    def fit_replicates(self, replicates: Sequence[Replicate], gpu_share: float) -> Iterator[Work]:
        """Draw the replicates' data, and yield functions that each run some of their fits.

        The replicates have one `stack_key`. Calling the functions in order gives every fit, and by
        default each fits one replicate. `gpu_share` is the share of a GPU's memory to use at most.
        """
        for replicate in replicates:
            [pairs] = replicate.draw()
            sample = Sample(*pairs, task=replicate.cell.task)
            yield partial(self._fit_one, sample, replicate.recipe, replicate.seed)

    def _fit_one(self, sample: Sample, recipe: Recipe, seed: int) -> list[Fitted]:
        found = self.estimate(sample, recipe, seed, lambda share_done: None)
        return [Fitted(found.value, interval=[found.low, found.high])]
