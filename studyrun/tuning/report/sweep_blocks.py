"""Sweeps on a page: the figure of their curves, and the tables of their findings."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from studyrun.reporting.blocks import Block, Fold, Heading, Picture, Table
from studyrun.reporting.drawing import GREY, figure, series, with_bars
from studyrun.reporting.numbers import format_value, listing, with_interval
from studyrun.tuning.analysis.safe_ranges import finding, value_label
from studyrun.tuning.analysis.sweeps import SAFE_FACTOR, KnobSweep
from studyrun.tuning.plan.cells import values_by_key
from studyrun.tuning.plan.sweep import WINNER
from studyrun.tuning.wording import (
    as_percent,
    describe_error,
    describe_settings,
    describe_value,
    knob_name,
    label_title,
    recipe_title,
    setting_name,
)

SAFE_MEANS = (
    "A value is safe if its mean squared error (MSE) is shown to be under "
    f"{SAFE_FACTOR:g}× the best value's. “Costs 4×” means four times the best MSE, and so twice "
    "the error. “May cost up to 2×” marks a value that is not shown to be safe: 2× is the upper "
    "confidence limit of its cost."
)
COST_MEANS = (
    "Costs are in MSE. Only the unsafe values nearest to the range are named. A sweep can miss a "
    "rare failure."
)
_COLUMNS = 4
_TITLE_CHARACTERS = 24  # that fit above a panel
_LEVEL_CHARACTERS = 20  # of tick labels that fit under a panel without a slant


def sweep_blocks(sweeps: Sequence[KnobSweep]) -> list[Block]:
    """Build a regime's sweeps: a figure, a table of findings, and each value's numbers, folded."""
    if not sweeps:
        return []
    # Only the search's best is drawn at once. The others are for those who use another recipe.
    own = [sweep for sweep in sweeps if sweep.around == WINNER and not sweep.by] or sweeps
    others = [sweep for sweep in sweeps if sweep not in own]
    details = [
        [
            *_names(sweep),
            value_label(sweep, each.value),
            "undecided" if each.status == "open" else each.status,
            format_value(each.replicates),
            with_interval(as_percent(each.nmse)),
            "1" if each is sweep.best else with_interval(each.times_best),
        ]
        for sweep in sweeps
        for each in sweep.values
    ]
    columns = [
        "knob",
        "on",
        "other settings",
        "value",
        "status",
        "replicates",
        "error, %",
        "MSE / best",
    ]
    caption = (
        "The last column's intervals are wider than 95%, to allow for all the values and looks."
    )
    blocks: list[Block] = [
        Heading("Each knob's safe range"),
        f"A sweep varies one knob on fresh data, and holds the others. {SAFE_MEANS}",
        *_findings(own),
    ]
    if others:
        blocks.append(
            Fold("Sweeps around other recipes, and of two knobs at once", _findings(others))
        )
    every = Table(columns, details, caption, (0, 1, 2, 3, 4), folded="Every value of every sweep")
    return [*blocks, every]


def _findings(sweeps: Sequence[KnobSweep]) -> list[Block]:
    panels, one_centre = defaultdict(list), len({sweep.around for sweep in sweeps}) == 1
    for sweep in sweeps:
        title = _subject(sweep) if one_centre else f"{_subject(sweep)}\n{_centre(sweep)}"
        panels[title].append(sweep)
    rows = [
        [_subject(sweep), cells, finding(sweep), describe_error(sweep.best.nmse.value), centre]
        for sweep in sweeps
        for _, cells, centre in [_names(sweep)]
    ]
    columns = ["knob", "on", "finding", "best error there", "other settings"]
    return [sweeps_picture(panels), Table(columns, rows, COST_MEANS, (0, 1, 2, 4))]


def describe_by(sweep: KnobSweep) -> str:
    """Describe what sets a sweep apart in an interaction, as in "critic = joint, N = 5"."""
    return ", ".join(
        f"{knob_name(key) if key in sweep.fixed else setting_name(key)} = {describe_value(value)}"
        for key, value in sweep.by.items()
    )


def _centre(sweep: KnobSweep) -> str:
    return "the search's best" if sweep.around == WINNER else label_title(sweep.around)


def _subject(sweep: KnobSweep) -> str:
    name = knob_name(sweep.knob, sweep.best.recipe)
    if "variant" in sweep.fixed:
        name += f", if you use {recipe_title(sweep.best.recipe)}"
    others = [knob_name(key) if key in sweep.fixed else setting_name(key) for key in sweep.by]
    return f"{name}, by {listing(others)}" if others else name


def _names(sweep: KnobSweep) -> list[str]:
    """Its knob, its cells and its centre."""
    settings = values_by_key(sweep.cells)
    shown = {k: v for k, v in settings.items() if k in ("n", "samples") or len(v) > 1}
    held = [f"{knob_name(k)} = {describe_value(v)}" for k, v in sweep.fixed.items()]
    centre = f"{_centre(sweep)}, with {listing(held)}" if held else _centre(sweep)
    return [knob_name(sweep.knob, sweep.best.recipe), describe_settings(shown), centre]


def sweeps_picture(panels: Mapping[str, Sequence[KnobSweep]]) -> Picture:
    """Plot error against each knob's value.

    `panels` has each panel's sweeps of one knob, by its title. One with none is left blank.
    """
    budgets = sorted({tuple(sweep.samples) for sweeps in panels.values() for sweep in sweeps})

    def draw(all_axes: list[Axes]) -> None:
        for axes, (title, sweeps) in zip(all_axes, panels.items(), strict=True):
            axes.set_visible(bool(sweeps))
            lines = (textwrap.fill(line, _TITLE_CHARACTERS) for line in title.splitlines())
            axes.set(title="\n".join(lines), yscale="log")
            _curves(axes, sweeps, budgets)
        for axes in all_axes[::_COLUMNS]:
            axes.set_ylabel("error, % of the truth")
        all_axes[0].plot([], [], "o", color=GREY, label="safe")
        all_axes[0].plot([], [], "o", color=GREY, mfc="white", label="not shown to be safe")

    caption = "Root-mean-square error against each knob's value, with 95% intervals."
    return figure(draw, caption, len(panels), min(_COLUMNS, len(panels)), row_inches=2.4)


def _curves(axes: Axes, sweeps: Sequence[KnobSweep], budgets: Sequence[tuple[int, ...]]) -> None:
    keys, all_places = {}, _places(axes, sweeps)
    for index, (sweep, places) in enumerate(zip(sweeps, all_places, strict=True)):
        style = series(len(budgets) + index if sweep.by else budgets.index(tuple(sweep.samples)))
        errors = [as_percent(each.nmse) for each in sweep.values]
        with_bars(axes, places, errors, **style, mfc="white", ls="-" if sweep.ordered else "")
        safe = [i for i, each in enumerate(sweep.values) if each.status == "safe"]
        name = f"M = {listing(list(map(format_value, sweep.samples)))}"
        points = [places[i] for i in safe], [errors[i].value for i in safe]
        axes.plot(*points, ls="", label=None if sweep.by else name, **style)
        if sweep.ordered and len(sweeps) == 1 and len(sweep.safe) > 1:
            ends = (places[sweep.values.index(sweep.safe[end])] for end in (0, -1))
            axes.axvspan(*ends, color=style["color"], alpha=0.1, linewidth=0)
        if sweep.by:
            keys[describe_by(sweep)] = Line2D([], [], **style)
    if keys:
        axes.legend(keys.values(), keys, fontsize=7, handlelength=1)


def _places(axes: Axes, sweeps: Sequence[KnobSweep]) -> list[list[float]]:
    """Set the x axis up, and return where each sweep's values stand on it."""
    numbers = [[s.samples[-1] if v.value == "all" else v.value for v in s.values] for s in sweeps]
    if all(type(number) in (int, float) and number > 0 for each in numbers for number in each):
        axes.set_xscale("log")
        axes.tick_params("x", labelsize=8)
        return numbers
    labels = [[value_label(sweep, each.value) for each in sweep.values] for sweep in sweeps]
    ticks = list(dict.fromkeys(label for of_sweep in labels for label in of_sweep))
    angle = 40 if sum(map(len, ticks)) > _LEVEL_CHARACTERS else 0
    axes.set_xticks(range(len(ticks)), ticks, rotation=angle, ha="right" if angle else "center")
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    return [[ticks.index(label) for label in of_sweep] for of_sweep in labels]
