"""The base of critics and baselines: the parts of an estimator that may have weights.

Shapes
    F  fits in the stack
    B  rows in the batch
    P  negatives a row
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from studyrun.estimators.training.networks import Mlp
from studyrun.lazy import torch
from studyrun.tasks import Need, Task
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Batch:
    x: Tensor  # (F, B, x columns)
    y: Tensor  # (F, B, y columns)
    # (F, B, 1 + P): the rows whose x meets each y. The first is the row itself.
    partners: Tensor
    task: Task

    def pick(self, per_row: Tensor) -> Tensor:
        """(F, B, columns) → (F, B, 1 + P, columns): each row's partners' values."""
        fits, rows, columns = per_row.shape
        first_row = rows * torch.arange(fits, device=per_row.device)[:, None, None]
        picked = per_row.flatten(0, 1).index_select(0, (self.partners + first_row).flatten())
        return picked.view(fits, rows, -1, columns)


@dataclass(frozen=True)
class Part(ABC):
    needs: ClassVar[frozenset[Need]] = frozenset()
    undecayed: ClassVar[int] = 0  # how many of its first weights are exempt from weight decay

    mlp: Mlp

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        """One fit's starting weights. The trainer stacks them along a new first axis."""
        return []

    def warm_start(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> None:
        """May adapt the stacked starting weights, in place, to the rows that will train them."""
        return

    @abstractmethod
    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        """A critic returns (F, B, 1 + P) scores, a baseline (F, B) logarithms."""
