"""The CMI, ISMI and MI bounds of a learner with known output noise, from brackets and no critic."""

import math
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from scipy import special

from studyrun.gap_bounds.quoting import BoundWithLimit
from studyrun.gap_bounds.result import BoundInformation, BoundKind, GapBound, rounded_up
from studyrun.gap_bounds.weight_bounds import (
    BoundFamily,
    bounds_from,
    bracketed_families,
    inapplicable,
)
from studyrun.generalization.brackets import MOST_WEIGHTS, Bracket, brackets
from studyrun.generalization.checkpoints import CheckpointFit, all_weights
from studyrun.generalization.learner import FEWEST_REFITS, Learner
from studyrun.generalization.refits import Refits
from studyrun.generalization.supersamples import Design, Fits, seeded
from studyrun.reporting.intervals import LEVEL
from studyrun.reporting.numbers import Interval, format_number

USUAL_REFITS = 96_000
_MOST_SECONDS = 120  # that refits may take, unless the learner says how many to run
_TIMED_FITS = 4
_ROUNDING = 1e-6  # nats
_WIDE = 0.15  # an interval's width over its top. That is about 7% of the bound


class _Refitted(NamedTuple):
    """Each family's bracket at each checkpoint, or the `obstacle` to any."""

    brackets: dict[BoundFamily, list[Bracket]]
    budget: int = 0
    is_random: bool = False
    obstacle: str = ""


# Checkpoints are assessed one after another, and share the trainings of the first.
_LATEST: list[tuple[Learner, Design, _Refitted]] = []


def bracketed_bounds(
    learner: Learner, fits: Fits, say: Callable[[str], None]
) -> list[BoundWithLimit]:
    """Return the CMI, ISMI and MI bounds, or none if the learner's noise is not known.

    Each is computed from its bracket's upper end. A family's first form may be quoted.

    Args:
        learner: It is fitted many more times, in this process.
        fits: Its stored fits, which give the moments of the loss.
        say: Takes a line of progress.
    """
    if not (families := bracketed_families(learner)):
        return []
    n = fits.design.n
    untried = {family: inapplicable(family, learner, n) for family in families}
    wanted = [family for family in families if not untried[family]]
    refitted, index = _refitted(learner, fits.design, wanted, say)
    most = {"CMI": Interval(*[n * math.log(2)] * 3)}
    found: list[BoundWithLimit] = []
    for family in reversed(families):  # MI first, since it caps ISMI
        if untried[family] or refitted.obstacle:
            kind, note = BoundKind.NOT_ESTIMABLE, refitted.obstacle
            bound = untried[family] or GapBound(family.name, family.name, kind, note=note)
            found.insert(0, BoundWithLimit(bound))
            continue
        ends = refitted.brackets[family][index]
        nats = interval(ends, most.get(family.name))
        if family.name == "MI":  # independent points have Σ I(W;Z_i) ≤ I(W;S)
            most["ISMI"] = nats / n
        found[:0] = _family(family, learner, fits, ends, nats, refitted)
    return found


def _refitted(
    learner: Learner, design: Design, families: list[BoundFamily], say: Callable[[str], None]
) -> tuple[_Refitted, int]:
    """Bracket a learner at all of its checkpoints, and say which of them `learner` is."""
    if not isinstance(fit := learner.fit, CheckpointFit):
        return _refit(Refits(learner, design.n), design.seed, families, say), 0
    # A first checkpoint always refits, since what the learner reads may have changed.
    if not (fit.index and _LATEST and _LATEST[0][0] is fit.trained and _LATEST[0][1] == design):
        count = len(fit.trained.checkpoints or ())
        refits = Refits(all_weights(fit.trained), design.n, checkpoints=count)
        _LATEST[:] = [(fit.trained, design, _refit(refits, design.seed, families, say))]
    return _LATEST[0][2], fit.index


def _refit(
    refits: Refits, seed: int, families: list[BoundFamily], say: Callable[[str], None]
) -> _Refitted:
    budget, obstacle = _budget(refits)
    if obstacle:
        return _Refitted({}, obstacle=obstacle)
    found = {}
    for family in families:
        say(f"Bracketing {family.quantity} from the known noise.")
        found[family] = brackets(refits, family.name.lower(), budget, seed)
    return _Refitted(found, budget, refits.is_random())


def _family(
    family: BoundFamily,
    learner: Learner,
    fits: Fits,
    ends: Bracket,
    nats: Interval,
    refitted: _Refitted,
) -> Iterator[BoundWithLimit]:
    lower, upper = (format_number(max(0.0, end.value), 3) for end in (ends.lower, ends.upper))
    method = f"bracket, {lower} to {upper}, on {ends.blocks:,} blocks of {ends.size:,} fits"
    if refitted.is_random and family.whole_sample:  # the lower end counts the seed, so is none
        nats, method = Interval(nats.value, 0.0, nats.high), f"{method}, with the seed as data"
        note = (
            f"The known noise puts {family.quantity} at {rounded_up(nats.high)} nats or less. "
            "`fit` is random, so that counts its seed as data. The training set alone may tell "
            "far less."
        )
    else:
        note = _note(family.quantity, nats, refitted.budget)
    if nats.value < ends.upper.value - _ROUNDING:
        note += f" It is capped at {'N log 2' if family.whole_sample else 'I(W;S)/N'}."
    if not (family.whole_sample or learner.exchangeable):
        note += " The point takes a random place in the training set, which bounds the gap as well."
    information = BoundInformation(family.quantity, nats.value, nats.low, nats.high, None, method)
    freedom = min(ends.freedom, fits.supersamples - 1)
    for bound in bounds_from(family, learner, fits, information):
        assert bound.value is not None
        assert bound.high is not None
        # Every further candidate would raise the limits of all the others.
        limit = partial(_upper_limit, bound.value, bound.high, freedom)
        quotable = bound.name == family.name
        yield BoundWithLimit(
            replace(bound, kind=BoundKind.UPPER, note=note), limit if quotable else None
        )


def _budget(refits: Refits) -> tuple[int, str]:
    """The number of refits, and the reason if none should be run."""
    if (weights := refits.count_weights()) > MOST_WEIGHTS:
        return 0, f"Not tried: there are {weights:,} weights, and a bracket takes {MOST_WEIGHTS}."
    if refits.learner.refits:
        return refits.learner.refits, ""
    # The quickest fit, since a busy machine may hold up any one of them.
    fit = partial(refits.cmi, 1, seeded("timing"))
    seconds, budget = min(timeit.repeat(fit, number=1, repeat=_TIMED_FITS)), USUAL_REFITS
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


def _note(quantity: str, nats: Interval, budget: int) -> str:
    note = (
        f"The known noise puts {quantity} between {format_number(nats.low, 3)} and "
        f"{rounded_up(nats.high)} nats."
    )
    if nats.high - nats.low > max(_WIDE * nats.high, _ROUNDING):
        note += (
            " The bracket is wide, so the bound may be loose, but the top of its interval holds. "
            f"Raising the setting `refits` from {budget:,} narrows it."
        )
    return note


def _upper_limit(value: float, high: float, freedom: int, risk: float) -> float:
    """Move the upper end of a 95% interval to the one-sided limit at this `risk`."""
    wanted, usual = special.stdtrit(freedom, [1 - risk, (1 + LEVEL) / 2])
    return value + (high - value) * max(1.0, float(wanted / usual))
