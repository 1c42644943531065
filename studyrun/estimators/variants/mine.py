"""MINE and its variants, as compared by Viana et al."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from studyrun.estimators.knobs import Knob
from studyrun.estimators.variants.base import Kind, Scores, Variant, log_mean_exp
from studyrun.lazy import torch
from studyrun.settings import POSITIVE, number

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

# τ and λ have the values of Viana et al.
CLIP = Knob("clip", 2.0, rule=POSITIVE)
PENALTY = Knob("penalty", 0.25, rule=POSITIVE)
DECAY = Knob("decay", 0.99, rule=number("between 0 and 1", lambda value: 0 < value < 1))


def donsker_varadhan(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): mean T⁺ − log mean e^T⁻, the bound of MINE (Belghazi et al., 2018)."""
    return scores.joint.mean(1) - log_mean_exp(scores.product)


def log_moving_average(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): the log of a moving average of mean e^T⁻ over steps (Belghazi et al., 2018)."""
    current = log_mean_exp(scores.product)
    if scores.state is None:
        return current
    return (scores.state + math.log(recipe.decay)).logaddexp(current + math.log1p(-recipe.decay))


def moving_average_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Its gradient is DV's, with the moving average in the denominator."""
    assert scores.state is not None
    return (log_mean_exp(scores.product) - scores.state).exp() - scores.joint.mean(1)


def clipped_donsker_varadhan(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): Donsker–Varadhan with T⁻ clipped to ±τ, which is SMILE (Song and Ermon, 2020)."""
    return scores.joint.mean(1) - log_mean_exp(scores.product.clamp(-recipe.clip, recipe.clip))


def jensen_shannon_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """Cross-entropy of joint against product pairs, the two classes weighted equally."""
    softplus = torch.nn.functional.softplus
    loss: Tensor = softplus(-scores.joint).mean(1) + softplus(scores.product).mean((1, 2))
    return loss


def drift_penalty(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): λ (log mean e^T⁻)², which pins the critic's free offset (Choi and Lee, 2022)."""
    return float(recipe.penalty) * log_mean_exp(scores.product).square()


def remine_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): minus Donsker–Varadhan, plus the drift penalty (Choi and Lee, 2022)."""
    return drift_penalty(scores, recipe) - donsker_varadhan(scores, recipe)


def smile_remine_loss(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): minus SMILE's read-out, plus the drift penalty (Viana et al.)."""
    return drift_penalty(scores, recipe) - clipped_donsker_varadhan(scores, recipe)


def mean_joint_logit(scores: Scores, recipe: Recipe) -> Tensor:
    """The loss weights both classes equally, so the prior's logit is 0 at any P."""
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
    clipped_donsker_varadhan,
    jensen_shannon_loss,
    stops_on_loss=True,
    knobs=(CLIP,),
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
