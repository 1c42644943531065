"""A claim is a statistic, and the region in which it lies if the claim is true."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from studyrun.reporting.numbers import Interval, format_value
from studyrun.reproductions.paper.experiment import Experiment, NotMeasuredError, Statistic

Verdict = Literal["holds", "fails", "undecided"]


@dataclass(frozen=True)
class Region:
    low: float = -math.inf
    high: float = math.inf

    def judge(self, found: Interval) -> Verdict:
        if self.low < found.low and found.high < self.high:
            return "holds"
        return "fails" if found.high < self.low or self.high < found.low else "undecided"

    def __str__(self) -> str:
        low, high = (format_value(float(end)).replace("-", "−") for end in (self.low, self.high))
        if math.isinf(self.low) or math.isinf(self.high):
            return f"< {high}" if math.isinf(self.low) else f"> {low}"
        return f"{low} to {high}"


@dataclass(frozen=True)
class Judged:
    claim: str
    verdict: Verdict
    statistic: str  # or why there is none
    value: Interval
    holds_if: str


@dataclass(frozen=True)
class Claim:
    grid: str
    text: str
    measured_by: str
    region: Region
    # Looks at the whole grid to settle which cells count, and returns the statistic of those.
    prepare: Callable[[Experiment], Statistic]
    logarithmic: bool = False  # the statistic is a ratio's logarithm, and is shown as the ratio

    def measure(self, experiment: Experiment) -> Interval:
        found = experiment.interval(self.prepare(experiment))
        return found.exp() if self.logarithmic else found

    def judge(self, experiments: Callable[[str], Experiment]) -> Judged:
        try:
            found = self.measure(experiments(self.grid))
        except NotMeasuredError as reason:
            nothing = Interval(math.nan, math.nan, math.nan)
            why = f"not measured: {reason}"
            return Judged(self.text, "undecided", why, nothing, str(self.region))
        return Judged(
            self.text, self.region.judge(found), self.measured_by, found, str(self.region)
        )
