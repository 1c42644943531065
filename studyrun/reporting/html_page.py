"""A page as HTML that needs no other file."""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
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
    Section,
    Span,
    Table,
    Text,
    pieces,
)

# MLflow shows a page in a sandbox, which refuses to follow a link to one of its own sections.
_SCROLL = "document.getElementById(decodeURI(hash.slice(1))).scrollIntoView(); return false"
_DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="studyrun">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def as_html(page: Page) -> str:
    """Render a page as a complete HTML document, with its CSS and figures embedded."""
    body = [html_fragment([*page.lead, *page.contents])]
    for section, name in zip(page.sections, page.anchors, strict=True):
        content = f"<h2>{escape(section.title)}</h2>\n{html_fragment(section.blocks)}"
        body.append(f'<section id="{name}">\n{content}\n</section>')
    style = (files("studyrun.reporting") / "templates" / "report.css").read_text("utf-8")
    return _DOCUMENT.format(title=escape(page.title), style=style, body="\n".join(body))


def opening_at(document: str, name: str) -> str:
    """Return an HTML document that scrolls to the section whose anchor is `name`."""
    script = f"onload = () => document.getElementById({json.dumps(name)})?.scrollIntoView()"
    return document.replace("</body>", f"<script>{script}</script>\n</body>")


def render_page(title: str, intro: str, sections: Sequence[Section]) -> str:
    """Render sections as an HTML document that opens with `intro`, if any, highlighted."""
    return as_html(Page(title, [Callout("", intro)] if intro else [], sections))


def html_fragment(blocks: Iterable[Block]) -> str:
    """Render blocks as HTML with no surrounding document, such as for a notebook."""
    return "\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return _element("h3", text)
        case Bullets(items):
            return f"<ul>{''.join(_element('li', item) for item in items)}</ul>" if items else ""
        case Callout(title, text, notes, problem):
            content = _element("h3", title) + _element("p", text) + _block(Bullets(notes))
            return f'<div class="{"advice problem" if problem else "advice"}">{content}</div>'
        case Picture(svg, caption):
            source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
            image = f'<img src="{source}" alt="{escape(caption)}">'
            return f"<figure>{image}{_element('figcaption', caption)}</figure>"
        case Table():
            return _folded(block.folded, _table(block))
        case Code(text, folded):
            return _folded(folded, _element("pre", text))
        case Fold(summary, blocks):
            return _folded(summary, html_fragment(blocks))
        case _:
            return _element("p", block)


def _table(table: Table) -> str:
    classes = dict.fromkeys(table.text_columns, "text")
    if table.stressed is not None:
        classes[table.stressed] = f"{classes.get(table.stressed, '')} stressed".lstrip()

    def row(cells: Sequence[str], tag: str = "td") -> str:
        starts = (
            f'<{tag} class="{classes[i]}">' if i in classes else f"<{tag}>"
            for i in range(len(cells))
        )
        marked = (
            f"{start}{_piece(cell)}</{tag}>" for start, cell in zip(starts, cells, strict=True)
        )
        return f"<tr>{''.join(marked)}</tr>\n" if cells else ""

    rows = row(table.columns, "th") + "".join(map(row, table.rows))
    caption = _element("p", table.caption, ' class="caption"')
    return f'<div class="scroll"><table>\n{rows}</table></div>{caption}'


def _folded(summary: str, content: str) -> str:
    return f"<details>{_element('summary', summary)}{content}</details>" if summary else content


def _element(tag: str, text: Text, attributes: str = "") -> str:
    """Nothing, if there is no text."""
    content = "".join(map(_piece, pieces(text)))
    return f"<{tag}{attributes}>{content}</{tag}>" if content else ""


def _piece(piece: str | Span) -> str:
    if isinstance(piece, str):
        return escape(piece, quote=False)
    if piece.style == "link" and not piece.target.startswith("#"):
        return _element("span", piece.text)  # the page stands alone, so it has no file to lead to
    if piece.style == "link":
        return _element("a", piece.text, f' href="{quote(piece.target, "#")}" onclick="{_SCROLL}"')
    return _element(piece.style, piece.text)
