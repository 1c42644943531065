"""One of the paper's grids, the quantities in which its claims are stated, and their intervals."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.reporting.intervals import jackknife_half_width
from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array
from studyrun.tuning.analysis.accuracy import bias2_and_variance
from studyrun.tuning.analysis.budget import log_critical_samples
from studyrun.tuning.analysis.study import GridFindings

Curve = tuple[str, int]  # a recipe's label and N, on MI, along M

_VISIBLE_UNDERFIT = 0.25  # a curve has an M_crit only if this share of fits underfit at some M
_FEWEST_REPLICATES = 3  # with one left out, two must remain to give a variance


class NotMeasuredError(Exception):
    """The grid lacks what a statistic needs. The message says what."""


class GridKey(NamedTuple):
    """A recipe's label, and the quantity, N and M of a cell."""

    label: str
    quantity: str
    n: int
    samples: int


class CellFits(NamedTuple):
    """The results of one recipe's replicates on one cell, as arrays of shape (replicates,).

    Attributes:
        estimates: The raw estimates, in nats.
        errors: (estimate − truth) / truth, capped where a fit diverged.
        underfit: 1 where the estimate is under half the truth, else 0.
        epochs: How long each fit trained.
    """

    estimates: Array
    errors: Array
    underfit: Array
    epochs: Array


Statistic = Callable[["PaperGrid"], float]


@dataclass(frozen=True)
class PaperGrid:
    """The results of a finished grid on the Gaussian-mean task, by recipe, quantity, N and M."""

    cells: dict[GridKey, Measurement]
    replicates: dict[GridKey, CellFits]
    _read: set[GridKey] = field(default_factory=set)

    @classmethod
    def of(cls, grid: GridFindings | None) -> PaperGrid:
        """Index a grid's results for testing the paper's claims.

        Raises:
            NotMeasuredError: If the grid is absent or unfinished, is not of the Gaussian mean at
                one σ and σ_ε, or has too few replicates.
        """
        if grid is None or len(grid.results) < grid.planned:
            raise NotMeasuredError("its grid is absent or unfinished")
        one_each = all(len(grid.axes.get(key, [])) == 1 for key in ("noise", "sigma"))
        if grid.axes["task"] != ["gaussian-mean"] or not one_each:
            raise NotMeasuredError("its grid is not of the Gaussian mean at one σ and σ_ε")
        if grid.meaning["replicates"] < _FEWEST_REPLICATES:
            raise NotMeasuredError(
                f"its grid has fewer than {_FEWEST_REPLICATES} replicates a cell"
            )
        cells = {
            GridKey(trial.job.label, *(cell.cell[key] for key in GridKey._fields[1:])): cell
            for trial in grid.results
            for cell in trial.measurements
        }
        return cls(cells, {where: _replicates(cell) for where, cell in cells.items()})

    @property
    def labels(self) -> list[str]:
        """The labels of the grid's recipes, in order."""
        return list(dict.fromkeys(where.label for where in self.cells))

    @property
    def sizes(self) -> list[int]:
        """The grid's training-set sizes N, in ascending order."""
        return sorted({where.n for where in self.cells})

    @property
    def budgets(self) -> list[int]:
        """The grid's sample budgets M, in ascending order."""
        return sorted({where.samples for where in self.cells})

    def at(self, label: str, quantity: str, n: int, samples: int) -> CellFits:
        """Return the fits of the recipe `label` on one cell, or raise `NotMeasuredError`."""
        where = GridKey(label, quantity, n, samples)
        if where not in self.replicates:
            raise NotMeasuredError(f"its grid has no {label} on {quantity} at N = {n}")
        self._read.add(where)
        return self.replicates[where]

    def interval(self, statistic: Statistic) -> Interval:
        """Evaluate a statistic on this grid, with its 95% jackknife interval (Tukey, 1958).

        Recipes on a cell share its data, so they lose a replicate together.
        """
        self._read.clear()
        with np.errstate(all="ignore"):
            value = float(statistic(self))
            cells = sorted({where[1:] for where in self._read})
            if not math.isfinite(value):
                return Interval(math.nan, math.nan, math.nan)
            half_width = jackknife_half_width([self._left_out(statistic, cell) for cell in cells])
        return Interval(value, value - half_width, value + half_width)

    def _left_out(self, statistic: Statistic, cell: tuple[str, int, int]) -> Array:
        recipes = {where: arrays for where, arrays in self.replicates.items() if where[1:] == cell}
        count = len(next(iter(recipes.values())).estimates)

        def without(replicate: int) -> PaperGrid:
            kept = np.arange(count) != replicate
            fewer = {
                where: CellFits(*(v[kept] for v in arrays)) for where, arrays in recipes.items()
            }
            return replace(self, replicates=self.replicates | fewer)

        return np.array([statistic(without(replicate)) for replicate in range(count)])


def _replicates(cell: Measurement) -> CellFits:
    return CellFits(
        np.array(cell.estimates), cell.relative_errors, cell.underfit * 1.0, np.array(cell.epochs)
    )


def grids_by_name(grids: Sequence[GridFindings]) -> Callable[[str], PaperGrid]:
    """A function that finds a grid by its name, or raises `NotMeasuredError`."""
    by_name = {grid.name: grid for grid in grids}
    return cache(lambda name: PaperGrid.of(by_name.get(name)))


def mean(values: Iterable[float | np.floating]) -> float:
    """Return the arithmetic mean of the values, or raise `NotMeasuredError` if there are none."""
    listed = list(map(float, values))
    if not listed:
        raise NotMeasuredError("its grid has no cell in the range that it concerns")
    return sum(listed) / len(listed)


def slope(x: Sequence[float] | Array, y: Sequence[float] | Array) -> float:
    """Return the slope of the least-squares line through the points (x, y)."""
    if len(x) < 2:
        raise NotMeasuredError("its grid has fewer than two points in the range that it concerns")
    centred = np.array(x) - np.mean(x)
    return float(centred @ np.array(y) / (centred @ centred))


def relative_mean(cell: CellFits) -> float:
    """Return the mean estimate divided by the truth."""
    return 1 + float(cell.errors.mean())


def nmse(cell: CellFits) -> float:
    """Return the normalised MSE: the estimates' mean squared error divided by truth²."""
    return float(sum(bias2_and_variance(cell.errors)))


def variance(cell: CellFits) -> float:
    """Return the estimates' sample variance (with Bessel's correction), divided by truth²."""
    return float(bias2_and_variance(cell.errors)[1]) * len(cell.errors) / (len(cell.errors) - 1)


def debiased_bias2(cell: CellFits) -> float:
    """Return an unbiased estimate of bias² / truth².

    The squared mean error of K replicates includes variance / K, which falls as 1/M even if the
    bias does not. So that term is subtracted, and the result can be negative.
    """
    return float(bias2_and_variance(cell.errors)[0]) - variance(cell) / len(cell.errors)


def underfitting(grid: PaperGrid, curves: Iterable[Curve]) -> list[Curve]:
    """Keep the curves, each a (recipe label, N), on which MI visibly underfits at some M.

    That is where at least a quarter of the estimates are under half the truth.
    """
    return [curve for curve in curves if max(_shares(grid, curve)) >= _VISIBLE_UNDERFIT]


def log_critical_budgets(grid: PaperGrid, curves: Sequence[Curve]) -> Array:
    """Return log M_crit for each curve, with shape (curves,).

    M_crit is the sample budget at which half of the MI estimates are under half the truth.
    """
    if not curves:
        raise NotMeasuredError("no underfit region lies in its grid")
    shares = tuple(_shares(grid, curve) for curve in curves)
    return log_critical_samples(tuple(grid.budgets), shares)


def critical_budgets(grid: PaperGrid, label: str) -> dict[int, float]:
    """Return M_crit by N for the recipe `label`. An N at which it hardly underfits is left out."""
    curves = underfitting(grid, [(label, n) for n in grid.sizes])
    budgets = np.exp(log_critical_budgets(grid, curves)).tolist()
    return {n: budget for (_, n), budget in zip(curves, budgets, strict=True)}


def _shares(grid: PaperGrid, curve: Curve) -> tuple[float, ...]:
    cells = (grid.at(curve[0], "mi", curve[1], samples) for samples in grid.budgets)
    return tuple(float(cell.underfit.mean()) for cell in cells)
