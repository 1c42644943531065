"""Reading a study's guidelines.json back."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError, located, require
from studyrun.reporting.numbers import Interval, with_interval
from studyrun.tasks import TASKS
from studyrun.tasks.cell import Cell
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult
from studyrun.tuning.analysis.budget import Level, Wanted, samples_for_errors
from studyrun.tuning.analysis.conclusions import get_more_samples, why_more_samples
from studyrun.tuning.folder import GUIDELINES
from studyrun.tuning.wording import describe_recipe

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
    wanted: list[Wanted]  # the M that reaches each of a few errors

    @classmethod
    def of(cls, study: str, entry: Mapping[str, Any]) -> Studied:
        confirmation = entry["confirmation"]
        # Other budgets are measured for the finalist, which a baseline may have beaten.
        won = confirmation["finalist"]["recipe"] == entry["recipe"]
        budget = confirmation.get("budget") if won else None
        return cls(
            study,
            entry["regime"],
            entry["recipe"],
            entry["nmse"],
            recommended(entry)["cells"],
            confirmation["replicates"],
            current_advice(entry),
            entry["caveats"],
            budget["levels"] if budget else [],
            wanted_errors(budget) if budget else [],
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


def wanted_errors(budget: Mapping[str, Any]) -> list[Wanted]:
    """Worked out afresh from a stored budget's measurements: before 0.5.0 it promised too much."""
    return samples_for_errors(list(map(_level, budget["levels"])))


def _level(stored: Mapping[str, Any]) -> Level:
    cells = [
        CellResult(**cell | {"mean": _interval(cell["mean"]), "accuracy": _accuracy(cell)})
        for cell in stored["cells"]
    ]
    return Level(stored["samples"], _interval(stored["nmse"]), _accuracy(stored), cells)


def _accuracy(result: Mapping[str, Any]) -> Accuracy:
    stored = result["accuracy"]
    return Accuracy(**{key: math.nan if stored[key] is None else stored[key] for key in stored})


def _interval(stored: Mapping[str, Any]) -> Interval:
    """JSON's null stands for what is not finite."""
    unknown = {"value": math.nan, "low": -math.inf, "high": math.inf}
    return Interval(*(unknown[end] if stored[end] is None else stored[end] for end in unknown))


def current_advice(entry: Mapping[str, Any]) -> str:
    """A stored entry's advice. Before 0.5.0 it named a recipe to use even where none will do."""
    if "nmse" in entry and entry["advice"].startswith(("Use ", "Keep ")):
        nmse = _interval(entry["nmse"])
        floors = [_accuracy(cell).floor_nmse for cell in recommended(entry)["cells"]]
        if why_more_samples(nmse, floors):
            return get_more_samples(
                describe_recipe(entry["recipe"], entry["settings"].get("samples")),
                f"nMSE {with_interval(nmse)}",
            )
    return str(entry["advice"])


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
        except ValueError, LookupError, TypeError, StopIteration, RecursionError:
            raise UsageError(
                "is not a study's guidelines.json. `studyrun report` writes it afresh"
            ) from None
