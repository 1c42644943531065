"""The one model of a page, which `html_page`, `markdown` and `display` each write out.

All text in it is plain, and is escaped when the page is written. Where words need a style or a
link, the text is a t-string that holds a `Span`.

Example:
    >>> advice = t"Use {code('auto')} on your own data."
    >>> errors = Table(["estimator", "error"], [["auto", "12%"], ["KSG", "40%"]])
    >>> page = Page("Findings", [advice], [Section("Errors", [errors])])
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string.templatelib import Template
from typing import Literal

REPORT = "report.html"  # the page in a folder of results
_LONG_PAGE = 4  # sections

type Text = str | Template


@dataclass(frozen=True)
class Span:
    """A piece of text that is bold, code or a link. A link's `target` is its address."""

    text: Text
    style: Literal["strong", "code", "link"]
    target: str = ""


def strong(text: Text) -> Span:
    """Mark text as bold."""
    return Span(text, "strong")


def code(text: str) -> Span:
    """Mark text as inline code, such as a name or a command."""
    return Span(text, "code")


def link(text: Text, target: str) -> Span:
    """Make text a link to `target`, a path relative to the page."""
    return Span(text, "link", target)


def pieces(text: Text) -> Iterator[str | Span]:
    """Split a string or t-string into its plain strings and styled `Span`s, in order."""
    for part in [text] if isinstance(text, str) else text:
        value, spec = (part, "") if isinstance(part, str) else (part.value, part.format_spec)
        yield value if isinstance(value, Span) else format(value, spec)


@dataclass(frozen=True)
class Table:
    """A table on a page, with its cells already formatted as text.

    Attributes:
        columns: The column headings. If empty, each row is a (label, text) pair.
        rows: One text for each column.
        caption: What stands under the table.
        text_columns: The indices of the columns that hold words. The others hold numbers.
        stressed: The index of a column to set in bold.
        folded: If given, the table is collapsed, and this is the line to click to open it.
    """

    columns: list[str]
    rows: list[list[str]]
    caption: str = ""
    text_columns: tuple[int, ...] = (0,)
    stressed: int | None = None
    folded: str = ""


def labelled(rows: Sequence[tuple[str, str]]) -> Table:
    """Build a two-column table with no headings from (label, text) pairs."""
    return Table([], [list(row) for row in rows], text_columns=(0, 1))


@dataclass(frozen=True)
class Picture:
    """A figure as SVG, with its caption. `drawing.figure` makes one."""

    svg: bytes
    caption: str


@dataclass(frozen=True)
class Code:
    """Source code in `language`. If `folded` is given, it is collapsed under that line."""

    text: str
    folded: str = ""
    language: str = "toml"


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A bulleted list."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Callout:
    """A highlighted conclusion, with `notes` as bullets. `problem` styles it as a warning."""

    title: str
    text: str
    notes: Sequence[str] = ()
    problem: bool = False


@dataclass(frozen=True)
class Fold:
    """Blocks that are collapsed under the line `summary`, until a reader opens them."""

    summary: str
    blocks: Sequence[Block]


Block = str | Template | Heading | Bullets | Callout | Table | Picture | Code | Fold


@dataclass(frozen=True)
class Section:
    """A titled section of a page. Each plain text among its `blocks` is a paragraph."""

    title: str
    blocks: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    """A whole report: a title, the opening blocks (`lead`), and then its sections."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section]

    @property
    def anchors(self) -> list[str]:
        """Each section's name in a link. A repeated one is numbered, as a git host does."""
        names = [anchor(section.title) for section in self.sections]
        repeats = [names[:place].count(name) for place, name in enumerate(names)]
        return [f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)]

    @property
    def contents(self) -> list[Block]:
        """A link to each section, if the page is long enough to need them."""
        if len(self.sections) < _LONG_PAGE:
            return []
        links = zip(self.sections, self.anchors, strict=True)
        return [t"{strong('Contents')}", Bullets([t"{link(s.title, f'#{a}')}" for s, a in links])]


def anchor(title: str) -> str:
    """Return the name by which a link reaches a heading, as git hosts form it."""
    return re.sub(r"[^\w -]|[²₀]", "", title).lower().replace(" ", "-")
