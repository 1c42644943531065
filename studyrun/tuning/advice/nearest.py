"""Finding the guideline nearest to a user's situation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError, argument, located, require, unknown
from studyrun.estimators.recipe import RECIPES, Recipe, load_recipe
from studyrun.reporting.numbers import Interval, format_value
from studyrun.settings import TEXT, Settings, setting, whole
from studyrun.tasks import TASKS
from studyrun.tasks.cell import Cell
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.accuracy import CellResult, geometric_mean
from studyrun.tuning.analysis.error_grid import log_weights
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile
from studyrun.tuning.wording import describe_settings, setting_name

_SIZES = ("samples", "n", "dimension")
_COUNT = whole(1, 10**12)


@dataclass(frozen=True)
class Situation(Settings):
    """The problem that a user wants advice on: the arguments of `advise`. None means not given."""

    samples: int = setting(_COUNT)
    n: int | None = setting(_COUNT.or_exactly(None), None)
    dimension: int | None = setting(_COUNT.or_exactly(None), None)
    quantity: str | None = setting(TEXT.or_exactly(None), None)
    regime: str | None = setting(TEXT.or_exactly(None), None)

    @property
    def sizes(self) -> dict[str, int]:
        """The values of `samples`, `n` and `dimension` that the user gave, by name."""
        return {key: size for key in _SIZES if (size := getattr(self, key))}


@dataclass(frozen=True)
class Precedent:
    """A study's guideline as a candidate for advice, with its recipe's `nmse` on some `cells`."""

    study: str
    guideline: Guideline
    nmse: Interval
    cells: list[CellResult]
    others: Sequence[CellResult] = ()  # of other tasks, which have no part in that `nmse`

    @cached_property
    def sizes(self) -> dict[str, list[int]]:
        """The sorted values of `samples`, `n` and `dimension` among its cells, by name."""
        cells = [{**result.cell, "dimension": dimension_of(result.cell)} for result in self.cells]
        return {key: sorted({cell[key] for cell in cells if cell.get(key)}) for key in _SIZES}

    @property
    def at_each_budget(self) -> list[Precedent]:
        """This precedent, then a copy with the results at each sample budget M that was run."""
        levels = self.guideline.budget.levels if self.guideline.budget else []
        return [self, *(replace(self, nmse=level.nmse, cells=level.cells) for level in levels)]

    def distance(self, situation: Situation) -> float:
        """Return how far a situation is from these cells: Σ |log ratio| over M, N and dimension.

        Each size that the user gave is compared with the nearest one among the cells.
        """
        return sum(_apart(size, self.sizes[key]) for key, size in situation.sizes.items())


@dataclass(frozen=True)
class Nearest:
    """The guideline nearest to a user's situation, with warnings on how the two differ.

    Attributes:
        precedent: The guideline, with its results at the nearest M and N.
        outside: How the situation lies beyond all that was studied.
        between: How it differs from this precedent, within what was studied.
    """

    precedent: Precedent
    outside: list[str]
    between: list[str]


def nearest(studies: Sequence[GuidelinesFile], situation: Situation) -> Nearest:
    """Find the guideline whose M, N and dimension are nearest to a situation's, on a log scale.

    Only guidelines of the regime or quantity asked for are considered. A tie goes to the first.
    """
    related = _related(studies, situation)
    closest = min(related, key=lambda other: other.distance(situation))
    best = _interpolated(closest, situation) or _narrowed(closest, situation)
    outside, between = [], []
    for key, size in situation.sizes.items():
        asked, name, here = describe_settings({key: size}), setting_name(key), best.sizes[key]
        studied = [v for other in (*related, *best.at_each_budget) for v in other.sizes[key]]
        if not studied:
            outside.append(f"{asked} cannot be compared: these findings record no {name}.")
        elif not min(studied) <= size <= max(studied):
            outside.append(f"{asked} lies outside what was studied, {name} = {_range(studied)}.")
        elif here and not here[0] <= size <= here[-1]:
            between.append(f"You have {asked}, and this was measured at {name} = {_range(here)}.")
    if (factor := _budget_factor(closest, situation)) != 1:
        best = replace(best, nmse=Interval(*(factor * end for end in astuple(best.nmse))))
        between.append("The error to expect is interpolated between the M that were measured.")
    if best.guideline.error_grid and not situation.n:
        between.append(f"You gave no N, and this was measured at N = {_range(best.sizes['n'])}.")
    return Nearest(best, outside, between)


def recipe_for(
    recipe: object, regime: str | None, rows: int, dimension: int
) -> tuple[Recipe, list[str]]:
    """Load the recipe that a user named for an estimate. Returns it with any notes for the user.

    Args:
        recipe: Whatever `load_recipe` takes, or a study's guidelines.json or its folder.
        regime: Which of that study's guidelines. By default, the nearest to the data.
        rows: The number of rows in the user's data.
        dimension: The number of columns in X or in Y, whichever has more.
    """
    if not isinstance(recipe, str | Path) or not _names_findings(recipe):
        require(regime is None, "regime", "left out, unless the recipe is guidelines.json", regime)
        return load_recipe(recipe), []
    study = read_guidelines(recipe)
    # Regimes on a user's table have no error, and so nothing to be near to.
    bounds = {bound.regime: bound.recipe for bound in study.lower_bounds}
    if regime in bounds or (bounds and not study.guidelines):
        name = regime or (next(iter(bounds)) if len(bounds) == 1 else "")
        with located(str(recipe)):
            require(name in bounds, argument("regime"), f"one of {', '.join(bounds)}", regime)
            return Recipe.from_table(bounds[name]), []
    found = nearest([study], Situation(rows, dimension=dimension or None, regime=regime))
    guideline = found.precedent.guideline
    origin = f"The recipe is the guideline {guideline.regime!r} of the study {study.study!r}."
    knobs, changes = guideline.recipe_at(rows)
    with located(str(recipe)):
        return Recipe.from_table(knobs), [" ".join([origin, *found.outside, *changes])]


def dimension_of(cell: Mapping[str, Any]) -> int | None:
    """Return a cell's dimension: that of a learner's data point, or else of the wider of X and Y.

    It is None for a user's own task with no `dimension` setting, since its code is never loaded.
    """
    if isinstance(dimension := cell.get("dimension"), int):
        return dimension
    if cell.get("task") not in TASKS:
        return None
    if "n" in cell:
        return 1
    pairs = Cell.from_table(cell).task.sample(2, np.random.default_rng(0))
    return max(len(side.T) for side in pairs)


def _names_findings(recipe: str | Path) -> bool:
    path = Path(recipe)
    return recipe not in RECIPES and (path.suffix.lower() == ".json" or path.is_dir())


def _related(studies: Sequence[GuidelinesFile], situation: Situation) -> list[Precedent]:
    """The guidelines of the regime that was asked for, or else of the quantity."""
    for study in studies:
        if not study.guidelines:
            raise UsageError(
                f"the study {study.study!r} holds no guideline with an error. That takes a regime "
                "with a truth"
            )
    found = [
        Precedent(s.study, g, g.nmse, g.recommended.cells) for s in studies for g in s.guidelines
    ]
    if situation.regime:
        if not (named := [p for p in found if p.guideline.regime == situation.regime]):
            raise unknown("regime", situation.regime, [p.guideline.regime for p in found])
        return named
    quantities = [str(p.cells[0].cell.get("quantity", "mi")) for p in found]
    wanted = (situation.quantity or ("mi" if "mi" in quantities else min(quantities))).lower()
    if wanted not in quantities:
        known = ", ".join(sorted(set(quantities)))
        raise UsageError(f"these findings are of {known}, and not of {wanted!r}")
    related = [p for p, quantity in zip(found, quantities, strict=True) if quantity == wanted]
    # Only a learner has an N. A question without one is about data in general.
    return [p for p in related if bool(p.sizes["n"]) == bool(situation.n)] or related


def _interpolated(precedent: Precedent, situation: Situation) -> Precedent | None:
    """With the error at the user's own N and M, if its rule was confirmed on a grid of them."""
    if not (grid := precedent.guideline.error_grid):
        return None
    samples, n = situation.samples, situation.n or grid.sizes[len(grid.sizes) // 2]
    around = [
        grid.cells[size, m]
        for size in _around(n, grid.sizes)
        for m in _around(samples, grid.budgets)
    ]
    return replace(precedent, nmse=grid.nmse(n, samples), cells=around, others=grid.others)


def _around(size: int, sizes: Sequence[int]) -> list[int]:
    """The nearest of some sorted sizes on each side, or the size itself if it is among them."""
    below, above = [s for s in sizes if s <= size], [s for s in sizes if s >= size]
    return sorted({*below[-1:], *above[:1]})


def _narrowed(precedent: Precedent, situation: Situation) -> Precedent:
    """With only its cells at the nearest M and N, since the error changes much with both."""
    found = min(precedent.at_each_budget, key=lambda other: other.distance(situation))
    cells = found.cells
    for key in "samples", "n":
        sizes = {result.cell[key] for result in cells if key in result.cell}
        if (wanted := situation.sizes.get(key)) and len(sizes) > 1:
            size = _nearest_size(wanted, sorted(sizes))
            cells = [result for result in cells if result.cell.get(key) == size]
    if len(cells) == len(found.cells):
        return found
    nmse = geometric_mean([result.accuracy.nmse for result in cells])
    # The findings hold an interval only for all the cells together.
    return replace(found, cells=cells, nmse=Interval(nmse, math.nan, math.nan))


def _budget_factor(precedent: Precedent, situation: Situation) -> float:
    """The nMSE at the user's M over that at the nearest M that was run, from a log-log line.

    It is 1 unless the user's M lies between two that were run.
    """
    if not precedent.guideline.budget:
        return 1.0
    nmses = {level.sizes["samples"][0]: level.nmse.value for level in precedent.at_each_budget}
    around = _around(situation.samples, sorted(nmses))
    if not all(nmses[samples] > 0 for samples in around):
        return 1.0
    near = _nearest_size(situation.samples, around)
    log_ratios = [math.log(nmses[samples] / nmses[near]) for samples in around]
    return math.exp(log_weights(situation.samples, around) @ log_ratios)


def _nearest_size(size: int, sizes: Sequence[int]) -> int:
    return min(sizes, key=lambda other: _apart(size, [other]))


def _apart(size: int, others: Sequence[int]) -> float:
    return min((abs(math.log(size / other)) for other in others), default=0.0)


def _range(sizes: Sequence[int]) -> str:
    return " to ".join(map(format_value, sorted({min(sizes), max(sizes)})))
