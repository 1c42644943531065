"""The report of a stream study: each bound's trace against the truth, and its errors."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.reporting.blocks import Block, Heading, Picture, Section, Table
from studyrun.reporting.drawing import COLOURS, INK, figure
from studyrun.reporting.numbers import counted, format_number, format_value, listing
from studyrun.reproductions.staircase import conjecture
from studyrun.reproductions.staircase.traces import Level, levels
from studyrun.tuning.analysis.study import GridFindings
from studyrun.tuning.report.sections import grid_table
from studyrun.tuning.wording import describe_cell

_WINDOWS_A_LEVEL = 40


def staircase_sections(grids: Sequence[GridFindings]) -> list[Section]:
    return [*map(_grid_section, grids), _conjecture_section()]


def _grid_section(grid: GridFindings) -> Section:
    cells: dict[str, dict[str, list[Level]]] = defaultdict(dict)
    for trial in grid.results:
        if (cell := trial.measurements[0]).traces:
            cells[describe_cell(cell.cell)][trial.job.label] = levels(cell)
    blocks: list[Block] = []
    for subject, recipes in cells.items():
        with np.errstate(all="ignore"):
            blocks += [Heading(subject), _traces(recipes), _errors(recipes)]
    return Section(grid.name, [*blocks, grid_table(grid, folded=bool(blocks))])


def _traces(recipes: dict[str, list[Level]]) -> Picture:
    def draw(panels: list[Axes]) -> None:
        for axes, (label, own) in zip(panels, recipes.items(), strict=True):
            axes.set_title(label)
            _trace(axes, own)
        for axes in panels[::4]:
            axes.set_ylabel("estimate (nats)")
        for axes in panels[-4:]:
            axes.set_xlabel("training step")

    caption = "Each batch is scored before the critic trains on it. The table counts them all."
    return figure(draw, caption, len(recipes), min(4, len(recipes)), row_inches=2.1, sharey=True)


def _trace(axes: Axes, own: list[Level]) -> None:
    steps = own[0].estimates.shape[1]
    count = min(_WINDOWS_A_LEVEL, steps)
    windows = [w for level in own for w in np.array_split(level.estimates, count, axis=1)]
    centres = (np.arange(len(windows)) + 0.5) * steps / count
    low, high = np.array([np.quantile(window, [0.025, 0.975]) for window in windows]).T
    top = 1.5 * max(level.truth for level in own) or 1
    # Far-off values would only overflow the drawing.
    low, high, means = (np.clip(v, -top, 2 * top) for v in (low, high, [w.mean() for w in windows]))
    band = "middle 95% of batches"
    axes.fill_between(centres, low, high, color=COLOURS[0], alpha=0.25, linewidth=0, label=band)
    axes.plot(centres, means, color=COLOURS[0], label=f"mean of {math.ceil(steps / count)} batches")
    edges = steps * np.arange(len(own) + 1)
    truths = [level.truth for level in own]
    axes.stairs(truths, edges, baseline=None, color=INK, ls="--", label="truth", zorder=3)
    axes.set_ylim(-top / 15, top)
    axes.locator_params("x", nbins=3)
    if np.mean((-top / 15 < means) & (means < top)) < 0.5:
        axes.set_title(f"{axes.get_title()}\n(mostly off the scale)")


def _errors(recipes: dict[str, list[Level]]) -> Table:
    def text(level: Level) -> str:
        if not abs(level.bias) <= DIVERGED_NATS:
            return f"diverged (bias {format_number(level.bias)})".replace("bias –", "NaN")
        values = level.bias, level.variance, level.mse
        return " / ".join(
            f"{v:z.2f}".replace("-", "−") if abs(v) < 10 else format_number(v) for v in values
        )

    first = next(iter(recipes.values()))
    runs, steps = first[0].estimates.shape
    return Table(
        ["true MI", *(format_value(level.truth) for level in first)],
        [[label, *map(text, own)] for label, own in recipes.items()],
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
        f"cases, by up to {format_number(worst.best - worst.conjectured)} nats. It held throughout only "
        f"at α = {listing(list(map(format_value, optimal_at))) or 'no value'}."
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
