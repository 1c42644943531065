"""Finding the guideline nearest to a user's situation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from studyrun.errors import UsageError, located, require, unknown
from studyrun.estimators.recipe import RECIPES, Recipe, load_recipe
from studyrun.reporting.numbers import format_value
from studyrun.settings import TEXT, Settings, setting, whole
from studyrun.tuning.advice.published import SIZES, Studied, load_guidelines, opened
from studyrun.tuning.analysis.accuracy import geometric_mean
from studyrun.tuning.wording import describe_settings, setting_name

ADVISING_STUDIES = ("auto", "wide")
_COUNT = whole(1, 10**12)


@dataclass(frozen=True)
class Situation(Settings):
    """What is None is left open."""

    samples: int = setting(_COUNT)
    n: int | None = setting(_COUNT.or_exactly(None), None)
    dimension: int | None = setting(_COUNT.or_exactly(None), None)
    quantity: str | None = setting(TEXT.or_exactly(None), None)
    regime: str | None = setting(TEXT.or_exactly(None), None)

    @property
    def sizes(self) -> dict[str, int]:
        return {key: size for key in SIZES if (size := getattr(self, key))}


@dataclass(frozen=True)
class Match:
    studied: Studied
    outside: list[str]  # how the situation lies beyond all that was studied
    between: list[str]  # how it differs from this guideline's, within what was studied


def nearest(guidelines: Sequence[Studied], situation: Situation) -> Match:
    """By the ratios of M, N and the dimension. Of equally near ones, the first."""
    kin = _of_the_kind(guidelines, situation)
    best = _near(min(kin, key=lambda own: _distance(own, situation)), situation)
    outside, between = [], []
    for key, size in situation.sizes.items():
        asked, name = describe_settings({key: size}), setting_name(key)
        studied, own = [value for other in kin for value in other.sizes[key]], best.sizes[key]
        studied += [level[key] for level in best.levels if key in level]
        if not studied:
            outside.append(f"{asked} cannot be compared: these findings record no {name}.")
        elif not min(studied) <= size <= max(studied):
            outside.append(f"{asked} lies outside what was studied, {name} = {_range(studied)}.")
        elif own and not own[0] <= size <= own[-1]:
            between.append(f"You have {asked}, and this was measured at {name} = {_range(own)}.")
    return Match(best, outside, between)


def _distance(studied: Studied, situation: Situation) -> float:
    return sum(_apart(size, studied.sizes[key]) for key, size in situation.sizes.items())


def _near(studied: Studied, situation: Situation) -> Studied:
    """With only its cells at the nearest M and N, since the error changes much with both."""
    levels = [replace(studied, nmse=own["nmse"], cells=own["cells"]) for own in studied.levels]
    found = min([studied, *levels], key=lambda own: _distance(own, situation))
    wanted = situation.n
    if not (wanted and len(found.sizes["n"]) > 1):
        return found
    n = min(found.sizes["n"], key=lambda own: _apart(wanted, [own]))
    cells = [own for own in found.cells if own["cell"].get("n") == n]
    nmse = geometric_mean(np.array([own["accuracy"]["nmse"] for own in cells]))
    # The findings hold an interval only for all the cells together.
    return replace(found, cells=cells, nmse={"value": nmse, "low": math.nan, "high": math.nan})


def _names_findings(recipe: str | Path) -> bool:
    path = Path(recipe)
    return recipe not in RECIPES and (path.suffix.lower() == ".json" or path.is_dir())


def recipe_for(
    recipe: object, regime: str | None, rows: int, dimension: int
) -> tuple[Recipe, list[str]]:
    """The recipe that a user names, and what they should know of the choice."""
    if not isinstance(recipe, str | Path) or not _names_findings(recipe):
        require(regime is None, "regime", "left out, unless the recipe is guidelines.json", regime)
        return load_recipe(recipe), []
    with opened(recipe) as table:
        # Regimes on a user's table have no error, and so nothing to be near to.
        bounds = {own["regime"]: own["recipe"] for own in table.get("lower_bounds", [])}
        if regime in bounds or (bounds and not table["guidelines"]):
            name = regime or (next(iter(bounds)) if len(bounds) == 1 else None)
            rule = f"one of {', '.join(bounds)}"
            require(name in bounds, "`regime`", rule, regime)
            return Recipe.from_table(bounds[name]), []
    guidelines = load_guidelines(recipe)
    match = nearest(guidelines, Situation(rows, dimension=dimension or None, regime=regime))
    notes = [f"The recipe is the guideline {match.studied.title}.", *match.outside]
    with located(str(recipe)):
        return Recipe.from_table(match.studied.recipe), [" ".join(notes)]


def _of_the_kind(guidelines: Sequence[Studied], situation: Situation) -> list[Studied]:
    if situation.regime:
        if not (named := [own for own in guidelines if own.regime == situation.regime]):
            raise unknown("regime", situation.regime, [own.regime for own in guidelines])
        return named
    quantities = sorted({own.quantity for own in guidelines})
    quantity = (situation.quantity or ("mi" if "mi" in quantities else quantities[0])).lower()
    if quantity not in quantities:
        raise UsageError(f"these findings are of {', '.join(quantities)}, and not of {quantity!r}")
    kin = [own for own in guidelines if own.quantity == quantity]
    # Only a learner has an N. A question without one is about data in general.
    return [own for own in kin if bool(own.sizes["n"]) == bool(situation.n)] or kin


def _apart(size: int, others: Sequence[int]) -> float:
    return min((abs(math.log(size / other)) for other in others), default=0.0)


def _range(sizes: Sequence[int]) -> str:
    return " to ".join(map(format_value, sorted({min(sizes), max(sizes)})))
