"""The Gaussian mean's expected gap under squared loss, and its bounds from each information.

A bound holds only for the true information, or an upper estimate of it. From a lower estimate
the same formula certifies nothing, and a negative one is read as 0.
"""

import numpy as np
from numpy.typing import ArrayLike

from studyrun.tasks import GaussianMean
from studyrun.tasks.base import Array


def gap(task: GaussianMean) -> float:
    """The exact expected gap, 2σ²/N, whatever the learner's noise."""
    return 2 * task.sigma**2 / task.n


def printed_bound(task: GaussianMean, information: ArrayLike) -> Array:
    """Compute the paper's bound on the gap, exactly as printed, from `information` in nats.

    `information` is the task's `quantity`, and may be an array of any shape.

    These are equations (7), (8) and (10) of Viana et al., "Neural Estimation of
    Information-Theoretic Generalization Bounds". The last, for CMI, is not a valid bound.
    """
    per_point = np.maximum(information, 0.0) / (1 if task.quantity == "ismi" else task.n)
    return np.asarray(2 * _population_loss(task) * np.sqrt(per_point))


def sound_cmi_bound(task: GaussianMean, information: ArrayLike) -> Array:
    """Compute a valid CMI bound on the gap, √(2·E[Δ²]·I/N), in place of the printed one.

    `information` is I = I(W; R | S±) in nats, and may be an array of any shape.
    """
    per_point = np.maximum(information, 0.0) / task.n
    return np.asarray(np.sqrt(2 * loss_difference_moment(task) * per_point))


def loss_difference_moment(task: GaussianMean) -> float:
    """Return E[Δ²], for Δ the loss on a held-out point minus that on its training partner."""
    ghost = _population_loss(task)
    train = ghost - gap(task)
    return 3 * ghost**2 + 3 * train**2 - 2 * ghost * train - 4 * task.noise**4


def _population_loss(task: GaussianMean) -> float:
    return (1 + 1 / task.n) * task.sigma**2 + task.noise**2
