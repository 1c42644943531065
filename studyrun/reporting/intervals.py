"""95% confidence intervals: Student's t for a mean, and the jackknife for other statistics."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array

LEVEL = 0.95


def mean_interval(values: Array) -> Interval:
    """The mean of independent `values`, with Student's t interval. One value gives NaN ends."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Interval(mean, math.nan, math.nan)
    error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
    half_width = float(special.stdtrit(len(values) - 1, (1 + LEVEL) / 2)) * error
    return Interval(mean, mean - half_width, mean + half_width)


def jackknife_half_width(left_out: Iterable[Array], level: float = LEVEL) -> float:
    """Half the width of the jackknife's interval (Tukey, 1958) for a statistic of several cells.

    Args:
        left_out: For each independent cell, (replicates,): the statistic with each of that cell's
            replicates left out in turn.
        level: The interval's confidence. Its degrees of freedom are Satterthwaite's (1946).
    """
    freedoms, spreads = np.array([(len(values) - 1, np.var(values)) for values in left_out]).T
    variances = freedoms * spreads
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return float(special.stdtrit(freedom, (1 + level) / 2) * np.sqrt(variances.sum()))
