"""The bounds with a free critic, as unified by Poole et al."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from studyrun.estimators.knobs import Knob
from studyrun.estimators.variants.base import Kind, Scores, Variant, log_mean_exp
from studyrun.estimators.variants.baselines import Unnormalised
from studyrun.estimators.variants.mine import MINE, jensen_shannon_loss
from studyrun.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

# Bounds that contrast each row with its own negatives need many: a batch of 64 by default.
MANY_NEGATIVES = 63


def sampled_partition(scores: Scores, recipe: Recipe) -> Tensor:
    """mean T⁺ − mean log Z(y), with Z(y) taken from the row's negatives."""
    return (scores.joint - log_mean_exp(scores.product, (2,))).mean(1)


def tuba(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): 1 + mean (T⁺ − log a(y)) − mean e^T⁻ / a(y), with a baseline a (Poole et al., 2019)."""
    ratios = (scores.product - scores.baseline[..., None]).exp()
    return 1 + (scores.joint - scores.baseline).mean(1) - ratios.mean((1, 2))


def nwj(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): TUBA at a(y) = e (Nguyen, Wainwright and Jordan, 2010)."""
    return tuba(scores._replace(baseline=scores.baseline + 1), recipe)


def infonce(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): each row's T⁺ against itself and its negatives (van den Oord et al., 2018)."""
    candidates = torch.cat([scores.joint[..., None], scores.product], 2)
    return (scores.joint - log_mean_exp(candidates, (2,))).mean(1)


def infonce_ceiling(recipe: Recipe, negatives: int) -> float:
    """log(1 + P): a row's own score is among those that it is compared with."""
    return math.log(1 + negatives)


def interpolated(scores: Scores, recipe: Recipe) -> Tensor:
    """I_α, whose baseline mixes q(y) with the mean of e^f over P of the row's 1 + P candidates."""
    joint, product = scores.joint[..., None], scores.product
    log_alpha, log_rest = (
        math.log(p) if p else -math.inf for p in (recipe.alpha, 1 - recipe.alpha)
    )

    def log_baseline(log_sum: Tensor) -> Tensor:
        sampled = log_alpha + log_sum - math.log(product.shape[2])
        return sampled.logaddexp(log_rest + scores.baseline[..., None])

    # Sums that leave one negative out are built from both ends, as subtracting it would cancel.
    before = torch.cat([joint, product[..., :-1]], 2).logcumsumexp(2)
    after = product.flip(2).logcumsumexp(2).flip(2)
    all_but_one = torch.cat([before[..., :-1].logaddexp(after[..., 1:]), before[..., -1:]], 2)
    ratios = (product - log_baseline(after[..., :1])).exp()
    return 1 + (joint - log_baseline(all_but_one)).mean((1, 2)) - ratios.mean((1, 2))


def interpolated_ceiling(recipe: Recipe, negatives: int) -> float:
    """1 + log(P / α) (Poole et al., 2019)."""
    return 1 + math.log(negatives / recipe.alpha) if recipe.alpha else math.inf


DV = replace(MINE, title="DV")
# Maximising a sampled log Z(y) chases its upward bias without limit. InfoNCE has the same optimal
# critic, log p(y|x) + c(y), and no such bias.
UBA = Variant(
    "UBA",
    Kind.NEITHER,
    sampled_partition,
    lambda scores, recipe: -infonce(scores, recipe),
    stops_on_loss=True,
    negatives=MANY_NEGATIVES,
)
TUBA = Variant("TUBA", Kind.LOWER, tuba, baseline=Unnormalised)
NWJ = Variant("NWJ", Kind.LOWER, nwj)
# NWJ at T + 1 is TUBA at T with no baseline.
JS = Variant("JS", Kind.LOWER, tuba, jensen_shannon_loss)
INFONCE = Variant("InfoNCE", Kind.LOWER, infonce, ceiling=infonce_ceiling, negatives=MANY_NEGATIVES)
INTERPOLATED = Variant(
    "I_α",
    Kind.LOWER,
    interpolated,
    knobs=(Knob("alpha", 0.01, low=0, high=1),),
    ceiling=interpolated_ceiling,
    negatives=MANY_NEGATIVES,
    baseline=Unnormalised,
)
