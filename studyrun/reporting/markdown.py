"""A page as Markdown with its figures in files, for a git host."""

import html
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from studyrun.reporting.blocks import (
    Block,
    Bullets,
    Callout,
    Code,
    Fold,
    Heading,
    Page,
    Picture,
    Span,
    Table,
    Text,
    pieces,
)

README = "README.md"
MARK = "<!-- Written by `studyrun {}`. -->"  # by which a file is known to be safe to replace


def markdown_files(page: Page, command: str, figure_name: str) -> dict[str, bytes]:
    """Render a page as README.md and SVG figures. Returns each file's content by its name.

    Args:
        page: What to write.
        command: The studyrun subcommand that writes the page. It goes in a comment, which marks
            the file as safe to overwrite later.
        figure_name: Such as `figure-{}.svg`, where the braces stand for the figure's number.
    """
    files: dict[str, bytes] = {}

    def store(svg: bytes) -> str:
        files[name := figure_name.format(len(files) + 1)] = svg
        return name

    parts = [f"# {escaped(page.title)}", MARK.format(command)]
    parts += [_block(block, store) for block in [*page.lead, *page.contents]]
    for section in page.sections:
        parts += [f"## {escaped(section.title)}", *(_block(b, store) for b in section.blocks)]
    return files | {README: f"{_paragraphs(*parts)}\n".encode()}


def escaped(text: Text) -> str:
    """Convert text to one line of Markdown, escaping the characters that Markdown would style."""
    return " ".join("".join(map(_piece, pieces(text))).split())


def _piece(piece: str | Span) -> str:
    match piece:
        case Span(text, "code"):
            return f"`{text}`"
        case Span(text, "strong"):
            return f"**{escaped(text)}**"
        case Span(text, _, target):
            return f"[{escaped(text)}]({quote(target, '/#?&=%')})"
    marked = re.sub(r"([\\`*_\[\]#|!~$])", r"\\\1", piece)
    return marked.replace("&", "&amp;").replace("<", "&lt;")


def _block(block: Block, store: Callable[[bytes], str]) -> str:
    match block:
        case Heading(text):
            return f"### {escaped(text)}"
        case Bullets(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Callout(title, text, notes):
            lead = f"**{escaped(title)}.** " if title else ""
            return _paragraphs(lead + escaped(text), _block(Bullets(notes), store))
        case Picture(svg, caption):
            return _paragraphs(f"![{escaped(caption)}]({store(svg)})", escaped(caption))
        case Table():
            return _folded(block.folded, markdown_table(block))
        case Code(text, folded, language):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            return _folded(folded, f"{fence}{language}\n{text.rstrip()}\n{fence}")
        case Fold(summary, blocks):
            return _folded(summary, _paragraphs(*(_block(inner, store) for inner in blocks)))
        case _:
            return escaped(block)


def markdown_table(table: Table) -> str:
    """Render a table, and then its caption."""
    names = table.columns or [""] * len(table.rows[0])
    rule = "".join("|---" if i in table.text_columns else "|---:" for i in range(len(names)))
    lines = "\n".join([_row(names), f"{rule}|", *map(_row, table.rows)])
    return _paragraphs(lines, escaped(table.caption))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"


def _folded(summary: str, content: str) -> str:
    opening = f"<details><summary>{html.escape(summary)}</summary>"
    return _paragraphs(opening, content, "</details>") if summary else content


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
