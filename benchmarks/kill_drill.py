"""Kill a study's driver at random moments, then compare it with a run that nothing disturbed.

The study has a search and a grid. Kills are aimed at start-up, at trials, at the confirmation
and at the writing of the report in turn, each after a random delay.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

from studyrun.reporting.tracking import Tracking
from studyrun.tuning.folder import DATABASE, REPLICATES
from studyrun.tuning.record import Record
from studyrun.tuning.trial import COMPARISONS

STUDY = """
space = { variant = ["mine", "smile"], batch_fraction = { low = 0.1, high = 0.3 } }

[budget]
trials = 20
replicates = 2
confirmation_replicates = 16
finalists = 4
follow_ups = false  # their number depends on the winner

[[regime]]
name = "mi"
task = "gaussian-mean"
quantity = "mi"
n = 3
samples = 100
search = { noise = [0.2, 0.5] }
confirm = { noise = 0.3 }

[[grid]]
name = "grid"
task = "gaussian-mean"
quantity = ["mi", "ismi"]
n = [2, 3, 4]
noise = 0.3
samples = [100, 200]
replicates = 4
recipes = ["paper", "smile"]
"""
TRIALS = 1 + 20 + 4 + len(COMPARISONS) + 24  # the search, its confirmation, and the grid


def start(folder):
    folder.mkdir(exist_ok=True)
    (folder / "drill.toml").write_text(STUDY)
    command = [sys.executable, "-m", "studyrun", "run", "drill.toml"]
    with (folder / "log.txt").open("a") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


def trials(folder):
    record = folder / "results" / "drill"
    return Record(record).trials if (record / DATABASE).exists() else []


def finished(folder):
    return {trial.id: trial.outcome.recorded for trial in trials(folder) if trial.outcome}


def phase(folder):
    recorded = trials(folder)
    if sum(bool(trial.outcome) for trial in recorded) == TRIALS:
        return "reporting"
    return "confirmation" if any(trial.job.after for trial in recorded) else "search and grid"


def kill_once(folder, share, rng):
    """`share` is how far through the drill this kill is. Returns the phase that it struck."""
    before, process = len(finished(folder)), start(folder)
    if share < 0.15:
        target, delay = 0, rng.uniform(0.3, 5)
    elif share < 0.6:
        target, delay = before + rng.randint(1, 3), rng.uniform(0, 0.2)
    elif share < 0.8:
        target, delay = min(max(before + 1, TRIALS - 8), TRIALS), rng.uniform(0, 0.2)
    else:
        target, delay = TRIALS, rng.uniform(0.3, 3)
    while len(finished(folder)) < target and process.poll() is None:
        time.sleep(0.05)
    time.sleep(delay)
    process.kill()
    if process.wait() == 0:
        return "after the end"
    return phase(folder) if target else "start-up"


def grid_table(folder):
    table = pd.read_parquet(folder / "results" / "drill" / REPLICATES).query("stage == 'grid'")
    table = table.drop(columns=["trial", "seconds"]).sort_index(axis=1)
    return table.sort_values(["cell", "label", "replicate"], ignore_index=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in "MLFLOW_TRACKING_URI", "RAY_ADDRESS":
        os.environ.pop(name, None)
    rng, root = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="drill-"))
    calm, rough, kept = root / "calm", root / "rough", {}
    print(f"Working in {root}")
    assert start(calm).wait() == 0
    for kill in range(options.kills):
        struck = kill_once(rough, kill / options.kills, rng)
        assert kept.items() <= finished(rough).items(), "a finished trial was lost or run again"
        kept = finished(rough)
        print(f"kill {kill + 1}: {struck}, {len(kept)} of {TRIALS} trials done", flush=True)
    assert start(rough).wait() == 0
    assert kept.items() <= finished(rough).items()
    assert [trial.succeeded for trial in trials(rough)] == [True] * TRIALS

    client = Tracking.of(rough / "results").client()
    runs = client.search_runs([client.get_experiment_by_name("drill").experiment_id])
    mirrored = Counter(run.data.tags.get("studyrun.trial") for run in runs)
    assert mirrored == {None: 2, **{str(trial): 1 for trial in finished(rough)}}, mirrored
    assert {run.info.status for run in runs} == {"FINISHED"}
    pd.testing.assert_frame_equal(grid_table(rough), grid_table(calm), check_exact=True)
    print("Nothing was lost or doubled, and the grid's table equals the undisturbed one exactly.")


if __name__ == "__main__":
    main()
