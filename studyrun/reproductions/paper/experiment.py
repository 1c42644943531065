"""One of the paper's grids, and a 95% interval for any statistic of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.reporting.intervals import jackknife_half_width
from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array
from studyrun.tuning.analysis.study import GridFindings


class NotMeasuredError(Exception):
    """The grid lacks what a statistic needs. The message says what."""


class Where(NamedTuple):
    label: str
    quantity: str
    n: int
    samples: int


class Replicates(NamedTuple):
    estimates: Array  # raw, in nats
    errors: Array  # relative, with divergence capped as everywhere
    underfit: Array
    epochs: Array


Statistic = Callable[["Experiment"], float]


@dataclass(frozen=True)
class Experiment:
    cells: dict[Where, Measurement]
    replicates: dict[Where, Replicates]
    _read: set[Where] = field(default_factory=set)

    @classmethod
    def of(cls, grid: GridFindings | None) -> Experiment:
        if grid is None or len(grid.results) < grid.planned:
            raise NotMeasuredError("its grid is absent or unfinished")
        one_each = all(len(grid.axes.get(key, [])) == 1 for key in ("noise", "sigma"))
        if grid.axes["task"] != ["gaussian-mean"] or not one_each:
            raise NotMeasuredError("its grid is not of the Gaussian mean at one σ and σ_ε")
        if grid.meaning["replicates"] < 3:
            raise NotMeasuredError("its grid has fewer than 3 replicates a cell")
        cells = {
            Where(trial.job.label, *(cell.cell[key] for key in Where._fields[1:])): cell
            for trial in grid.results
            for cell in trial.measurements
        }
        return cls(cells, {where: _replicates(cell) for where, cell in cells.items()})

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(where.label for where in self.cells))

    @property
    def sizes(self) -> list[int]:
        """The values of N."""
        return sorted({where.n for where in self.cells})

    @property
    def budgets(self) -> list[int]:
        """The values of M."""
        return sorted({where.samples for where in self.cells})

    def at(self, label: str, quantity: str, n: int, samples: int) -> Replicates:
        where = Where(label, quantity, n, samples)
        if where not in self.replicates:
            raise NotMeasuredError(f"its grid has no {label} on {quantity} at N = {n}")
        self._read.add(where)
        return self.replicates[where]

    def interval(self, statistic: Statistic) -> Interval:
        """The jackknife. Recipes on a cell share its data, so they lose a replicate together."""
        self._read.clear()
        with np.errstate(all="ignore"):
            value = float(statistic(self))
            cells = sorted({where[1:] for where in self._read})
            if not math.isfinite(value):
                return Interval(math.nan, math.nan, math.nan)
            reach = jackknife_half_width([self._left_out(statistic, cell) for cell in cells])
        return Interval(value, value - reach, value + reach)

    def _left_out(self, statistic: Statistic, cell: tuple[str, int, int]) -> Array:
        recipes = {where: own for where, own in self.replicates.items() if where[1:] == cell}
        count = len(next(iter(recipes.values())).estimates)

        def without(replicate: int) -> Experiment:
            kept = np.arange(count) != replicate
            fewer = {where: Replicates(*(v[kept] for v in own)) for where, own in recipes.items()}
            return replace(self, replicates=self.replicates | fewer)

        return np.array([statistic(without(replicate)) for replicate in range(count)])


def _replicates(cell: Measurement) -> Replicates:
    return Replicates(
        np.array(cell.estimates), cell.relative_errors, cell.underfit * 1.0, np.array(cell.epochs)
    )


def experiments(grids: Sequence[GridFindings]) -> Callable[[str], Experiment]:
    """Looks a grid up by its name."""
    by_name = {grid.name: grid for grid in grids}
    return cache(lambda name: Experiment.of(by_name.get(name)))
