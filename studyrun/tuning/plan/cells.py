"""The cells that a study file's tables of settings stand for."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from studyrun.errors import require
from studyrun.registry import UserCode
from studyrun.settings import TABLE
from studyrun.tasks.cell import Cell

MAX_CELLS = 20_000


def listed(values: Any) -> list[Any]:
    """Return a list as it is, and any other value in a list of its own."""
    return values if isinstance(values, list) else [values]


def combinations(table: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a table for each way to pick one value from each of this table's lists."""
    choices = {key: listed(values) for key, values in table.items()}
    for key, values in choices.items():
        require(bool(values), key, "a value or a list of values", values)
    count = math.prod(map(len, choices.values()))
    require(count <= MAX_CELLS, "the number of combinations", f"at most {MAX_CELLS:,}", count)
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def tables_of(key: str, given: Any) -> list[dict[str, Any]]:
    """Check that the value of `key` is a table or a list of tables, and return it as a list."""
    require(given != [], key, "a table or a list of tables", given)
    return [TABLE.check(key, table) for table in listed(given)]


def cells_of(tables: Iterable[Mapping[str, Any]], code: UserCode) -> list[Cell]:
    """Return a cell for every combination of each table's settings, with none twice."""
    cells = (Cell.from_table(each, code) for table in tables for each in combinations(table))
    return list({cell.key: cell for cell in cells}.values())


def values_by_key(tables: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the different values that each key has in any of the tables, in order."""
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: sorted({table[key] for table in tables if key in table}) for key in keys}


def recorded_cells(regime: Mapping[str, Any], stage: str) -> list[dict[str, Any]]:
    """Return the settings of each "search" or "confirm" cell of a regime in `Study.meaning`."""
    if isinstance(regime[stage], list):
        return list(regime[stage])
    shared = {k: value for k, value in regime.items() if k not in ("search", "confirm", "space")}
    return [shared | varied for varied in combinations(regime[stage])]
