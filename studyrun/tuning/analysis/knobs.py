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
from studyrun.tuning.trial import Trial

# A test alone would pass anything that a small search is too noisy to fault.
AS_GOOD_FACTOR = 2
DRIFTS_UNDER = 0.5  # λτ
_FEWEST_SPARE_TRIALS = 3
_FEWEST_REPLICATES = 4  # for a dropped proposal to count as good


@dataclass(frozen=True)
class Point:
    """One proposed recipe."""

    recipe: dict[str, Any]
    nmse: float
    as_good_as_best: bool
    diverged: bool
    seconds: float = math.nan  # an estimate
    dropped: bool = False  # in its race, so its score rests on a few replicates


@dataclass(frozen=True)
class Knob:
    name: str
    numeric: bool
    logarithmic: bool
    tried: list[Any]  # distinct values, in order
    good: list[Any]  # those of the proposals that are as good as the best
    # The share of the variance in the proposals' ranks that only this knob explains, and its
    # p-value after Bonferroni's correction. NaN where there are too few proposals.
    share: float
    p_value: float

    @property
    def matters(self) -> bool:
        return self.p_value < 1 - LEVEL


def has_clip_and_penalty(recipe: Mapping[str, Any]) -> bool:
    return "clip" in recipe and "penalty" in recipe


def can_drift(recipe: Mapping[str, Any]) -> bool:
    """Whether SMILE+ReMINE's penalty is too weak to hold its clipped critic in place."""
    return has_clip_and_penalty(recipe) and recipe["clip"] * recipe["penalty"] < DRIFTS_UNDER


def points(trials: Sequence[Trial]) -> list[Point]:
    """One for each recipe. A repeat meets the same data, so it is no further evidence."""
    scored = (trial for trial in trials if trial.job.proposed and trial.succeeded)
    proposals = list({frozenset(trial.job.recipe.items()): trial for trial in scored}.values())
    if not proposals:
        return []
    leader = min(proposals, key=lambda trial: (trial.dropped, trial.objective))
    best = relative_errors(leader.measurements)
    # One-sided, and shared among all rivals, since the best was picked for looking best.
    level = 1 - 2 * (1 - LEVEL) / max(1, len(proposals) - 1)

    def point(trial: Trial) -> Point:
        errors = relative_errors(trial.measurements)
        ratio = nmse_ratio(errors, best[:, : errors.shape[1]], level)
        tested = errors.shape[1] >= _FEWEST_REPLICATES or not trial.dropped
        return Point(
            recipe=trial.job.recipe,
            nmse=math.exp(trial.objective),
            as_good_as_best=tested and ratio.value <= AS_GOOD_FACTOR and ratio.low <= 1,
            diverged=any(cell.diverged.any() for cell in trial.measurements),
            seconds=trial.cost,
            dropped=trial.dropped,
        )

    return list(map(point, proposals))


def pareto_front(found: Sequence[Point]) -> list[Point]:
    """Those that no cheaper proposal beats, cheapest first."""
    front: list[Point] = []
    for point in sorted(found, key=lambda point: (point.seconds, point.nmse)):
        if not front or point.nmse < front[-1].nmse:
            front.append(point)
    return front


def knobs(found: Sequence[Point], space: Mapping[str, Any]) -> list[Knob]:
    """For the knobs that the space varies and some proposal used."""
    values = {
        name: [point.recipe.get(name) for point in found]
        for name, given in space.items()
        if len(given) > 1 and any(name in point.recipe for point in found)
    }
    effects = _effects({name: _terms(own) for name, own in values.items()}, found)
    return [
        Knob(
            name,
            numeric=_numeric(own),
            logarithmic=isinstance(space[name], dict) and space[name]["log"],
            tried=_distinct(own),
            good=_distinct([p.recipe.get(name) for p in found if p.as_good_as_best]),
            share=effects[name][0],
            p_value=effects[name][1],
        )
        for name, own in values.items()
    ]


def _numeric(values: Sequence[Any]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _distinct(values: Sequence[Any]) -> list[Any]:
    return sorted(set(values) - {None}, key=lambda value: (isinstance(value, str), value))


def _terms(values: Sequence[Any]) -> Array:
    """A level for each choice, or a parabola in a number's rank. Zero where the knob is unused."""
    if not _numeric(values):
        return np.array(
            [[value == level for level in _distinct(values)] for value in values], float
        )
    rank = _ranks(values)
    centred = np.nan_to_num(rank - np.nanmean(rank))
    return np.column_stack([centred, centred**2])


def _effects(terms: dict[str, Array], found: Sequence[Point]) -> dict[str, tuple[float, float]]:
    """Drop each knob from an additive model of the ranks, which divergence cannot dominate.

    The sampler improves all knobs at once, so one taken alone would get credit for the others.
    """
    ranks = _ranks([point.nmse for point in found])

    def fit(without: str | None) -> tuple[float, int]:
        columns = [own for name, own in terms.items() if name != without]
        design = np.column_stack([np.ones(len(ranks)), *columns])
        weights, _, rank, _ = np.linalg.lstsq(design, ranks)
        return float(((ranks - design @ weights) ** 2).sum()), int(rank)

    effects = dict.fromkeys(terms, (math.nan, math.nan))
    if not terms or not ranks.var():
        return effects
    residual, size = fit(without=None)
    spare = len(ranks) - size
    for name in terms if spare >= _FEWEST_SPARE_TRIALS else ():
        reduced, reduced_size = fit(without=name)
        if freedom := size - reduced_size:
            gain, noise = max(0.0, reduced - residual), max(residual / spare, 1e-12)
            p_value = float(special.fdtrc(freedom, spare, gain / freedom / noise))
            # Less what any terms would explain by chance, as in omega squared.
            share = max(0.0, gain - freedom * noise) / (len(ranks) * ranks.var() + noise)
            effects[name] = float(share), min(1.0, p_value * len(terms))
    return effects


def _ranks(values: Sequence[float | None]) -> Array:
    """As shares of their number. NaN for None."""
    from scipy.stats import rankdata  # slow to import, and reading a guideline does not need it

    ranks = rankdata(np.array(values, float), nan_policy="omit")
    return np.asarray(ranks / np.isfinite(ranks).sum())
