"""The index's answer: each quantity's rule, the error to expect, and each knob's safe range."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from studyrun.estimators.recipe import HONEST_PAPER
from studyrun.reporting.blocks import (
    Block,
    Bullets,
    Fold,
    Picture,
    Section,
    Table,
    Text,
    code,
    link,
    strong,
)
from studyrun.reporting.drawing import GREY, figure, series
from studyrun.reporting.markdown import README
from studyrun.reporting.numbers import listing
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.confirmation import Confirmed
from studyrun.tuning.analysis.error_grid import ErrorGrid
from studyrun.tuning.analysis.four_knobs import FOUR_KNOBS, four_knobs
from studyrun.tuning.analysis.guidelines import Guideline
from studyrun.tuning.analysis.safe_ranges import LUCKY_CLIP, finding, headline_sweeps, rare_failures
from studyrun.tuning.analysis.sweeps import OUTLIER_FACTOR, SAFE_FACTOR, KnobSweep, SweptValue
from studyrun.tuning.plan.cells import values_by_key
from studyrun.tuning.plan.sweep import WINNER
from studyrun.tuning.report import terms
from studyrun.tuning.report.sweep_blocks import COST_MEANS, SAFE_MEANS, describe_by, sweeps_picture
from studyrun.tuning.wording import (
    PAPERS_SETTINGS,
    describe_cell,
    describe_error,
    describe_settings,
    describe_value,
    error_percent,
    error_with_interval,
    knob_name,
    recipe_title,
    variant_title,
)

_CENTRES = {WINNER: "the rule", HONEST_PAPER: "the paper's network"}
_NETWORKS = _CENTRES | {WINNER: "the rule's network"}
_IF_THE_PAPERS = "If you keep the paper's network: the same sweeps on that network"
_SWEPT_IN = {"clip": ", if you use SMILE", "penalty": ", if you use ReMINE"}
_IN_THE_FOUR = {"clip", "clip_margin", "penalty", "batch_fraction", "batch_size", "contexts"}


@dataclass(frozen=True)
class Answer:
    """One quantity's guideline, and the `grid` of its rule's errors over N and M."""

    quantity: str
    guideline: Guideline
    grid: ErrorGrid

    @classmethod
    def of(cls, guideline: Guideline) -> Answer | None:
        """Return None unless the guideline is a searched rule with sweeps, for a learner."""
        quantity, grid = guideline.settings.get("quantity"), guideline.error_grid
        is_searched = guideline.recommended is guideline.best_searched
        if quantity and grid and guideline.sweeps and is_searched:
            return cls(quantity.upper(), guideline, grid)
        return None


def answer_sections(study: str, answers: Sequence[Answer]) -> Iterator[Section]:
    """Yield the sections of the index that speak for the study in the folder `study`."""
    yield _settings(study, answers)
    yield _errors(answers)
    yield _safe_ranges(answers)
    yield _variants(answers)
    yield _interactions(answers)


def _settings(study: str, answers: Sequence[Answer]) -> Section:
    rules = [answer.guideline.recipe for answer in answers]
    rows = [["variant", *map(recipe_title, rules)]]
    rows += [[name, *(four_knobs(r)[knob] for r in rules)] for knob, name in FOUR_KNOBS.items()]
    explained = [knob for knob in terms.VALUES if knob != "variant"]
    rows += [[knob, *(describe_value(r.get(knob, "–")) for r in rules)] for knob in explained]
    meanings: list[Text] = [t"{strong(knob)}: {meaning}." for knob, meaning in terms.KNOBS.items()]
    meanings += [
        t"{strong(_value_title(knob, value))}: {meaning}."
        for knob, values in terms.VALUES.items()
        for value, meaning in values.items()
        if any(rule.get(knob) == value for rule in rules)
    ]
    rest = values_by_key(rules).keys() - _IN_THE_FOUR - terms.VALUES.keys() - {"method"}
    others = [[knob, *(describe_value(r.get(knob, "–")) for r in rules)] for knob in sorted(rest)]
    columns = ["", *(answer.quantity for answer in answers)]
    as_text = tuple(range(len(columns)))
    blocks: list[Block] = [
        Bullets(list(terms.of_cells(cell.cell for a in answers for cell in a.grid.cells.values()))),
        f"{terms.RECIPE} Each column below is a rule: a recipe whose settings may be formulas "
        "in N and M.",
        Table(columns, rows, text_columns=as_text),
        Bullets(meanings),
        Table(columns, others, text_columns=as_text, folded="The other settings"),
        "Use all of a column's settings together. A set critic needs a learner that ignores the "
        "order of its points. With debias, an estimate can err either way, and is no lower bound.",
        *_example(answers[-1]),
        t"{link('The study', f'{study}/{README}')} has the evidence and each rule's caveats.",
    ]
    return Section("The settings", blocks)


def _value_title(knob: str, value: Any) -> str:
    return variant_title(value) if knob == "variant" else f"{knob} = {describe_value(value)}"


def _example(answer: Answer) -> list[Block]:
    """At the middle of the grid."""
    n, samples = (sizes[len(sizes) // 2] for sizes in (answer.grid.sizes, answer.grid.budgets))
    (recipe, notes), nmse = answer.guideline.recipe_at(samples, n), answer.grid.nmse(n, samples)
    command = f"studyrun advise --quantity {answer.quantity.lower()} --n {n} --samples {samples}"
    items: list[Text] = [
        f"{FOUR_KNOBS[knob]}: {words}" for knob, words in four_knobs(recipe, samples).items()
    ]
    items.append(f"error: {error_with_interval(nmse)}")
    return [
        t"{code(command)} works a rule out for your N and M, and writes it as a file. For "
        t"{answer.quantity} at N = {n} and M = {samples:,}, it gives {recipe_title(recipe)} with:",
        Bullets(items),
        *notes,
    ]


def _errors(answers: Sequence[Answer]) -> Section:
    def against_paper(answer: Answer, result: CellResult) -> str:
        paper = _on_cell(answer.guideline.confirmation.paper, result)
        return f"{describe_error(result.accuracy.nmse)} [{describe_error(paper.accuracy.nmse)}]"

    grid, replicates = answers[0].grid, answers[0].guideline.confirmation.replicates
    columns = ["quantity", "M", *(f"N = {n}" for n in grid.sizes)]
    rows = [
        [a.quantity, f"{m:,}", *(against_paper(a, a.grid.cells[n, m]) for n in a.grid.sizes)]
        for a in answers
        for m in a.grid.budgets
    ]
    others = [
        [describe_cell(result.cell), against_paper(answer, result)]
        for answer in answers
        for result in answer.grid.others
    ]
    overall = [
        [
            answer.quantity,
            error_with_interval(answer.guideline.nmse),
            describe_error(answer.guideline.recommended.accuracy.floor_nmse),
            describe_error(answer.guideline.confirmation.paper.nmse.value),
            *(describe_error(p.result.nmse.value) for p in answer.guideline.confirmation.plain),
        ]
        for answer in answers
    ]
    precision = 1.96 / math.sqrt(2 * replicates)  # of a root mean square of Gaussian errors, at 95%
    plain = (recipe_title(p.result.recipe) for p in answers[0].guideline.confirmation.plain)
    noise = describe_settings({"noise": grid.settings.get("noise", "–")})
    blocks: list[Block] = [
        terms.ERROR,
        f"The learner here is the mean of N Gaussian points, plus noise of {noise}. The settings "
        "were tuned at other values of N and M. Square brackets hold the error of the paper's "
        "settings.",
        Table(columns, rows),
        t"Each error rests on {replicates} independent estimates, so a reported 10% means "
        t"roughly {0.1 * (1 - precision):.0%} to {0.1 * (1 + precision):.0%}. "
        t"{code('studyrun advise')} interpolates between them.",
        _errors_picture(answers),
        "On learners that the settings were not tuned on:",
        Table(["on", "error [the paper's settings]"], others),
        "The next table gives the typical error over both tables above. KSG estimates from nearest "
        "neighbours, and the Gaussian formula fits one Gaussian to the data.",
        Table(["quantity", "the rule", "floor (approximate)", PAPERS_SETTINGS, *plain], overall),
    ]
    blocks += [
        f"The rule for {answer.quantity} can fail, though rarely. In one longer test, {failures} "
        f"had over {OUTLIER_FACTOR} times the median error."
        for answer in answers
        for failures in rare_failures(answer.guideline.sweeps, answer.guideline.recipe)
    ]
    return Section("The error to expect", blocks)


def _on_cell(recipe: Confirmed, like: CellResult) -> CellResult:
    return next(result for result in recipe.cells if result.cell == like.cell)


def _errors_picture(answers: Sequence[Answer]) -> Picture:
    def draw(panels: list[Axes]) -> None:
        for axes, answer in zip(panels, answers, strict=True):
            grid, paper = answer.grid, answer.guideline.confirmation.paper
            cells = [grid.cells[n, grid.budgets[-1]] for n in grid.sizes]
            curves = {"the rule": cells, PAPERS_SETTINGS: [_on_cell(paper, c) for c in cells]}
            for index, (label, results) in enumerate(curves.items()):
                errors = [error_percent(result.accuracy.nmse) for result in results]
                axes.plot(grid.sizes, errors, label=label, **series(index))
            floors = [error_percent(cell.accuracy.floor_nmse) for cell in cells]
            axes.plot(grid.sizes, floors, color=GREY, ls="--", label="floor")
            axes.set(xscale="log", yscale="log", xlabel="N, the size of the training set")
            axes.set_title(f"{answer.quantity} from M = {grid.budgets[-1]:,} samples")
        panels[0].set_ylabel("error, % of the truth")

    caption = (
        "The floor is the least error that a general-purpose estimator can reach with M samples, "
        "by a large-sample formula. A measured error can dip under it by chance."
    )
    return figure(draw, caption, len(answers), row_inches=2.6, sharex=True, sharey=True)


def _safe_ranges(answers: Sequence[Answer]) -> Section:
    blocks: list[Block] = [
        "Each sweep starts from the rule, and varies one knob on fresh data. To vary τ, it first "
        "switches to SMILE with readout = own. To vary λ, it switches to ReMINE, and keeps the "
        f"rule's read-out. With other settings, a range can differ. {SAFE_MEANS}",
        f"A τ under {LUCKY_CLIP} sometimes does well because the clip's bias cancels the "
        "critic's. That may not happen on your task. Where only such values did well, the table "
        "says so.",
    ]
    for around in _CENTRES:
        rows = []
        panels: dict[str, list[KnobSweep]] = {}
        for answer in answers:
            by_knob = {k: headline_sweeps(answer.guideline.sweeps, k, around) for k in FOUR_KNOBS}
            panels |= {f"{answer.quantity}: {FOUR_KNOBS[k]}": by_knob[k] for k in FOUR_KNOBS}
            for samples in sorted({tuple(s.samples) for each in by_knob.values() for s in each}):
                at_m = [
                    [s for s in each if tuple(s.samples) == samples] for each in by_knob.values()
                ]
                sizes = _sizes([sweep for each in at_m for sweep in each])
                rows.append([answer.quantity, sizes, *(finding(s[0]) if s else "–" for s in at_m)])
        if rows:
            columns = [
                "quantity",
                "at",
                *(FOUR_KNOBS[k] + _SWEPT_IN.get(k, "") for k in FOUR_KNOBS),
            ]
            found: list[Block] = [sweeps_picture(panels)]
            found.append(Table(columns, rows, COST_MEANS, tuple(range(len(columns)))))
            blocks += found if around == WINNER else [Fold(_IF_THE_PAPERS, found)]
    return Section("Safe ranges", blocks)


def _sizes(sweeps: Sequence[KnobSweep]) -> str:
    settings = values_by_key([cell for sweep in sweeps for cell in sweep.cells])
    return describe_settings({key: settings[key] for key in ("samples", "n") if key in settings})


def _variants(answers: Sequence[Answer]) -> Section:
    def entry(each: SweptValue) -> str:
        knobs = [k for k in ("clip", "penalty") if k in each.recipe]
        best = ", ".join(f"{knob_name(k)} = {describe_value(each.recipe[k])}" for k in knobs)
        mark = " ✓" if each.status == "safe" else ""
        return f"{describe_error(each.nmse.value)}{mark}{f' ({best})' if best else ''}"

    blocks: list[Block] = [
        "This table gives each variant's error with its own formula (readout = own), at its best "
        f"τ and λ. A tick means that its MSE is shown to be within {SAFE_FACTOR:g}× of the best in "
        "its column. A missing tick does not prove that a variant is worse: its measurement may "
        "just be too noisy."
    ]
    if others := [a.quantity for a in answers if a.guideline.recipe.get("readout", "own") != "own"]:
        blocks.append(
            f"The rules for {listing(others)} use another read-out, so this table does not rank "
            "them. A recommended variant can lack a tick here."
        )
    for around, network in _NETWORKS.items():
        found = {
            f"{answer.quantity} at {_sizes([sweep])}": {v.value: entry(v) for v in sweep.values}
            for answer in answers
            for sweep in headline_sweeps(answer.guideline.sweeps, "variant", around)
        }
        variants = dict.fromkeys(variant for entries in found.values() for variant in entries)
        rows = [[variant_title(v), *(e.get(v, "–") for e in found.values())] for v in variants]
        if rows:
            folded = "" if around == WINNER else _IF_THE_PAPERS
            blocks.append(Table([f"variant, with {network}", *found], rows, folded=folded))
    return Section("Each variant at its own best", blocks)


def _interactions(answers: Sequence[Answer]) -> Section:
    rows = [
        [
            answer.quantity,
            _CENTRES.get(sweep.around, sweep.around),
            listing([recipe_title(sweep.best.recipe), describe_by(sweep)]),
            knob_name(sweep.knob),
            finding(sweep),
            describe_error(sweep.best.nmse.value),
        ]
        for answer in answers
        for sweep in answer.guideline.sweeps
        if sweep.by
    ]
    budgets = sorted({m for a in answers for s in a.guideline.sweeps if s.by for m in s.samples})
    blocks: list[Block] = [
        t"With SMILE+ReMINE, keep λτ above ½. Under that, its estimate "
        t"{link('can drift upwards', '../docs/estimators.md#variants')} whatever the data.",
        "The best M₀ depends on the critic. With critic = sets, use many supersamples: a new one "
        "for every sample is the simplest way. The joint critic needs many masks for each of a few "
        "supersamples.",
    ]
    if rows:
        folded = f"The sweeps behind this advice, at {describe_settings({'samples': budgets})}"
        columns = ["quantity", "around", "with", "knob", "finding", "best error"]
        caption = f"{COST_MEANS} “Can drift” marks λτ under ½, even where nothing drifted here."
        blocks.append(Table(columns, rows, caption, (0, 1, 2, 3, 4), folded=folded))
    return Section("Knobs that interact", blocks)
