"""The training loops. In an epoch, a GPU gets one transfer and is waited for at most once."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from studyrun.estimators.estimator import Layout
from studyrun.estimators.time_limit import out_of_time
from studyrun.estimators.training.batches import StackedRows, send
from studyrun.estimators.training.graphs import Replayed
from studyrun.estimators.training.stack import Stack
from studyrun.estimators.training.stopping import Best, EarlyStopping

# These count activations: pairs × width, over the fits. Both are estimates, and were not timed.
# A step with more keeps a GPU busy for longer than the host takes to launch it.
_MOST_WORTH_CAPTURING = 2**26
# After dropping fits, a GPU must capture anew. That takes about as long as training on this many.
_COST_OF_DROPPING = {"cpu": 0, "cuda": 2**28}


def train_until_stale(stack: Stack, rows: StackedRows, stop: StackedRows, layout: Layout) -> Best:
    """Train each fit on its `rows` until it no longer improves on its held-out rows, `stop`."""
    device, recipe = rows.x.device, stack.recipe
    stopping = EarlyStopping(stack, len(rows.x), device)

    def draw() -> list[Tensor]:
        batches = rows.draw_batches(layout.batch, layout.negatives)
        return send([batches, stop.draw_partners(layout.negatives)], device)

    def judge(partners: Tensor) -> Tensor:
        return stopping.judge(stack.score_all(stop.blocks(layout.negatives, partners)))

    def prepare() -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        judging = _repeatable(judge, lambda: stopping.state, stack, rows, layout)
        return _stepper(stack, rows, layout), judging

    (batches, partners), (step, end_epoch), wasted = draw(), prepare(), 0
    for done in range(recipe.max_epochs if stack.weights else 1):
        stack.start_epoch(done)
        for batch in batches.unbind(1):
            step(batch)
        end_epoch(partners)
        batches, partners = draw()  # the next epoch's, while a GPU is still at work on this one
        going_on = stopping.running.cpu().nonzero().squeeze(1)
        if len(going_on) == 0 or out_of_time():
            break
        # Stopped fits stay until they have cost as much as dropping them would.
        wasted += (len(rows.x) - len(going_on)) * batches.shape[1] * _activations(stack, layout)
        if wasted > _COST_OF_DROPPING[device.type]:
            going_on = going_on.to(device)
            stack.keep(going_on)
            stopping.keep(going_on)
            rows, stop = rows.keep(going_on), stop.keep(going_on)
            batches, partners = batches[going_on], partners[going_on]
            (step, end_epoch), wasted = prepare(), 0
    return stopping.best


def train_for_fixed_epochs(stack: Stack, rows: StackedRows, layout: Layout) -> Best:
    """Train every fit for `max_epochs`. No rows are held out, so the read-outs are NaN."""
    epochs = stack.recipe.max_epochs if stack.weights else 1
    step = _stepper(stack, rows, layout)
    for done in range(epochs):
        stack.start_epoch(done)
        for batch in _an_epoch(rows, layout):
            step(batch)
        if out_of_time():
            break
    fits = len(rows.x)
    return Best(torch.full((fits,), math.nan), stack.settled, torch.full((fits,), epochs))


def stream(stack: Stack, stages: Sequence[StackedRows], layout: Layout) -> Tensor:
    """Make one pass over each stage. Returns (fits, steps) read-outs, each from before its step."""
    readouts = [readout for rows in stages for readout in _one_pass(stack, rows, layout)]
    return torch.stack(readouts, 1)


def _one_pass(stack: Stack, rows: StackedRows, layout: Layout) -> list[Tensor]:
    def step_and_read(drawn: Tensor) -> Tensor:
        scores, losses = stack.step(rows.batch(drawn, layout.negatives))
        with torch.no_grad():  # the loss is there for a replay to be checked on
            return torch.stack([stack.variant.readout(scores, stack.recipe), losses])

    step = _repeatable(step_and_read, lambda: stack.state, stack, rows, layout)
    return [step(batch)[0].clone() for batch in _an_epoch(rows, layout)]


def _an_epoch(rows: StackedRows, layout: Layout) -> Sequence[Tensor]:
    [batches] = send([rows.draw_batches(layout.batch, layout.negatives)], rows.x.device)
    return batches.unbind(1)


def _stepper(stack: Stack, rows: StackedRows, layout: Layout) -> Callable[[Tensor], Tensor]:
    def step(drawn: Tensor) -> Tensor:
        return stack.step(rows.batch(drawn, layout.negatives)).losses

    return _repeatable(step, lambda: stack.state, stack, rows, layout)


def _repeatable(
    function: Callable[[Tensor], Tensor],
    state: Callable[[], list[Tensor]],
    stack: Stack,
    rows: StackedRows,
    layout: Layout,
) -> Callable[[Tensor], Tensor]:
    """The function, replayed from a CUDA graph where that is the quicker way."""
    is_small = len(rows.x) * _activations(stack, layout) <= _MOST_WORTH_CAPTURING
    return Replayed(function, state) if rows.x.is_cuda and is_small else function


def _activations(stack: Stack, layout: Layout) -> int:
    """Those of one layer, for one fit in one step."""
    return int(layout.step_pairs * stack.recipe.width)
