"""A regime's figures: its confirmation, its follow-ups, and its search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from studyrun.reporting.blocks import Picture
from studyrun.reporting.drawing import COLOURS, GREY, INK, figure, scatter, series, with_bars
from studyrun.reporting.numbers import format_value
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.confirmation import Confirmation, Confirmed, PathStep
from studyrun.tuning.analysis.knobs import (
    KnobEffect,
    Proposal,
    values_tried,
)
from studyrun.tuning.recorded_recipes import DRIFTS_UNDER, has_clip_and_penalty
from studyrun.tuning.wording import as_percent, error_percent, knob_name, label_title, part_name

_ERROR = "error, % of the truth"
# Of a mean estimate to its truth. One diverged replicate would flatten all the rest.
_LOWEST_RATIO, _HIGHEST_RATIO = -1, 4
# Of the error: each part's field, label and marker, and the fill of its arrow.
_PARTS = (("bias2", "bias", "x", INK), ("variance", "√variance", "+", "white"))
# By `Proposal.dropped`: the label, and the marker's fill.
_RACE_MARKS = {
    False: ("ran in full", GREY),
    True: ("dropped in its race", "none"),
    None: ("a proposal", GREY),
}
_PROPOSAL_MARKS: dict[str, dict[str, Any]] = {
    "as good as the best": {"marker": "o", "color": COLOURS[0]},
    "further off": {"marker": "o", "color": GREY, "mfc": "none"},
    "some replicates diverged": {"marker": "x", "color": COLOURS[1]},
}


def result_title(result: Confirmed, found: Confirmation) -> str:
    """Return the name of a confirmed recipe in tables and legends."""
    if result is found.finalist:
        return "the search's best"
    if result in found.runners_up:
        return f"finalist {found.runners_up.index(result) + 2}"
    return label_title(result.label)


def confirmation_picture(found: Confirmation) -> Picture:
    """Plot each confirmed recipe's error and, beside that, mean estimates against the truth."""

    def draw(panels: list[Axes]) -> None:
        _errors(panels[0], found)
        _means(panels[1], found)

    caption = (
        "Left: error on the unseen truths, with its 95% interval and its two parts. Right: the "
        "mean estimate over the truth, with its 95% interval. Hollow marks are truths that the "
        "search saw."
    )
    cells = [cell for recipe in _drawn(found) for cell in recipe.cells + recipe.seen_cells]
    if not all(_LOWEST_RATIO < cell.mean.value / cell.truth < _HIGHEST_RATIO for cell in cells):
        caption += " Some means lie off the scale."
    return figure(draw, caption, panels=2)


def _drawn(found: Confirmation) -> list[Confirmed]:
    return [found.finalist, found.paper, found.honest_paper]


def _errors(axes: Axes, found: Confirmation) -> None:
    recipes = found.compared
    rows = range(len(recipes))
    axes.set(xscale="log", xlabel=_ERROR, ylim=(len(recipes) - 0.4, -0.6))
    axes.set_yticks(rows, [result_title(recipe, found) for recipe in recipes])
    errors = [as_percent(recipe.nmse) for recipe in recipes]
    with_bars(axes, rows, errors, "x", color=INK, marker="o", ls="", label="error")
    # A part too small to matter would stretch the axis, so an arrow stands in for it.
    smallest = min(error.value for error in errors) / 10
    for part, label, marker, fill in _PARTS:
        values = np.array([error_percent(getattr(recipe.accuracy, part)) for recipe in recipes])
        below, off = np.add(rows, 0.25), values < smallest
        axes.plot(values[~off], below[~off], marker, color=INK, markersize=6, label=label)
        if off.any():
            edge, label = np.full(off.sum(), smallest), f"{label}, off the scale"
            axes.plot(edge, below[off], "<", color=INK, mfc=fill, markersize=6, label=label)
    if (floor := found.paper.accuracy.floor_nmse) > 0:
        axes.axvline(error_percent(floor), color=GREY, ls="--", label="floor")
    axes.axvline(100, color=GREY, ls=":", label="always answering 0")


def _means(axes: Axes, found: Confirmation) -> None:
    axes.set(xlabel="truth (nats)", ylabel="mean estimate / truth")
    axes.locator_params("x", nbins=5)
    axes.axhline(1, color=GREY, linewidth=1)
    for index, recipe in enumerate(_drawn(found)):
        cells = sorted(recipe.cells + recipe.seen_cells, key=lambda cell: cell.truth)
        means = [cell.mean / cell.truth for cell in cells]
        with_bars(axes, [c.truth for c in cells], means, **series(index), mfc="white", ls="")
        unseen = [(cell.truth, cell.mean.value / cell.truth) for cell in recipe.cells]
        label = result_title(recipe, found)
        axes.plot(*zip(*unseen, strict=True), ls="", label=label, **series(index))
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, _LOWEST_RATIO), min(high, _HIGHEST_RATIO))


def path_picture(path: Sequence[PathStep], floor: float) -> Picture:
    """Plot the error at each step from the paper's settings to the winner. `floor` is an nMSE."""

    def draw(panels: list[Axes]) -> None:
        [axes], rows = panels, range(len(path))
        axes.set(xscale="log", xlabel=_ERROR, ylim=(len(path) - 0.5, -0.5))
        axes.set_yticks(rows, [label_title(step.name) for step in path])
        with_bars(axes, rows, [as_percent(step.nmse) for step in path], "x", color=INK, marker="o")
        if floor > 0:
            axes.axvline(error_percent(floor), color=GREY, ls="--", label="floor")

    caption = (
        "Each step keeps those above it, and runs on the confirmation's replicates. What a change "
        "adds depends on this order: a critic can do badly until it has its own learning rate."
    )
    return figure(draw, caption, row_inches=0.7 + 0.28 * len(path))


def budget_picture(budget: SampleBudget) -> Picture:
    """Plot the winning recipe's error against the sample budget M."""

    def draw(panels: list[Axes]) -> None:
        [axes], samples = panels, [level.samples for level in budget.levels]
        axes.set(xscale="log", yscale="log", xlabel="M", ylabel=_ERROR)
        errors = [as_percent(level.nmse) for level in budget.levels]
        with_bars(axes, samples, errors, color=COLOURS[0], marker="o", label="the search's best")
        if budget.hopeless_under > 0:
            floors = [error_percent(level.accuracy.floor_nmse) for level in budget.levels]
            axes.plot(samples, floors, color=GREY, ls="--", label="floor")

    return figure(
        draw, "The same recipe at other M. The floor is an ideal estimator's error.", row_inches=2.4
    )


def cost_picture(proposals: Sequence[Proposal], front: Sequence[Proposal]) -> Picture:
    """Plot each proposal's error against its time per estimate, and mark the Pareto `front`."""

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        axes.set(xscale="log", yscale="log", xlabel="seconds an estimate", ylabel=_ERROR)
        for dropped, (label, fill) in _RACE_MARKS.items():
            marks = [
                (p.seconds, error_percent(p.search_nmse)) for p in proposals if p.dropped is dropped
            ]
            scatter(axes, marks, marker="o", color=GREY, mfc=fill, label=label)
        seconds, errors = [p.seconds for p in front], [error_percent(p.search_nmse) for p in front]
        axes.step(seconds, errors, where="post", color=COLOURS[0], marker="s", label="Pareto front")

    caption = (
        "No proposal is both cheaper and more accurate than one on the front. These are the "
        "search's own scores: they are not confirmed, and the lowest are partly luck."
    )
    return figure(draw, caption, row_inches=2.8)


def knob_picture(proposals: Sequence[Proposal], knobs: Sequence[KnobEffect]) -> Picture:
    """Plot the proposals' error against the value of each knob, with one panel for each knob."""
    both = [p for p in proposals if has_clip_and_penalty(p.recipe)]

    def draw(panels: list[Axes]) -> None:
        for axes, knob in zip(panels, knobs, strict=False):
            _against_knob(axes, [p for p in proposals if knob.name in p.recipe], knob)
        if both:
            _against_drift(panels[-1], both)
        for axes in panels[::3]:
            axes.set(yscale="log", ylabel=_ERROR)

    caption = (
        "Each mark is one proposal's score in the search, with the other knobs wherever that "
        "proposal had them. The band spans the values whose proposals are as good as the best."
    )
    if both:
        caption += " Left of λτ = ½, SMILE+ReMINE can drift to about 1/(2λ) − τ whatever the data."
    panels = len(knobs) + bool(both)
    return figure(draw, caption, panels, columns=3, row_inches=2.4, sharey=True)


def _against_knob(axes: Axes, proposals: Sequence[Proposal], knob: KnobEffect) -> None:
    values = [p.recipe[knob.name] for p in proposals]
    tried = values_tried(proposals, knob.name)
    axes.set_xlabel(knob_name(knob.name, *(p.recipe for p in proposals)))
    axes.set_xscale("log" if knob.logarithmic else "linear")
    if knob.numeric:
        if not knob.logarithmic and all(isinstance(value, int) for value in values):
            axes.locator_params("x", integer=True)
        bands = [(knob.good[0], knob.good[-1])] if len(knob.good) > 1 else []
    else:
        axes.set_xticks(
            range(len(tried)),
            [part_name(format_value(value)) for value in tried],
            rotation=30,
            ha="right",
        )
        values = [tried.index(value) for value in values]
        bands = [(place - 0.3, place + 0.3) for place in map(tried.index, knob.good)]
        axes.set_xlim(-0.5, len(tried) - 0.5)
    for low, high in bands:
        axes.axvspan(low, high, color=COLOURS[0], alpha=0.1, linewidth=0)
    _scatter(axes, values, proposals)


def _against_drift(axes: Axes, proposals: Sequence[Proposal]) -> None:
    axes.set(xlabel="λτ, where both apply", xscale="log")
    _scatter(axes, [p.recipe["clip"] * p.recipe["penalty"] for p in proposals], proposals)
    axes.axvline(DRIFTS_UNDER, color=INK, ls="--", linewidth=1, label="λτ = ½")


def _scatter(axes: Axes, values: Sequence[float], proposals: Sequence[Proposal]) -> None:
    kinds = [2 if p.diverged else 0 if p.as_good_as_best else 1 for p in proposals]
    marks = list(zip(values, (error_percent(p.search_nmse) for p in proposals), kinds, strict=True))
    for kind, (label, style) in enumerate(_PROPOSAL_MARKS.items()):
        scatter(axes, [(x, y) for x, y, k in marks if k == kind], label=label, **style)
