"""The informations that involve the model's weights, which only a critic can estimate.

`auto` needs independent rows, so a row is a supersample's first fit, and a call sees one index.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from studyrun.errors import UsageError, require
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Sample
from studyrun.estimators.information import Information, normal_interval, sampling_variance
from studyrun.estimators.recipe import AUTO, RECIPES, Recipe
from studyrun.generalization.supersamples import (
    MOST_COLUMNS,
    MOST_SAMPLE_COLUMNS,
    Fits,
    Mask,
    selected_and_ghost,
)
from studyrun.lazy import torch
from studyrun.seeds import generator
from studyrun.tasks.base import Array, Need
from studyrun.tasks.given import GivenLearner

_ROWS_A_COLUMN = 10  # the usual rule of thumb for the least that a regression needs


@dataclass(frozen=True)
class CriticRows:
    """All that one estimate needs, so that it can be made in another process.

    Attributes:
        selected: (rows, points, features), the points that trained the weights.
        ghost: The same for the points left out, if the information is given the supersample.
        weights: (rows, weights).
        seed: Of the critics.
        exchangeable: Whether the order of the points does not matter.
    """

    selected: Array
    ghost: Array | None
    weights: Array
    seed: int
    exchangeable: bool = False

    def estimate(self, recipe: Recipe = RECIPES[AUTO]) -> Information:
        """Estimate the information. `auto` also tries the critics on sets, where they apply."""
        if recipe.method == AUTO:
            recipe = recipe.replace(also="sets")
        # One thread, as in a Ray task, since their number changes the last digits.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with on_device("cpu"):  # Ray has reserved no GPU for it
                return recipe.estimate(self._sample(), self.seed)
        finally:
            torch.set_num_threads(threads)

    def _sample(self) -> Sample:
        rows, points, columns = self.selected.shape
        task = GivenLearner(0, columns, self.exchangeable, masked=self.ghost is not None)
        if self.ghost is None:
            return Sample(self.selected.reshape(rows, -1), self.weights, task=task)
        # The two points of a pair are drawn alike, so any fair mask is as good as the first.
        mask = generator(self.seed, "sides").choice([-1.0, 1.0], (rows, points))
        halves = selected_and_ghost(np.stack([self.selected, self.ghost], 2), mask > 0)
        y = np.hstack([self.weights, *(half.reshape(rows, -1) for half in halves)])
        return Sample(mask, y, task=task)


def serves(recipe: Recipe, whole_sample: bool, given_supersample: bool) -> bool:
    """Whether a recipe suits an information, from rows that each have their own supersample.

    A critic that reads the mask as plain columns finds nothing in such rows.
    """
    needs = recipe.estimator.needs(recipe)
    if Need.SELECTION in needs:
        return whole_sample and given_supersample
    if Need.EXCHANGEABLE in needs:
        return whole_sample
    return recipe.method == AUTO or not given_supersample


def require_usable(recipe: Recipe, exchangeable: bool) -> None:
    """Raise `UsageError` if the recipe needs what a learner's fits cannot give."""
    needs = recipe.estimator.needs(recipe)
    if Need.EXCHANGEABLE in needs and not exchangeable:
        raise UsageError(
            f"the {recipe.critic} critic ignores the order of the training points. Pass "
            "exchangeable=True if the learner does too, or use another recipe"
        )
    if unknown := needs & {Need.CONDITIONAL, Need.ENTROPY}:
        wanted = " and ".join(sorted(need.value for need in unknown))
        raise UsageError(f"the recipe needs {wanted}, which fits do not give. Use another recipe")
    require(recipe.protocol != "stream", "protocol", "one that holds rows out", recipe.protocol)


def too_few(supersamples: int, columns: int) -> str | None:
    """Return why a critic cannot learn from so many rows of so many columns, or None if it can."""
    if supersamples < (needed := max(FEWEST_ROWS, _ROWS_A_COLUMN * columns)):
        return f"it needs {needed:,} supersamples, and there are {supersamples:,}"
    return None


def too_large(weights: int, point_columns: int, sample_columns: int) -> str | None:
    """Return why no critic is tried on a model, a point and a training set of so many numbers."""
    if max(weights, point_columns) > MOST_COLUMNS:
        return (
            f"the model is {weights:,} numbers and a point is {point_columns:,}, and a critic is "
            f"tried only up to {MOST_COLUMNS} of each"
        )
    if sample_columns > MOST_SAMPLE_COLUMNS:
        return (
            f"a training set is {sample_columns:,} numbers, and a critic is tried only up to "
            f"{MOST_SAMPLE_COLUMNS}"
        )
    return None


def obstacle(fits: Fits, whole_sample: bool) -> str | None:
    """Return why the information in the weights cannot be estimated, or None if it can.

    `whole_sample` is whether that information is about all N training points, and not just one.
    """
    weights, features = fits.columns.max(0)
    if not weights:
        return "the learner does not give its weights"
    if not features:
        return "the points are not all finite numbers"
    columns = features * (fits.design.n if whole_sample else 1)
    if reason := too_large(weights, features, columns):
        return reason
    if not (fits.weights.size and fits.pairs.size):
        return "the weights or the points differ in shape from fit to fit"
    return too_few(fits.supersamples, weights + columns)


def of_sample(fits: Fits, mask: Mask, given_supersample: bool, exchangeable: bool) -> CriticRows:
    """Return the rows for the information between the weights W and the whole training set.

    With `given_supersample` it is the CMI I(W; R | S±), and otherwise I(W; S). `mask` is R, of
    shape (fits, pairs), which says which point of each pair was trained on.
    """
    rows = _rows(fits, *selected_and_ghost(fits.pairs, mask), given_supersample)
    return replace(rows, exchangeable=exchangeable)


def of_point(fits: Fits, mask: Mask, given_supersample: bool, indices: int) -> list[CriticRows]:
    """Return the rows for the information between the weights W and a single training point.

    With `given_supersample` it is I(W; R_i | Z_i^±), and otherwise I(W; Z_i). There is a set of
    rows for each of up to `indices` values of i. `mask` is R, of shape (fits, pairs).
    """
    n, kept, fit = fits.design.n, fits.pairs.shape[1], np.arange(fits.count)
    found = []
    for step in range(min(indices, kept)):
        index = (fits.focus + step) % n
        pair = fits.pairs[fit, index if kept == n else step]
        selected, ghost = selected_and_ghost(pair, mask[fit, index])
        found.append(_rows(fits, selected[:, None], ghost[:, None], given_supersample))
    return found


def permuted(fits: Fits, given_supersample: bool) -> tuple[Fits, Mask]:
    """Return the fits and a mask with their dependence removed, as a permutation control.

    An estimate from them shows the noise floor. With `given_supersample`, each fit gets another
    fit's mask. For MI and ISMI that would not do, since under any mask half the points are still
    training points. There each fit gets the weights of another supersample.
    """
    if given_supersample:
        return fits, fits.permuted_mask()
    return replace(fits, weights=np.roll(fits.weights, fits.design.masks, axis=0)), fits.mask


def _rows(fits: Fits, selected: Array, ghost: Array, given_supersample: bool) -> CriticRows:
    selected, ghost, w = (part[:: fits.design.masks] for part in (selected, ghost, fits.weights))
    return CriticRows(selected, ghost if given_supersample else None, w, fits.design.seed)


def average(found: Sequence[Information]) -> Information:
    """Average the estimates for several indices.

    Indices share their rows, so only the rows' own noise averages out, and row by row.
    """
    if len(found) == 1:
        return found[0]
    pointwise = np.mean([each.pointwise for each in found], axis=0)
    value = fmean(each.value for each in found)
    doubt = fmean(each.other_variance(ddof=1) for each in found)
    low, high = normal_interval(value, sampling_variance(pointwise, ddof=1) + doubt)
    at_ceiling = any(each.at_ceiling for each in found)
    return replace(
        found[0],
        value=value,
        low=low,
        high=math.inf if at_ceiling else high,
        pointwise=pointwise,
        at_ceiling=at_ceiling,
    )
