"""Dropping a proposal after a few replicates, once it is unlikely to improve much on the best."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from studyrun.estimators.measurement import SMALLEST_NMSE, Measurement, objective

_FIRST_ROUND = 2  # the fewest replicates that have a spread
_WIDENING_FACTOR = 2  # a wider first round may take as long as two of the narrowest
# Dropping an equal of the incumbent costs nothing, so a race protects only a gain of this factor.
CLEAR_FACTOR = 2

# The incumbent's relative errors on the same replicates, cell by cell.
Incumbent = Sequence[Sequence[float]]


def rounds(replicates: int, first: int = _FIRST_ROUND) -> Iterator[range]:
    """Split the replicates' indices into rounds that each double the total: 0–1, 2–3, 4–7, …

    The first round has `first` of them.
    """
    done = 0
    while done < replicates:
        end = min(replicates, max(first, 2 * done))
        yield range(done, end)
        done = end


def widest_first_round(replicates: int, seconds: Callable[[int], float]) -> int:
    """Return how many replicates to begin with on a GPU, where a narrow stack saves little time.

    Args:
        replicates: Of the whole race.
        seconds: Gives the expected time of a round of so many replicates.
    """
    most = _WIDENING_FACTOR * seconds(_FIRST_ROUND)
    ends = (numbers.stop for numbers in rounds(replicates))
    return max((end for end in ends if seconds(end) <= most), default=_FIRST_ROUND)


def incumbent_objective(incumbent: Incumbent, replicates: int | None = None) -> float:
    """Return the score of the best recipe so far: the mean over cells of its log nMSE.

    With `replicates`, only that many of its first replicates count.
    """
    nmses = (fmean(error**2 for error in cell[:replicates]) for cell in incumbent)
    return fmean(math.log(max(nmse, SMALLEST_NMSE)) for nmse in nmses)


def log_ratio(cells: Sequence[Measurement], incumbent: Incumbent) -> float:
    """Return log(a proposal's nMSE / the best recipe's so far), averaged over the cells.

    `cells` are the proposal's measurements. Both recipes are scored on the same replicates.
    """
    return objective(cells) - incumbent_objective(incumbent, len(cells[0].estimates))


def has_lost(cells: Sequence[Measurement], incumbent: Incumbent) -> bool:
    """Whether to stop a proposal early, given its measurements so far, `cells`.

    It stops if its error is above the incumbent's, and is also more than one standard error short
    of being `CLEAR_FACTOR` times lower.
    """
    half = len(cells[0].estimates) / 2
    # The variance of the log of a mean of squared Gaussians is the trigamma function of this.
    variance = 1 / half + 1 / (2 * half**2) + 1 / (6 * half**3)
    standard_error = math.sqrt(2 * variance / len(cells))
    return log_ratio(cells, incumbent) > max(0, standard_error - math.log(CLEAR_FACTOR))
