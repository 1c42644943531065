"""Each feature as a whole command, at a usual size and at ten times it: seconds and peak memory.

python benchmarks/breadth.py
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import heading, row

MEASURE = "measure --quantity mi --n 12 --noise 0.15 --replicates 1"
BRIEF = "--set max_epochs=5"  # so that the size is all that differs
GRID = """
[[grid]]
name = "grid"
task = "sparse-gaussian"
dimension = 2
correlation = {}
samples = 300
recipes = ["cca"]
"""
# What grows, its usual size, and the command.
SCALED = [
    ("`paper`, 5 epochs", "M", 100_000, f"{MEASURE} {BRIEF} --samples {{}}"),
    ("`paper`", "K", 30, f"{MEASURE} --samples 700 --replicates {{}}"),
    (
        "`infonce` with `quadratic`, 5 epochs",
        "M",
        100_000,
        f"{MEASURE} {BRIEF} --recipe infonce --set critic=quadratic --set batch_size=256 "
        "--set width=16 --set embedding=2 --samples {}",
    ),
    ("`ksg`", "M", 2000, f"{MEASURE} --recipe ksg --samples {{}}"),
    ("`cca`", "M", 100_000, f"{MEASURE} --recipe cca --samples {{}}"),
    ("`auto`", "M", 3000, f"{MEASURE} --recipe auto --samples {{}}"),
    ("`auto` on CMI", "M", 3000, f"{MEASURE} --quantity cmi --recipe auto --samples {{}}"),
    ("the CMI truth", "N", 30, f"{MEASURE} --quantity cmi --recipe cca --n {{}}"),
    ("`estimate` on a CSV", "rows", 3000, "estimate rows{}.csv --x a,b --y c"),
    ("the same, with `--groups`", "rows", 1000, "estimate rows{}.csv --x a --y c --groups g"),
    (
        "`sorted` on the task `learner`, 5 epochs",
        "M",
        2000,
        f"{MEASURE} {BRIEF} --task learner --set learner=median --recipe infonce "
        "--set critic=sorted --set width=16 --set batch_size=256 --samples {}",
    ),
    ("`bounds median`, by brackets", "N", 20, "bounds median --n {}"),
    ("`bounds ridge`", "N", 50, "bounds ridge --n {}"),
    ("`run`, a new grid", "trials", 30, "run grid{}.toml"),
    ("`run`, the finished grid", "trials", 30, "run grid{}.toml"),
    ("`report`", "trials", 30, "report grid{}"),
]


def timed(command, folder, status=0):
    arguments = [sys.executable, "-m", "studyrun", *shlex.split(command)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen(arguments, cwd=folder, **quiet)
    _, ended, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ended) == status, command
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.1f} GB"


def write_inputs(folder):
    (folder / "bad.toml").write_text(GRID.format(2))
    for trials in 30, 300:
        (folder / f"grid{trials}.toml").write_text(
            GRID.format(np.linspace(0.1, 0.9, trials).tolist())
        )
    for rows in 1000, 3000, 10_000, 30_000:
        a, b, noise = np.random.default_rng(0).normal(size=(3, rows))
        table = np.column_stack([a, b, a * b + noise, np.arange(rows) // 5])
        np.savetxt(folder / f"rows{rows}.csv", table, "%.6f", ",", header="a,b,c,g", comments="")


if __name__ == "__main__":
    heading("Whole commands", "feature", "size", "at that size", "at ten times it")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        row("`--help`", "", timed("--help", folder), "")
        row("refusing a bad study file", "", timed("run bad.toml", folder, status=2), "")
        for feature, what, size, command in SCALED:
            found = (timed(command.format(own), folder) for own in (size, 10 * size))
            row(feature, f"{what} = {size:,}", *found)
