"""The rows of a stack of fits, cut into batches and given their negatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.parts import Batch
from studyrun.estimators.training.layout import BLOCK_PAIRS
from studyrun.tasks import Pairs, Task


@dataclass(frozen=True)
class StackedRows:
    """One split of the data, such as the training rows, for all the fits trained together."""

    x: Tensor  # (fits, rows, columns), the rows in random order
    y: Tensor
    task: Task
    shuffle: str
    rngs: Sequence[np.random.Generator]  # one a fit

    @staticmethod
    def tensors(fits: Sequence[Pairs], device: torch.device) -> tuple[Tensor, Tensor]:
        """Stack the fits' data into an x and a y tensor, each of shape (fits, rows, columns)."""
        x, y = (torch.from_numpy(np.stack(side)).to(device) for side in zip(*fits, strict=True))
        return x, y

    def keep(self, fits: Tensor) -> "StackedRows":
        """Return a copy that holds only the fits whose indices are in `fits`."""
        rngs = [self.rngs[fit] for fit in fits.tolist()]
        return replace(self, x=self.x[fits], y=self.y[fits], rngs=rngs)

    def epoch(self, size: int, negatives: int) -> Iterator[Batch]:
        """Shuffle the rows and yield batches of `size` rows, each row with its `negatives`.

        Rows that do not fill a batch are skipped. They differ from epoch to epoch.
        """
        fits, rows, _ = self.x.shape
        steps = rows // size
        order = np.stack([rng.permutation(rows)[: steps * size] for rng in self.rngs])
        flat = torch.from_numpy(order + rows * np.arange(fits)[:, None]).to(self.x.device)
        for step in flat.tensor_split(steps, dim=1):
            x, y = (side.flatten(0, 1).index_select(0, step.flatten()) for side in (self.x, self.y))
            yield self._paired(x.view(fits, size, -1), y.view(fits, size, -1), negatives)

    def blocks(self, negatives: int) -> Iterator[Batch]:
        """Yield every row once, in order, in batches small enough to score in memory."""
        rows = self.x.shape[1]
        negatives = min(negatives, rows - 1)
        count = min(-(-rows * (1 + negatives) // BLOCK_PAIRS), rows // (1 + negatives))
        for x, y in zip(self.x.tensor_split(count, 1), self.y.tensor_split(count, 1), strict=True):
            yield self._paired(x, y, negatives)

    def _paired(self, x: Tensor, y: Tensor, negatives: int) -> Batch:
        fits, rows, _ = x.shape
        if self.shuffle == "derangement":
            partners = _cyclic_partners(rows, negatives, x.device).expand(fits, -1, -1)
        else:
            drawn = np.tile(np.arange(rows), (fits, 1 + negatives, 1))
            for rng, of_fit in zip(self.rngs, drawn, strict=True):
                for column in of_fit[1:]:
                    rng.shuffle(column)
            partners = torch.from_numpy(drawn).to(x.device).mT
        return Batch(x, y, partners, self.task)


@lru_cache(maxsize=8)
def _cyclic_partners(rows: int, negatives: int, device: torch.device) -> Tensor:
    """Shifts of rows that are already in random order are derangements, and never repeat a pair."""
    shifts = torch.arange(1 + negatives, device=device)
    return (torch.arange(rows, device=device)[:, None] + shifts) % rows
