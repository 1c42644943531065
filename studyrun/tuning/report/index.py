"""The page that says which estimator to use. Each number is read from a published study.

The shipped studies `auto`, `wide` and `guidelines` each have a section that is written for them.
Any other study gets a table of its guidelines.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes

from studyrun.errors import UsageError
from studyrun.outputs import require_replaceable, require_writable, save
from studyrun.reporting.blocks import (
    Block,
    Bullets,
    Page,
    Picture,
    Section,
    Table,
    Text,
    code,
    link,
    strong,
)
from studyrun.reporting.drawing import GREY, figure, series
from studyrun.reporting.markdown import README, markdown_files
from studyrun.reporting.numbers import (
    Interval,
    counted,
    format_number,
    format_span,
    format_value,
    listing,
    with_interval,
)
from studyrun.tuning.advice.published import findings_in, read_guidelines
from studyrun.tuning.analysis import ranges
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.budget import WANTED_ERRORS, WantedError
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.confirmation import Confirmation, Confirmed
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile, JudgedClaim
from studyrun.tuning.analysis.knobs import can_drift, has_clip_and_penalty, knob_tests, matters
from studyrun.tuning.wording import describe_cell, knob_name, recipe_title, variant_title

_FIGURE = "errors.svg"
_KNOBS = ("variant", "clip", "penalty", "batch_fraction", "contexts")  # that `guidelines` searches
_BASELINE_TITLES = {"paper": "paper MINE", "ksg": "KSG", "cca": "Gaussian formula"}
_WANTED_ERROR = 0.1
# For each shipped study with a section: its task, and the settings that its confirmation varies.
_FEATURED = {
    "auto": ("catalogue", {"case"}),
    "wide": ("gaussian-mean", {"n", "noise"}),
    "guidelines": ("gaussian-mean", {"noise"}),
}
_BOUNDS = link(t"{code('studyrun bounds')}", "../docs/learners.md")
_TERMS = {
    "MI, ISMI, CMI": "The mutual information of a learner's output W with its training set; with "
    "one point of it (individual-sample MI); and, given N pairs of points, with which of each pair "
    "it saw (conditional MI)",
    "N, M": "The size of that training set, and the samples that one estimate may use",
    "Error": "A root mean square, as a share of the truth, so answering 0 scores 100%. Its square "
    "is the nMSE. Over several truths, the geometric mean",
    "(a to b)": "A 95% interval",
    "Floor": "The least error that a general estimator can have as M grows",
    "paper": "MINE as Viana et al. ran it",
}


def write_index(folder: Path) -> Path:
    """Write README.md in a folder, from whichever studies are published there. Returns its path."""
    require_writable([folder], "folder")
    require_replaceable([folder / README, folder / _FIGURE], "folder")
    studies = {name: read_guidelines(path) for name, path in findings_in(folder).items()}
    if not studies:
        raise UsageError(f"{folder} holds no published study. `studyrun publish` writes one there")
    for name, content in markdown_files(index_page(studies), "index", _FIGURE).items():
        save(folder / name, content)
    return folder / README


def index_page(studies: Mapping[str, GuidelinesFile]) -> Page:
    """Build the "Which estimator to use" page from published studies, keyed by folder name."""
    featured = {
        name: study.guidelines for name, study in studies.items() if _is_featured(name, study)
    }
    auto, wide, tuned = (featured.get(name, []) for name in _FEATURED)
    lead: list[Block] = [Bullets(list(_advice(auto, wide)))]
    lead.append(Table(["Term", "Meaning"], [*map(list, _TERMS.items())], text_columns=(0, 1)))
    if featured:
        lead.append(t"{link('Reading a report', '../docs/method.md')} has the whole method.")
    sections = [_any_data(guideline) for guideline in auto]
    if wide:
        sections.append(_learners(wide))
    if tuned:
        sections.append(_variants(tuned))
    if auto or wide:
        sections.append(_samples(auto, wide))
    if wide:
        sections.append(_failures(wide))
    for name, study in studies.items():
        if name not in featured and (study.recommendations or study.without_guideline):
            sections.append(_any_study(name, study))
        if study.claims:
            sections.append(_claims(name, study.claims))
    return Page("Which estimator to use", lead, [*sections, _studies(studies, bool(featured))])


def _is_featured(name: str, study: GuidelinesFile) -> bool:
    """Whether it has all that its section speaks of. A user's study may only share the name."""

    def fits(guideline: Guideline) -> bool:
        found, settings = guideline.confirmation, guideline.settings
        follow_up = guideline.proposals if name == "guidelines" else found.budget
        same_cells = (settings["task"], set(guideline.unseen)) == _FEATURED.get(name)
        return same_cells and "samples" in settings and len(found.plain) == 2 and bool(follow_up)

    return (
        bool(study.guidelines) and not study.without_guideline and all(map(fits, study.guidelines))
    )


def _advice(auto: Sequence[Guideline], wide: Sequence[Guideline]) -> Iterator[Text]:
    if auto:
        yield (
            t"{strong(t'On your own data, use {code("auto")}')}, which is the default of "
            t"{code('studyrun estimate')}."
        )
    if wide:
        yield (
            t"{strong('Where the dependence is known to be Gaussian, use the Gaussian formula')} "
            t"({code('--recipe cca')}). The table for a learner, below, shows how near it comes to "
            t"the best network."
        )
        command = code("studyrun advise --quantity cmi --n 20 --samples 10000")
        yield (
            t"{strong('For CMI on a task that can be sampled')}, {command} writes the best recipe "
            t"for {code('studyrun measure')}."
        )
        yield (
            t"{strong(t"To bound your own learner's gap, use {_BOUNDS}.")} It quotes a bound on "
            t"the losses, and estimates CMI only for small models."
        )


def _any_data(auto: Guideline) -> Section:
    def worst(cells: Iterable[CellResult]) -> str:
        return _error(max(cell.accuracy.nmse for cell in cells))

    rows = [
        [title, _error_with_interval(result.nmse), worst(result.cells)]
        for title, result in _compared(auto, recipe_title(auto.recipe)).items()
    ]
    distributions = link("distributions", "../studyrun/tasks/catalogue.py")
    blocks: list[Block] = [
        t"On {len(auto.unseen['case'])} {distributions} that {code('auto')} was not tuned on, at "
        t"M = {auto.settings['samples']:,}:",
        Table(["estimator", "typical error", "on the worst one"], rows),
        f"On the hardest of the {len(auto.searched['case'])} that it was tuned on, its error is "
        f"{worst(auto.best_searched.seen_cells)}.",
    ]
    return Section("Your own data", blocks)


def _learners(wide: Sequence[Guideline]) -> Section:
    def row(guideline: Guideline) -> list[str]:
        recipe, cells = guideline.recipe, _by_n(guideline.recommended)
        words = recipe_title(recipe)
        if "critic" in recipe:
            words += f", {recipe['critic']} critic"
        errors = [_error(cells[n].accuracy.nmse) if n in cells else "–" for n in _sizes(wide)]
        ratios = guideline.times_floor, _formula_over_finalist(guideline.confirmation)
        return [*_subject(guideline), words, *errors, *map(with_interval, ratios)]

    sizes = (f"N = {n}" for n in _sizes(wide))
    columns = ["quantity", "M", "recipe", *sizes, "its MSE / floor", "Gaussian formula's MSE / its"]
    replicates = wide[0].confirmation.replicates
    precision = 1.96 / math.sqrt(2 * replicates)  # of a root mean square of Gaussian errors, at 95%
    blocks: list[Block] = [
        _errors_picture(_at_largest_m(wide)),
        f"These are errors for the Gaussian mean at σ_ε = {wide[0].unseen['noise'][0]:g}, at sizes "
        f"and a noise that the search never saw. Each rests on {replicates} replicates, so it is "
        f"good to about ±{format_number(100 * precision)}% of itself.",
        Table(columns, list(map(row, wide)), text_columns=(0, 2)),
        t"Each recipe has {link('many more settings', f'wide/{README}')}, which "
        t"{code('studyrun advise')} writes as a file, and its read-out is no bound. These critics "
        t"start from a Gaussian fit, which suits this task. On other data they can fall far short.",
    ]
    blocks += [
        f"{' at M = '.join(_subject(guideline))} scores under the floor, so expect more error "
        "there than these replicates had."
        for guideline in wide
        if guideline.times_floor.high < 1
    ]
    return Section("A learner's MI, ISMI and CMI", blocks)


def _errors_picture(guidelines: Sequence[Guideline]) -> Picture:
    def draw(panels: list[Axes]) -> None:
        for axes, guideline in zip(panels, guidelines, strict=True):
            axes.set(xscale="log", yscale="log", xlabel="N, the size of the training set")
            axes.set_title("{} from M = {} samples".format(*_subject(guideline)))
            for index, (title, result) in enumerate(_compared(guideline).items()):
                cells = _by_n(result)
                errors = [100 * cell.accuracy.nmse**0.5 for cell in cells.values()]
                axes.plot(list(cells), errors, label=title, **series(index))
            floors = [100 * cell.accuracy.floor_nmse**0.5 for cell in cells.values()]
            axes.plot(list(cells), floors, color=GREY, ls="--", label="floor")
        panels[0].set_ylabel("error, % of the truth")

    caption = "Error against N for each quantity, for the recommended recipe and three others."
    return figure(draw, caption, len(guidelines), row_inches=2.6, sharex=True, sharey=True)


def _variants(tuned: Sequence[Guideline]) -> Section:
    def tally(ratio_of: Callable[[Confirmation], Interval]) -> str:
        """For example "better in 3 (MI 1, CMI 2) and worse in 0"."""
        parts = []
        for verdict in "better", "worse":
            judged = (g for g in tuned if g.confirmation.judge(ratio_of(g.confirmation)) == verdict)
            found = Counter(_subject(guideline)[0] for guideline in judged)
            each = ", ".join(f"{quantity} {count}" for quantity, count in found.items())
            parts.append(f"{verdict} in {found.total()} ({each})" if found else f"{verdict} in 0")
        return listing(parts)

    def row(guideline: Guideline) -> list[str]:
        found, settings = guideline.confirmation, guideline.settings
        ratios = found.finalist.ratio_to_paper, found.finalist.ratio_to_honest_paper
        return [
            *_subject(guideline),
            *map(format_value, (settings["n"], found.proposals)),
            in_short(guideline.recommended, settings["samples"]),
            *map(_error_with_interval, (guideline.nmse, found.paper.nmse)),
            *(found.judge(ratio).replace("not distinguishable", "tie") for ratio in ratios),
        ]

    groups = defaultdict(list)
    for guideline in tuned:
        groups[_subject(guideline)].append(guideline)
    rows = [row(guideline) for group in groups.values() for guideline in group]
    columns = ["quantity", "M", "N", "proposals", "use", "error", "paper's"]
    columns += ["winner against paper", "against untuned"]
    noises = sorted({noise for guideline in tuned for noise in guideline.unseen["noise"]})
    paper = code("paper")
    tallies: list[Text] = [
        t"Against {paper}, the winner was shown to be "
        t"{tally(lambda c: c.finalist.ratio_to_paper)}.",
        "Against “untuned”, the paper's knob values under the search's own protocol, it was "
        f"{tally(lambda c: c.finalist.ratio_to_honest_paper)}. This isolates tuning, while the "
        "line above includes the change of protocol.",
        f"Against the winner, the Gaussian formula was {tally(_formula_over_finalist)}.",
    ]
    blocks: list[Block] = [
        "This search keeps the paper's network. It varies only the variant, the clip τ, the "
        "penalty λ, the batch as a fraction of M and, for CMI, how M splits into M₀ supersamples "
        f"of L masks. Of its {len(tuned)} regimes:",
        Bullets(tallies),
        t"That protocol reports on rows that neither trained nor stopped the critic. {paper} "
        t"reports on the rows that stop it, which pushes its estimate up and can hide a shortfall, "
        t"so a tie, where no difference is shown, goes to the searched recipe. The errors here are "
        t"at σ_ε = {listing(list(map(format_value, noises)))}, and do not compare with those of "
        t"other studies. They rest on only {tuned[0].confirmation.replicates} replicates a truth, "
        t"and with so few, {link('intervals run short', '../docs/method.md#intervals')}.",
        Table(columns, rows, text_columns=(0, 4, 7, 8), folded="The guideline at each N and M"),
    ]
    return Section("MINE's own variants and knobs", [*blocks, *_knobs(groups), _drift(tuned)])


def _knobs(groups: Mapping[tuple[str, str], Sequence[Guideline]]) -> list[Block]:
    rows = []
    for subject, guidelines in groups.items():
        searches = [guideline.proposals for guideline in guidelines]
        if sum(map(len, searches)) >= ranges.FEWEST_PROPOSALS:
            levels = ranges.knob_levels(searches, _KNOBS)
            tests = knob_tests(searches, [knob for knob in _KNOBS if len(levels[knob]) > 1])
            found = {
                k: _good(levels[k]) if matters(p) else "not shown" for k, (_, p) in tests.items()
            }
            rows.append([*subject, *(found.get(knob, "–") for knob in _KNOBS)])
    columns = ["quantity", "M", *map(knob_name, _KNOBS)]
    return [
        "Where a knob is shown to matter, this table gives the values that are not shown to be "
        "worse than another. In square brackets is how much the worst of the rest multiplies the "
        "MSE.",
        Table(columns, rows, text_columns=(0, *range(2, len(columns)))),
        t"“Not shown” is not “no effect”. A row pools the searches over N, and needs "
        t"{ranges.FEWEST_PROPOSALS} proposals. Their scores are not confirmed. Each row is "
        t"{link('its own test at 5%', '../docs/method.md#the-knobs')}, and proposals share their "
        t"few replicates, so an idle knob may seem to matter in one row in 20, or more.",
    ]


def _good(levels: Sequence[ranges.KnobLevel]) -> str:
    if not (worse := [level for level in levels if level.shown_worse]):
        return "matters, but no range is shown"
    cost = f"[{format_number(max(level.times_best for level in worse))}×]"
    if isinstance(worse[0].low, str):
        good = [level for level in levels if not level.shown_worse]
        lead, named = ("", good) if len(good) <= len(worse) else ("all but ", worse)
        return f"{lead}{listing([variant_title(level.low) for level in named])} {cost}"
    runs = [list(run) for bad, run in groupby(levels, lambda level: level.shown_worse) if not bad]
    spans = ([format_value(float(f"{end:.2g}")) for end in (r[0].low, r[-1].high)] for r in runs)
    return f"{' or '.join(map(' to '.join, spans))} {cost}"


def _drift(tuned: Sequence[Guideline]) -> Text:
    far_off: dict[bool, list[bool]] = {True: [], False: []}  # by whether the recipe can drift
    for recipe, far in ranges.far_off([guideline.proposals for guideline in tuned]):
        if has_clip_and_penalty(recipe):
            far_off[can_drift(recipe)].append(far)
    under, above = (f"{sum(flags)} of {len(flags)}" for flags in far_off.values())
    return (
        t"{strong('With SMILE+ReMINE, keep λτ above ½.')} Under that, its estimate "
        t"{link('can drift upwards', '../docs/estimators.md#variants')} whatever the data. There, "
        t"{under} proposals had {ranges.FURTHEST} times their regime's median MSE or more, against "
        t"{above} above it."
    )


def _samples(auto: Sequence[Guideline], wide: Sequence[Guideline]) -> Section:
    def needed(*by_m: WantedError) -> str:
        """By the recipe of the smallest M whose runs reach that error."""
        reached = (wanted for wanted in by_m if wanted.needed.basis in ("at most", "about"))
        return str(next(reached, by_m[-1]).needed)

    def at_the_floor(guideline: Guideline) -> list[str]:
        cells, samples = _by_n(guideline.confirmation.paper), guideline.settings["samples"]
        floors = (cells[n].accuracy.floor_nmse if n in cells else math.nan for n in _sizes(wide))
        return [
            _subject(guideline)[0],
            *(format_number(f * samples / _WANTED_ERROR**2) for f in floors),
        ]

    budgets = defaultdict(list)
    for guideline in (*auto, *_by_m(wide)):
        name = _subject(guideline)[0] if "n" in guideline.unseen else "auto, on those distributions"
        if budget := guideline.confirmation.budget:
            budgets[name].append(budget.wanted)
    rows = [[name, *map(needed, *by_m, strict=True)] for name, by_m in budgets.items()]
    blocks: list[Block] = [
        Table(["M for an error of", *(f"{error:.0%}" for error in WANTED_ERRORS)], rows),
        "No entry is under what the floor needs. “At most” marks the smallest M that was run. "
        "“Perhaps” lies past the largest, and carries on the fall that was last seen. “At least” "
        "means that no fall was seen that would get there.",
    ]
    if wide:
        columns = ["quantity", *(f"N = {n}" for n in _sizes(wide))]
        blocks += [
            "The rows for a learner are geometric means over N, of its table's recipes run "
            "unchanged at other M. Each entry is of the recipe found at the smaller M, unless its "
            "runs never reached that error. At each N, even the floor needs this many samples for "
            f"an error of {_WANTED_ERROR:.0%}:",
            Table(columns, list(map(at_the_floor, _at_largest_m(wide)))),
        ]
    return Section("How many samples", blocks)


def _failures(wide: Sequence[Guideline]) -> Section:
    cases = [
        t"{strong('Near log M nats.')} M samples cannot show much more information than that, "
        t"whatever the estimator. A deterministic learner's MI is infinite, so any finite estimate "
        t"of it is wrong.",
        t"{strong('With too few samples for a small truth.')} At a hundredth of the M in the table "
        t"above, even the floor is no better than answering 0.",
        t"{strong('In a generalization bound.')} An estimate that falls short makes the bound look "
        t"tighter, and it then certifies nothing. {_BOUNDS} says which bounds can be quoted.",
        t"{strong('When it is small, and has not been checked against a known truth.')} An "
        t"estimator that has learned nothing answers about 0, with no sign of failure. This share "
        t"of estimates was under half the truth:",
    ]
    rows = [
        [*_subject(g), *(f"{r.accuracy.underfit_share:.0%}" for r in _compared(g).values())]
        for g in wide
    ]
    table = Table(["quantity", "M", *_compared(wide[0])], rows)
    return Section("When to trust no estimate", [Bullets(cases), table])


def _any_study(name: str, study: GuidelinesFile) -> Section:
    rows = [
        [
            g.regime,
            describe_cell(g.settings),
            in_short(g.recommended, g.settings.get("samples")),
            *map(_error_with_interval, (g.nmse, g.confirmation.paper.nmse)),
        ]
        for g in study.guidelines
    ]
    rows += [[g.regime, describe_cell(g.settings), g.advice, "–", "–"] for g in study.lower_bounds]
    rows += [[regime, "", why, "–", "–"] for regime, why in study.without_guideline.items()]
    table = Table(["regime", "on", "use", "error", "paper's"], rows, text_columns=(0, 1, 2))
    caveats = t"Read the caveats on {link('its page', f'{name}/{README}')} before following these."
    return Section(f"The study {name}", [table, caveats])


def _claims(name: str, claims: Sequence[JudgedClaim]) -> Section:
    def table(verdict: str, folded: str = "") -> Table:
        rows = [
            [claim.claim, f"{claim.statistic}: {with_interval(claim.value, 3)}", claim.holds_if]
            for claim in claims
            if claim.verdict == verdict
        ]
        return Table(["claim", "measured", "holds if"], rows, text_columns=(0, 1), folded=folded)

    counts = Counter(claim.verdict for claim in claims)
    blocks: list[Block] = [
        t"Of {len(claims)} claims of Viana et al., {counts['holds']} hold, {counts['fails']} fail "
        t"and {counts['undecided']} are undecided on {link('this grid', f'{name}/{README}')}. The "
        t"paper gives no tolerances, so the regions are this project's reading. All are tested "
        t"under the paper's own protocol. M_crit is the M at which half of the estimates are under "
        t"half the truth. These fail:",
        table("fails"),
        table("undecided", "The undecided claims"),
        table("holds", "The claims that hold"),
    ]
    return Section("The paper's claims", blocks)


def _studies(studies: Mapping[str, GuidelinesFile], shipped: bool) -> Section:
    def budget(study: GuidelinesFile) -> str:
        parts = []
        if found := [guideline.confirmation for guideline in study.guidelines]:
            counts = [confirmation.proposals for confirmation in found]
            proposals = " to ".join(map(format_value, sorted({min(counts), max(counts)})))
            parts.append(
                f"{counted(len(found), 'regime')} of {proposals} proposals, confirmed on "
                f"{found[0].replicates} replicates a cell"
            )
        if rows := sum(map(len, study.grids.values())):
            parts.append(f"{rows} cells of fixed recipes")
        versions = listing(sorted({launch["studyrun"] for launch in study.software}))
        return "; ".join(
            filter(None, [listing(parts), f"seed {study.seed}", f"studyrun {versions}"])
        )

    words = (
        t"Each page ends with its command, seed, budget and hardware. Its seconds were measured "
        t"beside other work, so they are rough. A search need not reach the same winner twice."
    )
    if shipped:
        words += (
            t" {code('make findings')} loads the shipped studies into MLflow, and "
            t"{code('make dashboards')} runs them again."
        )
    if outdated := [name for name, study in studies.items() if _overpromises(study)]:
        words += (
            t" The “How many samples” tables of {listing(outdated)} are from before 0.5.0, and "
            t"can promise too much. {code('studyrun advise')} and this page work them out afresh."
        )
    items = [
        t"{link(name, f'{name}/{README}')}: {budget(study)}" for name, study in studies.items()
    ]
    return Section("The studies", [words, Bullets(items)])


def _overpromises(study: GuidelinesFile) -> bool:
    """Whether it has sample budgets, and was last run by a release before 0.5.0."""
    old = all(re.match(r"0\.[1-4]\.", launch["studyrun"]) for launch in study.software)
    return old and any(guideline.confirmation.budget for guideline in study.guidelines)


def _error(nmse: float) -> str:
    """Root-mean-square, as a share of the truth."""
    return f"{format_number(100 * math.sqrt(nmse))}%"


def _error_with_interval(nmse: Interval) -> str:
    percent = Interval(*(100 * math.sqrt(end) for end in (nmse.value, nmse.low, nmse.high)))
    return f"{_error(nmse.value)} ({format_span(percent)})"


def _formula_over_finalist(found: Confirmation) -> Interval:
    return next(plain.ratio_to_finalist for plain in found.plain if plain.result.label == "cca")


def _compared(guideline: Guideline, title: str = "recommended") -> dict[str, Confirmed]:
    """The recommended recipe's results, then the baselines', by title."""
    found = guideline.confirmation
    baselines = [found.paper, *(plain.result for plain in found.plain)]
    return {title: guideline.recommended} | {_BASELINE_TITLES[r.label]: r for r in baselines}


def _subject(guideline: Guideline) -> tuple[str, str]:
    """Its quantity and its M."""
    return guideline.settings["quantity"].upper(), format_value(guideline.settings["samples"])


def _sizes(guidelines: Sequence[Guideline]) -> list[int]:
    return sorted({n for guideline in guidelines for n in guideline.unseen["n"]})


def _by_n(result: Confirmed) -> dict[int, CellResult]:
    return {cell.cell["n"]: cell for cell in result.cells}


def _by_m(guidelines: Sequence[Guideline]) -> list[Guideline]:
    return sorted(guidelines, key=lambda guideline: guideline.settings["samples"])


def _at_largest_m(guidelines: Sequence[Guideline]) -> list[Guideline]:
    """One for each quantity."""
    return list({g.settings["quantity"]: g for g in _by_m(guidelines)}.values())
