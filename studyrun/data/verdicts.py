"""The checks on an estimate, each from measurements on the data in hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from studyrun.data.question import difference
from studyrun.data.result import Unit, Verdict
from studyrun.estimators.information import Information
from studyrun.findings.wording import figure

LEVEL = 0.05
# An e-value this large shows dependence too, and adds at most 0.1% to the false alarms.
_STRONG_EVIDENCE = math.log(1000)
_NOTABLE_RISE = 0.03  # of the value, from half of the rows to all
_WIDEST_REACH = 0.25  # of the value
_ROWS_A_COLUMN = 10


@dataclass(frozen=True)
class Evidence:
    found: Information
    p_value: float
    columns: int
    conditional: bool
    half: Information | None = None  # from the first half of the same rows

    @property
    def dependent(self) -> bool:
        return self.p_value <= LEVEL or self.found.log_evidence > _STRONG_EVIDENCE

    @property
    def interval(self) -> tuple[float, float]:
        """Widened to agree with the verdict."""
        found = self.found
        low = found.low if self.dependent else min(found.low, 0.0)
        return low, math.inf if found.at_ceiling else max(found.high, 0.0)

    def verdicts(self, unit: Unit) -> Iterator[tuple[Verdict, str]]:
        """All that apply with their reasons, the gravest first."""
        found, rows = self.found, len(self.found.pointwise)
        reach, crowded = found.value - found.low, rows < _ROWS_A_COLUMN * self.columns
        if not self.dependent:
            yield Verdict.INDEPENDENT, self._like_the_null()
        elif found.at_ceiling:
            yield (
                Verdict.AT_LEAST,
                f"Near the ceiling: the information is at least {unit.amount(max(found.low, 0))}, "
                "and may be far more or infinite. Rows this few cannot show much more. "
                "One side may be a function of the other.",
            )
        elif not crowded and self.half and self._rising(self.half):
            yield (
                Verdict.RISING,
                f"Still rising with the sample size: half of the rows give "
                f"{unit.amount(self.half.value)}. The truth may well be above the interval.",
            )
        if crowded:
            yield (
                Verdict.TOO_FEW_ROWS,
                f"Too few rows: {rows:,} for {self.columns:,} columns, so the estimate can be far "
                f"off either way. Use fewer columns, or {_ROWS_A_COLUMN * self.columns:,} rows.",
            )
        elif self.dependent and not found.at_ceiling and reach > _WIDEST_REACH * found.value:
            yield Verdict.TOO_FEW_ROWS, self._imprecise(rows, reach)

    def _like_the_null(self) -> str:
        given, among = (" given Z", " among near Z") if self.conditional else ("", "")
        reason = (
            f"Not distinguishable from independence{given}: shuffled{among}, the rows look as "
            f"dependent (p = {figure(self.p_value)})."
        )
        if self.found.low > self.found.value / 2 > 0:
            reason += (
                " Yet the estimate is well above 0: either it is biased, or the dependence is of "
                "a kind that the test misses."
            )
        return reason

    def _rising(self, half: Information) -> bool:
        """On the same rows, so that the luck of the draw cancels."""
        shares = self.found.pointwise[: len(half.pointwise)]
        value = float(shares.mean())
        rise = difference(
            replace(self.found, value=value, low=value, pointwise=shares),
            replace(half, low=half.value),
        )
        notable = _NOTABLE_RISE * self.found.value
        return rise.low > 0 and min(rise.value, self.found.value - half.value) > notable > 0

    def _imprecise(self, rows: int, reach: float) -> str:
        reason = "Too few rows: they show a dependence, but hardly its size."
        if self.found.low <= 0:
            return reason
        needed = rows * (reach / (_WIDEST_REACH * self.found.value)) ** 2
        return f"{reason} About {figure(needed)} would give it to within {_WIDEST_REACH:.0%}."
