"""Reading a study's guidelines.json back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError, located, require
from studyrun.search.folder import GUIDELINES
from studyrun.tasks import TASKS
from studyrun.tasks.cell import Cell

READABLE_VERSION = 1
SIZES = ("samples", "n", "dimension")
_MAX_BYTES = 200_000_000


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
    def of(cls, study: str, entry: Mapping[str, Any]) -> Studied:
        confirmation = entry["confirmation"]
        # Other budgets are measured for the finalist, which a baseline may have beaten.
        won = confirmation["finalist"]["recipe"] == entry["recipe"]
        budget = (won and confirmation.get("budget")) or {"levels": [], "wanted": []}
        return cls(
            study,
            entry["regime"],
            entry["recipe"],
            entry["nmse"],
            recommended(entry)["cells"],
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
        return {key: sorted({cell[key] for cell in cells if cell.get(key)}) for key in SIZES}


def recommended(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The confirmed results of the recipe that a guideline recommends."""
    confirmed = (own for own in entry["confirmation"].values() if isinstance(own, dict))
    return next(own for own in confirmed if own.get("nmse") == entry["nmse"])


def to_plan_for(wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The `samples` that reach an error, and their `basis`. Only luck beats the floor's."""
    needed, least = wanted["needed"], wanted["at_the_floor"] or 0
    if needed["samples"] >= least:
        return dict(needed)
    return {"samples": least, "basis": needed["basis"].replace("at most", "about")}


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


def findings_in(folder: Path) -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(folder.glob(f"*/{GUIDELINES}"))}


def shipped_findings() -> dict[str, Path]:
    return findings_in(Path(str(files("studyrun.dashboards"))))


def load_guidelines(source: str | Path) -> list[Studied]:
    with opened(source) as table:
        if not table["guidelines"]:
            raise UsageError("holds no guideline with an error. That takes a regime with a truth")
        return [Studied.of(table["study"], entry) for entry in table["guidelines"]]


@contextmanager
def opened(source: str | Path) -> Iterator[dict[str, Any]]:
    """From a guidelines.json, the folder that holds it, or a shipped study's name."""
    path = Path(source)
    if not path.exists() and str(source) in shipped_findings():
        path = shipped_findings()[str(source)]
    path = path / GUIDELINES if path.is_dir() else path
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
        except ValueError, LookupError, TypeError, StopIteration:
            raise UsageError(
                "is not a study's guidelines.json. `studyrun report` writes it afresh"
            ) from None
