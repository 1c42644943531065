"""One estimate of mutual information, in nats."""

import math
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from studyrun.tasks.base import Array

# A bound this close to the logarithm of its negatives may stand for any larger information.
NEAR_CEILING = 1.5  # nats, chosen by trial
Z_95 = NormalDist().inv_cdf(0.975)  # the standard errors on each side of a 95% interval
# With a larger share of rows whose label is seen once, too many labels are unseen. Chosen by trial.
_MOST_SINGLETONS = 0.05


@dataclass(frozen=True)
class Information:
    """What every estimator returns: a value, its 95% interval, and each row's share of it.

    Example:
        >>> Information.of_rows(np.array([0.2, 0.6, 0.4]), "my method").value  # 0.4
    """

    value: float  # raw: it may be a little under 0
    low: float  # the ends of a 95% interval. `high` is infinite if the rows set no limit
    high: float
    pointwise: Array  # each row's share, in the order given. Their mean is `value`
    method: str
    ceiling: float = math.inf  # the most that these rows could show
    at_ceiling: bool = False
    # The log of an e-value against independence: it exceeds log k by chance at most once in k.
    log_evidence: float = -math.inf
    scores: dict[str, float] = field(default_factory=dict)  # each candidate's held-out bound
    parametric: bool = False  # by a few parameters, so more rows would not find it more
    reaches_entropy: bool = False  # the interval holds a side's entropy, so nothing lies above it
    # Where the value rests on a density model: a 95% lower limit that holds with no model.
    certified: float | None = None

    @property
    def is_unbounded(self) -> bool:
        """Whether it is at the ceiling, with no model to say how far past it the truth may lie."""
        return self.at_ceiling and (self.certified is None or math.isinf(self.high))

    @classmethod
    def of_rows(cls, pointwise: Array, method: str) -> "Information":
        """The mean of `pointwise`, (rows,), by the named method.

        Its interval allows for the rows' luck alone, and not for the method's bias.
        """
        value = float(pointwise.mean())
        low, high = normal_interval(value, sampling_variance(pointwise))
        return cls(value, low, high, pointwise, method)

    @classmethod
    def of_a_constant(cls, rows: int) -> "Information":
        """Exactly 0, for so many rows in which one side never varies."""
        return cls(0.0, 0.0, 0.0, np.zeros(rows), "a constant side")

    @classmethod
    def of_entropy(
        cls, codes: NDArray[np.integer], groups: NDArray[np.integer] | None = None
    ) -> "Information | None":
        """The entropy of labels, or None if too many of them are still unseen.

        Args:
            codes: (rows,), each row's label, from 0.
            groups: (rows,), codes from 0. A label is then seen once for each group that holds it.
        """
        counts = sightings = np.bincount(codes)
        if groups is not None:
            sightings = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
        if counts[sightings == 1].sum() > _MOST_SINGLETONS * len(codes):
            return None
        once, twice = int((sightings == 1).sum()), int((sightings == 2).sum())
        unseen = once * (once - 1) / (2 * (twice + 1))  # Chao (1984)
        most_labels = len(counts) + unseen + Z_95 * math.sqrt(unseen + min(once, 1))
        bias = (len(counts) + unseen - 1) / (2 * sightings.sum())  # Miller (1955)
        entropy = cls.of_rows(bias - np.log(counts / len(codes))[codes], "entropy")
        entropy = entropy if groups is None else entropy.clustered(groups)
        # Equally likely labels have no variance by row, but the bias itself has some.
        high = entropy.high + Z_95 * math.sqrt(bias / sightings.sum())
        return replace(entropy, high=min(high, math.log(most_labels)))

    def at_most(self, entropy: "Information") -> "Information":
        """With nothing above the entropy of one side, which is all that the side can hold."""
        value = min(self.value, entropy.value, entropy.high)
        return replace(
            self,
            value=value,
            low=min(self.low, entropy.low, value),
            high=min(self.high, entropy.high),
            pointwise=self.pointwise + value - self.value,
            at_ceiling=False,
            reaches_entropy=self.reaches_entropy or self.high >= min(entropy.value, entropy.high),
        )

    def reordered(self, rows: NDArray[np.integer]) -> "Information":
        """With the rows' shares in the order of these row numbers."""
        return replace(self, pointwise=self.pointwise[rows])

    def other_variance(self, ddof: int = 0) -> float:
        """What its interval allows for besides the luck of its rows."""
        variance = ((self.value - self.low) / Z_95) ** 2
        return max(0.0, variance - sampling_variance(self.pointwise, ddof))

    def clustered(self, groups: NDArray[np.integer]) -> "Information":
        """With the interval widened for rows that depend on the others of their group.

        Args:
            groups: (rows,), codes from 0.
        """
        from scipy.special import stdtrit

        independent = sampling_variance(self.pointwise)
        robust = max(independent, sampling_variance(self.pointwise, groups=groups))
        # Large groups count for more, which leaves fewer degrees of freedom than there are groups.
        sizes = np.bincount(groups)
        freedom = max(1.0, sizes.sum() ** 2 / np.square(sizes).sum() - 1)
        t = float(stdtrit(freedom, 0.975))
        extra = math.sqrt(t**2 * robust - Z_95**2 * independent)
        # Near independence the variance grows with the information, and fewer rows hide more.
        hidden = t**2 * (robust / independent - 1) / len(groups) if independent else 0.0
        return replace(
            self,
            low=self.value - math.hypot(self.value - self.low, extra),
            high=self.value + math.hypot(self.high - self.value, extra) + hidden,
            log_evidence=-math.inf,
        )


def sampling_variance(
    pointwise: Array, ddof: int = 0, groups: NDArray[np.integer] | None = None
) -> float:
    """The variance of the mean of `pointwise`.

    Args:
        pointwise: (rows,).
        ddof: as NumPy's. It is not used with `groups`.
        groups: (rows,), codes from 0, if only rows of different groups are independent.
    """
    if groups is None:
        return float(pointwise.var(ddof=ddof)) / len(pointwise)
    sums = np.bincount(groups, pointwise - pointwise.mean())
    shares = np.bincount(groups) / len(groups)
    # A group pulls the mean towards itself by its share of the rows (Bell and McCaffrey, 2002).
    return float((np.square(sums) / (1 - shares).clip(min=1e-9)).sum()) / len(groups) ** 2


def normal_interval(value: float, variance: float) -> tuple[float, float]:
    """The 95% interval of a normal estimate with that variance."""
    half_width = Z_95 * math.sqrt(variance)
    return value - half_width, value + half_width


def upper_limit(value: float, variance: float, rows: int) -> float:
    """The upper end of a 95% interval, with the variance that the limit itself would have.

    That is as in Wilson's interval for a share. Near independence Var(PMI) is twice the
    information, so a low estimate has a low variance too.
    """
    shift = Z_95**2 / rows
    return value + shift + math.hypot(shift, Z_95 * math.sqrt(variance))
