"""Reading studies' guidelines.json, and finding the guideline nearest to a user's situation."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError, located, require, unknown
from studyrun.estimators.recipe import RECIPES, Recipe, load_recipe
from studyrun.findings.accuracy import geometric_mean
from studyrun.findings.wording import describe_settings, plain, setting_name
from studyrun.settings import TEXT, Settings, setting, whole
from studyrun.tasks import TASKS
from studyrun.tasks.cell import Cell

READABLE_VERSION = 1
ADVISING_STUDIES = ("auto", "wide")
_MAX_BYTES = 200_000_000
_COUNT = whole(1, 10**12)
_SIZES = ("samples", "n", "dimension")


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
        return {key: size for key in _SIZES if (size := getattr(self, key))}


@dataclass(frozen=True)
class Studied:
    """One regime's guideline."""

    study: str
    regime: str
    recipe: dict[str, Any]
    nmse: dict[str, float]
    cells: list[dict[str, Any]]  # the recommended recipe's results on the unseen truths
    replicates: int
    advice: str
    caveats: list[str]
    levels: list[dict[str, Any]]  # the same results at other M
    wanted: list[dict[str, Any]]  # the M that reaches each of a few errors

    @classmethod
    def of(cls, study: str, entry: Mapping[str, Any]) -> "Studied":
        confirmation = entry["confirmation"]
        confirmed = (own for own in confirmation.values() if isinstance(own, dict))
        cells = next(own["cells"] for own in confirmed if own.get("nmse") == entry["nmse"])
        # Other budgets are measured for the finalist, which a baseline may have beaten.
        won = confirmation["finalist"]["recipe"] == entry["recipe"]
        budget = (won and confirmation.get("budget")) or {"levels": [], "wanted": []}
        return cls(
            study,
            entry["regime"],
            entry["recipe"],
            entry["nmse"],
            cells,
            confirmation["replicates"],
            entry["advice"],
            entry["caveats"],
            budget["levels"],
            budget["wanted"],
        )

    @property
    def title(self) -> str:
        return f"{self.regime!r} of the study {self.study!r}"

    @property
    def quantity(self) -> str:
        return str(self.cells[0]["cell"].get("quantity", "mi"))

    @cached_property
    def sizes(self) -> dict[str, list[int]]:
        """The values of M, N and the dimension among its cells."""
        cells = [{**own["cell"], "dimension": dimension_of(own["cell"])} for own in self.cells]
        return {key: sorted({cell[key] for cell in cells if cell.get(key)}) for key in _SIZES}

    def distance(self, situation: Situation) -> float:
        return sum(_apart(size, self.sizes[key]) for key, size in situation.sizes.items())

    def near(self, situation: Situation) -> "Studied":
        """With only its cells at the nearest M and N, since the error changes much with both."""
        levels = [replace(self, nmse=own["nmse"], cells=own["cells"]) for own in self.levels]
        found = min([self, *levels], key=lambda own: own.distance(situation))
        wanted = situation.n
        if not (wanted and len(found.sizes["n"]) > 1):
            return found
        n = min(found.sizes["n"], key=lambda own: _apart(wanted, [own]))
        cells = [own for own in found.cells if own["cell"].get("n") == n]
        nmse = geometric_mean(np.array([own["accuracy"]["nmse"] for own in cells]))
        # The findings hold an interval only for all the cells together.
        return replace(found, cells=cells, nmse={"value": nmse, "low": math.nan, "high": math.nan})


@dataclass(frozen=True)
class Match:
    studied: Studied
    outside: list[str]  # how the situation lies beyond all that was studied
    between: list[str]  # how it differs from this guideline's, within what was studied


def dimension_of(cell: Mapping[str, Any]) -> int | None:
    """Of a learner's data point, or else of the wider side. A user's task is never loaded."""
    if isinstance(dimension := cell.get("dimension"), int):
        return dimension
    if cell["task"] not in TASKS:
        return None
    if "n" in cell:
        return 1
    pairs = Cell.from_table(cell).task.sample(2, np.random.default_rng(0))
    return max(len(side.T) for side in pairs)


def shipped_findings() -> dict[str, Path]:
    folders = sorted(Path(str(entry)) for entry in files("studyrun.dashboards").iterdir())
    return {own.name: path for own in folders if (path := own / "guidelines.json").is_file()}


def load_guidelines(source: str | Path) -> list[Studied]:
    with _findings(source) as table:
        if not table["guidelines"]:
            raise UsageError("holds no guideline with an error. That takes a regime with a truth")
        return [Studied.of(table["study"], entry) for entry in table["guidelines"]]


@contextmanager
def _findings(source: str | Path) -> Iterator[dict[str, Any]]:
    """From a guidelines.json, the folder that holds it, or a shipped study's name."""
    path = Path(source)
    if not path.exists() and str(source) in shipped_findings():
        path = shipped_findings()[str(source)]
    path = path / "guidelines.json" if path.is_dir() else path
    with located(str(path)):
        try:
            size = path.stat().st_size
            require(size <= _MAX_BYTES, "the size", f"at most {_MAX_BYTES:,} bytes", size)
            table = json.loads(path.read_bytes())
            version = table["format_version"]
            require(version == READABLE_VERSION, "format_version", str(READABLE_VERSION), version)
            yield table
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        except UsageError:
            raise
        except (ValueError, LookupError, TypeError, StopIteration):
            raise UsageError(
                "is not a study's guidelines.json. `studyrun report` writes it afresh"
            ) from None


def nearest(guidelines: Sequence[Studied], situation: Situation) -> Match:
    """By the ratios of M, N and the dimension. Of equally near ones, the first."""
    kin = _of_the_kind(guidelines, situation)
    best = min(kin, key=lambda own: own.distance(situation)).near(situation)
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


def _names_findings(recipe: str | Path) -> bool:
    path = Path(recipe)
    return recipe not in RECIPES and (path.suffix.lower() == ".json" or path.is_dir())


def recipe_for(
    recipe: str | Path | Recipe, regime: str | None, rows: int, dimension: int
) -> tuple[Recipe, list[str]]:
    """The recipe that a user names, and what they should know of the choice."""
    if isinstance(recipe, Recipe) or not _names_findings(recipe):
        require(regime is None, "regime", "left out, unless the recipe is guidelines.json", regime)
        return recipe if isinstance(recipe, Recipe) else load_recipe(str(recipe)), []
    with _findings(recipe) as table:
        # Regimes on a user's table have no error, and so nothing to be near to.
        bounds = {own["regime"]: own["recipe"] for own in table.get("lower_bounds", [])}
        if regime in bounds or (bounds and not table["guidelines"]):
            name = regime or (next(iter(bounds)) if len(bounds) == 1 else None)
            rule = f"one of {', '.join(bounds)}"
            require(name in bounds, "--regime", rule, regime)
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
    return " to ".join(map(plain, sorted({min(sizes), max(sizes)})))
