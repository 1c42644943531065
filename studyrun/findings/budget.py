"""How a regime's winner fares at other sample budgets, on the confirmation's unseen truths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.findings.accuracy import Accuracy, CellResult, relative_errors
from studyrun.findings.intervals import Interval, nmse_interval

WANTED_ERRORS = (0.3, 0.1, 0.03, 0.01)  # root-mean-square, as shares of the truth
_CRITICAL_SHARE = 0.5  # of the replicates underfit at M_crit

Basis = Literal["at most", "about", "at least", "perhaps"]


@dataclass(frozen=True)
class Level:
    samples: int
    nmse: Interval
    accuracy: Accuracy
    cells: list[CellResult]


@dataclass(frozen=True)
class Samples:
    """`about` lies between two measured budgets. `perhaps` is past them, if MSE falls as 1/M."""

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
        cls, own: Sequence[Measurement], others: Sequence[Sequence[Measurement]]
    ) -> BudgetGuideline:
        levels = sorted(map(_level, [own, *others]), key=lambda level: level.samples)
        budgets = [level.samples for level in levels]
        floor = levels[0].accuracy.floor_nmse * levels[0].samples
        errors = [math.log(max(level.nmse.value, 1e-300)) for level in levels]

        def wanted(error: float) -> Wanted:
            needed = _crossing(budgets, errors, math.log(error**2))
            if needed.basis == "at least":
                needed = Samples(budgets[-1] * levels[-1].nmse.value / error**2, "perhaps")
            return Wanted(error, needed, floor / error**2)

        shares = [level.accuracy.underfit_share for level in levels]
        return cls(
            levels,
            list(map(wanted, WANTED_ERRORS)),
            _crossing(budgets, shares, _CRITICAL_SHARE),
            hopeless_under=floor,
            ceiling=min(cell.ceiling for cell in own),
        )


def _level(cells: Sequence[Measurement]) -> Level:
    return Level(
        cells[0].cell["samples"],
        nmse_interval(relative_errors(cells)),
        Accuracy.of(cells),
        list(map(CellResult.of, cells)),
    )


def _crossing(budgets: Sequence[int], values: Sequence[float], limit: float) -> Samples:
    """The M from which the values stay under the limit, interpolated in log M."""
    last = max((index for index, value in enumerate(values) if value > limit), default=None)
    if last is None:
        return Samples(budgets[0], "at most")
    if last == len(budgets) - 1:
        return Samples(budgets[-1], "at least")
    around = [last + 1, last]
    log_budget = np.interp(limit, np.take(values, around), np.log(np.take(budgets, around)))
    return Samples(math.exp(log_budget), "about")
