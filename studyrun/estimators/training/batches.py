"""The rows of a stack of fits, cut into batches and given their negatives.

Shuffles are drawn on the host, each fit's from its own generator. So a fit meets the same batches
in any stack and on any device.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from studyrun.estimators.parts import Batch
from studyrun.estimators.training.layout import BLOCK_PAIRS
from studyrun.estimators.training.scoring import cyclic_partners
from studyrun.tasks import Pairs, Task

Shuffles = NDArray[np.int64]


@dataclass(frozen=True)
class StackedRows:
    """One split of the data, such as the training rows, for all the fits trained together."""

    x: Tensor  # (fits, rows, columns), the rows in random order
    y: Tensor
    task: Task
    shuffle: str
    rngs: Sequence[np.random.Generator]  # one a fit
    _cyclic: dict[tuple[int, int], Tensor] = field(default_factory=dict)

    @staticmethod
    def tensors(fits: Sequence[Pairs], device: torch.device) -> tuple[Tensor, Tensor]:
        """Stack the fits' data into an x and a y tensor, each of shape (fits, rows, columns)."""
        x, y = (torch.from_numpy(np.stack(side)).to(device) for side in zip(*fits, strict=True))
        return x, y

    def keep(self, fits: Tensor) -> Self:
        """Return a copy that holds only the fits whose indices are in `fits`."""
        rngs = [self.rngs[fit] for fit in fits.tolist()]
        return replace(self, x=self.x[fits], y=self.y[fits], rngs=rngs)

    def draw_batches(self, size: int, negatives: int) -> Shuffles:
        """Shuffle the rows into an epoch's batches of `size` rows.

        Rows that do not fill a batch are skipped. They differ from epoch to epoch.

        Returns:
            (fits, steps, 1 + permutations, size): each batch's rows, and then the permutations
            of the batch that give its negatives. A derangement needs none.
        """
        fits, rows, _ = self.x.shape
        steps = rows // size
        drawn = np.empty((fits, steps, 1 + self._permutations(negatives), size), np.int64)
        orders, permutations = np.tile(np.arange(rows), (fits, 1)), drawn[:, :, 1:]
        permutations[:] = np.arange(size)
        _shuffle_each(orders, self.rngs)
        _shuffle_each(permutations, self.rngs)
        drawn[:, :, 0] = orders[:, : steps * size].reshape(fits, steps, size)
        return drawn

    def batch(self, drawn: Tensor, negatives: int) -> Batch:
        """Gather a batch. `drawn` is a step of `draw_batches`: (fits, 1 + permutations, size)."""
        fits, rows, _ = self.x.shape
        first_rows = torch.arange(0, fits * rows, rows, device=drawn.device)
        picked = (drawn[:, 0] + first_rows[:, None]).flatten()
        x, y = (
            side.flatten(0, 1).index_select(0, picked).view(fits, drawn.shape[-1], -1)
            for side in (self.x, self.y)
        )
        return self._paired(x, y, drawn[:, 1:], negatives)

    def draw_partners(self, negatives: int) -> Shuffles:
        """Draw the negatives that `blocks` needs, of shape (fits, permutations, rows)."""
        fits, rows, _ = self.x.shape
        drawn = np.empty((fits, self._permutations(min(negatives, rows - 1)), rows), np.int64)
        for block in np.array_split(drawn, self._block_count(negatives), -1):
            block[:] = np.arange(block.shape[-1])
            _shuffle_each(block, self.rngs)
        return drawn

    def blocks(self, negatives: int, drawn: Tensor | None = None) -> Iterator[Batch]:
        """Yield every row once, in order, in batches small enough to score in memory.

        `drawn` is from `draw_partners`. By default it is drawn now.
        """
        if drawn is None:
            [drawn] = send([self.draw_partners(negatives)], self.x.device)
        count, negatives = self._block_count(negatives), min(negatives, self.x.shape[1] - 1)
        x, y = self.x.tensor_split(count, 1), self.y.tensor_split(count, 1)
        for block in zip(x, y, drawn.tensor_split(count, 2), strict=True):
            yield self._paired(*block, negatives)

    def _block_count(self, negatives: int) -> int:
        rows = self.x.shape[1]
        partners = min(1 + negatives, rows)
        return min(-(-rows * partners // BLOCK_PAIRS), rows // partners)

    def _permutations(self, negatives: int) -> int:
        return negatives if self.shuffle == "permutation" else 0

    def _paired(self, x: Tensor, y: Tensor, permutations: Tensor, negatives: int) -> Batch:
        fits, rows, _ = x.shape
        if (rows, negatives) not in self._cyclic:
            self._cyclic[rows, negatives] = cyclic_partners(rows, negatives, x.device)
        partners = self._cyclic[rows, negatives].expand(fits, -1, -1)
        if self._permutations(negatives):
            partners = torch.cat([partners[..., :1], permutations.mT], -1)
        return Batch(x, y, partners, self.task)


def send(shuffles: Sequence[Shuffles], device: torch.device) -> list[Tensor]:
    """Move some shuffles to a device, in one transfer that the host does not wait for."""
    if device.type == "cpu":
        return [torch.from_numpy(drawn) for drawn in shuffles]
    sizes = [drawn.size for drawn in shuffles]
    packed = torch.empty(sum(sizes), dtype=torch.int64, pin_memory=device.type == "cuda")
    np.concatenate([drawn.ravel() for drawn in shuffles], out=packed.numpy())
    sent = torch.split(packed.to(device, non_blocking=True), sizes)
    return [flat.view(drawn.shape) for flat, drawn in zip(sent, shuffles, strict=True)]


def _shuffle_each(values: Shuffles, rngs: Sequence[np.random.Generator]) -> None:
    """Shuffle along the last axis, in place. The first axis is the fit."""
    if values.size:
        for rng, of_fit in zip(rngs, values, strict=True):
            rng.permuted(of_fit, axis=-1, out=of_fit)
