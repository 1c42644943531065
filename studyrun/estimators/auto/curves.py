"""The candidate in which one side is a curve of the other, plus Gaussian noise.

The curve is additive: a straight line in every column, and in the columns that bend either a
penalised spline (Eilers and Marx, 1996) or a shrunken mean for each value. Where the noise's
size has fine structure, its logarithm is such a curve too. A surface of several columns is a kernel
ridge regression. The grids and limits were chosen by trial.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from torch import Tensor

from studyrun.estimators.auto.folds import VALUES_A_BLOCK, Candidate, Folds
from studyrun.estimators.auto.local import Codes, telling_columns
from studyrun.estimators.auto.penalised import Term, predictions
from studyrun.estimators.contrasts import log_sum_exp
from studyrun.estimators.preprocessing import normal_scores
from studyrun.estimators.sides import VIEWS, Side
from studyrun.tasks.base import Array

_MOST_TARGETS = 8
_MOST_STRAIGHT = 32  # columns. Of a wider side, only those that bend are used
_MOST_BENT = 3
_MOST_KNOTS = 600
_LATER_KNOTS = 100  # two splines make a dense system, whose cost grows as the cube of its size
_ROWS_A_KNOT = 4
_SPLINE_PENALTIES = np.logspace(-3, 6, 13).tolist()
_LABEL_PENALTIES = np.logspace(-3, 2, 8).tolist()
_RIDGE = 1e-6
_MOST_CENTRES = 1024  # of the mixture that stands for the targets' marginal density
_MARGINAL_PAIRS = 300_000_000
_SLOW_WAVES = 6  # of a column's ranks. Mixtures and networks follow what is as smooth as these
_DEGREE = 4
_SCORING_STEPS = 2
_LARGEST_SQUARE = 9  # in variances, so that one outlier cannot set a stretch's spread
_MOST_SURFACE_ROWS = 2000
_SURFACE_WIDTHS = (1.5, 3, 6)  # in typical distances between nearest neighbours
_SURFACE_RIDGE = 0.1


class _Curve(NamedTuple):
    """One fold's model of the targets, at every row."""

    means: Array  # (rows, targets)
    covariance: Array  # (targets, targets), of the noise
    log_variances: Array | float = 0.0  # (rows, 1): of a factor on that covariance


def curves(x: Side, y: Side, folds: Folds) -> Iterator[Candidate]:
    """Of y along x and of x along y, where a straight line clearly misses something."""
    training, fitted = folds.training().numpy(), slice(folds.fitted)
    for source, target in ((x, y), (y, x)):
        if not 0 < target.continuous.sum() <= _MOST_TARGETS:
            continue
        line = _straight(source, "ranks", [])[fitted]
        scores = target.view("ranks", target.continuous)[fitted].numpy()
        residuals = _residuals(line, scores)
        bent = telling_columns(source, normal_scores(residuals))
        # Another column that follows the same bends would hide them from the residuals.
        bent = list(dict.fromkeys(bent + _fine_columns(source, scores)))[:_MOST_BENT]
        spreading = [] if bent else _spreading_columns(source, residuals)
        choices = _choices(source, bent, folds)
        for view in VIEWS if bent or spreading else ():
            targets = target.view(view, target.continuous).numpy()
            straight = _straight(source, view, bent)
            fits = [
                _fit(straight, choices, targets, rows, folds.validation_rows) for rows in training
            ]
            if bent:
                yield _candidate(f"curve of {view}", fits, targets, folds, x, target)
                spreading = _spreading_columns(source, (targets - fits[0].means)[fitted])
            if spreading:
                spreads = _choices(source, spreading, folds)
                fits = [
                    _with_spread(fit, spreads, targets, rows, folds.validation_rows)
                    for fit, rows in zip(fits, training, strict=True)
                ]
                yield _candidate(f"spread of {view}", fits, targets, folds, x, target)


def surface(source: Side, target: Side, x: Side, folds: Folds) -> Candidate:
    """The target's measurements as any smooth function of the source's. `x` is one of the two."""
    points = source.ranks[:, source.continuous].astype(float)
    targets = target.view("raw", target.continuous).numpy()
    training = folds.training().numpy()

    def predict(width: float, learn: Codes, at: Array) -> Array:
        learn = learn[:_MOST_SURFACE_ROWS]
        squares = cdist(points[learn], points[learn], "sqeuclidean")
        scale = -0.5 / width**2 / max(1.0, np.median(np.partition(squares, 1)[:, 1]))
        gram = np.exp(scale * squares) + _SURFACE_RIDGE * np.eye(len(learn))
        weights = linalg.cho_solve(linalg.cho_factor(gram), targets[learn])
        blocks = np.array_split(at, math.ceil(len(at) * len(learn) / VALUES_A_BLOCK))
        return np.vstack(
            [np.exp(scale * cdist(b, points[learn], "sqeuclidean")) @ weights for b in blocks]
        )

    learn, check = np.split(training[0], [-folds.validation_rows])
    errors = {w: targets[check] - predict(w, learn, points[check]) for w in _SURFACE_WIDTHS}
    width = min(errors, key=lambda width: np.log(errors[width].var(0) + _RIDGE).sum())
    covariance = _scatter(errors[width])
    fits = [_Curve(predict(width, rows, points), covariance) for rows in training]
    return _candidate("surface of raw", fits, targets, folds, x, target)


def _residuals(predictors: Array, targets: Array) -> Array:
    return np.asarray(targets - predictors @ np.linalg.lstsq(predictors, targets)[0])


def _scatter(errors: Array) -> Array:
    return np.asarray(errors.T @ errors / len(errors) + _RIDGE * np.eye(errors.shape[1]))


def _fine_columns(source: Side, targets: Array) -> list[int]:
    """The columns along which the targets' means vary, beyond a polynomial and a few slow waves."""

    def is_fine(column: int) -> bool:
        places = source.ranks[: len(targets), column, None] / (2 * len(source.ranks))
        waves = np.cos(np.pi * places * np.arange(_SLOW_WAVES + 1))
        # Waves in the ranks cannot follow the tails, where a heavy-tailed spread grows fastest.
        tails = source.scores[: len(targets), column, None].numpy() ** np.arange(1, _DEGREE + 1)
        rest = _residuals(np.c_[waves, tails], targets)
        return bool(telling_columns(source.only([column]), normal_scores(rest)))

    return list(filter(is_fine, telling_columns(source, targets)[:_MOST_BENT]))


def _spreading_columns(source: Side, residuals: Array) -> list[int]:
    """The columns along which the residuals' size has fine structure."""
    sizes = np.square(normal_scores(residuals)).sum(1, keepdims=True)
    return _fine_columns(source, normal_scores(sizes))


def _with_spread(
    fit: _Curve, choices: list[list[list[Term]]], targets: Array, rows: Codes, validation: int
) -> _Curve:
    """Fits the noise's log variance by Fisher scoring, as a gamma regression of its squares."""
    errors = targets - fit.means
    squares = (errors @ np.linalg.inv(fit.covariance) * errors).mean(1, keepdims=True)
    # Floored, since the logarithms of squares near 0 have a long tail.
    working = np.log(squares + np.quantile(squares[rows], 0.1) + _RIDGE)
    for _ in range(_SCORING_STEPS):
        logs = _fit(np.ones_like(working), choices, working, rows, validation).means
        logs += np.log((squares / np.exp(logs))[rows].mean() + _RIDGE)
        working = logs + (squares / np.exp(logs)).clip(max=_LARGEST_SQUARE) - 1
    return fit._replace(log_variances=logs)


def _straight(source: Side, view: str, bent: list[int]) -> Array:
    columns = np.flatnonzero(~source.nominal).tolist()
    if len(columns) > _MOST_STRAIGHT:
        columns = bent
    return np.c_[np.ones(len(source.ranks)), source.view(view)[:, columns].numpy()]


def _choices(source: Side, columns: list[int], folds: Folds) -> list[list[list[Term]]]:
    """The terms of each column. Only the first, and clearest, gets the finest spline."""
    knots = min(_MOST_KNOTS, folds.fitted // _ROWS_A_KNOT)
    return [
        _terms(source, column, min(knots, _LATER_KNOTS) if place else knots)
        for place, column in enumerate(columns)
    ]


def _terms(source: Side, column: int, count: int) -> list[list[Term]]:
    """The ways in which a column may enter: for each design, its terms from loose to stiff."""
    from scipy.interpolate import BSpline  # slow to import, and seldom needed

    ranks, ways = source.ranks[:, column], []
    if source.repeats[column] or source.nominal[column]:
        codes = np.unique(ranks, return_inverse=True)[1]
        identity: sparse.csr_array = sparse.csr_array(sparse.eye_array(codes.max() + 1))
        design: sparse.csr_array = sparse.csr_array(  # type: ignore[assignment]
            (np.ones(len(codes)), (np.arange(len(codes)), codes))
        )
        ways.append([Term(design, identity * weight) for weight in _LABEL_PENALTIES])
    if not source.nominal[column]:
        knots = np.arange(-3, count + 4) / count
        design = BSpline.design_matrix((ranks + 1) / (2 * len(ranks)), knots, 3)
        bends = sparse.diags_array(
            [1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(count + 1, count + 3)
        )
        roughness = (bends.T @ bends).tocsr()
        ways.append([Term(design, roughness * weight) for weight in _SPLINE_PENALTIES])
    return ways


def _fit(
    straight: Array, choices: list[list[list[Term]]], targets: Array, rows: Codes, validation: int
) -> _Curve:
    """The curve at every row, and the noise's covariance, from the training `rows`.

    Each bent column in turn takes the term that best predicts the last `validation` of them.
    """
    learn, check = rows[:-validation], rows[-validation:]
    no_penalty = sparse.csr_array(np.zeros((straight.shape[1], straight.shape[1])))
    chosen = [Term(sparse.csr_array(straight), no_penalty)]
    scatters = []
    for ways in choices:
        tried = []
        for terms in ways:
            predicted = predictions(chosen, terms, targets, learn, check)
            for term, means in zip(terms, predicted, strict=True):
                errors = targets[check] - means
                tried.append((np.log(errors.var(0) + _RIDGE).sum(), term, errors))
        _, best, new_errors = min(tried, key=lambda trial: trial[0])
        chosen.append(best)
        scatters = [_scatter(new_errors)]
    [curve] = predictions(chosen[:-1], chosen[-1:], targets, rows, np.arange(len(targets)))
    # The rows that were fitted understate the noise, and a fit to fewer rows overstates it.
    return _Curve(curve, np.mean([*scatters, _scatter((targets - curve)[rows])], 0))


def _candidate(
    name: str, fits: list[_Curve], targets: Array, folds: Folds, x: Side, target: Side
) -> Candidate:
    """Both sides hold, for each fold, features whose inner product is log p(target | source).

    A row's y is contrasted with other values of x, so a critic may drop log p(y) but not log p(x).
    """
    of_sources, of_targets = [], []
    for fit, rows in zip(fits, folds.training(), strict=True):
        whitener = np.linalg.inv(np.linalg.cholesky(fit.covariance)).T
        means, points = torch.from_numpy(fit.means @ whitener), torch.from_numpy(targets @ whitener)
        ones = points.new_ones(len(points), 1)
        precisions = (-ones * torch.as_tensor(fit.log_variances)).exp()
        constants = means.shape[1] * precisions.log() - precisions * means.square().sum(1)[:, None]
        of_source = torch.cat([precisions * means, -precisions / 2, constants / 2, ones], 1)
        of_target = torch.column_stack([points, points.square().sum(1), ones, 0 * ones])
        if target is x:
            of_target[:, -1] = -_log_marginal(of_target, of_source[rows])
        of_sources.append(of_source)
        of_targets.append(of_target)
    xs, ys = (of_targets, of_sources) if target is x else (of_sources, of_targets)
    critics = [partial(_scores, fold, folds.count) for fold in range(folds.count)]
    name += " x" if target is x else " y"
    return Candidate(name, torch.cat(xs, 1), torch.cat(ys, 1), critics, x.origins[:1])


def _log_marginal(of_target: Tensor, of_source: Tensor) -> Tensor:
    """Up to a constant: the noise's density about the curve, averaged over training rows."""
    count = min(_MOST_CENTRES, max(_MOST_CENTRES // 4, _MARGINAL_PAIRS // len(of_target)))
    # Evenly spaced along the first target, the centres leave fewer gaps than a random draw would.
    centres = of_source[of_source[:, 0].argsort()][:: math.ceil(len(of_source) / count)]
    blocks = torch.split(of_target, VALUES_A_BLOCK // len(centres))
    return torch.cat([log_sum_exp(block @ centres.T) for block in blocks])


def _scores(fold: int, count: int, x: Tensor, y: Tensor) -> Tensor:
    return y.tensor_split(count, -1)[fold] @ x.tensor_split(count, -1)[fold].mT
