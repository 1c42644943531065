"""A side of few values holds only so much information: its entropy."""

import math
from dataclasses import replace

import numpy as np

from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.information import Information
from studyrun.estimators.preprocessing import row_codes

# With a larger share of rows whose value is seen once, too much of the distribution is unseen.
_MOST_SINGLETONS = 0.05


def capped(found: Information, side: Variable, groups: Rows | None) -> Information:
    """With nothing above the side's entropy, if its values repeat enough for that to be known."""
    codes = row_codes(side.values)
    counts = np.bincount(codes)
    if groups is not None:  # a value is seen as often as there are groups that hold it
        firsts = np.unique(row_codes(np.c_[codes, groups]), return_index=True)[1]
        sightings = np.bincount(codes[firsts])
    else:
        sightings = counts
    once, twice = np.count_nonzero(sightings == 1), np.count_nonzero(sightings == 2)
    if counts[sightings == 1].sum() > _MOST_SINGLETONS * len(codes):
        return found

    labels = len(counts) + once * (once - 1) / (2 * (twice + 1))  # with the unseen (Chao, 1987)
    bias = (labels - 1) / (2 * sightings.sum())  # Miller and Madow's
    entropy = Information.of_rows(bias - np.log(counts / len(codes))[codes], "entropy")
    if groups is not None:
        entropy = entropy.clustered(groups)
    high = min(entropy.high, math.log(labels))
    value = min(found.value, entropy.value, high)
    return replace(
        found,
        value=value,
        low=min(found.low, entropy.low, value),
        high=min(found.high, high),
        pointwise=found.pointwise + value - found.value,
        at_ceiling=False,
    )
