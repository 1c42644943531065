"""The staircase of Poole et al. (2019): each bound's trace against the truth, and its errors."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from studyrun.estimators.measurement import DIVERGED_NATS, Measurement
from studyrun.reporting.blocks import Block, Heading, Picture, Section, Table
from studyrun.reporting.drawing import COLOURS, INK, figure
from studyrun.reporting.numbers import counted, format_number, format_value, listing
from studyrun.reproductions.staircase import conjecture
from studyrun.tasks import TASKS
from studyrun.tasks.base import Array
from studyrun.tasks.cell import Cell
from studyrun.tuning.analysis.accuracy import bias2_and_variance
from studyrun.tuning.analysis.study import GridFindings
from studyrun.tuning.report.kinds import GridReport
from studyrun.tuning.report.sections import grid_table
from studyrun.tuning.wording import describe_cell

_WINDOWS_A_LEVEL = 40


class Stair(NamedTuple):
    """One step of the staircase: its truth, and every batch's estimate as (replicates, steps)."""

    truth: float
    estimates: Array


def staircase_sections(grids: Sequence[GridFindings]) -> list[Section]:
    """Build the report's sections: each grid's traces and errors, then the I_α conjecture."""
    return [*map(_grid_section, grids), _conjecture_section()]


STAIRCASE_REPORT = GridReport(staircase_sections)


def _levels(cell: Measurement) -> list[Stair]:
    stages = Cell.from_table(cell.cell).task.stages()
    stretches = np.split(np.array(cell.traces), len(stages), axis=1)
    return [Stair(stage.truth().value, part) for stage, part in zip(stages, stretches, strict=True)]


def _grid_section(grid: GridFindings) -> Section:
    cells: dict[str, dict[str, list[Stair]]] = defaultdict(dict)
    for trial in grid.results:
        # A user's task gets only its table: its levels are in its code, which no report loads.
        if (cell := trial.measurements[0]).traces and cell.cell["task"] in TASKS:
            cells[describe_cell(cell.cell)][trial.job.label] = _levels(cell)
    blocks: list[Block] = []
    for subject, recipes in cells.items():
        with np.errstate(all="ignore"):
            blocks += [Heading(subject), _traces(recipes), _errors(recipes)]
    return Section(grid.name, [*blocks, grid_table(grid, folded=bool(blocks))])


def _traces(recipes: dict[str, list[Stair]]) -> Picture:
    def draw(panels: list[Axes]) -> None:
        for axes, (label, levels) in zip(panels, recipes.items(), strict=True):
            axes.set_title(label)
            _trace(axes, levels)
        for axes in panels[::4]:
            axes.set_ylabel("estimate (nats)")
        for axes in panels[-4:]:
            axes.set_xlabel("training step")

    caption = "Each batch is scored before the critic trains on it. The table counts them all."
    return figure(draw, caption, len(recipes), min(4, len(recipes)), row_inches=2.1, sharey=True)


def _trace(axes: Axes, levels: list[Stair]) -> None:
    steps = levels[0].estimates.shape[1]
    count = min(_WINDOWS_A_LEVEL, steps)
    windows = [w for level in levels for w in np.array_split(level.estimates, count, axis=1)]
    centres = (np.arange(len(windows)) + 0.5) * steps / count
    low, high = np.array([np.quantile(window, [0.025, 0.975]) for window in windows]).T
    top = 1.5 * max(level.truth for level in levels) or 1
    # Far-off values would only overflow the drawing.
    low, high, means = (np.clip(v, -top, 2 * top) for v in (low, high, [w.mean() for w in windows]))
    band = "middle 95% of batches"
    axes.fill_between(centres, low, high, color=COLOURS[0], alpha=0.25, linewidth=0, label=band)
    axes.plot(centres, means, color=COLOURS[0], label=f"mean of {math.ceil(steps / count)} batches")
    edges = steps * np.arange(len(levels) + 1)
    truths = [level.truth for level in levels]
    axes.stairs(truths, edges, baseline=None, color=INK, ls="--", label="truth", zorder=3)
    axes.set_ylim(-top / 15, top)
    axes.locator_params("x", nbins=3)
    if np.mean((-top / 15 < means) & (means < top)) < 0.5:
        axes.set_title(f"{axes.get_title()}\n(mostly off the scale)")


def _errors(recipes: dict[str, list[Stair]]) -> Table:
    def text(level: Stair) -> str:
        errors = level.estimates.ravel() - level.truth  # none is capped or left out
        bias, (bias2, variance) = float(errors.mean()), bias2_and_variance(errors)
        if not abs(bias) <= DIVERGED_NATS:
            return (
                "diverged (NaN)" if math.isnan(bias) else f"diverged (bias {format_number(bias)})"
            )
        values = bias, float(variance), float(bias2 + variance)
        return " / ".join(
            f"{v:z.2f}".replace("-", "−") if abs(v) < 10 else format_number(v) for v in values
        )

    first = next(iter(recipes.values()))
    runs, steps = first[0].estimates.shape
    return Table(
        ["true MI", *(format_value(level.truth) for level in first)],
        [[label, *map(text, levels)] for label, levels in recipes.items()],
        f"Bias (nats) / variance / MSE (nats²) over all {steps:,} batches of a level, in "
        f"{counted(runs, 'run')}. The steps that the critic takes to adapt are included.",
    )


def _conjecture_section() -> Section:
    cases = conjecture.comparisons()
    beaten = [case for case in cases if not case.optimal]
    worst = max(cases, key=lambda case: case.best - case.conjectured)
    optimal_at = sorted({case.alpha for case in cases} - {case.alpha for case in beaten})
    finding = (
        f"The conjecture is false: another critic does better in {len(beaten)} of {len(cases)} "
        f"cases, by up to {format_number(worst.best - worst.conjectured)} nats. It held "
        f"throughout only at α = {listing(list(map(format_value, optimal_at))) or 'no value'}."
        if beaten
        else f"No critic did better in any of {len(cases)} cases."
    )
    table = Table(
        ["distribution", "K", "α", "true MI", "conjectured critic", "best critic", "gain"],
        [
            [
                *(case.distribution, format_value(case.samples), format_value(case.alpha)),
                *(f"{value:.5f}" for value in (case.truth, case.conjectured, case.best)),
                "0" if case.optimal else format_number(case.best - case.conjectured),
            ]
            for case in cases
        ],
        "The bound's exact expectation in nats, summed over every possible batch, at the "
        "conjectured critic and after maximising from there.",
    )
    question = "Granados's slides conjecture that f = log p(y|x) and q = p(y) maximise I_α."
    return Section("The optimal critic of I_α", [f"{question} {finding}", table])
