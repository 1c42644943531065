"""Whether a critic's estimate is too far from the information to be given as a number."""

import math

from studyrun.estimators.information import Z_95, Information
from studyrun.generalization.pure_error import LowerLimit

# The aim is 10%. This leaves room for the noise of the checks, and for CMI to lose more than MI.
_TOLERANCE = 0.08
# A critic's misfit lengthens its interval upwards. Chosen by trial: past this share of the value,
# estimates were about 10% short or more.
_MOST_MISFIT = 0.15


def has_too_few_rows(found: Information) -> bool:
    """Whether an estimate by `auto` owes much to its correction for the critic's misfit."""
    misfit = (found.high - found.value) - (found.value - found.low)
    return found.low > 0 and misfit > _MOST_MISFIT * found.value


def is_under(mutual_information: float, limit: LowerLimit) -> bool:
    """Whether an estimate of I(W; S) is plainly short of what repeated fits show."""
    missed = limit.value - mutual_information
    return missed > max(_TOLERANCE * limit.value, Z_95 * limit.error)


def disagrees(found: Information, auto: Information) -> bool:
    """Whether a recipe's estimate is plainly off that of `auto`, from the same rows."""
    is_outside = not auto.low <= found.value <= auto.high
    return is_outside and abs(found.value - auto.value) > _TOLERANCE * abs(auto.value)


def fills_the_mask(found: Information, n: int) -> bool:
    """Whether an estimate of CMI is so near its limit of N log 2 that it cannot be far short."""
    return found.value > (1 - _TOLERANCE) * n * math.log(2)
