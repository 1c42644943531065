"""One estimate against the neural peers, on the same rows and one core.

python benchmarks/peers.py [--peers PYTHON]

The peers pin old libraries, so they get a Python 3.11 of their own, `.venv-peers`, which this
installs with uv unless --peers names another.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from tables import heading, row

from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES
from studyrun.tasks import GaussianMean
from studyrun.tasks.catalogue import KEPT_OUT

HERE = Path(__file__).parent
INSTALLS = ("torch==2.13.0", "torch-mist==0.2.17 benchmark-mi==0.1.3", "jax==0.4.33 jaxlib==0.4.33")
DRAWS = 3
CASES = [
    ("Gaussian mean", GaussianMean("mi", 20, 0.1), 1000),
    ("Gaussian mean", GaussianMean("mi", 20, 0.1), 10_000),
    ("bent", KEPT_OUT["bent"], 3000),
]


def own_environment():
    folder = HERE.parent / ".venv-peers"
    if not (folder / "installed").exists():
        uv = os.environ.get("UV", "uv")
        subprocess.run([uv, "venv", "--clear", "--seed", "--python", "3.11", folder], check=True)
        for packages in INSTALLS:
            subprocess.run([folder / "bin/pip", "install", "-q", *packages.split()], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def theirs(python, draws):
    """By peer, (estimate, seconds) for each draw."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/rows.npz", x=[own.x for own in draws], y=[own.y for own in draws])
        subprocess.run([python, HERE / "run_peers.py", folder], check=True, capture_output=True)
        return json.loads(Path(folder, "found.json").read_text())


def ours(pairs, recipe):
    start = time.perf_counter()
    value = RECIPES[recipe].estimate(Sample(*pairs)).value
    return value, time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    python = parser.parse_known_args()[0].peers or own_environment()
    if sys.platform == "linux":  # JAX has no setting for its threads
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    ours(CASES[0][1].sample(100, np.random.default_rng(0)), "auto")
    heading(f"One estimate, over {DRAWS} draws", "task", "M", "estimator", "RMS error", "seconds")
    for name, task, samples in CASES:
        draws = [task.sample(samples, np.random.default_rng(seed)) for seed in range(DRAWS)]
        found = theirs(python, draws)
        for recipe in "auto-quick", "auto":
            found[f"studyrun `{recipe}`"] = [ours(pairs, recipe) for pairs in draws]
        for estimator, results in found.items():
            values, seconds = np.array(results).T
            error = np.sqrt(np.mean((values / task.truth().value - 1) ** 2))
            row(name, f"{samples:,}", estimator, f"{error:.1%}", f"{np.median(seconds):.2f}")
