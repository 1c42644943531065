"""The loss-difference, e-CMI and f-CMI bounds, from plug-in counts over all pairs and fits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from studyrun.findings.intervals import LEVEL, jackknife_reach
from studyrun.generalization import tallies
from studyrun.generalization.forms import (
    Form,
    Reading,
    authors_plug_in,
    supersample_forms,
)
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Fits
from studyrun.generalization.tallies import Strata, Tally
from studyrun.learning.result import Bound, Evidence, Kind, form_name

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
    floor = fmean(own.mean_information for own in permuted)
    # A plug-in runs high by about its floor, so each interval reaches that much further down.
    debiased = replace(reading, information=reading.information - floor)

    def reach_of(statistic: Callable[[Reading], float]) -> Callable[[float], float]:
        values = np.array([statistic(own) for own in left_out])
        return lambda level: jackknife_reach([values], level)

    def counted(form: Form) -> Counted:
        value, reach = form.bound(reading), reach_of(form.bound)
        bound = Bound(
            form_name(family, form, forms),
            family,
            Kind.UPPER if form.upper else Kind.LOWER,
            form.name,
            form.assumption,
            value,
            low=max(0.0, form.bound(debiased) - reach(LEVEL)),
            high=value + reach(LEVEL),
            floor=fmean(map(form.bound, permuted)),
            information=evidence,
            note=note,
        )
        return Counted(bound, (lambda risk: value + reach(1 - 2 * risk)) if form.quotable else None)

    value, reach = reading.mean_information, reach_of(lambda own: own.mean_information)(LEVEL)
    low = max(0.0, value - floor - reach)
    evidence = Evidence(quantity, value, low, value + reach, floor, "plug-in")
    return map(counted, forms)
