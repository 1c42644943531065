"""What `studyrun.rank` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from studyrun.errors import UsageError, require
from studyrun.estimation.ranking.table import ADDED, AMOUNTS
from studyrun.outputs import save
from studyrun.reporting.blocks import Table
from studyrun.reporting.display import Displayed, Summary
from studyrun.reporting.numbers import counted, format_number, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_FORMATS = ("png", "pdf", "svg")
_MOST_SHOWN = 40  # rows of the table
_MOST_NAMED = 60  # columns of a heat map
_FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True, repr=False)
class Ranking(Displayed):
    """Columns, or pairs of them, by their information. It displays as its first rows.

    Attributes:
        table: A row for each, the most informative first. docs/ranking.md lists its columns.
        names: Of all the columns, in the order given.
        unit: "nats" or "bits".
        warnings: Notes on how the rows and columns were read.
    """

    table: pd.DataFrame
    names: tuple[str, ...]
    unit: str
    warnings: list[str]

    @property
    def matrix(self) -> pd.DataFrame:
        """The information of every pair of columns. Its diagonal is NaN."""
        return pd.DataFrame(self._square("information"), self.names, self.names)

    def heat_map(self, path: str | Path) -> None:
        """Write every pair's equivalent correlation as a figure: a .png, .pdf or .svg file."""
        from studyrun.reporting.drawing import figure_files

        path, correlations = Path(path), self._square("correlation")
        kind = path.suffix.lower().removeprefix(".")
        require(kind in FIGURE_FORMATS, "a heat map's file", ".png, .pdf or .svg", path.name)
        correlations[self._square("q_value") > _FALSE_DISCOVERIES] = 0

        def draw(panels: list[Axes]) -> None:
            [axes] = panels
            image = axes.imshow(correlations, "Blues", vmin=0, vmax=1, interpolation="nearest")
            label = f"equivalent correlation, or 0 where q > {_FALSE_DISCOVERIES:g}"
            axes.figure.colorbar(image, ax=axes, label=label, shrink=0.7)
            axes.grid(False)
            axes.set_facecolor("lightgrey")  # it shows where there is no value
            if len(self.names) <= _MOST_NAMED:
                axes.set_xticks(range(len(self.names)), self.names, rotation=90)
                axes.set_yticks(range(len(self.names)), self.names)

        save(path, figure_files(draw, [kind], row_inches=8)[kind])

    def _square(self, what: str) -> Any:
        if "other" not in self.table:
            raise UsageError("a matrix needs all pairs of columns. Rank them with no target")
        places = {name: place for place, name in enumerate(self.names)}
        one, other = (self.table[side].map(places) for side in ("column", "other"))
        square = np.full((len(places), len(places)), np.nan)
        square[one, other] = square[other, one] = self.table[what]
        return square

    def summary(self) -> Summary:
        """The first rows of its table, and any warnings."""
        table = self.table.head(_MOST_SHOWN)
        shown: dict[str, Sequence[str]] = {
            side: list(table[side]) for side in ("column", "other") if side in table
        }
        words = len(shown)
        shown[f"{self.unit} (95% interval)"] = _with_intervals(table[AMOUNTS])
        if "added" in table:
            shown["adds to those above"] = _with_intervals(table[ADDED])
        shown["correlation"] = ["–" if math.isnan(r) else f"{r:.2f}" for r in table["correlation"]]
        shown["q"] = ["< 0.001" if q < 1e-3 else format_number(q) for q in table["q_value"]]
        if self.table["empty"].any():
            shown["empty rows"] = [f"{count:,}" for count in table["empty"]]
        found = int((self.table["q_value"] <= _FALSE_DISCOVERIES).sum())
        caption = (
            f"{found:,} of {counted(len(self.table), 'pair' if words > 1 else 'column')} have q ≤ "
            f"{_FALSE_DISCOVERIES:g}. On average, at most {_FALSE_DISCOVERIES:.0%} of those are "
            "false discoveries. “Correlation” is that of two Gaussians with as much information."
        )
        if "added" in table:
            adding = list(self.table["column"][self.table["added_low"] > 0])
            caption = (
                f"Shown to add to those above them: {listing(adding) or 'none'}. The order ends at "
                f"the first column that is not, and “–” marks the rest. Taken alone, {caption}"
            )
        if len(table) < len(self.table):
            caption = f"The first {len(table)} are shown. {caption}"
        rows = list(map(list, zip(*shown.values(), strict=True)))
        return [Table(list(shown), rows, caption, tuple(range(words))), *self.warnings]


def _with_intervals(amounts: pd.DataFrame) -> list[str]:
    return [
        "–" if math.isnan(value) else f"{value:.3f} ({low:.3f} to {high:.3f})".replace("inf", "∞")
        for value, low, high in amounts.to_numpy()
    ]
