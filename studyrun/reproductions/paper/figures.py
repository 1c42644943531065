"""Figures 1–4 of Viana et al., and the generalization bounds that they lead up to."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import PAPER
from studyrun.generalization.gaussian_mean import gap, printed_bound, sound_cmi_bound
from studyrun.reporting.blocks import Picture
from studyrun.reporting.drawing import GREY, INK, figure, scatter, series, with_bars
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval
from studyrun.reproductions.paper.claims import M0_ALL, M0_FIVE
from studyrun.reproductions.paper.grid import GridKey, PaperGrid, variance
from studyrun.tasks import GaussianMean
from studyrun.tasks.base import Array

_BUDGET, _SIZE = "M (samples)", "N (training points)"
_BARS = "Bars are 95% intervals."


def ceiling_picture(grid: PaperGrid) -> Picture:
    """Draw Figure 1: the mean estimate of an infinite MI against the sample budget M."""

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        axes.set(xscale="log", xlabel=_BUDGET, ylabel="estimate of I(W;S) (nats)")
        axes.plot(grid.budgets, np.log(grid.budgets), color=INK, ls="--", label="log M")
        for index, n in enumerate(grid.sizes):
            means = [mean_interval(grid.at(PAPER, "mi", n, m).estimates) for m in grid.budgets]
            with_bars(axes, grid.budgets, means, label=f"N = {n}", **series(index))

    return figure(draw, f"At σ_ε = 0 the truth is infinite. {_BARS}", row_inches=3.6)


def error_picture(grid: PaperGrid, curves: dict[str, tuple[str, int]]) -> Picture:
    """Draw Figure 2 or 3: bias² and variance against the sample budget M, for MI and ISMI.

    `curves` maps each legend entry to a recipe's label and a training-set size N.
    """

    def draw(panels: list[Axes]) -> None:
        for column, quantity in enumerate(("mi", "ismi")):
            upper, lower = panels[column::2]
            upper.set(xscale="log", yscale="log", title=quantity.upper(), ylabel="bias² / truth²")
            lower.set(xscale="log", yscale="log", xlabel=_BUDGET, ylabel="variance / truth²")
            for index, (name, (label, n)) in enumerate(curves.items()):
                cells = [GridKey(label, quantity, n, m) for m in grid.budgets]
                beside = np.multiply(grid.budgets, 1.04 ** (index - len(curves) / 2)).tolist()
                biases = [_squared(mean_interval(grid.at(*cell).errors)) for cell in cells]
                with_bars(upper, beside, biases, label=name, **series(index))
                with_bars(lower, beside, [_variance(grid, cell) for cell in cells], **series(index))
            for axes in upper, lower:
                top = np.nanmedian([np.asarray(line.get_ydata())[-1] for line in axes.lines])
                guide = [m for m in grid.budgets if m >= grid.budgets[-1] / 30]
                heights = [top * 8 * guide[-1] / m for m in guide]
                axes.plot(guide, heights, color=GREY, ls="--", label="slope of 1/M")

    caption = f"At σ_ε = 0.1. {_BARS} A long bar under a bias² means that the bias may be 0."
    return figure(draw, caption, panels=4, columns=2, sharex=True)


def _squared(bias: Interval) -> Interval:
    ends = sorted([bias.low**2, bias.high**2])
    return Interval(bias.value**2, 0 if bias.low < 0 < bias.high else ends[0], ends[1])


def _variance(grid: PaperGrid, cell: GridKey) -> Interval:
    return grid.interval(lambda resampled: np.log(variance(resampled.at(*cell)))).exp()


def contexts_picture(grids: Sequence[PaperGrid]) -> Picture:
    """Draw Figure 4: estimated CMI against N for each number of supersamples M₀, a panel a grid."""

    def draw(panels: list[Axes]) -> None:
        for axes, grid in zip(panels, grids, strict=True):
            samples = grid.budgets[-1]
            cells = [grid.cells[GridKey(grid.labels[0], "cmi", n, samples)] for n in grid.sizes]
            title = f"σ_ε = {cells[0].cell['noise']:g}, M = {samples:,}"
            axes.set(title=title, xlabel=_SIZE, ylabel="I(W;R|S±) (nats)", xticks=grid.sizes)
            axes.plot(
                grid.sizes, [cell.truth.value for cell in cells], "--", color=INK, label="truth"
            )
            for index, label in enumerate(grid.labels):
                means = [
                    mean_interval(grid.at(label, "cmi", n, samples).estimates) for n in grid.sizes
                ]
                beside = [n + 0.15 * (index - (len(grid.labels) - 1) / 2) for n in grid.sizes]
                with_bars(axes, beside, means, label=label, **series(index))

    caption = f"The mean estimate with M₀ supersamples and L = M/M₀ masks for each. {_BARS}"
    return figure(draw, caption, panels=len(grids), row_inches=3.4)


GapFormula = Callable[[GaussianMean, ArrayLike], Array]


def bounds_picture(errors: PaperGrid, contexts: PaperGrid) -> Picture:
    """Plot the generalization bounds from estimated and true information against the true gap.

    `errors` is Figure 2's grid, for MI and ISMI. `contexts` is Figure 4's noisy grid, for CMI.
    """
    small = min(errors.budgets, key=lambda m: abs(math.log(m / 100)))

    def by_budget(quantity: str) -> dict[str, list[Measurement]]:
        return {
            f"estimated, M = {m:,}": [
                errors.cells[GridKey(PAPER, quantity, n, m)] for n in errors.sizes
            ]
            for m in (errors.budgets[-1], small)
        }

    by_contexts = {
        f"estimated, {label}": [
            contexts.cells[GridKey(label, "cmi", n, contexts.budgets[-1])] for n in contexts.sizes
        ]
        for label in (M0_FIVE, M0_ALL)
        if label in contexts.labels
    }

    def draw(panels: list[Axes]) -> None:
        _bound(panels[0], "MI, equation (7)", printed_bound, by_budget("mi"), 0)
        _bound(panels[1], "ISMI, equation (8)", printed_bound, by_budget("ismi"), 0)
        _bound(panels[2], "CMI, equation (10) as printed", printed_bound, by_contexts, 2)
        _bound(panels[3], "CMI, sound form", sound_cmi_bound, by_contexts, 2)

    caption = (
        f"At σ_ε = 0.1. Lines are means over replicates. {_BARS} Each cross is one replicate whose "
        "“bound” is under the gap that it should bound. Equation (10) is shown as printed, "
        "though it is not a valid bound in general. The sound form is √(2·E[Δ²]·I(W;R|S±)/N)."
    )
    return figure(draw, caption, panels=4, columns=2, sharey=True)


def _bound(
    axes: Axes,
    title: str,
    bound: GapFormula,
    curves: dict[str, list[Measurement]],
    first_style: int,
) -> None:
    axes.set(title=title, xlabel=_SIZE, ylabel="squared loss")
    for index, (name, cells) in enumerate(curves.items()):
        tasks = [
            GaussianMean(**{k: v for k, v in cell.cell.items() if k not in ("task", "samples")})
            for cell in cells
        ]
        sizes = [task.n for task in tasks]
        if index == 0:
            true = [bound(task, cell.truth.value) for task, cell in zip(tasks, cells, strict=True)]
            axes.plot(sizes, true, "--", color=INK, label="from the true information", zorder=3)
            axes.fill_between(sizes, 0, list(map(gap, tasks)), color="#dddddd", label="gap 2σ²/N")
            axes.set_xticks(sizes)
        values = [bound(task, cell.estimates) for task, cell in zip(tasks, cells, strict=True)]
        means = list(map(mean_interval, values))
        with_bars(axes, sizes, means, label=name, **series(first_style + index))
        under = [
            (t.n, v) for t, bounds in zip(tasks, values, strict=True) for v in bounds if v < gap(t)
        ]
        scatter(axes, under, marker="x", color=INK, markersize=7, label="a “bound” under the gap")
