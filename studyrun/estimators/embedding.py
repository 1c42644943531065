"""A few coordinates for a side whose columns lie near a few dimensions.

Each is a function of that side alone, so it can lose information but never add any.
Points are (rows, columns), with the rows in random order.
"""

from typing import NamedTuple

import torch
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from studyrun.seeds import generator

# All chosen by trial.
MOST_COMPONENTS = 48
_CLEAR = 1.5  # times the largest variance that noise would give a component
_LEADING_SHARE = 0.25  # of the variance
_NEGLIGIBLE = 1e-9  # of the largest variance
_MOST_ROWS = 3000  # from which a chart is drawn
_MOST_DIMENSIONS = 8  # of a manifold. In more, a row's nearest neighbours are hardly near
_PATCHES, _PATCH_ROWS = 200, 30
_GAP = 6  # between a patch's variances along a manifold and across it
_CURVED = 10  # the variance across it: of all rows, over that of a patch
_NEIGHBOURS, _LANDMARKS = 12, 100
_LEAST_EXPLAINED = 0.9  # of the variance of Isomap's coordinates, by their smooth stand-ins
_WIDE_GAP = 2  # between the variances of two components in a row
_DECIDING_SHARE = 0.7  # of the variance, before that gap
_FEATURES = 600
_MOST_UNEXPLAINED = 0.7  # of the spread of components that are curves of others
_RIDGE = 1e-4


class Components(NamedTuple):
    """A side's principal components, the largest first, less any that only repeat the others.

    `leading` is how many stand out from the noise, if the side has many columns and those few
    hold much of its variance. Otherwise it is 0.
    """

    scores: Tensor  # (rows, components)
    leading: int


def principal_components(points: Tensor) -> Components:
    """Return the principal components of standardised points."""
    rows, columns = points.shape
    variances, axes = torch.linalg.eigh(points.T @ points / rows)
    variances, axes = variances.flip(0), axes.flip(1)
    scores = points @ axes[:, variances > _NEGLIGIBLE * variances[0]]
    if columns <= MOST_COMPONENTS:
        return Components(scores, 0)
    # Noise alone has no variance above this multiple of its mean (Marchenko and Pastur, 1967).
    rank = min(rows - 1, columns)
    edge = (1 + (rank / max(rows, columns)) ** 0.5) ** 2
    first, rest = variances[:rank].tensor_split([min(MOST_COMPONENTS, rank // 2)])
    leading = int((first > _CLEAR * edge * rest.mean().clamp(min=_NEGLIGIBLE)).sum())
    dominate = variances[:leading].sum() > _LEADING_SHARE * columns
    return Components(scores, leading if dominate else 0)


def chart(components: Components) -> Tensor | None:
    """Return coordinates on the curved manifold that a side lies near, or None if there is none."""
    scores = components.scores[:, :MOST_COMPONENTS]
    if scores.shape[1] < 2 or len(scores) < 2 * _PATCHES:
        return None
    unrolled = _unrolled(scores)
    return _deciding_components(scores) if unrolled is None else unrolled


def _unrolled(scores: Tensor) -> Tensor | None:
    """Isomap (Tenenbaum, de Silva and Langford, 2000) unrolls a manifold of a few dimensions.

    It is rough between neighbours, so this is the linear function of `scores` that is closest.
    """
    sample = scores[:_MOST_ROWS]
    dimension = _manifold_dimension(sample)
    unrolled = _isomap(sample, dimension) if dimension else None
    if unrolled is None:
        return None
    centred = sample - sample.mean(0)
    weights = _ridge_regression(centred, unrolled)
    explained = (centred @ weights).var(0) / unrolled.var(0)
    return scores @ weights if explained.min() > _LEAST_EXPLAINED else None


def _deciding_components(scores: Tensor) -> Tensor | None:
    """The components before the widest gap in variance, if the others are curves of those."""
    sample = scores[:_MOST_ROWS]
    variances = sample.var(0)
    gaps = variances[:-1] / variances[1:]
    dimension = int(gaps.argmax()) + 1
    if gaps.max() < _WIDE_GAP or variances[:dimension].sum() < _DECIDING_SHARE * variances.sum():
        return None
    first, rest = (sample / variances.sqrt()).tensor_split([dimension], 1)
    rest = rest[:, :dimension]
    # Random features (Rahimi and Recht, 2007). Odd and even curves both need them off centre.
    rng, count = generator("features"), min(_FEATURES, len(sample) // 4)
    slopes = torch.from_numpy(rng.standard_normal((dimension, count))) / dimension**0.5
    features = (first @ slopes + torch.from_numpy(rng.standard_normal(count))).tanh()
    cut = 3 * len(sample) // 4
    errors = rest[cut:] - features[cut:] @ _ridge_regression(features[:cut], rest[:cut])
    # By medians, since one far row can hold most of the variance.
    unexplained = errors.abs().median() / (rest - rest.median(0).values).abs().median()
    return scores[:, :dimension] if unexplained < _MOST_UNEXPLAINED else None


def _ridge_regression(predictors: Tensor, targets: Tensor) -> Tensor:
    gram = predictors.T @ predictors
    ridge = _RIDGE * gram.diagonal().max() * torch.eye(len(gram))
    weights: Tensor = torch.linalg.solve(gram + ridge, predictors.T @ targets)
    return weights


def _manifold_dimension(points: Tensor) -> int:
    """By local PCA (Fukunaga and Olsen, 1971). 0 if patches are not flat, or the whole is too."""
    nearest = torch.cdist(points[:_PATCHES], points).topk(_PATCH_ROWS, largest=False).indices
    patches = points[nearest] - points[nearest].mean(1, keepdim=True)
    local = torch.linalg.svdvals(patches).square().median(0).values / _PATCH_ROWS
    gaps = (local[:-1] / local[1:])[:_MOST_DIMENSIONS].nan_to_num(0, 0)
    for dimension in ((gaps > _GAP).nonzero().flatten() + 1).tolist():
        if points[:, dimension].var() > _CURVED * local[dimension]:
            return int(dimension)
    return 0


def _isomap(points: Tensor, dimension: int) -> Tensor | None:
    """With landmarks (de Silva and Tenenbaum, 2003). None if the points fall into clusters."""
    distances, nearest = torch.cdist(points, points).topk(_NEIGHBOURS, largest=False)
    starts = torch.arange(len(points) + 1) * _NEIGHBOURS
    graph = sparse.csr_array(
        (distances.flatten().numpy(), nearest.flatten().numpy(), starts.numpy()),
        shape=(len(points), len(points)),
    )
    paths = csgraph.dijkstra(graph, directed=False, indices=list(range(_LANDMARKS)))
    squares = torch.from_numpy(paths).square().T
    if not squares.isfinite().all():
        return None
    squares = squares - squares.mean(0)
    squares -= squares.mean(1, keepdim=True)
    left: Tensor = torch.linalg.svd(squares, full_matrices=False).U
    return left[:, :dimension]
