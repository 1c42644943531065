"""`studyrun.rank` and `studyrun.mutual_info`: which of many columns matter."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from studyrun.errors import UsageError, called_from, require, unknown
from studyrun.estimation.inputs import with_empty_cells
from studyrun.estimation.question import Question
from studyrun.estimation.ranking.column import Column
from studyrun.estimation.ranking.information import pair_information
from studyrun.estimation.ranking.pairs import (
    FEWEST_PAIRED_ROWS,
    Pair,
    measure_pairs,
    on_shared_rows,
)
from studyrun.estimation.result import BITS, NATS
from studyrun.estimation.rows.checks import unrelated_rows
from studyrun.estimation.variables import Variable, check_apart
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.reporting.console import progress
from studyrun.seeds import generator
from studyrun.settings import SEED, whole
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from studyrun.estimation.ranking.result import Ranking

MOST_PAIRS = 200_000
_USUAL_GREEDY = 10  # columns


@called_from("Python")
def rank(
    data: Any,
    target: Any = None,
    seed: int = 0,
    *,
    greedy: bool | int = False,
    bits: bool = False,
    independent_rows: bool = False,
) -> Ranking:
    """Rank columns by their information about a target, or about each other.

    Args:
        data: (rows, columns), as an array or a data frame. Text columns are labels. An empty cell
            costs only the pairs that it is in.
        target: A column's name in `data`, or (rows,) values. With None, all pairs are ranked.
        seed: Of the shuffles that some tests need.
        greedy: Whether to put first the columns that each add most to those before them. A number
            is the most to take, which is otherwise 10.
        bits: Whether to answer in bits, and not nats.
        independent_rows: Skips the checks for copied rows and for a time series.

    Returns:
        Its `table` has each column's information with a 95% interval, its q value and its
        equivalent correlation. For all pairs, it also has a `matrix` and a `heat_map`.

    Example:
        >>> studyrun.rank(patients, "progression").table.query("q_value < 0.05")  # doctest: +SKIP
    """
    # Both load pandas, which `mutual_info` does without.
    from studyrun.estimation.ranking.result import Ranking
    from studyrun.estimation.ranking.table import ranked_table

    require(not isinstance(data, str | Path), "data", "an array or a data frame, not a file", data)
    seed, x = SEED.check("seed", seed), with_empty_cells(data, "x")
    [(commonest, count)] = Counter(x.names).most_common(1)
    require(count == 1, "the columns' names", "all different", commonest)
    most = _USUAL_GREEDY if greedy is True else whole(0, 1000).check("greedy", greedy or 0)
    if target is None:
        require(not most, "greedy", "used with a target", greedy)
        require(x.width > 1, "the number of columns", "at least 2", x.width)
        y, places = None, list(combinations(range(x.width), 2))
    else:
        x, y = _apart(x, target)
        places = [(place, x.width) for place in range(x.width)]
    require(
        len(places) <= MOST_PAIRS, "the number of pairs", f"at most {MOST_PAIRS:,}", len(places)
    )
    require(len(x) >= FEWEST_PAIRED_ROWS, "the rows", f"at least {FEWEST_PAIRED_ROWS}", len(x))
    both = x.beside(y) if y else x
    notes = list(dict.fromkeys([*x.notes, *(y.notes if y else ())]))
    if not independent_rows:
        rows, row_notes = unrelated_rows(_filled_in(x, y))
        both, notes = both.take(rows), notes + row_notes
        if len(both) < (fewest := FEWEST_ROWS if most else FEWEST_PAIRED_ROWS) <= len(x):
            raise UsageError(
                f"this ranking needs {fewest} unrelated rows. {' '.join(row_notes)} "
                "`estimate` can use all the rows, for one pair of sides at a time"
            )

    columns = _columns(both)
    with progress("ranking") as on_progress:
        pairs = measure_pairs(columns, places, seed, on_progress)
    names = {"column": [both.names[one] for one, _ in places]}
    if y is None:
        names["other"] = [both.names[other] for _, other in places]
    added = _added(columns, pairs, most, seed) if most else {}
    unit = BITS if bits else NATS
    return Ranking(ranked_table(names, pairs, added, len(both), unit), both.names, unit.name, notes)


def mutual_info(X: Any, y: Any) -> Array:  # noqa: N803 - scikit-learn's name
    """Each column's information about y, in nats. It is a `score_func` for scikit-learn.

    Args:
        X: (rows, columns). NaN marks an empty cell.
        y: (rows,), measurements or labels. Labels may be text, or whole numbers.

    Returns:
        (columns,), from 0. A column with too few filled cells gets 0.

    Example:
        >>> SelectKBest(studyrun.mutual_info, k=5).fit_transform(X, y)  # doctest: +SKIP
    """
    x, target = _apart(with_empty_cells(X, "x", identifiers=True), y, identifiers=True)
    *columns, outcome = _columns(x.beside(target))
    found = (on_shared_rows(column, outcome) for column in columns)
    values = [pair_information(*pair, generator(0, "ties")).value if pair else 0 for pair in found]
    return np.array(values, float).clip(min=0)


def _apart(x: Variable, target: Any, identifiers: bool = False) -> tuple[Variable, Variable]:
    """The columns to rank, and the target."""
    if isinstance(target, str):
        if target not in x.names:
            raise unknown("column", target, x.names)
        is_target = np.array(x.names) == target
        x, y = x.only(~is_target), x.only(is_target)
    else:
        y = with_empty_cells(target, "y", identifiers)
    require(y.width == 1, "the target", "one column", list(y.names))
    require(x.width > 0, "the columns to rank", "at least one besides the target", 0)
    if len(x) != len(y):
        raise UsageError(f"the data have {len(x):,} rows and the target has {len(y):,}")
    check_apart({"the data": x, "the target": y})
    return x, y


def _filled_in(x: Variable, y: Variable | None) -> Question:
    """For the checks on the rows alone. An empty cell takes a value drawn from its column."""
    rng, sides = generator("empty cells"), []
    for side in x, y or x:
        values = side.values.copy()
        for column in values.T:
            if (empty := np.isnan(column)).any():
                column[empty] = 0 if empty.all() else rng.choice(column[~empty], empty.sum())
        sides.append(Variable(values, side.nominal, side.names))
    return Question(sides[0], sides[1])


def _columns(variable: Variable) -> list[Column]:
    values = np.ascontiguousarray(variable.values.T)
    return list(map(Column.of, values, variable.nominal, strict=True))


def _added(
    columns: Sequence[Column], pairs: Sequence[Pair], most: int, seed: int
) -> dict[int, tuple[float, float, float]]:
    """By each chosen column's place, in order: what it adds in nats, with its interval."""
    from studyrun.estimation.ranking.greedy import greedy_order  # it loads torch

    usable = [place for place, pair in enumerate(pairs) if pair.rows >= FEWEST_ROWS]
    require(bool(usable), "greedy", f"used on columns with {FEWEST_ROWS} filled rows", True)
    first = max(usable, key=lambda place: pairs[place].information)
    later = greedy_order(columns[:-1], columns[-1], first, most, seed)
    return {first: pairs[first][:3]} | {
        place: (max(0.0, added.value), max(0.0, added.low), added.high) for place, added in later
    }
