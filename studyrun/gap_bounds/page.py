"""The report on a learner's bounds."""

from collections.abc import Iterator, Sequence

from studyrun import __version__
from studyrun.gap_bounds import figures
from studyrun.gap_bounds.cases import STABILITY
from studyrun.gap_bounds.figures import Sweep
from studyrun.gap_bounds.result import BoundKind, BoundsResult, rounded_up, value_and_floor
from studyrun.reporting.blocks import Block, Section, Table
from studyrun.reporting.html_page import render_page
from studyrun.reporting.numbers import format_number, format_value, with_interval

_STABILITY_TITLE = "Generalization bounds for stable and unstable learners"
_STABILITY_INTRO = (
    "Viana, Velloso, Costa and Santos Filho end by asking how the bounds compare for stable and "
    "unstable learners. Here ridge loses its penalty, so that one point moves its predictions "
    "more, and SGLD loses its noise, so that its weights tell more about its training set."
)
_NO_SUBSTITUTE = (
    "These bounds use the losses on held-out points, and the loss-difference bound nearly "
    "restates the measured gap. They explain the gap, and are no substitute for a test set. They "
    "bound its average over training sets, not the gap of one trained model."
)
_KINDS = {
    BoundKind.ANALYTIC: "From information that the learner proves. Nothing in it is estimated.",
    BoundKind.UPPER: "From counts, or from the upper end of a bracket where the output noise is "
    "known. Either is too high on average. Only these, and analytic bounds, are ever quoted.",
    BoundKind.LOWER: "From an estimate that may miss information, such as a critic's. It shows "
    "what the bound would be, and certifies nothing.",
    BoundKind.VACUOUS: "It says no more than the range of the loss does.",
    BoundKind.NOT_APPLICABLE: "Its assumptions are not met, or not declared.",
    BoundKind.NOT_ESTIMABLE: "These fits cannot support a number, so none is given.",
    "floor": "The same estimate with the masks permuted among the fits, so that there is nothing "
    "to find. For MI and ISMI the weights are permuted. An estimate near its floor is noise.",
}


def render(name: str, results: Sequence[BoundsResult]) -> str:
    """The HTML page for the results of the learner called `name`."""
    sections = [_sweep_section(sweep) for sweep in figures.sweeps(results)]
    alone = len(results) == 1
    sections += [Section(result.title, list(_blocks(result, alone))) for result in results]
    terms = Table([], [[term, text] for term, text in _KINDS.items()], text_columns=(0, 1))
    origin = f"Parentheses hold 95% intervals. Seed {results[0].seed}, studyrun {__version__}."
    sections.append(Section("How to read this", [_NO_SUBSTITUTE, terms, origin]))
    if name == STABILITY:
        return render_page(_STABILITY_TITLE, _STABILITY_INTRO, sections)
    intro = (
        f"{results[0].conclusion} {results[0].reason}"
        if alone
        else "Each quoted bound is a 95% upper confidence limit on the expected gap, by itself."
    )
    if any(result.warnings for result in results):
        intro += " Read the warnings below first."
    return render_page(f"Generalization bounds for {name}", intro, sections)


def _sweep_section(sweep: Sweep) -> Section:
    families = figures.families(sweep.results)
    rows = [
        [
            format_value(position),
            with_interval(result.gap, 3),
            rounded_up(result.quoted),
            *(_brief(result, family) for family in families),
        ]
        for position, result in zip(sweep.positions, sweep.results, strict=True)
    ]
    caption = "Each bound in its first form. Where there is a dash, the notes below say why."
    table = Table([sweep.axis, "measured gap", "quoted", *families], rows, caption, stressed=2)
    return Section(sweep.title, [_trend(sweep), figures.against(sweep), table])


def _brief(result: BoundsResult, family: str) -> str:
    bound = result.get(family)
    return "–" if bound is None or bound.value is None else format_number(bound.value)


def _trend(sweep: Sweep) -> str:
    first, last = sweep.results[0], sweep.results[-1]
    changes = [
        f"{family} from {_brief(first, family)} to {_brief(last, family)}"
        for family in figures.families(sweep.results)
        if "–" not in (_brief(first, family), _brief(last, family))
    ]
    positions = f"{format_value(sweep.positions[0])} to {format_value(sweep.positions[-1])}"
    return (
        f"As {sweep.axis} goes from {positions}, the measured gap goes from "
        f"{format_number(first.gap.value)} to {format_number(last.gap.value)}, and the quoted "
        f"bound from {rounded_up(first.quoted)} to {rounded_up(last.quoted)}. The bounds that "
        f"have a number at both ends: {'; '.join(changes) or 'none'}."
    )


def _blocks(result: BoundsResult, alone: bool) -> Iterator[Block]:
    """A result that is not `alone` on its page has no figure, and its tables are folded."""
    if not alone:
        yield f"{result.conclusion} {result.reason}"
    yield from [*result.caveats, result.description]
    if alone:
        yield figures.side_by_side(result)
    rows = [
        [each.family, *value_and_floor(each), each.kind, each.form or "–", each.assumption or "–"]
        for each in result.bounds
    ]
    columns = ["bound", "value", "floor", "kind", "form", "assumes that"]
    yield Table(columns, rows, text_columns=(0, 3, 4, 5), folded="" if alone else "Every bound")
    rows = [
        [bound.family, information.quantity, *value_and_floor(information), information.method]
        for bound in result.bounds
        if bound.name == bound.family and (information := bound.information)
    ]
    columns = ["bound", "information", "nats", "floor", "method"]
    folded = "" if alone else "The information behind each"
    yield Table(columns, rows, text_columns=(0, 1, 4), folded=folded)
    yield Table([], result.notes, text_columns=(0, 1), folded="" if alone else "Notes")
