"""When `auto` takes a density model's estimate in place of its critics'.

A critic's estimate levels off as rows near the logarithm of their negatives, so it can only be too
low there. A density model has no such ceiling, but is only as good as its fit.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch

from studyrun.estimators.auto.candidates import Candidates
from studyrun.estimators.density.conclusion import by_density
from studyrun.estimators.estimator import Progress
from studyrun.estimators.information import Information, normal_interval, sampling_variance
from studyrun.estimators.time_limit import out_of_time

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial.
_WORTH_A_MODEL = 0.05  # the share of rows near their ceiling
_WORTH_FLOWS = 3.0  # nats
_OUT_OF_REACH = 3.5  # nats under the ceiling, from which on a critic's estimate falls short


@dataclass
class DensityFallback:
    """A density model of the `candidates`' rows. It is fitted once many are near their ceiling."""

    candidates: Candidates
    knobs: Recipe
    seed: int
    on_progress: Progress

    def if_decisive(self) -> Information | None:
        """Return the model's estimate if it shows so much that no further critic could match it."""
        modelled, selection = self._if_needed(), self.candidates.selection
        critics_limit = math.log(selection.folds.rows / selection.folds.count) - _OUT_OF_REACH
        if modelled and modelled.value > max(critics_limit, selection.best_bound):
            return self._with_critics_evidence(modelled)
        return None

    def or_critics(self, critics: Information) -> Information:
        """Return the critics' estimate, which needs no density, unless the model shows more."""
        _, critics_high = normal_interval(critics.value, sampling_variance(critics.pointwise))
        modelled = self._if_needed()
        if modelled and modelled.value > critics_high:
            return self._with_critics_evidence(modelled)
        return critics

    def _with_critics_evidence(self, modelled: Information) -> Information:
        """A critic may certify more than the model's own bound does."""
        selection = self.candidates.selection
        winners = (selection.choice(without=fold) for fold in range(selection.folds.count))
        bounds = torch.cat([selection.bounds[winner][fold] for fold, winner in enumerate(winners)])
        certified = max(modelled.certified or 0.0, Information.of_rows(bounds.numpy(), "").low)
        return replace(
            modelled,
            low=min(modelled.value, max(modelled.low, certified)),
            certified=certified,
            log_evidence=selection.log_evidence,
            scores=selection.scores | modelled.scores,
        )

    def _if_needed(self) -> Information | None:
        selection = self.candidates.selection
        # Its check against negatives needs independent rows.
        is_needed = selection.folds.groups is None and selection.saturated_share > _WORTH_A_MODEL
        return self._fitted if is_needed else None

    @cached_property
    def _fitted(self) -> Information | None:
        """None if no model suits the columns, or the rows refute it."""
        if out_of_time():
            return None
        no_flows = {"flow_steps": 0} if self.knobs.skip else {}
        recipe = self.knobs.replace(method="density", **no_flows)
        x, y = self.candidates.telling_columns()
        found = by_density(x, y, recipe, self.seed, self.on_progress, _WORTH_FLOWS)
        return found if found and found.certified is not None else None
