"""The evidence for each regime and grid, as the blocks of a page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from studyrun.reporting.blocks import (
    Block,
    Bullets,
    Callout,
    Fold,
    Heading,
    Section,
    Table,
    labelled,
)
from studyrun.reporting.numbers import counted, format_number, format_value, with_interval
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.conclusions import budget_advice
from studyrun.tuning.analysis.confirmation import Confirmation
from studyrun.tuning.analysis.guidelines import BoundGuideline, GridRow, Guideline, JudgedClaim
from studyrun.tuning.analysis.knobs import (
    AS_GOOD_FACTOR,
    KnobEffect,
    Proposal,
    matters,
    pareto_front,
    values_tried,
)
from studyrun.tuning.analysis.lower_bound import BoundConfirmation
from studyrun.tuning.analysis.study import GridFindings, RegimeFindings
from studyrun.tuning.report import figures, terms
from studyrun.tuning.report.kinds import GridReport
from studyrun.tuning.report.recommendation import recommendation_blocks
from studyrun.tuning.report.sweep_blocks import sweep_blocks
from studyrun.tuning.wording import (
    describe_cell,
    describe_error,
    describe_recipe,
    describe_settings,
    error_with_interval,
    knob_name,
    label_title,
    part_name,
    setting_name,
)

_CELL_COLUMNS = (
    "error",
    "truth",
    "mean estimate",
    "bias²",
    "variance",
    "nMSE",
    "floor's nMSE",
    "underfit",
    "diverged",
)
_MOST_ROWS = 2000  # of one table


def regime_blocks(regime: RegimeFindings, with_cost: bool) -> list[Block]:
    """Build a regime's section: what to use, each knob's safe range, and the evidence, folded.

    `with_cost` is whether the search also sought a low cost.
    """
    search: list[Block] = [_search_in_words(regime)] if regime.proposals else []
    search += cost_blocks(regime.proposals, with_cost)
    if regime.guideline:
        return guideline_blocks(regime.guideline, search)
    search += knob_blocks(regime.proposals, regime.knobs)
    return [Callout("", regime.advice, problem=True), *search]


def guideline_blocks(guideline: Guideline | BoundGuideline, search: list[Block]) -> list[Block]:
    """Build a guideline's section. `search` has what is known of the search that found it."""
    blocks = recommendation_blocks(guideline)
    if isinstance(guideline, BoundGuideline):
        return [*blocks, Heading("The evidence"), _bounds(guideline.confirmation)]
    found = guideline.confirmation
    # Sweeps answer what the search's leftovers can only hint at.
    blocks += sweep_blocks(guideline.sweeps) or knob_blocks(guideline.proposals, guideline.knobs)
    blocks += _budget(found.budget) if found.budget else []
    evidence: dict[str, list[Block]] = {
        "The terms that are used below": [labelled(list(terms.OF_THE_EVIDENCE.items()))],
        "Confirmation: the finalists and the baselines, on fresh data": _confirmation(guideline),
        # The first two steps are the baselines.
        "From the paper's settings to the search's best": _path(found) if found.path[2:] else [],
        "The search": search,
    }
    folds = [Fold(summary, inner) for summary, inner in evidence.items() if inner]
    return [*blocks, Heading("The evidence"), *folds]


def _bounds(bound: BoundConfirmation) -> Table:
    rows = [
        [
            describe_recipe(result.recipe),
            "no bound" if result in bound.plain else "lower bound",
            with_interval(result.nats, 3),
            format_number(result.seconds_an_estimate),
        ]
        for result in (*bound.finalists, bound.honest_paper, *bound.plain)
    ]
    caption = (
        "On the half of the rows that the search never saw. Every neural recipe is read out by "
        "InfoNCE on rows that neither trained nor stopped it. None of these is an error."
    )
    return Table(["recipe", "kind", "nats", "seconds"], rows, caption, text_columns=(0, 1))


def _confirmation(guideline: Guideline) -> list[Block]:
    found, chosen = guideline.confirmation, guideline.recommended
    caption = (
        f"Confirmed {_where(guideline.unseen, len(chosen.cells))}, which the search never saw, "
        f"with {found.replicates} fresh replicates each."
    )
    if found.runners_up:
        caption += (
            " Finalists are ranked by other fresh replicates, on the search's truths, so the "
            "first need not have the lowest value here."
        )
    columns = ["recipe", "error", "MSE over the paper's", "underfit", "diverged", "seconds"]
    rows = [
        [
            figures.result_title(result, found),
            error_with_interval(result.nmse),
            "1" if result is found.paper else with_interval(result.ratio_to_paper),
            *_shares(result.accuracy),
            format_number(result.accuracy.seconds_an_estimate),
        ]
        for result in found.compared
    ]
    finalists = [
        f"{figures.result_title(result, found)} ({result.label}) is "
        f"{describe_recipe(result.recipe, guideline.settings.get('samples'))}."
        for result in (found.finalist, *found.runners_up)
    ]
    blocks: list[Block] = [Table(columns, rows, caption), Bullets(finalists)]
    blocks.append(figures.confirmation_picture(found))
    if (coverage := chosen.accuracy.coverage) >= 0:
        blocks.append(
            f"Its own 95% intervals held the truth in {coverage:.0%} of these replicates."
        )
    if chosen.accuracy.context_nmse > 0:
        blocks.append(
            f"Drawing only M₀ = {format_value(chosen.recipe['contexts'])} supersamples gives "
            f"an error of about {describe_error(chosen.accuracy.context_nmse)} by itself, even "
            "for a perfect critic."
        )
    rows = [
        [
            figures.result_title(result, found),
            _within_regime(cell, guideline) + note,
            *_cell_row(cell),
        ]
        for result in found.compared
        for cells, note in ((result.cells, ""), (result.seen_cells, " (seen)"))
        for cell in cells
    ]
    columns, folded = ["recipe", "cell", *_CELL_COLUMNS], "Bias² and variance, cell by cell"
    return [*blocks, Table(columns, rows, text_columns=(0, 1), folded=folded)]


def _where(varied: Mapping[str, list[Any]], cells: int) -> str:
    """Describe a stage's cells, given the values of each setting that varies."""
    if cells == math.prod(map(len, varied.values())):
        return f"at {describe_settings(varied)}"
    shown = {key: varied[key] for key in ("task", "learner", "n", "samples") if key in varied}
    return f"on {counted(cells, 'cell')} ({describe_settings(shown or varied)})"


def _within_regime(result: CellResult, guideline: Guideline) -> str:
    """Describe a cell by what sets it apart from the regime's others."""
    if "task" not in guideline.settings:
        return describe_cell(result.cell)
    return describe_settings({k: v for k, v in result.cell.items() if k not in guideline.settings})


def _path(found: Confirmation) -> list[Block]:
    def change(knob: str, value: Any) -> str:
        return f"{knob_name(knob, found.finalist.recipe)} = {part_name(format_value(value))}"

    rows = [
        [
            label_title(step.name),
            error_with_interval(step.nmse),
            with_interval(step.ratio) if step.changes else "",
            format_number(step.seconds_an_estimate),
            ", ".join(change(*pair) for pair in step.changes.items()),
        ]
        for step in found.path
    ]
    return [
        figures.path_picture(found.path, found.paper.accuracy.floor_nmse),
        Table(["step", "error", "MSE over the last", "seconds", "changes"], rows, "", (0, 4)),
    ]


def _budget(budget: SampleBudget) -> list[Block]:
    rows = [[f"{w.error:.0%}", str(w.needed), format_number(w.at_the_floor)] for w in budget.wanted]
    caption = (
        "“At most” marks the smallest M that was run. “Perhaps” carries on the fall that was seen "
        "between the two largest M. “At least” means that no fall was seen that would get there."
    )
    table = Table(
        ["for an error of", "this recipe needs M", "an ideal estimator needs"], rows, caption
    )
    return [
        Heading("How many samples"),
        budget_advice(budget),
        figures.budget_picture(budget),
        table,
    ]


def cost_blocks(proposals: Sequence[Proposal], with_figure: bool = True) -> list[Block]:
    """Build the table of error against time, and its plot. Empty if no proposal has both."""
    timed = [p for p in proposals if p.seconds > 0 and math.isfinite(p.search_nmse)]
    if not (front := pareto_front(timed)):
        return []
    rows = [
        [
            describe_recipe(p.recipe, whole=True),
            format_number(p.seconds),
            describe_error(p.search_nmse),
        ]
        for p in front
    ]
    folded = "The proposals that no cheaper one beats"
    table = Table(["recipe", "seconds", "error in the search"], rows, folded=folded)
    return [figures.cost_picture(timed, front), table] if with_figure else [table]


def _search_in_words(regime: RegimeFindings) -> str:
    trials = [trial for trial in regime.trials if trial.job.proposed and trial.succeeded]
    cells = [cell for trial in trials for cell in trial.measurements]
    underfit = np.concatenate([cell.underfit for cell in cells]).mean()
    diverged = np.concatenate([cell.diverged for cell in cells]).mean()
    dropped = sum(bool(proposal.dropped) for proposal in regime.proposals)
    good = sum(bool(proposal.as_good_as_best) for proposal in regime.proposals)
    words = (
        f"The search scored {counted(len(regime.proposals), 'different proposal')} "
        f"{_where(regime.searched, len(trials[0].job.cells))}, with up to "
        f"{trials[0].job.replicates} replicates each. It stopped {dropped:,} of them early, for "
        "trailing the best."
    )
    if costly := sum(t.job.proposed and t.outcome.too_costly for t in regime.trials if t.outcome):
        words += f" {costly:,} more ran out of proposal_seconds and have no score."
    return (
        f"{words} Counting those, {good:,} came out as good as the best: within "
        f"{AS_GOOD_FACTOR}× of its MSE, and not shown to be worse. Of all their replicates, "
        f"{underfit:.0%} underfitted and {diverged:.0%} diverged."
    )


def knob_blocks(proposals: Sequence[Proposal], knobs: Sequence[KnobEffect]) -> list[Block]:
    """Build the plot and table of what a search hints at for each knob. Empty if no knobs."""

    def row(knob: KnobEffect) -> list[str]:
        def extent(values: list[Any]) -> str:
            if knob.numeric and len(values) > 1:
                return f"{format_value(values[0])} to {format_value(values[-1])}"
            return ", ".join(part_name(format_value(value)) for value in values) or "none"

        effect = ["too few proposals to tell", "–", "–"]
        if not math.isnan(knob.p_value):
            verdict = "yes" if matters(knob.p_value) else "not shown"
            effect = [verdict, f"{knob.share:.0%}", format_number(knob.p_value)]
        name = knob_name(knob.name, *(proposal.recipe for proposal in proposals))
        tried = extent(values_tried(proposals, knob.name)) if proposals else "–"
        return [name, tried, extent(knob.good), *effect]

    if not knobs:
        return []
    blocks: list[Block] = [
        Heading("Each knob, as far as the search shows"),
        "Each proposal is one recipe that the search tried. These errors are not confirmed, and "
        "the lowest are partly luck. To find a knob's safe range, add a [[sweep]] to the study "
        "file and run it again.",
    ]
    is_marked = any(proposal.as_good_as_best for proposal in proposals)  # not in an older file
    if is_marked and len(proposals) > 1:
        blocks.append(figures.knob_picture(proposals, knobs))
    caption = (
        "The share of the variance in the proposals' ranks that this knob alone explains. "
        "“Not shown” is not “no”: a small search finds only large effects. All proposals "
        "share their replicates, so p does not allow for the luck of those."
    )
    columns = ["knob", "tried", "as good as the best", "does it matter?", "share explained", "p"]
    rows = list(map(row, knobs))
    return [*blocks, Table(columns, rows, caption, (0, 1, 2, 3), folded="Which knobs matter")]


def failed_claims(claims: Sequence[JudgedClaim]) -> Callout:
    """Build the callout that counts a paper's claims by verdict, and names those that fail."""
    counts = Counter(claim.verdict for claim in claims)
    text = (
        f"Of the paper's {len(claims)} claims, {counts['holds']} hold here, {counts['fails']} fail "
        f"and {counts['undecided']} are undecided."
    )
    failing = [claim.claim for claim in claims if claim.verdict == "fails"]
    if not failing:
        return Callout("", text)
    text += " These claims fail:"
    critical = ", where M_crit is the M at which half of the estimates are under half the truth"
    notes = [f"✗ “{claim}”{critical if 'M_crit' in claim else ''}" for claim in failing]
    return Callout("", text, notes, problem=True)


def claim_blocks(claims: Sequence[JudgedClaim]) -> list[Block]:
    """Build a table of a paper's claims, with those that fail first."""
    marks = {"fails": "✗ fails", "undecided": "? undecided", "holds": "✓ holds"}
    rows = [
        [mark, c.claim, with_interval(c.value, 3), c.holds_if, c.statistic]
        for verdict, mark in marks.items()
        for c in claims
        if c.verdict == verdict
    ]
    caption = "Intervals are jackknifed over replicates, and not adjusted for the number of claims."
    return [
        "A claim holds if its whole 95% interval lies in the range under “holds if”, and fails if "
        "none of it does. The paper gives no tolerances, so those ranges are this project's "
        "reading. A verdict is on the paper's settings as they are run here, over this grid.",
        "M_crit is the M at which half of the estimates are under half the truth. nMSE is the mean "
        "squared error over the squared truth.",
        Table(["verdict", "claim", "measured", "holds if", "of what"], rows, caption, (1, 4), 0),
    ]


STANDARD = GridReport(lambda grids: [Section(grid.name, [grid_table(grid)]) for grid in grids])


def grid_table(grid: GridFindings, folded: bool = False) -> Table:
    """Build a table of a grid's results, a row for each recipe and cell. `folded` collapses it."""
    rows, note = grid.rows, f", {counted(grid.meaning['replicates'], 'replicate')} a row."
    if len(rows) < grid.planned:
        note += f" Only {len(rows):,} of its {grid.planned:,} trials have a result."
    return rows_table(rows, note, f"The numbers of {grid.name}" if folded else "")


def rows_table(rows: Sequence[GridRow], note: str = ".", folded: str = "") -> Table:
    """Build a table of grid results, whose caption gives their shared settings and then `note`.

    If `folded` is given, the table is collapsed under that line.
    """
    first = rows[0].cell if rows else {}
    varying = [key for key in first if any(row.cell.get(key) != first[key] for row in rows)]
    caption = describe_cell({k: value for k, value in first.items() if k not in varying}) + note
    if len(rows) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS:,} are shown. guidelines.json has all."
    cells = [
        [
            label_title(row.label),
            *(format_value(row.cell.get(key, "–")) for key in varying),
            *_cell_row(row),
        ]
        for row in rows[:_MOST_ROWS]
    ]
    columns = ["recipe", *map(setting_name, varying), *_CELL_COLUMNS]
    return Table(columns, cells, caption, folded=folded)


def _cell_row(cell: CellResult) -> list[str]:
    accuracy = cell.accuracy
    # One replicate gives no interval, and cannot tell bias from variance.
    parts = (
        (math.nan, math.nan) if math.isnan(cell.mean.low) else (accuracy.bias2, accuracy.variance)
    )
    errors = *parts, accuracy.nmse, accuracy.floor_nmse
    return [
        describe_error(accuracy.nmse),
        format_number(cell.truth, 3),
        with_interval(cell.mean, 3),
        *map(format_number, errors),
        *_shares(accuracy),
    ]


def _shares(accuracy: Accuracy) -> list[str]:
    return [f"{accuracy.underfit_share:.0%}", f"{accuracy.diverged_share:.0%}"]
