"""The estimated bounds on the Gaussian mean at N = 20 and σ_ε = 0.1, beside their true values."""

import argparse
import math
from dataclasses import replace

import numpy as np
from tables import heading, row

from studyrun.gap_bounds.assessment import assess
from studyrun.generalization.gaussian_mean import loss_difference_moment, printed_bound
from studyrun.generalization.shipped import Mean
from studyrun.generalization.supersamples import Design, run_fits
from studyrun.tasks import GaussianMean

N, NOISE = 20, 0.1


def icimi():
    """Given its pair, W is one of two Gaussians: a binary channel, averaged by quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)
    weights /= weights.sum()
    snr = nodes[:, None] ** 2 / (2 * N**2) / ((N - 1) / N**2 + NOISE**2)
    return math.log(2) - weights @ np.logaddexp(0, -2 * (snr + np.sqrt(snr) * nodes)) @ weights


tasks = {name: GaussianMean(name.lower(), N, NOISE) for name in ("MI", "ISMI", "CMI")}
informations = {name: task.truth().value for name, task in tasks.items()} | {"ICIMI": icimi()}
moment = loss_difference_moment(tasks["CMI"])
truths = {name: float(printed_bound(tasks[name], informations[name])) for name in ("MI", "ISMI")}
truths["CMI"] = math.sqrt(2 * moment * informations["CMI"] / N)
truths["ICIMI"] = math.sqrt(2 * moment * informations["ICIMI"])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=10)
repeats = parser.parse_args().repeats
learner = replace(Mean(NOISE).learner(), refits=0)  # so that critics estimate all four
results = [
    assess(learner, run_fits(learner, Design(N, seed=seed), learner.fits))
    for seed in range(repeats)
]

heading("Bounds", "Bound", "True", "Seed 0", "Mean of the seeds", "Intervals that cover")
for name, truth in truths.items():
    found = [result[name] for result in results if result[name].value is not None]
    first = f"{found[0].value:.3f} ({found[0].low:.3f} to {found[0].high:.3f})"
    covering = sum(bound.low <= truth <= bound.high for bound in found)
    mean = np.mean([bound.value for bound in found])
    row(name, f"{truth:.4f}", first, f"{mean:.3f}", f"{covering} of {repeats}")

heading("Their informations", "Information", "True", "Seed 0", "Mean of the seeds")
for name in "loss difference", "e-CMI", "f-CMI", "ICIMI", "ISMI", "CMI", "MI":
    values = [result[name].information.value for result in results]
    truth = f"{informations[name]:.4g}" if name in informations else "–"
    row(name, truth, f"{values[0]:.4g}", f"{np.mean(values):.4g}")
