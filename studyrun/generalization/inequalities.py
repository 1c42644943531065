"""The inequalities that turn an information into a bound. docs/learners.md has the proofs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from studyrun.generalization.learner import Learner
from studyrun.tasks.base import Array


@dataclass(frozen=True)
class BoundTerms:
    """The information and the loss statistics from which a bound is computed.

    An array has one value for each stratum: each value of what is conditioned on, such as an index.

    Attributes:
        information: In nats a training point.
        moment: E Δ² for Δ the difference in loss. For MI and ISMI, a fresh loss's second moment.
        training_loss: The mean loss on training points.
        share: Each stratum's weight.
        imbalance: The part of `information` that comes from unequal counts of the two masks.
    """

    information: Array | float
    moment: Array | float = math.nan
    training_loss: float = math.nan
    share: Array | float = 1.0
    imbalance: Array | float = 0.0

    @property
    def mean_information(self) -> float:
        """The information, averaged over the strata."""
        return float(np.sum(self.share * self.information))

    def root(self, scale: Array | float, less: Array | float = 0.0) -> float:
        """Average √(2·scale·(information − less)) over strata, with negative terms read as 0."""
        information = np.maximum(self.information - less, 0.0)
        return float(np.sum(self.share * np.sqrt(2 * np.maximum(scale, 0.0) * information)))


@dataclass(frozen=True)
class Form:
    """An inequality that bounds the expected gap by an information.

    Attributes:
        name: What the report calls it.
        assumption: What it needs of the loss, in words.
        bound: Computes it.
        needs_moment: Whether it reads the terms' `moment`.
        upper: Whether an upper estimate of the information gives an upper estimate of the bound.
        quotable: False if it certifies nothing, or if another form is never larger.
    """

    name: str
    assumption: str
    bound: Callable[[BoundTerms], float]
    needs_moment: bool = False
    upper: bool = True
    quotable: bool = True

    def full_name(self, family: str, forms: "list[Form]") -> str:
        """Name a bound "family, form", or just "family" if this is the first of `forms`."""
        return family if self is forms[0] else f"{family}, {self.name}"


SECOND_MOMENT = Form(
    "second moment",
    "the loss has a second moment",
    lambda terms: terms.root(terms.moment),
    needs_moment=True,
)


def in_range(learner: Learner, share: float = 1.0) -> Form:
    """Build the published inequality for a bounded loss, gap ≤ √(2σ²·information).

    σ is `share` times the width of the loss's range.
    """
    scale = (share * learner.loss_width) ** 2
    return Form("range", _bounded(learner), lambda terms: terms.root(scale), quotable=False)


def authors_plug_in(learner: Learner) -> Form:
    """Build the f-CMI bound as Harutyunyan et al. (2021) estimate it.

    They use the mask's empirical distribution, and not its known uniform one, so the result is not
    an upper estimate.
    """
    scale = learner.loss_width**2
    return Form(
        "authors' plug-in",
        _bounded(learner),
        lambda terms: terms.root(scale, less=terms.imbalance),
        upper=False,
        quotable=False,
    )


def binary_kl(learner: Learner) -> Form:
    """Build the binary-KL inequality of Hellström and Durisi (2022), for a bounded loss.

    It is tighter than `in_range` where the training loss is small.
    """

    def bound(terms: BoundTerms) -> float:
        training = (terms.training_loss - learner.loss_range[0]) / learner.loss_width
        return learner.loss_width * kl_gap(training, terms.mean_information)

    return Form("binary kl", _bounded(learner), bound)


def kl_gap(training: float, information: float) -> float:
    """Invert the binary-KL inequality: return the largest gap that `information` allows.

    That is the largest L − L̂ with kl(L̂ ‖ (L̂ + L)/2) ≤ `information`. L̂ is the `training` loss,
    L is the population loss, and both are in [0, 1].

    Example:
        >>> round(kl_gap(training=0.0, information=0.1), 3)
        0.19
    """
    training = min(max(training, 0.0), 1.0)

    def excess(gap: float) -> float:
        middle = min(training + gap / 2, 1.0)
        kl = special.rel_entr(training, middle) + special.rel_entr(1 - training, 1 - middle)
        return float(kl) - max(information, 0.0)

    if excess(1 - training) <= 0:
        return 1 - training
    return float(optimize.brentq(excess, 0, 1 - training))


def supersample_forms(learner: Learner, kl: bool) -> list[Form]:
    """List the inequalities that turn this learner's CMI-type information into a bound.

    `kl` adds the binary-KL form for a bounded loss. Set it only if the information is about
    something that determines both losses of a pair, and not just their difference.
    """
    if not learner.bounded:
        return [SECOND_MOMENT]
    forms = [SECOND_MOMENT, in_range(learner)]
    return [*forms, binary_kl(learner)] if kl else forms


def marginal_forms(learner: Learner, n: int) -> list[Form]:
    """List the inequalities that turn this learner's MI or ISMI at `n` points into a bound.

    Each needs a declared property of the loss on a fresh point, so the list may be empty.
    """
    forms = []
    if learner.subgaussian:
        sigma = learner.subgaussian(n)
        assumption = f"the loss's lower tail is sub-Gaussian with σ = {sigma:.3g}"
        forms.append(Form("sub-Gaussian", assumption, lambda terms: terms.root(sigma**2)))
    if learner.bounded:
        forms.append(in_range(learner, share=0.5))
    if math.isfinite(least := learner.loss_range[0]):
        assumption = f"the loss is at least {least:g} and has a second moment"
        forms.append(replace(SECOND_MOMENT, assumption=assumption))
    return forms


def _bounded(learner: Learner) -> str:
    return "the loss is in [{:g}, {:g}]".format(*learner.loss_range)
