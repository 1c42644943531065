"""Candidates that are mixtures: in each component, Gaussian columns beside independent labels.

Shapes
    F  folds
    K  components
    D  continuous columns of x and y together
    L  levels of all the labelled columns together
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds
from studyrun.estimators.sides import Side

# All chosen by trial.
MOST_CONTINUOUS = 24  # past this, full covariances cost more than they find
_MOST_LEVELS = 1024
_ROWS_A_COMPONENT = 20
_MOST_ITERATIONS = 60
_SETTLED = 4e-4  # nats a row, an iteration
# Each component is shrunk as if it held this many more rows, spread like the average component.
_PRIOR_ROWS = 2.0
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class _Mixture:
    log_weights: Tensor  # (K,)
    means: Tensor  # (K, D)
    covariances: Tensor  # (K, D, D)
    log_chances: Tensor  # (K, L)


def mixtures(
    x: Side, y: Side, view: str, folds: Folds, most: int, rng: np.random.Generator
) -> Iterator[Candidate]:
    """With 2, 4, 8, … and at most `most` components, of the sides in that view.

    Each is fitted by EM (Dempster, Laird and Rubin, 1977), from a start by k-means++ (Arthur and
    Vassilvitskii, 2007).
    """
    u, v = (torch.cat([s.view(view, s.continuous), s.labels], 1) for s in (x, y))
    counts = [int(side.continuous.sum()) for side in (x, y)]
    if sum(counts) > MOST_CONTINUOUS or sum(x.levels + y.levels) > _MOST_LEVELS:
        return
    (of_x, x_labels), (of_y, y_labels) = (
        _parts(side, values[: folds.fitted]) for side, values in ((x, u), (y, v))
    )
    points, labels = torch.cat([of_x, of_y], 1), torch.cat([x_labels, y_labels], 1)
    origins = np.r_[x.origins[x.continuous], x.origins[~x.continuous]]
    training, components = folds.training(), 2
    while components <= min(most, training.shape[1] // _ROWS_A_COMPONENT):
        fitted = _fit(points, labels, training, components, rng)
        critics = [partial(_scores, mixture, x, y) for mixture in fitted]
        ladder = f"clusters of {view}"
        yield Candidate(f"{components} {ladder}", u, v, critics, origins, components, ladder=ladder)
        components *= 2


def _parts(side: Side, values: Tensor) -> tuple[Tensor, Tensor]:
    points, labels = values.tensor_split([int(side.continuous.sum())], -1)
    return points, side.indicators(labels).double()


def _fit(
    points: Tensor, labels: Tensor, training: Tensor, components: int, rng: np.random.Generator
) -> list[_Mixture]:
    """EM for all folds at once. A log-density is linear in these statistics, so each step is
    two matrix products."""
    rows, columns = points.shape
    first, second = torch.triu_indices(columns, columns)
    ones = points.new_ones(rows, 1)
    statistics = torch.cat([ones, points, points[:, first] * points[:, second], labels], 1)
    sizes = [1, columns, len(first), labels.shape[1]]
    trains = torch.zeros(len(training), 1, rows).scatter_(2, training[:, None], 1.0)
    shares = _seeded(torch.cat([points, 2 * labels], 1).float(), training, components, rng) * trains
    single, likelihood = statistics.float(), -np.inf
    for _ in range(_MOST_ITERATIONS):
        totals, sums, products, counts = torch.split((shares @ single).double(), sizes, -1)
        means = sums / totals.clamp(min=1e-6)
        scatter = means.new_zeros(*means.shape, columns)
        scatter[..., first, second] = scatter[..., second, first] = products
        scatter -= sums[..., None] * means[..., None, :]
        usual = scatter.sum(1, keepdim=True) / training.shape[1]
        prior = _PRIOR_ROWS + columns / 2
        covariances = (scatter + prior * usual) / (totals[..., None] + prior)
        rounding = _LEAST_VARIANCE * (1 + means.square().sum(-1))
        covariances += rounding[..., None, None] * torch.eye(columns)
        log_chances = ((counts + labels.mean(0) + 1e-9) / (totals + 1)).log()
        log_weights = (totals + 1e-3).log()

        precisions, log_determinants = _inverse(covariances)
        linear = (precisions @ means[..., None]).squeeze(-1)
        constant = log_weights - 0.5 * (log_determinants + (linear * means).sum(-1))[..., None]
        quadratic = precisions[..., first, second] * torch.where(first == second, -0.5, -1.0)
        logits = torch.cat([constant, linear, quadratic, log_chances], -1).float() @ single.T
        largest = logits.amax(1, keepdim=True)
        # Clamped, since denormal numbers would slow the next product many times over.
        shares = logits.sub_(largest).clamp_(min=-30).exp_()
        summed = shares.sum(1, keepdim=True)
        shares *= trains / summed
        before, likelihood = likelihood, float(((largest + summed.log()) * trains).mean())
        if abs(likelihood - before) < _SETTLED:
            break
    fitted = zip(log_weights.squeeze(-1), means, covariances, log_chances, strict=True)
    return [_Mixture(*parameters) for parameters in fitted]


def _inverse(covariances: Tensor) -> tuple[Tensor, Tensor]:
    root = torch.linalg.cholesky_ex(covariances).L
    return root.cholesky_inverse(), 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)


def _seeded(points: Tensor, training: Tensor, components: int, rng: np.random.Generator) -> Tensor:
    """(F, K, rows): each row goes to the nearest of K training rows, drawn as k-means++ does."""
    folds = torch.arange(len(training))
    chances, distances = torch.ones(training.shape), []
    for _ in range(components):
        race = torch.from_numpy(rng.standard_exponential(training.shape, np.float32))
        centres = points[training[folds, (chances / race).argmax(1)]]
        distances.append(torch.cdist(centres, points))
        nearest = distances[-1].gather(1, training).square()
        chances = nearest if len(distances) == 1 else chances.minimum(nearest)
    nearest = torch.stack(distances, 1).min(1, keepdim=True).indices
    return torch.zeros(len(training), components, len(points)).scatter_(1, nearest, 1.0)


def _scores(mixture: _Mixture, x_side: Side, y_side: Side, x: Tensor, y: Tensor) -> Tensor:
    """log p(y|x), up to a constant: the sum over k of p(k|x)·p(y|x, k)."""
    (x, x_labels), (y, y_labels) = _parts(x_side, x), _parts(y_side, y)
    columns = x.shape[-1]
    of_x, of_y = mixture.log_chances.tensor_split([x_labels.shape[-1]], 1)
    x_means, y_means = mixture.means[:, None].tensor_split([columns], 2)
    root = torch.linalg.cholesky_ex(mixture.covariances).L
    inverse = torch.linalg.solve_triangular(
        root, torch.eye(root.shape[-1]).to(root), upper=False
    ).mT
    log_scales = root.diagonal(dim1=1, dim2=2).log()[:, None]

    # Whitened, y's residual given x is the sum of a part from each side.
    white, from_x = ((x[..., None, :, :] - x_means) @ inverse[:, :columns]).tensor_split(
        [columns], -1
    )
    from_y = (y[..., None, :, :] - y_means) @ inverse[:, columns:, columns:]
    component = mixture.log_weights[:, None] + of_x @ x_labels.mT
    component = component - (0.5 * white.square() + log_scales[..., :columns]).sum(-1)
    x_term = component.log_softmax(-2) - 0.5 * from_x.square().sum(-1)
    y_term = of_y @ y_labels.mT - (0.5 * from_y.square() + log_scales[..., columns:]).sum(-1)
    g = torch.cat([-from_x, x_term[..., None], torch.ones_like(x_term)[..., None]], -1).float()
    h = torch.cat([from_y, torch.ones_like(y_term)[..., None], y_term[..., None]], -1).float()
    scores = h @ g.mT
    largest = scores.amax(-3, keepdim=True)
    return scores.sub_(largest).clamp_(min=-30).exp_().sum(-3).log_().add_(largest.squeeze(-3))
