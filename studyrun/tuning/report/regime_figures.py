"""A regime's figures: its confirmation, and its search knob by knob."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from studyrun.reporting.blocks import Picture
from studyrun.reporting.drawing import COLOURS, GREY, INK, figure, series, with_bars
from studyrun.reporting.numbers import format_value
from studyrun.tuning.analysis.guideline import Confirmed, Guideline
from studyrun.tuning.analysis.knobs import DRIFTS_UNDER, Knob, Point, has_clip_and_penalty
from studyrun.tuning.wording import knob_name

_NMSE = "nMSE (MSE / truth²)"
# Of a mean estimate to its truth. One diverged replicate would flatten all the rest.
_LOWEST_RATIO, _HIGHEST_RATIO = -1, 4
# Of the nMSE: each part's field, label and marker, and the fill of its arrow.
_PARTS = (("bias2", "bias²", "x", INK), ("variance", "variance", "+", "white"))


def confirmation_picture(guideline: Guideline) -> Picture:
    def draw(panels: list[Axes]) -> None:
        _errors(panels[0], guideline)
        _means(panels[1], guideline)

    caption = (
        "Left: error on the unseen truths, with its 95% interval and its two parts. Right: the "
        "mean estimate over the truth, with its 95% interval. Hollow marks are truths that the "
        "search saw."
    )
    cells = [cell for own in _drawn(guideline) for cell in own.cells + own.seen_cells]
    if not all(_LOWEST_RATIO < cell.mean.value / cell.truth < _HIGHEST_RATIO for cell in cells):
        caption += " Some means lie off the scale."
    return figure(draw, caption, panels=2)


def _drawn(guideline: Guideline) -> list[Confirmed]:
    return [guideline.finalist, guideline.paper, guideline.honest_paper]


def _errors(axes: Axes, guideline: Guideline) -> None:
    recipes = guideline.compared
    rows = range(len(recipes))
    axes.set(xscale="log", xlabel=_NMSE, ylim=(len(recipes) - 0.4, -0.6))
    axes.set_yticks(rows, [recipe.label for recipe in recipes])
    with_bars(
        axes, rows, [r.nmse for r in recipes], "x", color=INK, marker="o", ls="", label="nMSE"
    )
    # A part too small to matter would stretch the axis, so an arrow stands in for it.
    smallest = min(recipe.nmse.value for recipe in recipes) / 100
    for part, label, marker, fill in _PARTS:
        values = np.array([getattr(recipe.accuracy, part) for recipe in recipes])
        below, off = np.add(rows, 0.25), values < smallest
        axes.plot(values[~off], below[~off], marker, color=INK, markersize=6, label=label)
        if off.any():
            edge, label = np.full(off.sum(), smallest), f"{label}, off the scale"
            axes.plot(edge, below[off], "<", color=INK, mfc=fill, markersize=6, label=label)
    if (floor := guideline.paper.accuracy.floor_nmse) > 0:
        axes.axvline(floor, color=GREY, ls="--", label="floor")
    axes.axvline(1, color=GREY, ls=":", label="always 0")


def _means(axes: Axes, guideline: Guideline) -> None:
    axes.set(xlabel="truth (nats)", ylabel="mean estimate / truth")
    axes.locator_params("x", nbins=5)
    axes.axhline(1, color=GREY, linewidth=1)
    for index, recipe in enumerate(_drawn(guideline)):
        cells = sorted(recipe.cells + recipe.seen_cells, key=lambda cell: cell.truth)
        means = [cell.mean / cell.truth for cell in cells]
        with_bars(axes, [c.truth for c in cells], means, **series(index), mfc="white")
        unseen = [(cell.truth, cell.mean.value / cell.truth) for cell in recipe.cells]
        axes.plot(*zip(*unseen, strict=True), ls="", label=recipe.label, **series(index))
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, _LOWEST_RATIO), min(high, _HIGHEST_RATIO))


def knob_picture(points: Sequence[Point], knobs: Sequence[Knob]) -> Picture:
    both = [point for point in points if has_clip_and_penalty(point.recipe)]

    def draw(panels: list[Axes]) -> None:
        for axes, knob in zip(panels, knobs, strict=False):
            _against_knob(axes, [point for point in points if knob.name in point.recipe], knob)
        if both:
            _against_cliff(panels[-1], both)
        for axes in panels[::3]:
            axes.set(yscale="log", ylabel="search nMSE")

    caption = (
        "Each mark is one proposal's score in the search, with the other knobs wherever that "
        "proposal had them. The band spans the values whose proposals are as good as the best."
    )
    if both:
        caption += " Left of λτ = ½, SMILE+ReMINE can drift to about 1/(2λ) − τ whatever the data."
    panels = len(knobs) + bool(both)
    return figure(draw, caption, panels, columns=3, row_inches=2.4, sharey=True)


def _against_knob(axes: Axes, points: Sequence[Point], knob: Knob) -> None:
    values = [point.recipe[knob.name] for point in points]
    axes.set(xlabel=knob_name(knob.name), xscale="log" if knob.logarithmic else "linear")
    if knob.numeric:
        if not knob.logarithmic and all(isinstance(value, int) for value in values):
            axes.locator_params("x", integer=True)
        bands = [(knob.good[0], knob.good[-1])] if len(knob.good) > 1 else []
    else:
        axes.set_xticks(
            range(len(knob.tried)), map(format_value, knob.tried), rotation=30, ha="right"
        )
        values = [knob.tried.index(value) for value in values]
        bands = [(place - 0.3, place + 0.3) for place in map(knob.tried.index, knob.good)]
        axes.set_xlim(-0.5, len(knob.tried) - 0.5)
    for low, high in bands:
        axes.axvspan(low, high, color=COLOURS[0], alpha=0.1, linewidth=0)
    _scatter(axes, values, points)


def _against_cliff(axes: Axes, points: Sequence[Point]) -> None:
    axes.set(xlabel="λτ, where both apply", xscale="log")
    _scatter(axes, [point.recipe["clip"] * point.recipe["penalty"] for point in points], points)
    axes.axvline(DRIFTS_UNDER, color=INK, ls="--", linewidth=1, label="λτ = ½")


def _scatter(axes: Axes, values: Sequence[float], points: Sequence[Point]) -> None:
    styles: dict[str, dict[str, Any]] = {
        "as good as the best": {"marker": "o", "color": COLOURS[0]},
        "further off": {"marker": "o", "color": GREY, "mfc": "none"},
        "some replicates diverged": {"marker": "x", "color": COLOURS[1]},
    }
    kinds = [2 if point.diverged else 0 if point.as_good_as_best else 1 for point in points]
    for kind, (label, style) in enumerate(styles.items()):
        marks = [(v, p.nmse) for v, p, k in zip(values, points, kinds, strict=True) if k == kind]
        if marks:
            axes.plot(
                *zip(*marks, strict=True), ls="", label=label, rasterized=len(marks) > 500, **style
            )
