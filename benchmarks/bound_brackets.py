"""The brackets on learners with known output noise, at N = 20: their error, time and coverage."""

import argparse
import time
from dataclasses import replace

import numpy as np
from tables import heading, row

from studyrun.gap_bounds.bracketed_bounds import USUAL_REFITS, interval
from studyrun.generalization import Learner
from studyrun.generalization.brackets import bracket
from studyrun.generalization.refits import Refits
from studyrun.generalization.shipped import Mean, Median, NoisyLogistic, RandomFeatures, Ridge
from studyrun.tasks import GaussianMean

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
CASES = {  # the learner, and its repeats at the usual budget, of every 200
    "Gaussian mean": (Mean().learner(), 200),
    "Median": (Median().learner(), 40),
    "Ridge, 5 weights": (replace(Ridge(dimension=5).learner(), output_noise=0.1), 10),
    "Random features, 5 weights": (RandomFeatures(noise=0.12).learner(), 10),
    "Logistic, 3 weights": (NoisyLogistic(3, noise=0.2).learner(), 5),
    # These two were first run when the method was final.
    "Soft-thresholded mean, 4 weights": (sparse_mean, 20),
    "Largest of exponential points": (maximum, 40),
}


def repeated(learner, quantity, refits, repeats):
    """Each repeat's (value, low, high), and the CPU seconds that one took."""
    start = time.process_time()
    found = [interval(bracket(Refits(learner, N), quantity, refits, s)) for s in range(repeats)]
    ends = np.array([(each.value, each.low, each.high) for each in found]).T
    return ends, (time.process_time() - start) / repeats


def truth_of(name, learner, quantity):
    if name == "Gaussian mean":
        return GaussianMean(quantity, N, learner.output_noise).truth()
    return bracket(Refits(learner, N), quantity, REFERENCE_REFITS, REFERENCE_SEED).truth


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=200)
parser.add_argument("--quantities", nargs="+", default=["mi", "cmi"])
parser.add_argument("--learners", type=int, default=len(CASES), help="the first so many")
options = parser.parse_args()

columns = "Mean error", "Largest error", "Within 3%", "CPU s", "Limit holds"
small = f"At {SMALL_REFITS:,} refits: limit holds", "Interval covers", "Mean error"
heading(__doc__, "Learner", "", "Truth", *columns, *small)
for name, (learner, share) in list(CASES.items())[: options.learners]:
    for quantity in options.quantities:
        truth = truth_of(name, learner, quantity)
        repeats = max(1, options.repeats * share // 200)
        (value, _, high), seconds = repeated(learner, quantity, USUAL_REFITS, repeats)
        errors = value / truth.value - 1
        (rough, lows, highs), _ = repeated(learner, quantity, SMALL_REFITS, options.repeats)
        row(
            name,
            quantity.upper(),
            f"{truth.value:.4g} ± {truth.standard_error:.3f}",
            f"{errors.mean():+.1%}",
            f"{np.abs(errors).max():.1%}",
            f"{np.sum(np.abs(errors) <= 0.03)} of {repeats}",
            f"{seconds:.1f}",
            f"{np.sum(high >= truth.value)} of {repeats}",
            f"{np.mean(highs >= truth.value):.1%}",
            f"{np.mean((lows <= truth.value) & (truth.value <= highs)):.1%}",
            f"{rough.mean() / truth.value - 1:+.1%}",
        )
print(f"\n{time.process_time():.0f} CPU seconds in all")
