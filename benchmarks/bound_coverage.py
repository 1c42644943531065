"""How often the quoted bound covers a known gap, over repeats with fresh seeds."""

import argparse
from dataclasses import replace

import numpy as np
from tables import heading, row

from studyrun.gap_bounds.assessment import assess
from studyrun.generalization import Learner
from studyrun.generalization.shipped import Mean, Ridge
from studyrun.generalization.supersamples import Design, run_fits


def memoriser(chance, otherwise):
    """With that chance it keeps its points, and errs on all others. The gap is the chance."""
    return Learner(
        draw=lambda count, rng: rng.random(count),
        fit=lambda z, rng: z if rng.random() < chance else None,
        loss=lambda kept, z: otherwise(z) if kept is None else ~np.isin(z, kept),
        loss_range=(0, 1),
        exchangeable=True,
    )


symbols = replace(memoriser(1, None), draw=lambda count, rng: rng.integers(40, size=count))
mean = replace(Mean().learner(), refits=0)  # bound_brackets.py measures the brackets
skewed = replace(
    Mean(0).learner(),
    draw=lambda count, rng: rng.exponential(size=count),
    proven=None,
    subgaussian=None,
)
CASES = {  # the learner, N, masks a supersample, and the gap
    "Gaussian mean, with refits = 0": (mean, 10, 1, 2 / 10),
    "The same, 10 supersamples × 10 masks": (mean, 10, 10, 2 / 10),
    "Mean of exponential points": (skewed, 10, 1, 2 / 10),
    "Least squares, 5 weights": (Ridge(0, 5).learner(), 20, 1, 0.25 * (5 / 14 + 5 / 20)),
    "Ignores its data": (memoriser(0, lambda z: z), 20, 1, 0.0),
    "Memorises": (memoriser(1, None), 20, 1, 1.0),
    "Memorises, of 40 symbols": (symbols, 20, 1, (39 / 40) ** 20),
    "Memorises in 2% of fits, else never errs": (memoriser(0.02, np.zeros_like), 20, 1, 0.02),
    "Memorises in 2% of fits, else guesses": (memoriser(0.02, np.round), 500, 1, 0.02),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=200)
parser.add_argument("--fits", type=int, default=100)
options = parser.parse_args()

columns = "Gap", "Median quoted", "Quoted covers", "Distribution-free covers"
heading(__doc__, "Learner", "N", *columns)
for name, (learner, n, masks, gap) in CASES.items():
    results = [
        assess(learner, run_fits(learner, Design(n, masks, seed), options.fits), indices=0)
        for seed in range(options.repeats)
    ]
    quoted = np.array([result.quoted for result in results])
    free = "–"
    if learner.bounded:
        free = f"{np.mean([result.distribution_free >= gap for result in results]):.1%}"
    row(name, n, f"{gap:.3g}", f"{np.median(quoted):.3g}", f"{np.mean(quoted >= gap):.1%}", free)
