"""Dropping a proposal after a few replicates, once it is unlikely to improve much on the best."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from studyrun.estimators.measurement import SMALLEST_NMSE, Measurement, objective

_FIRST_ROUND = 2  # the fewest replicates that have a spread
# Dropping an equal of the incumbent costs nothing, so a race protects only a gain of this factor.
CLEAR_FACTOR = 2

# The incumbent's relative errors on the same replicates, cell by cell.
Incumbent = Sequence[Sequence[float]]


def rounds(replicates: int) -> Iterator[range]:
    """Split the replicates' indices into rounds that each double the total: 0–1, 2–3, 4–7, …"""
    done = 0
    while done < replicates:
        end = min(replicates, max(_FIRST_ROUND, 2 * done))
        yield range(done, end)
        done = end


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
