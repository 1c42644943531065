"""A regime's evidence beside its confirmation: the way to the winner, its budget, and cost."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from studyrun.reporting.blocks import Block, Heading, Table
from studyrun.reporting.drawing import COLOURS, GREY, INK, figure, with_bars
from studyrun.reporting.numbers import format_number, format_value, with_interval
from studyrun.tuning.analysis.budget import BudgetGuideline
from studyrun.tuning.analysis.conclusions import budget_advice
from studyrun.tuning.analysis.knobs import Point, pareto_front
from studyrun.tuning.analysis.path import Step
from studyrun.tuning.wording import describe_recipe, knob_name, samples_needed


def path_blocks(path: Sequence[Step], floor: float) -> list[Block]:
    def draw(panels: list[Axes]) -> None:
        [axes], rows = panels, range(len(path))
        axes.set(xscale="log", xlabel="nMSE (MSE / truth²)", ylim=(len(path) - 0.5, -0.5))
        axes.set_yticks(rows, [step.name for step in path])
        with_bars(axes, rows, [step.nmse for step in path], "x", color=INK, marker="o")
        if floor > 0:
            axes.axvline(floor, color=GREY, ls="--", label="floor")

    rows = [
        [
            step.name,
            ", ".join(f"{knob_name(k)} = {format_value(v)}" for k, v in step.changes.items()),
            with_interval(step.nmse),
            with_interval(step.ratio) if step.changes else "",
            format_number(step.seconds_an_estimate),
        ]
        for step in path
    ]
    caption = (
        "Each step keeps those above it, and runs on the confirmation's replicates. What a change "
        "adds depends on this order: a critic can do badly until it has its own learning rate."
    )
    columns = ["step", "changes", "nMSE", "× the step before", "seconds"]
    return [
        Heading("From the paper recipe to the winner"),
        figure(draw, caption, row_inches=0.7 + 0.28 * len(path)),
        Table(columns, rows, text_columns=(0, 1)),
    ]


def budget_blocks(budget: BudgetGuideline) -> list[Block]:
    def draw(panels: list[Axes]) -> None:
        [axes], samples = panels, [level.samples for level in budget.levels]
        axes.set(xscale="log", yscale="log", xlabel="M", ylabel="nMSE")
        errors = [level.nmse for level in budget.levels]
        with_bars(axes, samples, errors, color=COLOURS[0], marker="o", label="the winner")
        if budget.hopeless_under > 0:
            floors = [level.accuracy.floor_nmse for level in budget.levels]
            axes.plot(samples, floors, color=GREY, ls="--", label="floor")

    rows = [
        [
            f"{wanted.error:.0%}",
            samples_needed(wanted.needed.basis, wanted.needed.samples),
            format_number(wanted.at_the_floor),
        ]
        for wanted in budget.wanted
    ]
    return [
        Heading("How many samples"),
        budget_advice(budget),
        figure(draw, "The winner's recipe, unchanged, at other budgets.", row_inches=2.4),
        Table(
            ["root-mean-square error", "M", "M at the floor"],
            rows,
            "Errors are shares of the truth, and geometric means over the unseen truths. "
            "“Perhaps” carries on the fall that was seen between the two largest M. “At least” "
            "means that no fall was seen that would get there.",
        ),
    ]


def cost_blocks(points: Sequence[Point]) -> list[Block]:
    timed = [point for point in points if point.seconds > 0 and math.isfinite(point.nmse)]
    front = pareto_front(timed)

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        axes.set(xscale="log", yscale="log", xlabel="seconds an estimate", ylabel="search nMSE")
        styles: dict[str, dict[str, Any]] = {
            "ran in full": {"color": GREY},
            "dropped in its race": {"color": GREY, "mfc": "none"},
        }
        for dropped, (label, style) in enumerate(styles.items()):
            if own := [(p.seconds, p.nmse) for p in timed if p.dropped == dropped]:
                axes.plot(
                    *zip(*own, strict=True), "o", label=label, rasterized=len(own) > 500, **style
                )
        marks = zip(*((point.seconds, point.nmse) for point in front), strict=True)
        axes.step(*marks, where="post", color=COLOURS[0], marker="s", label="Pareto front")

    caption = (
        "No proposal is both cheaper and more accurate than one on the front. These are the "
        "search's own scores: they are not confirmed, and the lowest are partly luck."
    )
    rows = [
        [describe_recipe(p.recipe, whole=True), format_number(p.seconds), format_number(p.nmse)]
        for p in front
    ]
    table = Table(["recipe", "seconds", "search nMSE"], rows, folded="The recipes on the front")
    return (
        [Heading("Error against cost"), figure(draw, caption, row_inches=2.8), table]
        if front
        else []
    )
