"""One fit: draw N pairs of points, train on one of each, and keep what any bound may need.

| axis  | size | is                                                       |
| fit   | M    | M₀ supersamples of L masks each, a supersample's in a row |
| pair  | N    | the index i                                              |
| side  | 2    | Z_i⁺ and Z_i⁻. Where the mask is true, Z_i⁺ was selected |
"""

import random
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import located
from studyrun.generalization import checked
from studyrun.generalization.learner import Learner, Points, take
from studyrun.seeds import generator
from studyrun.settings import SEED, Settings, setting, whole
from studyrun.tasks.base import Array

Mask = NDArray[np.bool_]

# A critic learns nothing from a model or a point of more numbers than this, so they are not kept.
MOST_COLUMNS = 32
# Nor from a training set of more. Then only that many are kept, for the individual bounds.
MOST_SAMPLE_COLUMNS = 256


@dataclass(frozen=True)
class Design(Settings):
    """How an experiment's supersamples and masks are drawn.

    A design, a learner and a fit's number determine that fit, however many fits are run.

    Attributes:
        n: The number of training points, and so of pairs in a supersample.
        masks: How many fits in a row share one supersample.
        seed: Decides every point and mask.
    """

    n: int = setting(whole(1, 100_000))
    masks: int = setting(whole(1, 100_000), 1)
    seed: int = setting(SEED, 0)

    def fit_name(self, number: int) -> str:
        """Name a fit for an error message, by its number and the seed."""
        return f"fit {number} (seed {self.seed})"


@dataclass(frozen=True)
class SupersampleFit:
    """The record of training a learner once on a supersample of N pairs of points.

    The fields are stored in this order.

    Attributes:
        mask: Which side of each pair was trained on, of shape (pair,).
        losses: The model's loss on both sides, of shape (pair, side).
        predictions: Its predictions in the same shape, or empty.
        weights: The model as numbers, of shape (column,), or empty.
        pairs: The points, of shape (pair, side, column): all in order, or some from `focus` on, or
            none.
        columns: How many numbers the weights and a point have, kept or not. 0 is for unknown.
        focus: A random pair, at which the individual bounds start.
        checksum: A checksum of the points as drawn, or 0 if they are not numbers.
    """

    mask: Mask
    losses: Array
    predictions: Array
    weights: Array
    pairs: Array
    columns: NDArray[np.int64]
    focus: NDArray[np.int64]
    checksum: NDArray[np.int64]


@dataclass(frozen=True)
class Fits(SupersampleFit):
    """Many fits, stacked on a first axis. A field whose shape differs between them is empty."""

    design: Design

    @classmethod
    def of(cls, design: Design, fits: Sequence[SupersampleFit]) -> "Fits":
        """Stack fits, which must be in the order of their numbers."""

        def stacked(name: str) -> Any:
            arrays = [getattr(fit, name) for fit in fits]
            alike = len({array.shape for array in arrays}) == 1
            return np.stack(arrays) if alike else np.empty((len(fits), 0))

        return cls(
            **{item.name: stacked(item.name) for item in fields(SupersampleFit)}, design=design
        )

    @property
    def count(self) -> int:
        """M, the number of fits."""
        return len(self.mask)

    @property
    def supersamples(self) -> int:
        """M₀, the number of supersamples that they share."""
        return self.count // self.design.masks

    def require_within(self, loss_range: tuple[float, float]) -> None:
        """Raise `UsageError` if any stored loss is outside `loss_range`.

        The range may have been declared after the fits were stored.
        """
        for extreme in self.losses.argmin(), self.losses.argmax():
            number = int(extreme) // self.losses[0].size
            with located(self.design.fit_name(number)):
                checked.require_range(self.losses[number], loss_range)

    def by_supersample(self, values: Array) -> Array:
        """Average a (fit, pair) array within each supersample, giving shape (supersamples,).

        These means are independent of each other, which fits that share a supersample are not.
        """
        return np.asarray(values.reshape(self.supersamples, -1).mean(1))

    def permuted_mask(self, turn: int = 1) -> Mask:
        """Return the masks shifted by `turn` fits, so that none is related to its fit."""
        return np.roll(self.mask, turn, axis=0)


def selected_and_ghost(values: Array, mask: Mask) -> tuple[Array, Array]:
    """Split `values` into those of the training points and those of their held-out partners.

    `values` has the axes of `mask`, then the side, then any others. The two results lack the side.
    """
    plus, minus = np.moveaxis(values, mask.ndim, 0)
    chosen = mask.reshape(mask.shape + (1,) * (plus.ndim - mask.ndim))
    return np.where(chosen, plus, minus), np.where(chosen, minus, plus)


def run_fit(learner: Learner, design: Design, number: int) -> SupersampleFit:
    """Draw a supersample and a mask, train on the selected points, and score both sides.

    The construction is Steinke and Zakynthinou's (COLT 2020). The same `design` and `number` give
    the same fit in any process.

    Raises:
        UsageError: For whatever the learner does wrong. It names the fit.
    """
    n, supersample = design.n, number // design.masks
    with located(design.fit_name(number)):
        rng = seeded(design.seed, n, "supersample", supersample)
        drawn = checked.drawn(checked.call("draw", learner.draw, 2 * n, rng), 2 * n)
        checksum = np.array(zlib.crc32(_as_numbers(drawn, 2 * n).tobytes()))
        # Shuffled, so that a source which returns its points sorted still gives like pairs.
        points = take(drawn, rng.permutation(2 * n))

        # The learner's own generator is apart from the mask's, so that it cannot see the mask.
        mask_rng = generator(design.seed, n, "mask", number)
        mask, focus = mask_rng.random(n) < 0.5, mask_rng.integers(n)
        training = take(points, 2 * np.arange(n) + ~mask)
        model = _model(learner, training, seeded(design.seed, n, "fit", number))

        losses = checked.per_point_values("loss", learner.loss, model, points, n)
        checked.require_range(losses, learner.loss_range)
        predictions: Array = np.empty(0)
        if learner.predict:
            predictions = checked.per_point_values("predict", learner.predict, model, points, n)
        weights = _weights(learner, model)
        pairs = features(learner, points, 2 * n) if weights.size else np.empty((2 * n, 0))
        pairs = pairs.reshape(n, 2, pairs.shape[1])

    columns = np.array([weights.size, pairs.shape[2]])
    if not 0 < columns.min() <= columns.max() <= MOST_COLUMNS:
        weights = pairs = np.empty(0)
    elif n * columns[1] > MOST_SAMPLE_COLUMNS:
        pairs = np.roll(pairs, -focus, axis=0)[: MOST_SAMPLE_COLUMNS // columns[1]]
    return SupersampleFit(
        mask, losses, predictions, weights, pairs, columns, np.array(focus), checksum
    )


def run_fits(learner: Learner, design: Design, count: int) -> Fits:
    """The first `count` fits, run in this process and stored nowhere."""
    return Fits.of(design, [run_fit(learner, design, number) for number in range(count)])


def seeded(*parts: int | str) -> np.random.Generator:
    """Return a generator, and also seed the global ones, which much model code draws from."""
    rng = generator(*parts)
    seed = int(rng.integers(2**32))
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        # With no accelerator, torch.manual_seed spends 0.2 ms on queueing seeds for them.
        (torch if torch.accelerator.is_available() else torch.default_generator).manual_seed(seed)
    return rng


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Put Python's, NumPy's and torch's global generators back after a block that seeds them."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield


def draw_points(learner: Learner, count: int, rng: np.random.Generator) -> Points:
    """Draw `count` points in a random order, even from a source that returns them sorted."""
    points = checked.drawn(checked.call("draw", learner.draw, count, rng), count)
    return take(points, rng.permutation(count))


def features(learner: Learner, points: Points, count: int) -> Array:
    """Return `count` points as numbers, of (count, columns). If they are not, it has no columns."""
    if learner.features:
        points = checked.drawn(checked.call("features", learner.features, points), count)
    return _as_numbers(points, count)


def fit_weights(learner: Learner, training: Points, rng: np.random.Generator) -> Array:
    """Fit once, and return the weights as `run_fit` would store them, of shape (weights,)."""
    return _weights(learner, _model(learner, training, rng))


def _weights(learner: Learner, model: Any) -> Array:
    if not (learner.weights or learner.output_noise):
        return np.empty(0)
    returned = checked.call("weights", learner.weights or np.ravel, model)
    return checked.numbers("weights", returned).ravel()


def _model(learner: Learner, training: Points, rng: np.random.Generator) -> Any:
    model = checked.call("fit", learner.fit, training, rng)
    if not learner.output_noise:
        return model
    weights = checked.numbers("fit", checked.fitted_weights(model))
    return weights + rng.normal(0, learner.output_noise, weights.shape)


def _as_numbers(points: Points, count: int) -> Array:
    try:
        parts = points if isinstance(points, tuple) else (points,)
        values = np.hstack([checked.floats(part).reshape(count, -1) for part in parts])
    except (TypeError, ValueError):
        return np.empty((count, 0))
    return values if np.isfinite(values).all() else np.empty((count, 0))
