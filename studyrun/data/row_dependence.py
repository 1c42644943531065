"""Whether rows depend on their neighbours, as in a time series, and how far apart they stop.

Sorting also makes neighbours alike, but only as a slow trend: a row is then about as close to the
50th after it as to the next. In a time series the next is closer.

If the rows of either side are independent, shuffling is still the right null. So a stride is needed
only where both sides remember, and it is set by the product of their autocorrelations.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from studyrun.data.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks
from studyrun.tasks.base import Array

_SIGMAS = 4.0  # high, since every column is tried
# What may remain of Σ ρx(lag)·ρy(lag). A correlation's variance is then at most 10% too large.
_REMAINING = 0.05
_MOST_GROUPS = 50
_IN_ORDER = 0.99  # the rank correlation with the row numbers


@dataclass(frozen=True)
class RowDependence:
    stride: int = 1  # rows this far apart are nearly independent
    remembering: tuple[str, ...] = ()  # of each side that has one, the column that does so longest
    drifting: tuple[str, ...] = ()  # a column of each side, if both drift


def row_dependence(x: Variable, y: Variable, given: Variable | None = None) -> RowDependence:
    columns = [column for side in (x, y, given) if side for column in side.values.T]
    keys = [column for column in columns if np.ptp(column) and _is_arranged(column)]
    groups = _groups(keys, len(x))
    memories, drifts = zip(*(_survey(side, groups) for side in (x, y)), strict=True)
    remembering = tuple(max(own, key=lambda name: own[name].sum()) for own in memories if own)
    if len(remembering) == 2:
        x_memory, y_memory = (_envelope(list(own.values()), len(x)) for own in memories)
        return RowDependence(_stride(x_memory * y_memory), remembering)
    if keys:
        # A running total looks sorted. Only beside another, or beside a memory, is it suspect.
        climbing = [_climbing(side) for side in (x, y)]
        suspects = tuple(
            own or next(iter(m), "") for own, m in zip(climbing, memories, strict=True)
        )
        return RowDependence(drifting=suspects if all(suspects) else ())
    return RowDependence(1, remembering, drifts if all(drifts) else ())


def _is_arranged(column: Array) -> bool:
    """In order, in a few blocks, or in a short cycle. Equal steps are a clock's, not a sort's."""
    returns = 1 + np.flatnonzero(column[1 : min(_MOST_GROUPS, len(column) // 4)] == column[0])
    if any(np.array_equal(column[period:], column[:-period]) for period in returns):
        return True
    steps = np.diff(column)
    changes = np.count_nonzero(steps)
    if changes < min(_MOST_GROUPS, len(column) / 5):
        return bool(changes == len(np.unique(column)) - 1)
    one_way = max((steps > 0).sum(), (steps < 0).sum()) >= 0.95 * changes  # a second key restarts
    return bool(one_way and not np.allclose(steps, steps[0], rtol=1e-3, atol=0))


def _climbing(side: Variable) -> str:
    """The name of a column of many values that is in order from end to end, if there is one."""
    for name, column in zip(side.names, side.values.T, strict=True):
        if _is_arranged(column) and len(np.unique(column)) > _MOST_GROUPS:
            ranks = half_ranks(column[:, None])[:, 0]
            if abs(np.corrcoef(ranks, np.arange(len(column)))[0, 1]) > _IN_ORDER:
                return name
    return ""


def _groups(keys: list[Array], rows: int) -> Rows:
    """The blocks into which sorting by labels has put the rows."""
    starts = np.zeros(rows - 1, bool)
    for key in keys:
        if np.count_nonzero(np.diff(key)) < _MOST_GROUPS:
            starts |= np.diff(key) != 0
    return np.concatenate([[0], starts.cumsum()])


def _survey(side: Variable, groups: Rows) -> tuple[dict[str, Array], str]:
    """The autocorrelations of the columns that remember, and the name of one that drifts."""
    memories: dict[str, Array] = {}
    drifting = ""
    for name, series in _series(side, groups):
        if _remembers(series):
            memories[name] = _envelope([_memory(series), memories.get(name, np.zeros(0))])
        if series[1:] @ series[:-1] > _SIGMAS * math.sqrt(len(series)):
            drifting = name
    return memories, drifting


def _series(side: Variable, groups: Rows) -> Iterator[tuple[str, Array]]:
    """Each free column's ranks, and their sizes, in which calm and wild stretches show."""
    for name, column in zip(side.names, side.values.T, strict=True):
        if not _is_arranged(column):
            levels = (half_ranks(column[:, None])[:, 0] + 1) / len(column) - 1
            for series in (levels, np.abs(levels)):
                if (spread := series.std()) > 1e-9:
                    means = np.bincount(groups, series) / np.bincount(groups)
                    yield name, (series - means[groups]) / spread


def _remembers(series: Array) -> bool:
    """Whether the next row is nearer, or further, than one some way on."""
    rows = len(series)
    lag = max(4, min(rows // 100, math.isqrt(rows)))
    here = series[:-lag]
    excess = ((series[lag:] - here) ** 2 - (series[1 : 1 - lag] - here) ** 2) / 2
    of_a_trend = 0.5 * lag / rows + 30 * (lag / rows) ** 2
    # Neighbouring terms share rows, and partly cancel: this error errs on the large side.
    error = float(excess.std()) / math.sqrt(rows)
    return bool(abs(excess.mean()) > max(_SIGMAS * error, of_a_trend))


def _memory(series: Array) -> Array:
    """The sizes of the autocorrelations from lag 1 on, until they fade into the noise."""
    rows = len(series)
    length = fft.next_fast_len(2 * rows, real=True)
    sums = fft.irfft(np.abs(fft.rfft(series, length)) ** 2, length)[:rows]
    sizes = np.abs(sums[1:] / sums[0])
    faded = sizes < 2 / math.sqrt(rows)
    return np.array(sizes[: faded.argmax() if faded.any() else rows])


def _envelope(memories: list[Array], length: int = 0) -> Array:
    highest = np.zeros(max(length, *map(len, memories)))
    for memory in memories:
        np.maximum(highest[: len(memory)], memory, out=highest[: len(memory)])
    return highest


def _stride(products: Array) -> int:
    strides = range(1, len(products) + 1)
    return next(k for k in strides if products[k - 1 :: k].sum() <= _REMAINING)
