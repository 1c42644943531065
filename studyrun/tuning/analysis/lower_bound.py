"""The guideline for a table of data, where there is no truth and so no MSE.

The search maximises a held-out InfoNCE bound (van den Oord et al., 2018) on one half of the rows.
Its finalists run again on both halves: the first picks the winner, and the second gives every
published number.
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
from studyrun.tuning.analysis.confirmation import Ranking, latest_confirmation
from studyrun.tuning.analysis.stored import OrInfinite, StoredInterval
from studyrun.tuning.trial import Trial, finalists_in_order
from studyrun.tuning.wording import describe_recipe


@dataclass(frozen=True)
class ConfirmedBound:
    """One recipe's estimate, `nats`, on the rows that the search never saw.

    `ceiling` is the largest value that the recipe could have reported.
    """

    label: str
    recipe: dict[str, Any]
    nats: StoredInterval
    seconds_an_estimate: float
    ceiling: OrInfinite

    @classmethod
    def of(cls, trial: Trial) -> ConfirmedBound:
        """Summarise a confirmation trial on the unseen half of the table.

        All replicates use the same rows, so their spread misses the sampling error of those rows.
        The interval adds that error in quadrature.
        """
        cell = trial.measurements[-1]
        with np.errstate(invalid="ignore"):
            mean = mean_interval(np.array(cell.estimates))
            of_rows = float(np.diff(cell.intervals).mean()) / 2
        half_width = math.hypot(mean.high - mean.value, of_rows)
        nats = Interval(mean.value, mean.value - half_width, mean.value + half_width)
        return cls(trial.job.label, trial.job.recipe, nats, cell.seconds_an_estimate, cell.ceiling)


@dataclass(frozen=True)
class BoundConfirmation:
    """A table's finalists, best first, and the baselines that ran beside them."""

    finalists: list[ConfirmedBound]
    honest_paper: ConfirmedBound
    plain: list[ConfirmedBound]

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> BoundConfirmation:
        """Build it from all a regime's trials. Raises `NoGuidelineError` if it is not confirmed."""
        results = latest_confirmation(trials, [HONEST_PAPER])
        return cls(
            [ConfirmedBound.of(trial) for trial in finalists_in_order(list(results.values()), 1)],
            ConfirmedBound.of(results[HONEST_PAPER]),
            [ConfirmedBound.of(results[name]) for name in PLAIN_METHODS if name in results],
        )

    @property
    def verdict(self) -> Ranking:
        """How the best finalist's bound compares with that of the paper's knob values.

        A difference counts only if the intervals do not overlap. That is cautious, since both
        recipes ran on the same rows.
        """
        best, baseline = self.finalists[0].nats, self.honest_paper.nats
        if best.low > baseline.high:
            return "better"
        return "not distinguishable" if best.high >= baseline.low else "worse"

    @property
    def recommended(self) -> ConfirmedBound:
        """The best finalist, unless the paper's knob values are shown to beat it."""
        return self.honest_paper if self.verdict == "worse" else self.finalists[0]

    @property
    def advice(self) -> str:
        """The one sentence that says what to use."""
        chosen = self.recommended
        return (
            f"Use {describe_recipe(chosen.recipe)}: a held-out lower bound of "
            f"{format_number(chosen.nats.value, 3)} nats "
            f"(95% interval {format_span(chosen.nats, 3)})."
        )

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before following the advice."""
        outcome = {"better": "beats", "worse": "is behind"}.get(
            self.verdict, "is not shown to beat"
        )
        found = [
            "This is not an MSE. A table has no known truth, so the search maximised a lower "
            "bound, and the information may be any amount higher.",
            f"The best searched recipe {outcome} the paper's knob values, which reach "
            f"{format_number(self.honest_paper.nats.value, 3)} nats "
            f"({format_span(self.honest_paper.nats, 3)}).",
        ]
        if self.recommended.nats.value > self.recommended.ceiling - NEAR_CEILING:
            found.append(
                f"It is near its ceiling of {format_number(self.recommended.ceiling)} nats."
            )
        return found
