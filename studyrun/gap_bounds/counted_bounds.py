"""The loss-difference, e-CMI and f-CMI bounds, from plug-in counts over all pairs and fits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from studyrun.gap_bounds.result import Bound, Evidence, Kind, form_name
from studyrun.generalization import tallies
from studyrun.generalization.forms import Form, authors_plug_in, supersample_forms
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Fits
from studyrun.generalization.tallies import Strata, Tally
from studyrun.reporting.intervals import LEVEL, jackknife_half_width

LOSS_DIFFERENCE = "loss difference"
# With fewer masks a supersample, counts within one are nearly all noise.
FEWEST_MASKS = 10
_PERMUTATIONS = 5

_UNCONDITIONED = (
    "Pooled over supersamples, which is as valid as conditioning on each and gives less "
    f"information. The conditional one needs --masks {FEWEST_MASKS} or more."
)


@dataclass(frozen=True)
class Counted:
    bound: Bound
    # The bound's one-sided upper confidence limit at a given risk, if it may be quoted.
    limit: Callable[[float], float] | None = None


def counted_bounds(learner: Learner, fits: Fits) -> Iterator[Counted]:
    plain, paired = supersample_forms(learner, kl=False), supersample_forms(learner, kl=True)
    tally = tallies.loss_difference(fits, Strata.POOLED)
    yield from _family(LOSS_DIFFERENCE, "I(Δ;R)", tally, fits, plain)
    if not learner.exchangeable:
        tally = tallies.loss_difference(fits, Strata.INDEX)
        yield from _family(f"{LOSS_DIFFERENCE} by index", "I(Δ_i;R_i)", tally, fits, plain)

    conditioned = fits.design.masks >= FEWEST_MASKS
    strata = Strata.SUPERSAMPLE_AND_INDEX if conditioned else Strata.POOLED
    given, note = ("R_i|S±", "") if conditioned else ("R", _UNCONDITIONED)
    tally = tallies.both_losses(fits, strata)
    yield from _family("e-CMI", f"I(losses;{given})", tally, fits, paired, note)

    if not fits.predictions.size:
        reason = "The learner does not give its predictions."
        yield Counted(Bound("f-CMI", "f-CMI", Kind.NOT_ESTIMABLE, note=reason))
        return
    if not tallies.predicts_classes(fits):
        note = f"{note} Predictions are told apart by tercile.".strip()
    elif conditioned and learner.bounded:
        paired = [*paired, authors_plug_in(learner)]
    shown = "predictions" if conditioned else "predictions,losses"
    tally = tallies.both_predictions(fits, strata)
    yield from _family("f-CMI", f"I({shown};{given})", tally, fits, paired, note)


def _family(
    family: str, quantity: str, tally: Tally, fits: Fits, forms: list[Form], note: str = ""
) -> Iterator[Counted]:
    reading, left_out = tally.read(fits.mask), tally.left_out(fits.mask)
    permuted = [tally.read(fits.permuted_mask(1 + turn)) for turn in range(_PERMUTATIONS)]
    nats, floor = reading.mean_information, fmean(own.mean_information for own in permuted)
    reach = _reach([own.mean_information for own in left_out], LEVEL)
    # A plug-in runs high by about its floor, so each interval reaches that much further down.
    low = max(0.0, nats - floor - reach)
    debiased = replace(reading, information=reading.information - floor)
    evidence = Evidence(quantity, nats, low, nats + reach, floor, "plug-in")

    for form in forms:
        value, others = form.bound(reading), [form.bound(own) for own in left_out]
        reach = _reach(others, LEVEL)
        bound = Bound(
            form_name(family, form, forms),
            family,
            Kind.UPPER if form.upper else Kind.LOWER,
            form.name,
            form.assumption,
            value,
            low=max(0.0, form.bound(debiased) - reach),
            high=value + reach,
            floor=fmean(map(form.bound, permuted)),
            information=evidence,
            note=note,
        )
        yield Counted(bound, partial(_upper_limit, value, others) if form.quotable else None)


def _upper_limit(value: float, left_out: list[float], risk: float) -> float:
    return value + _reach(left_out, 1 - 2 * risk)


def _reach(left_out: list[float], level: float) -> float:
    """The jackknife takes fourth powers, which a diverging loss would overflow if not scaled."""
    scale = 2.0 ** math.frexp(max(left_out))[1]
    return scale * jackknife_half_width([np.array(left_out) / scale], level)
