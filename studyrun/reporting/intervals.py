"""The 95% intervals that any job may report."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from studyrun.reporting.numbers import Interval
from studyrun.tasks.base import Array

LEVEL = 0.95


def mean_interval(values: Array) -> Interval:
    """Student's t."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Interval(mean, math.nan, math.nan)
    error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
    reach = float(special.stdtrit(len(values) - 1, (1 + LEVEL) / 2)) * error
    return Interval(mean, mean - reach, mean + reach)


def jackknife_half_width(left_out: Iterable[Array], level: float = LEVEL) -> float:
    """Half an interval's width, from a statistic's values with each replicate left out in turn.

    There is one array for each independent cell. The degrees of freedom are Satterthwaite's.
    """
    freedoms, spreads = np.array([(len(own) - 1, np.var(own)) for own in left_out]).T
    variances = freedoms * spreads
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return float(special.stdtrit(freedom, (1 + level) / 2) * np.sqrt(variances.sum()))
