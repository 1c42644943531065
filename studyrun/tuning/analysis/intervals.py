"""Jackknife intervals (Tukey, 1958) on nMSE. docs/method.md has their measured coverage."""

import numpy as np

from studyrun.estimators.measurement import SMALLEST_NMSE
from studyrun.reporting.intervals import LEVEL, jackknife_half_width
from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array

FEWEST_REPLICATES = 8  # with fewer, the intervals cover too seldom: see docs/method.md


def nmse_interval(errors: Array) -> Interval:
    """Return the geometric mean of the cells' nMSE, with its 95% interval.

    `errors` are relative to the truth, with shape (cells, replicates).
    """
    return _geometric_mean(*_log_nmse(errors), LEVEL)


def nmse_ratio(errors: Array, baseline_errors: Array, level: float = LEVEL) -> Interval:
    """One recipe's nMSE over another's, paired by the data that their replicates shared.

    Args:
        errors, baseline_errors: (cells, replicates), relative to the truth.
        level: The interval's confidence.
    """
    (whole, left_out), (base_whole, base_left_out) = _log_nmse(errors), _log_nmse(baseline_errors)
    return _geometric_mean(whole - base_whole, left_out - base_left_out, level)


def _log_nmse(errors: Array) -> tuple[Array, Array]:
    """Of each cell: with every replicate, and with each one left out."""
    squares = errors**2
    total, count = squares.sum(1, keepdims=True), squares.shape[1]
    means = total / count, (total - squares) / (count - 1)
    whole, left_out = (np.log(mean.clip(min=SMALLEST_NMSE)) for mean in means)
    return whole[:, 0], left_out


def _geometric_mean(logs: Array, left_out: Array, level: float) -> Interval:
    """The log of a mean runs low, so the interval is centred on the bias-corrected value."""
    cells, count = left_out.shape
    value = float(logs.mean())
    centre = value - (count - 1) * float(left_out.mean() - value)
    half_width = jackknife_half_width(left_out / cells, level)
    return Interval(value, min(value, centre - half_width), max(value, centre + half_width)).exp()
