"""Trying a user's variant on a few made-up scores, so that a mistake shows before any work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from studyrun.errors import UsageError
from studyrun.estimators.variants.base import Formula, Scores, Variant
from studyrun.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

_FITS, _ROWS, _NEGATIVES = 2, 5, 3  # all different, so that a wrong axis shows
_CONTRACT = (
    "It must be like formula(scores, recipe), and return a tensor of shape (fits,) from "
    "scores.joint of shape (fits, rows) and scores.product of shape (fits, rows, negatives)"
)


def check_contract(variant: Variant, recipe: Recipe) -> None:
    """Try a variant's formulas on made-up scores, and raise `UsageError` if one is faulty.

    Each must return one value for each fit. The one that is trained on must also have a gradient,
    and must not mix the fits.
    """
    scores = torch.arange(_FITS * _ROWS * (1 + _NEGATIVES), dtype=torch.float64).cos()
    scores = scores.view(_FITS, _ROWS, -1)
    formulas = {"update": variant.update, "loss": variant.loss, "readout": variant.readout}
    state = None
    for role, formula in formulas.items():
        if formula is None:
            continue
        subject = f"the {role} of the variant {variant.title!r}"
        tracked = scores.clone().requires_grad_()
        values = _tried(formula, tracked, state, recipe, subject)
        if role == "update":
            state = values.detach()
            continue
        trains = role == "loss" or variant.loss is None
        if trains and not values.requires_grad:
            raise UsageError(f"{subject} has no gradient. Compute it in torch, with no detach")
        [slopes] = torch.autograd.grad(values[0], tracked, allow_unused=True) if trains else [None]
        if slopes is not None and slopes[1:].nan_to_num().any():
            raise UsageError(f"{subject} mixes the fits of a stack. Never reduce over axis 0")


def _tried(
    formula: Formula, scores: Tensor, state: Tensor | None, recipe: Recipe, subject: str
) -> Tensor:
    joint = scores[..., 0]
    try:
        with torch.enable_grad():
            values = formula(Scores(joint, scores[..., 1:], 0 * joint, state), recipe)
    except Exception as error:
        raise UsageError(
            f"{subject} raised {type(error).__name__}: {error}. {_CONTRACT}"
        ) from error
    if not isinstance(values, torch.Tensor) or values.shape != (_FITS,):
        shape = tuple(values.shape) if isinstance(values, torch.Tensor) else None
        found = f"a {type(values).__name__}" if shape is None else f"the shape {shape}"
        raise UsageError(f"{subject} returned {found} for {_FITS} fits. {_CONTRACT}")
    return values
