"""The brackets on learners with known output noise, at N = 20: their error, time and coverage."""

import argparse
import time
from dataclasses import replace

import numpy as np
from scipy import signal, special, stats
from tables import heading, row

from studyrun.gap_bounds.bracketed_bounds import USUAL_REFITS, interval
from studyrun.generalization import Learner
from studyrun.generalization.brackets import bracket
from studyrun.generalization.refits import Refits
from studyrun.generalization.shipped import Mean, Median, NoisyLogistic, RandomFeatures, Ridge
from studyrun.tasks import GaussianMean
from studyrun.tasks.base import Truth

N, SMALL_REFITS, REFERENCE_REFITS, REFERENCE_SEED = 20, 6_000, 600_000, 10**6
STEP = 0.005  # of the grids behind the truths

sparse_mean = Learner(
    draw=lambda count, rng: rng.standard_t(5, (count, 4)) + np.array([0.5, 0.2, 0, 0]),
    fit=lambda z, rng: (mean := z.mean(0)) - mean.clip(-0.2, 0.2),
    loss=lambda w, z: np.abs(z - w).sum(1),
    output_noise=0.08,
)
maximum = Learner(
    draw=lambda count, rng: rng.exponential(size=count),
    fit=lambda z, rng: z.max(),
    loss=lambda w, z: z > w,
    output_noise=0.1,
)
CASES = {  # the learner, and its repeats at the usual budget and at the small one
    "gaussian-mean": (Mean().learner(), 200, 200),
    "median": (Median().learner(), 60, 200),
    "ridge": (replace(Ridge(dimension=5).learner(), output_noise=0.1), 10, 200),
    "random-features": (RandomFeatures(noise=0.12).learner(), 10, 200),
    "logistic": (NoisyLogistic(3, noise=0.2).learner(), 5, 50),
    # These two were first run when the method for MI and CMI was final.
    "sparse-mean": (sparse_mean, 20, 200),
    "maximum": (maximum, 100, 200),
}


def repeated(learner, quantity, refits, repeats):
    """Each repeat's (value, low, high), and the CPU seconds that one took."""
    start = time.process_time()
    found = [interval(bracket(Refits(learner, N), quantity, refits, s)) for s in range(repeats)]
    ends = np.array([(each.value, each.low, each.high) for each in found]).T
    return ends, (time.process_time() - start) / repeats


def entropy(masses, noise):
    """The entropy of G + N(0, noise²), where G has these masses on a grid of `STEP`."""
    kernel = STEP * stats.norm.pdf(np.arange(-1, 1, STEP), 0, noise)
    return special.entr(signal.fftconvolve(masses, kernel).clip(0)).sum() + np.log(STEP)


def maximum_truth(quantity):
    """By quadrature, from the distribution function of the largest point."""
    noise, grid = maximum.output_noise, np.arange(-1, 25, STEP)
    cdf, of_noise = stats.expon.cdf(grid), entropy([1.0], noise)
    if quantity == "mi":
        return Truth(entropy(np.diff(cdf**N), noise) - of_noise)
    if quantity == "ismi":
        points = np.arange(0.01, 14, 0.02)
        given = [entropy(np.diff(cdf ** (N - 1) * (grid >= z)), noise) for z in points]
        return Truth(entropy(np.diff(cdf**N), noise) - np.average(given, weights=np.exp(-points)))
    pairs = np.sort(np.random.default_rng(REFERENCE_SEED).exponential(size=(20_000, N, 2)))
    # The largest is under t if no pair is wholly over t, and each that straddles t picks its lower.
    cdfs = (
        (grid >= lower.max()) * 0.5 ** (N - np.searchsorted(np.sort(upper), grid))
        for lower, upper in pairs.transpose(0, 2, 1)
    )
    given = [entropy(np.trim_zeros(np.diff(each)), noise) - of_noise for each in cdfs]
    return Truth(np.mean(given), standard_error=stats.sem(given))


def sparse_mean_truth():
    """Its weights are independent, so MI is a sum over them. Each is smoothed from a histogram."""
    rng, noise = np.random.default_rng(REFERENCE_SEED), sparse_mean.output_noise
    weights = sparse_mean.fit(sparse_mean.draw(N * 200_000, rng).reshape(N, -1, 4), rng)
    steps = np.round((weights - weights.min()) / STEP).astype(int)
    entropies = [entropy(np.bincount(column) / len(column), noise) for column in steps.T]
    return Truth(sum(entropies) - len(entropies) * entropy([1.0], noise))


def truth_of(name, learner, quantity):
    if name == "gaussian-mean":
        return GaussianMean(quantity, N, learner.output_noise).truth()
    if name == "maximum":
        return maximum_truth(quantity)
    if (name, quantity) == ("sparse-mean", "mi"):
        return sparse_mean_truth()
    return bracket(Refits(learner, N), quantity, REFERENCE_REFITS, REFERENCE_SEED).truth


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--learners", nargs="+", choices=CASES, default=list(CASES))
parser.add_argument("--quantities", nargs="+", default=["mi", "cmi"])
parser.add_argument("--repeats", type=int, default=200, help="the most at either budget")
options = parser.parse_args()

columns = "Mean error", "Largest error", "Within 3%", "CPU s", "Limit holds"
small = f"At {SMALL_REFITS:,} refits: limit holds", "Interval covers", "Mean error"
heading(__doc__, "Learner", "", "Truth", *columns, *small)
for name in options.learners:
    learner, *counts = CASES[name]
    repeats, small_repeats = (min(count, options.repeats) for count in counts)
    for quantity in options.quantities:
        truth = truth_of(name, learner, quantity)
        (value, _, high), seconds = repeated(learner, quantity, USUAL_REFITS, repeats)
        errors = value / truth.value - 1
        (rough, lows, highs), _ = repeated(learner, quantity, SMALL_REFITS, small_repeats)
        row(
            name,
            quantity.upper(),
            f"{truth.value:.4g} ± {truth.standard_error:.3f}",
            f"{errors.mean():+.1%}",
            f"{np.abs(errors).max():.1%}",
            f"{np.sum(np.abs(errors) <= 0.03)} of {repeats}",
            f"{seconds:.1f}",
            f"{np.sum(high >= truth.value)} of {repeats}",
            f"{np.sum(highs >= truth.value)} of {small_repeats}",
            f"{np.sum((lows <= truth.value) & (truth.value <= highs))} of {small_repeats}",
            f"{rough.mean() / truth.value - 1:+.1%}",
        )
print(f"\n{time.process_time():.0f} CPU seconds in all")
