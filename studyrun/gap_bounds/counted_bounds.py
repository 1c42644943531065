"""The bounds whose information is counted: a plug-in estimate over all pairs and fits.

| bound           | the mask's information about | paper                                       |
| loss difference | a pair's difference in loss  | Wang and Mao (ICML 2023)                    |
| e-CMI           | its two losses               | Hellström and Durisi (NeurIPS 2022)         |
| f-CMI           | its two predictions          | Harutyunyan et al. (NeurIPS 2021)           |
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from studyrun.errors import argument
from studyrun.gap_bounds.quoting import BoundWithLimit
from studyrun.gap_bounds.result import BoundInformation, BoundKind, GapBound
from studyrun.generalization import contingency
from studyrun.generalization.contingency import ContingencyTable, Strata
from studyrun.generalization.inequalities import Form, authors_plug_in, supersample_forms
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Fits
from studyrun.reporting.intervals import LEVEL, jackknife_half_width

LOSS_DIFFERENCE = "loss difference"
# With fewer masks a supersample, counts within one are nearly all noise.
FEWEST_MASKS = 10
_PERMUTATIONS = 5  # of the masks, over which a floor is averaged


def counted_bounds(learner: Learner, fits: Fits) -> Iterator[BoundWithLimit]:
    """Yield the loss-difference, e-CMI and f-CMI bounds, in each form that the loss allows."""
    plain, paired = supersample_forms(learner, kl=False), supersample_forms(learner, kl=True)
    table = contingency.loss_difference(fits, Strata.POOLED)
    yield from _family(LOSS_DIFFERENCE, "I(Δ;R)", table, fits, plain)
    if not learner.exchangeable:
        table = contingency.loss_difference(fits, Strata.INDEX)
        yield from _family(f"{LOSS_DIFFERENCE} by index", "I(Δ_i;R_i)", table, fits, plain)

    conditioned = fits.design.masks >= FEWEST_MASKS
    strata = Strata.SUPERSAMPLE_AND_INDEX if conditioned else Strata.POOLED
    given, note = ("R_i|S±", "") if conditioned else ("R", _pooled_note())
    table = contingency.both_losses(fits, strata)
    yield from _family("e-CMI", f"I(losses;{given})", table, fits, paired, note)

    if not fits.predictions.size:
        reason = "The learner does not give its predictions."
        yield BoundWithLimit(GapBound("f-CMI", "f-CMI", BoundKind.NOT_ESTIMABLE, note=reason))
        return
    if not contingency.predicts_classes(fits):
        note = f"{note} Predictions are told apart by tercile.".strip()
    elif conditioned and learner.bounded:
        paired = [*paired, authors_plug_in(learner)]
    shown = "predictions" if conditioned else "predictions,losses"
    table = contingency.both_predictions(fits, strata)
    yield from _family("f-CMI", f"I({shown};{given})", table, fits, paired, note)


def _pooled_note() -> str:
    return (
        "Pooled over supersamples, which is as valid as conditioning on each and gives less "
        f"information. The conditional one needs {argument('masks', FEWEST_MASKS)} or more."
    )


def _family(
    family: str,
    quantity: str,
    table: ContingencyTable,
    fits: Fits,
    forms: list[Form],
    note: str = "",
) -> Iterator[BoundWithLimit]:
    terms, left_out = table.read(fits.mask), table.left_out(fits.mask)
    permuted = [table.read(fits.permuted_mask(1 + turn)) for turn in range(_PERMUTATIONS)]
    nats, floor = terms.mean_information, fmean(t.mean_information for t in permuted)
    half_width = _half_width([t.mean_information for t in left_out], LEVEL)
    # A plug-in runs high by about its floor, so each interval extends that much further down.
    low = max(0.0, nats - floor - half_width)
    debiased = replace(terms, information=terms.information - floor)
    information = BoundInformation(quantity, nats, low, nats + half_width, floor, "plug-in")

    for form in forms:
        value, others = form.bound(terms), list(map(form.bound, left_out))
        half_width = _half_width(others, LEVEL)
        bound = GapBound(
            form.full_name(family, forms),
            family,
            BoundKind.UPPER if form.upper else BoundKind.LOWER,
            form.name,
            form.assumption,
            value,
            low=max(0.0, form.bound(debiased) - half_width),
            high=value + half_width,
            floor=fmean(map(form.bound, permuted)),
            information=information,
            note=note,
        )
        yield BoundWithLimit(bound, partial(_upper_limit, value, others) if form.quotable else None)


def _upper_limit(value: float, left_out: list[float], risk: float) -> float:
    return value + _half_width(left_out, 1 - 2 * risk)


def _half_width(left_out: list[float], level: float) -> float:
    """The jackknife takes fourth powers, which a diverging loss would overflow if not scaled."""
    scale = 2.0 ** math.frexp(max(left_out))[1]
    return scale * jackknife_half_width([np.array(left_out) / scale], level)
