"""The evidence for each regime and grid, and what reproduces it."""

import json
import math
import shlex
from collections import Counter
from collections.abc import Sequence

import numpy as np

from studyrun.estimators.recipe import PLAIN_METHODS
from studyrun.reporting.blocks import Block, Code, Heading, Section, Table
from studyrun.reporting.numbers import (
    counted,
    format_duration,
    format_number,
    format_value,
    with_interval,
)
from studyrun.settings import as_toml
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult
from studyrun.tuning.analysis.guideline import Confirmed, Guideline
from studyrun.tuning.analysis.knobs import AS_GOOD_FACTOR, Knob
from studyrun.tuning.analysis.lower_bound import LowerBound, Reached
from studyrun.tuning.analysis.study import Findings, GridFindings, RegimeFindings
from studyrun.tuning.report.follow_ups import budget_blocks, cost_blocks, path_blocks
from studyrun.tuning.report.regime_figures import confirmation_picture, knob_picture
from studyrun.tuning.search.scheduler import seconds_spent
from studyrun.tuning.wording import (
    describe_cell,
    describe_recipe,
    describe_settings,
    knob_name,
    setting_name,
)

_CELL_COLUMNS = [
    *("truth", "mean estimate", "bias²", "variance", "nMSE", "floor", "underfit", "diverged")
]
_MOST_ROWS = 2000  # of one table


def regime_section(regime: RegimeFindings, with_caveats: bool) -> Section:
    blocks: list[Block] = [regime.advice, *(regime.caveats if with_caveats else [])]
    if regime.guideline:
        blocks += _confirmation(regime, regime.guideline)
        if len(regime.guideline.path) > 2:
            blocks += path_blocks(regime.guideline.path, regime.guideline.paper.accuracy.floor_nmse)
        if regime.guideline.budget:
            blocks += budget_blocks(regime.guideline.budget)
    if regime.lower_bound:
        blocks += _lower_bound(regime.lower_bound)
    blocks += cost_blocks(regime.points)
    if regime.knobs:
        blocks += _search(regime)
    return Section(f"{regime.name}: {regime.subject}", blocks)


def _lower_bound(bound: LowerBound) -> list[Block]:
    rows = [
        [
            f"{own.label}: {describe_recipe(own.recipe)}",
            "no bound" if own in bound.plain else "lower bound",
            with_interval(own.nats, 3),
            format_number(own.seconds_an_estimate),
        ]
        for own in (*bound.finalists, bound.honest_paper, *bound.plain)
    ]
    caption = (
        "On the half of the rows that the search never saw. Every neural recipe is read out by "
        "InfoNCE on rows that neither trained nor stopped it. None of these is an error."
    )
    table = Table(["recipe", "kind", "nats", "seconds"], rows, caption, text_columns=(0, 1))
    return [Heading("Confirmation"), table, _recipe_file(bound.recommended)]


def _recipe_file(chosen: Confirmed | Reached) -> Code:
    return Code(as_toml(chosen.recipe), f"{chosen.label} as a file for --recipe")


def _confirmation(regime: RegimeFindings, guideline: Guideline) -> list[Block]:
    def name(recipe: Confirmed) -> str:
        words = describe_recipe(recipe.recipe, regime.settings.get("samples"))
        return words if recipe.label in PLAIN_METHODS else f"{recipe.label}: {words}"

    summary = Table(
        ["recipe", "nMSE", "× paper", "× floor", "underfit", "diverged", "seconds"],
        [
            [
                "paper" if recipe is guideline.paper else name(recipe),
                with_interval(recipe.nmse),
                "1" if recipe is guideline.paper else with_interval(recipe.ratio_to_paper),
                format_number(recipe.times_floor.value),
                *_shares(recipe.accuracy),
                format_number(recipe.accuracy.seconds_an_estimate),
            ]
            for recipe in guideline.compared
        ],
        f"Confirmed at {describe_settings(regime.unseen)}, which the search never saw, with "
        f"{guideline.replicates} fresh replicates each."
        + bool(guideline.runners_up)
        * (
            " Finalists are ranked by other fresh replicates, on the search's truths, so the "
            "first need not have the lowest value here."
        ),
    )
    cells = Table(
        ["recipe", "cell", *_CELL_COLUMNS],
        [
            [
                recipe.label,
                describe_settings({key: cell.cell[key] for key in regime.searched}) + note,
                *_cell_row(cell, guideline.replicates),
            ]
            for recipe in guideline.compared
            for own, note in ((recipe.cells, ""), (recipe.seen_cells, " (seen)"))
            for cell in own
        ],
        text_columns=(0, 1),
        folded="Bias² and variance, cell by cell",
    )
    chosen = guideline.recommended
    blocks: list[Block] = [Heading("Confirmation"), summary, confirmation_picture(guideline)]
    if (coverage := chosen.accuracy.coverage) >= 0:
        blocks.append(
            f"Its own 95% intervals held the truth in {coverage:.0%} of these replicates."
        )
    if chosen.accuracy.context_nmse > 0:
        blocks.append(
            f"Drawing only M₀ = {format_value(chosen.recipe['contexts'])} supersamples adds an nMSE of "
            f"about {format_number(chosen.accuracy.context_nmse)} to the floor's "
            f"{format_number(chosen.accuracy.floor_nmse)}, even for a perfect critic."
        )
    return [*blocks, cells, _recipe_file(chosen)]


def _search(regime: RegimeFindings) -> list[Block]:
    proposals = [trial for trial in regime.trials if trial.job.proposed and trial.succeeded]
    cells = [cell for trial in proposals for cell in trial.measurements]
    underfit = np.concatenate([cell.underfit for cell in cells]).mean()
    diverged = np.concatenate([cell.diverged for cell in cells]).mean()
    dropped = sum(point.dropped for point in regime.points)
    costly = sum(t.job.proposed and t.outcome.too_costly for t in regime.trials if t.outcome)
    good = sum(point.as_good_as_best for point in regime.points)
    return [
        Heading("The knobs"),
        f"The search scored {counted(len(regime.points), 'different proposal')} at "
        f"{describe_settings(regime.searched)}, with up to {proposals[0].job.replicates} "
        f"replicates each. {dropped:,} fell behind, and were dropped early. "
        + f"{costly:,} more ran out of proposal_seconds and have no score. "
        * bool(costly)
        + f"{good:,} came out as good as the best: within {AS_GOOD_FACTOR}× of its "
        "error, and not shown to be worse. Of all their "
        f"replicates, {underfit:.0%} underfitted and {diverged:.0%} "
        "diverged. These scores are not confirmed, and the lowest are partly luck.",
        knob_picture(regime.points, regime.knobs),
        Table(
            ["knob", "tried", "as good as the best", "does it matter?", "share explained", "p"],
            [_knob_row(knob) for knob in regime.knobs],
            "The share of the variance in the proposals' ranks that this knob alone explains. "
            "“Not shown” is not “no”: a small search finds only large effects. All proposals "
            "share their replicates, so p does not allow for the luck of those.",
            text_columns=(0, 1, 2, 3),
        ),
    ]


def _knob_row(knob: Knob) -> list[str]:
    def extent(values: list[object]) -> str:
        if knob.numeric and len(values) > 1:
            return f"{format_value(values[0])} to {format_value(values[-1])}"
        return ", ".join(map(format_value, values)) or "none"

    if math.isnan(knob.p_value):
        effect = ["too few proposals to tell", "–", "–"]
    else:
        effect = [
            "yes" if knob.matters else "not shown",
            f"{knob.share:.0%}",
            format_number(knob.p_value),
        ]
    return [knob_name(knob.name), extent(knob.tried), extent(knob.good), *effect]


def grid_sections(grids: Sequence[GridFindings]) -> list[Section]:
    return [Section(grid.name, [grid_table(grid)]) for grid in grids]


def grid_table(grid: GridFindings, folded: bool = False) -> Table:
    varying = [key for key, values in grid.axes.items() if len(values) > 1]
    fixed = {key: values[0] for key, values in grid.axes.items() if key not in varying}
    results = grid.results
    caption = f"{describe_cell(fixed)}, {counted(grid.meaning['replicates'], 'replicate')} a row."
    if len(results) < grid.planned:
        caption += f" Only {len(results):,} of its {grid.planned:,} trials have a result."
    if len(results) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS:,} are shown. guidelines.json has all."
    return Table(
        ["recipe", *map(setting_name, varying), *_CELL_COLUMNS],
        [
            [
                trial.job.label,
                *(format_value(trial.job.cells[0][key]) for key in varying),
                *_cell_row(CellResult.of(trial.measurements[0]), trial.job.replicates),
            ]
            for trial in results[:_MOST_ROWS]
        ],
        caption,
        folded=f"The numbers of {grid.name}" if folded else "",
    )


def _cell_row(cell: CellResult, replicates: int) -> list[str]:
    accuracy = cell.accuracy
    # One replicate cannot tell bias from variance.
    parts = (accuracy.bias2, accuracy.variance) if replicates > 1 else (math.nan, math.nan)
    errors = *parts, accuracy.nmse, accuracy.floor_nmse
    return [
        format_number(cell.truth, 3),
        with_interval(cell.mean, 3),
        *map(format_number, errors),
        *_shares(accuracy),
    ]


def _shares(accuracy: Accuracy) -> list[str]:
    return [f"{accuracy.underfit_share:.0%}", f"{accuracy.diverged_share:.0%}"]


def failure_section(findings: Findings) -> Section:
    causes = Counter((trial.job.group, trial.failure) for trial in findings.failures)
    rows = [
        [group, str(cause), format_value(count)]
        for (group, cause), count in causes.most_common(100)
    ]
    return Section("Failed trials", [Table(["in", "cause", "trials"], rows, text_columns=(0, 1))])


def provenance_section(findings: Findings) -> Section:
    header, study = findings.header, findings.header["study"]
    places = [trial.outcome.place for trial in findings.trials if trial.outcome and trial.succeeded]
    hardware = Counter(
        place["processor"]
        + f", {counted(place['threads'], 'thread')} a trial" * (place["device"] == "cpu")
        for place in places
    )
    replicates = sum(len(c.estimates) for trial in findings.trials for c in trial.measurements)
    overrides = study.get("overrides", {})
    proposals = max((trial.job.after for trial in findings.trials), default=0)
    flags = {
        "--trials": None if proposals == overrides.get("trials") else proposals,
        "--replicates": study.get("most_replicates"),
    }
    command = ["studyrun", "run", f"{study['name']}.toml"]
    command += [f"{flag}={value}" for flag, value in flags.items() if value]
    for key, value in overrides.items():
        command += ["--set", f"{key}={json.dumps(value)}"]
    rows = [
        ["command", shlex.join(command)],
        ["seed", str(header["meaning"]["seed"])],
        [
            "work",
            f"{counted(len(places), 'trial')} and {counted(replicates, 'estimate')} in "
            f"{format_duration(seconds_spent(findings.trials))}",
        ],
        *(["hardware", f"{name} ({counted(count, 'trial')})"] for name, count in hardware.items()),
        ["torch", ", ".join(sorted({place["torch"] for place in places}))],
        *(
            ["software", ", ".join(f"{name} {version}" for name, version in versions.items())]
            for versions in header.get("software", [])
        ),
    ]
    blocks: list[Block] = [Table([], rows, text_columns=(0, 1))]
    if findings.regimes:
        blocks.append(
            "The seed fixes every replicate's data and starting weights. Later proposals also "
            "depend on the order in which trials finish, so another run may reach other finalists."
        )
    return Section("Reproducing this", [*blocks, Code(study["source"], f"{study['name']}.toml")])
