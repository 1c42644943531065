"""Sections as one HTML page that needs no other file."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from studyrun.reporting.blocks import Section


def templates() -> Environment:
    return Environment(
        loader=PackageLoader("studyrun.reporting"),
        autoescape=select_autoescape(disabled_extensions=["md"], default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(
    title: str, intro: str, sections: Sequence[Section], template: str = "page.html", **more: Any
) -> str:
    page = templates().get_template(template)
    return page.render(title=title, intro=intro, sections=sections, **more)
