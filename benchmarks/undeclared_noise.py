"""The MI and CMI that `bounds` gives where a learner adds noise and does not declare it.

The truths come from the known-conditional bracket, written here apart from studyrun's own.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
from tables import heading, row

from studyrun.gap_bounds.critic_checks import SampleChecks
from studyrun.generalization import Learner, critics
from studyrun.generalization.pure_error import lower_limit
from studyrun.generalization.supersamples import Design, run_fits

N = 20


def gaussian(shape, rng):
    return rng.normal(size=(*shape, 1))


def two_clusters(shape, rng):
    return gaussian(shape, rng) + rng.choice([-1.5, 1.5], (*shape, 1))


def regression(*truth):
    def draw(shape, rng):
        x = rng.normal(size=(*shape, len(truth)))
        return np.concatenate([x, (x @ truth)[..., None] + 0.5 * gaussian(shape, rng)], -1)

    return draw


def classification(shape, rng):
    x = rng.normal(size=(*shape, 3))
    chance = special.expit(math.sqrt(3) * x.sum(-1, keepdims=True))
    return np.concatenate([x, rng.random(chance.shape) < chance], -1)


# Each learner maps (sets, N, columns) to (sets, weights).
def ridge(sets):
    x, y = sets[..., :-1], sets[..., -1:]
    return np.linalg.solve(x.mT @ x + np.eye(x.shape[-1]), x.mT @ y)[..., 0]


def logistic(sets):
    x, y = sets[..., :-1], sets[..., -1:]
    w = np.zeros((len(x), x.shape[-1], 1))
    for _ in range(6):
        p = special.expit(x @ w)
        w -= np.linalg.solve(x.mT @ (x * p * (1 - p)) + np.eye(x.shape[-1]), x.mT @ (p - y) + w)
    return w[..., 0]


def lasso(sets):
    x, y = sets[..., :-1], sets[..., -1:]
    gram, target, w = x.mT @ x / N, x.mT @ y / N, np.zeros((len(x), x.shape[-1], 1))
    for _ in range(30):
        w += 0.4 * (target - gram @ w)
        w -= w.clip(-0.04, 0.04)
    return w[..., 0]


def two_means(sets):
    centres = np.quantile(sets[..., 0], [0.25, 0.75], axis=1).T
    for _ in range(5):
        upper = sets > centres.mean(1)[:, None, None]
        members = np.concatenate([~upper, upper], -1)
        centres = (sets * members).sum(1) / members.sum(1)
    return centres


def widest_gap(sets):
    return np.diff(np.sort(sets, 1)[:, 5:15], axis=1).max(1)


@dataclass(frozen=True)
class Case:
    draw: Callable
    fit: Callable
    noise: float = 0.1
    exchangeable: bool = True

    def learner(self):
        def fit(points, rng):
            [w] = self.fit(points[None])
            return w + rng.normal(0, self.noise, w.shape)

        return Learner(
            draw=lambda count, rng: self.draw((count,), rng),
            fit=fit,
            loss=lambda w, points: np.abs(points[:, 0] - w[0]),  # no information depends on it
            loss_range=(0, math.inf),
            weights=lambda w: w,
            exchangeable=self.exchangeable,
        )

    def bracket(self, sets, rng):
        """Midway between InfoNCE and leave-one-out, at the true density of W given a set."""
        centres = self.fit(sets) / self.noise
        scores = (centres + rng.normal(size=centres.shape)) @ centres.T
        scores -= 0.5 * np.square(centres).sum(1)
        ratios = np.exp(scores - scores.diagonal()[:, None]).sum(1)
        return -np.log((ratios - 0.5) / (len(sets) - 0.5)).mean()

    def truths(self):
        rng = np.random.default_rng(1)
        mi = [self.bracket(self.draw((2000, N), rng), rng) for _ in range(30)]
        cmi = [
            self.bracket(np.where(rng.random((250, N, 1)) < 0.5, *self.draw((2, N), rng)), rng)
            for _ in range(6000)
        ]
        return {"MI": np.mean(mi), "CMI": np.mean(cmi)}


def median(sets):
    return np.median(sets, 1)


def checked_estimates(learner, seed, count):
    """MI and CMI as `bounds` makes and checks them. Its floors, ISMI and ICIMI are left out."""
    fits = run_fits(learner, Design(N, seed=seed), count)
    limit = lower_limit(learner, fits)
    mi, cmi = (
        critics.of_sample(fits, fits.mask, conditional, learner.exchangeable).estimate()
        for conditional in (False, True)
    )
    return {
        "MI": SampleChecks(mi, mi, count, learner, mi, limit, None),
        "CMI": SampleChecks(cmi, cmi, count, learner, mi, limit, N),
    }


def error(checks, truth):
    text = f"{checks.found.value / truth - 1:+.1%}"
    if checks.objection():
        return f"withheld ({text})"
    return f"{text}, with a warning" if checks.doubt() else text


CASES = {
    "mean": Case(gaussian, lambda sets: sets.mean(1)),
    "trimmed-mean": Case(gaussian, lambda sets: np.sort(sets, 1)[:, 4:-4].mean(1)),
    "median": Case(gaussian, median),
    "logistic": Case(classification, logistic, noise=0.3),
    "ridge": Case(regression(*[5**-0.5] * 5), ridge),
    # These two had no part in the design.
    "lasso": Case(regression(1, 0.5, 0), lasso),
    "two-means": Case(two_clusters, two_means, noise=0.2),
    # No critic learns these two, so they should get no number.
    "widest-gap": Case(gaussian, widest_gap, noise=0.05),
    "median-in-order": Case(gaussian, median, exchangeable=False),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("learners", nargs="*", help=f"of {', '.join(CASES)}. By default all")
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
parser.add_argument("--fits", type=int, default=5000)
arguments = parser.parse_args()

heading("Errors, by seed", "Learner", "True MI", "Errors", "True CMI", "Errors", "CPU seconds")
for name in arguments.learners or CASES:
    truths, learner = CASES[name].truths(), CASES[name].learner()
    start = time.process_time()
    results = [checked_estimates(learner, seed, arguments.fits) for seed in arguments.seeds]
    cells = []
    for family, truth in truths.items():
        cells += [f"{truth:.3f}", "; ".join(error(result[family], truth) for result in results)]
    row(name, *cells, f"{(time.process_time() - start) / len(results):.0f}")
