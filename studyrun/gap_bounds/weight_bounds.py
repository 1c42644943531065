"""The MI, ISMI, CMI and ICIMI bounds, which look at the model's weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from studyrun.errors import UsageError
from studyrun.estimators.information import Information
from studyrun.gap_bounds.result import Bound, Evidence, Kind, form_name
from studyrun.generalization import critics
from studyrun.generalization.forms import Form, Reading, marginal_forms, supersample_forms
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Fits, Mask, selected_and_ghost
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval, format_number


@dataclass(frozen=True)
class Family:
    name: str
    quantity: str
    whole_sample: bool
    given_supersample: bool


FAMILIES = (
    Family("ICIMI", "I(W;R_i|Z_i±)", whole_sample=False, given_supersample=True),
    Family("CMI", "I(W;R|S±)", whole_sample=True, given_supersample=True),
    Family("ISMI", "I(W;Z_i)", whole_sample=False, given_supersample=False),
    Family("MI", "I(W;S)", whole_sample=True, given_supersample=False),
)


def analytic_bounds(learner: Learner, n: int) -> Iterator[Bound]:
    """From information that the learner proves, in a form that needs no estimate."""
    proven = dict(learner.proven(n)) if learner.proven else {}
    forms = [form for form in marginal_forms(learner, n) if not form.needs_moment]
    for family in FAMILIES:
        if family.given_supersample or (value := proven.pop(family.name, None)) is None:
            continue
        if not value >= 0:
            raise UsageError(f"proven must give informations of at least 0, got {value!r}")
        if not forms or learner.table_rows:
            raise UsageError("proven needs independent draws, and subgaussian or a finite range")
        reading = Reading(value / (n if family.whole_sample else 1))
        form = min(forms, key=lambda own: own.bound(reading))
        bound, name = form.bound(reading), f"{family.name}, analytic"
        evidence = Evidence(family.quantity, value, value, value, None, "the learner's own proof")
        yield Bound(
            name, name, Kind.ANALYTIC, form.name, form.assumption, bound, information=evidence
        )
    if proven:
        raise UsageError(f"proven may give only 'MI' and 'ISMI', got {list(proven)}")


def critic_bounds(
    learner: Learner, fits: Fits, indices: int, say: Callable[[str], None]
) -> Iterator[Bound]:
    """With no `indices`, no critic is trained."""
    for family in FAMILIES:
        if family.given_supersample:
            forms = supersample_forms(learner, kl=True)
        else:
            forms = marginal_forms(learner, fits.design.n)
        if learner.table_rows and not family.given_supersample:
            note = "It needs independent draws, which distinct rows of a table are not."
            yield Bound(family.name, family.name, Kind.NOT_APPLICABLE, note=note)
        elif not forms:
            note = "It needs the learner's loss_range to have a lower end, or its subgaussian."
            yield Bound(family.name, family.name, Kind.NOT_APPLICABLE, note=note)
        elif learner.noiseless and family.whole_sample:
            note = (
                "The weights have no noise, so I(W;S) is infinite and I(W;R|S±) is at or near "
                "N log 2. A critic would find a small part of either."
            )
            yield Bound(family.name, family.name, Kind.NOT_ESTIMABLE, note=note)
        elif obstacle := critics.obstacle(fits, family.whole_sample) or _unwanted(indices):
            note = f"Not tried: {obstacle}."
            yield Bound(family.name, family.name, Kind.NOT_ESTIMABLE, note=note)
        else:
            say(f"Estimating {family.quantity} and its floor.")
            yield from _estimated(family, forms, learner, fits, indices)


def _unwanted(indices: int) -> str | None:
    return None if indices else "critics were switched off"


def _estimated(
    family: Family, forms: list[Form], learner: Learner, fits: Fits, indices: int
) -> Iterator[Bound]:
    def estimate(own: Fits, mask: Mask) -> Information:
        if family.whole_sample:
            return critics.of_sample(own, mask, family.given_supersample)
        return critics.of_point(own, mask, family.given_supersample, indices)

    found = estimate(fits, fits.mask)
    floor = estimate(*critics.permuted(fits, family.given_supersample)).value
    method = f"auto ({found.method})"
    evidence = Evidence(
        family.quantity, found.value, found.low, found.high, floor, method, found.at_ceiling
    )
    if found.at_ceiling:
        note = (
            f"Past the ceiling of what {fits.supersamples:,} supersamples can show: the "
            f"information is at least {format_number(found.low)} nats, and may be infinite."
        )
        yield Bound(family.name, family.name, Kind.NOT_ESTIMABLE, information=evidence, note=note)
        return

    points = fits.design.n if family.whole_sample else 1
    selected, ghost = selected_and_ghost(fits.losses, fits.mask)
    centre = selected if family.given_supersample else learner.loss_range[0]
    parts = {
        "information": Interval(found.value, found.low, found.high) / points,
        "training_loss": mean_interval(fits.by_supersample(selected)),
    }
    if any(form.needs_moment for form in forms):
        parts["moment"] = mean_interval(fits.by_supersample((ghost - centre) ** 2))
    reading = Reading(**{name: part.value for name, part in parts.items()})
    for form in forms:
        bound = _propagated(form, reading, parts)
        yield Bound(
            form_name(family.name, form, forms),
            family.name,
            Kind.LOWER,
            form.name,
            form.assumption,
            bound.value,
            bound.low,
            bound.high,
            form.bound(replace(reading, information=floor / points)),
            evidence,
        )


def _propagated(form: Form, reading: Reading, parts: dict[str, Interval]) -> Interval:
    """Each part moves to its own interval's ends in turn, and the shifts add in squares."""
    value = form.bound(reading)
    shifts = [
        form.bound(replace(reading, **{name: end})) - value
        for name, part in parts.items()
        for end in (part.low, part.high)
    ]
    down, up = (math.hypot(*(s for s in shifts if sign * s > 0)) for sign in (-1, 1))
    return Interval(value, max(0.0, value - down), value + up)
