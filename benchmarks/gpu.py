"""The CUDA tests, and then the trainer's speed on a GPU. It runs from a bare checkout.

python benchmarks/gpu.py

It needs Python 3.12 or later, with torch, NumPy, SciPy and pytest.
"""

import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import torch
from fits import PAPER, cell, plain, precision
from tables import heading, row

from studyrun.estimators.devices import choose_device, cpu_name, on_device
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES
from studyrun.estimators.replicates import measure

STACKS = 8, 50, 500  # replicates: a round of racing, the paper's K, and a large study's
YARDSTICK_FITS = {100: 12, 1000: 12, 10_000: 3}  # for each M, on the slow side


def seconds_a_fit(samples, replicates, device):
    return measure(cell(samples), PAPER, replicates, seed=1, device=device).seconds_an_estimate


def fits():
    columns = "M", "Plain, GPU", "Plain, one core", "studyrun, one core"
    heading("The paper recipe, in ms a fit", *columns, *(f"GPU, K = {k}" for k in STACKS))
    seconds_a_fit(100, 2, "cuda")  # loads CUDA's libraries
    for samples, count in YARDSTICK_FITS.items():
        seconds = [plain(samples, "cuda", 8)[0], plain(samples, "cpu", count)[0]]
        seconds.append(seconds_a_fit(samples, 2 * count, "cpu"))
        seconds += [seconds_a_fit(samples, replicates, "cuda") for replicates in STACKS]
        row(f"{samples:,}", *(f"{1000 * each:,.1f}" for each in seconds))


def auto():
    heading("`auto` on Y = X₁X₂ + noise: seconds, and nats", "rows", "one core", "with the GPU")
    for rows in 2000, 10_000:
        x, noise = np.random.default_rng(1).normal(size=(2, rows, 2))
        sample, cells = Sample(x, x.prod(1, keepdims=True) + 0.3 * noise[:, :1]), []
        for device in "cpu", "cuda":
            start = time.perf_counter()
            with on_device(device):
                value = RECIPES["auto"].estimate(sample).value
            cells.append(f"{time.perf_counter() - start:.1f} s, {value:.3f}")
        row(f"{rows:,}", *cells)


if __name__ == "__main__":
    card = torch.cuda.get_device_name(choose_device("cuda"))
    print(f"{card}, {cpu_name()}, torch {torch.__version__}", flush=True)
    root = Path(__file__).parents[1]
    tests = subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda", "-q"], cwd=root)
    torch.set_num_threads(1)
    fits()
    precision("cuda", 200)
    auto()
    sys.exit(tests.returncode)
