"""The inequalities that turn an information into a bound. docs/learners.md has the proofs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from studyrun.generalization.learner import Learner
from studyrun.tasks.base import Array


@dataclass(frozen=True)
class Reading:
    """What a bound is made of. Arrays run over the strata that it averages: indices, say."""

    information: Array | float  # in nats a training point
    moment: Array | float = math.nan  # E Δ², or for MI and ISMI the ghost loss's second moment
    training_loss: float = math.nan
    share: Array | float = 1.0  # each stratum's weight
    imbalance: Array | float = 0.0  # of `information`, what unequal counts of the two masks add

    @property
    def mean_information(self) -> float:
        return float(np.sum(self.share * self.information))

    def root(self, scale: Array | float, less: Array | float = 0.0) -> float:
        """The mean of √(2·scale·information). A negative estimate is read as 0."""
        information = np.maximum(self.information - less, 0.0)
        return float(np.sum(self.share * np.sqrt(2 * np.maximum(scale, 0.0) * information)))


@dataclass(frozen=True)
class Form:
    name: str
    assumption: str
    bound: Callable[[Reading], float]
    needs_moment: bool = False
    upper: bool = True  # whether it keeps an upper estimate of information one
    quotable: bool = True  # false where another form is never larger


SECOND_MOMENT = Form(
    "second moment",
    "the loss has a second moment",
    lambda reading: reading.root(reading.moment),
    needs_moment=True,
)


def in_range(learner: Learner, share: float = 1.0) -> Form:
    """The published forms. `share` is the part of the range that serves as σ."""
    scale = (share * learner.loss_width) ** 2
    return Form("range", _bounded(learner), lambda reading: reading.root(scale), quotable=False)


def authors_plug_in(learner: Learner) -> Form:
    """Harutyunyan et al. take the mask's distribution from the counts too, not as uniform."""
    scale = learner.loss_width**2
    return Form(
        "authors' plug-in",
        _bounded(learner),
        lambda reading: reading.root(scale, less=reading.imbalance),
        upper=False,
        quotable=False,
    )


def binary_kl(learner: Learner) -> Form:
    def bound(reading: Reading) -> float:
        training = (reading.training_loss - learner.loss_range[0]) / learner.loss_width
        return learner.loss_width * kl_gap(training, reading.mean_information)

    return Form("binary kl", _bounded(learner), bound)


def kl_gap(training: float, information: float) -> float:
    """The largest L − L̂ with kl(L̂ ‖ (L̂ + L)/2) ≤ information, for losses in [0, 1]."""
    training = min(max(training, 0.0), 1.0)

    def excess(gap: float) -> float:
        middle = min(training + gap / 2, 1.0)
        kl = special.rel_entr(training, middle) + special.rel_entr(1 - training, 1 - middle)
        return float(kl) - max(information, 0.0)

    if excess(1 - training) <= 0:
        return 1 - training
    return float(optimize.brentq(excess, 0, 1 - training))


def supersample_forms(learner: Learner, kl: bool) -> list[Form]:
    """The binary-kl form needs an information that sees both losses."""
    if not learner.bounded:
        return [SECOND_MOMENT]
    return [SECOND_MOMENT, in_range(learner), *[binary_kl(learner)] * kl]


def marginal_forms(learner: Learner, n: int) -> list[Form]:
    """Those for MI and ISMI, which must know something about the loss on a fresh point."""
    forms = []
    if learner.subgaussian:
        sigma = learner.subgaussian(n)
        assumption = f"the loss's lower tail is sub-Gaussian with σ = {sigma:.3g}"
        forms.append(Form("sub-Gaussian", assumption, lambda reading: reading.root(sigma**2)))
    if learner.bounded:
        forms.append(in_range(learner, share=0.5))
    if math.isfinite(least := learner.loss_range[0]):
        assumption = f"the loss is at least {least:g} and has a second moment"
        forms.append(replace(SECOND_MOMENT, assumption=assumption))
    return forms


def _bounded(learner: Learner) -> str:
    return "the loss is in [{:g}, {:g}]".format(*learner.loss_range)
