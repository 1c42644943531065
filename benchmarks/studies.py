"""A whole study against the straightforward stack: the time to an error as low as the stack's.

python benchmarks/studies.py [--seeds 5]

studyrun's time includes the confirmation that the stack lacks. It runs with ever more trials,
each time afresh, until its recommendation does as well as the stack's best recipe on the same
fresh replicates at truths that neither searched.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import median

import torch
from tables import heading, row

from studyrun.estimators.measurement import objective
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure
from studyrun.search.study_file import load_study, shipped_studies
from studyrun.settings import as_toml

TRIALS = (8, 30)
JUDGING_REPLICATES = 40
STUDY = """
seed = {seed}
[budget]
trials = 30
replicates = 16
confirmation_replicates = 16
finalists = 1
follow_ups = false

[[regime]]
name = "mi"
task = "gaussian-mean"
quantity = "mi"
n = 20
samples = 1000
search = {{ noise = [0.1, 0.2] }}
confirm = {{ noise = [0.07, 0.3] }}

[space]
{space}
"""
SAME_SPACE = """
variant = ["mine", "smile", "remine", "smile-remine"]
clip = { low = 1, high = 10, log = true }
penalty = { low = 0.03, high = 3, log = true }
batch_fraction = { low = 0.03, high = 0.3, log = true }
"""


def wide_space():
    space = tomllib.loads(shipped_studies()["wide"].read_text())["space"]
    ranges = {knob: own for knob, own in space.items() if isinstance(own, dict)}
    choices = as_toml({knob: own for knob, own in space.items() if knob not in ranges})
    return choices + "".join(f"[space.{knob}]\n{as_toml(own)}" for knob, own in ranges.items())


def timed(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def judged(recipe, study):
    cells = load_study(str(study)).regimes[0].unseen
    found = [measure(cell, recipe, JUDGING_REPLICATES, stage="judging") for cell in cells]
    return math.exp(objective(found))


def time_to_reach(nmse, study):
    for trials in TRIALS:
        out = study.parent / f"{study.stem}-{trials}"
        seconds, _ = timed("-m", "studyrun", "run", study, "--out", out, "--trials", trials)
        [guideline] = json.loads((out / study.stem / "guidelines.json").read_text())["guidelines"]
        if (reached := judged(Recipe.from_table(guideline["recipe"]), study)) <= nmse:
            return seconds, f"{reached:.4f} in {seconds:.0f} s ({trials} trials)"
    return math.inf, f"only {reached:.4f} in {seconds:.0f} s ({trials} trials)"


def one_seed(seed, folder):
    same, wide = folder / "same.toml", folder / "wide.toml"
    same.write_text(STUDY.format(seed=seed, space=SAME_SPACE))
    wide.write_text(STUDY.format(seed=seed, space=wide_space()))
    theirs, printed = timed(Path(__file__).with_name("straightforward.py"), same, folder)
    best = json.loads(printed.splitlines()[-1])
    nmse = judged(Recipe(protocol="holdout", shuffle="permutation", **best), same)
    ours = [time_to_reach(nmse, study) for study in (same, wide)]
    row(seed, f"{nmse:.4f} in {theirs:.0f} s", *(words for _, words in ours))
    return [theirs / seconds for seconds, _ in ours]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, _ = parser.parse_known_args()
    torch.set_num_threads(1)
    columns = "seed", "straightforward stack", "studyrun, same space", "studyrun, wide space"
    heading("nMSE on fresh replicates, and the wall time to it", *columns)
    gains = []
    for seed in range(seeds.seeds):
        with tempfile.TemporaryDirectory() as folder:
            gains.append(one_seed(seed, Path(folder)))
    row("median", "", *(f"{median(own):.1f}× sooner" for own in zip(*gains, strict=True)))
