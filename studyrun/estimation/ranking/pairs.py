"""Each pair of columns on the rows that both have: its information, and its test."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from studyrun.estimation.ranking.column import Column
from studyrun.estimation.ranking.information import pair_information
from studyrun.estimation.ranking.significance import p_value
from studyrun.estimators.information import Information
from studyrun.seeds import generator

FEWEST_PAIRED_ROWS = 20
_LEVEL = 0.05


class Pair(NamedTuple):
    """In nats. All but `rows` are NaN where too few rows have both columns."""

    information: float
    low: float
    high: float
    p_value: float
    rows: int


def on_shared_rows(x: Column, y: Column) -> tuple[Column, Column] | None:
    """Return both columns on the rows that fill both, or None if there are too few."""
    rows = np.flatnonzero(~np.isnan(x.values + y.values))
    return (x.at(rows), y.at(rows)) if len(rows) >= FEWEST_PAIRED_ROWS else None


def measure_pairs(
    columns: Sequence[Column],
    places: Sequence[tuple[int, int]],
    seed: int,
    on_progress: Callable[[float], None],
) -> list[Pair]:
    """Estimate and test each pair of `columns` whose two indices are in `places`."""
    pairs = []
    for one, other in places:
        x, y = columns[one], columns[other]
        if shared := on_shared_rows(x, y):
            found = pair_information(*shared, generator(0, "ties"))
            chance = p_value(*shared, len(places), generator(seed, "shuffles", one, other))
            pairs.append(_agreeing(found, chance))
        else:
            rows = len(np.intersect1d(x.filled, y.filled))
            pairs.append(Pair(math.nan, math.nan, math.nan, math.nan, rows))
        on_progress(len(pairs) / len(places))
    return pairs


def _agreeing(found: Information, chance: float) -> Pair:
    """Nothing is under 0, and an interval holds 0 unless the test says otherwise."""
    low = max(0.0, found.low) if chance <= _LEVEL else 0.0
    return Pair(max(0.0, found.value), low, found.high, chance, len(found.pointwise))
