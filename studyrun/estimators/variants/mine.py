"""MINE and its variants, as compared by Viana et al.

T⁺ is the critic's score on a true pair, and T⁻ on a mismatched pair. Each function returns one
value for each fit in the stack.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from studyrun.estimators.knobs import Knob
from studyrun.estimators.training.per_fit import along_fits
from studyrun.estimators.variants.base import Kind, Scores, Variant, log_mean_exp
from studyrun.lazy import torch
from studyrun.settings import POSITIVE, number

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

# τ and λ have the values of Viana et al.
CLIP = Knob("clip", 2.0, rule=POSITIVE)
CLIP_MARGIN = Knob("clip_margin", None, rule=POSITIVE)
PENALTY = Knob("penalty", 0.25, rule=POSITIVE)
DECAY = Knob("decay", 0.99, rule=number("between 0 and 1", lambda value: 0 < value < 1))


def donsker_varadhan(scores: Scores, recipe: Recipe) -> Tensor:
    """Return MINE's Donsker–Varadhan bound, mean T⁺ − log mean e^T⁻ (Belghazi et al., 2018)."""
    return scores.joint.mean(1) - log_mean_exp(scores.product)


def log_moving_average(scores: Scores, recipe: Recipe) -> Tensor:
    """Update MINE's moving average of mean e^T⁻ with this batch, and return its logarithm.

    `scores.state` is the previous value, or None at the first step (Belghazi et al., 2018).
    """
    current = log_mean_exp(scores.product)
    if scores.state is None:
        return current
    return (scores.state + math.log(recipe.decay)).logaddexp(current + math.log1p(-recipe.decay))


def moving_average_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Return MINE's bias-corrected loss.

    Its gradient is that of minus the Donsker–Varadhan bound, with the moving average of e^T⁻ in the
    denominator in place of the batch's mean.
    """
    assert scores.state is not None
    return (log_mean_exp(scores.product) - scores.state).exp() - scores.joint.mean(1)


def clipped_donsker_varadhan(scores: Scores, recipe: Recipe) -> Tensor:
    """Return SMILE's estimate: Donsker–Varadhan with T⁻ clipped to ±`recipe.clip`.

    It is from Song and Ermon (2020), who call the clip τ.
    """
    return _clipped(scores, recipe.clip)


def smile(scores: Scores, recipe: Recipe) -> Tensor:
    """Return SMILE's estimate from a classifier's logits, with a fixed τ or one that adapts.

    With `recipe.clip_margin`, τ lies that far above a pilot estimate: the true pairs' mean logit.
    """
    if recipe.clip_margin is None:
        return _clipped(scores, recipe.clip)
    return _clipped(scores, scores.joint.mean(1).clamp(min=0) + recipe.clip_margin)


def _clipped(scores: Scores, clip: float | Tensor) -> Tensor:
    limit = along_fits(clip, scores.product)
    return scores.joint.mean(1) - log_mean_exp(scores.product.clamp(-limit, limit))


def jensen_shannon_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the logistic loss of telling true from mismatched pairs, weighted equally."""
    softplus = torch.nn.functional.softplus
    loss: Tensor = softplus(-scores.joint).mean(1) + softplus(scores.product).mean((1, 2))
    return loss


def drift_penalty(scores: Scores, recipe: Recipe) -> Tensor:
    """Return ReMINE's regulariser, `recipe.penalty` · (log mean e^T⁻)² (Choi and Lee, 2022).

    It stops the scores from drifting by a constant, which Donsker–Varadhan leaves free.
    """
    return log_mean_exp(scores.product).square().mul(recipe.penalty)


def remine_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Return ReMINE's loss: `drift_penalty` minus Donsker–Varadhan (Choi and Lee, 2022)."""
    return drift_penalty(scores, recipe) - donsker_varadhan(scores, recipe)


def smile_remine_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the loss of SMILE+ReMINE: `drift_penalty` minus SMILE's estimate (Viana et al.)."""
    return drift_penalty(scores, recipe) - clipped_donsker_varadhan(scores, recipe)


def mean_joint_logit(scores: Scores, recipe: Recipe) -> Tensor:
    """Return DEMI's estimate: the classifier's mean logit on the true pairs.

    The loss weights both classes equally, so no correction for the class prior is needed.
    """
    return scores.joint.mean(1)


MINE = Variant("MINE", Kind.LOWER, donsker_varadhan)
MINE_EMA = Variant(
    "MINE-EMA",
    Kind.LOWER,
    donsker_varadhan,
    moving_average_loss,
    update=log_moving_average,
    knobs=(DECAY,),
)
SMILE = Variant(
    "SMILE",
    Kind.NEITHER,
    smile,
    jensen_shannon_loss,
    stops_on_loss=True,
    knobs=(replace(CLIP, only_if={"clip_margin": lambda margin: margin is None}), CLIP_MARGIN),
    readout_knobs=("clip", "clip_margin"),
)
REMINE = Variant("ReMINE", Kind.LOWER, donsker_varadhan, remine_loss, knobs=(PENALTY,))
SMILE_REMINE = Variant(
    "SMILE+ReMINE",
    Kind.NEITHER,
    clipped_donsker_varadhan,
    smile_remine_loss,
    stops_on_loss=True,
    knobs=(CLIP, PENALTY),
)
DEMI = Variant("DEMI", Kind.NEITHER, mean_joint_logit, jensen_shannon_loss, stops_on_loss=True)
