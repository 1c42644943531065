"""Whether a critic's estimate is too far from the information to be given as a number."""

import math

from studyrun.estimators.information import Z_95, Information
from studyrun.generalization.pure_error import LowerLimit

# The aim is 10%. This leaves room for the noise of the checks, and for CMI to lose more than MI.
_TOLERANCE = 0.08
# A critic's misfit lengthens its interval upwards. Chosen by trial: past this share of the value,
# estimates were about 10% short or more.
_MOST_MISFIT = 0.15
# An estimate gets a warning unless the check rules out an error of this share.
_FAR_OFF = 0.2


def is_still_learning(found: Information, auto: Information) -> bool:
    """Whether `auto` owes much to its correction for misfit, and `found` does no better."""
    misfit = (auto.high - auto.value) - (auto.value - auto.low)
    return auto.low > 0 and misfit > _MOST_MISFIT * auto.value and not is_above_auto(found, auto)


def is_under(mutual_information: float, limit: LowerLimit) -> bool:
    """Whether an estimate of I(W; S) is plainly short of what repeated fits show."""
    missed = limit.value - mutual_information
    return missed > max(_TOLERANCE * limit.value, Z_95 * limit.error)


def is_confirmed(mutual_information: float, limit: LowerLimit) -> bool:
    """Whether repeated fits are tight and precise enough to show that an estimate is near."""
    most = limit.value + Z_95 * limit.error
    return limit.is_tight and abs(mutual_information - most) <= _FAR_OFF * most


def is_below_auto(found: Information, auto: Information) -> bool:
    """Whether a recipe finds plainly less than `auto` does in the same rows, and so falls short."""
    return found.value < min(auto.low, (1 - _TOLERANCE) * auto.value) and auto.low > 0


def is_above_auto(found: Information, auto: Information) -> bool:
    """Whether a recipe finds plainly more than `auto`. It may have learned more, or be biased."""
    return found.value > max(auto.high, (1 + _TOLERANCE) * auto.value)


def fills_the_mask(found: Information, n: int) -> bool:
    """Whether an estimate of CMI is so near its limit of N log 2 that it cannot be far short."""
    return found.value > (1 - _TOLERANCE) * n * math.log(2)
