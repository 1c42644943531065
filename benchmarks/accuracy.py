"""The accuracy figures of docs/auto.md, on seeds that no study or test uses.

python benchmarks/accuracy.py auto | cmi | independent | suite FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from tables import heading, row

import studyrun
from studyrun.estimators.recipe import RECIPES
from studyrun.estimators.replicates import measure
from studyrun.reporting.numbers import format_number, with_interval
from studyrun.tasks.cell import Cell
from studyrun.tuning.analysis.accuracy import Accuracy, relative_errors
from studyrun.tuning.analysis.intervals import nmse_interval

SEED = 2027
SIZES = (5, 10, 20, 50)


def measured(recipe, replicates, **cell):
    return measure(Cell.from_table(cell), recipe, replicates, SEED, "accuracy", device="cpu")


def gaussian_mean(name, recipe, replicates, sizes=SIZES, **cell):
    cell |= {"task": "gaussian-mean", "noise": 0.1}
    cells = [measured(recipe, replicates, n=n, **cell) for n in sizes]
    each = dict(
        zip(sizes, (format_number(found.nmse / found.floor_nmse) for found in cells), strict=True)
    )
    accuracy = Accuracy.of(cells)
    row(
        f"{name}, M = {cell['samples']:,}",
        replicates,
        *(each.get(n, "") for n in SIZES),
        with_interval(nmse_interval(relative_errors(cells)) / accuracy.floor_nmse),
        f"{accuracy.coverage:.0%}" if accuracy.coverage >= 0 else "",
    )


def times_floor(title):
    columns = "", "K", *(f"N = {n}" for n in SIZES), "all (95%)", "coverage"
    heading(f"{title}: MSE over the floor, at σ_ε = 0.1", *columns)


def auto():
    times_floor("auto")
    for samples, replicates in (1000, 40), (10_000, 10):
        for quantity in "mi", "ismi":
            cell = {"quantity": quantity, "samples": samples}
            gaussian_mean(quantity.upper(), RECIPES["auto"], replicates, **cell)
            gaussian_mean("`cca` on those rows", RECIPES["cca"], replicates, **cell)
            gaussian_mean(
                f"{quantity.upper()}, warped", RECIPES["auto"], replicates, map="warp", **cell
            )


def cmi():
    times_floor("auto")
    gaussian_mean("CMI", RECIPES["auto"], 12, SIZES[1:], quantity="cmi", samples=10_000)


def independent():
    heading("auto on independent pairs", "columns", "tails", "M", "K", "mean", "sd", "coverage")
    for dimension, freedom, samples in (1, 1000, 100), (1, 1, 1000), (5, 3, 500), (30, 1000, 500):
        cell = {"dimension": dimension, "freedom": freedom, "samples": samples}
        found = measured(RECIPES["auto"], 100, task="independent", **cell)
        spread = (f"{summary(found.estimates):.4f}" for summary in (np.mean, np.std))
        tails = "Gaussian" if freedom == 1000 else f"Student ({freedom})"
        row(dimension, tails, f"{samples:,}", 100, *spread, f"{found.coverage:.0%}")


def suite(folder):
    """Of .npz files that each hold `x`, `y`, `truth`, and any `z` to condition on."""
    heading("studyrun.estimate", "task", "truth", "estimate", "error", "covered", "CPU s", "method")
    studyrun.estimate(*np.random.default_rng(0).normal(size=(2, 100)))  # the imports
    results = []
    for path in sorted(Path(folder).glob("*.npz")):
        data, start = np.load(path), time.process_time()
        found = studyrun.estimate(data["x"], data["y"], given=data.get("z"), on_progress=float)
        truth = float(data["truth"])
        seconds, error = time.process_time() - start, found.value / truth - 1
        covered = found.low <= truth <= found.high
        results.append((abs(error), covered, seconds))
        values = (f"{value:.3f}" for value in (truth, found.value))
        row(path.stem, *values, f"{error:+.1%}", covered, f"{seconds:.1f}", found.method)
    errors, covered, seconds = np.array(results).T
    print(
        f"\nScore {errors.clip(max=1).mean():.3f}; {(errors <= 0.1).sum()} of {len(errors)} within "
        f"10%; {covered.sum():.0f} covered; median {np.median(seconds):.1f} CPU seconds."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (auto, cmi, independent, suite)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
