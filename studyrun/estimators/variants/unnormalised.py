"""The variational bounds whose critic need not be a density, as unified by Poole et al.

T⁺ is the critic's score on a true pair, and T⁻ on each of a row's P mismatched pairs (negatives).
Each bound returns one value for each fit in the stack.
"""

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
    """Return the unnormalised Barber–Agakov estimate, mean T⁺ − mean log Z(y).

    The partition function Z(y) is estimated by the mean of e^T⁻ over the row's negatives.
    """
    return (scores.joint - log_mean_exp(scores.product, (2,))).mean(1)


def tuba(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the tractable unnormalised Barber–Agakov (TUBA) bound (Poole et al., 2019).

    It is 1 + mean (T⁺ − log a(y)) − mean e^T⁻ / a(y), where log a(y) is `scores.baseline`.
    """
    ratios = (scores.product - scores.baseline[..., None]).exp()
    return 1 + (scores.joint - scores.baseline).mean(1) - ratios.mean((1, 2))


def nwj(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the bound of Nguyen, Wainwright and Jordan (2010), which is TUBA with a(y) = e."""
    return tuba(scores._replace(baseline=scores.baseline + 1), recipe)


def infonce(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the InfoNCE bound (van den Oord et al., 2018).

    It is the mean over rows of T⁺ − log mean e^T, where T runs over the true pair and its
    negatives.
    """
    candidates = torch.cat([scores.joint[..., None], scores.product], 2)
    return candidates.log_softmax(2)[..., 0].mean(1) + math.log(candidates.shape[2])


def infonce_ceiling(recipe: Recipe, negatives: int) -> float:
    """Return the largest value that InfoNCE can take, log(1 + negatives)."""
    return math.log(1 + negatives)


def interpolated(scores: Scores, recipe: Recipe) -> Tensor:
    """Return the bound I_α, which interpolates between TUBA and InfoNCE (Poole et al., 2019).

    Its baseline mixes a learned q(y), with weight 1 − α, and the mean of e^T over P of the row's 1
    + P pairs, with weight α.
    """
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
    """Return the largest value that I_α can take, 1 + log(negatives / α)."""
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
