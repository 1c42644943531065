"""What `studyrun.bounds` returns, and how it reads in a terminal, a notebook or a page."""

from dataclasses import asdict, dataclass, field
from decimal import ROUND_CEILING, Context, Decimal
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any

from studyrun.reporting.blocks import Callout, Table
from studyrun.reporting.display import Summary, as_text
from studyrun.reporting.html_page import html_fragment
from studyrun.reporting.numbers import (
    Interval,
    counted,
    format_number,
    format_value,
    listing,
    with_interval,
)

FORMAT_VERSION = 1  # of bounds.json
_DIGITS = 3


class BoundKind(StrEnum):
    """How a bound's value was obtained, or why it has none. The report explains each kind."""

    ANALYTIC = "analytic"
    UPPER = "upper estimate"
    LOWER = "point or lower estimate"
    VACUOUS = "vacuous"
    NOT_APPLICABLE = "not applicable"
    NOT_ESTIMABLE = "not estimable"


@dataclass(frozen=True)
class BoundInformation:
    """The mutual information that a bound is computed from.

    Attributes:
        quantity: Its formula, such as "I(W;S)".
        value: The estimate, in nats. `low` and `high` are its 95% interval.
        floor: The same estimate with the masks permuted, so that there is nothing to find.
        method: How it was found.
        at_ceiling: Whether it is more than this many fits can show, so only `low` holds.
    """

    quantity: str
    value: float
    low: float
    high: float
    floor: float | None
    method: str
    at_ceiling: bool = False


@dataclass(frozen=True)
class GapBound:
    """One bound on the expected generalization gap, in the units of the loss.

    Attributes:
        name: Its family and its form. A family's first form has the family's name alone.
        family: The information that it uses, such as "e-CMI".
        kind: What its number rests on.
        form: The inequality that turns that information into a bound.
        assumption: What that inequality needs of the loss.
        value: The bound, or None. `low` and `high` are its 95% interval.
        floor: The same bound with the masks permuted. A value near it is noise.
        information: The estimate behind it.
        note: Why it has no value, or a caveat.
    """

    name: str
    family: str
    kind: BoundKind
    form: str | None = None
    assumption: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    floor: float | None = None
    information: BoundInformation | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class BoundsResult:
    """A learner's measured generalization gap at one N, its bounds, and the number to quote.

    Attributes:
        learner: Its name, and `settings` those that were given.
        n: The number of training points.
        fits: How often it was fitted: with `masks` masks on each of `supersamples` supersamples.
        population: In words, what the gap is measured against.
        training_loss: The mean loss on training points, and `held_out_loss` that on the others.
        gap: Their difference, with its 95% interval.
        bounds: Every bound, with or without a number. `result["e-CMI"]` finds one by name.
        quoted: A one-sided 95% upper confidence limit on the expected gap.
        quoted_from: The name of its bound, "measured gap" or "loss range". `reason` says why.
        distribution_free: For a bounded loss, such a limit that rests on no approximation.
        warnings: Reasons to doubt these numbers.
        report: The page that shows them, once it is written.

    Example:
        >>> result = studyrun.bounds("ridge", n=50)  # doctest: +SKIP
        >>> result.gap.value, result.quoted, result["e-CMI"].value  # doctest: +SKIP
    """

    learner: str
    settings: dict[str, Any]
    n: int
    fits: int
    supersamples: int
    masks: int
    seed: int
    population: str
    training_loss: float
    held_out_loss: float
    gap: Interval
    bounds: list[GapBound]
    quoted: float
    quoted_from: str
    reason: str
    distribution_free: float | None
    warnings: list[str]
    report: Path | None = field(default=None, compare=False)

    def __getitem__(self, name: str) -> GapBound:
        return {bound.name: bound for bound in self.bounds}[name]

    def get(self, name: str) -> GapBound | None:
        """The bound of that name, or None if this learner has no such bound."""
        return next((bound for bound in self.bounds if bound.name == name), None)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as the dict that `--json` prints and bounds.json holds."""
        return {"format_version": FORMAT_VERSION, **_stored_fields(self)}

    @property
    def title(self) -> str:
        """A heading that names the learner, N and the settings."""
        return case_title(self.learner, self.n, self.settings)

    @property
    def conclusion(self) -> str:
        """A sentence that gives the quoted upper limit and compares it with the measured gap."""
        times = f", {self.quoted / self.gap.value:.2f}× the" if self.gap.low > 0 else ", beside a"
        return (
            f"Quote {rounded_up(self.quoted)}: the expected gap is at most that, with 95% "
            f"confidence{times} measured gap of {with_interval(self.gap, _DIGITS)}."
        )

    @property
    def description(self) -> str:
        """A paragraph on the number of fits, their mean losses and their population."""
        masks = "each on a fresh supersample"
        if self.masks > 1:
            masks = f"{counted(self.masks, 'mask')} on each of {self.supersamples:,} supersamples"
        return (
            f"{counted(self.fits, 'fit')}, {masks}. The mean loss is "
            f"{format_number(self.training_loss, _DIGITS)} on training points and "
            f"{format_number(self.held_out_loss, _DIGITS)} on held-out ones. {self.population}"
        )

    @property
    def caveats(self) -> list[str]:
        """The warnings, and what the limit would be without a normal approximation."""
        caveats = [f"Warning: {warning}" for warning in self.warnings]
        if self.distribution_free is not None:
            lead = "With no approximation at all"
            if self.distribution_free > self.quoted:
                lead = (
                    "The quoted bound rests on a normal approximation, and would miss a failure "
                    "too rare to have shown in these fits. Allowing for any"
                )
            limit = rounded_up(self.distribution_free)
            caveats.append(f"{lead}, the limit on the measured gap is {limit}.")
        return caveats

    @property
    def notes(self) -> list[list[str]]:
        """The bounds' notes as rows of [bound names, note], with each distinct note once."""
        about: dict[str, list[str]] = {}
        for family, forms in groupby(self.bounds, lambda bound: bound.family):
            bounds = list(forms)
            alike = len({bound.note for bound in bounds}) == 1
            for bound in bounds[:1] if alike else bounds:
                about.setdefault(bound.note, []).append(family if alike else f"“{bound.name}”")
        return [[listing(names), note] for note, names in about.items() if note]

    def __repr__(self) -> str:
        return (
            f"<BoundsResult: {self.title}; gap {with_interval(self.gap, _DIGITS)}, "
            f"quoted {rounded_up(self.quoted)} from {self.quoted_from}>"
        )

    def __str__(self) -> str:
        return as_text(self._summary())

    def _repr_html_(self) -> str:
        return html_fragment(self._summary())

    def _summary(self) -> Summary:
        lead = Callout(self.title, f"{self.conclusion} {self.reason}", self.caveats)
        notes = Callout("Notes", self.description, list(map(": ".join, self.notes)))
        return [lead, self._table(), notes]

    def _table(self) -> Table:
        rows = [["measured gap", with_interval(self.gap, _DIGITS), "", ""]]
        rows += [[bound.name, *value_and_floor(bound), bound.kind] for bound in self.bounds]
        return Table(["", "value (95% interval)", "floor", "kind"], rows, text_columns=(0, 3))


class BoundsSweep(list[BoundsResult]):
    """A list with a `BoundsResult` for each N and setting. A notebook shows it as one table."""

    def to_dict(self) -> dict[str, Any]:
        """Return the dict that `--json` prints: a lone result's own, or all under `results`."""
        if len(self) == 1:
            return self[0].to_dict()
        return {"format_version": FORMAT_VERSION, "results": list(map(_stored_fields, self))}

    def _repr_html_(self) -> str:
        rows = [
            [r.title, with_interval(r.gap, _DIGITS), rounded_up(r.quoted), r.quoted_from]
            for r in self
        ]
        table = Table(["", "measured gap", "quoted", "from"], rows, text_columns=(0, 3), stressed=2)
        warnings = [f"Warning: {each.title}: {text}" for each in self for text in each.warnings]
        return html_fragment([table, *warnings])


def case_title(learner: str, n: int, settings: dict[str, Any]) -> str:
    """Format a heading such as "ridge at N = 50, penalty = 0.1"."""
    given = "".join(f", {key} = {format_value(value)}" for key, value in settings.items())
    return f"{learner} at N = {n:,}{given}"


def rounded_up(limit: float) -> str:
    """Format an upper limit to three significant digits, rounding up so that it still holds."""
    exact = Decimal(repr(limit))
    return format_number(float(Context(_DIGITS, ROUND_CEILING).plus(exact)), _DIGITS)


def value_and_floor(of: GapBound | BoundInformation) -> tuple[str, str]:
    """Format two table cells: the value with its interval, and its permutation floor.

    The floor is the same estimate with the masks permuted. A missing number becomes a dash.
    """
    floor = "–" if of.floor is None else format_number(of.floor)
    if of.value is None:
        return "–", floor
    if of.low is None or of.high is None or of.low == of.high:
        return format_number(of.value, _DIGITS), floor
    return with_interval(Interval(of.value, of.low, of.high), _DIGITS), floor


def _stored_fields(result: BoundsResult) -> dict[str, Any]:
    return {name: value for name, value in asdict(result).items() if name != "report"}
