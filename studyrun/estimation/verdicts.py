"""The checks on an estimate, each from measurements on the data in hand.

The estimator and the test of independence look at the rows in different ways. `Evidence` joins
them, so that the value, the interval, the p-value and the verdict always agree.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

from studyrun.errors import argument
from studyrun.estimation.question import difference
from studyrun.estimation.result import SHUFFLES, Unit, Verdict
from studyrun.estimation.variables import Rows
from studyrun.estimators.information import Z_95, Information
from studyrun.reporting.numbers import format_number

LEVEL = 0.05
# The estimator's own evidence counts as a p-value this many times weaker. So it adds at most
# LEVEL / 50 = 0.1% to the test's false alarms.
_DISCOUNT = 50
_SMALLEST_P = 1 / (1 + SHUFFLES)
# These five are conventions, chosen by trial.
_NOTABLE_RISE = 0.03  # of the value, from half of the rows to all
_WIDEST_HALF_WIDTH = 0.25  # of the value
_NARROW = 0.05  # nats: an interval this narrow measures a weak dependence well
_ROWS_A_COLUMN = 10
_MANY_COLUMNS = 24
# If the shortfall goes as rows^(−1/3), all later doublings add about four times the last rise.
_RISES_TO_COME = 4


@dataclass(frozen=True)
class Evidence:
    """An estimate, the test of its rows, and the further estimates that check it."""

    found: Information
    test_p_value: float
    columns: int
    conditional: bool
    half: Information | None = None  # from the first half of the same rows
    null: Information | None = None  # from shuffled rows, where `needs_a_null`
    clusters: Rows | None = None  # each row's group, if rows depend on others
    stopped_after: float | None = None  # seconds, if the time limit cut the estimate short

    @property
    def p_value(self) -> float:
        """The p-value against independence: the test's, unless the estimator's is far smaller."""
        by_estimator = math.exp(-max(0.0, self.found.log_evidence))
        if self.null:
            by_estimator = min(by_estimator, self._chance_above(self.null.value))
        return min(self.test_p_value, max(_DISCOUNT * by_estimator, _SMALLEST_P))

    @property
    def dependent(self) -> bool:
        """Whether independence is rejected at the 5% level."""
        return self.p_value <= LEVEL

    @property
    def needs_a_null(self) -> bool:
        """Whether the estimate stands far from 0 though the test saw nothing.

        It is then either biased, or sees what the test cannot. Shuffled rows tell which.
        """
        return not self.dependent and _DISCOUNT * self._chance_above(0.0) <= LEVEL

    @property
    def may_rise(self) -> bool:
        """Whether more rows could show more than the interval holds. Half of the rows tell."""
        found = self.found
        settled = found.at_ceiling or found.parametric or found.reaches_entropy
        return self.dependent and not settled

    @property
    def estimate(self) -> tuple[float, float, float]:
        """The (value, low, high) in nats. The interval holds 0 exactly if `dependent` is false."""
        value, low, high = self.found.value, self.found.low, self.found.high
        least = 0.0
        if not self.dependent:
            low = min(low, 0.0)
        elif low <= 0:
            # The correlation that would just give this p-value carries about z²/2M nats.
            z, rows = NormalDist().inv_cdf(1 - self.p_value / 2), len(self.found.pointwise)
            least, low = (z**2 - 1) / (2 * rows), max(z - Z_95, 0.01) ** 2 / (2 * rows)
            value = max(value, least)
            # Among many columns, what the test sees plainly and no model fits can be of any size.
            if self.columns > _MANY_COLUMNS and self.test_p_value <= _SMALLEST_P:
                high = math.inf
        # An estimate under the least that is possible is short by at least the difference.
        high += max(0.0, least - self.found.value)
        if self.rising and self.half:
            high += _RISES_TO_COME * (self.found.value - self.half.value)
        return value, low, math.inf if self.found.is_unbounded or self.stopped_after else high

    @property
    def rising(self) -> bool:
        """Whether all of the rows show clearly more than half of them."""
        return bool(not self._crowded and self.may_rise and self.half and self._rising(self.half))

    @property
    def _crowded(self) -> bool:
        return len(self.found.pointwise) < _ROWS_A_COLUMN * self.columns

    def verdicts(self, unit: Unit) -> Iterator[tuple[Verdict, str]]:
        """Yield each verdict that applies, the gravest first, with its reason worded in `unit`."""
        (value, low, high), rows = self.estimate, len(self.found.pointwise)
        crowded, rising, certified = self._crowded, self.rising, self.found.certified
        if not self.dependent:
            yield Verdict.INDEPENDENT, self._like_the_null(unit)
        if self.stopped_after:
            yield (
                Verdict.OUT_OF_TIME,
                f"Stopped at the time limit of {self.stopped_after:g} s: this is the best estimate "
                f"so far, and has no upper limit. Raise {argument('seconds')} to finish it.",
            )
        if self.dependent and self.found.is_unbounded:
            yield (
                Verdict.AT_LEAST,
                f"Near the ceiling: the information is at least {unit.amount(low)}, "
                "and may be far more or infinite. Rows this few cannot show much more. "
                "One side may be a function of the other.",
            )
        elif self.dependent and certified is not None:
            yield (
                Verdict.MODELLED,
                f"Rests on a density model: the value and its interval are only as good as that "
                f"model ({self.found.method}). The rows alone certify {unit.amount(certified)}.",
            )
        elif rising and self.half:
            yield (
                Verdict.RISING,
                f"Still rising with the sample size: half of the rows give "
                f"{unit.amount(self.half.value)}. The upper limit allows for more such rises.",
            )
        if crowded:
            yield (
                Verdict.TOO_FEW_ROWS,
                f"Too few rows: {rows:,} for {self.columns:,} columns, so the estimate can be far "
                f"off either way. Use fewer columns, or {_ROWS_A_COLUMN * self.columns:,} rows.",
            )
        elif (
            self.dependent and not self.found.at_ceiling and low < (1 - _WIDEST_HALF_WIDTH) * value
        ):
            if (self.found.high if rising else high) - low >= _NARROW:
                yield Verdict.TOO_FEW_ROWS, self._imprecise(rows)
            elif not rising:
                yield Verdict.WEAK, self._weak(f"about {unit.amount(high)}")

    def _weak(self, most: str) -> str:
        if self.found.low > 0:
            return f"Weak, and well measured: the rows show a dependence of no more than {most}."
        return (
            f"Weak, and well measured: {self._by_the_test_alone()} Any dependence of a usual kind "
            f"is under {most}."
        )

    def _by_the_test_alone(self) -> str:
        return (
            f"only the test saw a dependence (p = {format_number(self.p_value)}). The estimator's "
            "own interval reaches 0, so the lower limit is the least that this p-value implies."
        )

    def _chance_above(self, null_value: float) -> float:
        """Of so high an estimate by luck. The null's is taken to be as uncertain as this one."""
        error = math.sqrt(2) * (self.found.value - self.found.low) / Z_95
        return NormalDist().cdf((null_value - self.found.value) / max(error, 1e-12))

    def _like_the_null(self, unit: Unit) -> str:
        given, high = " given Z" if self.conditional else "", self.estimate[2]
        reason = (
            f"Not distinguishable from independence{given}: chance alone makes rows look as "
            f"dependent (p = {format_number(self.p_value)})."
        )
        if self.null:
            shuffled = unit.amount(self.null.value)
            return f"{reason} Shuffled rows give {shuffled}, so the value may be all bias."
        if 0 < high < _NARROW:
            return f"{reason} Any dependence of a usual kind is under about {unit.amount(high)}."
        if high > 0:
            return f"{reason} The interval is wide, so this does not show that there is none."
        return reason

    def _rising(self, half: Information) -> bool:
        """On the same rows, so that the luck of the draw cancels."""
        shares = self.found.pointwise[: len(half.pointwise)]
        value = float(shares.mean())
        rise = difference(
            replace(self.found, value=value, low=value, pointwise=shares),
            replace(half, low=half.value),
        )
        if self.clusters is not None:
            rise = rise.clustered(self.clusters[: len(shares)])
        notable = _NOTABLE_RISE * self.found.value
        return rise.low > 0 and min(rise.value, self.found.value - half.value) > notable > 0

    def _imprecise(self, rows: int) -> str:
        value, low = self.found.value, self.found.low
        if low <= 0:
            return f"Too few rows: {self._by_the_test_alone()}"
        needed = rows * ((value - low) / (_WIDEST_HALF_WIDTH * value)) ** 2
        return (
            "Too few rows: they show a dependence, but hardly its size. "
            f"About {format_number(needed)} would give it to within {_WIDEST_HALF_WIDTH:.0%}."
        )
