"""The page that says which settings to use. Each number is read from a published study.

The shipped studies `guidelines` and `auto` each have sections that are written for them. Any other
study gets a table of its guidelines.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from studyrun.errors import UsageError
from studyrun.outputs import require_replaceable, require_writable, save
from studyrun.reporting.blocks import Block, Bullets, Page, Section, Table, Text, code, link, strong
from studyrun.reporting.markdown import README, markdown_files
from studyrun.reporting.numbers import (
    counted,
    format_number,
    listing,
)
from studyrun.tuning.advice.published import findings_in, read_guidelines
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile, JudgedClaim
from studyrun.tuning.comparison.analysis import Comparison
from studyrun.tuning.comparison.report import conclusion
from studyrun.tuning.folder import FIGURE
from studyrun.tuning.report import terms
from studyrun.tuning.report.answer import Answer, answer_sections
from studyrun.tuning.report.sections import failed_claims
from studyrun.tuning.wording import (
    PAPERS_SETTINGS,
    describe_cell,
    describe_error,
    error_with_interval,
    recipe_title,
)

_FOR_LEARNERS, _FOR_ANY_DATA = "guidelines", "auto"
_TRIAL_RUN = "quick"
_PURPOSES = {
    _FOR_LEARNERS: ", which found the settings above",
    _FOR_ANY_DATA: ", which tests the default for your own data",
    _TRIAL_RUN: ", a small demonstration",
}
TITLE = "Which estimator to use, and with which settings"
_BOUNDS = link(t"{code('studyrun bounds')}", "../docs/learners.md")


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
    lead.append(terms.PAPER)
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
            sections.append(_claims(name, study.claims, bool(answers)))
        if study.comparison and study.comparison.scores:
            sections.append(_comparison(name, study.comparison))
    return Page(TITLE, lead, [*sections, _studies(studies, featured)])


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
        job = "To estimate what a learner's output reveals about its training data"
        yield (
            t"{strong(t'{job}, use {settings}.')} They come with "
            t"{link('the error to expect', '#the-error-to-expect')} and "
            t"{link("each knob's safe range", '#safe-ranges')}."
        )
        yield (
            t"{strong(t"To bound your own learner's generalization gap, use {_BOUNDS}.")} A large "
            t"model has too many weights for these estimators. For such a model, the command "
            t"measures what the model's per-example losses reveal."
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
    compared = {"auto": auto.recommended, PAPERS_SETTINGS: found.paper}
    compared |= {recipe_title(plain.result.recipe): plain.result for plain in found.plain}
    rows = [[name, error_with_interval(r.nmse), worst(r.cells)] for name, r in compared.items()]
    distributions = link("distributions", "../studyrun/tasks/catalogue.py")
    harder = link("harder distributions", "../docs/auto.md#families-kept-out")
    blocks: list[Block] = [
        t"On {len(auto.unseen['case'])} {distributions} that {code('auto')} was not tuned on, at "
        t"M = {auto.settings['samples']:,}:",
        Table(["estimator", "typical error", "on the worst one"], rows),
        t"These have a few columns and a few nats. On {harder}, its errors are tens of percent.",
    ]
    if budget := auto.budget:
        needed = [[f"{wanted.error:.0%}", str(wanted.needed)] for wanted in budget.wanted]
        caption = (
            "“At most” marks the smallest M that was run. “Perhaps” lies past the largest, and "
            "is extrapolated."
        )
        blocks.append(Table(["for a typical error of", "auto needs M"], needed, caption))
    return Section("Your own data", blocks)


def _failures() -> Section:
    cases = [
        t"{strong('Near log M nats.')} M samples cannot prove much more information than that. "
        t"Any larger estimate rests on a model. A deterministic learner's MI is infinite, so any "
        t"finite estimate of it is wrong.",
        t"{strong('With too few samples for a small truth.')} If the truth is I nats, a "
        t"general-purpose estimator needs about 2/I samples to beat answering 0.",
        t"{strong('In a generalization bound.')} An estimate that falls short makes the bound look "
        t"tighter, and it then certifies nothing. {_BOUNDS} says which bounds can be quoted.",
        t"{strong('When the estimate is near 0, and has not been checked against a truth.')} An "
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
            *map(error_with_interval, (g.nmse, g.confirmation.paper.nmse)),
        ]
        for g in study.guidelines
    ]
    rows += [[g.regime, describe_cell(g.settings), g.advice, "–", "–"] for g in study.lower_bounds]
    rows += [[regime, "", why, "–", "–"] for regime, why in study.without_guideline.items()]
    table = Table(["regime", "on", "use", "error", "paper's"], rows, text_columns=(0, 1, 2))
    caveats = t"Read the caveats on {link('its page', f'{name}/{README}')} before following these."
    return Section(f"The study {name}", [table, caveats])


def _claims(name: str, claims: Sequence[JudgedClaim], has_rules: bool) -> Section:
    blocks: list[Block] = []
    if has_rules:
        blocks.append(
            "The claims were tested with the paper's own network and protocol, which the rules "
            "above do not use. So a variant can fail these tests and still be recommended above."
        )
    more = t"{link('Its page', f'{name}/{README}')} has each claim's measurement."
    return Section("The paper's claims", [*blocks, failed_claims(claims), more])


def _comparison(name: str, comparison: Comparison) -> Section:
    cells = sorted(comparison.scores[0].cells, key=lambda cell: cell.truth)
    truths = listing([format_number(cell.truth) for cell in cells])
    about = (
        t"{link('This study', f'{name}/{README}')} ranks estimators, both tuned and untuned, on "
        t"tasks whose true information is {truths} nats. It says nothing of other tasks, such as "
        t"the learners above."
    )
    return Section("Estimators compared", [about, conclusion(comparison)])


def _studies(studies: Mapping[str, GuidelinesFile], featured: Set[str]) -> Section:
    """`featured` names the shipped studies that have sections of their own."""

    def budget(study: GuidelinesFile) -> str:
        parts = []
        if found := [guideline.confirmation for guideline in study.guidelines]:
            counts = [confirmation.proposals for confirmation in found]
            fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
            proposals = fewest + counted(max(counts), "recipe")
            chosen = f"searches of {proposals}, whose winners were"
            parts.append(
                f"{chosen if max(counts) > 1 else 'one fixed recipe,'} confirmed on "
                f"{found[0].replicates} fresh data sets for each task"
            )
        if study.comparison:
            parts.append(
                f"{counted(study.comparison.proposals, 'recipe')} for each estimator, confirmed "
                f"on {study.comparison.replicates} fresh data sets for each task"
            )
        if rows := sum(map(len, study.grids.values())):
            parts.append(f"{rows} measurements of fixed recipes")
        versions = listing(sorted({launch["studyrun"] for launch in study.software}))
        return "; ".join(
            filter(None, [listing(parts), f"seed {study.seed}", f"studyrun {versions}"])
        )

    words = t"{link('Reading a report', '../docs/method.md')} has the method. " if featured else t""
    words += (
        t"Each page ends with its command, seed, budget and hardware. Timings were taken while "
        t"other jobs shared the machine, so they are rough. A search need not reach the same "
        t"winner twice."
    )
    if featured:
        words += (
            t" {code('make findings')} loads the shipped studies into MLflow, and "
            t"{code('make dashboards')} completes any unfinished study, and rewrites these pages."
        )
    # A user's study that only shares a shipped one's name does not share its purpose.
    purposes = {name: _PURPOSES[name] for name in featured}
    if _FOR_LEARNERS in featured:
        purposes[_TRIAL_RUN] = _PURPOSES[_TRIAL_RUN]
    items = [
        t"{link(name, f'{name}/{README}')}{purposes.get(name, '')}: {budget(study)}"
        for name, study in studies.items()
    ]
    return Section("The studies", [words, Bullets(items)])
