"""A whole study against the straightforward stack, like for like.

python benchmarks/studies.py [--seeds 5] [--keep FOLDER] [--trials 20] [--replicates 16]

It compares the wall times in two ways:
- with the same space and the same number of trials;
- to the same error, which is the least that the stack reaches with any number of trials.

The stack runs once. Each regime's search is then cut at the trial that suits it best, in hindsight.
studyrun runs afresh with more and more trials until it is as accurate. Its time always includes
the confirmation and the report that the stack lacks.

Every answer is judged on the same fresh replicates, at truths that no search saw. The error is the
geometric mean of the regimes' nMSE.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from spaces import REPLICATES, TRIALS, write_studies
from tables import heading, row

from studyrun.estimators.measurement import objective
from studyrun.estimators.recipe import Recipe
from studyrun.tuning.plan.study_file import load_study

FEWER_TRIALS = 2, 6  # that studyrun tries before the whole budget
JUDGING_REPLICATES = 24  # at the usual budget
# The stack's last gain may be slight and late. So the table also shows when it came this close.
NEARLY = 1.25
AS_PLAIN = {"protocol": "holdout", "shuffle": "permutation"}


class Answer(NamedTuple):
    """A search's wall time, with the trials and the judged nMSE of each regime."""

    seconds: float
    trials: list[int]
    nmse: list[float]

    @property
    def error(self):
        return geometric_mean(self.nmse)

    def __str__(self):
        trials, nmse = " + ".join(map(str, self.trials)), ", ".join(f"{e:.2g}" for e in self.nmse)
        return f"{self.seconds:.0f} s; {trials}; {nmse}"


def timed(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def run_stack(study):
    """Its seconds, and each regime's (seconds, best recipe so far) after each trial."""
    with tempfile.TemporaryDirectory() as out:
        seconds, printed = timed(Path(__file__).with_name("straightforward.py"), study, out)
    return seconds, json.loads(printed.splitlines()[-1])


def run_studyrun(study, trials):
    """Its seconds, and each regime's recommended recipe."""
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = timed("-m", "studyrun", "run", study, "--out", out, "--trials", trials)
        found = json.loads(Path(out, study.stem, "guidelines.json").read_text())
    return seconds, [guideline["recipe"] for guideline in found["guidelines"]]


def fresh_nmse(recipe, cells, replicates, seed):
    import torch

    from studyrun.estimators.replicates import measure_cells

    torch.set_num_threads(1)
    found = measure_cells(cells, Recipe.from_table(recipe), replicates, seed, "judging")
    return math.exp(objective(found))


class Comparison:
    """One seed's runs. Each is kept in `folder`, and is not repeated if it is already there."""

    def __init__(self, folder, seed, trials, replicates, pool):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.seed, self.trials, self.pool = folder, seed, trials, pool
        self.studies = write_studies(folder, seed, trials, replicates)
        self.cells = [regime.unseen for regime in load_study(str(self.studies["same"])).regimes]
        self.judging_replicates = JUDGING_REPLICATES * replicates // REPLICATES

    def stack(self):
        """The stack's answer for every way to cut its searches short. The last is the whole run."""
        seconds, searches = self._kept("stack", lambda: run_stack(self.studies["same"]))
        # What is left is the start and the end, which a shorter run would also pay for.
        fixed = seconds - sum(search[-1][0] for search in searches)
        recipes = [[AS_PLAIN | recipe for _, recipe in search] for search in searches]
        nmse = self._kept("stack-nmse", lambda: self._judged(recipes))
        return [
            Answer(
                fixed + sum(search[cut][0] for search, cut in zip(searches, cuts, strict=True)),
                [cut + 1 for cut in cuts],
                [errors[cut] for errors, cut in zip(nmse, cuts, strict=True)],
            )
            for cuts in product(range(self.trials), repeat=len(searches))
        ]

    def studyrun(self, space, trials):
        name = f"{space}-{trials}"
        seconds, recipes = self._kept(name, lambda: run_studyrun(self.studies[space], trials))
        nmse = self._kept(f"{name}-nmse", lambda: self._judged([[recipe] for recipe in recipes]))
        return Answer(seconds, [trials] * len(recipes), [error for [error] in nmse])

    def studyrun_to(self, error, space):
        """studyrun's first answer that is so accurate, or else that of the whole budget."""
        for trials in (fewer for fewer in FEWER_TRIALS if fewer < self.trials):
            if (answer := self.studyrun(space, trials)).error <= error:
                return answer
        return self.studyrun(space, self.trials)

    def _judged(self, recipes_by_regime):
        """The nMSE of each recipe. One that stays the best for many trials is judged once."""
        judging, regimes = (self.judging_replicates, self.seed), []
        for cells, recipes in zip(self.cells, recipes_by_regime, strict=True):
            futures = {}
            for recipe in recipes:
                if repr(recipe) not in futures:
                    futures[repr(recipe)] = self.pool.submit(fresh_nmse, recipe, cells, *judging)
            regimes.append([futures[repr(recipe)] for recipe in recipes])
        return [[future.result() for future in futures] for futures in regimes]

    def _kept(self, name, compute):
        path = self.folder / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())


def soonest(answers, error):
    return min((answer for answer in answers if answer.error <= error), key=lambda a: a.seconds)


def compare(comparison):
    """Print a seed's row. Returns the speed-up and the ratio of errors, then each space's lead."""
    stack = comparison.stack()
    whole, ours = stack[-1], comparison.studyrun("same", comparison.trials)
    target = min(answer.error for answer in stack)
    best, nearly = soonest(stack, target), soonest(stack, NEARLY * target)
    ratios = [whole.seconds / ours.seconds, ours.error / whole.error]
    cells = [whole, f"{ours}: {ratios[0]:.1f}×", f"{best} ({nearly.seconds:.0f} s)"]
    for space in "same", "wide":
        answer = comparison.studyrun_to(target, space)
        # A miss counts in the median as no lead at all.
        lead = best.seconds / answer.seconds if answer.error <= target else 0
        cells.append(f"{answer}: {lead:.1f}×" if lead else f"{answer}: not reached")
        ratios.append(lead)
    row(comparison.seed, *cells)
    return ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder that keeps each run for the next time")
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--replicates", type=int, default=REPLICATES)
    options, _ = parser.parse_known_args()
    heading(
        "Wall time; trials; nMSE on MI, on ISMI: how much sooner",
        "seed",
        "straightforward stack",
        "studyrun, same trials",
        f"stack, to its least error (to {NEARLY}× that)",
        "studyrun, to that error",
        "the same, in the wide space",
    )
    budget = options.trials, options.replicates
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        folder = (options.keep or Path(scratch)) / "{}x{}".format(*budget)
        found = [
            compare(Comparison(folder / str(seed), seed, *budget, pool))
            for seed in range(options.seeds)
        ]
    sooner, error, *leads = map(median, zip(*found, strict=True))
    same_trials = f"{sooner:.1f}× sooner, {error:.2f}× the nMSE"
    row("median", "", same_trials, "", *(f"{lead:.1f}× sooner" for lead in leads))
