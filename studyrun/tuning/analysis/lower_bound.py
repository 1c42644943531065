"""The guideline for a table of data, where there is no truth and so no MSE.

The search maximises a held-out InfoNCE bound on one half of the rows. Its finalists run again on
both halves: the first picks the winner, and the second gives every published number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from studyrun.estimators.information import NEAR_CEILING
from studyrun.estimators.recipe import HONEST_PAPER, PLAIN_METHODS
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval, format_number, format_span
from studyrun.tuning.analysis.guideline import Verdict, latest_confirmation
from studyrun.tuning.trial import Trial, finalists_in_order
from studyrun.tuning.wording import describe_recipe


@dataclass(frozen=True)
class Reached:
    label: str
    recipe: dict[str, Any]
    nats: Interval
    seconds_an_estimate: float
    ceiling: float

    @classmethod
    def of(cls, trial: Trial) -> Reached:
        """Replicates share their rows, so the luck of those is added to the replicates' spread."""
        cell = trial.measurements[-1]
        with np.errstate(invalid="ignore"):
            mean = mean_interval(np.array(cell.estimates))
            of_rows = float(np.diff(cell.intervals).mean()) / 2
        reach = math.hypot(mean.high - mean.value, of_rows)
        nats = Interval(mean.value, mean.value - reach, mean.value + reach)
        return cls(trial.job.label, trial.job.recipe, nats, cell.seconds_an_estimate, cell.ceiling)


@dataclass(frozen=True)
class LowerBound:
    finalists: list[Reached]
    honest_paper: Reached
    plain: list[Reached]

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> LowerBound:
        results = latest_confirmation(trials, [HONEST_PAPER])
        return cls(
            [Reached.of(trial) for trial in finalists_in_order(list(results.values()), 1)],
            Reached.of(results[HONEST_PAPER]),
            [Reached.of(results[name]) for name in PLAIN_METHODS if name in results],
        )

    @property
    def verdict(self) -> Verdict:
        """Only where the intervals are apart, which is cautious, since the rows are shared."""
        own, baseline = self.finalists[0].nats, self.honest_paper.nats
        if own.low > baseline.high:
            return "better"
        return "not distinguishable" if own.high >= baseline.low else "worse"

    @property
    def recommended(self) -> Reached:
        return self.honest_paper if self.verdict == "worse" else self.finalists[0]

    @property
    def advice(self) -> str:
        chosen = self.recommended
        return (
            f"Use {describe_recipe(chosen.recipe)}: a held-out lower bound of "
            f"{format_number(chosen.nats.value, 3)} nats (95% interval {format_span(chosen.nats, 3)})."
        )

    @property
    def caveats(self) -> list[str]:
        outcome = {"better": "beats", "worse": "is behind"}.get(
            self.verdict, "is not shown to beat"
        )
        found = [
            "This is not an MSE. A table has no known truth, so the search maximised a lower "
            "bound, and the information may be any amount higher.",
            f"The best searched recipe {outcome} the paper's knob values, which reach "
            f"{format_number(self.honest_paper.nats.value, 3)} nats ({format_span(self.honest_paper.nats, 3)}).",
        ]
        if self.recommended.nats.value > self.recommended.ceiling - NEAR_CEILING:
            found.append(
                f"It is near its ceiling of {format_number(self.recommended.ceiling)} nats."
            )
        return found
