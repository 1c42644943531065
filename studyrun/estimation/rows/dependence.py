"""Whether rows depend on their neighbours, as in a time series, and how far apart they stop.

Sorting also makes neighbours alike, but only as a slow trend: a row is then about as close to the
50th after it as to the next. In a time series the next is closer.

If the rows of either side are independent, shuffling is still the right null. So a stride is needed
only where both sides remember, and it is set by the product of their autocorrelations.

Memory is judged in what is left of each column once the order's own labels and Z are taken out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from studyrun.estimation.features import KNOTS, basis, group_means, hinges, scores
from studyrun.estimation.rows.arrangement import Arrangement, climbing
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks, normal_scores, row_codes
from studyrun.tasks.base import Array

_SIGMAS = 4.0  # high, since every column is tried
# What may remain of Σ ρx(lag)·ρy(lag). A correlation's variance is then at most 10% too large.
_REMAINING = 0.05
_ROWS_A_PREDICTOR = 10
_MOST_PREDICTOR_CELLS = 50_000_000


@dataclass(frozen=True)
class RowDependence:
    stride: int = 1  # rows this far apart are nearly independent
    remembering: tuple[str, ...] = ()  # of each side that has one, the column that does so longest
    drifting: tuple[str, ...] = ()  # a column of each side, if both drift
    run: int = 0  # the rows that a sorted label lasts: all of them, if there is none


def row_dependence(x: Variable, y: Variable, given: Variable | None = None) -> RowDependence:
    rows, sides = len(x), [side for side in (x, y, given) if side]
    order = Arrangement.of(sides)
    take_out = _taking_out(order.factors, given)
    memories, drifts = zip(
        *(_survey(_series(sides[index], index, order, take_out), order) for index in (0, 1)),
        strict=True,
    )
    remembering = tuple(max(side, key=lambda name: side[name].sum()) for side in memories if side)
    envelopes = [_envelope(list(side.values()), rows) for side in memories]
    for index in (0, 1):
        if not memories[index] and index in order.runs:  # a label lasts as long as its run
            envelopes[index] = (1 - np.arange(1, rows + 1) / order.runs[index]).clip(min=0)
    stride = _stride(envelopes[0] * envelopes[1]) if remembering else 1
    if stride > 1 or len(remembering) == 2:
        return RowDependence(stride, remembering, run=round(min(order.runs.values(), default=rows)))
    if order.keys:
        # A running total looks sorted. Only beside another, or beside a memory, is it suspect.
        suspects = tuple(
            climbing(side) or next(iter(memory), "")
            for side, memory in zip((x, y), memories, strict=True)
        )
        return RowDependence(drifting=suspects if all(suspects) else ())
    return RowDependence(1, remembering, drifts if all(drifts) else ())


def _taking_out(factors: list[Rows], given: Variable | None) -> Callable[[Array], Array] | None:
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
        return _taking_out([*factors, row_codes(given.values)], None)
    most = min(len(given) // _ROWS_A_PREDICTOR, _MOST_PREDICTOR_CELLS // len(given))
    features = scores(given)
    if features.shape[1] * (1 + len(KNOTS)) <= most:
        features = np.hstack([features, hinges(features)])
    predictors = basis(centred(features), most)

    def residuals(series: Array) -> Array:
        series = centred(series[:, None])[:, 0]
        return np.asarray(series - predictors @ (predictors.T @ series))

    return residuals


def _survey(
    columns: Iterator[tuple[str, Array]], order: Arrangement
) -> tuple[dict[str, Array], str]:
    """The autocorrelations of the columns that remember, and the name of one that drifts."""
    memories: dict[str, Array] = {}
    drifting = ""
    for name, series in columns:
        # Taking out a short run's mean makes its rows unlike each other, which is no memory.
        if _remembers(series, or_alternates=not order.runs):
            memories[name] = _envelope([_memory(series), memories.get(name, np.zeros(0))])
        if series[1:] @ series[:-1] > _SIGMAS * math.sqrt(len(series)):
            drifting = name
    return memories, drifting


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
    of_a_trend = 0.5 * lag / rows + 30 * (lag / rows) ** 2
    # Neighbouring terms share rows, and partly cancel: this error errs on the large side.
    error = float(excess.std()) / math.sqrt(rows)
    nearer = abs(excess.mean()) if or_alternates else excess.mean()
    return bool(nearer > max(_SIGMAS * error, of_a_trend))


def _memory(series: Array) -> Array:
    """The sizes of the autocorrelations from lag 1 on, until they fade into the noise."""
    rows = len(series)
    length = fft.next_fast_len(2 * rows, real=True)
    sums = fft.irfft(np.abs(fft.rfft(series, length)) ** 2, length)[:rows]
    sizes = np.abs(sums[1:] / sums[0])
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
