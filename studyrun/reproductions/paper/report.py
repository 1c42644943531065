"""The report of the paper's experiments: its claims judged, then its figures."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from studyrun.estimators.recipe import PAPER
from studyrun.reporting.blocks import Block, Section, Table
from studyrun.reporting.numbers import format_number, with_interval
from studyrun.reproductions.paper import claims, figures
from studyrun.reproductions.paper.grid import (
    NotMeasuredError,
    PaperGrid,
    grids_by_name,
    log_critical_budgets,
    underfitting,
)
from studyrun.tuning.analysis.study import GridFindings
from studyrun.tuning.report.kinds import GridReport
from studyrun.tuning.report.sections import claim_blocks, grid_table


def paper_sections(grids: Sequence[GridFindings]) -> list[Section]:
    """Build the report's sections: verdicts on the claims, the figures, and tables of results."""
    find = grids_by_name(grids)

    def section(title: str, content: Callable[..., list[Block]], *names: str) -> Section:
        try:
            return Section(title, content(*map(find, names)))
        except NotMeasuredError as reason:
            return Section(title, [f"Not drawn: {reason}."])

    return [
        Section("The paper's claims", claim_blocks(claims.judged(grids))),
        section("Figure 1: the ceiling", lambda g: [figures.ceiling_picture(g)], claims.CEILING),
        section("Figure 2: bias and variance against M", _errors, claims.ERRORS),
        section("Figure 3: the variants", _variants, claims.VARIANTS),
        section(
            "Figure 4: CMI and the split of its budget",
            lambda *both: [figures.contexts_picture(both)],
            *(claims.NOISY, claims.DETERMINISTIC),
        ),
        section("The generalization bounds", _bounds, claims.ERRORS, claims.NOISY),
        Section("The numbers", [grid_table(grid, folded=True) for grid in grids]),
    ]


PAPER_REPORT = GridReport(paper_sections, claims.judged)


def _errors(grid: PaperGrid) -> list[Block]:
    picture = figures.error_picture(grid, {f"N = {n}": (PAPER, n) for n in grid.sizes})
    curves = underfitting(grid, [(PAPER, n) for n in grid.sizes])

    def critical(n: int) -> str:
        if (PAPER, n) not in curves:
            return "below the grid"
        place = curves.index((PAPER, n))
        return with_interval(grid.interval(lambda r: log_critical_budgets(r, curves)[place]).exp())

    caption = (
        "M_crit is the M at which half of the MI fits give less than half the truth, from a "
        "logistic regression on log M."
    )
    if len(curves) > 1:
        power, scale = np.polyfit(
            np.log([n for _, n in curves]), log_critical_budgets(grid, curves), 1
        )
        caption += f" It is close to {format_number(math.exp(scale))}·N^{power:.2f}."
    columns, row = ["N", *map(str, grid.sizes)], ["M_crit", *map(critical, grid.sizes)]
    return [picture, Table(columns, [row], caption)]


def _variants(grid: PaperGrid) -> list[Block]:
    curves = {label: (label, grid.sizes[0]) for label in grid.labels}
    return [f"At N = {grid.sizes[0]}.", figures.error_picture(grid, curves)]


def _bounds(errors: PaperGrid, contexts: PaperGrid) -> list[Block]:
    return [
        "A lower estimate of information, put into an upper bound, certifies nothing. The less a "
        "critic learns, the tighter its “bound” looks.",
        figures.bounds_picture(errors, contexts),
    ]
