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


def exact_maximum(quantity, step=0.005):
    """W's entropy by quadrature, less that given G for MI, or given a point z for ISMI."""
    noise, grid = stats.norm(0, maximum.output_noise), np.arange(-1, 25, step)
    kernel, cdf = step * noise.pdf(np.arange(-1, 1, step)), stats.expon.cdf(grid)

    def entropy(cdf_of_g):
        masses = signal.fftconvolve(np.diff(cdf_of_g), kernel).clip(0)
        return special.entr(masses).sum() + np.log(step)

    if quantity == "mi":
        return Truth(entropy(cdf**N) - noise.entropy())
    points = np.arange(0.01, 14, 0.02)
    given = [entropy(cdf ** (N - 1) * (grid >= z)) for z in points]
    return Truth(entropy(cdf**N) - np.average(given, weights=np.exp(-points)))


def truth_of(name, learner, quantity):
    if name == "gaussian-mean":
        return GaussianMean(quantity, N, learner.output_noise).truth()
    if name == "maximum" and quantity != "cmi":
        return exact_maximum(quantity)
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
