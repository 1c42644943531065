"""A recipe's estimates on one cell, and how their error is scored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.tasks.base import Array, Truth
from studyrun.tasks.cell import cell_key

# A replicate further than this from the truth, or not finite, has diverged and counts as this far.
# A larger truth takes its place, so that answering 0 always scores an nMSE of 1.
DIVERGED_NATS = 10.0
# A replicate under this share of the truth has underfitted.
UNDERFIT_SHARE = 0.5
# Keeps the logarithm of an exactly right answer's error finite.
SMALLEST_NMSE = 1e-30


@dataclass(frozen=True)
class Measurement:
    """A recipe's estimates on independent draws of one cell's data.

    Attributes:
        cell: The task's name and settings, and `samples`.
        truth: The true information, in nats.
        rows: Those that each estimate really used.
        contexts: M₀, where the task has contexts.
        estimates: One for each replicate, in nats. None is clipped or dropped.
        epochs: For each replicate, the mean over its fits. It is 0 where nothing is trained.
        fit_seconds: For all the replicates, without drawing their data.
        traces: For a stream, each replicate's read-out at each batch, to three digits.
        intervals: Each replicate's own 95% interval, where the estimator gives one.
        ceiling: The most that this recipe could show from these rows, in nats.
    """

    cell: dict[str, Any]
    truth: Truth
    rows: int
    contexts: int | None
    estimates: list[float]
    epochs: list[float]
    fit_seconds: float
    traces: list[list[float]] = field(default_factory=list)
    intervals: list[list[float]] = field(default_factory=list)
    ceiling: float = math.inf

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Measurement":
        """Rebuild a measurement from the dict in which a study's record stores it."""
        return cls(**{**table, "truth": Truth(**table["truth"])})

    def extended(self, more: "Measurement") -> "Measurement":
        """Return a copy with the replicates of `more` added. Recipe and cell must match."""
        added = "estimates", "epochs", "fit_seconds", "traces", "intervals"
        return replace(self, **{key: getattr(self, key) + getattr(more, key) for key in added})

    @property
    def seconds_an_estimate(self) -> float:
        """The mean time that one replicate took."""
        return self.fit_seconds / len(self.estimates)

    @property
    def key(self) -> str:
        """The string that identifies the cell, the same as `Cell.key`."""
        return cell_key(self.cell)

    @property
    def diverged(self) -> NDArray[np.bool]:
        """For each replicate, whether its estimate is not finite or is far from the truth.

        Far means by more than `DIVERGED_NATS`, or by more than the truth if that is larger.
        """
        with np.errstate(invalid="ignore"):
            near = np.abs(np.array(self.estimates) - self.truth.value) <= self._limit
        return np.asarray(~(near & np.isfinite(self.estimates)))

    @property
    def underfit(self) -> NDArray[np.bool]:
        """For each replicate, whether its estimate is under `UNDERFIT_SHARE` of the truth.

        All are False unless the truth is finite and positive.
        """
        short = np.array(self.estimates) / self._scale < UNDERFIT_SHARE
        return np.asarray(short & np.isfinite(self.estimates))

    @property
    def relative_errors(self) -> Array:
        """Each replicate's (estimate − truth) / truth. NaN if the truth is 0 or infinite.

        The error of a replicate that has `diverged` is capped at the threshold for diverging.
        """
        with np.errstate(invalid="ignore"):
            errors = np.array(self.estimates) - self.truth.value
        limit = np.where(errors < 0, -self._limit, self._limit)
        return np.asarray(np.where(self.diverged, limit, errors) / self._scale)

    @property
    def nmse(self) -> float:
        """The mean squared error over truth². Its square root is the typical relative error."""
        return float(np.mean(self.relative_errors**2))

    @property
    def coverage(self) -> float:
        """The share of the replicates' own 95% intervals that hold the truth, if they have any."""
        covered = [low <= self.truth.value <= high for low, high in self.intervals]
        return fmean(covered) if covered else math.nan

    @property
    def floor_nmse(self) -> float:
        """The lowest nMSE that an estimator which works across tasks can reach on this cell.

        It is Var(PMI) / (M · truth²), for M samples and PMI the pointwise mutual information.
        """
        return self.truth.pmi_variance / int(self.cell["samples"]) / self._scale**2

    @property
    def context_nmse(self) -> float:
        """The nMSE added to `floor_nmse` because the rows share M₀ contexts (supersamples)."""
        shortfall = 1 / self.contexts - 1 / self.rows if self.contexts else 0.0
        return self.truth.context_variance * shortfall / self._scale**2

    @property
    def _limit(self) -> float:
        return max(DIVERGED_NATS, self.truth.value)

    @property
    def _scale(self) -> float:
        return self.truth.value if 0 < self.truth.value < math.inf else math.nan


def objective(measurements: Sequence[Measurement]) -> float:
    """Return the score that a search minimises: the mean over cells of log nMSE.

    The logarithm keeps any one cell from dominating. Where the truth is unknown, the score is minus
    the mean estimate, so the search must be confined to valid lower bounds.
    """
    if math.isnan(measurements[0].truth.value):
        bounds = [estimate for cell in measurements for estimate in cell.estimates]
        return -fmean(bound if math.isfinite(bound) else -DIVERGED_NATS for bound in bounds)
    return fmean(math.log(max(cell.nmse, SMALLEST_NMSE)) for cell in measurements)
