"""What the driver costs: its time and memory over many near-empty trials, and its scaling.

python benchmarks/driver.py grid|search [--trials 10000]
python benchmarks/driver.py start-up
python benchmarks/driver.py scaling
python benchmarks/driver.py share --of results/STUDY
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from studyrun.tuning.record import Record

EMPTY = 'width = 1, depth = 1, protocol = "split", max_epochs = 1'
CELL = 'task = "gaussian-mean"\nquantity = "mi"\nn = 2\n'


def grid(trials, samples=20, replicates=1, recipe=f"batch_fraction = 0.4, {EMPTY}"):
    noises = [0.1 + index / trials for index in range(trials)]
    return (
        f'[[grid]]\nname = "grid"\n{CELL}samples = {samples}\nnoise = {noises}\n'
        f"replicates = {replicates}\nrecipes.only = {{ {recipe} }}\n"
    )


def search(trials):
    return (
        f"budget = {{ trials = {trials}, replicates = 2, confirmation_replicates = 2 }}\n"
        'space = { variant = ["mine", "smile"], clip = { low = 1, high = 9 }, '
        f"batch_fraction = {{ low = 0.3, high = 0.4 }}, {EMPTY} }}\n"
        f'[[regime]]\nname = "search"\n{CELL}samples = 20\n'
        "search = { noise = [0.2, 0.5] }\nconfirm = { noise = 0.3 }\n"
    )


def timed(folder, *arguments):
    """Wall seconds, CPU seconds and peak bytes of the driver alone."""
    began, peak, busy = time.perf_counter(), 0, 0
    with (folder / "log.txt").open("a") as log:
        command = [sys.executable, "-m", "studyrun", *arguments]
        driver = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    while driver.poll() is None:
        peak, busy = max(peak, driver.memory_info().rss), max(busy, sum(driver.cpu_times()[:2]))
        time.sleep(0.1)
    assert driver.returncode == 0, (folder / "log.txt").read_text()
    return time.perf_counter() - began, busy, peak


def run(text):
    folder = Path(tempfile.mkdtemp(prefix="driver-"))
    (folder / "bench.toml").write_text(text)
    cost = timed(folder, "run", "bench.toml")
    return folder, cost, [trial.outcome for trial in Record(folder / "results" / "bench").trials]


def many(text):
    folder, (seconds, busy, peak), outcomes = run(text)
    times, count = sorted(outcome.recorded for outcome in outcomes), len(outcomes)
    tenth = count // 10
    print(f"{count:,} trials in {seconds:.0f} s: {1000 * seconds / count:.0f} ms each, all told")
    print(f"of which the driver's CPU: {1000 * busy / count:.0f} ms")
    first, last = times[tenth] - times[0], times[-1] - times[-1 - tenth]
    print(f"first {tenth:,}: {first:.0f} s; last {tenth:,}: {last:.0f} s ({last / first:.2f}×)")
    print(f"driver's peak memory: {peak / 1e9:.2f} GB")
    print(f"studyrun report: {timed(folder, 'report', 'bench')[0]:.0f} s (in {folder})")


def start_up():
    """What every study pays: the time before its first trial begins, and after its last ends."""
    began = time.time()
    _, (seconds, busy, _), outcomes = run(search(2))
    before = min(outcome.recorded - outcome.seconds for outcome in outcomes) - began
    after = began + seconds - max(outcome.recorded for outcome in outcomes)
    print(f"start-up {before:.1f} s + report {after:.1f} s = {before + after:.1f} s")
    trials = sum(outcome.seconds for outcome in outcomes)
    print(f"whole command {seconds:.1f} s; its trials {trials:.1f} s; driver's CPU {busy:.1f} s")


def scaling():
    """Ray makes one worker of each core that it finds. Both runs may use both cores."""
    seconds, running = {}, {}
    for workers in 1, 2:
        os.environ["RAY_OVERRIDE_RESOURCES"] = f'{{"CPU": {workers}}}'
        _, (seconds[workers], *_), outcomes = run(grid(40, 1000, 24, 'base = "paper"'))
        assert len({outcome.place["pid"] for outcome in outcomes}) == workers
        first_start = min(outcome.recorded - outcome.seconds for outcome in outcomes)
        running[workers] = max(outcome.recorded for outcome in outcomes) - first_start
        each = sum(outcome.seconds for outcome in outcomes) / len(outcomes)
        print(f"{workers} workers: {seconds[workers]:.0f} s, for trials of {each:.1f} s")
    print(f"speed-up, start and report included: {seconds[1] / seconds[2]:.2f}×")
    print(f"from the first trial to the last: {running[1] / running[2]:.2f}×")


def share(folder):
    """Of a study that ran in one launch, from the start of that launch to its last trial."""
    outcomes = [trial.outcome for trial in Record(folder).trials]
    workers = len({outcome.place["pid"] for outcome in outcomes})
    seconds = max(outcome.recorded - outcome.launched for outcome in outcomes)
    fitting = sum(cell.fit_seconds for outcome in outcomes for cell in outcome.measurements)
    print(f"{workers} workers spent {fitting / workers / seconds:.1%} of {seconds:.0f} s fitting")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["grid", "search", "start-up", "scaling", "share"])
    parser.add_argument("--of", type=Path)
    parser.add_argument("--trials", type=int, default=10_000)
    options = parser.parse_args()
    if options.kind == "start-up":
        start_up()
    elif options.kind == "scaling":
        scaling()
    elif options.kind == "share":
        share(options.of)
    else:
        many({"grid": grid, "search": search}[options.kind](options.trials))
