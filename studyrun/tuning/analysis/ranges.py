"""Which values of a knob are good, from the searches of several regimes together.

One small search finds only large effects. `knobs.knob_tests` says whether a knob matters, and this
says where its good values lie. Both are exploratory, since no score is confirmed.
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
from studyrun.tuning.analysis.knobs import Proposal, values_tried

FURTHEST = 10  # times a regime's median error, so that a few divergences cannot decide
FEWEST_PROPOSALS = 40  # in all the regimes, for a model with about 20 terms
_PARTS = 3  # of a number's range: the fewest that can show a best value in the middle
_FEWEST_A_LEVEL = 3  # proposals, for a level to have a standard error


@dataclass(frozen=True)
class KnobLevel:
    """One level of a knob, with its effect on the error.

    A level is a single choice, or a third of a numeric range, from `low` to `high`.
    """

    low: Any
    high: Any
    times_best: float  # its error, with the other knobs and the regime held equal
    shown_worse: bool  # than some other level


def knob_levels(
    regimes: Sequence[Sequence[Proposal]], knobs: Sequence[str]
) -> dict[str, list[KnobLevel]]:
    """Compare the values of each knob, in one additive model of log error.

    Args:
        regimes: The proposals of each regime.
        knobs: The names of the knobs that varied.

    Returns:
        Each knob's levels in order, without those that few proposals tried.
    """
    proposals = [proposal for regime in regimes for proposal in regime]
    members = {knob: _members(proposals, knob) for knob in knobs}
    of_regime = np.repeat(np.eye(len(regimes)), list(map(len, regimes)), 0)
    columns = [column for rows in members.values() for column in _centred(list(rows.values()))]
    design = np.column_stack([*columns, of_regime]).astype(float)
    effects, covariance, freedom = _least_squares(design, np.concatenate([*map(_logs, regimes)]))

    found, start = {}, 0
    for knob, levels in members.items():
        places = range(start, start := start + len(levels))
        pairs = list(combinations(places, 2))
        critical_t = special.stdtrit(freedom, 1 - (1 - LEVEL) / (2 * max(1, len(pairs))))
        worse = {
            a if effects[a] > effects[b] else b
            for a, b in pairs
            if (effects[a] - effects[b]) ** 2
            > critical_t**2 * (covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
        }
        found[knob] = [
            KnobLevel(*ends, math.exp(effects[place] - effects[places].min()), place in worse)
            for place, ends in zip(places, levels, strict=True)
        ]
    return found


def far_off(regimes: Sequence[Sequence[Proposal]]) -> list[tuple[Mapping[str, Any], bool]]:
    """Pair each recipe with whether its error is at least `FURTHEST` times its regime's median."""
    return [
        (proposal.recipe, bool(log >= math.log(FURTHEST)))
        for regime in regimes
        for proposal, log in zip(regime, _logs(regime), strict=True)
    ]


def _centred(levels: Sequence[list[bool]]) -> list[Array]:
    """Among the proposals that use the knob, or τ's levels would share out SMILE's own effect."""
    used = np.any(levels, 0)
    return [np.subtract(rows, used * sum(rows) / used.sum()) for rows in levels]


def _logs(regime: Sequence[Proposal]) -> Array:
    logs = np.log([proposal.search_nmse for proposal in regime])
    return np.asarray((logs - np.median(logs)).clip(-math.log(FURTHEST), math.log(FURTHEST)))


def _members(proposals: Sequence[Proposal], knob: str) -> dict[tuple[Any, Any], list[bool]]:
    """By the ends of each level, which proposals are in it."""
    values, tried = [p.recipe.get(knob) for p in proposals], values_tried(proposals, knob)
    parts = [[value] for value in tried]
    if len(tried) > _PARTS and not isinstance(tried[-1], str) and tried[0] > 0:
        part = np.digitize(tried, np.geomspace(tried[0], tried[-1], _PARTS + 1)[1:-1])
        parts = [[v for v, p in zip(tried, part, strict=True) if p == i] for i in range(_PARTS)]
    members = {(p[0], p[-1]): [value in p for value in values] for p in parts if p}
    return {ends: rows for ends, rows in members.items() if sum(rows) >= _FEWEST_A_LEVEL}


def _least_squares(design: Array, logs: Array) -> tuple[Array, Array, int]:
    """The covariance is HC3 (MacKinnon and White, 1985), since bad settings give noisier scores."""
    solver = np.linalg.pinv(design)
    effects, leverage = solver @ logs, np.einsum("ij,ji->i", design, solver)
    influence = solver * (logs - design @ effects) / (1 - leverage).clip(min=1e-6)
    return effects, influence @ influence.T, len(logs) - round(leverage.sum())
