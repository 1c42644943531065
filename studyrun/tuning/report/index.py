"""The page that says which estimator to use. Each number is read from a published study."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from studyrun.errors import UsageError
from studyrun.outputs import require_replaceable, require_writable, save
from studyrun.reporting.blocks import Picture, Table
from studyrun.reporting.drawing import GREY, figure, series
from studyrun.reporting.html_page import templates
from studyrun.reporting.numbers import (
    Interval,
    counted,
    format_number,
    format_span,
    format_value,
    listing,
    with_interval,
)
from studyrun.tuning.advice.published import findings_in, opened, recommended, wanted_errors
from studyrun.tuning.analysis import ranges
from studyrun.tuning.analysis.budget import WANTED_ERRORS, Wanted
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.guideline import Verdict, judge
from studyrun.tuning.analysis.knobs import can_drift, has_clip_and_penalty
from studyrun.tuning.report.markdown import PAGE, as_markdown
from studyrun.tuning.wording import knob_name, samples_needed, variant_title

Entry = Mapping[str, Any]  # of guidelines.json

FIGURE = "errors.svg"
_STUDIES = ("auto", "wide", "guidelines", "paper")
_MARK = "<!-- Written by `studyrun index`. -->"
_KNOBS = ("variant", "clip", "penalty", "batch_fraction", "contexts")
_RIVALS = {"paper": "paper MINE", "ksg": "KSG", "cca": "Gaussian formula"}
_WANTED_ERROR = 0.1


def write_index(folder: Path) -> Path:
    page, studies = folder / PAGE, {}
    require_writable([folder], "folder")
    require_replaceable([page, folder / FIGURE], "folder")
    for name, path in findings_in(folder).items():
        with opened(path) as table:
            studies[name] = table
    for name in _STUDIES:
        if name not in studies or studies[name]["without_guideline"]:
            raise UsageError(f"{folder} lacks a finished {name}. Run it, then publish it there")

    [auto], wide, tuned = (studies[name]["guidelines"] for name in _STUDIES[:3])
    claims = studies["paper"]["claims"]
    pages = templates()
    pages.filters |= {"plain": format_value, "percent": _percent, "markdown": as_markdown}
    text = pages.get_template("index.md").render(
        auto=auto,
        wide=wide,
        tuned=tuned,
        figure=FIGURE,
        noises=listing(
            [format_value(n) for n in sorted({n for e in tuned for n in e["unseen"]["noise"]})]
        ),
        any_data=_any_data(auto),
        learners=_learners(wide),
        variants=_variants(tuned),
        knobs=_knobs(tuned),
        drift=_drift(tuned),
        furthest=ranges.FURTHEST,
        fewest_proposals=ranges.FEWEST_PROPOSALS,
        samples=_samples(auto, wide),
        samples_by_n=_samples_by_n(wide),
        wanted_error=_WANTED_ERROR,
        seen_failing=_seen_failing(wide),
        claims={verdict: _claims(claims, verdict) for verdict in ("fails", "undecided", "holds")},
        against_paper=_tally(tuned, partial(_verdict, "paper")),
        against_honest_paper=_tally(tuned, partial(_verdict, "honest_paper")),
        formula_against_winner=_tally(tuned, _verdict_on_the_formula),
        lucky=[" at M = ".join(_subject(own)) for own in wide if own["times_floor"]["high"] < 1],
        worst_searched=_worst(auto["confirmation"]["finalist"]["seen_cells"]),
        studies=_studies(studies),
    )
    save(folder / FIGURE, _errors_picture(wide).svg)
    save(page, f"{_MARK}\n{text}\n")
    return page


def _percent(share: float) -> str:
    return f"{format_number(100 * share)}%"


def _error(result: Entry) -> str:
    """Root-mean-square, as a share of the truth."""
    return _percent(math.sqrt(result["accuracy"]["nmse"]))


def _worst(cells: Sequence[Entry]) -> str:
    return _error(max(cells, key=lambda cell: cell["accuracy"]["nmse"]))


def _verdict(baseline: str, entry: Entry) -> Verdict:
    found = entry["confirmation"]
    return judge(Interval(**found["finalist"][f"ratio_to_{baseline}"]), found["replicates"])


def _formula_over_finalist(entry: Entry) -> Interval:
    [formula] = (own for own in entry["confirmation"]["plain"] if own["result"]["label"] == "cca")
    return Interval(**formula["ratio_to_finalist"])


def _verdict_on_the_formula(entry: Entry) -> Verdict:
    return judge(_formula_over_finalist(entry), entry["confirmation"]["replicates"])


def _tally(tuned: Sequence[Entry], verdict_on: Callable[[Entry], Verdict]) -> str:
    """For example "better in 3 (MI 1, CMI 2) and worse in 0"."""

    def count(verdict: str) -> str:
        found = Counter(_subject(own)[0] for own in tuned if verdict_on(own) == verdict)
        parts = ", ".join(f"{quantity} {number}" for quantity, number in found.items())
        return f"{verdict} in {found.total()}" + f" ({parts})" * bool(found)

    return f"{count('better')} and {count('worse')}"


def _error_with_interval(nmse: Entry) -> str:
    percent = Interval(*(100 * math.sqrt(nmse[end]) for end in ("value", "low", "high")))
    return f"{format_number(percent.value)}% ({format_span(percent)})"


def _compared(entry: Entry) -> dict[str, Entry]:
    """The recommended recipe's results, then its rivals', by title."""
    found = entry["confirmation"]
    rivals = [found["paper"], *(own["result"] for own in found["plain"])]
    return {"recommended": recommended(entry)} | {_RIVALS[own["label"]]: own for own in rivals}


def _subject(entry: Entry) -> list[str]:
    return [entry["settings"]["quantity"].upper(), format_value(entry["settings"]["samples"])]


def _sizes(entries: Sequence[Entry]) -> list[int]:
    return sorted({n for entry in entries for n in entry["unseen"]["n"]})


def _by_n(result: Entry) -> dict[int, Entry]:
    return {own["cell"]["n"]: own for own in result["cells"]}


def _any_data(auto: Entry) -> Table:
    rows = [
        [
            "auto" if title == "recommended" else title,
            _error_with_interval(own["nmse"]),
            _worst(own["cells"]),
        ]
        for title, own in _compared(auto).items()
    ]
    return Table(["estimator", "typical error", "on the worst one"], rows)


def _learners(wide: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        recipe, cells = entry["recipe"], _by_n(recommended(entry))
        words = f"{variant_title(recipe['variant'])}, {recipe['critic']} critic"
        errors = [_error(cells[n]) if n in cells else "–" for n in _sizes(wide)]
        floor = with_interval(Interval(**entry["times_floor"]))
        formula = with_interval(_formula_over_finalist(entry))
        return [*_subject(entry), words, *errors, floor, formula]

    sizes = (f"N = {n}" for n in _sizes(wide))
    columns = ["quantity", "M", "recipe", *sizes, "its MSE / floor", "Gaussian formula's MSE / its"]
    return Table(columns, list(map(row, wide)), text_columns=(0, 2))


def _errors_picture(wide: Sequence[Entry]) -> Picture:
    entries = _largest_m(wide)

    def draw(panels: list[Axes]) -> None:
        for axes, entry in zip(panels, entries, strict=True):
            axes.set(xscale="log", yscale="log", xlabel="N, the size of the training set")
            axes.set_title("{} from M = {} samples".format(*_subject(entry)))
            for index, (title, own) in enumerate(_compared(entry).items()):
                cells = _by_n(own)
                errors = [100 * cell["accuracy"]["nmse"] ** 0.5 for cell in cells.values()]
                axes.plot(list(cells), errors, label=title, **series(index))
            floors = [100 * cell["accuracy"]["floor_nmse"] ** 0.5 for cell in cells.values()]
            axes.plot(list(cells), floors, color=GREY, ls="--", label="floor")
        panels[0].set_ylabel("error, % of the truth")

    return figure(draw, "", len(entries), row_inches=2.6, sharex=True, sharey=True)


def _variants(tuned: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        found, settings = entry["confirmation"], entry["settings"]
        floors = [own["accuracy"]["floor_nmse"] for own in found["paper"]["cells"]]
        words = in_short(entry["recipe"], settings["samples"], Interval(**entry["nmse"]), floors)
        errors = (_error_with_interval(own) for own in (entry["nmse"], found["paper"]["nmse"]))
        sizes = map(format_value, (settings["n"], found["proposals"]))
        verdicts = (_verdict(baseline, entry) for baseline in ("paper", "honest_paper"))
        ties = (verdict.replace("not distinguishable", "tie") for verdict in verdicts)
        return [*_subject(entry), *sizes, words, *errors, *ties]

    columns = ["quantity", "M", "N", "proposals", "use", "error", "paper's"]
    columns += ["winner against paper", "against untuned"]
    rows = [row(entry) for own in _by_quantity_and_m(tuned) for entry in own]
    return Table(columns, rows, text_columns=(0, 4, 7, 8), folded="The guideline at each N and M")


def _by_quantity_and_m(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    for subject in dict.fromkeys(tuple(_subject(entry)) for entry in entries):
        yield [entry for entry in entries if tuple(_subject(entry)) == subject]


def _knobs(tuned: Sequence[Entry]) -> Table:
    def row(entries: Sequence[Entry]) -> list[str]:
        found = ranges.knob_levels([entry["proposals"] for entry in entries], _KNOBS)
        return [*_subject(entries[0]), *map(_good, found.values())]

    columns = ["quantity", "M", *map(knob_name, _KNOBS)]
    rows = [
        row(entries)
        for entries in _by_quantity_and_m(tuned)
        if sum(len(entry["proposals"]) for entry in entries) >= ranges.FEWEST_PROPOSALS
    ]
    return Table(columns, rows, text_columns=(0, *range(2, len(columns))))


def _drift(tuned: Sequence[Entry]) -> dict[bool, str]:
    """How many of SMILE+ReMINE's proposals were far off, by whether they can drift."""
    found: dict[bool, list[bool]] = {True: [], False: []}
    for recipe, far in ranges.far_off([entry["proposals"] for entry in tuned]):
        if has_clip_and_penalty(recipe):
            found[can_drift(recipe)].append(far)
    return {drifts: f"{sum(own)} of {len(own)}" for drifts, own in found.items()}


def _good(levels: Sequence[ranges.Level]) -> str:
    worse = [level for level in levels if level.shown_worse]
    if not worse:
        return "not shown" if len(levels) > 1 else "–"
    cost = f"[{format_number(max(level.times_best for level in worse))}×]"
    if isinstance(worse[0].low, str):
        good = [level for level in levels if not level.shown_worse]
        lead, named = ("", good) if len(good) <= len(worse) else ("all but ", worse)
        return f"{lead}{listing([variant_title(level.low) for level in named])} {cost}"
    spans: list[list[float]] = []
    for before, level in zip([None, *levels], levels, strict=False):
        if not level.shown_worse:
            joined = before is not None and not before.shown_worse
            spans.append([spans.pop()[0] if joined else level.low, level.high])
    ends = (" to ".join(format_value(float(f"{end:.2g}")) for end in own) for own in spans)
    return f"{' or '.join(ends)} {cost}"


def _by_m(entries: Sequence[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry["settings"]["samples"])


def _largest_m(wide: Sequence[Entry]) -> list[Entry]:
    return list({entry["settings"]["quantity"]: entry for entry in _by_m(wide)}.values())


def _samples(auto: Entry, wide: Sequence[Entry]) -> Table:
    def needed(*by_m: Wanted) -> str:
        """By the recipe of the smallest M whose runs reach that error."""
        reached = (wanted for wanted in by_m if wanted.needed.basis in ("at most", "about"))
        found = next(reached, by_m[-1]).needed
        return samples_needed(found.basis, found.samples)

    budgets = defaultdict(list, {"auto, on those distributions": [_wanted(auto)]})
    for entry in _by_m(wide):
        budgets[_subject(entry)[0]].append(_wanted(entry))
    rows = [[name, *map(needed, *by_m, strict=True)] for name, by_m in budgets.items()]
    return Table(["M for an error of", *(f"{error:.0%}" for error in WANTED_ERRORS)], rows)


def _wanted(entry: Entry) -> list[Wanted]:
    return wanted_errors(entry["confirmation"]["budget"])


def _samples_by_n(wide: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        cells, samples = _by_n(entry["confirmation"]["paper"]), entry["settings"]["samples"]
        floors = {n: own["accuracy"]["floor_nmse"] * samples for n, own in cells.items()}
        needed = (format_number(floors.get(n, math.nan) / _WANTED_ERROR**2) for n in _sizes(wide))
        return [_subject(entry)[0], *needed]

    columns = ["quantity", *(f"N = {n}" for n in _sizes(wide))]
    return Table(columns, list(map(row, _largest_m(wide))))


def _seen_failing(wide: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        shares = (own["accuracy"]["underfit_share"] for own in _compared(entry).values())
        return [*_subject(entry), *(f"{share:.0%}" for share in shares)]

    return Table(["quantity", "M", *_compared(wide[0])], list(map(row, wide)))


def _claims(claims: Sequence[Entry], verdict: str) -> Table:
    def row(claim: Entry) -> list[str]:
        ends = {end: math.nan if own is None else own for end, own in claim["value"].items()}
        measured = f"{claim['statistic']}: {with_interval(Interval(**ends), 3)}"
        return [claim["claim"], measured, claim["holds_if"]]

    rows = [row(claim) for claim in claims if claim["verdict"] == verdict]
    folded = {"holds": "The claims that hold", "undecided": "The undecided claims"}.get(verdict, "")
    return Table(["claim", "measured", "holds if"], rows, text_columns=(0, 1), folded=folded)


def _studies(studies: Mapping[str, Entry]) -> dict[str, str]:
    """Each one's budget, in words."""

    def budget(table: Entry) -> str:
        parts = []
        if entries := table["guidelines"]:
            counts = [entry["confirmation"]["proposals"] for entry in entries]
            proposals = " to ".join(map(format_value, sorted({min(counts), max(counts)})))
            parts.append(
                f"{counted(len(entries), 'regime')} of {proposals} proposals, confirmed on "
                f"{entries[0]['confirmation']['replicates']} replicates a cell"
            )
        if rows := sum(map(len, table["grids"].values())):
            parts.append(f"{rows} cells of fixed recipes")
        versions = listing(sorted({own["studyrun"] for own in table["software"]}))
        return f"{listing(parts)}; seed {table['seed']}; studyrun {versions}"

    return {name: budget(table) for name, table in studies.items()}
