"""What `studyrun.estimate` returns."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from studyrun.reporting.numbers import format_number


class Verdict(StrEnum):
    INDEPENDENT = "not distinguishable from independence"
    AT_LEAST = "near the ceiling"
    RISING = "still rising with the sample size"
    TOO_FEW_ROWS = "too few rows"
    WEAK = "weak, and well measured"
    DEPENDENT = "dependent"


@dataclass(frozen=True)
class Unit:
    name: str
    nats: float

    def amount(self, nats: float) -> str:
        return f"{format_number(nats / self.nats)} {self.name}"


NATS, BITS = Unit("nats", 1.0), Unit("bits", math.log(2))


@dataclass(frozen=True)
class Point:
    """The estimate from some of the rows."""

    rows: int
    value: float
    low: float
    high: float
    shuffled: list[float]  # estimates from the same rows under the null


@dataclass(frozen=True)
class Estimate:
    value: float  # it may be a little under 0, if the rows may be independent
    low: float  # the ends of a 95% interval. Near the ceiling, `high` is infinite
    high: float
    unit: str
    verdict: Verdict
    warnings: list[str]  # the verdict's reasons first. Empty if there is nothing to beware of
    p_value: float  # against independence. It is at most 0.05 exactly if `low` is above 0
    rows: int
    rows_used: int  # fewer, if some are copies of others
    method: str
    recipe: dict[str, Any]
    curve: list[Point]  # by increasing rows

    @property
    def amount(self) -> str:
        """To the digits that the interval supports."""
        if math.isinf(self.high):
            return f"at least {format_number(max(self.low, 0.0))} {self.unit}"
        width = self.high - self.low
        decimals = min(6, max(1, 1 - math.floor(math.log10(width)))) if width > 0 else 3
        value, low, high = (
            f"{number:z.{decimals}f}".replace("-", "−")
            for number in (self.value, self.low, self.high)
        )
        return f"{value} {self.unit} (95% interval {low} to {high})"

    def __str__(self) -> str:
        return "\n".join([f"{self.amount}: {self.verdict}", *self.warnings])
