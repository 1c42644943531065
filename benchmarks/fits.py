"""The `paper` recipe against Plain, on one core. It needs only the numerical core.

python benchmarks/fits.py [--recommended | --precision | --host]
"""

import argparse
import json
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # so that it runs from a bare checkout

import numpy as np
import torch
from plain import plain_fit
from scipy import stats
from tables import heading, row

from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training.batches import send
from studyrun.estimators.training.fitting import replicate_fits
from studyrun.estimators.training.trainer import _FitData
from studyrun.tasks import GaussianMean
from studyrun.tasks.cell import Cell

PAPER = RECIPES["paper"]
REPLICATES = 50
WEIGHTS = 21 * 100 + 2 * 100 * 100 + 100


def cell(samples, quantity="mi", n=20, noise=0.1):
    return Cell("gaussian-mean", GaussianMean(quantity, n, noise), samples)


def plain(samples, device, replicates=REPLICATES):
    """Seconds a fit, and the estimates."""
    rng = np.random.default_rng(0)
    draws = [cell(samples).task.sample(samples, rng) for _ in range(replicates)]
    plain_fit(*cell(100).task.sample(100, rng), device=device)
    torch.manual_seed(0)
    start = time.perf_counter()
    estimates = [plain_fit(*pairs, device=device) for pairs in draws]
    return (time.perf_counter() - start) / replicates, estimates


def peak_gflops(dtype):
    matrix, best = torch.randn(1024, 1024).to(dtype), 0.0
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        best = max(best, 2 * 1024**3 / (time.perf_counter() - start) / 1e9)
    return best


def on_one_core():
    columns = "M", "Plain (s)", "studyrun (s)", "sooner", "means", "KS p", "GFLOP/s"
    heading(f"The paper recipe, K = {REPLICATES}, seconds a fit on one core", *columns)
    for samples in (100, 1000, 10_000):
        seconds, theirs = plain(samples, "cpu")
        ours = measure(cell(samples), PAPER, REPLICATES, device="cpu")
        # An epoch has M pairs forward and backward, and M more forward.
        flops = sum(ours.epochs) * samples * 8 * WEIGHTS
        row(
            f"{samples:,}",
            f"{seconds:.3g}",
            f"{ours.seconds_an_estimate:.3g}",
            f"{seconds / ours.seconds_an_estimate:.1f}×",
            f"{np.mean(theirs):.3f}, {np.mean(ours.estimates):.3f}",
            f"{stats.ks_2samp(theirs, ours.estimates).pvalue:.2f}",
            f"{flops / ours.fit_seconds / 1e9:.0f}",
        )
    peaks = (f"{peak_gflops(own):.0f} in {own}" for own in (torch.float32, torch.bfloat16))
    print(f"\nOne large matrix product reaches these GFLOP/s: {', '.join(peaks)}.")


def recommended():
    sizes = (1000, 1), (1000, 16), (10_000, 4)
    columns = (f"M = {samples:,}, K = {count}" for samples, count in sizes)
    heading("The published guidelines, seconds an estimate on one core", "quantity", *columns)
    published = Path(__file__).parents[1] / "dashboards" / "guidelines" / "guidelines.json"
    for guideline in json.loads(published.read_text("utf-8"))["guidelines"]:
        quantity, rule = guideline["regime"], Recipe.from_table(guideline["recipe"])
        measure(cell(100, quantity), rule, 1, device="cpu")  # so that no row pays for imports
        found = (measure(cell(m, quantity), rule, count, device="cpu") for m, count in sizes)
        row(quantity.upper(), *(f"{each.seconds_an_estimate:.2g}" for each in found))


def host_seconds(samples, replicates, epochs):
    """What a fit would take if the device took no time: its data, its weights and its shuffles."""
    drawn, start = cell(samples), time.perf_counter()
    layout, nowhere = PAPER.lay_out(drawn), torch.device("meta")
    fits = [fit for seed in range(replicates) for fit in replicate_fits(drawn, PAPER, seed)]
    data = _FitData(fits, drawn.task, PAPER, nowhere)
    [rows], stop = data.stages(), data.of([fit.stop for fit in fits], "stop")
    data.stack(rows, layout)
    for _ in range(epochs):
        send([rows.draw_batches(layout.batch, 1), stop.draw_partners(1)], nowhere)
    return (time.perf_counter() - start) / replicates


def host_share():
    columns = "M", "one core (ms)", "the host's part (ms)", "a GPU's most"
    heading("The paper recipe: how far the host lets a GPU outrun one core", *columns)
    host_seconds(100, 2, 1)
    for samples, count in (100, 100), (1000, 24), (10_000, 6):
        core = measure(cell(samples), PAPER, count, device="cpu")
        seconds = core.seconds_an_estimate, host_seconds(samples, 200, round(np.mean(core.epochs)))
        lead = f"{seconds[0] / seconds[1]:.0f}×"
        row(f"{samples:,}", *(f"{1000 * each:,.1f}" for each in seconds), lead)


def precision(device, replicates):
    columns = "cell", "float32: mean (sd)", "bfloat16: mean (sd)", "paired difference (95%)"
    heading(f"bfloat16 against float32, on the same {replicates} replicates at M = 1,000", *columns)
    for own in ("mi", 20, 0.1), ("ismi", 20, 0.1), ("cmi", 5, 0.1), ("mi", 2, 0.005), ("mi", 5, 0):
        full, mixed = (
            np.array(
                measure(
                    cell(1000, *own), PAPER.replace(precision=p), replicates, device=device
                ).estimates
            )
            for p in ("float32", "bfloat16")
        )
        row(
            "{} at N = {}, σ_ε = {}".format(own[0].upper(), *own[1:]),
            *(f"{found.mean():.4f} ({found.std():.4f})" for found in (full, mixed)),
            f"{(mixed - full).mean():+.4f} ± {2 * stats.sem(mixed - full):.4f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recommended", action="store_true", help="time the published guidelines")
    parser.add_argument("--precision", action="store_true", help="compare the two precisions")
    parser.add_argument("--host", action="store_true", help="time what a GPU cannot take over")
    arguments = parser.parse_known_args()[0]
    torch.set_num_threads(1)
    if arguments.recommended:
        recommended()
    elif arguments.precision:
        precision("cpu", 40)
    elif arguments.host:
        host_share()
    else:
        on_one_core()
