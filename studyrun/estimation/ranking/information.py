"""The information between two single columns, in about a millisecond.

The value is the Gaussian formula's or a smoothed table's, whichever predicts left-out rows better.
Smoothing blurs sharp structure, so the value moves towards KSG's where that is clearly higher.
"""

import math
from typing import NamedTuple

import numpy as np

from studyrun.estimation.ranking.column import Column, contingency_table
from studyrun.estimators.baselines import ksg_pointwise
from studyrun.estimators.information import (
    NEAR_CEILING,
    Information,
    normal_interval,
    sampling_variance,
    upper_limit,
)
from studyrun.tasks.base import Array

# All chosen by trial, on benchmarks/ranking.py.
_STRAYS = np.array([0.01, 0.3])  # the chances that a row ignores the table, when it is judged
_SIMPLER = 1.0  # the log likelihood by which a model must beat a simpler one
_WORTH_NEIGHBOURS = 0.1  # nats
_NEIGHBOURS = 4
_KSG_NOISE = 0.3  # its variance beyond that of the rows' luck, times the rows
_FEW_OTHERS, _SPARSE_DOUBT = 2.5, 0.3  # a row with fewer others near it may be so many nats off
_FEW_BINS = 5  # with no more on one side, a lone row's information cannot be large
_LABELS_APART = 2.0  # in ranks from 0 to 1, so that a row's neighbours all share its label


class _Model(NamedTuple):
    likelihood: float  # of left-out rows, summed, over that of independence
    pointwise: Array
    name: str
    doubt: float = 0.0  # how far it may be biased either way, in nats


def pair_information(x: Column, y: Column, rng: np.random.Generator) -> Information:
    """Estimate I(x; y) in nats, with a 95% interval. Neither column may have an empty cell."""
    rows = len(x.values)
    if min(len(x.counts), len(y.counts)) < 2:
        return Information.of_a_constant(rows)
    model, both_continuous = _smoothed_table(x, y), x.is_continuous and y.is_continuous
    if both_continuous:
        gaussian = _gaussian(x, y)
        model = model if model.likelihood > max(0.0, gaussian.likelihood) + _SIMPLER else gaussian
    likelihood, pointwise, method, doubt = model
    value, variance = float(pointwise.mean()), sampling_variance(pointwise)
    unseen = doubt + x.pooled_entropy + y.pooled_entropy  # what may lie above the value
    if likelihood <= 0:  # no better than independence
        most = upper_limit(max(value, 0.0), variance, rows) + unseen
        return Information(0.0, 0.0, most, pointwise - value, method)

    if value > _WORTH_NEIGHBOURS and (x.is_continuous or y.is_continuous):
        by_neighbours = _ksg(x, y, rng)
        excess, noise = float(by_neighbours.mean()) - value, _KSG_NOISE / rows
        # The share of the excess that is not noise, as in a James–Stein estimate.
        share = max(0.0, 1 - 2 * noise / excess**2) if excess > 0 else 0.0
        pointwise = pointwise + share * (by_neighbours - pointwise)
        value, method = float(pointwise.mean()), "KSG" if share > 0.5 else method
        variance = max(variance, sampling_variance(pointwise)) + share * noise
        # Structure that smoothing blurs is partly too fine for the neighbours too.
        unseen += share * excess / 2
    if both_continuous and value > max(1.0, math.log(rows / _NEIGHBOURS) - NEAR_CEILING):
        unseen = math.inf  # one may be a function of the other
    low, high = normal_interval(value, variance)[0], upper_limit(value, variance, rows)
    return Information(value, low - doubt, high + unseen, pointwise, method)


def _gaussian(x: Column, y: Column) -> _Model:
    u, v = ((c.scores - c.scores.mean()) / c.scores.std() for c in (x, y))
    r = float(np.clip(np.mean(u * v), -1 + 1e-9, 1 - 1e-9))
    pmi = (2 * r * u * v - r**2 * (u**2 + v**2)) / (2 - 2 * r**2) - math.log(1 - r**2) / 2
    # One fitted number adds ½ to the sum on its own rows, and takes ½ on new ones.
    return _Model(float(pmi.sum()) - 1, pmi - 0.5 / len(u), "Gaussian of ranks")


def _smoothed_table(x: Column, y: Column) -> _Model:
    """Kernel estimates of the joint and the marginal densities, each without the row itself."""
    table, rows = contingency_table(x, y), len(x.values)
    cells = np.nonzero(table)
    joint = (x.kernels @ table @ y.kernels)[:, *cells] - 1
    of_x, of_y = (c.kernels @ c.counts - 1 for c in (x, y))
    expected = of_x[:, cells[0]] * of_y[:, cells[1]] / (rows - 1)
    ratios = np.divide(joint, expected, out=np.ones_like(joint), where=expected > 1e-9).clip(min=0)
    strays = _STRAYS[:, None, None]
    likelihoods = (np.log((1 - strays) * ratios + strays) @ table[cells]).max(0)

    # What predicts best is too smooth for a mean, and the next bandwidth is too rough.
    best = int(likelihoods.argmax())
    if len(x.kernels) != len(y.kernels):  # only one is smoothed, so its cells have more rows
        best += 1
    (smoother, others), (rougher, _) = (_table_pmi(table, x, y, best + step) for step in (0, 1))
    pointwise = ((smoother + rougher) / 2)[x.bins, y.bins]
    doubt = _SPARSE_DOUBT * float(table[others < _FEW_OTHERS].sum()) / rows
    return _Model(float(likelihoods.max()), pointwise, "smoothed table", doubt)


def _table_pmi(table: Array, x: Column, y: Column, bandwidth: int) -> tuple[Array, Array]:
    """For a row in each cell: its pointwise information, and the weight of the other rows there."""
    across, down = (c.kernels[min(bandwidth, len(c.kernels) - 1)] for c in (x, y))
    weights, rows = across @ table @ down, len(x.values)
    pmi = _log_count(weights, across**2 @ table @ down**2) + math.log(rows - 0.5)
    pmi -= _log_count(across @ x.counts, across**2 @ x.counts)[:, None]
    pmi -= _log_count(down @ y.counts, down**2 @ y.counts)
    # A row with no other near it says nothing of its own cell. So such rows are judged together,
    # against as many as independence would leave alone (Good, 1953).
    others = weights - (table > 0)
    alone = others < 0.5
    if (count := table[alone].sum()) and min(table.shape) > _FEW_BINS:
        by_chance = np.outer(x.counts, y.counts)[alone].sum() / rows
        pmi[alone] = pmi[alone].clip(max=math.log(count / by_chance))
    return pmi, others


def _log_count(weights: Array, squares: Array) -> Array:
    """The log of the other rows' summed weights, less its bias. It extends ψ(k) ≈ log(k − ½)."""
    weights, squares = (weights - 1).clip(min=0), (squares - 1).clip(min=0)
    return np.asarray(np.log(weights + (squares + 0.5) / (weights + 0.5) / 2))


def _ksg(x: Column, y: Column, rng: np.random.Generator) -> Array:
    u, v = (_LABELS_APART * c.bins.astype(float) if c.nominal else c.levels for c in (x, y))
    return ksg_pointwise(u[:, None], v[:, None], _NEIGHBOURS, rng)
