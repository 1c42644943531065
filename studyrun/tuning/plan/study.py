"""What a study asks for. `study_file` reads one; docs/study-file.md describes the format."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from studyrun.errors import UsageError
from studyrun.estimators.recipe import HONEST_PAPER, PAPER, RECIPES, Recipe, without_defaults
from studyrun.registry import UserCode
from studyrun.settings import FLAG, POSITIVE, Settings, number, setting, whole
from studyrun.sources import code_digest, file_digest
from studyrun.tasks.cell import Cell
from studyrun.tuning.folder import COMPARISON, VIEWS
from studyrun.tuning.plan.space import Space
from studyrun.tuning.plan.sweep import Sweep
from studyrun.tuning.trial import BASELINES, COMPARISONS, UNTUNED

REPLICATES = whole(1, 100_000)
# A read-out whose mean is under the truth at any sample size. DV's, with its logarithm, is not.
LOWER_BOUND: dict[str, Any] = {"readout": "infonce", "debias": False, "report_negatives": 255}
_REPLICATE_KEYS = ("replicates", "confirmation_replicates")


@dataclass(frozen=True)
class Budget(Settings):
    """How much a study measures. docs/study-file.md explains each key of `[budget]`."""

    trials: int = setting(whole(1, 100_000), 30)
    replicates: int = setting(whole(2, 100_000), 16)
    confirmation_replicates: int = setting(whole(2, 100_000), 50)
    finalists: int = setting(whole(1, 100), 3)
    minutes: float | None = setting(POSITIVE.or_exactly(None), None)
    proposal_seconds: float | None = setting(POSITIVE.or_exactly(None), None)
    racing: bool = setting(FLAG, True)
    follow_ups: bool = setting(FLAG, True)
    sweep_replicates: int = setting(whole(0, 100_000), 256)

    @property
    def looks(self) -> list[int]:
        """A cell's replicates at each look of a sweep: the confirmation's, doubled each time."""
        doubled = (self.confirmation_replicates * 2**look for look in count())
        return list(takewhile(lambda replicates: replicates <= self.sweep_replicates, doubled))


@dataclass(frozen=True)
class Resources(Settings):
    """The CPUs, share of a GPU and time limit that one trial gets. "auto" chooses each share."""

    cpus: int = setting(whole(1, 1024), 1)
    gpus: float | str = setting(
        number("from 0 to 1", lambda value: 0 <= value <= 1).or_exactly("auto"), "auto"
    )
    trial_minutes: float = setting(number("above 0 and at most 1e6", lambda v: 0 < v <= 1e6), 360.0)


@dataclass(frozen=True)
class Regime:
    """The cells that share one search and one guideline."""

    name: str
    settings: dict[str, Any]  # those that all its cells share
    seen: list[Cell]
    unseen: list[Cell]  # by the search
    space: Space
    start: dict[str, Any] = field(default_factory=dict)  # Optuna's draws for the first proposal
    sweeps: list[Sweep] = field(default_factory=list)
    untuned: Recipe | None = None  # in a `[comparison]`, where each estimator has a regime

    @property
    def cells(self) -> list[Cell]:
        """Those of its search, its confirmation and its sweeps."""
        return [*self.seen, *self.unseen, *(cell for s in self.sweeps for cell in s.cells)]

    @property
    def comparisons(self) -> dict[str, Recipe]:
        """The baseline recipes that the search's finalists are compared with, by name.

        If the task has no known truth, the only neural baseline is `paper-honest`, changed to
        report a valid lower bound. In a `[comparison]`, it is the estimator's own untuned recipe.
        """
        if self.untuned:
            return {UNTUNED: self.untuned}
        named = {name: RECIPES[name] for name in COMPARISONS}
        if not self.seen[0].task.has_truth:
            del named[PAPER]
            named[HONEST_PAPER] = named[HONEST_PAPER].replace(**LOWER_BOUND)
        return named

    @property
    def baseline(self) -> str:
        """The name of the baseline recipe that also runs during the search."""
        return next(name for name in self.comparisons if name in BASELINES)

    def confirmed_cells(self, finalists: int) -> tuple[int, int]:
        """Count a confirmation's (recipe, cell) pairs: (of finalists, of neural baselines)."""
        baselines = len(self.comparisons.keys() & BASELINES)
        each = len(self.seen) * (finalists > 1) + len(self.unseen)
        return finalists * each, baselines * len(self.unseen)


@dataclass(frozen=True)
class Grid:
    """Fixed recipes, each measured on every one of some cells."""

    name: str
    cells: list[Cell]
    recipes: dict[str, Recipe]
    replicates: int


@dataclass(frozen=True)
class Study:
    """A checked study: all that decides which trials run. `load_study` makes one."""

    name: str
    path: Path | None  # None if it was given as a dict
    code: UserCode
    source: str
    title: str
    description: str
    report: str
    seed: int
    objectives: list[str]
    budget: Budget
    resources: Resources
    regimes: list[Regime]
    grids: list[Grid]
    # The user's files and the modules that those import, by their names from the study's folder.
    files: dict[str, Path]
    overrides: dict[str, Any]  # of the file's seed and budget
    most_replicates: int | None = None

    @property
    def compares(self) -> bool:
        """Whether it is a comparison of estimators, with a regime for each."""
        return any(regime.untuned for regime in self.regimes)

    @property
    def views(self) -> list[str]:
        """The names of the files that are made from its record."""
        return [*VIEWS, *(COMPARISON.values() if self.compares else ())]

    def with_budget(self, **changes: float | None) -> Study:
        """Return a copy with these fields of its budget changed. None leaves a field as it is."""
        given = {key: value for key, value in changes.items() if value is not None}
        budget = Budget.from_table(asdict(self.budget) | given)
        if self.compares and budget.minutes:
            raise UsageError(
                "a comparison takes no minutes, since each estimator gets as many trials"
            )
        return replace(self, budget=budget)

    def thinned(self, most: int | None) -> Study:
        """Return a copy with at most `most` replicates for any cell. None sets no limit."""
        if most is None:
            return self
        keys = *_REPLICATE_KEYS, "sweep_replicates"
        budget = {key: min(most, getattr(self.budget, key)) for key in keys}
        grids = [replace(grid, replicates=min(most, grid.replicates)) for grid in self.grids]
        return replace(self.with_budget(**budget), grids=grids, most_replicates=most)

    def meaning(self) -> dict[str, Any]:
        """Return the settings that define the study's results: its seed, cells, spaces and so on.

        The record stores them, and refuses to resume if they have changed. Settings that only
        decide how many trials run, such as `trials` and `minutes`, are left out.
        """
        # The others decide which trials are run, but not what a result means.
        budget = {key: getattr(self.budget, key) for key in (*_REPLICATE_KEYS, "finalists")}
        regimes = {
            regime.name: {
                **regime.settings,
                "search": _spanned(regime.seen, regime.settings),
                "confirm": _spanned(regime.unseen, regime.settings),
                "space": regime.space.to_dict(),
                **({UNTUNED: without_defaults(regime.untuned.to_dict())} if regime.untuned else {}),
            }
            for regime in self.regimes
        }
        return {
            "objectives": self.objectives,
            "seed": self.seed,
            "budget": budget if self.regimes else {},
            **({"regime": {}, "comparison": regimes} if self.compares else {"regime": regimes}),
            "grid": {
                grid.name: {
                    **_varying(grid.cells, {}),
                    "recipes": {label: recipe.to_dict() for label, recipe in grid.recipes.items()},
                    "replicates": grid.replicates,
                }
                for grid in self.grids
            },
        }

    def digest(self) -> str:
        """Hash `meaning()` and the user's files, ignoring comments and layout in Python code."""
        files = {
            name: code_digest(path) if path.suffix == ".py" else file_digest(path)
            for name, path in self.files.items()
        }
        text = json.dumps([self.meaning(), files], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


def _spanned(cells: list[Cell], shared: dict[str, Any]) -> Any:
    """The values of each setting if the cells are all their combinations, or else the cells."""
    varying = _varying(cells, shared)
    if len(cells) == math.prod(map(len, varying.values())):
        return varying
    return [cell.to_dict() for cell in sorted(cells, key=lambda cell: cell.key)]


def _varying(cells: list[Cell], shared: dict[str, Any]) -> dict[str, list[Any]]:
    """The values of each setting that all the cells have."""
    tables = [cell.to_dict() for cell in cells]
    keys = [key for key in tables[0] if key not in shared and all(key in table for table in tables)]
    return {key: sorted({table[key] for table in tables}) for key in keys}


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Describe each difference between two nested dicts, as in "seed was 0 and is now 1"."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{path} was {old!r} and is now {new!r}"]
    found = []
    for key in {**old, **new}:
        place = f"{path}.{key}" if path else key
        if key in old and key in new:
            found += differences(old[key], new[key], place)
        else:
            found.append(f"{place} was {'removed' if key in old else 'added'}")
    return found
