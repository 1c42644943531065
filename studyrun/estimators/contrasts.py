"""A row's score against its negatives, from which a bound and an estimate follow."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from studyrun.estimators.training.readouts import OWN_WEIGHTS, contrast

_NEGLIGIBLE = 60.0  # nats below a sum's largest term: even in float64, such terms change nothing


def log_sum_exp(scores: Tensor) -> Tensor:
    """log Σ e^scores over the last axis, for critics whose scores may be far apart.

    Negligible terms are raised to a floor, since an exponential that underflows is slow.
    """
    return scores.clamp(min=scores.amax(-1, keepdim=True) - _NEGLIGIBLE).logsumexp(-1)


class Contrasts(NamedTuple):
    """Each row's score beside those of its negatives."""

    joint: Tensor  # (rows,), the critic T of each true pair
    log_sum: Tensor  # of e^T over each row's negatives
    negatives: int
    # Every critic allows this chance that a row's y has nothing to do with its x. Otherwise one
    # typo in a tight relation could cost any number of nats. The bound stays a bound.
    stray: float

    @classmethod
    def of(cls, blocks: Iterable[tuple[Tensor, Tensor]], negatives: int, rows: int) -> "Contrasts":
        """From each block's scores of its pairs, (rows,), and of its negatives, (rows, any)."""
        joint, log_sum = [], []
        for positives, others in blocks:
            joint.append(positives.to(torch.float64, copy=True))
            # Taken off first, since a huge score would swallow the logarithm of a count.
            log_sum.append(log_sum_exp(others - positives[:, None]) + joint[-1])
        return cls(torch.cat(joint), torch.cat(log_sum), negatives, 1 / rows)

    @property
    def bound(self) -> Tensor:
        """(rows,): the InfoNCE terms, whose mean is a lower bound."""
        return self._terms(OWN_WEIGHTS["infonce"])

    @property
    def midpoint(self) -> Tensor:
        """(rows,): terms with less bias than the bound, which may exceed the truth."""
        return self._terms(OWN_WEIGHTS["midpoint"])

    def _terms(self, own_weight: float) -> Tensor:
        terms = contrast(self.joint, self.log_sum, self.negatives, own_weight)
        return ((1 - self.stray) * terms.exp() + self.stray).log()
