"""The report of the paper's experiments: its claims judged, then its figures."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from studyrun.estimators.recipe import PAPER
from studyrun.reporting.blocks import Block, Section, Table
from studyrun.reporting.numbers import format_number, with_interval
from studyrun.reproductions.paper import claims
from studyrun.reproductions.paper import figures as paper_figures
from studyrun.reproductions.paper.experiment import Experiment, NotMeasuredError, experiments
from studyrun.reproductions.paper.statistics import log_critical_budgets, underfitting
from studyrun.reproductions.paper.verdicts import Judged
from studyrun.tuning.analysis.study import GridFindings
from studyrun.tuning.report.sections import grid_table

Experiments = Callable[[str], Experiment]


def paper_sections(grids: Sequence[GridFindings]) -> list[Section]:
    experiment = experiments(grids)

    def section(title: str, content: Callable[[Experiments], list[Block]]) -> Section:
        try:
            return Section(title, content(experiment))
        except NotMeasuredError as reason:
            return Section(title, [f"Not drawn: {reason}."])

    return [
        Section("The paper's claims", claim_blocks(claims.judged(grids))),
        section("Figure 1: the ceiling", _ceiling),
        section("Figure 2: bias² and variance against M", _errors),
        section("Figure 3: the variants", _variants),
        section("Figure 4: CMI and the split of its budget", _contexts),
        section("The generalization bounds", _bounds),
        Section("The numbers", [grid_table(grid, folded=True) for grid in grids]),
    ]


def claim_blocks(judged: Sequence[Judged]) -> list[Block]:
    rows = [
        [own.claim, own.verdict, own.statistic, with_interval(own.value, 3), own.holds_if]
        for own in judged
    ]
    counts = Counter(own.verdict for own in judged)
    tally = (
        f"{counts['holds']} hold, {counts['fails']} fail and {counts['undecided']} are undecided"
    )
    return [
        f"Of these {len(rows)} claims, {tally}. A claim holds if its whole 95% interval "
        "lies in its region, and fails if none of it does. The paper gives no tolerances, so the "
        "regions are this project's reading. It also leaves some settings open, so a verdict is "
        "on the paper recipe as fixed here, over this grid.",
        Table(
            ["claim", "verdict", "statistic", "value", "holds if"],
            rows,
            "Intervals are jackknifed over replicates, and not adjusted for the number of claims.",
            text_columns=(0, 1, 2),
            stressed=1,
        ),
    ]


def _ceiling(experiment: Experiments) -> list[Block]:
    return [paper_figures.ceiling_picture(experiment(claims.CEILING))]


def _errors(experiment: Experiments) -> list[Block]:
    e = experiment(claims.ERRORS)
    blocks: list[Block] = [
        paper_figures.error_picture(e, {f"N = {n}": (PAPER, n) for n in e.sizes})
    ]
    curves = underfitting(e, [(PAPER, n) for n in e.sizes])

    def critical(n: int) -> str:
        if (PAPER, n) not in curves:
            return "below the grid"
        place = curves.index((PAPER, n))
        return with_interval(e.interval(lambda r: log_critical_budgets(r, curves)[place]).exp())

    caption = (
        "M_crit is the M at which half of the MI fits give less than half the truth, from a "
        "logistic regression on log M."
    )
    if len(curves) > 1:
        power, scale = np.polyfit(
            np.log([n for _, n in curves]), log_critical_budgets(e, curves), 1
        )
        caption += f" It is close to {format_number(math.exp(scale))}·N^{power:.2f}."
    columns, row = ["N", *map(str, e.sizes)], ["M_crit", *map(critical, e.sizes)]
    return [*blocks, Table(columns, [row], caption)]


def _variants(experiment: Experiments) -> list[Block]:
    e = experiment(claims.VARIANTS)
    curves = {label: (label, e.sizes[0]) for label in e.labels}
    return [f"At N = {e.sizes[0]}.", paper_figures.error_picture(e, curves)]


def _contexts(experiment: Experiments) -> list[Block]:
    both = [experiment(claims.NOISY), experiment(claims.DETERMINISTIC)]
    return [paper_figures.contexts_picture(both)]


def _bounds(experiment: Experiments) -> list[Block]:
    return [
        "A lower estimate of information, put into an upper bound, certifies nothing. The less a "
        "critic learns, the tighter its “bound” looks.",
        paper_figures.bounds_picture(experiment(claims.ERRORS), experiment(claims.NOISY)),
    ]
