"""The CMI, ISMI and MI bounds of a learner with known output noise, from brackets and no critic."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from scipy import special

from studyrun.gap_bounds.counted_bounds import CountedBound
from studyrun.gap_bounds.result import BoundInformation, BoundKind, GapBound, rounded_up
from studyrun.gap_bounds.weight_bounds import (
    BoundFamily,
    bounds_from,
    bracketed_families,
    inapplicable,
)
from studyrun.generalization.brackets import MOST_WEIGHTS, Bracket, bracket
from studyrun.generalization.learner import FEWEST_REFITS, Learner
from studyrun.generalization.refits import Refits
from studyrun.generalization.supersamples import Fits, seeded
from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import Interval, format_number

USUAL_REFITS = 96_000
_MOST_SECONDS = 120  # that refits may take, unless the learner says how many to run
_TIMED_FITS = 4
_ROUNDING = 1e-6  # nats
_WIDE = 0.15  # an interval's width over its top. That is about 7% of the bound


def bracketed_bounds(
    learner: Learner, fits: Fits, say: Callable[[str], None]
) -> list[CountedBound]:
    """Return the CMI, ISMI and MI bounds, or none if the learner's noise is not known.

    Each is computed from its bracket's upper end. A family's first form may be quoted.

    Args:
        learner: It is fitted many more times, in this process.
        fits: Its stored fits, which give the moments of the loss.
        say: Takes a line of progress.
    """
    if not (families := bracketed_families(learner)):
        return []
    n, refits = fits.design.n, Refits(learner, fits.design.n)
    weights, is_random = refits.probe()
    budget, obstacle = _budget(refits, weights)
    most = {"CMI": Interval(*[n * math.log(2)] * 3)}
    found: list[CountedBound] = []
    for family in reversed(families):  # MI first, since it caps ISMI
        untried = inapplicable(family, learner, n)
        if untried or obstacle:
            not_tried = GapBound(family.name, family.name, BoundKind.NOT_ESTIMABLE, note=obstacle)
            found.insert(0, CountedBound(untried or not_tried))
            continue
        say(f"Bracketing {family.quantity} from the known noise.")
        ends = bracket(refits, family.name.lower(), budget, fits.design.seed)
        nats = interval(ends, most.get(family.name))
        if family.name == "MI":  # independent points have Σ I(W;Z_i) ≤ I(W;S)
            most["ISMI"] = nats / n
        with_seed = is_random and family.whole_sample
        found[:0] = _family(family, learner, fits, ends, nats, budget, with_seed)
    return found


def _family(
    family: BoundFamily,
    learner: Learner,
    fits: Fits,
    ends: Bracket,
    nats: Interval,
    budget: int,
    with_seed: bool,
) -> Iterator[CountedBound]:
    lower, upper = (format_number(max(0.0, end.value), 3) for end in (ends.lower, ends.upper))
    method = f"bracket, {lower} to {upper}, on {ends.blocks:,} blocks of {ends.size:,} fits"
    quantity = family.quantity
    if with_seed:
        quantity = quantity.replace("W;S", "W;S,seed").replace("W;R", "W;R,seed")
    information = BoundInformation(quantity, nats.value, nats.low, nats.high, None, method)
    note = _note(quantity, nats, budget, with_seed)
    freedom = min(ends.freedom, fits.supersamples - 1)
    for bound in bounds_from(family, learner, fits, information):
        assert bound.value is not None
        assert bound.high is not None
        # Every further candidate would raise the limits of all the others.
        limit = partial(_upper_limit, bound.value, bound.high, freedom)
        quotable = bound.name == family.name
        yield CountedBound(
            replace(bound, kind=BoundKind.UPPER, note=note), limit if quotable else None
        )


def _budget(refits: Refits, weights: int) -> tuple[int, str]:
    """The number of refits, and the reason if none should be run."""
    if weights > MOST_WEIGHTS:
        return 0, f"Not tried: there are {weights:,} weights, and a bracket takes {MOST_WEIGHTS}."
    if refits.learner.refits:
        return refits.learner.refits, ""
    start = time.perf_counter()
    refits.cmi(_TIMED_FITS, seeded("timing"))
    seconds, budget = (time.perf_counter() - start) / _TIMED_FITS, USUAL_REFITS
    while budget * seconds > _MOST_SECONDS:  # by halves, so that a run is likely to repeat
        budget //= 2
    if budget >= FEWEST_REFITS:
        return budget, ""
    return 0, (
        f"Not tried: the fewest refits would take about {FEWEST_REFITS * seconds / 60:.0f} min. "
        f"Set refits={FEWEST_REFITS} to run them, or refits=0 to use critics."
    )


def interval(ends: Bracket, most: Interval | None = None) -> Interval:
    """Return a bracket's upper end, in a 95% interval that holds both ends.

    `most` is an information that this one cannot exceed.
    """
    t = float(special.stdtrit(ends.freedom, (1 + LEVEL) / 2))
    value, high = ends.upper.value, ends.upper.value + t * ends.upper.error
    if most and most.high < high:
        value, high = min(value, most.value), most.high
    low = min(ends.lower.value - t * ends.lower.error, value)
    return Interval(*(max(0.0, nats) for nats in (value, low, high)))


def _note(quantity: str, nats: Interval, budget: int, with_seed: bool) -> str:
    note = (
        f"The known noise puts {quantity} between {format_number(nats.low, 3)} and "
        f"{rounded_up(nats.high)} nats. The top of the bound's interval can be quoted."
    )
    if nats.high - nats.low > max(_WIDE * nats.high, _ROUNDING):
        note += (
            " The bracket is wide, so the bound may be loose. Raising the setting `refits` from "
            f"{budget:,} narrows it."
        )
    if with_seed:
        note += (
            " `fit` is random, so its seed counts as data. The bound holds, but the information in "
            "the training set alone may be far less."
        )
    return note


def _upper_limit(value: float, high: float, freedom: int, risk: float) -> float:
    """Move the upper end of a 95% interval to the one-sided limit at this `risk`."""
    wanted, usual = special.stdtrit(freedom, [1 - risk, (1 + LEVEL) / 2])
    return value + (high - value) * max(1.0, float(wanted / usual))
