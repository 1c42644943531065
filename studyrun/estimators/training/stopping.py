"""Early stopping for each fit of a stack, decided on the device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from studyrun.estimators.training.stack import Stack
from studyrun.estimators.variants import Scores


class Best(NamedTuple):
    """What each fit had at its best epoch, and how many epochs it trained for."""

    readout: Tensor
    weights: list[Tensor]
    epochs: Tensor


class EarlyStopping:
    """Keeps each fit's best epoch, until `patience` epochs in a row have not improved on it.

    A fit that has stopped may stay in the stack. Whatever it learns after that is ignored.
    """

    def __init__(self, stack: Stack, fits: int, device: torch.device) -> None:
        self._stack = stack
        self._fits = torch.arange(fits, device=device)  # those that the stack still holds
        self._merit = torch.full_like(self._fits, -math.inf, dtype=torch.float64)
        self._stale = torch.zeros_like(self._fits)
        self._epochs = torch.zeros_like(self._fits)
        # A fit whose held-out value is never a number keeps these NaNs, and so reports one.
        # Fits that did not improve write to a spare last row, so no shape depends on the values.
        self._spare = fits
        self._readout = self._merit.new_full((fits + 1,), math.nan)
        self._weights = [w.new_full((fits + 1, *w.shape[1:]), math.nan) for w in stack.weights]

    @property
    def running(self) -> Tensor:
        """For each fit in the stack, whether it is still to be trained."""
        running: Tensor = self._stale < self._stack.recipe.patience
        return running

    @property
    def best(self) -> Best:
        """The result so far of every fit, in the stack's first order."""
        return Best(self._readout[:-1], [kept[:-1] for kept in self._weights], self._epochs)

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that `judge` changes, always in place."""
        return [self._merit, self._stale, self._epochs, self._readout, *self._weights]

    @torch.no_grad()
    def judge(self, scores: Scores) -> Tensor:
        """End an epoch, given the scores of the held-out rows. Returns each fit's merit."""
        recipe, variant, running = self._stack.recipe, self._stack.variant, self.running
        readout = variant.readout(scores, recipe)
        merit = -variant.training_loss(scores, recipe) if variant.stops_on_loss else readout
        improved = running & (merit > self._merit)
        rows = self._fits.where(improved, self._spare)
        self._readout.index_copy_(0, rows, readout.double())
        for kept, weight in zip(self._weights, self._stack.settled, strict=True):
            kept.index_copy_(0, rows, weight)
        self._merit.copy_(merit.where(improved, self._merit))
        self._stale.add_(1).masked_fill_(improved, 0)
        self._epochs.index_add_(0, self._fits, running.long())
        return merit

    def keep(self, fits: Tensor) -> None:
        """Follow a stack that drops every fit but those whose indices are in `fits`."""
        self._fits, self._merit, self._stale = (
            self._fits[fits],
            self._merit[fits],
            self._stale[fits],
        )
