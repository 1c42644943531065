"""`studyrun.mutual_info` and `studyrun.rank`: error, speed and false discoveries.

python benchmarks/ranking.py [SEED]

scikit-learn's estimators run beside them on the same rows, and are told which columns are labels.
"""

import sys
import time

import numpy as np
from scipy import integrate, special, stats
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from tables import heading, row

import studyrun

ROWS, REPLICATES = 569, 40


def classes(*parts):
    """A measurement whose distribution is one of `parts`, by an evenly drawn class."""
    grid = np.linspace(-40, 40, 400_001)
    densities = np.array([part.pdf(grid) for part in parts])
    terms = special.rel_entr(densities, densities.mean(0) + 1e-300).mean(0)

    def draw(rng, rows):
        labels = rng.integers(len(parts), size=rows)
        return np.choose(labels, [part.rvs(rows, random_state=rng) for part in parts]), labels

    return draw, max(0.0, integrate.trapezoid(terms, grid))


def flipped(chance):
    def draw(rng, rows):
        labels = rng.integers(2, size=rows)
        return labels ^ (rng.random(rows) < chance), labels

    return draw, np.log(2) - stats.entropy([chance, 1 - chance])


def curve(mean, noise):
    """y = mean(x) + noise, for a uniform x. The truth is h(y) − h(noise)."""
    grid, centres = np.linspace(-8, 8, 8001), mean(np.linspace(-1, 1, 2001))
    density = noise.pdf(grid[:, None] - centres).mean(1)

    def draw(rng, rows):
        x = rng.uniform(-1, 1, rows)
        return x, mean(x) + noise.rvs(rows, random_state=rng)

    return draw, integrate.trapezoid(special.entr(density), grid) - noise.entropy()


def gaussian(correlation, warp=lambda x: x):
    def draw(rng, rows):
        x, noise = rng.normal(size=(2, rows))
        return warp(x), correlation * x + np.sqrt(1 - correlation**2) * noise

    return draw, -0.5 * np.log(1 - correlation**2)


normal = stats.norm
CASES = {
    "2 classes, alike": classes(normal(), normal()),
    "2 classes, 0.5 apart": classes(normal(), normal(0.5)),
    "2 classes, 2 apart": classes(normal(), normal(2)),
    "2 classes, by spread": classes(normal(), normal(0, 3)),
    "2 classes, skewed": classes(stats.lognorm(0.6), stats.lognorm(0.6, scale=2)),
    "2 classes, uniform": classes(stats.uniform(), stats.uniform(0.4)),
    "5 classes": classes(*(normal(0.7 * shift) for shift in range(5))),
    "a flipped bit": flipped(0.2),
    "independent": gaussian(0),
    "Gaussian, 0.3": gaussian(0.3),
    "Gaussian, 0.9": gaussian(0.9),
    "log-normal, 0.7": gaussian(0.7, lambda x: np.exp(2 * x)),
    "parabola": curve(np.square, normal(0, 0.25)),
    "wave": curve(lambda x: np.sin(6 * x), normal(0, 0.5)),
    "uniform noise": curve(lambda x: x, stats.uniform(0, 1)),
    "Laplace noise": curve(lambda x: x, stats.laplace(0, 0.5)),
}


def errors(rng):
    columns = "truth", "bias", "MSE × 1,000", "scikit-learn's", "covered"
    heading(f"{ROWS} rows, {REPLICATES} times", "case", *columns)
    totals = []
    for name, (draw, truth) in CASES.items():
        found = []
        for _ in range(REPLICATES):
            x, y = draw(rng, ROWS)
            theirs = mutual_info_classif if y.dtype.kind == "i" else mutual_info_regression
            [other] = theirs(x[:, None], y, discrete_features=x.dtype.kind == "i", random_state=0)
            [ours] = studyrun.rank(x, y, independent_rows=True).table.itertuples()
            found.append((ours.information - truth, other - truth, ours.low <= truth <= ours.high))
        ours, other, covered = np.array(found).T
        totals.append((1000 * np.mean(ours**2), 1000 * np.mean(other**2), covered.mean()))
        mses = (f"{value:.2f}" for value in totals[-1][:2])
        row(name, f"{truth:.3f}", f"{ours.mean():+.3f}", *mses, f"{covered.mean():.0%}")
    ours, other, covered = np.mean(totals, 0)
    row("all", "", "", f"{ours:.2f}", f"{other:.2f}", f"{covered:.0%}")


def false_discoveries(rng):
    heading("200 columns of which 10 matter, at q ≤ 0.05", "columns", "false share", "found")
    kinds = {
        "measurements": (lambda shape: rng.normal(size=shape), 0.0),
        "rare flags": (lambda shape: 1.0 * (rng.random(shape) < 0.02), 1.8),
    }
    for name, (draw, cut) in kinds.items():
        shares = []
        for _ in range(REPLICATES):
            x = draw((ROWS, 200))
            y = x[:, :10].sum(1) * (2 if cut else 0.5) + rng.normal(size=ROWS) > cut * 1.5
            table = studyrun.rank(x, y, independent_rows=True).table
            chosen = table[table.q_value <= 0.05].column.str.extract(r"(\d+)")[0].astype(int)
            shares.append(((chosen >= 10).sum() / max(1, len(chosen)), (chosen < 10).sum()))
        false, found = np.mean(shares, 0)
        row(name, f"{false:.1%}", f"{found:.1f}")


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def speed(rng):
    heading("Seconds", "table", "`mutual_info`", "`rank`", "`mutual_info_classif`")
    functions = studyrun.mutual_info, studyrun.rank, mutual_info_classif
    x, y = load_breast_cancer(return_X_y=True)
    times = [[seconds(function, x, y) for function in functions] for _ in range(7)]
    row("569 × 30", *(f"{each:.3f}" for each in np.median(times, 0)))
    x = rng.normal(size=(10_000, 1000))
    y = x[:, :20].sum(1) + rng.normal(size=len(x)) > 0
    row("10,000 × 1,000", *(f"{seconds(function, x, y):.1f}" for function in functions))


if __name__ == "__main__":
    for part in errors, false_discoveries, speed:
        part(np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 1))
