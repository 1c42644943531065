"""What a trial would take on a core and on a GPU, and so on which it would finish first."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe
from studyrun.registry import UserCode
from studyrun.tasks.cell import Cell, cell_key
from studyrun.tuning.plan.study import Study
from studyrun.tuning.trial import SWEEP_STAGES, Job

Device = Literal["cpu", "gpu"]

_CONTEXT_BYTES = 2**30  # that CUDA and its libraries take in each process
_PRIOR_SECONDS = 1.0  # the weight of the uncorrected model, so that one short trial moves it little


@dataclass(frozen=True)
class Demand:
    """What a trial is expected to take. The default is a trial that cannot use a GPU.

    Attributes:
        cpu_seconds: Its time on a core. Infinite if it must take a GPU where there is one.
        gpu_seconds: Its time alone on a GPU. Infinite if it cannot use one.
        gpu_bytes: The least memory that it needs there.
        whole_gpu: Whether it must have a GPU to itself.
        stack: Equal for trials that can train there in one stack. None if it must run alone.
        fits: Equal for trials that one set of fits can answer, on any device. Otherwise None.
    """

    cpu_seconds: float = 0.0
    gpu_seconds: float = math.inf
    gpu_bytes: int = _CONTEXT_BYTES
    whole_gpu: bool = False
    stack: Hashable = None
    fits: Hashable = None


class Demands:
    """Works out the demand of each of a study's jobs, without torch."""

    def __init__(self, study: Study) -> None:
        self._study = study
        cells = [cell for regime in study.regimes for cell in regime.cells]
        cells += [cell for grid in study.grids for cell in grid.cells]
        self._cells = {cell.key: cell for cell in cells}

    def of(self, job: Job) -> Demand:
        """Return what the job would take, if it ran all its replicates."""
        try:
            return self._of(job)
        except UsageError:  # the worker meets the same, which is recorded as the trial's failure
            return Demand()

    def _of(self, job: Job) -> Demand:
        code = self._study.code
        recipe = Recipe.from_table(job.recipe, code)
        if not recipe.estimator.uses_gpu:
            return Demand()
        cells = [
            self._cells.get(cell_key(table)) or Cell.from_table(table, code, tried=True)
            for table in job.cells
        ]
        # A trial that is judged by its time must be timed alone, on the others' device.
        timed = job.most_seconds or "cost" in self._study.objectives
        pairs = [(cell, recipe.for_cell(cell)) for cell in cells]
        stacks = frozenset(recipe.estimator.stack_key(*pair) for pair in pairs)
        return Demand(
            math.inf if timed else stacked_seconds(cells, recipe, job.replicates, on_gpu=False),
            stacked_seconds(cells, recipe, job.replicates, on_gpu=True),
            _CONTEXT_BYTES + max(recipe.estimator.memory(*pair, 1) for pair in pairs),
            stack=None if timed else stacks,
            fits=training_key(job, code),
        )


def training_key(job: Job, code: UserCode) -> Hashable:
    """Return a key that is equal for a sweep's jobs that differ only in their read-out, or None."""
    if job.stage not in SWEEP_STAGES:
        return None
    recipe = Recipe.from_table(job.recipe, code)
    key = recipe.estimator.training_key(recipe)
    return key and (key, job.stage, cell_key(job.cells[0]), job.first, job.replicates)


def stacked_seconds(cells: Sequence[Cell], recipe: Recipe, replicates: int, on_gpu: bool) -> float:
    """Guess the time of so many replicates of each cell, where cells of one shape share a stack."""
    pairs = [(cell, recipe.for_cell(cell)) for cell in cells]
    keys = [recipe.estimator.stack_key(*pair) for pair in pairs]
    examples = dict(zip(keys, pairs, strict=True))
    return sum(
        recipe.estimator.seconds(*examples[key], count * replicates, on_gpu)
        for key, count in Counter(keys).items()
    )


class EarliestFinish:
    """Chooses the device on which a trial would end first, and learns how fast each really is."""

    def __init__(self) -> None:
        self._predicted: dict[Device, float] = {"cpu": _PRIOR_SECONDS, "gpu": _PRIOR_SECONDS}
        self._observed = dict(self._predicted)

    def observe(self, demand: Demand, device: Device, seconds: float) -> None:
        """Note that a trial with this demand took so many seconds of a core, or of a whole GPU."""
        predicted = demand.gpu_seconds if device == "gpu" else demand.cpu_seconds
        if math.isfinite(predicted) and math.isfinite(demand.gpu_seconds):
            self._predicted[device] += predicted
            self._observed[device] += seconds

    def devices(self, demand: Demand, backlog: float, sharers: float) -> tuple[Device, ...]:
        """Return the devices that a trial may take, the best first.

        Stages wait for their slowest trial, so a core is left idle rather than given a straggler.

        Args:
            demand: The trial's.
            backlog: The predicted seconds of the work that is ahead of it on each GPU.
            sharers: How many trials run on each GPU now.
        """
        on_core = self._corrected("cpu", demand.cpu_seconds)
        if on_core > self._corrected("gpu", backlog + demand.gpu_seconds):
            return ("gpu",)
        # A GPU's worker holds a core too, so its turns on the GPU must be worth that core.
        if on_core > self._corrected("gpu", (1 + sharers) * demand.gpu_seconds):
            return "cpu", "gpu"
        return ("cpu",)

    def _corrected(self, device: Device, seconds: float) -> float:
        return seconds * self._observed[device] / self._predicted[device]
