"""How well one recipe did: on one cell, and over several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.reporting.intervals import mean_interval
from studyrun.tasks.base import Array
from studyrun.tuning.analysis.intervals import nmse_interval
from studyrun.tuning.analysis.stored import OrNan, StoredInterval


@dataclass(frozen=True)
class Accuracy:
    """A recipe's error statistics. Squared errors are divided by truth².

    Over several cells, the nMSE and its floors are geometric means.

    Attributes:
        nmse: The mean squared error.
        bias2, variance: Its two parts, which add up to it.
        floor_nmse: Var(PMI)/M, the least that a general estimator can have as M grows.
        context_nmse: What drawing only M₀ supersamples adds to the floor.
        underfit_share: The share of the estimates that are under half the truth.
        diverged_share: The share that are not finite, or are far from the truth.
        seconds_an_estimate: The mean time to fit one estimate.
        coverage: The share of the method's own 95% intervals that hold the truth. NaN if none.
    """

    nmse: OrNan
    bias2: OrNan
    variance: OrNan
    floor_nmse: OrNan
    context_nmse: OrNan
    underfit_share: float
    diverged_share: float
    seconds_an_estimate: float
    coverage: OrNan = math.nan

    @classmethod
    def of(cls, cells: Sequence[Measurement]) -> Accuracy:
        """Compute the statistics from a recipe's measurements on one or more cells."""
        bias2, variance = bias2_and_variance(relative_errors(cells))
        nmses = bias2 + variance
        nmse = geometric_mean(nmses)
        with np.errstate(invalid="ignore"):
            # Shared out, so that the two parts add up to the geometric mean as in a single cell.
            bias_share = float(np.where(nmses == 0, 0, bias2 / nmses).mean())
        return cls(
            nmse=nmse,
            bias2=nmse * bias_share,
            variance=nmse * (1 - bias_share),
            floor_nmse=geometric_mean([cell.floor_nmse for cell in cells]),
            context_nmse=geometric_mean([cell.context_nmse for cell in cells]),
            underfit_share=fmean(cell.underfit.mean() for cell in cells),
            diverged_share=fmean(cell.diverged.mean() for cell in cells),
            seconds_an_estimate=fmean(cell.seconds_an_estimate for cell in cells),
            coverage=fmean(cell.coverage for cell in cells),
        )


@dataclass(frozen=True)
class CellResult:
    """A recipe's result on one cell.

    Attributes:
        cell: The task, its settings and `samples`.
        truth, truth_standard_error: In nats.
        rows, contexts: How many of each were drawn for an estimate.
        mean: The mean of the raw estimates in nats, with its 95% interval.
        accuracy: Their errors.
        nmse: That of `accuracy`, with its 95% interval. None in a file from before 0.5.0.
    """

    cell: dict[str, Any]
    truth: OrNan
    truth_standard_error: float
    rows: int
    contexts: int | None
    mean: StoredInterval
    accuracy: Accuracy
    nmse: StoredInterval | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, cell: Measurement) -> CellResult:
        """Summarise a recipe's replicates on one cell."""
        with np.errstate(all="ignore"):
            mean = mean_interval(np.array(cell.estimates))
            nmse = nmse_interval(relative_errors([cell])) if len(cell.estimates) > 1 else None
        return cls(
            cell=cell.cell,
            truth=cell.truth.value,
            truth_standard_error=cell.truth.standard_error,
            rows=cell.rows,
            contexts=cell.contexts,
            mean=mean,
            accuracy=Accuracy.of([cell]),
            nmse=nmse,
        )


def bias2_and_variance(errors: Array) -> tuple[Array, Array]:
    """Split the mean squared error into bias² and variance: (…, replicates) → two of shape (…)."""
    return errors.mean(-1) ** 2, errors.var(-1)


def relative_errors(cells: Sequence[Measurement]) -> Array:
    """Stack the cells' relative errors, (estimate − truth) / truth, as (cells, replicates)."""
    return np.array([cell.relative_errors for cell in cells])


def geometric_mean(values: Array | Sequence[float]) -> float:
    """Return the geometric mean of non-negative values. It is 0 if any of them is."""
    with np.errstate(divide="ignore"):
        return float(np.exp(np.log(values).mean()))
