"""A study's report as Markdown with its figures in files, for a git host."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from studyrun.outputs import prepare_folder, require_replaceable, save, written_by_studyrun
from studyrun.reporting.blocks import Block, Code, Heading, Picture, Table
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.folder import GUIDELINES
from studyrun.tuning.report.page import leading, study_sections
from studyrun.tuning.report.sections import provenance_section
from studyrun.tuning.report.views import guidelines_json

PAGE = "README.md"
FIGURE_PATTERN = r"figure-\d+\.svg"
_MARK = "<!-- Written by `studyrun publish`. -->"


def escaped(text: str) -> str:
    """Plain text as Markdown that shows it unchanged."""
    marked = re.sub(r"([\\`*_\[\]#|!~$])", r"\\\1", " ".join(text.split()))
    return marked.replace("&", "&amp;").replace("<", "&lt;")


def publish(findings: Findings, folder: Path) -> None:
    """Write the page, its figures and guidelines.json, or nothing if a user's file is in the way.

    Args:
        findings: What the study found.
        folder: The study's own folder, which is created if need be.
    """
    prepare_folder(folder, [PAGE, GUIDELINES], "--to")
    page, figures = _page(findings)
    outputs: dict[Path, str | bytes] = {
        folder / _figure_name(number): figure.svg for number, figure in enumerate(figures, 1)
    }
    outputs |= {folder / PAGE: page, folder / GUIDELINES: guidelines_json(findings)}
    require_replaceable(outputs, "--to")
    for path, content in outputs.items():
        save(path, content)
    for path in set(folder.iterdir()) - outputs.keys():
        if re.fullmatch(FIGURE_PATTERN, path.name) and written_by_studyrun(path):
            path.unlink()  # of an earlier page, which had more


def _page(findings: Findings) -> tuple[str, list[Picture]]:
    study, figures = findings.header["study"], list[Picture]()
    parts = [f"# {escaped(study['title'])}", _MARK, escaped(study["description"])]
    for regime in leading(findings):
        parts.append(f"**{escaped(regime.subject)}.** {escaped(regime.advice)}")
        parts.append("\n".join(f"- {escaped(caveat)}" for caveat in regime.caveats))
    for section in [*study_sections(findings), provenance_section(findings)]:
        parts.append(f"## {escaped(section.title)}")
        parts += [part for block in section.blocks for part in _parts(block, figures)]
    return "\n\n".join(filter(None, parts)) + "\n", figures


def _figure_name(number: int) -> str:
    return f"figure-{number}.svg"


def as_markdown(block: Block) -> str:
    """Of a block that is no picture."""
    return "\n\n".join(filter(None, _parts(block, [])))


def _parts(block: Block, figures: list[Picture]) -> Iterator[str]:
    folded = getattr(block, "folded", "")
    if folded:
        yield f"<details><summary>{html.escape(folded)}</summary>"
    match block:
        case Heading(text):
            yield f"### {escaped(text)}"
        case Picture(_, caption):
            figures.append(block)
            yield f"![{escaped(caption)}]({_figure_name(len(figures))})"
            yield escaped(caption)
        case Table(columns, rows, caption, text_columns):
            names = columns or [""] * len(rows[0])
            rule = "".join("|---" + ":" * (i not in text_columns) for i in range(len(names)))
            yield "\n".join([_row(names), f"{rule}|", *map(_row, rows)])
            yield escaped(caption)
        case Code(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            yield f"{fence}toml\n{text.rstrip()}\n{fence}"
        case str():
            yield escaped(block)
    if folded:
        yield "</details>"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"
