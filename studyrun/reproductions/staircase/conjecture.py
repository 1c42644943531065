"""Is f = log p(y|x), q = p(y) the optimal critic of I_α, as Granados's slides conjecture?

I_α is the interpolated bound of Poole et al. (2019).
On a small discrete distribution the bound's expectation is a finite sum over y, its x and the
negatives. So it can be maximised exactly, through the same formula that the trainer uses.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize, special

from studyrun.estimators.recipe import Recipe
from studyrun.estimators.training.knobs import variant_of
from studyrun.estimators.variants import Scores
from studyrun.lazy import torch
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor

# p(x, y), with x down the rows.
DISTRIBUTIONS = {
    "binary, 10% flipped": np.array([[0.45, 0.05], [0.05, 0.45]]),
    "ternary, skewed": np.array([[0.5, 0.05, 0.05], [0.02, 0.25, 0.03], [0.01, 0.01, 0.08]]),
}
ALPHAS = (0.0, 0.01, 0.5, 0.99, 1.0)
SAMPLES = (2, 4)  # K, the number of x that the baseline averages over
TOLERANCE = 1e-9  # nats. The optimiser cannot resolve a smaller gain


@dataclass(frozen=True)
class ConjectureTest:
    """One test of the conjecture: I_α at the `conjectured` critic and at the `best` one found.

    Both are exact expectations in nats, as is `truth`, the true MI. `samples` is K.
    """

    distribution: str
    samples: int
    alpha: float
    truth: float
    conjectured: float
    best: float

    @property
    def optimal(self) -> bool:
        """Whether no critic did better than the conjectured one."""
        return self.best - self.conjectured < TOLERANCE


def comparisons() -> list[ConjectureTest]:
    """Test the conjecture for every combination of `DISTRIBUTIONS`, `SAMPLES` and `ALPHAS`."""
    return [compare(*case) for case in product(DISTRIBUTIONS, SAMPLES, ALPHAS)]


def compare(distribution: str, samples: int, alpha: float) -> ConjectureTest:
    """Maximise I_α from the conjectured critic, on one of `DISTRIBUTIONS` with K = `samples`."""
    joint = DISTRIBUTIONS[distribution]
    independent = np.outer(joint.sum(1), joint.sum(0))
    recipe = Recipe(variant="i-alpha", alpha=alpha)

    def loss(critic: Array) -> tuple[float, Array]:
        scores = torch.tensor(critic.reshape(joint.shape), requires_grad=True)
        value = -expected_readout(recipe, joint, scores, negatives=samples)
        return value.item(), torch.autograd.grad(value, scores)[0].numpy().ravel()

    # Only e^f / q matters, so fixing q = 1 loses nothing and the conjecture becomes f = PMI.
    conjectured = np.log(joint / independent).ravel()
    best = optimize.minimize(loss, conjectured, jac=True, method="BFGS", options={"gtol": 1e-9})
    truth = float(special.rel_entr(joint, independent).sum())
    return ConjectureTest(
        distribution, samples, alpha, truth, -loss(conjectured)[0], -float(best.fun)
    )


def expected_readout(recipe: Recipe, joint: Array, critic: Tensor, negatives: int) -> Tensor:
    """Compute the exact expectation of a variant's MI estimate on a discrete distribution.

    The estimate (its read-out) must be a mean over rows. The result is a differentiable scalar.

    Args:
        recipe: Its variant gives the read-out.
        joint: (values of x, values of y): p(x, y).
        critic: The score of each pair, in the same shape.
        negatives: How many independent x meet each y, beside the one that was drawn with it.
    """
    outcomes = np.array(
        list(product(range(joint.shape[1]), *[range(len(joint))] * (1 + negatives)))
    )
    y, x = outcomes[:, :1], outcomes[:, 1:]
    chance = joint[x[:, 0], y[:, 0]] * joint.sum(1)[x[:, 1:]].prod(1)
    scores = critic[x, y][:, None]
    batch = Scores(scores[..., 0], scores[..., 1:], torch.zeros_like(scores[..., 0]))
    return variant_of(recipe).readout(batch, recipe) @ torch.from_numpy(chance)
