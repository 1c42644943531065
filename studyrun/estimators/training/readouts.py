"""Read-outs, the formulas from a critic's scores to an estimate, that can replace a variant's."""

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
    """Return each row's InfoNCE-style term, with a chosen weight on its own pair.

    The term is the true pair's score T⁺, minus the log of a weighted mean of e^T over the row's
    negatives and the true pair itself.

    Args:
        joint: The true pairs' scores, of shape (fits, rows).
        log_sum: log Σ e^T over each row's negatives, in the same shape.
        negatives: P, the number of negatives a row.
        own_weight: The true pair's weight. 1 gives InfoNCE, which is biased low by O(1/P). Near 0
            the bias is as much upward, and ½ cancels it.
    """
    normaliser = log_sum.logaddexp(joint + math.log(own_weight))
    return joint - normaliser + math.log(negatives + own_weight)


def row_terms(scores: Scores) -> Tensor:
    """Estimate each row's pointwise mutual information from a critic's scores.

    The result has shape (fits, rows). With negatives, any constant offset of the critic cancels.
    """
    if negatives := scores.product.shape[2]:
        return contrast(
            scores.joint, scores.product.logsumexp(2), negatives, OWN_WEIGHTS["infonce"]
        )
    return scores.joint - scores.baseline


def midpoint(scores: Scores, recipe: Recipe) -> Tensor:
    """Return each fit's estimate midway between InfoNCE and its leave-one-out form.

    The two have opposite biases, which cancel to first order.
    """
    log_sum, negatives = scores.product.logsumexp(2), scores.product.shape[2]
    return contrast(scores.joint, log_sum, negatives, OWN_WEIGHTS["midpoint"]).mean(1)


READOUTS: dict[str, Formula] = {"dv": donsker_varadhan, "infonce": infonce, "midpoint": midpoint}
