"""Results that show themselves, on a terminal and in a notebook."""

import shutil
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator

from studyrun.reporting.blocks import Callout, Table
from studyrun.reporting.html_page import html_fragment

# The blocks that plain text can show.
Summary = list[str | Callout | Table]

_WIDEST_LINE = 100


class Displayed(ABC):
    """Base class for a result that shows its `summary` as text, or as HTML in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return the paragraphs, callouts and tables that are shown for this result."""

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        return html_fragment(self.summary())


def as_text(summary: Summary) -> str:
    """Render a result's summary as plain text, wrapped to the terminal's width."""
    return "\n".join(line for block in summary for line in _lines(block)).strip("\n")


def _lines(block: str | Callout | Table) -> Iterator[str]:
    match block:
        case Callout(title, text, notes):
            yield from ("", title, _wrapped(text, "  "))
            yield from (_wrapped(note, "  - ") for note in notes)
        case Table(columns=[_, *_] as columns, rows=rows, text_columns=text_columns):
            widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
            yield ""
            for row in columns, *rows:
                sides = ("<" if place in text_columns else ">" for place in range(len(row)))
                yield "  ".join(map("{:{}{}}".format, row, sides, widths, strict=True)).rstrip()
            if block.caption:
                yield from ("", _wrapped(block.caption, ""))
        case Table(rows=rows):
            width = 2 + max(len(label) for label, _ in rows)
            yield from (_wrapped(text, label.ljust(width)) for label, text in rows)
        case _:
            yield from ("", block)


def _wrapped(text: str, start: str) -> str:
    width = min(_WIDEST_LINE, shutil.get_terminal_size().columns)
    return textwrap.fill(
        text,
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
