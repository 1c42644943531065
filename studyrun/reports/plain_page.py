"""Sections as one HTML page that needs no other file."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from studyrun.reports.blocks import Section


def render_page(
    title: str, intro: str, sections: Sequence[Section], template: str = "page.html", **more: Any
) -> str:
    templates = Environment(
        loader=PackageLoader("studyrun.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(
        title=title, intro=intro, sections=sections, **more
    )
