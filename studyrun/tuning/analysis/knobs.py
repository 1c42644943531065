"""What a search's trials say of each knob. It is exploratory: none of it is confirmed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from studyrun.reporting.intervals import LEVEL
from studyrun.tasks.base import Array
from studyrun.tuning.analysis.accuracy import relative_errors
from studyrun.tuning.analysis.intervals import nmse_ratio
from studyrun.tuning.analysis.stored import OrInfinite, OrNan
from studyrun.tuning.trial import Trial

AS_GOOD_FACTOR = 2  # a test alone would pass anything that a small search is too noisy to fault
_FEWEST_SPARE_TRIALS = 3  # degrees of freedom for the F test's noise
_FEWEST_REPLICATES = 4  # for a dropped proposal to count as good: it survived a round of its race


@dataclass(frozen=True)
class Proposal:
    """One recipe that a search tried. The flags are None in a file from before 0.5.0.

    Attributes:
        recipe: Its knobs and their values.
        search_nmse: Its score in the search, which is not confirmed.
        seconds: The mean time to fit one estimate.
        as_good_as_best: Whether it is near the best score, and not shown to be worse.
        diverged: Whether any of its replicates diverged.
        dropped: Whether it was stopped early for trailing the best, after only a few replicates.
    """

    recipe: dict[str, Any]
    search_nmse: OrInfinite
    seconds: OrNan = math.nan
    as_good_as_best: bool | None = None
    diverged: bool | None = None
    dropped: bool | None = None


@dataclass(frozen=True)
class KnobEffect:
    """How much one knob affected the error in a search, and which of its values did well.

    Attributes:
        name: The knob's name.
        numeric, logarithmic: Whether its values are numbers, and were drawn on a log scale.
        good: The values of the proposals that are as good as the best, in order.
        share, p_value: See `knob_tests`.
    """

    name: str
    numeric: bool
    logarithmic: bool
    good: list[Any]
    share: OrNan
    p_value: OrNan


def matters(p_value: float) -> bool:
    """Whether a knob is shown to matter, by its p-value from `knob_tests`."""
    return p_value < 1 - LEVEL


def scored_proposals(trials: Sequence[Trial]) -> list[Proposal]:
    """Summarise each distinct recipe that a regime's search scored, and compare it with the best.

    A repeated recipe counts once, since it met the same data.
    """
    scored = (trial for trial in trials if trial.job.proposed and trial.succeeded)
    distinct = list({frozenset(trial.job.recipe.items()): trial for trial in scored}.values())
    if not distinct:
        return []
    leader = min(distinct, key=lambda trial: (trial.dropped, trial.objective))
    best = relative_errors(leader.measurements)
    # One-sided, and shared among all the others, since the best was picked for looking best.
    level = 1 - 2 * (1 - LEVEL) / max(1, len(distinct) - 1)

    def proposal(trial: Trial) -> Proposal:
        errors = relative_errors(trial.measurements)
        ratio = nmse_ratio(errors, best[:, : errors.shape[1]], level)
        tested = errors.shape[1] >= _FEWEST_REPLICATES or not trial.dropped
        return Proposal(
            recipe=trial.job.recipe,
            search_nmse=math.exp(trial.objective),
            seconds=trial.cost,
            as_good_as_best=tested and ratio.value <= AS_GOOD_FACTOR and ratio.low <= 1,
            diverged=any(cell.diverged.any() for cell in trial.measurements),
            dropped=trial.dropped,
        )

    return list(map(proposal, distinct))


def pareto_front(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return the proposals that have a lower error than every faster one, fastest first."""
    front: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda p: (p.seconds, p.search_nmse)):
        if not front or proposal.search_nmse < front[-1].search_nmse:
            front.append(proposal)
    return front


def values_tried(proposals: Sequence[Proposal], knob: str) -> list[Any]:
    """The different values that the proposals gave a knob, in order."""
    values = {proposal.recipe[knob] for proposal in proposals if knob in proposal.recipe}
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def knob_effects(proposals: Sequence[Proposal], space: Mapping[str, Any]) -> list[KnobEffect]:
    """Test the effect of each knob that the search `space` varies and some proposal used."""
    varied = [name for name in space if len(space[name]) > 1 and values_tried(proposals, name)]
    good = [proposal for proposal in proposals if proposal.as_good_as_best]
    return [
        KnobEffect(
            name,
            numeric=_numeric(values_tried(proposals, name)),
            logarithmic=isinstance(space[name], dict) and space[name]["log"],
            good=values_tried(good, name),
            share=share,
            p_value=p_value,
        )
        for name, (share, p_value) in knob_tests([proposals], varied).items()
    ]


def knob_tests(
    searches: Sequence[Sequence[Proposal]], knobs: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """Test whether each knob matters, by dropping it from an additive model of the scores' ranks.

    Divergence cannot dominate ranks. The sampler improves all knobs at once, so one that was tested
    alone would get credit for the others.

    Args:
        searches: The proposals of each regime. They are ranked within their regime.
        knobs: The names of the knobs that varied.

    Returns:
        For each knob, the share of the ranks' variance that only it explains (ω², Hays, 1963), and
        the F test's p-value after Bonferroni's correction. Both are NaN if proposals are too few.
    """
    tests = dict.fromkeys(knobs, (math.nan, math.nan))
    if not knobs:
        return tests
    proposals = [proposal for search in searches for proposal in search]
    terms = {knob: _terms(proposals, knob) for knob in knobs}
    ranks = np.concatenate([_ranks([p.search_nmse for p in search]) for search in searches])
    of_search = np.repeat(np.eye(len(searches)), list(map(len, searches)), 0)

    def fit(without: str | None) -> tuple[float, int]:
        design = np.column_stack([of_search, *(terms[k] for k in knobs if k != without)])
        weights, _, size, _ = np.linalg.lstsq(design, ranks)
        return float(((ranks - design @ weights) ** 2).sum()), int(size)

    residual, size = fit(without=None)
    spare = len(ranks) - size
    if spare < _FEWEST_SPARE_TRIALS or not np.ptp(ranks):
        return tests
    for knob in knobs:
        reduced, reduced_size = fit(without=knob)
        if freedom := size - reduced_size:
            gain, noise = max(0.0, reduced - residual), max(residual / spare, 1e-12)
            p_value = float(special.fdtrc(freedom, spare, gain / freedom / noise))
            share = max(0.0, gain - freedom * noise) / (len(ranks) * ranks.var() + noise)
            tests[knob] = float(share), min(1.0, p_value * len(knobs))
    return tests


def _numeric(values: Sequence[Any]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _terms(proposals: Sequence[Proposal], knob: str) -> Array:
    """A level for each choice, or a parabola in a number's rank. Zero where the knob is unused."""
    values, tried = [p.recipe.get(knob) for p in proposals], values_tried(proposals, knob)
    if not _numeric(tried):
        return np.array([[value == choice for choice in tried] for value in values], float)
    rank = _ranks(values)
    centred = np.nan_to_num(rank - np.nanmean(rank))
    return np.column_stack([centred, centred**2])


def _ranks(values: Sequence[float | None]) -> Array:
    """As shares of their number, with ties averaged. NaN for None."""
    # Importing scipy.stats for its `rankdata` would add half a second to every report.
    numbers = np.array(values, float)
    known = np.sort(numbers[~np.isnan(numbers)])
    ranks = (1 + known.searchsorted(numbers, "left") + known.searchsorted(numbers, "right")) / 2
    return np.asarray(np.where(np.isnan(numbers), np.nan, ranks / len(known)))
