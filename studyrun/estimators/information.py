"""One estimate of mutual information, in nats."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from studyrun.tasks.base import Array

# A bound this close to the logarithm of its negatives may stand for any larger information.
NEAR_CEILING = 1.5


@dataclass(frozen=True)
class Information:
    value: float  # raw: it may be a little under 0
    low: float  # the ends of a 95% interval. At the ceiling, `high` is infinite
    high: float
    pointwise: Array  # each row's share, in the order given. Their mean is `value`
    method: str
    ceiling: float = math.inf  # the most that these rows could show
    at_ceiling: bool = False
    # The log of an e-value against independence: it exceeds log k by chance at most once in k.
    log_evidence: float = -math.inf
    scores: dict[str, float] = field(default_factory=dict)  # each candidate's held-out bound
    parametric: bool = False  # by a few parameters, so more rows would not find it more

    @classmethod
    def of_rows(cls, pointwise: Array, method: str) -> "Information":
        """With an interval for the rows' luck alone, and none for the method's bias."""
        value = float(pointwise.mean())
        low, high = normal_interval(value, sampling_variance(pointwise))
        return cls(value, low, high, pointwise, method)

    @classmethod
    def of_a_constant(cls, rows: int) -> "Information":
        return cls(0.0, 0.0, 0.0, np.zeros(rows), "a constant side")

    def other_variance(self, ddof: int = 0) -> float:
        """What its interval allows for besides the luck of its rows."""
        variance = ((self.value - self.low) / normal_interval(0, 1)[1]) ** 2
        return max(0.0, variance - sampling_variance(self.pointwise, ddof))


def sampling_variance(pointwise: Array, ddof: int = 0) -> float:
    """Of the mean of independent rows."""
    return float(pointwise.var(ddof=ddof)) / len(pointwise)


def normal_interval(value: float, variance: float) -> tuple[float, float]:
    reach = NormalDist().inv_cdf(0.975) * math.sqrt(variance)
    return value - reach, value + reach
