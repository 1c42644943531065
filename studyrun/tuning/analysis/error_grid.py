"""The error to expect at any N and M, from a rule's confirmation at several of each."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from studyrun.reporting.numbers import Interval
from studyrun.tasks.cell import cell_key
from studyrun.tuning.analysis.accuracy import CellResult

_SIZES = ("n", "samples")


@dataclass(frozen=True)
class ErrorGrid:
    """A recipe's results on one task, at every combination of some N and some M.

    Attributes:
        settings: Those that its cells share.
        cells: Each result, by (N, M).
        others: The recipe's results on any other tasks.
    """

    settings: dict[str, Any]
    cells: dict[tuple[int, int], CellResult]
    others: list[CellResult]

    @classmethod
    def among(cls, results: Sequence[CellResult]) -> ErrorGrid | None:
        """Find the task that was run at the most sizes. None unless they fill a grid over M."""
        [(commonest, _)] = Counter(cell_key(_family(r)) for r in results).most_common(1)
        within = [r for r in results if cell_key(_family(r)) == commonest]
        if not all(result.nmse and "n" in result.cell for result in within):
            return None
        cells = {(r.cell["n"], r.cell["samples"]): r for r in within}
        grid = cls(_family(within[0]), cells, [r for r in results if r not in within])
        is_full = len(cells) == len(grid.sizes) * len(grid.budgets)
        return grid if is_full and len(grid.budgets) > 1 else None

    @property
    def sizes(self) -> list[int]:
        """Its values of N, in order."""
        return sorted({n for n, _ in self.cells})

    @property
    def budgets(self) -> list[int]:
        """Its values of M, in order."""
        return sorted({samples for _, samples in self.cells})

    def nmse(self, n: int, samples: int) -> Interval:
        """Interpolate the nMSE and its interval's ends, all on log scales.

        Past the grid's edge, it is that of the edge.
        """
        rows = [[self.cells[size, m].nmse for m in self.budgets] for size in self.sizes]
        logs = np.log([[astuple(interval) for interval in row if interval] for row in rows])
        by_n = log_weights(n, self.sizes) @ logs.transpose(2, 0, 1)
        return Interval(*(by_n @ log_weights(samples, self.budgets))).exp()


def _family(result: CellResult) -> dict[str, Any]:
    return {key: value for key, value in result.cell.items() if key not in _SIZES}


def log_weights(size: int, sizes: Sequence[int]) -> np.ndarray:
    """Return the weight of each of some sorted `sizes`, to interpolate linearly in log size."""
    return np.array([np.interp(math.log(size), np.log(sizes), unit) for unit in np.eye(len(sizes))])
