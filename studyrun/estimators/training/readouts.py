"""Read-outs that a recipe may put in place of its variant's. They need only a free critic."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from studyrun.estimators.variants.base import Formula, Scores
from studyrun.estimators.variants.mine import donsker_varadhan
from studyrun.estimators.variants.unnormalised import infonce

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe

OWN_WEIGHTS = {"infonce": 1.0, "midpoint": 0.5}


def contrast(joint: Tensor, log_sum: Tensor, negatives: int, own_weight: float) -> Tensor:
    """Each row's score against the mean of e^T over its negatives and, with a weight, itself.

    A weight of 1 is InfoNCE, which runs low by O(1/P). 0 runs high by as much, and ½ cancels it.
    """
    normaliser = log_sum.logaddexp(joint + math.log(own_weight))
    return joint - normaliser + math.log(negatives + own_weight)


def row_terms(scores: Scores) -> Tensor:
    """About each row's PMI, whatever offset the critic has."""
    if negatives := scores.product.shape[2]:
        return contrast(
            scores.joint, scores.product.logsumexp(2), negatives, OWN_WEIGHTS["infonce"]
        )
    return scores.joint - scores.baseline


def midpoint(scores: Scores, recipe: Recipe) -> Tensor:
    """(F,): halfway between InfoNCE and its leave-one-out form, whose biases are opposite."""
    log_sum, negatives = scores.product.logsumexp(2), scores.product.shape[2]
    return contrast(scores.joint, log_sum, negatives, OWN_WEIGHTS["midpoint"]).mean(1)


READOUTS: dict[str, Formula] = {"dv": donsker_varadhan, "infonce": infonce, "midpoint": midpoint}
