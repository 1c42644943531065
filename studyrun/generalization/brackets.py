"""MI, CMI and ISMI of a learner with known output noise, bracketed from both sides.

A block is K fits that share a context: a supersample for CMI, a point for ISMI, nothing for MI.
Blocks are independent, so every standard error is taken over blocks.

A narrow bracket needs large blocks, and an average over contexts needs many. So further contexts
get a small group of fits each, from which a control variate's mean is taken.
docs/known-noise.md has the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from studyrun.errors import located
from studyrun.generalization.control_variates import ExplainedVariance, GaussianInformation
from studyrun.generalization.mixtures import known_conditional_bounds, log_kernel_sum
from studyrun.generalization.refits import Refits
from studyrun.generalization.supersamples import seeded
from studyrun.tasks.base import Array, Truth

MOST_WEIGHTS = 256  # the cost of a block's distances grows with them
_PILOT_FITS = 100
_FEWEST_BLOCKS = {"mi": 10, "cmi": 10, "ismi": 20}  # ISMI's blocks are the most skewed
_MOST_POINTS = 1_000_000  # that are drawn at once

_Control = GaussianInformation | ExplainedVariance


class Estimate(NamedTuple):
    """A Monte Carlo mean, and its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class Bracket:
    """An information in nats, between two ends that hold in expectation.

    Attributes:
        lower: From InfoNCE. For MI and CMI it cannot pass the log of `size`.
        upper: From leaving one out.
        freedom: The degrees of freedom of their standard errors.
        truth: The middle, with a standard error that includes the doubt between the ends.
        blocks: How many blocks there were, each of `size` fits.
    """

    lower: Estimate
    upper: Estimate
    freedom: int
    truth: Truth
    blocks: int
    size: int


class _Block(NamedTuple):
    lowers: Array  # (terms,)
    uppers: Array  # (terms, Gaussian shares)
    control: float
    pmi_moments: Array  # the mean and the mean square


def bracket(refits: Refits, quantity: str, budget: int, seed: int = 0) -> Bracket:
    """Bracket the information in a learner's weights, with no critic.

    If `fit` is random, MI and CMI count its seed as part of the data. ISMI is not affected.

    Args:
        refits: The learner, at its N.
        quantity: "mi", "cmi" or "ismi".
        budget: The refits for all three quantities. MI takes a sixth, ISMI a third and CMI half.
        seed: Decides every draw.

    Example:
        >>> found = bracket(Refits(Median().learner(), 20), "mi", 96_000)  # doctest: +SKIP
        >>> found.lower.value, found.upper.value  # doctest: +SKIP
    """
    return brackets(refits, quantity, budget, seed)[-1]


def brackets(refits: Refits, quantity: str, budget: int, seed: int = 0) -> list[Bracket]:
    """Like `bracket`, for each of `refits.checkpoints`. They share every training."""
    with located(f"a refit for {quantity.upper()}"):
        rng = seeded(seed, refits.n, "bracket", quantity)
        controls: list[_Control] = [GaussianInformation()] * refits.checkpoints
        if quantity == "ismi":
            pilots = np.split(refits.mi(_PILOT_FITS, rng)[0], refits.checkpoints, -1)
            controls = [ExplainedVariance(pilot) for pilot in pilots]
        count, size, groups = _layout(quantity, budget, refits.n, controls[0].group)
        blocks, further = [], []
        for _ in range(count):
            if quantity == "ismi":
                candidates = max(1, groups // count)
                centres, weight, scores = _likely_point(refits, size, candidates, controls, rng)
                further += scores
            else:
                centres, weight = getattr(refits, quantity)(size, rng), 1.0
            parts = zip(np.split(centres, len(controls), -1), controls, strict=True)
            blocks.append([_block(part, weight, control, rng) for part, control in parts])
        if quantity == "cmi":
            group = controls[0].group
            further = [_scores(refits.cmi(group, rng), controls) for _ in range(groups)]
    columns = np.reshape(further, (len(further), len(controls))).T
    by_checkpoint = zip(zip(*blocks, strict=True), columns, strict=True)
    return [_combine(each, column, quantity, size) for each, column in by_checkpoint]


def _likely_point(
    refits: Refits, size: int, candidates: int, controls: list[_Control], rng: np.random.Generator
) -> tuple[Array, float, list[list[float]]]:
    """Draw an ISMI block's centres, its importance weight, and its candidates' control variates.

    Most of the information may be about rare points, which a few blocks would all miss. So each
    candidate gets a small group of fits, and one that moves the weights is the likelier choice.
    """
    sets = 1 + controls[0].group  # a candidate's point is taken from the first
    points, rows = refits.training_sets(size + candidates * sets, rng)
    groups = rows[size:].reshape(candidates, sets, -1)
    trials = [refits.ismi(points, each[1:], int(each[0, 0]), rng) for each in groups]
    moves = np.array([np.linalg.norm(held - free) for free, held in trials])
    chances = moves + (moves.mean() / 3 or 1)  # a quarter is spread evenly, so no weight passes 4
    chosen = rng.choice(candidates, p=chances / chances.sum())
    centres = refits.ismi(points, rows[:size], int(groups[chosen, 0, 0]), rng)
    weight = float(chances.mean() / chances[chosen])
    return centres, weight, [_scores(trial, controls) for trial in trials]


def _scores(centres: Array, controls: list[_Control]) -> list[float]:
    """A small group's control variate at each checkpoint."""
    parts = zip(np.split(centres, len(controls), -1), controls, strict=True)
    return [control.of_group(part) for part, control in parts]


def _combine(blocks: Sequence[_Block], further: Array, quantity: str, size: int) -> Bracket:
    """Average one checkpoint's blocks, with the control variates of the `further` groups."""
    lowers, uppers, controls, pmi_moments = map(np.array, zip(*blocks, strict=True))

    # Each block takes the upper bound that is tightest on the others, so choosing adds no bias.
    tightest = (uppers.sum(0) - uppers).argmin(-1)
    uppers = np.take_along_axis(uppers, tightest[..., None], -1)[..., 0]
    lower = lowers[:, 0] - uppers[:, 1:].sum(1)
    upper = uppers[:, 0] - lowers[:, 1:].sum(1)
    middles = (lower + upper) / 2
    middle = _mean(middles, controls, further)
    widths = (uppers - lowers).mean(0)
    # ISMI's two terms are biased alike, so only the difference of their widths puts it in doubt.
    doubt = float(widths[0] - widths[1:].sum()) / 2
    # The blocks' few contexts may hold more information than most, and then more variance too.
    mean, square = pmi_moments.mean(0)
    truth = Truth(
        value=middle.value,
        pmi_variance=float((square - mean**2) * middle.value / mean) if mean > 0 else 0.0,
        standard_error=math.hypot(middle.error, doubt),
        context_variance=float(middles.var(ddof=1)) if quantity == "cmi" else 0.0,
    )
    ends = _mean(lower, controls, further), _mean(upper, controls, further)
    return Bracket(*ends, len(blocks) - (2 if further.size else 1), truth, len(blocks), size)


def _layout(quantity: str, budget: int, n: int, group: int) -> tuple[int, int, int]:
    """Split a budget of fits into a number of blocks, their size, and a number of small groups.

    A block costs its size squared, so the size grows slowly with the budget.
    """
    if quantity == "cmi":
        budget //= 2
        in_blocks, size = budget // 2, 3 * budget**0.5
    else:
        budget //= 6  # ISMI fits twice for each
        in_blocks = budget if quantity == "mi" else 3 * budget // 4
        size = min(170 * budget**0.25, _MOST_POINTS / n)
    size = group * max(1, int(min(size, in_blocks / _FEWEST_BLOCKS[quantity]) / group))
    return in_blocks // size, size, (budget - in_blocks) // group


def _block(centres: Array, weight: float, control: _Control, rng: np.random.Generator) -> _Block:
    noise = rng.normal(size=centres.shape[1:])
    lowers, uppers, pmis = zip(
        *(known_conditional_bounds(term, noise) for term in centres), strict=True
    )
    pmi = pmis[0]
    if len(centres) == 2:  # log p(w|z) − log p(w), at outputs that were trained on z
        free, held = centres
        pmi = log_kernel_sum(held + noise, held) - log_kernel_sum(held + noise, free)
    moments = np.array([pmi.mean(), (pmi**2).mean()])
    ends = weight * np.array(lowers), weight * np.array(uppers)
    return _Block(*ends, weight * control.of_block(centres), weight * moments)


def _mean(values: Array, controls: Array, further: Array) -> Estimate:
    """Average over blocks, by regression on their controls (Cochran's double sampling)."""
    count, centred = len(values), controls - controls.mean()
    if not further.size or (spread := centred @ centred) < 1e-20:
        return Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(count))
    # The controls' mean is taken from both sources, each weighted by its precision.
    of_blocks, of_further = (each.var(ddof=1) / len(each) for each in (controls, further))
    weight = of_blocks / (of_blocks + of_further)
    slope, shift = centred @ values / spread, weight * (further.mean() - controls.mean())
    variance = (values - slope * centred).var(ddof=2) * (1 / count + shift**2 / spread)
    variance += slope**2 * weight * of_further
    return Estimate(float(values.mean() + slope * shift), math.sqrt(variance))
