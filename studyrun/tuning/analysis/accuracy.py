"""How well one recipe did: on one cell, and over several."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from studyrun.estimators.measurement import Measurement
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array


@dataclass(frozen=True)
class Accuracy:
    """Errors are over truth². Over several cells they are geometric means, as the objective is."""

    nmse: float
    bias2: float
    variance: float
    floor_nmse: float
    context_nmse: float
    underfit_share: float
    diverged_share: float
    seconds_an_estimate: float
    coverage: float  # of the method's own 95% intervals. NaN if it gives none

    @classmethod
    def of(cls, cells: Sequence[Measurement]) -> Accuracy:
        errors = relative_errors(cells)
        nmses = (errors**2).mean(1)
        nmse = geometric_mean(nmses)
        with np.errstate(invalid="ignore"):
            # Shared out, so that the two parts add up to the geometric mean as in a single cell.
            bias_share = float(np.where(nmses == 0, 0, errors.mean(1) ** 2 / nmses).mean())
        return cls(
            nmse=nmse,
            bias2=nmse * bias_share,
            variance=nmse * (1 - bias_share),
            floor_nmse=geometric_mean(np.array([cell.floor_nmse for cell in cells])),
            context_nmse=geometric_mean(np.array([cell.context_nmse for cell in cells])),
            underfit_share=fmean(cell.underfit.mean() for cell in cells),
            diverged_share=fmean(cell.diverged.mean() for cell in cells),
            seconds_an_estimate=fmean(cell.seconds_an_estimate for cell in cells),
            coverage=fmean(cell.coverage for cell in cells),
        )


@dataclass(frozen=True)
class CellResult:
    cell: dict[str, Any]
    truth: float
    truth_standard_error: float
    rows: int
    contexts: int | None
    mean: Interval  # of the raw estimates
    accuracy: Accuracy

    @classmethod
    def of(cls, cell: Measurement) -> CellResult:
        with np.errstate(all="ignore"):
            mean = mean_interval(np.array(cell.estimates))
        return cls(
            cell=cell.cell,
            truth=cell.truth.value,
            truth_standard_error=cell.truth.standard_error,
            rows=cell.rows,
            contexts=cell.contexts,
            mean=mean,
            accuracy=Accuracy.of([cell]),
        )


def relative_errors(cells: Sequence[Measurement]) -> Array:
    return np.array([cell.relative_errors for cell in cells])


def geometric_mean(values: Array) -> float:
    with np.errstate(divide="ignore"):
        return float(np.exp(np.log(values).mean()))
