"""The bounds whose critic is a normalised density, fitted or known."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from studyrun.estimators.critics import Decoder, TrueConditional
from studyrun.estimators.variants.base import Kind, Scores, Variant
from studyrun.estimators.variants.baselines import KnownEntropy, MarginalX, MarginalY
from studyrun.estimators.variants.unnormalised import (
    INFONCE,
    MANY_NEGATIVES,
    sampled_partition,
    tuba,
)

if TYPE_CHECKING:
    from torch import Tensor

    from studyrun.estimators.recipe import Recipe


def log_density_ratio(scores: Scores, recipe: Recipe) -> Tensor:
    """Return each fit's mean of log conditional − log marginal (Barber and Agakov, 2003)."""
    return (scores.joint - scores.baseline).mean(1)


def negative_log_likelihood(scores: Scores, recipe: Recipe) -> Tensor:
    """Return each fit's negative log-likelihood of the conditional plus the marginal model.

    A density that is known, and not fitted, only adds a constant.
    """
    return -(scores.joint + scores.baseline).mean(1)


BARBER_AGAKOV = Variant(
    "Barber–Agakov",
    Kind.LOWER,
    log_density_ratio,
    negative_log_likelihood,
    stops_on_loss=True,
    negatives=0,
    critic=Decoder,
    baseline=KnownEntropy,
)
ENTROPY_DIFFERENCE = replace(
    BARBER_AGAKOV, title="Difference of entropies", kind=Kind.NEITHER, baseline=MarginalX
)
VARIATIONAL_UPPER = replace(
    BARBER_AGAKOV,
    title="Variational upper",
    kind=Kind.UPPER,
    critic=TrueConditional,
    baseline=MarginalY,
)
LEAVE_ONE_OUT = Variant(
    "Leave-one-out",
    Kind.UPPER,
    sampled_partition,
    negatives=MANY_NEGATIVES,
    critic=TrueConditional,
)
INFONCE_TRUE = replace(INFONCE, title="InfoNCE, true conditional", critic=TrueConditional)
# Likelihood has the bound's own optimum, q(y) = p(y), without its exponential gradients.
NWJ_TRUE = replace(
    VARIATIONAL_UPPER, title="NWJ, true conditional", kind=Kind.LOWER, readout=tuba, negatives=1
)
