"""A trial as plain data: the job that was asked for, and its outcome."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from studyrun.estimators.measurement import Measurement, objective
from studyrun.estimators.recipe import HONEST_PAPER, PAPER, PLAIN_METHODS
from studyrun.tasks import TABLE_TASK
from studyrun.tuning.racing import CLEAR_FACTOR, incumbent_objective, log_ratio

Stage = Literal["search", "confirmation", "path", "budget", "sweep", "variant sweep", "grid"]

SWEEP_STAGES = ("sweep", "variant sweep")
BASELINES = (PAPER, HONEST_PAPER)
COMPARISONS = (*PLAIN_METHODS, *BASELINES)  # confirmed beside the finalists, in this order
TUNED, UNTUNED = "tuned", "untuned"  # the recipes of an estimator in a `[comparison]`


@dataclass(frozen=True)
class Job:
    """What a worker is asked to do: measure one recipe on some cells."""

    group: str  # the regime or grid
    stage: Stage
    label: str  # the recipe's name
    recipe: dict[str, Any]
    cells: list[dict[str, Any]]
    replicates: int
    seed: int
    # A confirmation follows this many proposals. A longer search gets a new one, on new seeds.
    after: int = 0
    retries: int | None = None  # the id of the failed trial that this one replaces
    rival: list[list[float]] | None = None  # the incumbent's errors, which a proposal races
    most_seconds: float | None = None  # after which a proposal is given up as too costly
    first: int = 0  # the number of its first replicate. A sweep adds them in blocks

    @property
    def seed_stage(self) -> str:
        """The name from which its seeds are derived. Each confirmation has its own."""
        return f"confirmation after {self.after}" if self.after else self.stage

    @property
    def series(self) -> str:
        """The name of the Optuna study that stores this job's trial, such as `REGIME/search`."""
        # In the search's own study, a good baseline would crowd out what the sampler learns from.
        apart = self.stage == "search" and not self.proposed
        return f"{self.group}/{'baselines' if apart else self.seed_stage}"

    @property
    def proposed(self) -> bool:
        """Whether the search proposed its recipe."""
        return self.stage == "search" and self.label not in BASELINES

    @property
    def uses_files(self) -> bool:
        """Whether its result depends on a user's own code or data."""
        parts = [str(self.recipe.get(knob)) for knob in ("method", "variant", "critic")]
        parts += [cell["task"] for cell in self.cells]
        return any(":" in part or part == TABLE_TASK for part in parts)

    @property
    def work(self) -> int:
        """The total samples over all cells and replicates. Run time grows roughly with it."""
        return self.replicates * sum(int(cell["samples"]) for cell in self.cells)


@dataclass(frozen=True)
class Outcome:
    """What came of a job: its measurements, or why there are none."""

    measurements: list[Measurement] = field(default_factory=list)
    failure: str | None = None
    traceback: str | None = None
    too_costly: bool = False
    seconds: float = 0.0
    place: dict[str, Any] = field(default_factory=dict)
    # Unix times on the driver: when its launch began, and when it recorded this.
    launched: float = 0.0
    recorded: float = 0.0

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Outcome:
        """Rebuild an outcome from the dict that the record stores."""
        measurements = [Measurement.from_table(cell) for cell in table["measurements"]]
        return cls(**{**table, "measurements": measurements})


@dataclass
class Trial:
    """A job in a record, with its outcome once it has one."""

    id: int  # unique in the study
    number: int  # within its series
    job: Job
    outcome: Outcome | None = None

    @property
    def failure(self) -> str | None:
        """Why it failed, if it did."""
        return self.outcome.failure if self.outcome else None

    @property
    def succeeded(self) -> bool:
        """Whether it has measurements."""
        return bool(self.measurements)

    @property
    def dropped(self) -> bool:
        """Whether it was stopped early for trailing the best recipe, and so lacks replicates."""
        return self.succeeded and len(self.measurements[0].estimates) < self.job.replicates

    @property
    def far_behind(self) -> bool:
        """Whether it was stopped early with over `CLEAR_FACTOR` times the best recipe's error."""
        if not (self.dropped and self.job.rival):
            return False
        return log_ratio(self.measurements, self.job.rival) > math.log(CLEAR_FACTOR)

    @property
    def cost(self) -> float:
        """The seconds that one estimate took, averaged over the cells."""
        return fmean(cell.seconds_an_estimate for cell in self.measurements)

    @property
    def measurements(self) -> list[Measurement]:
        """The trial's measurement on each cell. Empty if it is unfinished or gave no result."""
        return self.outcome.measurements if self.outcome else []

    @property
    def objective(self) -> float:
        """The score that the search minimises: the mean over cells of log nMSE.

        On a table of data it is minus the lower bound. It is infinite for a trial with no score,
        so that the sampler learns to avoid failures.
        """
        value = objective(self.measurements) if self.succeeded else math.inf
        if self.dropped and (incumbent := self.job.rival):
            # The incumbent's score times their ratio, in which the first replicates' luck cancels.
            value = incumbent_objective(incumbent) + log_ratio(self.measurements, incumbent)
        return math.inf if math.isnan(value) else value

    def __str__(self) -> str:
        return f"trial {self.id} ({self.job.series}, {self.job.label})"


def finalists_in_order(confirmation: Sequence[Trial], searched: int) -> list[Trial]:
    """Return a confirmation's successful trials, best first, leaving out the baselines.

    They are ranked on their first `searched` cells alone, which are those that the search saw.
    """
    finalists = [t for t in confirmation if t.succeeded and t.job.label not in COMPARISONS]
    return sorted(finalists, key=lambda trial: objective(trial.measurements[:searched]))


def seconds_spent(trials: Iterable[Trial]) -> float:
    """Return the wall time of the study's launches, each counted up to its last recorded trial."""
    ends: dict[float, float] = {}
    for outcome in (trial.outcome for trial in trials if trial.outcome):
        ends[outcome.launched] = max(ends.get(outcome.launched, 0), outcome.recorded)
    return sum(end - start for start, end in ends.items())
