"""How a regime's winner fares at other sample budgets, on the confirmation's unseen truths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from studyrun.estimators.measurement import SMALLEST_NMSE, Measurement
from studyrun.reporting.numbers import Interval
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult, relative_errors
from studyrun.tuning.analysis.intervals import nmse_interval

WANTED_ERRORS = (0.3, 0.1, 0.03, 0.01)  # root-mean-square, as shares of the truth
_CRITICAL_SHARE = 0.5  # of the replicates underfit at M_crit
_FURTHEST = 1000  # times the largest M that was run. Past it, an extrapolation says nothing

Basis = Literal["at most", "about", "perhaps", "at least", "never"]


@dataclass(frozen=True)
class Level:
    samples: int
    nmse: Interval
    accuracy: Accuracy
    cells: list[CellResult]

    @property
    def biased(self) -> bool:
        """Whether the mean estimate is shown to miss most of the truths."""
        missed = sum(c.truth < c.mean.low or c.mean.high < c.truth for c in self.cells)
        return 2 * missed > len(self.cells)


@dataclass(frozen=True)
class Samples:
    """A sample budget M, and how it is known.

    `at most` is the smallest budget that was run, and `about` lies between two. `perhaps` is past
    the largest, and `at least` is all that can be said there if the error was not seen to fall.
    `never` is for an error under what the recipe's fixed M₀ allows.
    """

    samples: float
    basis: Basis


@dataclass(frozen=True)
class Wanted:
    error: float
    needed: Samples
    at_the_floor: float  # the M that a perfect estimator would need


@dataclass(frozen=True)
class BudgetGuideline:
    levels: list[Level]
    wanted: list[Wanted]
    critical: Samples
    hopeless_under: float  # the M under which even the floor is worse than answering 0
    ceiling: float  # nats, at the regime's own M

    @classmethod
    def of(
        cls, confirmed: Sequence[Measurement], others: Sequence[Sequence[Measurement]]
    ) -> BudgetGuideline:
        """From the winner's cells at the regime's M, and the same cells at each other M."""
        levels = sorted(map(_level, [confirmed, *others]), key=lambda level: level.samples)
        shares = [level.accuracy.underfit_share for level in levels]
        return cls(
            levels,
            samples_for_errors(levels),
            _crossing(levels, shares, _CRITICAL_SHARE),
            hopeless_under=_floor_at_one_sample(levels),
            ceiling=min(cell.ceiling for cell in confirmed),
        )


def samples_for_errors(levels: Sequence[Level]) -> list[Wanted]:
    """The M that each of `WANTED_ERRORS` takes, from two or more levels in order of M."""
    floor = _floor_at_one_sample(levels)
    return [Wanted(error, _needed(levels, error**2), floor / error**2) for error in WANTED_ERRORS]


def _needed(levels: Sequence[Level], nmse: float) -> Samples:
    # More rows in the same M₀ contexts leave the luck of those contexts as it is.
    of_contexts = levels[-1].accuracy.context_nmse
    if nmse <= of_contexts:
        return Samples(math.inf, "never")

    log_errors = [math.log(max(level.nmse.value, SMALLEST_NMSE)) for level in levels]
    found = _crossing(levels, log_errors, math.log(nmse))
    if found.basis == "at least":
        found = _extrapolated(levels[-2], levels[-1], nmse) or found

    # Only lucky replicates get there sooner than the floor does.
    fewest = _floor_at_one_sample(levels) / (nmse - of_contexts)
    if fewest > found.samples:
        return Samples(fewest, "about" if found.basis == "at most" else found.basis)
    return found


def _extrapolated(before: Level, last: Level, nmse: float) -> Samples | None:
    """Carry on the fall between the two largest budgets, at its own rate and at most as 1/M."""
    lasting = last.accuracy.context_nmse
    if last.biased and last.accuracy.bias2 > before.accuracy.bias2 / 2:
        lasting = max(lasting, last.accuracy.bias2)
    if nmse <= lasting or not _fell(before.nmse, last.nmse):
        return None
    earlier, latest, wanted = (
        math.log(value - lasting) for value in (before.nmse.value, last.nmse.value, nmse)
    )
    rate = min(1, (earlier - latest) / math.log(last.samples / before.samples))
    log_factor = (latest - wanted) / rate
    if log_factor > math.log(_FURTHEST):
        return None
    return Samples(last.samples * math.exp(log_factor), "perhaps")


def _fell(before: Interval, after: Interval) -> bool:
    """Whether the ratio's 95% interval is under 1. Each budget has data of its own."""
    if not (before.low > 0 and math.isfinite(after.high)):
        return False
    margin = math.hypot(math.log(before.value / before.low), math.log(after.high / after.value))
    return math.log(before.value / after.value) > margin


def _floor_at_one_sample(levels: Sequence[Level]) -> float:
    """Var(PMI)/I². NaN for a task that does not give it."""
    return levels[0].accuracy.floor_nmse * levels[0].samples


def _level(cells: Sequence[Measurement]) -> Level:
    return Level(
        cells[0].cell["samples"],
        nmse_interval(relative_errors(cells)),
        Accuracy.of(cells),
        list(map(CellResult.of, cells)),
    )


def _crossing(levels: Sequence[Level], values: Sequence[float], limit: float) -> Samples:
    """The M from which the levels' values stay under the limit, interpolated in log M."""
    budgets = [level.samples for level in levels]
    last = max((index for index, value in enumerate(values) if value > limit), default=None)
    if last is None:
        return Samples(budgets[0], "at most")
    if last == len(budgets) - 1:
        return Samples(budgets[-1], "at least")
    around = [last + 1, last]
    log_budget = np.interp(limit, np.take(values, around), np.log(np.take(budgets, around)))
    return Samples(math.exp(log_budget), "about")
