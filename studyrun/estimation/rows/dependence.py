"""Whether rows depend on their neighbours, as in a time series, and how far apart they stop.

Sorting also makes neighbours alike, but only as a slow trend: a row is then about as close to the
50th after it as to the next. In a time series the next is closer.

If the rows of either side are independent, shuffling is still the right null. So a stride is needed
only where both sides remember, and it is set by the product of their autocorrelations.

Memory is judged in what is left of each column once the order's own labels and Z are taken out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from studyrun.estimation.features import KNOTS, basis, group_means, hinges, scores, splines
from studyrun.estimation.rows.arrangement import (
    Arrangement,
    climbing,
    is_clock,
    labels_in_long_runs,
    shared_level_shifts,
)
from studyrun.estimation.rows.grouping import FEWEST_GROUPS
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks, normal_scores, row_codes
from studyrun.tasks.base import Array

# All chosen by trial, but for _REMAINING.
_SIGMAS = 4.0  # high, since every column is tried
# What may remain of Σ ρx(lag)·ρy(lag). A correlation's variance is then at most 10% too large.
_REMAINING = 0.05
_ROWS_A_PREDICTOR = 10
_MOST_PREDICTOR_CELLS = 50_000_000
FEWEST_STRIDES = 16  # in a series: with fewer, its blocks are not independent of each other
_FEWEST_CYCLES = 4  # with fewer, a fold of whole blocks may hold all the rows of a phase
_STRIDES_A_STRETCH = 4  # along a clock, which makes each block of a fold one stride long
_ROWS_SEARCHED_FOR_PEAKS = 200_000
_NEARLY_THE_HIGHEST = 0.7  # of the peaks. The first such is the period, and the rest its multiples


@dataclass(frozen=True)
class RowDependence:
    """How rows depend on each other. The defaults describe independent rows."""

    stride: int = 1  # rows this far apart are nearly independent
    remembering: tuple[str, ...] = ()  # of each side that has one, the column that does so longest
    drifting: tuple[str, ...] = ()  # a column of each side, if both drift
    run: int = 0  # every fold must meet every stretch of so many rows. 0 if folds need no blocks
    interleaved: int = 0  # how many series take turns row by row, as firms do within each date

    def is_too_short(self, rows: int) -> bool:
        """Whether so many rows hold too few unrelated stretches for an estimate.

        Against labels in runs or cycles the order may as well be an experiment's, which is kept.
        """
        return len(self.remembering) == 2 and rows < FEWEST_STRIDES * self.stride


class _Survey(NamedTuple):
    """What one side's columns show of the rows' order."""

    memories: dict[str, Array]  # the autocorrelations of each column that remembers
    drifting: str  # the name of a column that drifts
    peaks: Array  # at each lag from 1, the highest autocorrelation that stands alone, or 0


def row_dependence(x: Variable, y: Variable, given: Variable | None = None) -> RowDependence:
    """Measure the serial dependence of the rows of x and y, in the order in which they stand.

    Whatever `given` predicts of them is taken out first.
    """
    sides = [side for side in (x, y, given) if side]
    order = Arrangement.of(sides)
    found = _judge(sides, order)
    if found.stride == 1:
        return found

    def is_explained_by(codes: Rows | None) -> bool:
        if codes is None:
            return False
        rest = _judge(sides, replace(order, factors=[*order.factors, codes]))
        return not (rest.remembering or rest.interleaved)

    # Under the null, one side's labels could not explain the other side's memory.
    if any(is_explained_by(labels_in_long_runs(side)) for side in (x, y)):
        return RowDependence()
    if found.is_too_short(len(x)):
        named = zip((x, y), found.remembering, strict=True)
        pair = np.transpose([side.values[:, side.names.index(name)] for side, name in named])
        if is_explained_by(shared_level_shifts(pair)):
            return RowDependence(drifting=found.remembering)
    return found


def _judge(sides: list[Variable], order: Arrangement) -> RowDependence:
    rows, given = len(sides[0]), sides[2] if sides[2:] else None
    clocks = (
        [column for column in given.values[:, ~np.array(given.nominal)].T if is_clock(column)]
        if given
        else []
    )
    take_out = _taking_out(order.factors, given, clocks[:1])
    memories, drifts, peaks = zip(
        *(_survey(_series(sides[index], index, order, take_out), order) for index in (0, 1)),
        strict=True,
    )
    remembering = tuple(max(side, key=lambda name: side[name].sum()) for side in memories if side)
    envelopes = [_envelope(list(side.values()), rows) for side in memories]
    for index in (0, 1):
        if not memories[index] and index in order.runs:  # a label lasts as long as its run
            envelopes[index] = (1 - np.arange(1, rows + 1) / order.runs[index]).clip(min=0)
    products = envelopes[0] * envelopes[1]
    for index in (0, 1):
        if index in order.periods and memories[1 - index]:  # a cycle never forgets
            products = np.maximum(products, envelopes[1 - index])
    stride = _stride(products) if remembering else 1

    shared = _envelope([peaks[0]], rows) * _envelope([peaks[1]], rows)
    if stride == 1 and shared.max() > _REMAINING:
        period = 1 + int((shared >= _NEARLY_THE_HIGHEST * shared.max()).argmax())
        if period >= FEWEST_GROUPS:
            return RowDependence(interleaved=period)
        stride = period * _stride(np.r_[shared[period - 1 :: period], 0])
        remembering = tuple(side.names[0] for side in sides[:2])
    if stride > 1 or len(remembering) == 2:
        run = round(min(order.runs.values(), default=rows))
        cycles = [rows / order.periods[index] for index in (0, 1) if index in order.periods]
        if len(remembering) < 2 and min(cycles, default=0) < _FEWEST_CYCLES:
            run = 0
        elif clocks:  # what a time tells can be learned only from the rows around it
            run = min(run, _STRIDES_A_STRETCH * stride)
        return RowDependence(stride, remembering, run=run)
    if order.keys:
        # A running total looks sorted. Only beside another, or beside a memory, is it suspect.
        suspects = tuple(
            climbing(side) or next(iter(memory), "")
            for side, memory in zip(sides[:2], memories, strict=True)
        )
        return RowDependence(drifting=suspects if all(suspects) else ())
    return RowDependence(1, remembering, drifts if all(drifts) else ())


def _taking_out(
    factors: list[Rows], given: Variable | None, clocks: list[Array]
) -> Callable[[Array], Array] | None:
    """A function that leaves of a series what the factors and Z do not predict."""
    if not (factors or given):
        return None

    def centred(features: Array) -> Array:
        for codes in factors:
            features = features - group_means(features, codes)
        return features - features.mean(0)

    if given is None:
        return lambda series: centred(series[:, None])[:, 0]
    if row_codes(given.values).max() < len(given) / _ROWS_A_PREDICTOR and all(given.nominal):
        return _taking_out([*factors, row_codes(given.values)], None, [])
    most = min(len(given) // _ROWS_A_PREDICTOR, _MOST_PREDICTOR_CELLS // len(given))
    features = scores(given)
    if features.shape[1] * (1 + len(KNOTS)) <= most:
        features = np.hstack([features, hinges(features)])
    features = np.hstack([features, *(splines(clock, most) for clock in clocks)])
    predictors = basis(centred(features), most)

    def residuals(series: Array) -> Array:
        series = centred(series[:, None])[:, 0]
        return np.asarray(series - predictors @ (predictors.T @ series))

    return residuals


def _survey(columns: Iterator[tuple[str, Array]], order: Arrangement) -> _Survey:
    memories: dict[str, Array] = {}
    peaks: Array = np.zeros(0)
    drifting = ""
    for name, series in columns:
        # Taking out a short run's mean makes its rows unlike each other, which is no memory.
        if _remembers(series, or_alternates=not order.runs):
            memories[name] = _envelope([_memory(series), memories.get(name, np.zeros(0))])
        if series[1:] @ series[:-1] > _SIGMAS * math.sqrt(len(series)):
            drifting = name
        peaks = _envelope([peaks, _peaks(series[:_ROWS_SEARCHED_FOR_PEAKS])])
    return _Survey(memories, drifting, peaks)


def _series(
    side: Variable, index: int, order: Arrangement, take_out: Callable[[Array], Array] | None
) -> Iterator[tuple[str, Array]]:
    """Each free column's levels, and their sizes, in which calm and wild stretches show."""
    for place, (name, column) in enumerate(zip(side.names, side.values.T, strict=True)):
        if (index, place) in order.keys or not np.ptp(column):
            continue
        if take_out:
            # In normal scores, a linear effect stays linear.
            levels = take_out(normal_scores(column[:, None])[:, 0])
            levels = np.tanh(levels / max(float(levels.std()), 1e-6) / 2)
            sizes = take_out(np.abs(levels))
        else:
            levels = (half_ranks(column[:, None])[:, 0] + 1) / len(column) - 1
            sizes = np.abs(levels)
        for series in (levels, sizes):
            if (spread := series.std()) > 1e-6:
                yield name, (series - series.mean()) / spread


def _remembers(series: Array, or_alternates: bool) -> bool:
    """Whether the next row is nearer, or further, than one some way on."""
    rows = len(series)
    near = max(4, min(rows // 100, math.isqrt(rows)))
    far = min(4 * near, rows // 25)
    return any(_is_nearer(series, lag, or_alternates) for lag in {near, max(near, far)})


def _is_nearer(series: Array, lag: int, or_alternates: bool) -> bool:
    rows = len(series)
    here = series[:-lag]
    excess = ((series[lag:] - here) ** 2 - (series[1 : 1 - lag] - here) ** 2) / 2
    # The most that a smooth trend over all rows gives at this lag. Chosen by trial.
    of_a_trend = 0.5 * lag / rows + 30 * (lag / rows) ** 2
    # Neighbouring terms share rows, and partly cancel: this error errs on the large side.
    error = float(excess.std()) / math.sqrt(rows)
    nearer = abs(excess.mean()) if or_alternates else excess.mean()
    return bool(nearer > max(_SIGMAS * error, of_a_trend))


def _autocorrelations(series: Array) -> Array:
    """From lag 0 on."""
    length = fft.next_fast_len(2 * len(series), real=True)
    sums = fft.irfft(np.abs(fft.rfft(series, length)) ** 2, length)[: len(series)]
    return np.asarray(sums / sums[0])


def _peaks(series: Array) -> Array:
    """From lag 1 on: the autocorrelations that stand clear of both neighbours, and 0 elsewhere."""
    correlations = _autocorrelations(series)[: len(series) // 2 + 2]
    around = np.maximum(correlations[:-2], correlations[2:]).clip(min=0)
    clear = correlations[1:-1] - around > _SIGMAS * math.sqrt(2 / len(series))
    return np.where(clear, correlations[1:-1], 0.0)


def _memory(series: Array) -> Array:
    """The sizes of the autocorrelations from lag 1 on, until they fade into the noise."""
    rows, sizes = len(series), np.abs(_autocorrelations(series)[1:])
    faded = sizes < 2 / math.sqrt(rows)
    return np.array(sizes[: faded.argmax() if faded.any() else rows])


def _envelope(memories: list[Array], length: int = 0) -> Array:
    highest = np.zeros(max([length, *map(len, memories)]))
    for memory in memories:
        np.maximum(highest[: len(memory)], memory, out=highest[: len(memory)])
    return highest


def _stride(products: Array) -> int:
    strides = range(1, len(products) + 1)
    return next(k for k in strides if products[k - 1 :: k].sum() <= _REMAINING)
