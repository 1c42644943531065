"""The bounds whose information is about the model's weights: proved, or estimated by a critic.

| bound | paper                                                |
| MI    | Russo and Zou (2016); Xu and Raginsky (NeurIPS 2017) |
| ISMI  | Bu, Zou and Veeravalli (ISIT 2019)                   |
| CMI   | Steinke and Zakynthinou (COLT 2020)                  |
| ICIMI | Zhou, Tian and Liu (IEEE Trans. Inf. Theory, 2022)   |
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from studyrun.errors import UsageError
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import AUTO, RECIPES, Recipe
from studyrun.gap_bounds.counted_bounds import LOSS_DIFFERENCE
from studyrun.gap_bounds.critic_checks import DOUBT, RECIPE, CriticChecks, SampleChecks
from studyrun.gap_bounds.result import BoundInformation, BoundKind, GapBound
from studyrun.generalization import critics
from studyrun.generalization.inequalities import BoundTerms, Form, marginal_forms, supersample_forms
from studyrun.generalization.learner import Learner
from studyrun.generalization.pure_error import LowerLimit, lower_limit
from studyrun.generalization.supersamples import Fits, selected_and_ghost
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval, listing

Pending = Callable[[], Information]
# Starts an estimate, perhaps in another process, and returns a function that waits for it.
Submit = Callable[[Pending], Pending]


@dataclass(frozen=True)
class BoundFamily:
    """A kind of bound, such as ISMI, and the mutual information (`quantity`) that it uses.

    Attributes:
        whole_sample: Whether that is about all N points together, and not one of them.
        given_supersample: Whether it is about the mask given the pairs, and not about the points.
    """

    name: str
    quantity: str
    whole_sample: bool
    given_supersample: bool


FAMILIES = (
    BoundFamily("ICIMI", "I(W;R_i|Z_i±)", whole_sample=False, given_supersample=True),
    BoundFamily("CMI", "I(W;R|S±)", whole_sample=True, given_supersample=True),
    BoundFamily("ISMI", "I(W;Z_i)", whole_sample=False, given_supersample=False),
    BoundFamily("MI", "I(W;S)", whole_sample=True, given_supersample=False),
)
_MI = FAMILIES[-1]
# For each information, those that it cannot be under, counting in nats a training point.
_AT_LEAST = {
    "ICIMI": [LOSS_DIFFERENCE],
    "CMI": [LOSS_DIFFERENCE, "ICIMI"],
    "ISMI": [LOSS_DIFFERENCE, "ICIMI"],
    "MI": [LOSS_DIFFERENCE, "ICIMI", "ISMI", "CMI"],
}


def in_this_process(estimate: Pending) -> Pending:
    """The `Submit` that starts nothing, so that each estimate is made here when it is awaited."""
    return estimate


def analytic_bounds(learner: Learner, n: int) -> Iterator[GapBound]:
    """The MI and ISMI bounds at `n` points, from the informations that the learner proves."""
    proven = dict(learner.proven(n)) if learner.proven else {}
    forms = [form for form in marginal_forms(learner, n) if not form.needs_moment]
    for family in FAMILIES:
        if family.given_supersample or (value := proven.pop(family.name, None)) is None:
            continue
        if not value >= 0:
            raise UsageError(f"proven must give informations of at least 0, got {value!r}")
        if not forms or learner.table_rows:
            raise UsageError("proven needs independent draws, and subgaussian or a finite range")
        terms = BoundTerms(value / (n if family.whole_sample else 1))
        form = min(forms, key=lambda form: form.bound(terms))
        name, method = f"{family.name}, analytic", "the learner's own proof"
        proof = BoundInformation(family.quantity, value, value, value, None, method)
        bound = GapBound(name, name, BoundKind.ANALYTIC, form.name, form.assumption)
        yield replace(bound, value=form.bound(terms), information=proof)
    if proven:
        raise UsageError(f"proven may give only 'MI' and 'ISMI', got {list(proven)}")


def bracketed_families(learner: Learner) -> tuple[BoundFamily, ...]:
    """The families that need no critic, since the learner's output noise is known."""
    return FAMILIES[1:] if learner.output_noise and learner.refits != 0 else ()


def critic_bounds(
    learner: Learner,
    fits: Fits,
    indices: int,
    say: Callable[[str], None],
    submit: Submit,
    recipe: Recipe | None = None,
) -> Iterator[GapBound]:
    """Return the ICIMI, CMI, ISMI and MI bounds, with their information estimated by a critic.

    Every estimate is submitted now, and the iterator waits for them. A bound that cannot be
    estimated has no value, and a note that says why. `assess` documents the arguments.
    """
    given = recipe or RECIPES[AUTO]
    auto = given if given.method == AUTO else RECIPES[AUTO]

    @cache
    def estimate(family: BoundFamily, by: Recipe, *, permuted: bool) -> Pending:
        conditional = family.given_supersample
        seen, mask = critics.permuted(fits, conditional) if permuted else (fits, fits.mask)
        if family.whole_sample:
            each = [critics.of_sample(seen, mask, conditional, learner.exchangeable)]
        else:
            each = critics.of_point(seen, mask, conditional, indices)
        pending = [submit(partial(rows.estimate, by)) for rows in each]
        return cache(lambda: critics.average([wait() for wait in pending]))

    def submitted(family: BoundFamily) -> list[Pending]:
        """The estimate, its floor, and those of `auto` that check it: of it, and of I(W;S)."""
        by = given if critics.serves(given, family.whole_sample, family.given_supersample) else auto
        return [
            estimate(family, by, permuted=False),
            estimate(family, by, permuted=True),
            estimate(family, auto, permuted=False),
            estimate(_MI if family.whole_sample else family, auto, permuted=False),
        ]

    families = [family for family in FAMILIES if family not in bracketed_families(learner)]
    untried = {family: _untried(family, learner, fits, indices) for family in families}
    pending = {family: submitted(family) for family in families if not untried[family]}

    def awaited() -> Iterator[GapBound]:
        limit = None
        if any(family.whole_sample for family in pending):
            say("Fitting again on repeated training sets, to check the critics.")
            limit = lower_limit(learner, fits)
        for family in families:
            if bound := untried[family]:
                yield bound
            else:
                say(f"Estimating {family.quantity} and its floor.")
                estimates = [wait() for wait in pending[family]]
                yield from _checked_bounds(family, learner, fits, estimates, limit)

    return awaited()


def _checked_bounds(
    family: BoundFamily,
    learner: Learner,
    fits: Fits,
    estimates: list[Information],
    limit: LowerLimit | None,
) -> Iterator[GapBound]:
    """A family's bounds, or the reason to give none, from the estimates that were submitted."""
    found, floor, by_auto, of_sample = estimates
    method = f"auto ({found.method})" if found is by_auto else f"recipe ({found.method})"
    information = BoundInformation(
        family.quantity, found.value, found.low, found.high, floor.value, method, found.at_ceiling
    )
    checks = CriticChecks(found, by_auto, fits.supersamples)
    if family.whole_sample:
        masked = fits.design.n if family.given_supersample else None
        checks = SampleChecks(found, by_auto, fits.supersamples, learner, of_sample, limit, masked)
    if reason := checks.objection():
        kind, kept = BoundKind.NOT_ESTIMABLE, information if found.at_ceiling else None
        yield GapBound(family.name, family.name, kind, information=kept, note=reason)
    else:
        for bound in bounds_from(family, learner, fits, information):
            yield replace(bound, note=checks.note())


def critic_warnings(bounds: list[GapBound], recipe: Recipe | None) -> Iterator[str]:
    """Yield the reasons to doubt the critics' numbers among `bounds`, or the use of `recipe`."""
    if names := sorted({bound.family for bound in bounds if DOUBT in bound.note}):
        yield f"{listing(names)} {DOUBT}. The notes say why."
    if recipe and recipe.method != AUTO and not any(RECIPE in bound.note for bound in bounds):
        yield (
            "The recipe gave no number, as no critic was trained for what it estimates. The notes "
            "say why. With output_noise, a learner needs refits=0 to use critics."
        )


def _forms(family: BoundFamily, learner: Learner, n: int) -> list[Form]:
    if family.given_supersample:
        return supersample_forms(learner, kl=True)
    return marginal_forms(learner, n)


def inapplicable(family: BoundFamily, learner: Learner, n: int) -> GapBound | None:
    """The bound with no value that says which assumption the learner lacks, if it lacks one."""
    if learner.table_rows and not family.given_supersample:
        note = "It needs independent draws, which distinct rows of a table are not."
    elif not _forms(family, learner, n):
        note = "It needs the learner's loss_range to have a lower end, or its subgaussian."
    else:
        return None
    return GapBound(family.name, family.name, BoundKind.NOT_APPLICABLE, note=note)


def _untried(family: BoundFamily, learner: Learner, fits: Fits, indices: int) -> GapBound | None:
    """The bound with no value that says why no critic is trained, or None if one should be."""
    kind = BoundKind.NOT_ESTIMABLE
    if bound := inapplicable(family, learner, fits.design.n):
        return bound
    if learner.noiseless and family.whole_sample:
        note = (
            "The weights have no noise, so I(W;S) is infinite and I(W;R|S±) is at or near "
            "N log 2. A critic would find a small part of either."
        )
    elif (obstacle := critics.obstacle(fits, family.whole_sample)) or not indices:
        note = f"Not tried: {obstacle or 'critics were switched off'}."
    else:
        return None
    return GapBound(family.name, family.name, kind, note=note)


def without_underfit(bounds: list[GapBound], n: int, quoted: float) -> list[GapBound]:
    """Withhold the number of any bound whose critic has evidently missed information.

    An underfit critic finds little, and so gives the tightest bound. It shows by finding less
    than an information that cannot be larger, or by a bound under the `quoted` one.
    """
    points = {family.name: n for family in FAMILIES if family.whole_sample}
    seen = {b.family: b.information.low / points.get(b.family, 1) for b in bounds if b.information}

    def checked(bound: GapBound) -> GapBound:
        if bound.kind is not BoundKind.LOWER or bound.value is None or bound.information is None:
            return bound
        found = max(0.0, bound.information.value) / points.get(bound.family, 1)
        larger = [name for name in _AT_LEAST.get(bound.family, []) if found < seen.get(name, 0)]
        if larger:
            note = (
                "The critic underfit, or had too few fits to learn from. Its information cannot "
                f"be under that of the {larger[0]} bound, and it found less."
            )
        elif bound.value < quoted:
            note = "It would come out under the quoted bound, as an underfit critic's would."
        else:
            return bound
        withheld = replace(bound, value=None, low=None, high=None, floor=None)
        if RECIPE in bound.note:
            note += f" It was from {RECIPE}."
        return replace(withheld, kind=BoundKind.NOT_ESTIMABLE, note=note)

    return list(map(checked, bounds))


def bounds_from(
    family: BoundFamily, learner: Learner, fits: Fits, information: BoundInformation
) -> Iterator[GapBound]:
    """Yield a family's bound in each form, from its `information` and the fits' losses."""
    forms, floor = _forms(family, learner, fits.design.n), information.floor
    points = fits.design.n if family.whole_sample else 1
    selected, ghost = selected_and_ghost(fits.losses, fits.mask)
    centre = selected if family.given_supersample else learner.loss_range[0]
    parts = {
        "information": Interval(information.value, information.low, information.high) / points,
        "training_loss": mean_interval(fits.by_supersample(selected)),
    }
    if any(form.needs_moment for form in forms):
        parts["moment"] = mean_interval(fits.by_supersample((ghost - centre) ** 2))
    terms = BoundTerms(**{name: part.value for name, part in parts.items()})
    for form in forms:
        bound = _propagated(form, terms, parts)
        yield GapBound(
            form.full_name(family.name, forms),
            family.name,
            BoundKind.LOWER,
            form.name,
            form.assumption,
            bound.value,
            bound.low,
            bound.high,
            None if floor is None else form.bound(replace(terms, information=floor / points)),
            information,
        )


def _propagated(form: Form, terms: BoundTerms, parts: dict[str, Interval]) -> Interval:
    """Each part moves to its own interval's ends in turn, and the shifts add in squares."""
    value = form.bound(terms)
    shifts = [
        form.bound(replace(terms, **{name: end})) - value
        for name, part in parts.items()
        for end in (part.low, part.high)
    ]
    down, up = (math.hypot(*(s for s in shifts if sign * s > 0)) for sign in (-1, 1))
    return Interval(value, max(0.0, value - down), value + up)
