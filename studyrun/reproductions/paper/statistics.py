"""The quantities in which the paper's claims are stated."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import special

from studyrun.reproductions.paper.experiment import Experiment, NotMeasuredError, Replicates
from studyrun.tasks.base import Array

# A curve is (recipe, N) on MI. It has an M_crit only if this many fits underfit at some M.
Curve = tuple[str, int]
_VISIBLE_UNDERFIT = 0.25


def mean(values: Iterable[float | np.floating]) -> float:
    listed = list(map(float, values))
    if not listed:
        raise NotMeasuredError("its grid has no cell in the range that it concerns")
    return sum(listed) / len(listed)


def slope(x: Sequence[float] | Array, y: Sequence[float] | Array) -> float:
    if len(x) < 2:
        raise NotMeasuredError("its grid has fewer than two points in the range that it concerns")
    centred = np.array(x) - np.mean(x)
    return float(centred @ np.array(y) / (centred @ centred))


def relative_mean(cell: Replicates) -> float:
    return 1 + float(cell.errors.mean())


def nmse(cell: Replicates) -> float:
    return float(np.mean(cell.errors**2))


def variance(cell: Replicates) -> float:
    return float(cell.errors.var(ddof=1))


def bias2(cell: Replicates) -> float:
    """Unbiased. The plain square holds variance / K, which would fall as 1/M by itself."""
    return float(cell.errors.mean() ** 2) - variance(cell) / len(cell.errors)


def underfitting(experiment: Experiment, curves: Iterable[Curve]) -> list[Curve]:
    """The curves whose underfit region reaches into the grid."""
    return [curve for curve in curves if _shares(experiment, curve).max() >= _VISIBLE_UNDERFIT]


def log_critical_budgets(experiment: Experiment, curves: Sequence[Curve]) -> Array:
    """log M_crit of each curve: where half of the fits underfit.

    It comes from one logistic regression on log M, with a common slope.
    """
    if not curves:
        raise NotMeasuredError("no underfit region lies in its grid")
    shares = np.concatenate([_shares(experiment, curve) for curve in curves])
    log_budgets = np.log(experiment.budgets)
    centre = log_budgets.mean()
    levels = np.eye(len(curves)).repeat(len(log_budgets), axis=0)
    design = np.column_stack([levels, np.tile(centre - log_budgets, len(curves))])
    # The slight ridge keeps the fit finite where the shares jump straight from 1 to 0.
    weights, ridge = np.zeros(design.shape[1]), 1e-4
    for _ in range(50):
        fitted = special.expit(design @ weights)
        curvature = design.T * (fitted * (1 - fitted)) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (shares - fitted) - ridge * weights)
        weights += step
        if np.abs(step).max() < 1e-7:
            break
    return np.asarray(centre + weights[:-1] / weights[-1])


def critical_budgets(experiment: Experiment, label: str) -> dict[int, float]:
    """M_crit at each N that has one."""
    curves = underfitting(experiment, [(label, n) for n in experiment.sizes])
    budgets = np.exp(log_critical_budgets(experiment, curves)).tolist()
    return {n: budget for (_, n), budget in zip(curves, budgets, strict=True)}


def _shares(experiment: Experiment, curve: Curve) -> Array:
    cells = (experiment.at(curve[0], "mi", curve[1], samples) for samples in experiment.budgets)
    return np.array([cell.underfit.sum() / len(cell.underfit) for cell in cells])
