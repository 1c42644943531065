"""The one trainer: it fits a stack, stops each fit on its own, and reads out the estimates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from studyrun.estimators.estimator import Fitted, Layout
from studyrun.estimators.preprocessing import PREPROCESSING
from studyrun.estimators.torch_state import torch_defaults
from studyrun.estimators.training.batches import StackedRows
from studyrun.estimators.training.epochs import stream, train_for_fixed_epochs, train_until_stale
from studyrun.estimators.training.graphs import capturable
from studyrun.estimators.training.knobs import parts_of, readout_of, stop_share
from studyrun.estimators.training.per_fit import stacked_recipe
from studyrun.estimators.training.protocols import PROTOCOLS, RowNumbers, Split
from studyrun.estimators.training.readouts import row_terms
from studyrun.estimators.training.stack import Stack
from studyrun.estimators.training.stopping import Best
from studyrun.estimators.variants import Scores
from studyrun.seeds import derive_seed, generator
from studyrun.tasks import Pairs, Task

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe


@dataclass(frozen=True)
class Fit:
    """The data and the seed for training one critic. See `protocols.Split` for a part of None."""

    seed: int
    train: Sequence[Pairs]  # one for each of the task's stages
    stop: Pairs | None = None
    report: Pairs | None = None
    scored_rows: RowNumbers | None = None  # those of the data that give the estimate
    recipe: Recipe | None = None  # its own, which may differ from its stack's in `PER_FIT_KNOBS`
    rereads: Sequence[Recipe] = ()  # further recipes to read its critic out with


def split_fits(
    stages: Sequence[Pairs], recipe: Recipe, seed: int, groups: RowNumbers | None = None
) -> list[Fit]:
    """Preprocess one data set and split it as the recipe's protocol says, into `Fit`s.

    Args:
        stages: The data: one `Pairs` for each of the task's stages, of which most have one.
        recipe: A neural recipe.
        seed: Decides the split, and each fit's own seed.
        groups: Each row's group. A group's rows stay together, except that each boundary between
            parts may divide one group.
    """
    critic, transform = parts_of(recipe)[0](recipe), PREPROCESSING[recipe.preprocess]
    stages = [critic.preprocessed(stage, transform) for stage in stages]
    stages = [Pairs(*(side.astype(np.float32) for side in stage)) for stage in stages]
    splits = _splits(len(stages[0].x), recipe, generator(seed, "split"), groups)
    return [
        Fit(
            derive_seed(seed, fold),
            [stage.take(train) for stage in stages],
            None if stop is None else stages[0].take(stop),
            None if report is None else stages[0].take(report),
            stop if report is None else report,
            recipe,
        )
        for fold, (train, stop, report) in enumerate(splits)
    ]


def _splits(
    rows: int, recipe: Recipe, rng: np.random.Generator, groups: RowNumbers | None
) -> list[Split]:
    protocol = PROTOCOLS[recipe.protocol]
    if groups is None:
        return protocol(rng.permutation(rows), recipe.folds, stop_share(recipe))
    # The parts must be of equal size to share a stack, so each cut may divide one group.
    by_group = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    return [
        Split(rng.permutation(train), *(p if p is None else rng.permutation(p) for p in held_out))
        for train, *held_out in protocol(by_group, recipe.folds, stop_share(recipe))
    ]


@torch_defaults()
def train(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> list[Fitted]:
    """Train one critic for each fit, all in one stack, and read out their estimates.

    Args:
        fits: Each one's data and seed. Their parts must be of equal sizes.
        task: What the data were drawn from. Only critics that need it read it.
        recipe: A neural recipe.
        layout: Its sizes on these data.
        device: Where to train.
    """
    rows = _FitData(fits, task, recipe, device)
    with capturable(device):
        is_stream = fits[0].stop is None and fits[0].report is None
        return _streamed(rows, layout) if is_stream else _read_out(rows, layout)


@torch_defaults()
def train_critics(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> Stack:
    """Train as `train` does, but return the trained critics and compute no estimates."""
    with capturable(device):
        return _trained(_FitData(fits, task, recipe, device), layout)[0]


@dataclass(frozen=True)
class _FitData:
    """Stacks the fits' rows, once for each member of their ensembles."""

    fits: Sequence[Fit]
    task: Task
    recipe: Recipe
    device: torch.device

    @property
    def recipes(self) -> list[Recipe]:
        return [fit.recipe or self.recipe for fit in self.fits]

    def of(self, part: Iterable[Pairs | None], purpose: str, apart: bool = False) -> StackedRows:
        """With `apart`, the members of an ensemble draw their own batches and negatives."""
        repeated = [pairs for pairs in part if pairs for _ in range(self.recipe.ensemble)]
        x, y = StackedRows.tensors(repeated, self.device)
        return StackedRows(x, y, self.task, self.recipe.shuffle, self._rngs(purpose, apart))

    def stages(self) -> list[StackedRows]:
        return [
            replace(self.of([f.train[index] for f in self.fits], f"train {index}", True), task=task)
            for index, task in enumerate(self.task.stages())
        ]

    def stack(self, training: StackedRows, layout: Layout) -> Stack:
        rngs = self._rngs("weights", apart=True)
        recipes = [recipe for recipe in self.recipes for _ in range(recipe.ensemble)]
        return Stack(recipes, training.x, training.y, rngs, layout.step_pairs)

    def _rngs(self, purpose: str, apart: bool) -> list[np.random.Generator]:
        return [
            generator(fit.seed, f"{purpose} of {member}" if member and apart else purpose)
            for fit in self.fits
            for member in range(self.recipe.ensemble)
        ]


def _streamed(rows: _FitData, layout: Layout) -> list[Fitted]:
    stages = rows.stages()
    traces = stream(rows.stack(stages[0], layout), stages, layout).cpu()
    return [Fitted(trace.mean().item(), len(stages), trace.tolist()) for trace in traces]


def _read_out(rows: _FitData, layout: Layout) -> list[Fitted]:
    fits, task, recipe = rows.fits, rows.task, stacked_recipe(rows.recipes, rows.device)
    stack, best = _trained(rows, layout)
    readout = readout_of(recipe)
    scored, pointwise = [], torch.zeros(len(fits), 0)
    if fits[0].report is not None or not task.has_truth:
        scored.append(_as_one(stack, rows.of([f.report or f.stop for f in fits], "report"), layout))
        pointwise = pointwise if task.has_truth else row_terms(scored[0])
    if recipe.debias:
        # A critic's misfit takes about as much from new rows as it adds to its own.
        scored.append(_as_one(stack, rows.of([fit.train[0] for fit in fits], "own"), layout))

    def read(recipe: Recipe) -> list[float]:
        if fits[0].report is None:
            return best.readout.tolist()
        return torch.stack([readout(scores, recipe) for scores in scored]).mean(0).tolist()

    reread = {other: read(other) for other in {other for fit in fits for other in fit.rereads}}
    epochs = best.epochs.view(len(fits), -1).amax(1)
    found = zip(fits, read(recipe), epochs.tolist(), pointwise.cpu().numpy(), strict=True)
    return [
        Fitted(estimate, epoch, pointwise=terms, rereads=[reread[r][index] for r in fit.rereads])
        for index, (fit, estimate, epoch, terms) in enumerate(found)
    ]


def _trained(rows: _FitData, layout: Layout) -> tuple[Stack, Best]:
    [training] = rows.stages()
    stack = rows.stack(training, layout)
    if rows.fits[0].stop is None:
        best = train_for_fixed_epochs(stack, training, layout)
    else:
        stop = rows.of([fit.stop for fit in rows.fits], "stop")
        best = train_until_stale(stack, training, stop, layout)
    stack.settle_on(best.weights)
    return stack, best


def _as_one(stack: Stack, rows: StackedRows, layout: Layout) -> Scores:
    """An ensemble is one critic: the mean of its members' scores."""
    scores = stack.score_all(rows.blocks(layout.report_negatives))
    joint, product, baseline = (
        torch.unflatten(tensor, 0, (-1, stack.recipe.ensemble)).mean(1)
        for tensor in (scores.joint, scores.product, scores.baseline)
    )
    return Scores(joint, product, baseline)
