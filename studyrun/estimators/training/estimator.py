"""The neural estimator: a critic trained on a variational bound (Belghazi et al., 2018)."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.critics import CRITICS
from studyrun.estimators.estimator import Estimator, Layout, Progress, Replicate, Sample, Work
from studyrun.estimators.information import Information
from studyrun.estimators.training import layout as sizes
from studyrun.estimators.training import memory
from studyrun.estimators.training.knobs import NEURAL_KNOBS, parts_of, variant_of
from studyrun.estimators.training.pace import CORE_PACE, GPU_PACE
from studyrun.estimators.training.per_fit import PER_FIT_KNOBS
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS
from studyrun.estimators.variants import VARIANTS
from studyrun.estimators.variants.contract import check_contract
from studyrun.tasks import Need
from studyrun.tasks.cell import Cell

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe


class Neural(Estimator):
    """The estimator that trains a neural critic on a variational bound, as MINE does.

    The recipe chooses the loss (`variant`), the `critic` and the data split (`protocol`).

    The trainer is imported only when it is needed, so a study file is checked without torch.
    """

    title = "a neural critic"
    knobs = NEURAL_KNOBS
    uses_gpu = True
    allows_groups = True

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        from studyrun.estimators.training.fitting import estimate_once

        return estimate_once(sample, recipe, seed)

    def fit_replicates(self, replicates: Sequence[Replicate], gpu_share: float) -> Iterator[Work]:
        from studyrun.estimators.training.fitting import in_stacks

        return in_stacks(replicates, gpu_share)

    def needs(self, recipe: Recipe) -> frozenset[Need]:
        return frozenset(need for part in parts_of(recipe) for need in part.needs)

    def check(self, recipe: Recipe) -> None:
        if recipe.variant not in VARIANTS:
            check_contract(variant_of(recipe), recipe)

    def lay_out(self, cell: Cell, recipe: Recipe) -> Layout:
        return sizes.lay_out(cell, recipe)

    def ceiling(self, recipe: Recipe, layout: Layout) -> float:
        return sizes.ceiling(recipe, layout)

    def memory(self, cell: Cell, recipe: Recipe, replicates: int | None = None) -> int:
        layout = self.lay_out(cell, recipe)
        fits = (
            replicates * layout.fits if replicates else memory.cpu_stack_size(cell, recipe, layout)
        )
        return fits * memory.bytes_a_fit(cell, recipe, layout)

    def seconds(self, cell: Cell, recipe: Recipe, replicates: int, on_gpu: bool = False) -> float:
        pace = GPU_PACE if on_gpu else CORE_PACE
        return pace.seconds(cell, recipe, self.lay_out(cell, recipe), replicates)

    def training_key(self, recipe: Recipe) -> Hashable:
        variant = variant_of(recipe)
        if variant.readout_knobs and variant.stops_on_loss and recipe.protocol in HONEST_PROTOCOLS:
            table = recipe.to_dict().items()
            return frozenset(item for item in table if item[0] not in variant.readout_knobs)
        return None

    def stack_key(self, cell: Cell, recipe: Recipe) -> Hashable:
        """Equal where the data have the same shapes, and the recipes differ in numbers alone."""
        # A stack has one task. A user's own parts may read it, or any knob, without saying so.
        shipped = recipe.variant in VARIANTS and recipe.critic in CRITICS
        reads_task = self.needs(recipe) & {Need.CONDITIONAL, Need.ENTROPY}
        if not shipped or reads_task or len(cell.task.stages()) > 1:
            return cell.key, recipe
        shared = frozenset(
            item for item in recipe.to_dict().items() if item[0] not in PER_FIT_KNOBS
        )
        shapes = tuple(map(np.shape, cell.task.sample(2, np.random.default_rng(0))))
        return cell.task_name, cell.samples, self.lay_out(cell, recipe), shapes, shared
