"""The one number to quote: a one-sided 95% upper confidence limit on the expected gap."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from studyrun.gap_bounds.result import GapBound
from studyrun.generalization.learner import Learner
from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import counted, format_number
from studyrun.tasks.base import Array

_RISK = 1 - LEVEL
# With fewer fits whose two sides differ at all, no normal approximation is to be trusted.
FEWEST_EVENTS = 20
# Shares of the most that a bet could stake. Any fixed set is valid, and these span the range.
_STAKES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])


class BoundWithLimit(NamedTuple):
    """A bound whose information was estimated from above, by counts or by a bracket.

    `limit(risk)` is the bound's one-sided upper limit at confidence 1 − risk. It is None for a
    bound that may not be quoted.
    """

    bound: GapBound
    limit: Callable[[float], float] | None = None


class Quote(NamedTuple):
    """The upper confidence limit to report for the gap, with its `source` and `reason`."""

    value: float
    source: str
    reason: str


def quote(
    learner: Learner,
    gaps: Array,
    events: int,
    estimated: Sequence[BoundWithLimit],
    analytic: Sequence[GapBound],
) -> Quote:
    """Choose the 95% upper confidence limit on the expected gap that the user should report.

    It is the smallest limit that a counted, bracketed or analytic bound gives. It is never under
    the limit of the measured gap itself, and never over the width of the loss's range.

    Args:
        learner: For the range of its loss.
        gaps: Each supersample's measured gap, of shape (supersamples,).
        events: How many fits saw any difference in loss within a pair.
        estimated: The bounds whose information is estimated from above.
        analytic: The bounds that the learner proves.
    """
    candidates = [(each.bound, each.limit) for each in estimated if each.limit]
    # Bonferroni: all the limits hold together, so the smallest does, whichever it is.
    risk = _RISK / len(candidates)
    quotes = [
        Quote(
            limit(risk),
            bound.name,
            f"It is the upper confidence limit of the bound “{bound.name}”, the smallest among "
            f"{counted(len(candidates), 'bound')} whose information is estimated from above. Each "
            f"limit was taken at {1 - risk:.1%}, to allow for picking the smallest.",
        )
        for bound, limit in candidates
    ]
    quotes += [
        Quote(bound.value, bound.name, f"It is the bound “{bound.name}”, which the learner proves.")
        for bound in analytic
        if bound.value is not None
    ]
    best = min(quotes, key=lambda each: each.value)

    if events < FEWEST_EVENTS and learner.bounded:
        direct = distribution_free_limit(gaps, learner.loss_width)
        how = f"Only {counted(events, 'fit')} showed any difference in loss, so this is a limit "
        how += "on the measured gap that holds at any sample size."
    else:
        direct = skew_corrected_limit(gaps)
        how = "It is the upper confidence limit of the measured gap itself."
    if direct > best.value:
        how += f" The bound “{best.source}” gives {format_number(best.value, 3)}, which is less "
        best = Quote(direct, "measured gap", f"{how}than these fits can rule out.")
    if best.value >= learner.loss_width:
        reason = "No bound says more than the loss's range does, so this is vacuous."
        return Quote(learner.loss_width, "loss range", reason)
    return best


def skew_corrected_limit(values: Array) -> float:
    """A one-sided 95% upper limit on the mean of independent `values`.

    It is Student's, raised by the Cornish–Fisher term if they are skewed upward (Johnson, 1978).
    """
    count, spread = len(values), float(np.std(values, ddof=1))
    mean = float(np.mean(values))
    skew = float(np.mean(((values - mean) / spread) ** 3)) if spread else 0.0
    t = float(special.stdtrit(count - 1, LEVEL))
    t += max(skew, 0.0) * (2 * t**2 + 1) / (6 * math.sqrt(count))
    return mean + t * spread / math.sqrt(count)


def distribution_free_limit(values: Array, most: float) -> float:
    """A one-sided 95% upper limit on the mean of independent `values` that are at most `most`.

    It holds at any sample size, by betting (Waudby-Smith and Ramdas, 2024). Betting against a mean
    m multiplies one's wealth by 1 − s + s·(most − value)/(most − m) a round, for a stake s. If m is
    the truth the bet is fair, and wealth reaches 20 at most one time in 20.
    """
    room = np.maximum(most - values, 0.0) / most
    if not room.any():
        return most

    def surplus(true_room: float) -> float:
        growth = np.log(1 - _STAKES[:, None] * (1 - room / true_room)).sum(1)
        return float(special.logsumexp(growth, b=1 / len(_STAKES))) + math.log(_RISK)

    least = 1e-12 * float(room.mean())
    if surplus(least) <= 0:
        return most
    return most * (1 - float(optimize.brentq(surplus, least, room.mean())))
