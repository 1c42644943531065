"""A whole study against the straightforward stack: the wall time, and the error of its answer.

python benchmarks/studies.py [--seeds 5] [--keep FOLDER]

All get the same file, but for its space. studyrun's time includes the confirmation and the report
that the stack lacks. Every answer is then judged on the same fresh replicates, at truths that no
search saw.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean, median

import torch
from spaces import write_studies
from tables import heading, row

from studyrun.estimators.measurement import objective
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure_cells
from studyrun.tuning.plan.study_file import load_study

FEW = 6  # proposals, for the runs that aim only to be as good as the stack
JUDGING_REPLICATES = 24


def timed(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def theirs(study):
    """Seconds, and a recipe for each regime."""
    seconds, printed = timed(Path(__file__).with_name("straightforward.py"), study, study.parent)
    best = json.loads(printed.splitlines()[-1])
    return seconds, [{"protocol": "holdout", "shuffle": "permutation", **own} for own in best]


def ours(study, *flags):
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = timed("-m", "studyrun", "run", study, "--out", out, *flags)
        found = json.loads(Path(out, study.stem, "guidelines.json").read_text())
    return seconds, [own["recipe"] for own in found["guidelines"]]


def judged(recipe, cells, seed):
    torch.set_num_threads(1)
    found = measure_cells(cells, Recipe.from_table(recipe), JUDGING_REPLICATES, seed, "judging")
    return math.exp(objective(found))


def kept(path, run, seed, cells):
    """A run's seconds and each regime's nMSE, from the file if an earlier run left one."""
    if not path.exists():
        seconds, recipes = run()
        with ProcessPoolExecutor() as pool:
            errors = list(pool.map(judged, recipes, cells, [seed] * len(cells)))
        path.write_text(json.dumps([seconds, errors, recipes]))
    return json.loads(path.read_text())[:2]


def one_seed(seed, folder):
    folder.mkdir(parents=True, exist_ok=True)
    studies = write_studies(folder, seed)
    cells = [regime.unseen for regime in load_study(str(studies["same"])).regimes]
    runs = {
        "stack": lambda: theirs(studies["same"]),
        "same": lambda: ours(studies["same"]),
        "same-few": lambda: ours(studies["same"], "--trials", FEW),
        "wide-few": lambda: ours(studies["wide"], "--trials", FEW),
    }
    found = [kept(folder / f"{name}.json", run, seed, cells) for name, run in runs.items()]
    row(seed, *(f"{s:.0f} s; {errors[0]:.2g}, {errors[1]:.2g}" for s, errors in found))
    (seconds, errors), *others = found
    return [(seconds / s, geometric_mean(own) / geometric_mean(errors)) for s, own in others]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder that keeps each run for the next time")
    arguments, _ = parser.parse_known_args()
    columns = (
        "seed",
        "straightforward stack",
        "studyrun",
        f"{FEW} trials",
        f"{FEW} in the wide space",
    )
    heading("Wall time; nMSE on MI, on ISMI", *columns)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        gains = [one_seed(seed, folder / str(seed)) for seed in range(arguments.seeds)]
    medians = (map(median, zip(*own, strict=True)) for own in zip(*gains, strict=True))
    row("median", "", *("{:.1f}× sooner, {:.2f}× the nMSE".format(*own) for own in medians))
