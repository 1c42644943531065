"""The report on a learner's bounds."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from studyrun import __version__
from studyrun.gap_bounds import figures, stability, wording
from studyrun.gap_bounds.figures import Sweep
from studyrun.gap_bounds.result import Kind, Result
from studyrun.reporting.blocks import Block, Section, Table
from studyrun.reporting.html_page import render_page
from studyrun.reporting.numbers import format_number, format_value, with_interval

_KINDS = {
    Kind.ANALYTIC: "From information that the learner proves. Nothing in it is estimated.",
    Kind.UPPER: "From counts, whose information is too high on average. Only these, and analytic "
    "bounds, are ever quoted.",
    Kind.LOWER: "From an estimate that may miss information, such as a critic's. It shows what the "
    "bound would be, and certifies nothing.",
    Kind.VACUOUS: "It says no more than the range of the loss does.",
    Kind.NOT_APPLICABLE: "Its assumptions are not met, or not declared.",
    Kind.NOT_ESTIMABLE: "These fits cannot support a number, so none is given.",
    "floor": "The same estimate with the masks permuted among the fits, so that there is nothing "
    "to find. For MI and ISMI the weights are permuted. An estimate near its floor is noise.",
}


def render(name: str, results: Sequence[Result]) -> str:
    sections = [_sweep_section(sweep) for sweep in figures.sweeps(results)]
    alone = len(results) == 1
    sections += [Section(wording.title(own), list(_blocks(own, alone))) for own in results]
    terms = Table([], [[term, text] for term, text in _KINDS.items()], text_columns=(0, 1))
    origin = f"Brackets hold 95% intervals. Seed {results[0].seed}, studyrun {__version__}."
    sections.append(Section("How to read this", [wording.NO_SUBSTITUTE, terms, origin]))
    if name == stability.NAME:
        return render_page(stability.TITLE, stability.DESCRIPTION, sections)
    intro = (
        f"{wording.conclusion(results[0])} {results[0].reason}"
        if alone
        else "Each quoted bound is a 95% upper confidence limit on the expected gap, by itself."
    )
    if any(own.warnings for own in results):
        intro += " Read the warnings below first."
    return render_page(f"Generalization bounds for {name}", intro, sections)


def _sweep_section(sweep: Sweep) -> Section:
    families = figures.families(sweep.results)
    rows = [
        [
            format_value(position),
            with_interval(result.gap, 3),
            wording.rounded_up(result.quoted),
            *(_brief(result, family) for family in families),
        ]
        for position, result in zip(sweep.positions, sweep.results, strict=True)
    ]
    caption = "Each bound in its first form. Where there is a dash, the notes below say why."
    table = Table([sweep.axis, "measured gap", "quoted", *families], rows, caption, stressed=2)
    return Section(sweep.title, [*_trend(sweep), figures.against(sweep), table])


def _brief(result: Result, family: str) -> str:
    bound = result.get(family)
    return "–" if bound is None or bound.value is None else format_number(bound.value)


def _trend(sweep: Sweep) -> Iterator[str]:
    first, last = sweep.results[0], sweep.results[-1]
    changes = [
        f"{family} from {_brief(first, family)} to {_brief(last, family)}"
        for family in figures.families(sweep.results)
        if "–" not in (_brief(first, family), _brief(last, family))
    ]
    yield (
        f"As {sweep.axis} goes from {format_value(sweep.positions[0])} to {format_value(sweep.positions[-1])}, "
        f"the measured gap goes from {format_number(first.gap.value)} to {format_number(last.gap.value)}, and "
        f"the quoted bound from {wording.rounded_up(first.quoted)} to "
        f"{wording.rounded_up(last.quoted)}. The bounds that have a number at both ends: "
        f"{'; '.join(changes) or 'none'}."
    )


def _blocks(result: Result, alone: bool) -> Iterator[Block]:
    if not alone:
        yield f"{wording.conclusion(result)} {result.reason}"
    yield from (f"Warning: {warning}" for warning in result.warnings)
    yield f"{wording.budget(result)} {result.population}"
    if caveat := wording.without_approximation(result):
        yield caveat
    if alone:
        yield figures.side_by_side(result)
    yield Table(
        ["bound", "value", "floor", "kind", "form", "assumes that"],
        [
            [
                *(bound.family, wording.estimate(bound), wording.floor(bound), bound.kind),
                *(bound.form or "–", bound.assumption or "–"),
            ]
            for bound in result.bounds
        ],
        text_columns=(0, 3, 4, 5),
        folded="" if alone else "Every bound",
    )
    firsts = (next(forms) for _, forms in groupby(result.bounds, lambda bound: bound.family))
    yield Table(
        ["bound", "information", "nats", "floor", "method"],
        [
            [bound.family, own.quantity, wording.estimate(own), wording.floor(own), own.method]
            for bound in firsts
            if (own := bound.information)
        ],
        text_columns=(0, 1, 4),
        folded="" if alone else "The information behind each",
    )
    yield Table([], wording.notes(result), text_columns=(0, 1), folded="" if alone else "Notes")
