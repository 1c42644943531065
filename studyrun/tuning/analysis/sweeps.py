"""Deciding which of a knob's values are safe: a sequential comparison with the best (Hsu, 1984).

The replicates double from one look to the next, and each look spends half the risk of the one
before. So however many looks it takes, a sweep mislabels any value at most one time in 20. That
holds as far as the intervals do, and they cannot allow for a failure too rare to have been drawn.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, takewhile
from typing import Any, Literal

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array
from studyrun.tasks.cell import cell_key
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES, nmse_interval, nmse_ratio
from studyrun.tuning.analysis.stored import StoredInterval
from studyrun.tuning.trial import SWEEP_STAGES, Stage, Trial

SAFE_FACTOR = 1.5  # times the best value's MSE
OUTLIER_FACTOR = 10  # times a cell's median error, which is 6.7 standard deviations of a Gaussian

Status = Literal["safe", "worse", "open"]


@dataclass(frozen=True)
class PlannedSweep:
    """A sweep whose recipes are known, as the record stores it. See `plan.sweep.Sweep`.

    Attributes:
        recipes: One for each of the `values`.
        own_value: The knob's value in the recipe at the centre, if that is among the `values`.
        stage: Of its trials, which decides their seeds.
        looks: The replicates of each cell at each look.
    """

    knob: str
    around: str
    fixed: dict[str, Any]
    by: dict[str, Any]
    cells: list[dict[str, Any]]
    values: list[Any]
    recipes: list[dict[str, Any]]
    own_value: Any
    stage: Stage
    looks: list[int]


@dataclass(frozen=True)
class SweptValue:
    """How one value of a knob did, at the last look that it took part in.

    Attributes:
        value, recipe: The knob's value, and all the knobs that ran.
        status: "safe" if it is shown to be within `SAFE_FACTOR` of the best value's MSE. Otherwise
            "worse" if it is shown not to be the best and is well behind, or else "open".
        replicates: Of each cell.
        nmse: Its error, with a 95% interval.
        times_best: Its MSE over the lowest, with the wider interval that decided its status.
        outliers: How many of its estimates have over `OUTLIER_FACTOR` times the median error.
    """

    value: Any
    recipe: dict[str, Any]
    status: Status
    replicates: int
    nmse: StoredInterval
    times_best: StoredInterval
    outliers: int = 0


@dataclass(frozen=True)
class KnobSweep:
    """What a sweep found. `PlannedSweep` explains the fields that say what was swept."""

    knob: str
    around: str
    fixed: dict[str, Any]
    by: dict[str, Any]
    cells: list[dict[str, Any]]
    own_value: Any
    values: list[SweptValue]

    @property
    def decided(self) -> bool:
        """Whether every value is shown to be either safe or worse than the best."""
        return bool(self.values) and all(each.status != "open" for each in self.values)

    @property
    def best(self) -> SweptValue:
        """The value with the lowest error, among those that ran to the last look."""
        return min(self.values, key=lambda each: (-each.replicates, each.nmse.value))

    @property
    def centre(self) -> SweptValue | None:
        """The result of the value that the recipe at the centre has itself, if that was swept."""
        return next((each for each in self.values if each.value == self.own_value), None)

    @property
    def ordered(self) -> bool:
        """Whether the values lie on a scale, so that the safe ones form a range."""
        return type(self.values[0].value) in (int, float)

    @property
    def safe(self) -> list[SweptValue]:
        """The safe values. On a scale, only the unbroken run of them around the best."""
        if not self.ordered or self.best.status != "safe":
            return [each for each in self.values if each.status == "safe"]
        place = self.values.index(self.best)
        down, up = (
            list(takewhile(lambda each: each.status == "safe", side))
            for side in (reversed(self.values[:place]), self.values[place:])
        )
        return [*reversed(down), *up]

    @property
    def samples(self) -> list[int]:
        """The different M of its cells, in order."""
        return sorted({cell["samples"] for cell in self.cells})


class SweepResults:
    """The measurements of a regime's sweeps. Sweeps that share a recipe and a cell share them."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        self._blocks: dict[tuple[str, str, str], dict[int, Measurement]] = defaultdict(dict)
        for trial in trials:
            self.add(trial)

    def add(self, trial: Trial) -> None:
        """Take in a trial's replicates, if it is a sweep's and has any."""
        job = trial.job
        if job.stage in SWEEP_STAGES and trial.succeeded:
            key = series_key(job.stage, job.recipe, job.cells[0])
            self._blocks[key][job.first] = trial.measurements[0]

    def errors(self, stage: Stage, recipe: Mapping[str, Any], cell: Mapping[str, Any]) -> Array:
        """Return a recipe's relative errors on a cell, from replicate 0 up to the first gap."""
        blocks, found = self._blocks[series_key(stage, recipe, cell)], np.zeros(0)
        while len(found) in blocks:
            found = np.concatenate([found, blocks[len(found)].relative_errors])
        return found


def series_key(
    stage: Stage, recipe: Mapping[str, Any], cell: Mapping[str, Any]
) -> tuple[str, str, str]:
    """Return a key that is equal for trials whose replicates continue each other."""
    return stage, json.dumps(recipe, sort_keys=True), cell_key(cell)


@dataclass(frozen=True)
class Progress:
    """What a sweep has `found`, and the replicates `wanted` next, by the index of the value."""

    found: KnobSweep
    wanted: dict[int, int]


def decide(plan: PlannedSweep, results: SweepResults) -> Progress:
    """Take each of a sweep's looks that has its replicates, until the sweep is decided."""
    errors = [[results.errors(plan.stage, r, cell) for cell in plan.cells] for r in plan.recipes]
    found: dict[int, SweptValue] = {}
    running, wanted = list(range(len(plan.values))), {}
    for look, replicates in enumerate(plan.looks if running else [], 1):
        if any(len(of_cell) < replicates for index in running for of_cell in errors[index]):
            wanted = dict.fromkeys(running, replicates)
            break
        so_far = {i: np.array([of_cell[:replicates] for of_cell in errors[i]]) for i in running}
        # A value is mislabelled only if some value's ratio to the true best is over its interval.
        risk = (1 - LEVEL) / 2**look / (len(plan.values) - 1)
        ratios = {
            (a, b): nmse_ratio(so_far[a], so_far[b], 1 - 2 * risk)
            for a, b in permutations(running, 2)
        }
        nmses = {index: nmse_interval(so_far[index]) for index in running}
        best = min(running, key=lambda index: nmses[index].value)
        beaten = {a for (a, _), ratio in ratios.items() if ratio.low > 1}
        for index in running:
            against = [ratios[index, other] for other in running if other != index]
            was_safe = index in found and found[index].status == "safe"
            found[index] = SweptValue(
                plan.values[index],
                plan.recipes[index],
                _status(against, was_safe) if replicates >= FEWEST_REPLICATES else "open",
                replicates,
                nmses[index],
                ratios.get((index, best), Interval(1.0, 1.0, 1.0)),
                _outliers(so_far[index]),
            )
        if all(each.status != "open" for each in found.values()):
            break
        # A value that is not the best is decided, and no other need be compared with it.
        running = [i for i in running if i not in beaten or found[i].status == "open"]
    values = [found[index] for index in sorted(found)]
    sweep = KnobSweep(
        plan.knob, plan.around, plan.fixed, plan.by, plan.cells, plan.own_value, values
    )
    return Progress(sweep, wanted)


def _status(against_others: Sequence[Interval], was_safe: bool) -> Status:
    if all(ratio.high < SAFE_FACTOR for ratio in against_others):
        return "safe"
    # An earlier look's verdict stands, unless later replicates drew a failure that it had missed.
    if was_safe and all(ratio.value < SAFE_FACTOR for ratio in against_others):
        return "safe"
    # One that is only a little behind runs on, since it may yet be shown to be safe.
    behind = any(ratio.low > 1 and ratio.value > SAFE_FACTOR**0.5 for ratio in against_others)
    return "worse" if behind else "open"


def _outliers(errors: Array) -> int:
    """`errors` has shape (cells, replicates)."""
    sizes = np.abs(errors)
    return int((sizes > OUTLIER_FACTOR * np.median(sizes, axis=1, keepdims=True)).sum())


def knob_sweeps(plans: Iterable[Mapping[str, Any]], trials: Iterable[Trial]) -> list[KnobSweep]:
    """Analyse a regime's sweeps, from their stored plans. One with no look yet is left out."""
    results = SweepResults(trials)
    found = (decide(PlannedSweep(**plan), results).found for plan in plans)
    return [sweep for sweep in found if sweep.values]
