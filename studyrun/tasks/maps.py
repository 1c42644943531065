"""Invertible maps of each side, which keep the information and make it harder to find.

Czyż et al. (NeurIPS 2023) build their benchmark in this way. Each map takes values of shape
(rows, columns), and the `side` that they are of: 0 for X and 1 for Y.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from studyrun.errors import require, unknown
from studyrun.seeds import generator
from studyrun.tasks.base import Array, Need, Pairs, Task, Truth
from studyrun.tasks.draws import draw

_PILOT_ROWS = 2000  # from which a task's quartiles are taken
_QUARTILES_APART = 1.349  # of a standard Gaussian

_MONOTONE: tuple[Callable[[Array], Array], ...] = (
    lambda z: np.exp(np.arcsinh(z / 4) * 4),
    lambda z: z * z * z,
    lambda z: np.arcsinh(4 * z),
    lambda z: z + 0.25 * np.sin(3 * z),
    lambda z: z / np.sqrt(1 + z * z),
)


def warp(values: Array, side: int) -> Array:
    """Apply a nonlinear increasing function to each column, cycling through five of them."""
    return np.column_stack(
        [_MONOTONE[(side + index) % len(_MONOTONE)](z) for index, z in enumerate(values.T)]
    )


def rotate(values: Array, side: int) -> Array:
    """Mixes all the columns by a fixed random rotation."""
    columns = values.shape[1]
    rotation, _ = np.linalg.qr(generator("rotate", side).standard_normal((columns, columns)))
    return np.asarray(values @ rotation)


def twist(values: Array, side: int) -> Array:
    """Rotate each pair of adjacent columns by an angle that grows with the point's radius."""
    twisted = values.copy()
    for first in range(0, values.shape[1] - 1, 2):
        point = values[:, first] + 1j * values[:, first + 1]
        point *= np.exp((1j, -0.6j)[side] * np.abs(point))
        twisted[:, first], twisted[:, first + 1] = point.real, point.imag
    return twisted


def bend(values: Array, side: int) -> Array:
    """Add to each column but the last a nonlinear function of the next column."""
    after = values[:, 1:]
    bent = values.copy()
    bent[:, :-1] += np.sin(2 * after) if side else np.sqrt(1 + 4 * after**2)
    return bent


def coil(values: Array, side: int) -> Array:
    """Lays X's first column along a spiral in the plane, which adds a column."""
    if side:
        return values
    angle = 4 + 2.5 * np.arctan(values[:, :1])
    return np.hstack([angle * np.cos(angle), angle * np.sin(angle), values[:, 1:]])


MAPS = {"warp": warp, "rotate": rotate, "twist": twist, "bend": bend, "coil": coil}
NO_MAP = "none"


@dataclass(frozen=True)
class Mapped(Task):
    """A task whose X and Y are passed through invertible maps, which keep the information.

    `map` names the maps, as in "warp+rotate". They are applied from left to right.
    """

    task: Task
    map: str

    def __post_init__(self) -> None:
        for name in self._names:
            if name not in MAPS:
                raise unknown("map", name, [NO_MAP, *MAPS])
        require(len(self.task.stages()) == 1, "map", "left out on a staircase", self.map)
        require(self.task.has_truth, "map", "left out on a table of data", self.map)
        keeps_structure = not self.has_contexts or self.map == "warp"
        require(keeps_structure, "map", "'warp' or 'none' on CMI", self.map)

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        return self._mapped(draw(self.task, rows, rng))

    def sample_contexts(self, contexts: int, rows_each: int, rng: np.random.Generator) -> Pairs:
        return self._mapped(draw(self.task, contexts * rows_each, rng, contexts))

    def truth(self) -> Truth:
        return self.task.truth()

    @property
    def finite(self) -> bool:
        return self.task.finite

    @property
    def truth_key(self) -> Hashable:
        return self.task.truth_key

    @property
    def has_contexts(self) -> bool:
        return self.task.has_contexts

    @property
    def point_columns(self) -> int:
        return self.task.point_columns

    @property
    def offers(self) -> frozenset[Need]:
        # Each point takes a map of its own, so their order comes to matter.
        return self.task.offers & {Need.SELECTION} if self.has_contexts else frozenset()

    @property
    def _names(self) -> list[str]:
        return [name.strip() for name in self.map.split("+")]

    @cached_property
    def _quartiles(self) -> list[Array]:
        """Fixed once, so that a map bends every task at the scale of its data."""
        pilot = draw(self.task, _PILOT_ROWS, generator("pilot"))
        return [np.quantile(side, [0.25, 0.5, 0.75], axis=0) for side in pilot]

    def _mapped(self, pairs: Pairs) -> Pairs:
        if Need.SELECTION in self.offers:
            # The mask stays a mask, and a point and its ghost take the same map.
            outputs, plus, minus = pairs.selection(self.point_columns)
            scaled = self._scaled(pairs.y, 1)[:, : outputs.shape[1]]
            return Pairs(pairs.x, np.hstack([warp(scaled, 1), warp(plus, 0), warp(minus, 0)]))
        sides = [self._scaled(values, side) for side, values in enumerate(pairs)]
        for name in self._names:
            sides = [MAPS[name](values, side) for side, values in enumerate(sides)]
        return Pairs(*sides)

    def _scaled(self, values: Array, side: int) -> Array:
        low, middle, high = self._quartiles[side]
        spread = np.where(high > low, (high - low) / _QUARTILES_APART, 1)
        return np.asarray((values - middle) / spread)
