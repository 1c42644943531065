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
from studyrun.settings import FLAG, Rule, Settings, number, setting, whole

# An array with a row for each point, or a tuple of such arrays, such as (x, y).
Points = Any

FITS = whole(20, 1_000_000)
FEWEST_REFITS = 2_000
REFITS = whole(FEWEST_REFITS, 100_000_000)
OUTPUT_NOISE = number("from 1e-9 to 1e6", lambda value: 1e-9 <= value <= 1e6)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and all(isinstance(end, Real) for end in value) and value[0] < value[1]


def _is_rising(value: Any) -> bool:
    if not isinstance(value, tuple | list | range) or not 0 < len(value) <= 100:
        return False
    return all(isinstance(each, Real) for each in value) and list(value) == sorted(set(value))


_CHECKPOINTS = Rule(
    "a list of 1 to 100 rising numbers", _is_rising, lambda given: tuple(np.array(given).tolist())
)
_FUNCTION = Rule("a function", callable)
_OPTIONAL = _FUNCTION.or_exactly(None)
_NOISE = number("of at least 0", lambda value: value >= 0)
_RANGE = Rule("(least, most), such as (0, 1)", _is_range, lambda ends: tuple(map(float, ends)))


@dataclass(frozen=True)
class Learner(Settings):
    """A learning algorithm, with the population that it learns from and its loss.

    Only the first three fields are needed. Each of the others makes more bounds available. Points
    are an array with a row for each, or a tuple of such arrays, such as (x, y).

    Attributes:
        draw: `draw(count, rng)` gives that many independent points from the population.
        fit: `fit(points, rng)` gives a model, which may be any object.
        loss: `loss(model, points)` gives one number a point, of shape (count,).
        loss_range: The least and the most that a loss can be, which every fit checks. Either may
            be infinite. `loss_width` is their difference, and `bounded` whether that is finite.
        predict: `predict(model, points)` gives one number a point, such as a class.
        weights: `weights(model)` gives all of the model, as numbers.
        features: `features(points)` gives the points as numbers, if they are not already.
        exchangeable: Whether the order of the training points makes no difference to the model's
            distribution.
        noiseless: Whether the weights are continuous with no noise added, so I(W;S) is infinite.
        subgaussian: `subgaussian(n)` gives a σ for the lower tail of the loss on a fresh point.
        proven: `proven(n)` gives upper bounds in nats on I(W;S) and I(W;Z_i), under the keys "MI"
            and "ISMI".
        table_rows: If `draw` takes distinct rows of a table, how many rows that has.
        fits: How often to fit, where no budget is given.
        output_noise: A σ. `fit` then returns the weights as a number or an array, and studyrun adds
            N(0, σ²) to each. MI, CMI and ISMI are then bracketed, with no critic.
        refits: How many further fits the brackets may take. By default 96,000, or fewer if those
            would take over two minutes. With 0, critics are used instead.
        checkpoints: Epochs or steps, in order. `fit` then yields its model at each, or returns a
            list of them. Each gets bounds of its own, from one training.

    Example:
        >>> median = Learner(
        ...     draw=lambda count, rng: rng.standard_t(5, count),
        ...     fit=lambda z, rng: np.median(z),
        ...     loss=lambda w, z: np.abs(z - w),
        ... )
        >>> studyrun.bounds(median, n=25).quoted  # doctest: +SKIP
    """

    draw: Callable[[int, np.random.Generator], Points] = setting(_FUNCTION)
    fit: Callable[[Points, np.random.Generator], Any] = setting(_FUNCTION)
    loss: Callable[[Any, Points], ArrayLike] = setting(_FUNCTION)
    loss_range: tuple[float, float] = setting(_RANGE, (-math.inf, math.inf))
    predict: Callable[[Any, Points], ArrayLike] | None = setting(_OPTIONAL, None)
    weights: Callable[[Any], ArrayLike] | None = setting(_OPTIONAL, None)
    features: Callable[[Points], Points] | None = setting(_OPTIONAL, None)
    exchangeable: bool = setting(FLAG, False)
    noiseless: bool = setting(FLAG, False)
    subgaussian: Callable[[int], float] | None = setting(_OPTIONAL, None)
    proven: Callable[[int], Mapping[str, float]] | None = setting(_OPTIONAL, None)
    table_rows: int | None = setting(whole(2, 2**62).or_exactly(None), None)
    fits: int = setting(FITS, 200)
    output_noise: float = setting(_NOISE, 0.0)
    refits: int | None = setting(REFITS.or_exactly(0).or_exactly(None), None)
    checkpoints: tuple[float, ...] | None = setting(_CHECKPOINTS.or_exactly(None), None)

    title = "learner"  # in a study's record, if it is passed as an object
    # This stands for the class in the keys of stored fits, so that they outlive a new field.
    __fingerprint__ = "ab504bc724e9f1601333693cd7daf8e5f4afe5d98c52e8059a93bcc7a3cad44e"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_noise:
            object.__setattr__(self, "noiseless", False)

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


# Selects the points at these row numbers. A docstring here would change the keys of stored fits.
def take(points: Points, rows: NDArray[np.integer]) -> Points:
    if isinstance(points, tuple):
        return tuple(take(part, rows) for part in points)
    return points.iloc[rows] if hasattr(points, "iloc") else points[rows]
