"""A result in words and rows, for the terminal and the page alike."""

from decimal import ROUND_CEILING, Context, Decimal
from itertools import groupby

from studyrun.gap_bounds.cases import case_title
from studyrun.gap_bounds.result import Bound, Evidence, Result
from studyrun.reporting.numbers import Interval, counted, format_number, listing, with_interval

NO_SUBSTITUTE = (
    "These bounds use the losses on held-out points, and the loss-difference bound nearly "
    "restates the measured gap. They explain the gap, and are no substitute for a test set. They "
    "bound its average over training sets, not the gap of one trained model."
)


def title(result: Result) -> str:
    return case_title(result.learner, result.n, result.settings)


def rounded_up(value: float) -> str:
    """A limit must not shrink in print."""
    exact = Decimal(repr(value))
    return format_number(float(Context(3, ROUND_CEILING).plus(exact)), 3)


def conclusion(result: Result) -> str:
    times = f", {result.quoted / result.gap.value:.2f}× the" if result.gap.low > 0 else ", beside a"
    return (
        f"Quote {rounded_up(result.quoted)}: the expected gap is at most that, with 95% confidence"
        f"{times} measured gap of {with_interval(result.gap, 3)}."
    )


def without_approximation(result: Result) -> str | None:
    if result.distribution_free is None:
        return None
    limit = rounded_up(result.distribution_free)
    if result.distribution_free <= result.quoted:
        return f"With no approximation at all, the limit on the measured gap is {limit}."
    return (
        "The quoted bound rests on a normal approximation, and would miss a failure too rare to "
        f"have shown in these fits. Allowing for any, the limit on the measured gap is {limit}."
    )


def budget(result: Result) -> str:
    masks = "each on a fresh supersample"
    if result.masks > 1:
        masks = f"{counted(result.masks, 'mask')} on each of {result.supersamples:,} supersamples"
    return (
        f"{counted(result.fits, 'fit')}, {masks}. The mean loss is "
        f"{format_number(result.training_loss, 3)} on training points and "
        f"{format_number(result.held_out_loss, 3)} on held-out ones."
    )


def estimate(of: Bound | Evidence | None, digits: int = 3) -> str:
    if of is None or of.value is None:
        return "–"
    if of.low is None or of.high is None or of.low == of.high:
        return format_number(of.value, digits)
    return with_interval(Interval(of.value, of.low, of.high), digits)


def floor(of: Bound | Evidence | None) -> str:
    return "–" if of is None or of.floor is None else format_number(of.floor)


def notes(result: Result) -> list[list[str]]:
    """Each note once, after the names of all that it is about."""
    about: dict[str, list[str]] = {}
    for family, forms in groupby(result.bounds, lambda bound: bound.family):
        bounds = list(forms)
        alike = len({bound.note for bound in bounds}) == 1
        for bound in bounds[:1] if alike else bounds:
            about.setdefault(bound.note, []).append(family if alike else f"“{bound.name}”")
    return [[listing(names), note] for note, names in about.items() if note]
