"""Candidates that are one Gaussian, or one Student copula."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds, contrasts
from studyrun.estimators.canonical import LARGEST_CORRELATION, Canonical, gaussian_factors, whitener
from studyrun.estimators.preprocessing import normal_scores
from studyrun.estimators.sides import Side
from studyrun.tasks.base import Array

_STUDENT = "Student copula"
# All chosen by trial.
_FREEDOMS = (20, 10, 6.5, 4.5, 3.3, 2.5, 1.9, 1.4, 1.0, 0.7)
_REWEIGHTINGS = 6  # steps of EM for the scatter matrix
_SIMULATED_ROWS = 20_000  # in all, to measure what ranking loses
_FEWEST_SIMULATIONS = 2
_MOST_IDEAL_ROWS = 100_000  # of a true Gaussian, to measure what negatives take


class ClosedForm(NamedTuple):
    """An estimate by formula, on all rows."""

    pointwise: Tensor  # (rows,)
    overfit: float  # the bias that was taken off


def gaussian(x: Side, y: Side, view: str, folds: Folds) -> Candidate:
    """One Gaussian of both sides in that view, by canonical correlations (Hotelling, 1936)."""
    u, v = x.view(view), y.view(view)
    fits = (Canonical.of(u[rows], v[rows]) for rows in folds.training())
    critics = [partial(gaussian_scores, fit, fit.shrunk) for fit in fits]
    formula_of = None if any(x.levels + y.levels) else view  # it fails on labels
    return Candidate(f"Gaussian of {view}", u, v, critics, x.origins, gaussian_of=formula_of)


def gaussian_scores(fit: Canonical, correlations: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(ys, xs): the PMI of every pair, under a Gaussian with those canonical correlations."""
    used = int(correlations.count_nonzero())
    fit = fit._replace(x_axes=fit.x_axes[:, :used], y_axes=fit.y_axes[:, :used])
    g, h = gaussian_factors(*fit.variates(x, y), correlations[:used].atanh())
    return h @ g.mT


def gaussian_formula(
    candidate: Candidate, size: int, rng: np.random.Generator
) -> ClosedForm | None:
    """The Gaussian formula on all rows, less its known bias. None where it would be infinite.

    Alone the formula is no bound, and can be far too high. So it loses whatever a contrast with
    negatives takes from these rows beyond what it takes from truly Gaussian ones.
    """
    u, v = candidate.x, candidate.y
    fit = Canonical.of(u, v)
    if not math.isfinite(fit.overfit) or fit.correlations[0] >= LARGEST_CORRELATION:
        return None
    critic, rows = partial(gaussian_scores, fit, fit.correlations), torch.arange(len(u))
    pointwise = contrasts(critic, u, v, rows, size, 1).midpoint

    angles, count = fit.correlations.atanh(), min(max(len(u), size), _MOST_IDEAL_ROWS)
    first, noise = torch.from_numpy(rng.standard_normal((2, count, len(angles))))
    g, h = gaussian_factors(first, angles.tanh() * first + noise / angles.cosh(), angles)
    ideal = contrasts(lambda x, y: y @ x.mT, g, h, torch.arange(count), min(size, len(u)), 1)
    lost = float((ideal.joint - ideal.midpoint).mean())
    if candidate.gaussian_of == "ranks":
        lost += _lost_to_ranking(u, v, fit, rng)
    return ClosedForm(pointwise + lost - fit.overfit, fit.overfit)


def _lost_to_ranking(u: Tensor, v: Tensor, fit: Canonical, rng: np.random.Generator) -> float:
    """Normal scores are the Gaussian values with a little noise, which strong dependence feels."""
    rows, columns = min(len(u), _SIMULATED_ROWS), u.shape[1]
    covariance = torch.cat([u, v], 1).T.cov()
    # With the correlations that new rows would show: in wide data, the sample's are mostly chance.
    of_x, of_y = covariance[:columns, :columns], covariance[columns:, columns:]
    cross = of_x @ (fit.x_axes * fit.shrunk) @ fit.y_axes.T @ of_y * (1 - 1 / len(u))
    covariance[:columns, columns:], covariance[columns:, :columns] = cross, cross.T
    variances, axes = torch.linalg.eigh(covariance)
    root = (axes * variances.clamp(min=0).sqrt()).T.numpy()

    def formula(values: np.ndarray) -> float:
        return Canonical.of(*torch.from_numpy(values).tensor_split([columns], 1)).information

    simulations = max(_FEWEST_SIMULATIONS, _SIMULATED_ROWS // rows)
    draws = (rng.standard_normal((rows, len(root))) @ root for _ in range(simulations))
    return float(np.mean([formula(z) - formula(normal_scores(z)) for z in draws])) * rows / len(u)


def students(x: Side, y: Side, folds: Folds) -> Iterator[Candidate]:
    """Student copulas (Demarta and McNeil, 2005) with ever heavier tails.

    A shared scale makes the sides dependent with no correlation.
    """
    training = folds.training()
    for freedom in _FREEDOMS:
        u, v = (side.quantiles(partial(_student_quantile, freedom)) for side in (x, y))
        both = torch.cat([u[: folds.fitted], v[: folds.fitted]], 1)
        critics = [_Student(both[rows], u.shape[1], freedom) for rows in training]
        name = f"{_STUDENT} ({freedom:g})"
        yield Candidate(name, u, v, critics, x.origins, ladder=_STUDENT, parametric=True)


def _student_quantile(freedom: float, levels: Array) -> Array:
    """Interpolated against the Gaussian's, since it is slow."""
    scores = special.ndtri(levels)
    knots = np.linspace(scores[0], scores[-1], 801)
    at_knots = np.arcsinh(special.stdtrit(freedom, special.ndtr(knots)))
    return np.asarray(np.sinh(np.interp(scores, knots, at_knots)))


class _Student:
    """log p(y|x), less a term of y alone that no contrast depends on."""

    def __init__(self, both: Tensor, columns: int, freedom: float) -> None:
        rows, total = both.shape
        radii = both.square().sum(1, keepdim=True)
        for _ in range(_REWEIGHTINGS):
            weighted = both * ((freedom + total) / (freedom + radii)).sqrt()
            scatter = weighted.T @ weighted / rows
            scale = scatter.diagonal().rsqrt()
            radii = (both @ whitener(scatter * scale * scale[:, None])[0]).square().sum(1)[:, None]
        weighted = weighted * scale
        sides = weighted.tensor_split([columns], 1)
        self._whiteners = [whitener(side.T @ side / rows)[0] for side in sides]
        self._fit = Canonical.of(*sides)
        self._angles = self._fit.shrunk.atanh()
        self._freedom, self._columns = freedom, (columns, total)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        g, h = gaussian_factors(x @ self._fit.x_axes, y @ self._fit.y_axes, self._angles)
        of_x, of_y = (
            (s @ w).square().sum(-1) for s, w in zip((x, y), self._whiteners, strict=True)
        )
        of_x, of_y = self._freedom + of_x[..., None, :], of_y[..., None]
        # The Gaussian PMI holds the part of the joint radius that the two sides' radii do not.
        radius = (h @ g.mT).sub_(self._angles.cosh().log().sum()).mul_(-2).add_(of_x).add_(of_y)
        of_x_alone, total = ((self._freedom + count) / 2 for count in self._columns)
        return radius.clamp_(min=self._freedom).log_().mul_(-total).add_(of_x_alone * of_x.log())
