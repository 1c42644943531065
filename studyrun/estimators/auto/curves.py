"""The candidate in which one side is a curve of the other, plus Gaussian noise.

The curve is additive: a straight line in every column, and in the columns that bend either a
penalised spline (Eilers and Marx, 1996) or a shrunken mean for each value.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from studyrun.estimators.auto.folds import VALUES_A_BLOCK, Candidate, Folds
from studyrun.estimators.auto.local import Codes, telling_columns
from studyrun.estimators.auto.sides import VIEWS, Side
from studyrun.estimators.preprocessing import normal_scores
from studyrun.tasks.base import Array

_MOST_TARGETS = 8
_MOST_STRAIGHT = 32  # columns. Of a wider side, only those that bend are used
_MOST_BENT = 3
_MOST_KNOTS = 600
_ROWS_A_KNOT = 4
_SPLINE_PENALTIES = np.logspace(-3, 6, 13).tolist()
_LABEL_PENALTIES = np.logspace(-3, 2, 8).tolist()
_RIDGE = 1e-6
_MOST_CENTRES = 1024  # of the mixture that stands for the targets' marginal density
_MARGINAL_PAIRS = 300_000_000


class _Term(NamedTuple):
    design: sparse.csr_array  # (rows, coefficients)
    penalty: sparse.csr_array  # (coefficients, coefficients)


def curves(x: Side, y: Side, folds: Folds) -> Iterator[Candidate]:
    """Of y along x and of x along y, where a straight line clearly misses something."""
    for source, target in ((x, y), (y, x)):
        if not 0 < target.continuous.sum() <= _MOST_TARGETS:
            continue
        if not (bent := _bent_columns(source, target, folds.fitted)):
            continue
        choices = [_terms(source, column, folds) for column in bent]
        for view in VIEWS:
            targets = target.view(view, target.continuous).numpy()
            straight = _straight(source, view, bent)
            fits = [
                _fit(straight, choices, targets, rows.numpy(), folds.validation_rows)
                for rows in folds.training()
            ]
            yield _candidate(fits, targets, view, folds, x.origins, x_is_target=target is x)


def _bent_columns(source: Side, target: Side, rows: int) -> list[int]:
    line = _straight(source, "ranks", [])[:rows]
    targets = target.view("ranks", target.continuous)[:rows].numpy()
    residuals = targets - line @ np.linalg.lstsq(line, targets)[0]
    return telling_columns(source, normal_scores(residuals))[:_MOST_BENT]


def _straight(source: Side, view: str, bent: list[int]) -> Array:
    columns = np.flatnonzero(~source.nominal).tolist()
    if len(columns) > _MOST_STRAIGHT:
        columns = bent
    return np.c_[np.ones(len(source.ranks)), source.view(view)[:, columns].numpy()]


def _terms(source: Side, column: int, folds: Folds) -> list[list[_Term]]:
    """The ways in which a column may enter: for each design, its terms from loose to stiff."""
    from scipy.interpolate import BSpline  # slow to import, and seldom needed

    ranks, ways = source.ranks[:, column], []
    if source.repeats[column] or source.nominal[column]:
        codes = np.unique(ranks, return_inverse=True)[1]
        identity: sparse.csr_array = sparse.csr_array(sparse.eye_array(codes.max() + 1))
        design: sparse.csr_array = sparse.csr_array(  # type: ignore[assignment]
            (np.ones(len(codes)), (np.arange(len(codes)), codes))
        )
        ways.append([_Term(design, identity * weight) for weight in _LABEL_PENALTIES])
    if not source.nominal[column]:
        count = min(_MOST_KNOTS, folds.fitted // _ROWS_A_KNOT)
        knots = np.arange(-3, count + 4) / count
        design = BSpline.design_matrix((ranks + 1) / (2 * len(ranks)), knots, 3)
        bends = sparse.diags_array(
            [1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(count + 1, count + 3)
        )
        roughness = (bends.T @ bends).tocsr()
        ways.append([_Term(design, roughness * weight) for weight in _SPLINE_PENALTIES])
    return ways


def _fit(
    straight: Array, choices: list[list[list[_Term]]], targets: Array, rows: Codes, validation: int
) -> tuple[Array, Array]:
    """The curve at every row, and the noise's covariance, from the training `rows`.

    Each bent column in turn takes the term that best predicts the last `validation` of them.
    """
    learn, check = rows[:-validation], rows[-validation:]
    no_penalty = sparse.csr_array(np.zeros((straight.shape[1], straight.shape[1])))
    chosen = [_Term(sparse.csr_array(straight), no_penalty)]
    for ways in choices:
        tried = []
        for terms in ways:
            design = _design([*chosen, terms[0]])
            regression, checked = _Regression(design[learn], targets[learn]), design[check]
            for term in terms:
                errors = targets[check] - checked @ regression.solve([*chosen, term])
                tried.append((np.log(errors.var(0) + _RIDGE).sum(), term, errors))
        _, best, new_errors = min(tried, key=lambda trial: trial[0])
        chosen.append(best)
    design = _design(chosen)
    curve = design @ _Regression(design[rows], targets[rows]).solve(chosen)
    # The rows that were fitted understate the noise, and a fit to fewer rows overstates it.
    scatters = [e.T @ e / len(e) for e in (new_errors, (targets - curve)[rows])]
    return curve, np.mean(scatters, 0) + _RIDGE * np.eye(targets.shape[1])


def _design(terms: list[_Term]) -> sparse.csr_array:
    design: sparse.csr_array = sparse.hstack([term.design for term in terms], format="csr")
    return design


class _Regression:
    """Least squares on one design, under any penalty."""

    def __init__(self, design: sparse.csr_array, targets: Array) -> None:
        self._gram = design.T @ design + _RIDGE * sparse.eye_array(design.shape[1])
        self._moments = design.T @ targets

    def solve(self, terms: list[_Term]) -> Array:
        penalty = sparse.block_diag([term.penalty for term in terms])
        # Positive definite, so no pivoting is needed, and the factors stay sparse.
        factors = splu((self._gram + penalty).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        return np.asarray(factors.solve(self._moments))


def _candidate(
    fits: list[tuple[Array, Array]],
    targets: Array,
    view: str,
    folds: Folds,
    x_origins: Codes,
    x_is_target: bool,
) -> Candidate:
    """Both sides hold, for each fold, points in whose units the noise is white.

    Each x also holds an offset. A row's y is contrasted with other values of x, so a critic may
    drop log p(y) but not log p(x).
    """
    xs, ys = [], []
    for (curve, covariance), rows in zip(fits, folds.training(), strict=True):
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        means, points = torch.from_numpy(curve @ whitener), torch.from_numpy(targets @ whitener)
        offsets = -_log_marginal(points, means[rows]) if x_is_target else torch.zeros(len(points))
        xs.append(torch.column_stack([points if x_is_target else means, offsets]))
        ys.append(means if x_is_target else points)
    critics = [partial(_scores, fold, folds.count) for fold in range(folds.count)]
    name = f"curve of {view} {'x' if x_is_target else 'y'}"
    return Candidate(name, torch.cat(xs, 1), torch.cat(ys, 1), critics, x_origins[:1])


def _log_marginal(points: Tensor, means: Tensor) -> Tensor:
    """Up to a constant: the noise's density about the curve, averaged over training rows."""
    count = min(_MOST_CENTRES, max(_MOST_CENTRES // 4, _MARGINAL_PAIRS // len(points)))
    # Evenly spaced along the first target, the centres leave fewer gaps than a random draw would.
    centres = means[means[:, 0].argsort()][:: math.ceil(len(means) / count)]
    blocks = torch.split(points, VALUES_A_BLOCK // len(centres))
    return torch.cat([_log_kernel(block, centres).logsumexp(1) for block in blocks])


def _log_kernel(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first, second).square_().mul_(-0.5)


def _scores(fold: int, count: int, x: Tensor, y: Tensor) -> Tensor:
    x, y = x.tensor_split(count, -1)[fold], y.tensor_split(count, -1)[fold]
    return _log_kernel(y, x[:, :-1]).add_(x[:, -1])
