"""A learner: a data source, a fit and a loss."""

# ruff: noqa: RUF009  (`setting` returns a dataclass field)

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from studyrun.errors import require
from studyrun.settings import FLAG, Rule, Settings, setting, whole

# An array with a row for each point, or a tuple of such arrays, such as (x, y).
Points = Any

FITS = whole(20, 1_000_000)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and all(isinstance(end, Real) for end in value) and value[0] < value[1]


_FUNCTION = Rule("a function", callable)
_OPTIONAL = _FUNCTION.or_exactly(None)
_RANGE = Rule("(least, most), such as (0, 1)", _is_range, lambda ends: tuple(map(float, ends)))


@dataclass(frozen=True)
class Learner(Settings):
    """Only the first three are needed. Each of the others makes more bounds available."""

    # draw(count, rng): independent points from the population.
    draw: Callable[[int, np.random.Generator], Points] = setting(_FUNCTION)
    # fit(points, rng): a model, which may be any object.
    fit: Callable[[Points, np.random.Generator], Any] = setting(_FUNCTION)
    # loss(model, points): one number a point.
    loss: Callable[[Any, Points], ArrayLike] = setting(_FUNCTION)

    # Checked on every fit. Either end may be infinite.
    loss_range: tuple[float, float] = setting(_RANGE, (-math.inf, math.inf))
    # predict(model, points): one number a point, such as a class.
    predict: Callable[[Any, Points], ArrayLike] | None = setting(_OPTIONAL, None)
    # weights(model): all of the model, as numbers.
    weights: Callable[[Any], ArrayLike] | None = setting(_OPTIONAL, None)
    # features(points): the points as numbers, if they are not numbers already.
    features: Callable[[Points], Points] | None = setting(_OPTIONAL, None)
    # Whether the order of the training points makes no difference to the model's distribution.
    exchangeable: bool = setting(FLAG, False)
    # Whether the weights are continuous and have no noise added, which makes I(W;S) infinite.
    noiseless: bool = setting(FLAG, False)
    # subgaussian(n): a σ for the lower tail of the loss on a fresh point.
    subgaussian: Callable[[int], float] | None = setting(_OPTIONAL, None)
    # proven(n): upper bounds on I(W;S) and I(W;Z_i) in nats, under "MI" and "ISMI".
    proven: Callable[[int], Mapping[str, float]] | None = setting(_OPTIONAL, None)
    # If `draw` takes distinct rows of a table, how many rows that has.
    table_rows: int | None = setting(whole(2, 2**62).or_exactly(None), None)
    # The budget, where none is given.
    fits: int = setting(FITS, 200)

    @property
    def loss_width(self) -> float:
        return self.loss_range[1] - self.loss_range[0]

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.loss_width)

    def require_enough_rows(self, n: int) -> None:
        if self.table_rows:
            rule = (
                f"at most {self.table_rows // 2:,}, half of the table's rows, since each "
                "training row is paired with one left out"
            )
            require(2 * n <= self.table_rows, "n", rule, n)


def take(points: Points, rows: NDArray[np.integer]) -> Points:
    if isinstance(points, tuple):
        return tuple(take(part, rows) for part in points)
    return points.iloc[rows] if hasattr(points, "iloc") else points[rows]
