"""Which values of a knob are good, from the searches of several regimes together.

One small search finds only large effects. This too is exploratory, since no score is confirmed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from studyrun.reporting.intervals import LEVEL
from studyrun.tasks.base import Array

FURTHEST = 10  # times a regime's median error, so that a few divergences cannot decide
FEWEST_PROPOSALS = 40  # in all the regimes, for a model with about 20 terms
_PARTS = 3
_FEWEST_A_LEVEL = 3

# A regime's proposals, each with its `recipe` and `search_nmse`.
Proposals = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Level:
    """A choice, or a third of a number's range."""

    low: Any
    high: Any
    times_best: float  # its error, with the other knobs and the regime held equal
    shown_worse: bool  # than some other level


def knob_levels(regimes: Sequence[Proposals], knobs: Sequence[str]) -> dict[str, list[Level]]:
    """From one additive model of log error. It leaves out levels that few proposals tried."""
    recipes = [own["recipe"] for regime in regimes for own in regime]
    members = {knob: _members([recipe.get(knob) for recipe in recipes]) for knob in knobs}
    of_regime = np.repeat(np.eye(len(regimes)), list(map(len, regimes)), 0)
    columns = [column for own in members.values() for column in _centred(list(own.values()))]
    design = np.column_stack([*columns, of_regime]).astype(float)
    effects, covariance, freedom = _least_squares(design, np.concatenate([*map(_logs, regimes)]))

    found, start = {}, 0
    for knob, own in members.items():
        places = range(start, start := start + len(own))
        pairs = list(combinations(places, 2))
        reach = special.stdtrit(freedom, 1 - (1 - LEVEL) / (2 * max(1, len(pairs))))
        worse = {
            a if effects[a] > effects[b] else b
            for a, b in pairs
            if (effects[a] - effects[b]) ** 2
            > reach**2 * (covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
        }
        found[knob] = [
            Level(*ends, math.exp(effects[place] - effects[places].min()), place in worse)
            for place, ends in zip(places, own, strict=True)
        ]
    return found


def far_off(regimes: Sequence[Proposals]) -> list[tuple[Mapping[str, Any], bool]]:
    """Each recipe, and whether its error lies above all that the model of the knobs takes in."""
    return [
        (own["recipe"], bool(log >= math.log(FURTHEST)))
        for regime in regimes
        for own, log in zip(regime, _logs(regime), strict=True)
    ]


def _centred(levels: Sequence[list[bool]]) -> list[Array]:
    """Among the proposals that use the knob, or τ's levels would share out SMILE's own effect."""
    used = np.any(levels, 0)
    return [np.subtract(rows, used * sum(rows) / used.sum()) for rows in levels]


def _logs(regime: Proposals) -> Array:
    logs = np.log([own["search_nmse"] for own in regime])
    return np.asarray((logs - np.median(logs)).clip(-math.log(FURTHEST), math.log(FURTHEST)))


def _members(values: Sequence[Any]) -> dict[tuple[Any, Any], list[bool]]:
    """By the ends of each level, which proposals are in it. None is a knob that had no effect."""
    tried = sorted(set(values) - {None})
    parts = [[value] for value in tried]
    if len(tried) > _PARTS and not isinstance(tried[0], str):
        part = np.digitize(tried, np.geomspace(tried[0], tried[-1], _PARTS + 1)[1:-1])
        parts = [[v for v, p in zip(tried, part, strict=True) if p == i] for i in range(_PARTS)]
    members = {(own[0], own[-1]): [value in own for value in values] for own in parts if own}
    return {ends: rows for ends, rows in members.items() if sum(rows) >= _FEWEST_A_LEVEL}


def _least_squares(design: Array, logs: Array) -> tuple[Array, Array, int]:
    """The covariance is the jackknife's (HC3), since bad settings also give noisier scores."""
    solver = np.linalg.pinv(design)
    effects, leverage = solver @ logs, np.einsum("ij,ji->i", design, solver)
    influence = solver * (logs - design @ effects) / (1 - leverage).clip(min=1e-6)
    return effects, influence @ influence.T, len(logs) - round(leverage.sum())
