"""Numbers that may differ between the fits of a stack, so that several recipes can share one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from studyrun.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

# They change no shape. Only the optimiser and the shipped formulas are ready for a tensor of them.
PER_FIT_KNOBS = ("clip", "penalty", "learning_rate", "weight_decay")


class _StackedRecipe:
    def __init__(self, shared: Recipe, differing: dict[str, Tensor]) -> None:
        self._shared = shared
        vars(self).update(differing)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)


def stacked_recipe(recipes: Sequence[Recipe], device: torch.device) -> Recipe:
    """Return one recipe for a stack, given each fit's own.

    They may differ only in `PER_FIT_KNOBS`. A knob that differs reads as a tensor of shape (fits,).
    """
    values = {knob: [recipe[knob] for recipe in recipes] for knob in PER_FIT_KNOBS}
    differing = {
        knob: torch.tensor(each, dtype=torch.float64, device=device)
        for knob, each in values.items()
        if len(set(each)) > 1
    }
    return cast("Recipe", _StackedRecipe(recipes[0], differing)) if differing else recipes[0]


def along_fits(value: float | Tensor, like: Tensor) -> Any:
    """Shape a knob's value so that it broadcasts against a tensor whose first axis is the fit."""
    if isinstance(value, torch.Tensor) and value.ndim:
        return value.view(-1, *[1] * (like.ndim - 1))
    return value
