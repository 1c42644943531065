"""A study's report, from its record or from what was published of it."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from studyrun.registry import OBJECT
from studyrun.reporting.blocks import (
    Block,
    Bullets,
    Callout,
    Code,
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
from studyrun.settings import parse_toml
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.guidelines import Guideline, GuidelinesFile
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.comparison.report import comparison_sections
from studyrun.tuning.comparison.report import conclusion as conclusion_of
from studyrun.tuning.folder import FIGURE
from studyrun.tuning.plan.study import Budget
from studyrun.tuning.report import sections, terms
from studyrun.tuning.report.kinds import grid_report
from studyrun.tuning.trial import seconds_spent
from studyrun.tuning.wording import describe_error, error_with_interval

_MOST_CAUSES = 100
_TERMS_OF_ADVICE = terms.ERROR, terms.RECIPE, terms.PAPER
_TERMS_SECTION = Section("Terms", [terms.ERROR, labelled(list(terms.OF_THE_EVIDENCE.items()))])


def study_page(findings: Findings) -> Page:
    """Build a study's report: what to do, the evidence for it, and how to reproduce it."""
    study, kind = findings.header["study"], grid_report(findings.header["study"]["report"])
    lead: list[Block] = [Callout("", words, problem=True) for words in _limits(findings)]
    if claims := kind.claims(findings.grids):
        lead.append(sections.failed_claims(claims))
    if comparison := findings.comparison:
        lead += [Callout("", conclusion_of(comparison))] if comparison.scores else []
        lead += [Callout("", why, problem=True) for why in comparison.missing]
    lead.append(study["description"])
    if len(findings.regimes) > 1:
        lead.append(_overview(findings.regimes))
    with_cost = "cost" in findings.header["meaning"].get("objectives", [])
    body = [
        Section(regime.conclusion.title, sections.regime_blocks(regime, with_cost))
        for regime in findings.regimes
    ]
    if len(body) == 1:  # with no overview, the terms first appear in the advice
        body[0].blocks.insert(1, " ".join(_TERMS_OF_ADVICE))
    else:
        cells = (cell for trial in findings.trials for cell in trial.job.cells)
        defined = [*terms.of_cells(cells), *(_TERMS_OF_ADVICE if body else ())]
        lead.append(Bullets(defined) if len(defined) > 1 else defined[0])
    body += comparison_sections(comparison) if comparison else []
    body += kind.sections(findings.grids)
    if failures := findings.failures:
        causes = Counter((t.job.group, str(t.failure)) for t in failures).most_common(_MOST_CAUSES)
        rows = [[*cause, format_value(trials)] for cause, trials in causes]
        table = Table(["in", "cause", "trials"], rows, text_columns=(0, 1))
        body.append(Section("Failed trials", [table]))
    if findings.grids:
        body.append(_TERMS_SECTION)
    return Page(study["title"], lead, [*body, provenance_section(findings)])


def _limits(findings: Findings) -> Iterator[str]:
    """What makes this run less than the study that its file describes."""
    study = findings.header["study"]
    if findings.header.get("finished") is False:
        yield "This study has trials left. Running it again goes on with them."
    if most := study.get("most_replicates"):
        yield f"This is a reduced run, with at most {counted(most, 'replicate')} for each cell."
    planned = parse_toml(study["source"]).get("budget", {}).get("trials", Budget().trials)
    if 0 < (run := max((t.job.after for t in findings.trials), default=0)) < planned:
        yield f"This is a reduced run: it tried {run:,} of the {planned:,} planned recipes."
    if failures := findings.failures:
        yield f"{len(failures)} of {len(findings.trials)} trials failed. Their causes are below."


def published_page(study: GuidelinesFile, folder: Path) -> Page:
    """Rebuild a report without its record, from guidelines.json and the files in `folder`."""
    lead: list[Block] = [sections.failed_claims(study.claims)] if study.claims else []
    lead += [Callout(name, why, problem=True) for name, why in study.without_guideline.items()]
    lead.append(f"{terms.ERROR} {terms.PAPER}")
    body = [Section(g.title, sections.guideline_blocks(g, [])) for g in study.lower_bounds]
    for g in study.guidelines:
        search = sections.cost_blocks(g.proposals or g.front)
        body.append(Section(g.title, sections.guideline_blocks(g, search)))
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


def _overview(regimes: Sequence[RegimeFindings]) -> Table:
    """A row for each regime: what to use, and its error."""

    def row(regime: RegimeFindings) -> list[str]:
        if not isinstance(guideline := regime.guideline, Guideline):
            return ["–", "–", regime.advice]
        return [
            error_with_interval(guideline.nmse),
            describe_error(guideline.confirmation.paper.nmse.value),
            in_short(guideline.recommended, regime.settings.get("samples")),
        ]

    rows = [[regime.conclusion.title, *row(regime)] for regime in regimes]
    columns = ["to estimate", "typical error", "with the paper's settings", "this study's choice"]
    caption = "Each row has a section below, with its caveats and the command that runs it."
    return Table(columns, rows, caption, (0, 3), stressed=1)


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
        blocks.append("The study was not read from a file. This file gives the same study.")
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
