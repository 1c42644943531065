"""A user's table as a task. It has no truth, so a search on it maximises a lower bound."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimation.reading.columns import read_variables
from studyrun.estimation.rows.dependence import row_dependence
from studyrun.estimation.rows.repeats import repeats
from studyrun.estimators.preprocessing import standardise, with_indicators
from studyrun.registry import UserCode
from studyrun.seeds import generator
from studyrun.settings import TEXT, Rule, one_of, setting
from studyrun.tasks.base import Observed, Pairs

# `--set x=a,b` gives a list, and `--set x=1` a number.
_COLUMNS = Rule(
    "names or patterns of columns",
    lambda value: isinstance(value, str | int | list),
    lambda value: ",".join(map(str, value)) if isinstance(value, list) else str(value),
)


@dataclass(frozen=True)
class TableTask(Observed):
    """The task `table`: rows drawn from one half of a file.

    Attributes:
        file: any file that `studyrun estimate` reads.
        x, y: each side's columns, as names or patterns.
        categorical: columns whose numbers are only labels.
        half: which of two random halves. Confirmation meets no row that the search saw.
    """

    file: str = setting(TEXT)
    x: str = setting(_COLUMNS)
    y: str = setting(_COLUMNS)
    categorical: str = setting(_COLUMNS, "")
    half: str = setting(one_of(["search", "confirm"]), "search")

    def with_files(self, code: UserCode) -> TableTask:
        vars(self)["_path"] = code.find_file(self.file)  # no setting, so records hold no folder
        return self

    @cached_property
    def _path(self) -> Path:
        return UserCode().find_file(self.file)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        """Draw rows without replacement, since one on both sides of a split is not held out."""
        return self._rows.take(rng.permutation(self.most_rows)[:rows])

    @property
    def most_rows(self) -> int:
        return len(self._rows.x)

    @property
    def _rows(self) -> Pairs:
        path = self._path
        version = max(part.stat().st_mtime_ns for part in (path, *path.rglob("*")))
        halves = _halves(path, version, self.x, self.y, self.categorical)
        return halves[self.half == "confirm"]


@lru_cache(maxsize=4)
def _halves(path: Path, version: int, x: str, y: str, categorical: str) -> list[Pairs]:
    """Standardised, as `studyrun estimate` gives columns to a recipe."""
    sides = read_variables(path, x, y, categorical=categorical or ())
    # Either would put rows that trained a critic, or their likes, among those held out.
    if (found := repeats(sides)) and found.are_copies:
        copies = len(sides[0]) - len(found.distinct)
        raise UsageError(f"{path.name}: {copies:,} rows are exact copies of others. Remove them")
    if (series := row_dependence(*sides)).interleaved:
        raise UsageError(
            f"{path.name}: rows {series.interleaved:,} apart depend on each other, as in a panel "
            "sorted by date. Keep one date's rows, or shuffle them if they were only sorted"
        )
    if series.stride > 1 and len(series.remembering) == 2:
        raise UsageError(
            f"{path.name}: the rows depend on their neighbours, as in a time series. "
            f"Keep one in {series.stride:,}, or shuffle them if they were only sorted"
        )
    pairs = Pairs(*(standardise(with_indicators(s.values, np.array(s.nominal))) for s in sides))
    order = generator("halves").permutation(len(pairs.x))
    return [pairs.take(rows) for rows in order[: len(order) // 2 * 2].reshape(2, -1)]
