"""The one number to quote: a one-sided 95% upper confidence limit on the expected gap."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from studyrun.gap_bounds.counted_bounds import Counted
from studyrun.gap_bounds.result import Bound, Quote
from studyrun.generalization.learner import Learner
from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import counted, format_number
from studyrun.tasks.base import Array

MEASURED_GAP, LOSS_RANGE = "measured gap", "loss range"

_RISK = 1 - LEVEL
# With fewer fits whose two sides differ at all, no normal approximation is to be trusted.
FEWEST_EVENTS = 20
# Shares of the most that a bet could stake.
_STAKES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])


def quote(
    learner: Learner,
    gaps: Array,
    events: int,
    estimated: Sequence[Counted],
    analytic: Sequence[Bound],
) -> Quote:
    """`gaps` has each supersample's measured gap. `events` fits saw any difference in loss."""
    rivals = [(own.bound, own.limit) for own in estimated if own.limit]
    # Bonferroni: all the limits hold together, so the smallest does, whichever it is.
    quotes = [
        Quote(
            limit(_RISK / len(rivals)),
            bound.name,
            f"It is the upper confidence limit of the bound “{bound.name}”, the smallest among "
            f"{counted(len(rivals), 'bound')} whose information is estimated from above. Each "
            f"limit was taken at {1 - _RISK / len(rivals):.1%}, to allow for picking the smallest.",
        )
        for bound, limit in rivals
    ]
    quotes += [
        Quote(bound.value, bound.name, f"It is the bound “{bound.name}”, which the learner proves.")
        for bound in analytic
        if bound.value is not None
    ]
    best = min(quotes, key=lambda own: own.value)

    if events < FEWEST_EVENTS and learner.bounded:
        direct = distribution_free_limit(gaps, learner.loss_width)
        how = f"Only {counted(events, 'fit')} showed any difference in loss, so this is a limit "
        how += "on the measured gap that holds at any sample size."
    else:
        direct = skew_corrected_limit(gaps)
        how = "It is the upper confidence limit of the measured gap itself."
    if direct > best.value:
        smaller = (
            f"The bound “{best.source}” gives {format_number(best.value, 3)}, which is less than "
        )
        best = Quote(direct, MEASURED_GAP, f"{how} {smaller}these fits can rule out.")
    if best.value >= learner.loss_width:
        reason = "No bound says more than the loss's range does, so this is vacuous."
        return Quote(learner.loss_width, LOSS_RANGE, reason)
    return best


def skew_corrected_limit(values: Array) -> float:
    """Student's limit on the mean, raised by the Cornish–Fisher term where the tail is upward."""
    count, spread = len(values), float(np.std(values, ddof=1))
    mean = float(np.mean(values))
    skew = float(np.mean(((values - mean) / spread) ** 3)) if spread else 0.0
    t = float(special.stdtrit(count - 1, LEVEL))
    t += max(skew, 0.0) * (2 * t**2 + 1) / (6 * math.sqrt(count))
    return mean + t * spread / math.sqrt(count)


def distribution_free_limit(values: Array, most: float) -> float:
    """On the mean of independent values of at most `most`, by betting (Waudby-Smith and Ramdas).

    Betting against a mean m multiplies one's wealth by 1 − s + s·(most − value)/(most − m) a
    round. If m is the truth the bet is fair, and wealth reaches 20 at most one time in 20.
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
