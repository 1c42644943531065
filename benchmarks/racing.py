"""Does racing pick winners as good as a full search's, and how much work does it spare?

python benchmarks/racing.py [--fits FILE]

Random proposals from the study `quick` are fitted once. Each replay shuffles proposals and
replicates, searches on one half with and without racing, and judges both winners on the other.
"""

import argparse
import math
import pickle
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna
import torch
from tables import heading, row

from studyrun.estimators.measurement import objective
from studyrun.estimators.replicates import measure_cells
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.racing import has_lost, rounds

PROPOSALS, REPLICATES, REPLAYS = 20, 16, 300
SEED = 101  # none that a study uses, nor that on which racing's threshold was chosen


def fit_proposals():
    """By the name of each regime of `quick`, each proposal's cells."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    found = {}
    for regime in load_study("quick").regimes:
        sampler = optuna.create_study(sampler=optuna.samplers.RandomSampler(SEED))
        recipes = [regime.space.suggest(sampler.ask()) for _ in range(PROPOSALS)]
        found[regime.name] = [
            measure_cells(regime.seen, recipe, 2 * REPLICATES, SEED) for recipe in recipes
        ]
    return found


def only(cells, replicates):
    return [replace(cell, estimates=[cell.estimates[k] for k in replicates]) for cell in cells]


def raced(proposals, replicates):
    """The winner, and the share of the replicates that it took, weighted by their cost."""
    leader, spent = None, 0.0
    for cells in proposals:
        best = leader and only(leader, replicates)
        for end in (numbers.stop for numbers in rounds(REPLICATES)):
            own = only(cells, replicates[:end])
            if best and has_lost(own, [cell.relative_errors for cell in best]):
                break
        spent += end / REPLICATES * cells[0].fit_seconds
        if end == REPLICATES and (not best or objective(own) < objective(best)):
            leader = cells
    return leader, spent / sum(cells[0].fit_seconds for cells in proposals)


def replay(proposals, rng):
    searched, judged = np.split(rng.permutation(2 * REPLICATES), 2)
    winner, share = raced([proposals[i] for i in rng.permutation(PROPOSALS)], searched)
    in_full = min(proposals, key=lambda cells: objective(only(cells, searched)))
    loss = objective(only(winner, judged)) - objective(only(in_full, judged))
    return share, winner is in_full, loss


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=Path, help="a file that keeps the fits for the next run")
    keep = parser.parse_known_args()[0].fits
    torch.set_num_threads(1)
    fitted = pickle.loads(keep.read_bytes()) if keep and keep.exists() else fit_proposals()
    if keep:
        keep.write_bytes(pickle.dumps(fitted))
    columns = "regime", "work", "same winner", "its nMSE", "its 90th percentile"
    heading(f"Racing against a full search, over {REPLAYS} replays", *columns)
    for name, proposals in fitted.items():
        rng = np.random.default_rng(0)
        shares, same, losses = zip(*(replay(proposals, rng) for _ in range(REPLAYS)), strict=True)
        ratios = (f"{math.exp(own):.2f}×" for own in (fmean(losses), np.quantile(losses, 0.9)))
        row(name.upper(), f"{fmean(shares):.0%}", f"{fmean(same):.0%}", *ratios)
