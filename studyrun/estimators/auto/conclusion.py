"""From each fold's winner to one value and its interval."""

import math
from statistics import fmean, mode

import torch

from studyrun.estimators.auto.negatives import NegativeSampler
from studyrun.estimators.auto.selection import ModelSelection
from studyrun.estimators.information import NEAR_CEILING, Information, normal_interval, upper_limit

# Standard errors, in units of what was added to the held-out bound. That step may be wrong either
# way. Above it lies also what the critic cannot express, which grows with what it has to learn.
# Both were chosen by trial, on the searched cases of the catalogue.
_DOUBT_BELOW, _DOUBT_ABOVE = 0.5, 1.5


def conclude(selection: ModelSelection, sampler: NegativeSampler) -> Information:
    """Combine the fitted candidates into one estimate of the information, with a 95% interval.

    Each fold's rows are scored by the candidate that won on the other folds, so that a lucky
    score is never also the one reported. The value is the mean over all rows.

    Args:
        selection: The fitted candidates and their held-out scores.
        sampler: Draws the negatives that each row is contrasted with.

    Returns:
        The estimate in nats. Its upper limit is infinite where the rows cannot set one.
    """
    folds = selection.folds
    winners = [selection.winner(fold) for fold in range(folds.count)]
    distinct = {winner.name: winner for winner in winners}
    formulas = {name: sampler.formula(winner) for name, winner in distinct.items()}
    pointwise, bounds = torch.zeros(2, folds.rows, dtype=torch.float64)
    corrections, overfits, ceilings = [], [], []
    for fold, winner in enumerate(winners):
        rows = folds.held_out(fold)
        held_out = sampler.score(winner, fold, rows)
        bounds[rows] = held_out.bounds
        ceilings.append(held_out.ceiling)
        if formula := formulas[winner.name]:
            pointwise[rows] = formula.pointwise[rows]
            overfits.append(formula.overfit)
            continue
        # A critic's misfit takes about as much from new rows as it adds to those that it learned.
        learned = sampler.score(winner, fold - 1, folds.held_out(fold, folds.fitted)).estimates
        gap = float((learned - held_out.estimates[: len(learned)]).mean())
        pointwise[rows] = held_out.estimates + gap / 2
        corrections.append(float((pointwise[rows] - held_out.bounds).mean()))
        overfits.append(abs(gap) / 2)

    value, bound, ceiling = float(pointwise.mean()), float(bounds.mean()), fmean(ceilings)
    noise = (float(pointwise.var()) + fmean(overfits)) / folds.rows
    added = sum(corrections) / folds.count
    low, _ = normal_interval(value, noise + (_DOUBT_BELOW * added) ** 2)
    high = upper_limit(value, noise + (_DOUBT_ABOVE * added) ** 2, folds.rows)
    if not all(formulas.values()):
        # A critic shrinks to nothing a correlation that chance alone could give.
        high += sum(map(math.sqrt, selection.columns)) ** 2 / (2 * folds.fitted)
    if sum(selection.columns) >= folds.rows:  # any amount could hide in so many columns
        high = math.inf
    if selection.least > high:  # there is structure that no candidate fitted, of unknown size
        high = math.inf
    at_ceiling = bound > ceiling - NEAR_CEILING
    if at_ceiling:
        if not all(formulas.values()):
            value, pointwise = bound, bounds
        low, _ = normal_interval(bound, float(bounds.var()) / folds.rows)
        low, high = min(low, value), math.inf
    return Information(
        value,
        low,
        high,
        pointwise.numpy(),
        mode(winner.name for winner in winners),
        ceiling,
        at_ceiling,
        selection.log_evidence,
        selection.scores,
        parametric=all(formulas[winner.name] or winner.parametric for winner in winners),
    )
