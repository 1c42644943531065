"""A study's report, from its record or from what was published of it."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.registry import OBJECT
from studyrun.reporting.blocks import (
    Block,
    Callout,
    Code,
    Heading,
    Page,
    Picture,
    Section,
    Table,
    labelled,
)
from studyrun.reporting.markdown import README
from studyrun.reporting.numbers import (
    counted,
    format_duration,
    format_value,
)
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.comparison.report import comparison_sections
from studyrun.tuning.comparison.report import conclusion as conclusion_of
from studyrun.tuning.folder import FIGURE
from studyrun.tuning.report import sections
from studyrun.tuning.report.kinds import grid_report
from studyrun.tuning.search.scheduler import seconds_spent
from studyrun.tuning.wording import describe_cell

_MOST_LEADING = 6  # regimes whose advice opens the page. More get a table instead
_MOST_CAUSES = 100
_TERMS = {
    "nMSE": "Mean squared error over the squared truth, as are bias² and variance. Over several "
    "truths it is the geometric mean. Always answering 0 scores 1. Brackets hold 95% intervals.",
    "floor": "Var(PMI)/M on the same scale: the least error that an estimator which works across "
    "distributions can have as M grows.",
    "paper": "MINE as Viana, Velloso, Costa and Santos Filho ran it, reporting its best value on "
    "the rows that it stops on.",
    "paper-honest": "The same knob values under the honest protocol that searched recipes use: "
    "cross-fitted within the same M, reporting on rows that neither trained nor stopped the "
    "critic, with more negatives.",
    "ksg, cca": "Two baselines with no critic: the nearest-neighbour estimate of Kraskov, "
    "Stögbauer and Grassberger, and the Gaussian formula less its known bias.",
    "underfit": "An estimate under half the truth.",
    "diverged": f"An estimate that is not finite or is more than {DIVERGED_NATS:g} nats from the "
    "truth (or more than the truth itself, if that is larger). It is kept, and counts as that far "
    "off.",
}
_TERMS_SECTION = Section("Terms", [labelled(list(_TERMS.items()))])


def study_page(findings: Findings) -> Page:
    """Build a study's report: the advice, the evidence for it, and how to reproduce it."""
    study, many = findings.header["study"], len(findings.regimes) > _MOST_LEADING
    lead: list[Block] = [study["description"]]
    if findings.header.get("finished") is False:
        lead.append("This study has trials left. Running it again goes on with them.")
    if not many:
        lead += [regime.conclusion for regime in findings.regimes]
    body = [overview_section(findings.regimes)] if many else []
    with_cost = "cost" in findings.header["meaning"].get("objectives", [])
    for regime in findings.regimes:
        conclusion = regime.conclusion
        words = [conclusion.text, *conclusion.notes] if many else [conclusion.text]
        body.append(Section(conclusion.title, [*words, *sections.regime_blocks(regime, with_cost)]))
    if comparison := findings.comparison:
        lead += [Callout("", conclusion_of(comparison))] if comparison.scores else []
        lead += [Callout("", why, problem=True) for why in comparison.missing]
        body += comparison_sections(comparison)
    body += grid_report(study["report"]).sections(findings.grids)
    if failures := findings.failures:
        share = f"{len(failures)} of {len(findings.trials)} trials failed."
        lead.append(Callout("", f"{share} Their causes are listed below.", problem=True))
        causes = Counter((t.job.group, str(t.failure)) for t in failures).most_common(_MOST_CAUSES)
        rows = [[*cause, format_value(trials)] for cause, trials in causes]
        table = Table(["in", "cause", "trials"], rows, text_columns=(0, 1))
        body.append(Section("Failed trials", [table]))
    return Page(study["title"], lead, [*body, _TERMS_SECTION, provenance_section(findings)])


def published_page(study: GuidelinesFile, folder: Path) -> Page:
    """Rebuild a report without its record, from guidelines.json and the files in `folder`."""
    lead = [Callout(g.title, g.advice, g.caveats) for g in study.recommendations]
    lead += [Callout(name, why, problem=True) for name, why in study.without_guideline.items()]
    body = [Section(g.title, sections.guideline_blocks(g)) for g in study.lower_bounds]
    for g in study.guidelines:
        search: list[Block] = [Heading("The search")]
        search += sections.cost_blocks(g.proposals or g.front)
        search += sections.knob_blocks(g.proposals, g.knobs)
        body.append(Section(g.title, [*sections.guideline_blocks(g), *search]))
    if study.claims:
        body.append(Section("The paper's claims", sections.claim_blocks(study.claims)))
    # A grid's figures are drawn from raw estimates, which only the record has.
    if study.grids and (figures := [*_published_figures(folder)]):
        body.append(Section("The figures", [*figures]))
    body += [Section(name, [sections.rows_table(rows)]) for name, rows in study.grids.items()]
    text = (folder / README).read_text("utf-8", errors="replace")
    whole = Code(text, f"{README} as it was published, with its command and hardware", "markdown")
    return Page(study.study, lead, [*body, _TERMS_SECTION, Section("Reproducing this", [whole])])


def _published_figures(folder: Path) -> Iterator[Picture]:
    for path in takewhile(Path.is_file, (folder / FIGURE.format(number) for number in count(1))):
        yield Picture(path.read_bytes(), f"{path.name}. Its caption is in {README}, below.")


def overview_section(regimes: Sequence[RegimeFindings]) -> Section:
    """Build a summary table with one row for each regime: its recommended recipe and its error."""
    columns = ["regime", "use", "nMSE", "× paper", "× floor", "underfit"]

    def row(regime: RegimeFindings) -> list[str]:
        if not isinstance(guideline := regime.guideline, Guideline):
            return [regime.advice, *["–"] * (len(columns) - 2)]
        chosen = guideline.recommended
        return [
            in_short(chosen, regime.settings.get("samples")),
            *sections.score_row(chosen),
            f"{chosen.accuracy.underfit_share:.0%}",
        ]

    caption = (
        "Confirmed errors, with 95% intervals. Where “× paper” spans 1, the recipe is not shown to "
        "beat the paper's. Each regime's section opens with its caveats, which say where an "
        "estimator with no network does better."
    )
    rows = [[describe_cell(regime.settings), *row(regime)] for regime in regimes]
    return Section("The guidelines at a glance", [Table(columns, rows, caption, (0, 1))])


def provenance_section(findings: Findings) -> Section:
    """Build the section that gives the study's command, seed, hardware, software and file."""
    header, study = findings.header, findings.header["study"]
    places = [trial.outcome.place for trial in findings.trials if trial.outcome and trial.succeeded]
    hardware = Counter(
        f"{place['processor']}, {counted(place['threads'], 'thread')} a trial"
        if place["device"] == "cpu"
        else place["processor"]
        for place in places
    )
    estimates = sum(len(c.estimates) for trial in findings.trials for c in trial.measurements)
    work = f"{counted(len(places), 'trial')} and {counted(estimates, 'estimate')}"
    rows = [("command", _command(findings)), ("seed", str(header["meaning"]["seed"]))]
    rows.append(("work", f"{work} in {format_duration(seconds_spent(findings.trials))}"))
    rows += [("hardware", f"{name} ({counted(n, 'trial')})") for name, n in hardware.items()]
    rows.append(("torch", ", ".join(sorted({place["torch"] for place in places}))))
    for versions in header.get("software", []):
        rows.append(("software", ", ".join(f"{name} {v}" for name, v in versions.items())))
    blocks: list[Block] = [labelled(rows)]
    if findings.regimes:
        blocks.append(
            "The seed fixes every replicate's data and starting weights. Later proposals also "
            "depend on the order in which trials finish, so another run may reach other finalists."
        )
    if _from_python(findings):
        blocks.append("The study was given from Python, as a dict with the content of this file.")
    if any(name.startswith(f"{OBJECT}:") for name in header["files"]):
        blocks.append(
            f"Each “{OBJECT}:NAME” stands for the Python object of that name. The record does not "
            "hold its code, so pass the object itself in that place."
        )
    return Section("Reproducing this", [*blocks, Code(study["source"], f"{study['name']}.toml")])


def _from_python(findings: Findings) -> bool:
    return findings.header["study"].get("path", "") is None


def _command(findings: Findings) -> str:
    study = findings.header["study"]
    overrides = study.get("overrides", {})
    proposals = max((trial.job.after for trial in findings.trials), default=0)
    options = {
        "trials": None if proposals == overrides.get("trials") else proposals,
        "replicates": study.get("most_replicates"),
    }
    given = [f"{option}={value}" for option, value in options.items() if value]
    if _from_python(findings):
        return f"studyrun.run({', '.join(['study', *given])})"
    words = ["studyrun", "run", f"{study['name']}.toml", *(f"--{option}" for option in given)]
    for key, value in overrides.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)
