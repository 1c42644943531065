"""How much work a study is, from its plan and a few small fits. Racing makes it less."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

import optuna
import psutil
import torch

from studyrun.errors import UsageError
from studyrun.estimators.recipe import PLAIN_METHODS, Recipe
from studyrun.estimators.replicates import measure
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan import follow_ups
from studyrun.tuning.plan.study import Grid, Regime, Study

_PROBE_SAMPLES = 1000
_USUAL_LOOKS = 2  # that a sweep takes to be decided
_PROBES = 12  # in the whole study, though each regime and grid gets at least two


@dataclass(frozen=True)
class Forecast:
    """The predicted trials, fits, time and memory of one regime or grid."""

    name: str
    cells: int
    trials: int
    fits: int
    seconds: float  # on one CPU worker
    bytes: int  # of one worker


def forecasts(study: Study) -> Iterator[Forecast]:
    """Predict the cost of each regime and grid of a study, by timing a few small fits here."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    torch.set_num_threads(study.resources.cpus)
    probes = max(2, _PROBES // (len(study.regimes) + len(study.grids)))
    for regime in study.regimes:
        yield _regime(regime, study, probes)
    for grid in study.grids:
        yield _grid(grid, probes)


def _regime(regime: Regime, study: Study, probes: int) -> Forecast:
    budget, cells = study.budget, regime.seen + regime.unseen
    sampler = optuna.create_study(sampler=optuna.samplers.RandomSampler(study.seed % 2**32))
    recipes = [regime.space.suggest(sampler.ask()) for _ in range(probes)]
    pace = fmean(_pace(cells[i % len(cells)], recipe) for i, recipe in enumerate(recipes))
    finalists = 1 if study.compares else min(budget.finalists, budget.trials)
    baselines = [recipe for name, recipe in regime.comparisons.items() if name not in PLAIN_METHODS]
    each = fmean(recipe.lay_out(cells[0]).fits for recipe in recipes)
    of_baselines = sum(recipe.lay_out(cells[0]).fits for recipe in baselines)
    follows_up = budget.follow_ups and cells[0].task.has_truth and not study.compares
    later = follow_ups.USUAL * follows_up
    searching = budget.replicates * len(regime.seen)
    confirming = [
        budget.confirmation_replicates * count for count in regime.confirmed_cells(finalists)
    ]
    following = budget.confirmation_replicates * len(regime.unseen)
    fits = searching * (budget.trials * each + baselines[0].lay_out(cells[0]).fits)
    fits += confirming[0] * each + following * (of_baselines + later * each)
    estimates: float = searching * (budget.trials + 1)
    estimates += sum(confirming)
    estimates += following * later * fmean(follow_ups.BUDGET_FACTORS)
    samples = estimates * fmean(cell.samples for cell in cells)
    trials = budget.trials + 1 + finalists + len(regime.comparisons) + later
    if budget.looks:
        swept = [cell for sweep in regime.sweeps for cell in sweep.cells for _ in sweep.values]
        looks = budget.looks[:_USUAL_LOOKS]
        trials += len(swept) * len(looks)
        fits += len(swept) * looks[-1] * each
        samples += looks[-1] * sum(cell.samples for cell in swept)
    memory = _memory(list(product(cells, regime.space.corners(cells[0].samples))))
    return Forecast(regime.name, len(cells), trials, round(fits), pace * samples, memory)


def _grid(grid: Grid, probes: int) -> Forecast:
    rng, seconds = random.Random(0), 0.0
    samples = [cell.samples for cell in grid.cells]
    for recipe in grid.recipes.values():
        cells = rng.choices(grid.cells, samples, k=max(1, probes // len(grid.recipes)))
        seconds += fmean(_pace(cell, recipe) for cell in cells) * sum(samples) * grid.replicates
    pairs = list(product(grid.cells, grid.recipes.values()))
    fits = grid.replicates * sum(recipe.lay_out(cell).fits for cell, recipe in pairs)
    return Forecast(grid.name, len(grid.cells), len(pairs), fits, seconds, _memory(pairs))


def _pace(cell: Cell, recipe: Recipe, samples: int = _PROBE_SAMPLES) -> float:
    """Seconds a sample, on the smallest copy of the cell that the recipe can run on."""
    small = replace(cell, samples=min(samples, cell.samples))
    try:
        recipe.lay_out(small)
    except UsageError:
        if small == cell:
            raise
        return _pace(cell, recipe, 2 * samples)
    replicates = 2
    return measure(small, recipe, replicates, device="cpu").fit_seconds / replicates / small.samples


def _memory(pairs: Sequence[tuple[Cell, Recipe]]) -> int:
    largest = max(recipe.estimator.memory(cell, recipe.for_cell(cell)) for cell, recipe in pairs)
    return int(psutil.Process().memory_info().rss) + largest
