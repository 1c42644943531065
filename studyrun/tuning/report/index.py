"""The page that says which settings to use. Each number is read from a published study.

The shipped studies `guidelines` and `auto` each have sections that are written for them. Any other
study gets a table of its guidelines.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from studyrun.errors import UsageError
from studyrun.outputs import require_replaceable, require_writable, save
from studyrun.reporting.blocks import Block, Bullets, Page, Section, Table, Text, code, link, strong
from studyrun.reporting.markdown import README, markdown_files
from studyrun.reporting.numbers import (
    Interval,
    counted,
    format_span,
    listing,
    with_interval,
)
from studyrun.tuning.advice.published import findings_in, read_guidelines
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile, JudgedClaim
from studyrun.tuning.folder import FIGURE
from studyrun.tuning.report.answer import Answer, answer_sections
from studyrun.tuning.wording import as_percent, describe_cell, describe_error, recipe_title

_FOR_LEARNERS, _FOR_ANY_DATA = "guidelines", "auto"
_TRIAL_RUN = "quick"
_BOUNDS = link(t"{code('studyrun bounds')}", "../docs/learners.md")
_TERMS = {
    "MI, ISMI, CMI": "The mutual information of a learner's output W with its training set; with "
    "one point of it (individual-sample MI); and, given N pairs of points, with which of each pair "
    "it saw (conditional MI)",
    "N, M": "The size of that training set, and the samples that one estimate may use",
    "Variants": "SMILE clips MINE's scores at τ. ReMINE penalises their drift, with a weight λ. "
    "DEMI trains a classifier of true pairs. KSG uses nearest neighbours, and no network",
    "Cell": "A learner with its N and its noise σ_ε, and an M",
    "M₀, L": "For CMI, the M samples are M₀ supersamples (draws of the N pairs), each with L masks "
    "(choices of a point from each pair)",
    "Error": "A root mean square, as a share of the truth, so answering 0 scores 100%. Over "
    "several truths, the geometric mean",
    "(a to b)": "A 95% interval",
    "Floor": "The least error, as M grows, of any estimator that works across distributions",
    "The paper": "Viana et al. Its recipe is MINE on a network of 3 × 100 units, with a batch "
    "fraction of 0.1 and M₀ = 5. Sweeps around that network are "
    "cross-fitted, unlike that recipe",
}


def write_index(folder: Path) -> Path:
    """Write README.md in a folder, from whichever studies are published there. Returns its path."""
    require_writable([folder], "folder")
    require_replaceable([folder / README], "folder")
    studies = {name: read_guidelines(path) for name, path in findings_in(folder).items()}
    if not studies:
        raise UsageError(f"{folder} holds no published study. `studyrun publish` writes one there")
    outputs = markdown_files(index_page(studies), "index", FIGURE)
    require_replaceable([folder / name for name in outputs], "folder")
    for name, content in outputs.items():
        save(folder / name, content)
    return folder / README


def index_page(studies: Mapping[str, GuidelinesFile]) -> Page:
    """Build the "Which settings to use" page from published studies, keyed by folder name."""
    answers, auto = _answers(studies.get(_FOR_LEARNERS)), _auto(studies.get(_FOR_ANY_DATA))
    featured = {name for name, found in ((_FOR_LEARNERS, answers), (_FOR_ANY_DATA, auto)) if found}
    lead: list[Block] = [Bullets(list(_advice(answers, auto)))]
    lead.append(Table(["Term", "Meaning"], [*map(list, _TERMS.items())], text_columns=(0, 1)))
    sections = [*answer_sections(_FOR_LEARNERS, answers), _failures()] if answers else []
    if auto:
        sections.append(_any_data(auto))
    for name, study in studies.items():
        is_trial_run = name == _TRIAL_RUN and answers  # which would give a second answer
        if (
            name not in featured
            and not is_trial_run
            and (study.recommendations or study.without_guideline)
        ):
            sections.append(_any_study(name, study))
        if study.claims:
            sections.append(_claims(name, study.claims))
    return Page("Which settings to use", lead, [*sections, _studies(studies, bool(featured))])


def _answers(study: GuidelinesFile | None) -> list[Answer]:
    """Empty unless it has all that its sections speak of. A user's study may share the name."""
    if not study or study.without_guideline:
        return []
    answers = [answer for answer in map(Answer.of, study.guidelines) if answer]
    alike = len({(a.grid.settings["task"], *a.grid.sizes) for a in answers}) == 1
    is_shipped = alike and answers[0].grid.settings["task"] == "gaussian-mean"
    return answers if is_shipped and len(answers) == len(study.guidelines) else []


def _auto(study: GuidelinesFile | None) -> Guideline | None:
    if study and len(study.guidelines) == 1:
        [guideline] = study.guidelines
        if guideline.unseen.keys() == {"case"} and guideline.recipe.get("method") == "auto":
            return guideline
    return None


def _advice(answers: Sequence[Answer], auto: Guideline | None) -> Iterator[Text]:
    if answers:
        settings = link("these settings", "#the-settings")
        yield (
            t"{strong(t"For a learner's MI, ISMI or CMI, use {settings}.")} They come with "
            t"{link('the error to expect', '#the-error-to-expect')} and "
            t"{link("each knob's safe range", '#safe-ranges')}."
        )
        yield (
            t"{strong(t"To bound your own learner's gap, use {_BOUNDS}.")} It quotes a bound on "
            t"the losses, and estimates CMI only for small models."
        )
    if auto:
        yield (
            t"{strong(t'On a table of your own, use {code("auto")}')}, which is the default of "
            t"{code('studyrun estimate')}."
        )


def _any_data(auto: Guideline) -> Section:
    def worst(cells: Iterable[CellResult]) -> str:
        return describe_error(max(cell.accuracy.nmse for cell in cells))

    found = auto.confirmation
    compared = {"auto": auto.recommended, "the paper's recipe": found.paper}
    compared |= {recipe_title(plain.result.recipe): plain.result for plain in found.plain}
    rows = [[name, _error_with_interval(r.nmse), worst(r.cells)] for name, r in compared.items()]
    distributions = link("distributions", "../studyrun/tasks/catalogue.py")
    blocks: list[Block] = [
        t"On {len(auto.unseen['case'])} {distributions} that {code('auto')} was not tuned on, at "
        t"M = {auto.settings['samples']:,}:",
        Table(["estimator", "typical error", "on the worst one"], rows),
    ]
    if budget := auto.budget:
        needed = [[f"{wanted.error:.0%}", str(wanted.needed)] for wanted in budget.wanted]
        caption = (
            "“At most” marks the smallest M that was run. “Perhaps” lies past the largest, and "
            "carries on the fall that was last seen."
        )
        blocks.append(Table(["for a typical error of", "auto needs M"], needed, caption))
    return Section("Your own data", blocks)


def _failures() -> Section:
    cases = [
        t"{strong('Near log M nats.')} M samples cannot show much more information than that, "
        t"whatever the estimator. A deterministic learner's MI is infinite, so any finite estimate "
        t"of it is wrong.",
        t"{strong('With too few samples for a small truth.')} For a truth of I nats, under about "
        t"M = 2/I, even the floor is no better than answering 0.",
        t"{strong('In a generalization bound.')} An estimate that falls short makes the bound look "
        t"tighter, and it then certifies nothing. {_BOUNDS} says which bounds can be quoted.",
        t"{strong('When it is small, and has not been checked against a known truth.')} An "
        t"estimator that has learned nothing answers about 0, with no sign of failure. That is "
        t"what an error of 100% means in the tables above.",
    ]
    return Section("When to trust no estimate", [Bullets(cases)])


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
        t"on the paper's own network and protocol, and need not hold for other critics. M_crit is "
        t"the M at which half of the estimates are under half the truth. These fail:",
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
            fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
            proposals = fewest + counted(max(counts), "proposal")
            parts.append(
                f"{counted(len(found), 'regime')} of {proposals}, confirmed on "
                f"{found[0].replicates} replicates a cell"
            )
        if rows := sum(map(len, study.grids.values())):
            parts.append(f"{rows} cells of fixed recipes")
        versions = listing(sorted({launch["studyrun"] for launch in study.software}))
        return "; ".join(
            filter(None, [listing(parts), f"seed {study.seed}", f"studyrun {versions}"])
        )

    words = t"{link('Reading a report', '../docs/method.md')} has the method. " if shipped else t""
    words += (
        t"Each page ends with its command, seed, budget and hardware. Its seconds were measured "
        t"beside other work, so they are rough. A search need not reach the same winner twice."
    )
    if shipped:
        words += (
            t" {code('make findings')} loads the shipped studies into MLflow, and "
            t"{code('make dashboards')} goes on from their records."
        )
    items = [
        t"{link(name, f'{name}/{README}')}: {budget(study)}" for name, study in studies.items()
    ]
    return Section("The studies", [words, Bullets(items)])


def _error_with_interval(nmse: Interval) -> str:
    return f"{describe_error(nmse.value)} ({format_span(as_percent(nmse))})"
