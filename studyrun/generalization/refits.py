"""Fitting a learner with known output noise many times, for its weights alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from studyrun.generalization import checked
from studyrun.generalization.learner import Learner, Points, take
from studyrun.generalization.supersamples import draw_points, seeded
from studyrun.tasks.base import Array

Rows = NDArray[np.integer]

_PROBE_FITS = 32
_ROUNDING = 1e-3  # in units of the noise. A difference this small holds under 1e-6 nats


@dataclass(frozen=True)
class Refits:
    """Draws of a learner's noiseless weights, in units of its output noise.

    `mi`, `cmi` and `ismi` return centres of shape (terms, fits, weights), and those of one term are
    independent draws. The information is the first term's, less any second's.

    Attributes:
        learner: It must have an `output_noise`.
        n: The number of training points.
        index: The place of the point that ISMI is about. By default each fit takes a random one.
            That pools the places, so that no block misses the few that a learner may favour.
        checkpoints: How many models' weights `fit` gives, one after another in one array.
    """

    learner: Learner
    n: int
    index: int | None = None
    checkpoints: int = 1

    def mi(self, count: int, rng: np.random.Generator) -> Array:
        """Fit on fresh training sets, for I(W; S)."""
        return self.centres(*self.training_sets(count, rng), rng)[None]

    def cmi(self, count: int, rng: np.random.Generator) -> Array:
        """Fit under random masks on one fresh supersample, for I(W; R | s±)."""
        points = draw_points(self.learner, 2 * self.n, rng)
        return self.centres(points, self.masked(count, rng), rng)[None]

    def ismi(self, points: Points, rows: Rows, z: int, rng: np.random.Generator) -> Array:
        """Fit on the training sets in `rows`, and again with the point of row `z` in all of them.

        I(W; Z_i) is I(W; S) − I(W; S | Z_i), and sharing the other points cancels most of the luck.
        """
        places = rng.integers(self.n, size=len(rows)) if self.index is None else self.index
        held = rows.copy()
        held[np.arange(len(rows)), places] = z
        return np.stack([self.centres(points, each, rng) for each in (rows, held)])

    def training_sets(self, count: int, rng: np.random.Generator) -> tuple[Points, Rows]:
        """Draw points, and the row numbers of `count` disjoint training sets, of (count, n)."""
        points = draw_points(self.learner, count * self.n, rng)
        return points, np.arange(count * self.n).reshape(count, self.n)

    def masked(self, count: int, rng: np.random.Generator) -> Rows:
        """Draw the row numbers that random masks select of a supersample, of (count, n)."""
        return 2 * np.arange(self.n) + rng.integers(2, size=(count, self.n))

    def centres(self, points: Points, rows: Rows, rng: np.random.Generator) -> Array:
        """Fit on the training set that each row of `rows` picks, giving (len(rows), weights)."""
        fit = self.learner.fit
        # Each is copied at once, since a fit may return the same buffer every time.
        fitted = [
            checked.fitted_weights(checked.call("fit", fit, take(points, each), rng))
            for each in rows
        ]
        checked.require_one_shape(fitted)
        return checked.numbers("fit", fitted).reshape(len(rows), -1) / self.learner.output_noise

    def count_weights(self) -> int:
        """Return the number of weights at one checkpoint, from one fit."""
        return int(self.cmi(1, seeded(self.n, "probe")).size // self.checkpoints)

    def is_random(self) -> bool:
        """Return whether a second fit on the same points ever gives other weights, in a few."""
        rng = seeded(self.n, "probe")
        points = draw_points(self.learner, 2 * self.n, rng)
        centres = self.centres(points, np.tile(self.masked(_PROBE_FITS // 2, rng), (2, 1)), rng)
        first, second = np.split(centres, 2)
        return bool(np.abs(first - second).max() > _ROUNDING)
