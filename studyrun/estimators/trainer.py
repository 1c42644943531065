"""The one trainer: it fits a stack, stops each fit on its own, and reads out the estimates."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from studyrun.estimators.batches import StackedRows
from studyrun.estimators.layout import Layout
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.stack import Stack
from studyrun.estimators.variants import Scores
from studyrun.seeds import generator
from studyrun.tasks import Pairs, Task


@dataclass(frozen=True)
class Fit:
    """One critic's data and seed. `protocols.Split` says what a missing part means."""

    seed: int
    train: Sequence[Pairs]  # one for each of the task's stages
    stop: Pairs | None = None
    report: Pairs | None = None


@dataclass(frozen=True)
class Fitted:
    estimate: float
    epochs: int
    trace: list[float] = field(default_factory=list)  # each batch's read-out, for a stream


class _Best(NamedTuple):
    """What each fit had at its best epoch, and the epoch at which it stopped."""

    readout: Tensor
    weights: list[Tensor]
    last_epoch: Tensor


def train(
    fits: Sequence[Fit], task: Task, recipe: Recipe, layout: Layout, device: torch.device
) -> list[Fitted]:
    def stacked(part: Iterable[Pairs | None], purpose: str, task: Task = task) -> StackedRows:
        x, y = StackedRows.tensors([pairs for pairs in part if pairs], device)
        rngs = [generator(fit.seed, purpose) for fit in fits]
        return StackedRows(x, y, task, recipe.shuffle, rngs)

    stages = [
        stacked([fit.train[index] for fit in fits], f"train {index}", stage)
        for index, stage in enumerate(task.stages())
    ]
    stack = Stack(recipe, stages[0].x, stages[0].y, [generator(f.seed, "weights") for f in fits])
    if fits[0].stop is None:
        traces = _stream(stack, stages, layout)
        return [Fitted(trace.mean().item(), len(stages), trace.tolist()) for trace in traces]

    best = _train_until_stale(stack, stages[0], stacked([f.stop for f in fits], "stop"), layout)
    estimates = best.readout
    if fits[0].report is not None:
        stack.weights = best.weights
        report = stacked([fit.report for fit in fits], "report")
        estimates = stack.variant.readout(_score(stack, report, layout.report_negatives), recipe)
    return [Fitted(*fit) for fit in zip(estimates.tolist(), best.last_epoch.tolist(), strict=True)]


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
        for batch in rows.epoch(layout.batch, layout.negatives):
            stack.step(batch)
        scores = _score(stack, stop, layout.negatives)
        readout = variant.readout(scores, recipe)
        merit = -variant.training_loss(scores, recipe) if variant.stops_on_loss else readout

        improved = (merit > best_merit[running]).nonzero().squeeze(1)
        fits = running[improved]
        best_merit[fits], best_epoch[fits] = merit[improved], epoch
        best.readout[fits] = readout[improved]
        for kept, weight in zip(best.weights, stack.weights, strict=True):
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
    joint, product, baseline, _ = zip(*map(stack.score, rows.blocks(negatives)), strict=True)
    return Scores(torch.cat(joint, 1), torch.cat(product, 1), torch.cat(baseline, 1))
