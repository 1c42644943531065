"""A study's report as Markdown with its figures in files, for a git host."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from studyrun.findings.study import Findings
from studyrun.reports.blocks import Block, Code, Heading, Picture, Table
from studyrun.reports.page import leading, study_sections
from studyrun.reports.sections import provenance_section
from studyrun.reports.views import write_guidelines

PAGE = "README.md"
_FIGURES = "figure-*.svg"


def escaped(text: str) -> str:
    """Plain text as Markdown that shows it unchanged."""
    marked = re.sub(r"([\\`*_\[\]#|!~$])", r"\\\1", " ".join(text.split()))
    return marked.replace("&", "&amp;").replace("<", "&lt;")


def publish(findings: Findings, folder: Path) -> None:
    for old in folder.glob(_FIGURES):
        old.unlink()
    study, figures = findings.header["study"], list[Picture]()
    parts = [f"# {escaped(study['title'])}", escaped(study["description"])]
    for regime in leading(findings):
        parts.append(f"**{escaped(regime.subject)}.** {escaped(regime.advice)}")
        parts.append("\n".join(f"- {escaped(caveat)}" for caveat in regime.caveats))
    for section in [*study_sections(findings), provenance_section(findings)]:
        parts.append(f"## {escaped(section.title)}")
        parts += [part for block in section.blocks for part in _parts(block, figures)]
    for number, figure in enumerate(figures, 1):
        (folder / _FIGURES.replace("*", str(number))).write_bytes(figure.svg)
    (folder / PAGE).write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
    write_guidelines(findings, folder)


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
            yield f"![{escaped(caption)}]({_FIGURES.replace('*', str(len(figures)))})"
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
