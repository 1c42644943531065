"""The one trainer: it fits a stack, stops each fit on its own, and reads out the estimates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.estimator import Fitted, Layout
from studyrun.estimators.preprocessing import PREPROCESSING
from studyrun.estimators.torch_state import torch_defaults
from studyrun.estimators.training.batches import StackedRows
from studyrun.estimators.training.knobs import stop_share
from studyrun.estimators.training.protocols import PROTOCOLS, RowNumbers, Split
from studyrun.estimators.training.readouts import READOUTS, row_terms
from studyrun.estimators.training.stack import Stack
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


class _Best(NamedTuple):
    """What each fit had at its best epoch, and the epoch at which it stopped."""

    readout: Tensor
    weights: list[Tensor]
    last_epoch: Tensor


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
    prepare = PREPROCESSING[recipe.preprocess]
    stages = [Pairs(*(prepare(side).astype(np.float32) for side in stage)) for stage in stages]
    splits = _splits(len(stages[0].x), recipe, generator(seed, "split"), groups)
    return [
        Fit(
            derive_seed(seed, fold),
            [stage.take(train) for stage in stages],
            None if stop is None else stages[0].take(stop),
            None if report is None else stages[0].take(report),
            stop if report is None else report,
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
    if fits[0].stop is None and fits[0].report is None:
        stages = rows.stages()
        traces = _stream(rows.stack(stages[0], layout), stages, layout)
        return [Fitted(trace.mean().item(), len(stages), trace.tolist()) for trace in traces]

    stack, best = _trained(rows, layout)
    readout = READOUTS.get(recipe.readout, stack.variant.readout)
    estimates, pointwise = best.readout, torch.zeros(len(fits), 0)
    if fits[0].report is not None or not task.has_truth:
        scores = _as_one(stack, rows.of([f.report or f.stop for f in fits], "report"), layout)
        estimates = estimates if fits[0].report is None else readout(scores, recipe)
        pointwise = pointwise if task.has_truth else row_terms(scores)
    if recipe.debias:
        # A critic's misfit takes about as much from new rows as it adds to its own.
        trained_on = rows.of([fit.train[0] for fit in fits], "own")
        estimates = (estimates + readout(_as_one(stack, trained_on, layout), recipe)) / 2
    epochs = best.last_epoch.view(len(fits), -1).amax(1)
    found = zip(estimates.tolist(), epochs.tolist(), pointwise.cpu().numpy(), strict=True)
    return [Fitted(estimate, epoch, pointwise=terms) for estimate, epoch, terms in found]


@torch_defaults()
def train_critics(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> Stack:
    """Train as `train` does, but return the trained critics and compute no estimates."""
    return _trained(_FitData(fits, task, recipe, device), layout)[0]


@dataclass(frozen=True)
class _FitData:
    """Stacks the fits' rows, once for each member of their ensembles."""

    fits: Sequence[Fit]
    task: Task
    recipe: Recipe
    device: torch.device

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
        return Stack(self.recipe, training.x, training.y, rngs, layout.step_pairs)

    def _rngs(self, purpose: str, apart: bool) -> list[np.random.Generator]:
        return [
            generator(fit.seed, f"{purpose} of {member}" if member and apart else purpose)
            for fit in self.fits
            for member in range(self.recipe.ensemble)
        ]


def _trained(rows: _FitData, layout: Layout) -> tuple[Stack, _Best]:
    [training] = rows.stages()
    stack = rows.stack(training, layout)
    if rows.fits[0].stop is None:
        epochs = rows.recipe.max_epochs if stack.weights else 1
        for epoch in range(epochs):
            _epoch(stack, training, layout, epoch)
        stack.settle_on(stack.settled)
        last_epoch = torch.full((len(training.x),), epochs)
        return stack, _Best(last_epoch * math.nan, stack.weights, last_epoch)
    best = _train_until_stale(stack, training, rows.of([f.stop for f in rows.fits], "stop"), layout)
    stack.settle_on(best.weights)
    return stack, best


def _epoch(stack: Stack, rows: StackedRows, layout: Layout, done: int) -> None:
    recipe = stack.recipe
    if recipe.schedule == "cosine":
        share = (1 + math.cos(math.pi * done / recipe.max_epochs)) / 2
        stack.learning_rate = share * recipe.learning_rate
    for batch in rows.epoch(layout.batch, layout.negatives):
        stack.step(batch)


def _as_one(stack: Stack, rows: StackedRows, layout: Layout) -> Scores:
    """An ensemble is one critic: the mean of its members' scores."""
    scores = _score(stack, rows, layout.report_negatives)
    joint, product, baseline = (
        torch.unflatten(tensor, 0, (-1, stack.recipe.ensemble)).mean(1)
        for tensor in (scores.joint, scores.product, scores.baseline)
    )
    return Scores(joint, product, baseline)


def _stream(stack: Stack, stages: Sequence[StackedRows], layout: Layout) -> Tensor:
    readouts = [
        stack.variant.readout(stack.step(batch), stack.recipe).detach()
        for stage in stages
        for batch in stage.epoch(layout.batch, layout.negatives)
    ]
    return torch.stack(readouts, 1).cpu()


def _train_until_stale(stack: Stack, rows: StackedRows, stop: StackedRows, layout: Layout) -> _Best:
    recipe, variant = stack.recipe, stack.variant
    running = torch.arange(len(rows.x), device=rows.x.device)
    best_merit = torch.full_like(running, -math.inf, dtype=torch.float64)
    best_epoch = torch.zeros_like(running)
    # A fit whose held-out value is never a number keeps these NaNs, and so reports one.
    best = _Best(
        readout=torch.full_like(best_merit, math.nan),
        weights=[torch.full_like(weight, math.nan) for weight in stack.weights],
        last_epoch=torch.zeros_like(running),
    )
    for epoch in range(1, (recipe.max_epochs if stack.weights else 1) + 1):
        _epoch(stack, rows, layout, epoch - 1)
        scores = _score(stack, stop, layout.negatives)
        readout = variant.readout(scores, recipe)
        merit = -variant.training_loss(scores, recipe) if variant.stops_on_loss else readout

        improved = (merit > best_merit[running]).nonzero().squeeze(1)
        fits = running[improved]
        best_merit[fits], best_epoch[fits] = merit[improved], epoch
        best.readout[fits] = readout[improved]
        for kept, weight in zip(best.weights, stack.settled, strict=True):
            kept.index_copy_(0, fits, weight.detach().index_select(0, improved))
        best.last_epoch[running] = epoch

        going_on = (epoch - best_epoch[running] < recipe.patience).nonzero().squeeze(1)
        if len(going_on) == 0:
            break
        if len(going_on) < len(running):
            stack.keep(going_on)
            running, rows, stop = running[going_on], rows.keep(going_on), stop.keep(going_on)
    return best


@torch.no_grad()
def _score(stack: Stack, rows: StackedRows, negatives: int) -> Scores:
    """Scores are pooled over blocks before any logarithm is taken."""
    blocks = (stack.score(batch, stack.settled) for batch in rows.blocks(negatives))
    joint, product, baseline, _ = zip(*blocks, strict=True)
    return Scores(torch.cat(joint, 1), torch.cat(product, 1), torch.cat(baseline, 1))
