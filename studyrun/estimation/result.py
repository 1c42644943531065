"""What `studyrun.estimate` returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from studyrun.reporting.html_page import html_fragment
from studyrun.reporting.numbers import format_number, listing
from studyrun.tasks.base import Array

SHUFFLES = 199  # of the test of independence, so that the smallest p-value is 0.005
_MOST_NAMES = 10


class Verdict(StrEnum):
    """How far to trust an estimate, the gravest first. Each equals its text as a string."""

    INDEPENDENT = "not distinguishable from independence"
    OUT_OF_TIME = "stopped at the time limit"
    AT_LEAST = "near the ceiling"
    MODELLED = "rests on a density model"
    RISING = "still rising with the sample size"
    TOO_FEW_ROWS = "too few rows"
    WEAK = "weak, and well measured"
    DEPENDENT = "dependent"


@dataclass(frozen=True)
class Unit:
    """A unit of information."""

    name: str
    nats: float  # in one of this unit

    def amount(self, nats: float) -> str:
        """Convert `nats` to this unit, and format it as text such as "0.72 bits"."""
        return f"{format_number(nats / self.nats)} {self.name}"


NATS, BITS = Unit("nats", 1.0), Unit("bits", math.log(2))


@dataclass(frozen=True)
class CurvePoint:
    """The estimate from some of the rows."""

    rows: int
    value: float
    low: float
    high: float
    shuffled: list[float]  # estimates from the same rows under the null


@dataclass(frozen=True, repr=False)
class Estimate:
    """The mutual information in a table, and how far to trust it.

    Attributes:
        value: in `unit`. It may be a little under 0, if the sides may be independent.
        low, high: the ends of a 95% interval. `high` is infinite if the rows set no upper limit.
        unit: "nats" or "bits".
        verdict: the gravest fault that a check found, or "dependent".
        warnings: the verdict's reasons, and then notes on the rows and the recipe.
        p_value: against independence. It is at most 0.05 exactly if `low` is above 0.
        rows, rows_used: how many were given, and how many are left without copies.
        method: the model that gave the value.
        recipe: the estimator's knobs.
        curve: the estimates that were made, by increasing rows.
        pointwise: (rows,), each row's pointwise mutual information, whose mean is `value`. It is
            NaN for a row that was not used.
        certified: where `value` rests on a density model, a 95% lower limit that holds whether or
            not the model does. Otherwise None.

    Example:
        >>> found = studyrun.estimate(x, y)
        >>> if found.verdict == "dependent":
        ...     print(found.value, found.low, found.high)
    """

    value: float
    low: float
    high: float
    unit: str
    verdict: Verdict
    warnings: list[str]
    p_value: float
    rows: int
    rows_used: int
    method: str
    recipe: dict[str, Any]
    curve: list[CurvePoint]
    pointwise: Array = field(compare=False)
    certified: float | None = None

    @property
    def amount(self) -> str:
        """The value and its interval as text, to the digits that the interval supports."""
        if math.isinf(self.high):
            least = f"at least {format_number(max(self.low, 0.0))} {self.unit}"
            modelled = f" (a density model gives {format_number(self.value)})"
            return least if self.certified is None else least + modelled
        width = self.high - self.low
        decimals = min(6, max(1, 1 - math.floor(math.log10(width)))) if width > 0 else 3
        value, low, high = (
            f"{number:z.{decimals}f}".replace("-", "−")
            for number in (self.value, self.low, self.high)
        )
        return f"{value} {self.unit} (95% interval {low} to {high})"

    def facts(self, columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Describe the estimate's columns, rows and p-value, as text by label.

        `columns` maps each side, such as "x", to the names of its columns.
        """

        def listed(names: Sequence[str]) -> str:
            if len(names) > _MOST_NAMES:
                names = [*names[: _MOST_NAMES // 2], f"{len(names) - _MOST_NAMES // 2:,} more"]
            return listing(list(names))

        used = "" if self.rows_used == self.rows else f"{self.rows_used:,} of "
        return {
            **{side: listed(names) for side, names in columns.items()},
            "rows": f"{used}{self.rows:,}",
            "null": f"p = {format_number(self.p_value)}, from {SHUFFLES} shuffles",
        }

    def __str__(self) -> str:
        return "\n".join([f"{self.amount}: {self.verdict}", *self.warnings])

    def __repr__(self) -> str:
        return f"<Estimate: {self.amount}, {self.verdict}>"

    def _repr_html_(self) -> str:
        facts = f"p = {format_number(self.p_value)}; {self.rows_used:,} rows; {self.method}"
        return html_fragment([f"{self.amount}: {self.verdict}", facts, *self.warnings])
