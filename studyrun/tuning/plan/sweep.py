"""A sweep: one knob's values, with every other knob held at a recipe's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from studyrun.errors import UsageError
from studyrun.estimators.recipe import KNOBS, Recipe
from studyrun.tasks.cell import Cell

WINNER = "winner"  # in place of a recipe's name: the best that the regime's search found


@dataclass(frozen=True)
class Sweep:
    """One `[[sweep]]` of a study file, for one regime, centre and group of cells.

    Attributes:
        knob, values: What varies.
        around: The recipe at its centre: `WINNER`, or a shipped recipe's name.
        fixed: Changes to that recipe which hold for all the values, such as a variant with a clip.
        by: What sets it apart from the entry's other sweeps besides M, to show an interaction.
        cells: Those over which its errors are averaged.
    """

    knob: str
    values: list[Any]
    around: str
    fixed: dict[str, Any]
    by: dict[str, Any]
    cells: list[Cell]

    @property
    def part_names(self) -> list[str]:
        """The names of the estimators, variants and critics that it brings in."""
        given = [*self.fixed.items(), *((self.knob, value) for value in self.values)]
        return [value for knob, value in given if knob in KNOBS and KNOBS[knob].parts]

    def recipe(self, centre: Recipe, value: Any, more: Mapping[str, Any] = {}) -> Recipe:
        """Return the recipe for one value, with `more` changes after it.

        Raises `UsageError` if the knob has no effect on it, or it cannot run on the cells.
        """
        recipe = centre.replace(**self.fixed).varied(self.knob, value)
        for knob, other in more.items():
            recipe = recipe.varied(knob, other)
        for cell in self.cells:
            if self.knob not in recipe.to_dict_on(cell.task):
                raise UsageError(f"{self.knob} has no effect on [{cell.key}]")
            recipe.lay_out(cell)
        return recipe


def in_order(values: Iterable[Any]) -> list[Any]:
    """Return the different values: numbers in rising order, then names as they were given."""
    return sorted(dict.fromkeys(values), key=lambda v: (1, 0) if isinstance(v, str) else (0, v))
