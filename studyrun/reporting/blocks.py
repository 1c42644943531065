"""The one model of a page, which `html_page`, `markdown` and `display` each write out.

All text in it is plain, and is escaped when the page is written. Where words need a style or a
link, the text is a t-string that holds a `Span`.

Example:
    >>> advice = t"Use {code('auto')} on your own data."
    >>> errors = Table(["estimator", "error"], [["auto", "12%"], ["KSG", "40%"]])
    >>> page = Page("Findings", [advice], [Section("Errors", [errors])])
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string.templatelib import Template
from typing import Literal

REPORT = "report.html"  # the page in a folder of results

type Text = str | Template


@dataclass(frozen=True)
class Span:
    """Words with a style. A link's `target` is its address."""

    text: Text
    style: Literal["strong", "code", "link"]
    target: str = ""


def strong(text: Text) -> Span:
    """The words in bold."""
    return Span(text, "strong")


def code(text: str) -> Span:
    """The words as a name or a command."""
    return Span(text, "code")


def link(text: Text, target: str) -> Span:
    """The words as a link to `target`, a path relative to the page."""
    return Span(text, "link", target)


def pieces(text: Text) -> Iterator[str | Span]:
    """A text's plain and styled parts, in order."""
    for part in [text] if isinstance(text, str) else text:
        value, spec = (part, "") if isinstance(part, str) else (part.value, part.format_spec)
        yield value if isinstance(value, Span) else format(value, spec)


@dataclass(frozen=True)
class Table:
    """Rows of text.

    Attributes:
        columns: Their names. With none, each row is a label and what it says.
        rows: One text for each column.
        caption: What stands under the table.
        text_columns: The places of those that hold words. The others hold numbers.
        stressed: The place of a column to set in bold.
        folded: If given, the table is hidden behind this line.
    """

    columns: list[str]
    rows: list[list[str]]
    caption: str = ""
    text_columns: tuple[int, ...] = (0,)
    stressed: int | None = None
    folded: str = ""


def labelled(rows: Sequence[tuple[str, str]]) -> Table:
    """A table of labels, each with what it says."""
    return Table([], [list(row) for row in rows], text_columns=(0, 1))


@dataclass(frozen=True)
class Picture:
    """A figure as SVG, with its caption. `drawing.figure` makes one."""

    svg: bytes
    caption: str


@dataclass(frozen=True)
class Code:
    """A file's text in some `language`, hidden behind the line `folded`."""

    text: str
    folded: str
    language: str = "toml"


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list with no order."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Callout:
    """A conclusion that stands out, with the `notes` that qualify it. A `problem` is marked."""

    title: str
    text: str
    notes: Sequence[str] = ()
    problem: bool = False


Block = str | Template | Heading | Bullets | Callout | Table | Picture | Code


@dataclass(frozen=True)
class Section:
    """Blocks under a title. A text among them is a paragraph."""

    title: str
    blocks: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    """A title, the blocks that `lead` the page, and its sections."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section]
